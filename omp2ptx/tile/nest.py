"""What a tile nest does: its loops, and each access to memory as a function of their indices."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import walk, written_variables
from omp2ptx.offload.loops import CanonicalLoop
from omp2ptx.tile.pieces import Cases, Pieces
from omp2ptx.tile.polynomials import Index, Polynomial, Role

MAX_INDICES = 16  # OMP2PTX_MAX_INDICES


class Home(Enum):
    """How an array reaches the device."""

    DERIVED = auto()  # by the sections that the launch derives
    MAPPED = auto()  # by a clause, or as a `declare target` variable
    DEVICE = auto()  # by `is_device_ptr`
    PRIVATE = auto()  # it does not: each thread has its own
    REDUCED = auto()
    BY_VALUE = auto()  # an outer scalar, whose address is taken


@dataclass(eq=False)
class Array:
    """What an outer pointer points into, or a variable that lives in memory."""

    variable: tree.Variable
    home: Home
    is_pointee: bool
    section: tree.Item | None = None  # from a `map` clause

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def base(self) -> tree.Expr:
        variable = self.variable
        return operators.value(variable) if self.is_pointee else operators.address_of(variable)

    @property
    def is_shared(self) -> bool:
        return self.home in (Home.DERIVED, Home.MAPPED, Home.DEVICE)

    @property
    def is_declared(self) -> bool:
        """Whether its type gives its extent."""
        return not self.is_pointee and types.is_complete(self.variable.type)


@dataclass(eq=False)
class Loop:
    """Any loop of the nest. One in canonical form has an index: its counter if that moves by one,
    and otherwise the number of the iteration."""

    source: tree.Loop
    parent: Loop | None
    form: CanonicalLoop | None = None
    index: Index | None = None
    domain: Cases | None = None  # of its own bounds and those around it, if they are known
    first: Polynomial | None = None  # the least and greatest index, if each has one form
    last: Polynomial | None = None
    counts_itself: bool = False  # the index is the counter
    guarded: bool = False  # some iterations of its parent may pass it by
    left_early: bool = False
    positions: range = range(0)  # of the accesses that each iteration makes, in its test too
    header: range = range(0)  # of those in its start, bound and step, if it has a form
    array: Array | None = None  # that its counter points into

    @property
    def name(self) -> str:
        return self.form.variable.name if self.form else "a loop"

    @property
    def ancestry(self) -> list[Loop]:
        """The loops around it, outermost first, and then itself."""
        return [*(self.parent.ancestry if self.parent else ()), self]

    @property
    def is_rectangular(self) -> bool:
        """Whether its range is the same each time."""
        return all(end is not None and not end.indices for end in (self.first, self.last))

    def keeps(self, variables: Iterable[tree.Variable]) -> bool:
        """Whether they mean the same just before the loop as in it."""
        declared = {node.variable for node in walk(self.source) if isinstance(node, tree.Declare)}
        changed = declared.union(written_variables(self.source))
        return all(v not in changed or not types.is_scalar(v.type) for v in variables)

    @property
    def count(self) -> Polynomial:
        """Of a rectangular loop; it may be negative."""
        assert self.first is not None
        assert self.last is not None
        return self.last - self.first + 1


@dataclass(eq=False)
class Access:
    node: tree.Expr  # the lvalue, or a call that does it out of sight
    text: str
    array: Array | None  # None where the pointer comes from memory, or the callee is not known
    offsets: Pieces  # in bytes, each with where the access happens
    size: int
    reads: bool
    writes: bool
    loop: Loop | None
    guarded: bool  # some iterations of its loop may pass it by
    position: int

    @property
    def loops(self) -> list[Loop]:
        return self.loop.ancestry if self.loop else []

    @property
    def is_derivable(self) -> bool:
        """Whether its first and last element are known, unless the data makes it skip them."""
        return self.offsets is not None and not any(
            index.limits
            and (index.limits & {*piece.value.indices} or self._is_indirect(piece.value))
            for piece in self.offsets
            for row in piece.constraints
            for index in row.indices
        )

    @property
    def is_certain(self) -> bool:
        """Whether the indices alone decide if it happens."""
        indices = (index for piece in self.offsets or () for index in piece.indices)
        return self.offsets is not None and all(index.role is not Role.DATA for index in indices)

    @staticmethod
    def _is_indirect(offset: Polynomial) -> bool:
        return any(index.role is Role.DEFINED for index in offset.indices)

    @property
    def offset(self) -> Polynomial | None:
        """If it has one form, in the loops' indices alone, where nothing wraps around."""
        values = {piece.value.unwrapped for piece in self.offsets or ()}
        if len(values) != 1:
            return None
        value = values.pop()
        return value if all(index.role is Role.LOOP for index in value.indices) else None


@dataclass(frozen=True)
class Doubt:
    """Where the analysis does not hold, or no schedule does but source order."""

    reason: str
    cases: Cases
    unsure: tuple[Access, ...] = ()  # which may then happen anywhere
    loop: Loop | None = None  # whose iterations are then others


@dataclass(frozen=True)
class Relation:
    """A comparison or difference of two pointers, with the arrays that they point into."""

    operand: tree.Expr  # one of the two
    array: Array | None
    other: Array | None


@dataclass(eq=False)
class Nest:
    body: tree.Loop
    loops: list[Loop] = field(default_factory=list)  # in source order
    accesses: list[Access] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)
    untracked: set[Array] = field(default_factory=set)  # an access to no known array may be to one
    doubts: list[Doubt] = field(default_factory=list)
    relations: dict[tree.Expr, Relation] = field(default_factory=dict)
    addresses: dict[tree.Node, Array] = field(default_factory=dict)  # casts to integers, from these
    strays: set[Array] = field(default_factory=set)  # a pointer to no known array may be to one
    reads_globals: bool = False  # in called functions
    has_gotos: bool = False

    @property
    def has_atomics(self) -> bool:
        return any(isinstance(node, tree.Construct | tree.Atomic) for node in walk(self.body))

    @property
    def indices(self) -> list[Index]:
        return list(dict.fromkeys(loop.index for loop in self.loops if loop.index))

    @property
    def mere_counters(self) -> set[tree.Variable]:
        """The variables that only get values as the counters of loops."""
        counted = [(loop.form.variable, loop.source) for loop in self.loops if loop.form]
        own = {
            (counter, node)
            for counter, source in counted
            for part in filter(None, (*source.init, source.step))
            for node in walk(part)
        }
        others = set()
        for node in walk(self.body):
            match node:
                case (
                    tree.Assign(target=tree.Name(variable=variable))
                    | tree.Update(target=tree.Name(variable=variable))
                    | tree.Declare(variable=variable, initializer=tree.Initializer())
                ) if (variable, node) not in own:
                    others.add(variable)
        return {counter for counter, _ in counted} - others

    @property
    def shared_accesses(self) -> list[Access]:
        return [a for a in self.accesses if a.array is None or a.array.is_shared]

    @property
    def effects(self) -> list[Access]:
        """The accesses that change what the program sees afterwards."""
        return [
            a for a in self.accesses if a.writes and not (a.array and a.array.home is Home.PRIVATE)
        ]

    def shared_accesses_in(self, loop: Loop) -> list[Access]:
        return [access for access in self.shared_accesses if loop in access.loops]

    def loops_of(self, index: Index) -> list[Loop]:
        return [loop for loop in self.loops if loop.index is index]

    def loop_at(self, source: tree.Node) -> Loop:
        return next(loop for loop in self.loops if loop.source is source)

    def is_written(self, array: Array | None) -> bool:
        return any(access.writes and access.array is array for access in self.accesses)
