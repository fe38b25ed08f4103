"""Loops that read an array from end to end, and store nothing, read 16 bytes at a time.

for (i ...) use(a[i]);    becomes    for each aligned vector of `a` that this thread takes:
                                         for (k ...) use(vector[k]);

`lower` does that to a region's own loop, and `with_vector_loops` to the loops in an iteration.
"""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import (
    escaping_variables,
    free_variables,
    map_children,
    same_expression,
    walk,
)
from omp2ptx.offload import loops, rows
from omp2ptx.offload.context import Context, store, substituted
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.early_loads import certain
from omp2ptx.offload.footprints import ANYWHERE, Footprints, Place, declared_in
from omp2ptx.offload.strides import Strides

_VECTOR_BYTES = 16
_LONG = 32  # iterations of an inner loop, for vectors to be worth their set-up
_LIGHT_NODES = 200
_LINE_VECTORS = 8  # that a thread with one long row should have in flight


def find(nest: loops.Nest, footprints: Footprints, own: Set[tree.Variable]) -> tree.Deref | None:
    """The access, if every iteration makes it, no other moves through memory, and the body only
    changes its locals and the thread's `own` variables."""
    loop, body = nest.loops[0], nest.body
    if len(nest.variables) > 1 or constants.evaluate(loop.step) != 1:
        return None
    strides = Strides(loop.variable, body, footprints)
    loads = [node for node in walk(body) if isinstance(node, tree.Deref)]
    moving = [n for n in loads if strides.of_address(n) != 0 and not strides.is_gathered(n)]
    if not moving or not all(same_expression(node, moving[0]) for node in moving):
        return None
    written = footprints.of(body).without([*own, *declared_in(body)]).writes
    return None if written or not _is_stream(moving[0], body, strides, footprints) else moving[0]


def _is_stream(
    access: tree.Deref, body: tree.Stmt, strides: Strides, footprints: Footprints
) -> bool:
    """Whether each iteration reads the next element, which the body leaves alone."""
    type_, element = access.type, tree.Variable("element", access.type)
    is_plain = isinstance(type_, types.Integer | types.Floating) and type_.alignment == type_.size
    return (
        (is_plain and width(access) > 1 and strides.of_address(access) == type_.size)
        and not any(isinstance(node, tree.Member) for node in walk(access))  # it may be packed
        and footprints.places(access).isdisjoint(footprints.of(body).writes)
        and set(declared_in(body)).isdisjoint(free_variables(access))
        and element not in escaping_variables(substituted(body, access, operators.lvalue(element)))
        and any(node is access for node in certain(body))
    )


