"""Translates statements."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from omp2ptx.codegen import arithmetic, expressions, ir, memory
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.memory import Place
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.traversal import children, walk

RETURN_BLOCK = "return"


def run(frame: Frame, node: tree.Stmt) -> None:
    frame.locate(node.at)
    _RULES[type(node)](frame, node)


def run_all(frame: Frame, nodes: list[tree.Stmt]) -> None:
    for node in nodes:
        run(frame, node)


def _declare(frame: Frame, node: tree.Declare) -> None:
    """A static variable has an initialiser here only for what its image could not hold."""
    variable, routine = node.variable, frame.routine
    entries = node.initializer.entries if node.initializer else []
    if variable.storage is tree.Storage.AUTOMATIC:
        is_private = variable not in routine.exposed and variable not in routine.team_variables
        if is_private and _is_table(variable, entries):
            frame.addresses[variable] = frame.module.statics.table(variable, entries)
            return
        size = expressions.value(frame, operators.size_of(variable.type))
        if variable not in routine.allocated_on_entry:
            frame.allocate(variable, size)
        if node.initializer and not _fill_whole(entries, variable.type):
            memory.clear(frame, _whole(frame, variable), size)
    for entry in entries:
        value, field = expressions.value(frame, entry.value), entry.bitfield
        type_ = field.type if field else types.unqualified(entry.value.type)
        offset = entry.offset + (field.offset if field else 0)
        place = memory.part_of(frame, _whole(frame, variable), type_, offset, field)
        memory.store(frame, place, value)


def _whole(frame: Frame, variable: tree.Variable) -> Place:
    return Place(frame.address(variable), variable.type, variable.alignment)


def _fill_whole(entries: list[tree.InitEntry], type_: types.Type) -> bool:
    end = 0
    for entry in entries:
        if entry.bitfield or entry.offset != end:
            return False
        end += entry.value.type.size or 0
    return end == type_.size


def _is_table(variable: tree.Variable, entries: list[tree.InitEntry]) -> bool:
    """Whether it is an array of constants, which each thread need not build on its stack."""
    type_ = variable.type
    if not (isinstance(type_, types.Array) and type_.size and types.is_const(type_) and entries):
        return False
    return all(
        isinstance(entry.value, tree.String) or constants.evaluate(entry.value) is not None
        for entry in entries
    )


def _if(frame: Frame, node: tree.If) -> None:
    out = frame.out
    known = constants.evaluate(node.condition)
    if known is not None:  # a dead branch may hold what a GPU cannot do
        live, dead = (node.then, node.otherwise) if known else (node.otherwise, node.then)
        if dead is None or not any(isinstance(n, tree.Label | tree.Case) for n in walk(dead)):
            run_all(frame, [live] if live else [])
            return
    then, otherwise, done = (out.fresh(stem) for stem in ("then", "else", "endif"))
    condition = expressions.condition(frame, node.condition)
    out.branch(condition, then, otherwise if node.otherwise else done)
    out.start(then)
    run(frame, node.then)
    if node.otherwise:
        out.jump(done)
        out.start(otherwise)
        run(frame, node.otherwise)
    out.start(done)


def _loop(frame: Frame, node: tree.Loop) -> None:
    out = frame.out
    top, body, step, done = (out.fresh(stem) for stem in ("loop", "body", "step", "endloop"))

    def test(next_block: str) -> None:
        if node.condition:
            out.branch(expressions.condition(frame, node.condition), next_block, done)
        out.start(next_block)

    run_all(frame, node.init)
    out.start(top)
    if node.test_first:
        test(body)
    frame.break_to.append(done)
    frame.continue_to.append(step)
    run(frame, node.body)
    frame.break_to.pop()
    frame.continue_to.pop()
    out.start(step)
    if node.step:
        expressions.discard(frame, node.step)
    if not node.test_first:
        test(out.fresh("again"))
    hint = "" if node.unroll is None else f", !llvm.loop {frame.module.metadata.loop(node.unroll)}"
    out.terminate(f"br label %{top}{hint}")
    out.start(done)


def _cases(node: tree.Node) -> Iterator[tree.Case]:
    if isinstance(node, tree.Case):
        yield node
    elif not isinstance(node, tree.Switch | tree.Expr):
        for child in children(node):
            yield from _cases(child)


def _switch(frame: Frame, node: tree.Switch) -> None:
    out, type_ = frame.out, node.value.type
    value, done = expressions.value(frame, node.value), out.fresh("endswitch")
    default, table = done, {}
    for case in _cases(node.body):
        block = frame.labels[case] = out.fresh("case")
        if case.low is None or case.high is None:
            default = block
        elif case.low == case.high:
            table[ir.constant(type_, case.low)] = block
        else:
            above = arithmetic.compare(frame, ">=", type_, value, ir.constant(type_, case.low))
            below = arithmetic.compare(frame, "<=", type_, value, ir.constant(type_, case.high))
            outside = out.fresh("outside")
            out.branch(out.value("i1", f"and {above}, {below.text}"), block, outside)
            out.start(outside)
    listed = " ".join(f"{constant}, label %{block}" for constant, block in table.items())
    out.terminate(f"switch {value}, label %{default} [ {listed} ]")
    frame.break_to.append(done)
    run(frame, node.body)
    frame.break_to.pop()
    out.start(done)


def _return(frame: Frame, node: tree.Return) -> None:
    if node.value:
        type_ = types.unqualified(node.value.type)
        value = expressions.value(frame, node.value)
        memory.store(frame, Place(frame.result, type_, type_.natural_alignment), value)
    frame.out.jump(RETURN_BLOCK)


def _bind(frame: Frame, node: tree.Bind) -> None:
    outer = frame.addresses.get(node.variable)
    frame.addresses[node.variable] = expressions.value(frame, node.address)
    if any(isinstance(target, tree.Target) for target in frame.labels):  # the body may be a copy
        for inner in walk(node.body):
            if isinstance(inner, tree.Label):
                frame.labels.pop(inner.target, None)
    run(frame, node.body)
    if outer is None:
        del frame.addresses[node.variable]
    else:
        frame.addresses[node.variable] = outer


_RULES: dict[type, Callable[[Frame, Any], None]] = {
    tree.Declare: _declare,
    tree.Evaluate: lambda frame, node: expressions.discard(frame, node.expression),
    tree.Block: lambda frame, node: run_all(frame, node.items),
    tree.If: _if,
    tree.Loop: _loop,
    tree.Switch: _switch,
    tree.Case: lambda frame, node: frame.out.start(frame.label(node)),
    tree.Label: lambda frame, node: frame.out.start(frame.label(node.target)),
    tree.Goto: lambda frame, node: frame.out.jump(frame.label(node.target)),
    tree.Break: lambda frame, node: frame.out.jump(frame.break_to[-1]),
    tree.Continue: lambda frame, node: frame.out.jump(frame.continue_to[-1]),
    tree.Return: _return,
    tree.Bind: _bind,
}
