"""The values that the counter of a canonical loop takes, by C's rules for its type and its test."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from omp2ptx.frontend import operators, types
from omp2ptx.frontend.operators import binary, conditional, convert
from omp2ptx.offload.loops import CanonicalLoop
from omp2ptx.tile import pieces
from omp2ptx.tile.evaluation import Evaluator, Value
from omp2ptx.tile.nest import Loop
from omp2ptx.tile.pieces import NEVER, Cases, Constraints, Piece, Pieces, plain, single
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial, Role

_FAR = 1 << 61  # the launch's survey follows an index twice as far

Indices = dict[Hashable, list[Index]]  # that sibling loops can share


@dataclass
class Count:
    """What is known of a loop's iterations."""

    cases: Cases  # the range of its index
    number: Pieces  # of the iteration, from 0
    is_bounded: bool = True  # if not, only the device knows where the range ends
    overrun: Cases = NEVER  # where the next step takes the counter around its type
    out_of_reach: Cases = NEVER  # where the loop runs, but its index is too large to follow


def count(state: Evaluator, indices: Indices, loop: Loop, start: Value) -> Count | None:
    """Gives the loop its index, and the counter its value if the iterations are known."""
    form = loop.form
    assert form
    type_ = types.unqualified(form.variable.type)
    step, lower = plain(state.value(form.step).pieces), start.pieces
    if isinstance(type_, types.Integer):
        bound = state.exact(form.bound)
        lower = state.symbols.wrapped(lower, type_) if state.is_modular(type_) else lower
    else:
        assert isinstance(type_, types.Pointer)
        assert form.source.condition
        end = state.value(form.bound)
        state.relate(form.source.condition, form.bound, end, start)
        size = plain(state.value(operators.size_of(type_.target)).pieces)
        bound = end.pieces if end.array is start.array else None
        step = step and size and step * size
    loop.index = Index(form.variable.name)
    if lower is None or not step or step.indices:
        return None
    counter = _Counter(state, indices, loop, form, start, lower, step)
    return counter.open_ended() if bound is None else counter.up_to(bound)


