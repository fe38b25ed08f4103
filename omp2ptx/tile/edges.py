"""Keeps the tests for a tile's edges off the path of tiles that have none.

load a within limits    ->    when the whole tile is within them: load a
                              otherwise: load a within limits
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from omp2ptx.frontend import tree
from omp2ptx.frontend.operators import binary
from omp2ptx.frontend.traversal import same_expression
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Load, Map, Operation, Operations, Program, Store


def split_edges(program: Program) -> Program:
    return replace(program, body=ir.rewritten(program.body, _split))


def _split(body: Operations) -> Operations:
    """Neighbouring operations share one test, so that their instructions can be interleaved."""
    result: list[Operation] = []
    group: list[Operation] = []
    tests: list[tree.Expr] = []
    for op in (*body, None):
        own = _tests(op) if op else []
        if group and not own:
            inside = reduce(lambda a, b: binary("&", a, b), tests)
            result.append(ir.When(inside, tuple(map(_unlimited, group)), tuple(group)))
            group, tests = [], []
        if op:
            (group if own else result).append(op)
        tests += [test for test in own if not any(same_expression(test, t) for t in tests)]
    return tuple(result)


def _tests(op: Operation) -> list[tree.Expr]:
    """That it has no edge; none if its edges cost too little to be worth a second copy."""
    if not (isinstance(op, Map) or (isinstance(op, Load | Store) and not op.window.whole_vectors)):
        return []
    limits = op.limits if isinstance(op, Map) else op.window.limits
    tests = [binary(">=", limit.high, limit.dimension.size) for limit in limits]
    tests += [binary("<=", limit.low, 0) for limit in limits if limit.low]
    if isinstance(op, Load) and op.window.span:
        first, end = op.window.span
        last = op.window.offset
        for dimension, stride in op.window.strides.items():
            last = binary("+", last, binary("*", stride, dimension.size - 1))
        tests += [binary(">=", op.window.offset, first), binary("<", last, end)]
    return tests


def _unlimited(op: Operation) -> Operation:
    if isinstance(op, Map):
        return replace(op, limits=())
    assert isinstance(op, Load | Store)
    return replace(op, window=replace(op.window, limits=(), span=None))
