"""Integer polynomials in a nest's indices and in values that the host knows at the launch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce
from itertools import count

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.operators import Operand, binary, convert

_numbers = count()


class Role(Enum):
    LOOP = auto()
    DEFINED = auto()  # by constraints: a quotient, a remainder, or a `while` loop's iteration
    WRAP = auto()  # how often a narrow value has wrapped around; nearly always 0
    DATA = auto()  # stands for something that only the device's data decides


@dataclass(eq=False)
class Symbol:
    name: str
    nonnegative: bool = False
    number: int = field(default_factory=lambda: next(_numbers))


@dataclass(eq=False, kw_only=True)
class Parameter(Symbol):
    """A value that does not change in the nest. Host and device can both evaluate it."""

    expression: tree.Expr


@dataclass(eq=False, kw_only=True)
class Index(Symbol):
    """A value that varies in the nest. Sibling loops with the same bounds share one."""

    role: Role = Role.LOOP
    bounds: tuple[int, int] | None = None  # least and greatest value, where those are constants
    limits: frozenset[Index] = frozenset()  # of DATA: the loops whose range it may cut short


Monomial = tuple[Symbol, ...]


def _ordered(symbols: Iterable[Symbol]) -> Monomial:
    return tuple(sorted(symbols, key=lambda symbol: symbol.number))


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...] = ()

    @staticmethod
    def of(value: Polynomial | Symbol | int) -> Polynomial:
        if isinstance(value, Polynomial):
            return value
        return Polynomial.sum([((value,), 1) if isinstance(value, Symbol) else ((), value)])

    @staticmethod
    def sum(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        totals: dict[Monomial, int] = {}
        for monomial, factor in terms:
            totals[monomial] = totals.get(monomial, 0) + factor
        kept = [term for term in totals.items() if term[1]]
        kept.sort(key=lambda term: (-len(term[0]), [symbol.number for symbol in term[0]]))
        return Polynomial(tuple(kept))

    def __add__(self, other: Polynomial | Symbol | int) -> Polynomial:
        return Polynomial.sum(self.terms + Polynomial.of(other).terms)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | Symbol | int) -> Polynomial:
        return self + -Polynomial.of(other)

    def __mul__(self, other: Polynomial | Symbol | int) -> Polynomial:
        return Polynomial.sum(
            (_ordered(a + b), x * y) for a, x in self.terms for b, y in Polynomial.of(other).terms
        )

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        return _ordered({symbol for monomial, _ in self.terms for symbol in monomial})

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(symbol for symbol in self.symbols if isinstance(symbol, Index))

    @property
    def constant(self) -> int | None:
        """Its value, if it has no symbols."""
        return None if self.symbols else self.constant_term

    @property
    def constant_term(self) -> int:
        return sum(factor for monomial, factor in self.terms if not monomial)

    @property
    def is_affine(self) -> bool:
        """Whether no index is multiplied by an index."""
        return all(sum(isinstance(s, Index) for s in monomial) < 2 for monomial, _ in self.terms)

    @property
    def is_nonnegative(self) -> bool:
        """Whether that is plain from its terms."""
        return all(
            factor > 0 and all(symbol.nonnegative for symbol in monomial)
            for monomial, factor in self.terms
        )

    @property
    def is_wide(self) -> bool:
        """Whether it has a parameter of 64 bits."""
        parameters = (symbol for symbol in self.symbols if isinstance(symbol, Parameter))
        return any((each.expression.type.size or 0) >= 8 for each in parameters)

    def factor(self, index: Index) -> Polynomial:
        return Polynomial.sum(
            (tuple(symbol for symbol in monomial if symbol is not index), factor)
            for monomial, factor in self.terms
            if index in monomial
        )

    def without(self, indices: Iterable[Index]) -> Polynomial:
        """Its value where these are zero."""
        dropped = set(indices)
        return Polynomial(tuple(term for term in self.terms if dropped.isdisjoint(term[0])))

    @property
    def unwrapped(self) -> Polynomial:
        """Its value where nothing wraps around."""
        return self.without(index for index in self.indices if index.role is Role.WRAP)

    def substituted(self, values: Mapping[Index, Polynomial]) -> Polynomial:
        moved = (self.factor(index) * value for index, value in values.items())
        return sum(moved, self.without(values))

    def expression(self, indices: Mapping[Index, Operand] | None = None) -> tree.Expr:
        """As C, of type long. `indices` gives the value of each index in it."""

        def value(symbol: Symbol) -> Operand:
            if isinstance(symbol, Index):
                assert indices
                return indices[symbol]
            assert isinstance(symbol, Parameter)
            return symbol.expression

        products = []
        for monomial, factor in self.terms:
            parts = [*map(value, monomial), *([factor] if factor != 1 or not monomial else [])]
            products.append(reduce(_joining("*"), (convert(part, types.LONG) for part in parts)))
        return reduce(_joining("+"), products) if products else convert(0, types.LONG)

    def __str__(self) -> str:
        text = ""
        for monomial, factor in self.terms:
            parts = [str(abs(factor))] * (abs(factor) != 1 or not monomial)
            text += " - " if factor < 0 else " + "
            text += "*".join(parts + [symbol.name for symbol in monomial])
        return ("-" if text.startswith(" -") else "") + text[3:] or "0"


def _joining(op: str) -> Callable[[tree.Expr, tree.Expr], tree.Expr]:
    return lambda left, right: binary(op, left, right)


ZERO = Polynomial()
