"""Expands contractions into pipelined loops, and routes loads to shared memory through registers.

    contract over k            load 0; put 0
      a = load ...       ->    repeat step: load step + 1; map along k in stage step; put step + 1
                               load, put and map what is left of k

With two stages, the loads for one step are in flight while the step before it is computed. With
more, they go straight to shared memory, and are in flight for all stages but the one in use.
Where registers allow, the map is cut before its last step of k, and the put comes there.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary
from omp2ptx.tile import ir, layouts
from omp2ptx.tile.ir import Buffer, Contract, Element, Load, Map, Operations, Part, Program, Stage
from omp2ptx.tile.rewriting import substituted

_SECTOR_BYTES = 32
_LINE_BYTES = 128
_FRAGMENT_BYTES = 128


def stage(program: Program) -> Program:
    def rule(body: Operations) -> Operations:
        result: list[ir.Operation] = []
        puts: list[ir.Operation] = []  # after all loads in a row, so that those overlap
        for op in body:
            if not isinstance(op, Load):
                result, puts = result + puts, []
            if isinstance(op, Contract):
                result += _expanded(op, program)
            elif isinstance(op, Load) and not op.buffer.layout:
                load, put = _through_registers(op, program.threads, _LINE_BYTES)
                result.append(load)
                puts.append(put)
            else:
                result.append(op)
        return (*result, *puts)

    return replace(program, body=ir.rewritten(program.body, rule))


def _expanded(op: Contract, program: Program) -> Operations:
    counter, size = op.counter, op.depth.size
    for operand in op.operands:
        operand.buffer.stages = program.stages
    now = Stage(counter)
    whole = Map(op.layout, op.body, along=op.depth, stage=now)
    rest = replace(whole, steps=operators.convert(binary("%", op.length, size), types.INT))
    start, count = ir.Scalar(operators.declare(counter, 0)), binary("/", op.length, size)
    assert rest.steps
    if program.stages > 2 and not op.mask:
        return _asynchronous(op, program, whole, rest)
    pairs = [_through_registers(each, program.threads, _SECTOR_BYTES) for each in op.operands]
    loads, puts = tuple(load for load, _ in pairs), tuple(replace(p, stage=now) for _, p in pairs)
    if op.mask:  # of few tiles, which are not worth a pipeline's code
        left = binary("-", op.length, binary("*", counter, size))
        steps = operators.extreme("<", [left, size])
        each = replace(whole, steps=operators.convert(steps, types.INT), mask=op.mask)
        tiles = binary("/", binary("+", op.length, size - 1), size)
        return (start, ir.Repeat(counter, tiles, (*loads, *puts, each)))
    ending = ir.When(rest.steps, (*loads, *puts, rest))
    full = [_in_full_step(load, op, 0) for load in loads]
    if program.stages == 1:
        return (start, ir.Repeat(counter, count, (*full, *puts, whole)), ending)
    ahead = ir.When(
        binary("<", binary("+", counter, 1), count),
        tuple(_in_full_step(load, op, 1) for load in loads),
    )
    following = Stage(counter, 1)
    landing = [replace(put, stage=following) for put in puts]
    first: Operations = (*full, *puts)
    step: Operations = (ahead, whole, *landing)
    if _can_read_ahead(op):
        first += (replace(whole, part=Part.FIRST_READ),)
        last = replace(whole, part=Part.LAST, stage=following)
        step = (ahead, replace(whole, part=Part.ALL_BUT_LAST), *landing, last)
    return (start, ir.When(binary(">", count, 0), first), ir.Repeat(counter, count, step), ending)


def _can_read_ahead(op: Contract) -> bool:
    """Whether registers can hold all that two steps read. The barrier then comes before a tile's
    last step, which hides the wait for the next one's operands."""
    rows = ir.fragment_elements(op.body)
    held = sum(op.layout.points_along(b.dimensions[-1]) * max(4, b.type.size or 0) for b in rows)
    return len(rows) == len(op.operands) and held <= _FRAGMENT_BYTES


def _asynchronous(op: Contract, program: Program, whole: Map, rest: Map) -> Operations:
    """A step's barrier shows all threads its stage, and frees the one before for the next copy."""
    counter, ahead, count = op.counter, program.stages - 1, binary("/", op.length, op.depth.size)

    def copies(loads: Iterable[Load], lead: int) -> Operations:
        return tuple(_as_copy(load, program.threads, Stage(counter, lead)) for load in loads)

    def full_step(lead: int) -> Operations:
        loads = (_in_full_step(load, op, lead) for load in op.operands)
        exists = binary("<", binary("+", counter, lead), count)
        return ir.When(exists, copies(loads, lead)), ir.Commit()

    start = ir.Scalar(operators.declare(counter, 0))
    step = (ir.AwaitCopies(ahead - 1), ir.Barrier(), *full_step(ahead), whole)
    last = (*copies(op.operands, 0), ir.Commit(), ir.AwaitCopies(0), ir.Barrier(), rest)
    assert rest.steps
    return (
        *(ir.Barrier(), start, ir.Repeat(counter, operators.lvalue(ahead), full_step(0))),
        *(start, ir.Repeat(counter, count, step), ir.When(rest.steps, last)),
    )


def _as_copy(op: Load, threads: int, stage: Stage) -> ir.Copy:
    """Elements that land in different rows go one at a time."""
    if op.window.contiguous is not op.buffer.dimensions[-1]:
        op = replace(op, window=replace(op.window, vector=1))
    layout = _through_registers(op, threads, _SECTOR_BYTES)[1].layout
    return ir.Copy(op.buffer, op.window, layout, stage)


def _in_full_step(load: Load, op: Contract, ahead: int) -> Load:
    window = load.window
    offset = substituted(window.offset, {op.counter: binary("+", op.counter, ahead)})
    limits = tuple(limit for limit in window.limits if limit.dimension is not op.depth)
    return replace(load, window=replace(window, offset=offset, limits=limits))


def _through_registers(op: Load, threads: int, least_bytes: int) -> tuple[Load, Map]:
    """Global memory is read along the window's contiguous dimension. Where the buffer's rows go
    the other way, a warp reads only `least_bytes` along it, and padding turns the rows that it
    then writes to different banks."""
    shared, window = op.buffer, op.window
    size = shared.type.size or 1
    along = window.contiguous or shared.dimensions[-1]
    order = (*(d for d in shared.dimensions if d is not along), along)
    transposes = along is not shared.dimensions[-1]
    lanes = max(1, least_bytes // (size * window.vector)) if transposes else threads
    shared.padding = ir.VECTOR_BYTES // size if transposes else 0
    layout = layouts.for_copy(order, window.vector, threads, lanes)
    registers = Buffer(f"{shared.name}_passing", shared.type, order, layout)
    target = Element(
        shared.type, shared, [operators.lvalue(d.coordinate) for d in shared.dimensions]
    )
    put = tree.Assign(shared.type, target, Element(shared.type, registers))
    return Load(registers, window), Map(layout, tree.Evaluate(put))
