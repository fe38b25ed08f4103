"""A loop that reads one array from end to end, and stores nothing, reads 16 bytes at a time.

for (i ...) use(a[i]);    becomes    for each aligned vector of `a` that this thread takes:
                                         for (k ...) use(vector[k]);
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from dataclasses import replace

from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import (
    children,
    escaping_variables,
    free_variables,
    same_expression,
    walk,
)
from omp2ptx.offload import loops
from omp2ptx.offload.context import Context, substituted
from omp2ptx.offload.footprints import Footprints, declared_in
from omp2ptx.offload.strides import Strides

_VECTOR_BYTES = 16


def find(nest: loops.Nest, footprints: Footprints, own: Set[tree.Variable]) -> tree.Deref | None:
    """The access, if every iteration makes it, no other moves through memory, and the body only
    changes its locals and the thread's `own` variables."""
    loop, body = nest.loops[0], nest.body
    if len(nest.variables) > 1 or constants.evaluate(loop.step) != 1:
        return None
    written = footprints.of(body).without([*own, *declared_in(body)]).writes
    strides = Strides(loop.variable, body, footprints)
    loads = [node for node in walk(body) if isinstance(node, tree.Deref)]
    moving = [n for n in loads if strides.of_address(n) != 0 and not strides.is_gathered(n)]
    if not moving or not all(same_expression(node, moving[0]) for node in moving):
        return None
    stream, type_ = moving[0], moving[0].type
    element = tree.Variable("element", type_)
    is_packed = any(isinstance(node, tree.Member) for node in walk(stream))
    is_plain = isinstance(type_, types.Integer | types.Floating) and type_.alignment == type_.size
    if (
        (is_plain and not is_packed and strides.of_address(stream) == type_.size)
        and not written
        and footprints.places(stream).isdisjoint(footprints.of(body).writes)
        and set(declared_in(body)).isdisjoint(free_variables(stream))
        and element not in escaping_variables(substituted(body, stream, operators.lvalue(element)))
        and any(node is stream for node in _certain(body))
    ):
        return stream
    return None


def _certain(node: tree.Node) -> Iterator[tree.Node]:
    """Some of the nodes that are evaluated whenever this one is."""
    yield node
    if isinstance(node, tree.Loop | tree.Switch | tree.Sequence):
        return
    is_choice = isinstance(node, tree.If | tree.Conditional | tree.Logical)
    for child in list(children(node))[: 1 if is_choice else None]:
        yield from _certain(child)
        if any(isinstance(n, tree.Continue | tree.Goto | tree.Loop) for n in walk(child)):
            return


def width(stream: tree.Deref) -> int:
    return _VECTOR_BYTES // (stream.type.size or 1)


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

    def run(index: Operand, statement: tree.Stmt) -> tree.Stmt:
        return loops.iteration({loop.variable: loop.value_at(index)}, statement)

    start = tree.Variable("start", types.Pointer(stream.type))
    finding = run(0, tree.Evaluate(operators.assign(start, address_of(stream))))
    offset = binary("%", convert(start, types.SIZE), _VECTOR_BYTES)
    steps: list[tree.Stmt] = [tree.Declare(start), finding]
    skew = temporary(steps, "skew", binary("/", offset, stream.type.size or 1), types.LONG)

    first, lane = tree.Variable("first", types.LONG), tree.Variable("lane", types.LONG)
    type_ = types.Array(types.unqualified(stream.type), lanes)
    vector = tree.Variable("vector", type_, aligned=_VECTOR_BYTES)
    copying = [address_of(vector), binary("+", start, first), operators.size_of(type_)]
    load = tree.Evaluate(tree.Primitive(types.VOID, f"copy {_VECTOR_BYTES}", copying, at=stream.at))
    each = lowered(substituted(body, stream, operators.index(vector, lane)))
    unrolled = replace(
        loops.counted(lane, 0, lanes, [run(binary("+", first, lane), each)]), unroll=0
    )

    end = binary("+", first, lanes)
    low, high = (
        conditional(binary("<", first, 0), 0, first),
        conditional(binary("<", end, count), end, count),
    )
    partial = replace(loops.counted(lane, low, high, [run(lane, lowered(body))]), unroll=1)
    is_whole = binary("&&", binary(">=", first, 0), binary("<=", end, count))
    step = tree.If(is_whole, tree.Block([tree.Declare(vector), load, unrolled]), partial)

    thread, threads, block, blocks = (
        convert(context.call(f"__omp2ptx_{name}_x"), types.LONG)
        for name in ("thread", "threads", "block", "blocks")
    )
    own = binary("-", binary("*", binary("+", binary("*", block, threads), thread), lanes), skew)
    stride = binary("*", binary("*", blocks, threads), lanes)
    steps.append(replace(loops.counted(first, own, count, [step], stride), unroll=1))
    return tree.Block([*before, tree.If(operators.lvalue(count), tree.Block(steps))])
