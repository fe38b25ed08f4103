"""Rewrites, for a region's run on the host, the loop headers that host compilers get wrong."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.lexer import NESTING, Token, split_at
from omp2ptx.frontend.printer import quote
from omp2ptx.frontend.traversal import constructs_in, only_statement
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload import leaves, loops
from omp2ptx.offload.shim import nests

_Edit = tuple[int, int, str]


def edits(unit: Unit, region: tree.Construct, end: int) -> Iterator[_Edit]:
    """For the loops of each of the region's directives. The region ends at `end`."""
    for construct in constructs_in(region):
        for level, loop in enumerate(_shared_loops(construct)):
            has_pointer = isinstance(loop.variable.type, types.Pointer) and level == 0
            if not (loop.source.at and (has_pointer or _may_wrap(loop))):
                continue
            header = _header(unit.lexer.tokens(loop.source.at.offset, end))
            if not (parts := _start_and_bound(header, loop)):
                continue
            start, bound = (unit.source.text[part[0].offset : part[-1].end] for part in parts)
            if has_pointer:
                for part in parts:
                    yield from _hidden(part, loop.variable.name)
            elif _can_be_counted(loop, construct):
                yield header[0].offset, header[-1].end, _counted(loop, start, bound)
            else:
                yield parts[0][0].offset, parts[0][-1].end, _guarded(loop, start, bound)


def _shared_loops(construct: tree.Construct) -> list[loops.CanonicalLoop]:
    is_shared = construct.leaves[-1] in (*leaves.LOOP_LEAVES, "loop")
    has_loop = isinstance(only_statement(construct.body), tree.Loop)
    runs_in_order = construct.value("ordered")
    return nests.nest_of(construct).loops if is_shared and has_loop and not runs_in_order else []


def _may_wrap(loop: loops.CanonicalLoop) -> bool:
    """gcc and clang both skip a loop whose narrow counter wraps around on its way to a `!=`."""
    type_ = types.unqualified(loop.variable.type)
    return loop.op == "!=" and type_ != types.BOOL and type_.size in (1, 2)


def _can_be_counted(loop: loops.CanonicalLoop, construct: tree.Construct) -> bool:
    has_scan = any("inscan" in clause.modifiers for clause in construct.clauses)
    return loop.declares_variable and not has_scan and loops.collapse_depth(construct) == 1


def _depths(tokens: list[Token]) -> list[int]:
    """In brackets, after each token."""
    return list(accumulate(NESTING.get(token.value, 0) for token in tokens))


def _header(tokens: list[Token]) -> list[Token]:
    """From `for` to its closing parenthesis."""
    return tokens[: _depths(tokens).index(0, 1) + 1]


def _start_and_bound(header: list[Token], loop: loops.CanonicalLoop) -> list[list[Token]]:
    """Nothing, for a spelling that gcc refuses anyway."""
    first, test, _ = split_at(";", header[2:-1])
    start = first[[token.value for token in first].index("=") + 1 :]
    compare = loop.source.condition
    assert isinstance(compare, tree.Compare)
    outside = zip(test, _depths(test), strict=True)
    places = [
        n for n, (token, depth) in enumerate(outside) if token.value == compare.op and not depth
    ]
    if not places or start[0].value == "{":
        return []
    return [start, test[places[0] + 1 :] if loop.bound is compare.right else test[: places[-1]]]


def _hidden(part: list[Token], name: str) -> Iterator[_Edit]:
    """Under `distribute parallel for`, gcc loses the address of an array that a bound names."""
    yield part[0].offset, part[0].offset, f" (__typeof__({name}))__omp2ptx_same("
    yield part[-1].end, part[-1].end, ", 0, 0)"


def _counted(loop: loops.CanonicalLoop, start: str, bound: str) -> str:
    """A header that counts in an `int`."""
    type_, name = types.unqualified(loop.variable.type), loop.variable.name
    step, mask = constants.evaluate(loop.step), 256 ** (type_.size or 0) - 1
    count = f"(int)((unsigned)({bound}) - (unsigned)({start})) * {step} & {mask}"
    own = f"{name} = (unsigned)({start}) + {step} * __omp2ptx_trip"
    return (
        f"for (int __omp2ptx_trip = 0; __omp2ptx_trip < ({count}); __omp2ptx_trip++) "
        f"for ({type_} {own}, __omp2ptx_once = 1; __omp2ptx_once; __omp2ptx_once = 0)"
    )


def _guarded(loop: loops.CanonicalLoop, start: str, bound: str) -> str:
    """A start that fails if the counter would wrap around."""
    assert loop.source.at
    type_, place = types.unqualified(loop.variable.type), loop.source.at.position()
    wraps = f"({type_})({start}) {'>' if constants.evaluate(loop.step) == 1 else '<'} ({bound})"
    site = f'&(struct omp2ptx_site){{{quote(place.file)}, "", {place.line}}}'
    text = f"'{loop.variable.name}' wraps around, which this loop cannot do on the host; use an int"
    return f"({wraps} ? (__omp2ptx_fail({site}, {quote(text)}), 0) : ({start}))"
