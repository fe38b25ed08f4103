"""Prints a tile program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from itertools import accumulate

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, tree
from omp2ptx.frontend.printer import Printer
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Layout, Limit, Operation, Operations, Program
from omp2ptx.tile.rewriting import statements_of


class _Printer(Printer):
    def expression(self, node: tree.Expr) -> str:
        if isinstance(node, ir.Element):
            return f"@{node.buffer.name}" + "".join(f"[{_show(c)}]" for c in node.coordinates)
        if isinstance(node, tree.Name):
            return node.variable.name
        if isinstance(node, tree.Deref) and isinstance(node.pointer, tree.Offset):
            return f"{self.expression(node.pointer.pointer)}[{_show(node.pointer.index)}]"
        if isinstance(node, tree.Binary) and (node.op, constants.evaluate(node.right)) in (
            ("+", 0),
            ("*", 1),
        ):
            return self.expression(node.left)
        if isinstance(node, tree.Binary) and (node.op, constants.evaluate(node.left)) == ("+", 0):
            return self.expression(node.right)
        try:
            return super().expression(node)
        except CompileError:
            return "..."

    def statement(self, node: tree.Stmt) -> str:
        try:
            return super().statement(node)
        except CompileError:
            return f"{type(node).__name__.lower()} ...;"


def _show(node: tree.Expr) -> str:
    text = _Printer(for_reading=True).expression(node)
    depths = list(accumulate((each == "(") - (each == ")") for each in text[:-1]))
    return text[1:-1] if depths and all(depths) else text


def _code(statement: tree.Stmt) -> Iterator[str]:
    for each in statements_of(statement):
        if isinstance(each, tree.Evaluate):
            yield f"{_show(each.expression)};"
        else:
            yield _Printer(for_reading=True).statement(each)


def text_of(program: Program) -> str:
    lines = [f"program of {program.threads} threads"]
    for axis in program.grid:
        count, first = _show(axis.count), _show(axis.first)
        lines.append(f"  grid {axis.origin.name}: {axis.size} of {count} from {first}")
    lines += [f"  each warp along %{program.lane.name}"] if program.lane else []
    lines += [f"  in bands of {program.band} rows{', to and fro' * program.snakes}"] * (
        program.band > 1
    )
    factors = program.machinery.factors if program.machinery else ()
    for factor in factors:
        place = "".join(f"[{_show(each)}]" for each in reversed(factor.place))
        lines.append(f"  factor @{factor.buffer.name} from {factor.view.name}{place}")
        if recipe := factor.view.recipe:
            lines.append(f"    computed beforehand as {_show(recipe.value)}")
    for buffer in (*(factor.buffer for factor in factors), *program.buffers):
        shape = _shape(buffer.dimensions)
        where = f"shared, {buffer.stages} x {buffer.shared_bytes // buffer.stages} bytes"
        where = f"registers, {_layout(buffer.layout)}" if buffer.layout else where
        lines.append(f"  buffer @{buffer.name}: {buffer.type}{shape} in {where}")
    return "\n".join([*lines, *_sequence(program.body)])


def _shape(dimensions: tuple[ir.Dimension, ...]) -> str:
    return "".join(f"[{d.name}:{d.size}]" for d in dimensions)


def _layout(layout: Layout) -> str:
    threads = " x ".join(map(str, layout.threads or (layout.thread_count,)))
    return f"{threads} threads in runs of {' x '.join(map(str, layout.runs))}"


def _limits(limits: tuple[Limit, ...], mask: tuple[tree.Expr, ...]) -> str:
    tests = [
        (f"{_show(limit.low)} <= " if limit.low else "")
        + f"%{limit.dimension.name} < {_show(limit.high)}"
        for limit in limits
    ]
    tests += map(_show, mask)
    return f" where {', '.join(tests)}" if tests else ""


def _sequence(body: Operations) -> Iterator[str]:
    return (f"  {line}" for op in body for line in _operation(op))


def _operation(op: Operation) -> Iterator[str]:
    match op:
        case ir.Scalar():
            yield from (f"{'alone ' * op.alone}{line}" for line in _code(op.statement))
        case ir.Load() | ir.Store() | ir.Copy():
            window = op.window
            steps = "".join(
                f" + %{d.name} * {_show(stride)}" for d, stride in window.strides.items()
            )
            verb = "store {} to" if isinstance(op, ir.Store) else "load {} from"
            verb = f"copy to {{}} in {_stage(op.stage)} from" if isinstance(op, ir.Copy) else verb
            place = f"{window.name} + {_show(window.offset)}{steps}"
            edge = _limits(window.limits, window.mask) + " within the section" * bool(window.span)
            edge += ", or else the edge" * (window.repeats_edge and bool(edge))
            yield f"{verb.format('@' + op.buffer.name)} {place}, {window.vector} at a time{edge}"
        case ir.Map():
            along = f" along {_shape((op.along,))}" if op.along else ""
            along += f" for {_show(op.steps)} steps" if op.steps else ""
            stage = f" in {_stage(op.stage)}" if op.stage else ""
            stage += f", {op.part.value}" if op.part else ""
            yield f"map {_shape(op.layout.dimensions)}{along}{stage}{_limits(op.limits, op.mask)}"
            yield from (f"  {line}" for line in _code(op.body))
        case ir.Contract():
            depth = f"{_shape((op.depth,))} of {_show(op.length)}"
            yield f"contract {_shape(op.layout.dimensions)} over {depth}{_limits((), op.mask)}"
            yield from _sequence(op.operands)
            yield from (f"  {line}" for line in _code(op.body))
        case ir.Reduce():
            yield f"reduce {_show(op.accumulation.target)} by {op.accumulation.operator}"
        case ir.Barrier():
            yield "barrier"
        case ir.Repeat():
            yield f"repeat while {op.counter.name} < {_show(op.count)}"
            yield from _sequence(op.body)
        case ir.While():
            yield next(_code(op.header)).removesuffix("{  }").strip()
            yield from _sequence(op.body)
        case ir.When():
            yield f"when {_show(op.condition)}"
            yield from _sequence(op.body)
            yield from ["otherwise", *_sequence(op.otherwise)] if op.otherwise else ()
        case _:
            yield _phrase(op)
            yield from _sequence(op.body) if isinstance(op, ir.Nesting) else ()


def _stage(stage: ir.Stage) -> str:
    return f"stage {stage.counter.name} + {stage.ahead}".replace("+ -", "- ")


def _phrase(op: Operation) -> str:
    """An operation's name, and those of its fields that are set."""
    words = [type(op).__name__.lower()]
    for name, value in ((each.name, getattr(op, each.name)) for each in fields(op)):
        match value:
            case ir.Buffer():
                words.append(f"@{value.name}")
            case ir.Stage():
                words.append(_stage(value) if name == "stage" else f"{name} {_stage(value)}")
            case ir.Signal() | ir.Window() | ir.View():
                words.append(f"{name} {value.name}")
            case tree.Expr():
                words.append(f"{name} {_show(value)}")
            case ir.Request():
                words.append(f"from @{value.buffer.name}")
            case ir.Beyond():
                words.append(f"{value.value} if outside")
            case range():
                words.append(f"{name} {value[0]} to {value[-1]}")
            case bool():
                words += [name.replace("_", " ")] * value
            case int() if value or name == "pending":
                words.append(f"{name} {value}")
    return " ".join([words[0], ", ".join(words[1:])]).strip()
