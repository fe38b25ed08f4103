"""Integer values that are affine piece by piece, and C's operators on them.

min(i, n)  is  i where n - i - 1 >= 0,  and n where i - n >= 0
i % n      is  r where i = n*q + r and 0 <= r < n   (and likewise where i is negative)
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.traversal import same_expression
from omp2ptx.tile import inequalities
from omp2ptx.tile.polynomials import ZERO, Index, Parameter, Polynomial, Role

MAX_PIECES = 100
LARGEST_FACTOR = 1 << 40  # beyond this a 64-bit value may well wrap, as a hash does
_LARGEST_TURN = 1 << 62  # the factor of a count of wrap-arounds, which spans a narrow type

Constraints = tuple[Polynomial, ...]  # none is negative
Cases = tuple[Constraints, ...]  # one of them holds
ALWAYS: Cases = ((),)
NEVER: Cases = ()


@dataclass(frozen=True)
class Piece:
    constraints: Constraints
    value: Polynomial

    @property
    def indices(self) -> list[Index]:
        found = {index for row in (self.value, *self.constraints) for index in row.indices}
        return sorted(found, key=lambda index: index.number)


Pieces = tuple[Piece, ...] | None  # None: not known


@dataclass(frozen=True)
class Condition:
    true: Cases
    false: Cases

    def negated(self) -> Condition:
        return Condition(self.false, self.true)


def single(value: Polynomial) -> Pieces:
    return (Piece((), value),)


def plain(pieces: Pieces) -> Polynomial | None:
    """The value, if it has one form everywhere."""
    return pieces[0].value if pieces and len(pieces) == 1 and not pieces[0].constraints else None


def decided_by_data(limits: Iterable[Index] = ()) -> Cases:
    """What may or may not hold. `limits` are the loops whose range that may cut short."""
    return ((Polynomial.of(Index("data", role=Role.DATA, limits=frozenset(limits))),),)


def joined(first: Constraints, second: Constraints) -> Constraints | None:
    """None if they cannot both hold."""
    new = [row for row in second if row not in first and not _says_nothing(row)]
    if any((-row - 1).is_nonnegative for row in new):
        return None
    both = (*first, *new)
    return both if not new or inequalities.may_be_solvable(map(inequalities.row_of, both)) else None


def _says_nothing(row: Polynomial) -> bool:
    """`index >= 0` is kept, as it is what makes that index nonnegative."""
    return row.is_nonnegative and not any(row == Polynomial.of(index) for index in row.indices)


def both(first: Cases, second: Cases) -> Cases:
    if len(first) * len(second) > 10 * MAX_PIECES:
        return both(first, decided_by_data(loops_in(second)))
    return tuple(case for a in first for b in second if (case := joined(a, b)) is not None)


def loops_in(cases: Cases) -> set[Index]:
    indices = {index for case in cases for row in case for index in row.indices}
    return {i for i in indices if i.role is Role.LOOP}.union(*(i.limits for i in indices))


def within(cases: Cases, pieces: Pieces) -> Pieces:
    if pieces is None or len(cases) * len(pieces) > 10 * MAX_PIECES:
        return None
    found = tuple(
        Piece(constraints, piece.value)
        for case in cases
        for piece in pieces
        if (constraints := joined(case, piece.constraints)) is not None
    )
    return found if len(found) <= MAX_PIECES else None


def chosen(condition: Condition, then: Pieces, otherwise: Pieces) -> Pieces:
    if then == otherwise:
        return then
    first, second = within(condition.true, then), within(condition.false, otherwise)
    return None if first is None or second is None else first + second


def applied(
    left: Pieces, right: Pieces, rule: Callable[[Polynomial, Polynomial], Pieces]
) -> Pieces:
    if left is None or right is None:
        return None
    found: list[Piece] = []
    for a in left:
        for b in right:
            if (constraints := joined(a.constraints, b.constraints)) is None:
                continue
            if (result := within((constraints,), rule(a.value, b.value))) is None:
                return None
            found += result
    return tuple(found) if len(found) <= MAX_PIECES else None


def arithmetic(op: str, left: Pieces, right: Pieces) -> Pieces:
    """`+`, `-` or `*`, without wrapping."""

    def rule(a: Polynomial, b: Polynomial) -> Pieces:
        result = a + b if op == "+" else a - b if op == "-" else a * b
        steady = (term for term in result.unwrapped.terms if term[0])
        huge = any(abs(factor) > LARGEST_FACTOR for _, factor in steady) or any(
            monomial and abs(factor) > _LARGEST_TURN for monomial, factor in result.terms
        )
        return single(result) if result.is_affine and not huge else None

    return applied(left, right, rule)


def compared(op: str, left: Pieces, right: Pieces, unsigned: bool) -> Condition | None:
    """With `unsigned`, a negative value stands for one of 2^63 or more."""
    if op in (">", "<="):
        return compared(">=" if op == "<=" else "<", right, left, unsigned)

    def less(a: Polynomial, b: Polynomial) -> Pieces:
        one, below, above = Polynomial.of(1), b - a - 1, a - b
        if not unsigned:
            return (Piece((below,), one), Piece((above,), ZERO))
        alike = ((a, b), (-a - 1, -b - 1))
        return (
            *(Piece((*signs, below), one) for signs in alike),
            *(Piece((*signs, above), ZERO) for signs in alike),
            Piece((a, -b - 1), one),
            Piece((-a - 1, b), ZERO),
        )

    def differs(a: Polynomial, b: Polynomial) -> Pieces:
        one = Polynomial.of(1)
        return (Piece((a - b - 1,), one), Piece((b - a - 1,), one), Piece((a - b, b - a), ZERO))

    outcomes = applied(left, right, less if op in ("<", ">=") else differs)
    if outcomes is None:
        return None
    condition = Condition(
        tuple(piece.constraints for piece in outcomes if piece.value),
        tuple(piece.constraints for piece in outcomes if not piece.value),
    )
    return condition if op in ("<", "!=") else condition.negated()


def between(value: Pieces, low: int, high: int) -> Condition:
    above = compared(">=", value, single(Polynomial.of(low)), False)
    below = compared("<=", value, single(Polynomial.of(high)), False)
    if not (above and below):
        unknown = decided_by_data()
        return Condition(unknown, unknown)
    return Condition(both(above.true, below.true), above.false + below.false)


class Symbols:
    """Makes the symbols of one nest, so that equal expressions get the same one."""

    def __init__(self) -> None:
        self.wrapping_rows: set[Polynomial] = set()  # of comparisons modulo 2^64
        self._parameters: list[Parameter] = []
        self._divisions: dict[tuple[Polynomial, Polynomial], tuple[Index, Index]] = {}
        self._wraps: dict[tuple[Polynomial, types.Integer], Index] = {}
        self._fitting: set[tuple[Polynomial, types.Integer]] = set()

    def parameter(self, expression: tree.Expr) -> Polynomial:
        type_ = expression.type
        assert isinstance(type_, types.Integer)
        found = next(
            (p for p in self._parameters if same_expression(p.expression, expression)), None
        )
        if found is None:
            name = printer.spell(expression)
            is_length = isinstance(expression, tree.Name) and name.startswith("(sizeof")
            name = f"length{len(self._parameters)}" if is_length else name
            nonnegative = is_length or (not type_.signed and type_.width < 8)
            found = Parameter(
                f"({name})" if " " in name else name, nonnegative, expression=expression
            )
            self._parameters.append(found)
        self.note_fit(Polynomial.of(found), type_)
        return Polynomial.of(found)

    def note_fit(self, value: Polynomial, type_: types.Integer) -> None:
        self._fitting.add((value, type_))

    def wrapped(self, pieces: Pieces, type_: types.Integer) -> Pieces:
        """The values as a narrow type holds them."""

        def rule(value: Polynomial, _: Polynomial) -> Pieces:
            if value.constant is not None:
                return single(Polynomial.of(type_.wrap(value.constant)))
            if (value, type_) in self._fitting:
                return single(value)
            turns = self._wraps.setdefault((value, type_), Index("wraps", role=Role.WRAP))
            result = value - Polynomial.of(turns) * (1 << type_.bits)
            self.note_fit(result, type_)
            return (Piece((result - type_.minimum, -result + type_.maximum), result),)

        return pieces if type_.width >= 8 else applied(pieces, single(ZERO), rule)

    def turns_with(self, index: Index, type_: types.Integer | None) -> dict[Index, Polynomial]:
        """The values that move with the index, by their turns around that type or any."""
        moving = ((key, turns) for key, turns in self._wraps.items() if index in key[0].indices)
        return {turns: value for (value, own), turns in moving if type_ in (own, None)}

    def divided(self, op: str, left: Pieces, right: Pieces, unsigned: bool) -> Pieces:
        """`/` or `%`; or `>>` or `&`, which here stand for the two that round down."""

        def rule(value: Polynomial, divisor: Polynomial) -> Pieces:
            if divisor.indices or not divisor:
                return None
            if not value.indices and not (unsigned and op in (">>", "&")) and op in ("/", "%"):
                return single(self._invariant_division(op, value, divisor, unsigned))
            quotient, rest = self._divisions.setdefault(
                (value, divisor),
                (Index("quotient", role=Role.DEFINED), Index("remainder", role=Role.DEFINED)),
            )
            remainder, most = Polynomial.of(rest), self._magnitude(divisor) - 1
            result = Polynomial.of(quotient if op in ("/", ">>") else rest)
            excess = value - divisor * quotient - remainder
            upward = (excess, -excess, remainder, most - remainder)
            if op == "&" or (op == ">>" and not unsigned):
                return (Piece(upward, result),)
            negative = Piece((-value - 1, excess, -excess, -remainder, most + remainder), result)
            if unsigned:  # the value is near 2^64
                anything = (result, (most if op == "%" else Polynomial.of(1 << 61)) - result)
                negative = Piece((-value - 1, *anything, *decided_by_data()[0]), result)
            return (Piece((value, *upward), result), *([negative] * (not value.is_nonnegative)))

        return applied(left, right, rule)

    def _magnitude(self, value: Polynomial) -> Polynomial:
        if value.constant is not None:
            return Polynomial.of(abs(value.constant))
        given = value.expression()
        negative = operators.binary("<", given, 0)
        return self.parameter(operators.conditional(negative, operators.unary("-", given), given))

    def _invariant_division(
        self, op: str, value: Polynomial, divisor: Polynomial, unsigned: bool
    ) -> Polynomial:
        """The host evaluates it even where the nest would not, so it must not fault."""
        type_ = types.SIZE if unsigned else types.LONG
        left, right = (operators.convert(side.expression(), type_) for side in (value, divisor))
        result = operators.binary(op, left, right)
        return self.parameter(
            result if divisor.constant else operators.conditional(right, result, 0)
        )
