"""Takes the counting of a shared loop away from the host compiler.

    for (T i = a; i < b; i += s)        for (trip = 0; trip < COUNT; trip++)
        body                                for (stage = 0; !stage;)
                                                for (T i = a; FIRST_TIME; i += s) body

FIRST_TIME holds once, and then moves `i` on by `trip` steps. The header stays where it is, so `i`
keeps its type and its scope, and ends a step further on.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate

from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.lexer import NESTING, Token, split_at
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload.loops import CanonicalLoop

Edit = tuple[int, int, str]


def is_awkward(loop: CanonicalLoop) -> bool:
    """gcc miscounts or crashes on all but signed counters of `int` and wider, and unsigned ones
    that go up to a bound of their own type. clang shares a few of those faults."""
    type_, compared = loop.variable.type, loop.bound.type
    if not isinstance(type_, types.Integer):
        return True
    if type_.width < types.INT.width or type_.enumeration:
        return type_.rank != types.BOOL.rank
    is_usual = loop.op in ("<", "<=") and not (
        isinstance(compared, types.Integer) and compared.signed
    )
    return not (type_.signed or is_usual) and type_.width <= types.LONG.width


@dataclass(frozen=True)
class Header:
    """The text of a loop's clauses, and the place of its test."""

    loop: CanonicalLoop
    start: str
    test: str
    bound: str
    advance: str
    extent: tuple[int, int]

    @property
    def trip(self) -> str:
        return counter(self.extent[0])

    def trip_loop(self) -> str:
        return f"for ({self.trip} = 0; {self.trip} < {self._count()}; {self.trip}++)"

    def first_time(self, stage: str, level: int) -> Edit:
        moved = f"{self.loop.variable.name} += {self.trip} * {self._step()}"
        return *self.extent, f"{stage} == {level} ? ({stage}++, {moved}, 1) : 0"

    def _step(self) -> str:
        name, known = self.loop.variable.name, constants.evaluate(self.loop.step)
        return f"({known}L)" if known else f"({{ long {name} = 0; {self.advance}; {name}; }})"

    def _count(self) -> str:
        loop, name = self.loop, self.loop.variable.name
        is_down = loop.op in (">", ">=") or (
            loop.op == "!=" and constants.evaluate(loop.step) == -1
        )
        if isinstance(loop.variable.type, types.Pointer):
            distance = f"(unsigned long)((__typeof__({name}))({self.bound}) - {name})"
        else:
            wide = f"(unsigned long)(__typeof__({name} + ({self.bound})))"
            distance = f"({wide}({self.bound}) - {wide}{name})"
        sign = "-" * is_down
        if loop.op == "!=":  # it may wrap around on its way
            count = f"{sign}{distance} & {256 ** (loop.variable.type.size or 0) - 1}UL"
        else:
            count = f"({sign}{distance} - {int(loop.op in '<>')}) / {sign}{self._step()} + 1"
        own = "" if loop.declares_variable else f"__typeof__({name}) {name}; "
        return f"({{ {own}{self.start}; ({self.test}) ? (long)({count}) : 0L; }})"


def counter(offset: int) -> str:
    """A `long` that the splicer declares at file scope, as C89 cannot declare it in a `for`."""
    return f"__omp2ptx_counter{offset}"


def read(unit: Unit, loop: CanonicalLoop, end: int) -> Header | None:
    """None for a spelling that gcc refuses anyway. The loop ends before `end`."""
    assert loop.source.at
    tokens = unit.lexer.tokens(loop.source.at.offset, end)
    start, test, advance = split_at(";", tokens[2 : _depths(tokens).index(0, 1)])
    compare = loop.source.condition
    assert isinstance(compare, tree.Compare)
    outside = enumerate(zip(test, _depths(test), strict=True))
    places = [n for n, (token, depth) in outside if token.value == compare.op and not depth]
    if not places:
        return None
    bound = test[places[0] + 1 :] if loop.bound is compare.right else test[: places[-1]]
    texts = (
        unit.source.text[part[0].offset : part[-1].end] for part in (start, test, bound, advance)
    )
    start_text, test_text, bound_text, advance_text = texts
    return Header(
        loop, start_text, test_text, bound_text, advance_text, (test[0].offset, test[-1].end)
    )


def _depths(tokens: list[Token]) -> list[int]:
    """In brackets, after each token."""
    return list(accumulate(NESTING.get(token.value, 0) for token in tokens))
