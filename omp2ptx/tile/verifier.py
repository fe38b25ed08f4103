"""Checks what the passes and the lowering assume of a tile program. A failure is our own bug."""

from __future__ import annotations

from math import prod

from omp2ptx.frontend.traversal import walk
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Element, Layout, Program

_MAX_THREADS = 1024


def verify(program: Program) -> None:
    _require(program.threads % ir.WARP == 0, "a block is whole warps")
    _require(0 < program.threads <= _MAX_THREADS, "a block fits a GPU")
    _require(program.band == 1 or len(program.grid) > 1, "a band has rows and columns")
    if program.machinery:
        _verify_product(program, program.machinery)
    loaded: set[ir.Buffer] = set()
    for op in ir.operations(program.body):
        if isinstance(op, ir.Load | ir.Store):
            _verify_transfer(op, program)
        if isinstance(op, ir.Copy):
            _verify_layout(op.layout, program)
            moved = op.window.vector * (op.buffer.type.size or 0)
            _require(moved >= 4 and op.window.repeats_edge, "a copy moves words, with no mask")
        if isinstance(op, ir.Map | ir.Contract):
            _verify_layout(op.layout, program)
            for element in (node for node in walk(op.body) if isinstance(node, Element)):
                _verify_element(element, op.layout)
        if isinstance(op, ir.Map):
            limited = {limit.dimension for limit in op.limits}
            _require(limited <= set(op.layout.dimensions), "a map's limits are on its dimensions")
        if isinstance(op, ir.Store | ir.Emit):
            _require(op.buffer in loaded, "what is stored has been computed")
        if isinstance(op, ir.Reduce):
            warps = program.threads // ir.WARP
            _require(
                op.partials.dimensions[0].size == warps, "a reduction has a place for each warp"
            )
        loaded.update(ir.buffers_of(op))


def _verify_product(program: Program, machinery: ir.Machinery) -> None:
    shape, operations = machinery.shape, list(ir.operations(program.body))
    _require(program.shared_bytes <= shape.cores.shared_bytes, "buffers fit in shared memory")
    held = sum(factor.buffer.shared_bytes for factor in machinery.factors)
    _require(held == shape.stages * shape.stage_bytes, "factors fill their stages")
    awaited = {op.signal for op in operations if isinstance(op, ir.Wait)}
    given = {op.signal for op in operations if isinstance(op, ir.Notify | ir.Fetch) and op.signal}
    _require(awaited == given, "a signal is both given and waited for")
    warps = sorted(warp for op in program.body if isinstance(op, ir.Role) for warp in op.warps)
    _require(warps in ([], [*range(program.threads // ir.WARP)]), "each warp has one role")


def _verify_layout(layout: Layout, program: Program) -> None:
    _require(layout.thread_count == program.workers, "a layout uses the whole block")
    _require(len(layout.dimensions) == len(layout.runs) <= 2, "a tile has one or two dimensions")
    threads = layout.threads or (1,) * len(layout.dimensions)
    for dimension, count, run in zip(layout.dimensions, threads, layout.runs, strict=True):
        _require(dimension.size % (count * run) == 0, "runs cover a dimension exactly")
    if layout.threads:
        _require(prod(threads) == program.workers, "each thread has one place")
        _require(threads[-1] % layout.lanes == 0, "warps cover a row exactly")


def _verify_transfer(op: ir.Load | ir.Store, program: Program) -> None:
    buffer, window = op.buffer, op.window
    _require(window.strides.keys() == set(buffer.dimensions), "a window has its buffer's shape")
    _require(window.vector * (buffer.type.size or 0) <= ir.VECTOR_BYTES, "a vector is one access")
    if buffer.layout:
        _verify_layout(buffer.layout, program)
        is_along = window.contiguous is buffer.layout.dimensions[-1]
        fits = is_along and buffer.layout.runs[-1] % window.vector == 0
        _require(window.vector == 1 or fits, "a vector lies in one thread's run")
    else:
        _require(isinstance(op, ir.Load), "stores come from registers")


def _verify_element(element: Element, layout: Layout) -> None:
    buffer = element.buffer
    if buffer.layout:
        _require(buffer.layout == layout, "a map uses registers in its own layout")
    wanted = 0 if buffer.layout else len(buffer.dimensions)
    _require(len(element.coordinates) == wanted, "an element has its buffer's coordinates")


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(f"a tile program breaks the rule that {rule}")