@dataclass
class _Counter:
    state: Evaluator
    indices: Indices
    loop: Loop
    form: CanonicalLoop
    start: Value
    lower: tuple[Piece, ...]
    step: Polynomial

    def __post_init__(self) -> None:
        form, type_ = self.form, types.unqualified(self.form.variable.type)
        self.type = type_ if isinstance(type_, types.Integer) else types.LONG
        self.is_unit = self.step.constant in (1, -1) and isinstance(type_, types.Integer)
        self.down = form.op in (">", ">=") or (form.op == "!=" and (self.step.constant or 0) < 0)
        self.sign = -1 if self.down else 1
        self.wraps = self.type.width < 4 or self.state.is_modular(self.type)
        self.is_unsigned = isinstance(form.bound.type, types.Integer) and not form.bound.type.signed
        around = self.loop.parent.domain if self.loop.parent else None
        self.around = pieces.ALWAYS if around is None else around

    def open_ended(self) -> Count | None:
        """The outermost loop, whose bound the device reads."""
        is_steady = self.form.op != "!=" and self.step.constant and (self.is_unit or not self.wraps)
        if not (self.state.ventures and is_steady and not self.loop.parent):
            return None
        index = self.loop.index = Index(self.form.variable.name + "'", nonnegative=True)
        number = single(Polynomial.of(index))
        counter = pieces.arithmetic("+", self.lower, single(self.step * index))
        self._assign(counter)
        cases = tuple((Polynomial.of(index), *self._within_type(p.value)) for p in counter or ())
        return Count(pieces.both(cases, pieces.decided_by_data([index])), number, False)

    def up_to(self, given: tuple[Piece, ...]) -> Count | None:
        bound = self._as_counter_has_it(given)
        if bound is None:
            return None
        if self.form.op == "!=" and self.wraps and not self.loop.left_early:
            behind = (
                (*where, (first - end) * self.sign - 1, *self._within_type(first, end))
                for where, first, end in self._ends(bound)
            )
            if self._may_hold(*behind):
                return self._circular(bound)
        return self._straight(bound)

    def _ends(self, bound: tuple[Piece, ...]) -> list[tuple[Constraints, Polynomial, Polynomial]]:
        """Each start with each bound, and where they apply."""
        return [
            (where, first.value, end.value)
            for first in self.lower
            for end in bound
            if (where := pieces.joined(first.constraints, end.constraints)) is not None
        ]

    def _may_hold(self, *cases: Constraints) -> bool:
        return bool(pieces.both(self.around, cases))

    def _within_type(self, *values: Polynomial) -> Constraints:
        limits = ((value - self.type.minimum, -value + self.type.maximum) for value in values)
        return tuple(row for pair in limits for row in pair if self.type.width < 8)

    def _as_counter_has_it(self, bound: tuple[Piece, ...]) -> Pieces:
        """A negative counter meets an `unsigned` bound of 2^31 or more. Such a bound is then held
        as negative too, like any of 2^63 or more."""
        if not (self.is_unsigned and self.type.signed and self.form.bound.type.size == 4):
            return bound
        below = ((*piece.constraints, -piece.value - 1) for piece in self.lower)
        passes_zero = self.form.op == "!=" and (self.down or self.wraps)
        if not (passes_zero or self._may_hold(*below)):
            return bound
        end = plain(bound)
        if end is not None and end.symbols and not end.indices:
            return single(self.state.symbols.parameter(convert(end.expression(), types.INT)))
        return self.state.symbols.wrapped(bound, types.INT)

    def _index(self, key: Hashable, counts_itself: bool) -> Index:
        loop, name = self.loop, self.form.variable.name
        taken = [outer.index for outer in loop.ancestry]
        key = (key, self.lower, self.step, self.form.op, counts_itself, name)
        alike = self.indices.setdefault(key, [])
        if not (index := next((index for index in alike if index not in taken), None)):
            starts_above = not self.down and all(p.value.is_nonnegative for p in self.lower)
            nonnegative = starts_above or not counts_itself
            alike.append(index := Index(name + "'" * (not counts_itself), nonnegative))
        loop.index, loop.counts_itself = index, counts_itself
        return index

    def _assign(self, counter: Pieces) -> None:
        self.state.assign(self.form.variable, Value(counter, self.start.array))
        if isinstance(self.form.variable.type, types.Integer):
            for piece in counter or ():
                self.state.symbols.note_fit(piece.value, self.type)

    def _circular(self, bound: tuple[Piece, ...]) -> Count | None:
        """`for (uint8_t i = 250; i != 4; i++)` has (4 - 250) mod 256 iterations."""
        symbols, unsigned = self.state.symbols, types.integer_of(self.type.width, False)
        number = Polynomial.of(self._index((bound, self.type), False))

        def distance(first: Polynomial, end: Polynomial) -> Pieces:
            apart = (end - first) * self.sign
            nearest = types.integer_of(self.type.width, True).wrap(apart.constant_term)
            return symbols.wrapped(single(apart - apart.constant_term + nearest), unsigned)

        trips = pieces.applied(self.start.pieces, bound, distance)
        if trips is None:
            return None
        moved = pieces.arithmetic("+", self.start.pieces, single(number * self.sign))
        self._assign(symbols.wrapped(moved, self.type))
        ranges = tuple((*piece.constraints, piece.value - number - 1) for piece in trips)
        return Count(pieces.both(((number,),), ranges), single(number))

    def _straight(self, bound: tuple[Piece, ...]) -> Count | None:
        loop, ends = self.loop, self._ends(bound)
        lows = ((*where, -(end if self.down else first) - 1) for where, first, end in ends)
        is_held_signed = self.type.signed or self.form.bound.type.size == 8
        is_ordered = self.is_unsigned and self.form.op != "!=" and is_held_signed
        may_be_high = is_ordered and self._may_hold(*lows)
        turns_negative = is_ordered and self.type.signed and self.type.width < 4
        may_stop_short = loop.left_early or turns_negative  # of a bound that it would never reach
        index = self._index((bound, may_be_high), self.is_unit)
        own = Polynomial.of(index)
        result = Count(NEVER, single(own))
        if self.is_unit:
            passed = pieces.arithmetic("-", single(own), self.lower)
            result.number = pieces.arithmetic("*", passed, single(self.step))
            self._assign(single(own))
        else:
            self._assign(pieces.arithmetic("+", self.lower, single(self.step * index)))

        for where, first, end in ends:
            value = own if self.is_unit else first + self.step * index
            low, high = (end, first) if self.down else (first, end)
            last = end if self.form.op in ("<=", ">=") else end - self.sign
            begun = (value - first) * self.sign if self.is_unit else own
            rows = (*where, begun, (last - value) * self.sign)
            runs = (*where, (last - first) * self.sign)
            cases = [(*rows, low) if may_be_high else rows]
            if may_be_high and (first.indices or end.indices):
                cases += self._rare(*rows, -high - 1)
            elif may_be_high:
                result.out_of_reach += ((*runs, -high - 1),)
            endless = []
            if may_stop_short and (is_ordered or self.form.op == "!="):
                missed = (low, -high - 1) if is_ordered else (low - high - 1,)
                endless = self._rare(*where, begun, *missed, *self._within_type(value))
            result.cases += pieces.both(((own,) * index.nonnegative,), (*cases, *endless))
            result.overrun += tuple((*where, *case) for case in self._overrun(value, first, end))
            result.out_of_reach += tuple((*runs, row) for row in self._far(first))
            if self.is_unit and len(self.lower) == len(bound) == 1 and not endless:
                self._set_range(index, first, last, low if may_be_high else None)
        return result if len(ends) <= pieces.MAX_PIECES else None

    def _rare(self, *rows: Polynomial) -> list[Constraints]:
        """A case that, like any wrapping around, only the launch takes into account."""
        once = Polynomial.of(Index("wraps", role=Role.WRAP)) - 1
        return [(*rows, once, -once)] if self._may_hold(rows) else []

    def _set_range(
        self, index: Index, first: Polynomial, last: Polynomial, low: Polynomial | None
    ) -> None:
        """There is no iteration where `low` is negative."""
        if low is not None:
            if first.indices or last.indices:
                return
            trips = ((last - first) * self.sign + 1).expression()
            trips = conditional(binary("<", low.expression(), 0), 0, trips)
            known = ZERO if low.constant else self.state.symbols.parameter(trips)
            last = first + (known - 1) * self.sign
        least, most = self.loop.first, self.loop.last = (last, first)[:: -self.sign]
        if least.constant is not None and most.constant is not None:
            index.bounds = (least.constant, most.constant)

    def _overrun(self, value: Polynomial, first: Polynomial, end: Polynomial) -> Cases:
        """A counter that goes by one and passes its type's end would never stop but for a jump."""
        is_mixed = self.is_unsigned and self.type.signed and self.form.op != "!="
        if self.is_unit and not (self.loop.left_early or (is_mixed and self.wraps)):
            return NEVER
        after, goes_either_way = value + self.step, self.step.constant is None
        cases: list[Constraints] = []
        if self.wraps and (not self.down or goes_either_way):
            cases.append((after - self.type.maximum - 1,))
        if self.wraps and (self.down or goes_either_way):
            cases.append((-after + self.type.minimum - 1,))
        may_stop = self.loop.left_early or goes_either_way
        if self.is_unsigned and self.form.op != "!=" and may_stop and not self.wraps:
            cases += [(value, -after - 1)] * (self.down or goes_either_way)
        is_alike = types.unqualified(self.form.bound.type) == self.type
        return tuple((*case, *self._within_type(first, *[end] * is_alike)) for case in cases)

    def _far(self, first: Polynomial) -> Constraints:
        """Rows, any of which says that a 64-bit counter starts too far from zero."""
        base = first.without(first.indices)
        if self.type.width < 8 or isinstance(self.form.variable.type, types.Pointer):
            return ()
        if not (base.is_wide or abs(base.constant_term) >= _FAR):
            return ()
        if base.constant is not None:
            return (ZERO,)
        moved = binary("+", convert(base.expression(), types.SIZE), _FAR)
        return (self.state.symbols.parameter(binary(">=", moved, 2 * _FAR)) - 1,)