def narrow_run(nest: loops.Nest, footprints: Footprints) -> tuple[int, frozenset[tree.Variable]]:
    """For a loop along arrays of which some have elements of under 4 bytes: how many iterations in
    a row a thread should take, and those arrays. If they are aligned, LLVM makes vectors."""
    loop, strides = nest.loops[0], Strides(nest.loops[0].variable, nest.body, footprints)
    bounds = [constants.evaluate(part) for part in (loop.lower, loop.step)]
    loads = [node for node in walk(nest.body) if isinstance(node, tree.Deref)]
    moving = {n: step for n in loads if (step := strides.of_address(n)) or n.type.size is None}
    others = (n for n in loads if n not in moving and strides.of_address(n) is None)
    steps = [step or 0 for step in moving.values()]
    if len(nest.variables) > 1 or bounds != [0, 1] or not 0 < min(steps, default=0) < 4:
        return 1, frozenset()
    if max(steps) > _VECTOR_BYTES or not all(map(strides.is_gathered, others)):
        return 1, frozenset()
    # Neighbouring threads should stay within a few vectors of each other in the widest array.
    run = max(4, _VECTOR_BYTES // (1 << (max(steps) - 1).bit_length()))
    places = (place for node in moving for place in footprints.places(node))
    return run, frozenset(place.variable for place in places if place.variable)


def width(stream: tree.Deref) -> int:
    return _VECTOR_BYTES // (stream.type.size or 1)


def _span(
    loop: loops.CanonicalLoop, stream: tree.Deref, count: Operand, before: list[tree.Stmt]
) -> tuple[tree.Variable, tree.Variable]:
    """The address of a loop's first element, and whether no subscript wraps before its last."""
    ends = [tree.Variable(name, types.Pointer(stream.type)) for name in ("start", "last")]
    final = binary("-", count, 1)
    for end, index in zip(ends, (operators.lvalue(0), final), strict=True):
        finding = store(end, address_of(stream))
        before += [tree.Declare(end), _run(loop, index, finding)]
    is_straight = binary("==", binary("+", ends[0], final), ends[1])
    return ends[0], temporary(before, "is_straight", is_straight)


def _run(loop: loops.CanonicalLoop, index: Operand, statement: tree.Stmt) -> tree.Stmt:
    return loops.iteration({loop.variable: loop.value_at(index)}, statement)


def _skew(pointer: Operand) -> tree.Expr:
    """How many elements past a vector's start it points."""
    size = operators.size_of(operators.deref(pointer).type)
    return binary("/", binary("%", convert(pointer, types.SIZE), _VECTOR_BYTES), size)


def _loaded(
    source: tree.Expr, count: int, stream: tree.Deref
) -> tuple[tree.Variable, list[tree.Stmt]]:
    type_ = types.Array(types.unqualified(stream.type), count)
    vector = tree.Variable("vector", type_, aligned=_VECTOR_BYTES)
    copying = [address_of(vector), source, operators.size_of(type_)]
    load = tree.Primitive(types.VOID, f"copy {_VECTOR_BYTES}", copying, at=stream.at)
    return vector, [tree.Declare(vector), tree.Evaluate(load)]


def lower(
    context: Context,
    loop: loops.CanonicalLoop,
    stream: tree.Deref,
    body: tree.Stmt,
    lowered: Callable[[tree.Stmt], tree.Stmt],
) -> tree.Stmt:
    """Vectors are counted from the boundary below the first element, so two may be partial."""
    before: list[tree.Stmt] = []
    count, lanes = temporary(before, "count", loop.trip_count(), types.LONG), width(stream)

    steps: list[tree.Stmt] = []
    start, is_straight = _span(loop, stream, count, steps)
    skew = temporary(steps, "skew", _skew(start), types.LONG)

    first, lane = tree.Variable("first", types.LONG), tree.Variable("lane", types.LONG)
    vector, load = _loaded(binary("+", start, first), lanes, stream)
    each = lowered(substituted(body, stream, operators.index(vector, lane)))
    unrolled = replace(
        loops.counted(lane, 0, lanes, [_run(loop, binary("+", first, lane), each)]), unroll=0
    )

    end = binary("+", first, lanes)
    low, high = (
        conditional(binary("<", first, 0), 0, first),
        conditional(binary("<", end, count), end, count),
    )
    partial = replace(loops.counted(lane, low, high, [_run(loop, lane, lowered(body))]), unroll=1)
    is_whole = binary("&&", binary(">=", first, 0), binary("<=", end, count))
    step = tree.If(binary("&&", is_whole, is_straight), tree.Block([*load, unrolled]), partial)

    thread, threads, block, blocks = (
        convert(context.call(f"__omp2ptx_{name}_x"), types.LONG)
        for name in ("thread", "threads", "block", "blocks")
    )
    own = binary("-", binary("*", binary("+", binary("*", block, threads), thread), lanes), skew)
    stride = binary("*", binary("*", blocks, threads), lanes)
    steps.append(replace(loops.counted(first, own, count, [step], stride), unroll=1))
    return tree.Block([*before, tree.If(operators.lvalue(count), tree.Block(steps))])


def with_vector_loops(code: DeviceCode, nest: loops.Nest, own: Set[tree.Variable]) -> loops.Nest:
    """For inner loops along which each thread reads rows of its own. A warp's load then touches a
    line for each thread, so there had better be few loads. The iterations keep their order."""
    footprints = Footprints.within(code.unit, nest)
    across = Strides(nest.loops[-1].variable, nest.body, footprints)
    own = {*own, *declared_in(nest.body)}

    def visit(node: tree.Node) -> tree.Node:
        loop = _light_loop(node, footprints, own) if isinstance(node, tree.Loop) else None
        if not loop:
            return map_children(node, visit)
        body, found = loop.source.body, list[tree.Deref]()
        strides = Strides(loop.variable, body, footprints)
        across.definitions[loop.variable] = loop.lower
        for access in (each for each in walk(body) if isinstance(each, tree.Deref)):
            distance = across.of_address(access)
            is_apart = distance is None or abs(distance) >= _LONG * (access.type.size or 0)
            is_new = not any(same_expression(access, other) for other in found)
            is_shared = footprints.places(access).isdisjoint(map(Place, own))
            if is_apart and is_new and is_shared and _is_stream(access, body, strides, footprints):
                found.append(access)
        return _in_vectors(loop, found) if found else node

    if any(isinstance(node, tree.Construct | tree.Label | tree.Case) for node in walk(nest.body)):
        return nest
    whole = tree.Block([nest.body])
    body = map_children(whole, visit)
    return nest if body is whole else replace(nest, body=body)


def _light_loop(
    node: tree.Loop, footprints: Footprints, own: Set[tree.Variable]
) -> loops.CanonicalLoop | None:
    """The loop, if it goes by one to its end and changes only the thread's variables."""
    inside = list(walk(node.body))
    if len(inside) > _LIGHT_NODES or any(isinstance(each, tree.Loop) for each in inside):
        return None
    try:
        loop = loops.canonical(node)
    except CompileError:
        return None
    effects, bounds = footprints.of(node), footprints.of(loop.lower, loop.bound)
    is_steady = not bounds.writes and bounds.reads.isdisjoint(effects.writes)
    is_own = not effects.without(own).writes and loop.variable not in escaping_variables(node)
    # A pointer that came from memory might lead to one of the thread's variables.
    is_known = ANYWHERE not in effects.reads
    goes_on = constants.evaluate(loop.step) == 1 and not rows.involves_all(node.body, False, True)
    is_long = loops.may_run(node, _LONG) and (loop.variable.type.size or 0) >= types.INT.size
    return loop if is_steady and is_own and is_known and goes_on and is_long else None


def _in_vectors(source: loops.CanonicalLoop, found: list[tree.Deref]) -> tree.Stmt:
    """Singly up to the first boundary of the narrowest stream; in vectors, if the other streams
    have one there too; and singly again."""
    before: list[tree.Stmt] = []
    loop, body = source.evaluated(before), source.source.body
    count = temporary(before, "count", loop.trip_count())
    steps: list[tree.Stmt] = []
    spans = {stream: _span(loop, stream, count, steps) for stream in found}
    narrowest = max(found, key=width)
    run = width(narrowest)
    head = binary("%", binary("-", run, _skew(spans[narrowest][0])), run)
    head = conditional(binary("<", head, count), head, count)
    done = temporary(steps, "done", head, count.type)
    lane = tree.Variable("lane", count.type)
    steps.append(replace(loops.counted(lane, 0, done, [_run(loop, lane, body)]), unroll=1))

    fits: Operand = 1
    loads: list[tree.Stmt] = []
    each = body
    for stream, (start, is_straight) in spans.items():
        is_aligned = binary("==", _skew(binary("+", start, done)), 0)
        fits = binary("&&", fits, binary("&&", is_straight, is_aligned))
        vector, load = _loaded(binary("+", start, done), run, stream)
        each, loads = substituted(each, stream, operators.index(vector, lane)), loads + load
    whole = loops.counted(lane, 0, run, [_run(loop, binary("+", done, lane), each)])
    turn = tree.Variable("turn", count.type)
    turns = temporary(
        steps, "turns", conditional(fits, binary("/", binary("-", count, done), run), 0)
    )
    advance = tree.Evaluate(operators.update("+", done, run))
    vectors = loops.counted(turn, 0, turns, [*loads, replace(whole, unroll=0), advance])
    is_ragged = any(isinstance(node, tree.Deref) for node in walk(source.trip_count()))
    factor = 2 if is_ragged or len(found) > 1 else min(_LINE_VECTORS, _LONG // run)
    steps += [
        replace(vectors, unroll=factor),
        loops.counted(lane, done, count, [_run(loop, lane, body)]),
    ]
    before.append(tree.If(operators.lvalue(count), tree.Block(steps)))
    if not source.declares_variable:
        before.append(store(loop.variable, loop.value_at(count)))
    return tree.Block(before)
