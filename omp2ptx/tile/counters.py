"""Host code that gives counters declared outside a nest the values that running it would.

It is the nest with all else removed. A loop whose iterations then do the same runs only once:

    for (i = 0; i < m; i++)                 i = 0;
        for (j = 0; j < n; j++) S    ->     if (i < m) { j = 0; if (j < n) j = n; i = m; }
"""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.diagnostics import CompileError, note
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import free_variables, walk, written_variables
from omp2ptx.offload.context import store
from omp2ptx.offload.effects import scratch_variables
from omp2ptx.tile.nest import Nest
from omp2ptx.tile.variables import Variables

_OPAQUE = tree.Deref | tree.Member | tree.Call | tree.Primitive | tree.Atomic | tree.AddressOf
_JUMPS = tree.Break | tree.Continue | tree.Goto


def final_values(
    nest: Nest, variables: Variables, counters: list[tree.Variable]
) -> tree.Stmt | None:
    """None if the host cannot compute them, as they depend on data."""
    needed = set(counters)
    while True:
        kept = _Slicer(nest, needed).statement(nest.body) or tree.Block([])
        used = {node.variable for node in walk(kept) if isinstance(node, tree.Name)}
        if used <= needed:
            break
        needed |= used
    for node in walk(kept):
        if isinstance(node, _OPAQUE | tree.Switch | tree.Goto | tree.Construct):
            return None
        if isinstance(node, tree.Name) and variables.is_in_memory(node.variable):
            return None
        if isinstance(node, tree.Declare) and not types.is_scalar(node.variable.type):
            return None
    changed = written_variables(kept).keys() & free_variables(kept).keys()
    if changed & variables.reduced:
        return None
    own = [tree.Declare(variable) for variable in variables.private if variable in changed]
    return tree.Block([*own, kept])


def unknown_final_value(counter: tree.Variable, nest: Nest) -> CompileError:
    name, where = counter.name, written_variables(nest.body)[counter].at
    hint = note(f"declare it in the nest, or add 'private({name})' if nothing reads it afterwards")
    return CompileError(
        f"cannot give '{name}' the value that it has after this nest", where, [hint]
    )


class _Slicer:
    def __init__(self, nest: Nest, needed: set[tree.Variable]) -> None:
        self.nest, self.needed = nest, needed

    def _matters(self, node: tree.Node) -> bool:
        return not self.needed.isdisjoint(written_variables(node))

    def statement(self, node: tree.Stmt | None) -> tree.Stmt | None:
        match node:
            case None:
                return None
            case tree.Block():
                items = [kept for item in node.items if (kept := self.statement(item))]
                return tree.Block(items) if items else None
            case tree.Declare() if node.variable in self.needed:
                return node
            case tree.If():
                then, otherwise = self.statement(node.then), self.statement(node.otherwise)
                if not (then or otherwise or self._matters(node.condition)):
                    return None
                return tree.If(node.condition, then or tree.Block([]), otherwise)
            case tree.Loop():
                return self._loop(node)
        has_jump = isinstance(node, _JUMPS) or (
            isinstance(node, tree.Switch)
            and any(isinstance(n, tree.Continue | tree.Goto) for n in walk(node))
        )
        return node if has_jump or self._matters(node) else None

    def _loop(self, node: tree.Loop) -> tree.Stmt | None:
        if not self._matters(node):
            return None
        loop = self.nest.loop_at(node)
        body = self.statement(node.body) or tree.Block([])
        if not (self._matters(body) or loop.left_early or self.nest.has_gotos):
            body = tree.Block([])
        form = loop.form
        may_wrap = not loop.counts_itself and any(each.loop is loop for each in self.nest.doubts)
        if not (form and node.condition) or may_wrap or form.variable in free_variables(body):
            return replace(node, body=body)
        if any(isinstance(inner, _JUMPS) for inner in walk(body)) or _accumulates(body):
            return replace(node, body=body)
        started = replace(form, lower=operators.lvalue(form.variable))  # what it read may change
        last = store(form.variable, started.value_at(started.trip_count()))
        return tree.Block([*node.init, tree.If(node.condition, tree.Block([body, last]))])


def _accumulates(body: tree.Stmt) -> bool:
    """Whether running it twice may differ from running it once."""
    changed = written_variables(body).keys() & free_variables(body).keys()
    return not changed <= scratch_variables(body)
