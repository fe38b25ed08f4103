"""Rewrites, for a region's run on the host, the loop headers that host compilers get wrong."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.lexer import NESTING, Token, split_at
from omp2ptx.frontend.traversal import constructs_in, only_statement
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload import leaves, loops

_Edit = tuple[int, int, str]


def edits(unit: Unit, region: tree.Construct, end: int) -> Iterator[_Edit]:
    """For the outermost loop of each of the region's directives. The region ends at `end`."""
    for construct in constructs_in(region):
        source = only_statement(construct.body)
        is_shared = construct.leaves[-1] in (*leaves.LOOP_LEAVES, "loop")
        if not (is_shared and isinstance(source, tree.Loop) and source.at):
            continue
        loop = loops.canonical(source)
        has_pointer = isinstance(loop.variable.type, types.Pointer)
        if not (has_pointer or _may_wrap(loop, construct)):
            continue
        header = _header(unit.lexer.tokens(source.at.offset, end))
        if not (parts := _start_and_bound(header, loop)):
            continue
        if has_pointer:
            for part in parts:
                yield from _hidden(part, loop.variable.name)
        else:
            start, bound = (unit.source.text[part[0].offset : part[-1].end] for part in parts)
            yield header[0].offset, header[-1].end, _counted(loop, start, bound)


def _may_wrap(loop: loops.CanonicalLoop, construct: tree.Construct) -> bool:
    """Whether it is a narrow counter that ends by `!=`, in a loop that `_counted` can stand for."""
    type_ = types.unqualified(loop.variable.type)
    is_narrow = loop.op == "!=" and type_ != types.BOOL and type_.size in (1, 2)
    is_plain = loops.collapse_depth(construct) == 1 and not any(
        clause.name == "ordered" or "inscan" in clause.modifiers for clause in construct.clauses
    )
    return is_narrow and is_plain and loop.declares_variable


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
    """gcc and clang both skip a loop whose counter wraps around. This one counts in an `int`."""
    type_, name = types.unqualified(loop.variable.type), loop.variable.name
    step, mask = constants.evaluate(loop.step), 256 ** (type_.size or 0) - 1
    count = f"(int)((unsigned)({bound}) - (unsigned)({start})) * {step} & {mask}"
    own = f"{name} = (unsigned)({start}) + {step} * __omp2ptx_trip"
    return (
        f"for (int __omp2ptx_trip = 0; __omp2ptx_trip < ({count}); __omp2ptx_trip++) "
        f"for ({type_} {own}, __omp2ptx_once = 1; __omp2ptx_once; __omp2ptx_once = 0)"
    )
