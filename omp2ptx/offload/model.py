"""What a region becomes: its data, its kernels and how they are launched.

Nothing here knows how a directive was spelled. The host shim and the code generator read this.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cached_property
from typing import TYPE_CHECKING

from omp2ptx.families import EVERY_FAMILY, Family
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.source import Location

if TYPE_CHECKING:
    from omp2ptx.offload.shim.constructs import ConstructWriter


@dataclass(eq=False)
class Routine:
    """A kernel or device function, with no directives left in it."""

    name: str
    description: str  # for messages: "'f'", or "the target region in 'main'"
    at: Location | None  # None in the device library
    parameters: list[tree.Variable]
    body: tree.Stmt
    result: types.Type = types.VOID
    variadic: bool = False
    attributes: frozenset[str] = frozenset()
    exposed: list[tree.Variable] = field(default_factory=list)  # locals other threads may reach
    is_kernel: bool = False
    team_variables: frozenset[tree.Variable] = frozenset()  # locals that live in shared memory
    unaliased: frozenset[tree.Variable] = frozenset()  # parameters
    exchanged: frozenset[tree.Variable] = frozenset()  # parameters: threads meet in their arrays
    aligned: frozenset[tree.Variable] = frozenset()  # parameters that are multiples of 16
    max_threads: int | None = None
    resident_blocks: int | None = None  # that its registers should leave room for
    cluster: int = 1  # blocks that run together
    tensor_maps: frozenset[tree.Variable] = frozenset()  # parameters that point to one
    families: Family = EVERY_FAMILY  # whose code holds the kernel

    @cached_property
    def allocated_on_entry(self) -> list[tree.Variable]:
        """A jump may pass their declarations. A kernel has other threads running its entry."""
        return [] if self.is_kernel else [v for v in self.exposed if v.type.size is not None]


class MapFlag(Flag):
    """The runtime's OMP2PTX_MAP_* flags."""

    TO = auto()
    FROM = auto()
    ALWAYS = auto()
    DELETE = auto()
    PRESENT = auto()
    IMPLICIT = auto()
    RESULT = auto()
    OPTIONAL = auto()
    LAST_RESORT = auto()


@dataclass(eq=False)
class Mapping:
    item: tree.Item
    flags: MapFlag
    iterators: list[tree.Iterator] = field(default_factory=list)
    mapper: str | None = "default"  # None: the bytes alone


class Passing(Enum):
    """The runtime's OMP2PTX_ARG_* kinds."""

    VALUE = auto()
    COPY = auto()
    MAPPED = auto()
    POINTER = auto()
    DEVICE = auto()
    EXTENT = auto()


@dataclass(eq=False)
class Capture:
    """A host variable that a kernel receives: its value, or `by_address` a place for it."""

    variable: tree.Variable
    passing: Passing
    by_address: bool
    mapping: Mapping | None = None
    written: bool = True  # the kernel may store to what the parameter points at
    aligned: bool = False  # some variant takes the parameter for a multiple of 16
    implicit: bool = False  # no clause names it
    added_item: tree.Expr | None = None  # in place of `mapping`: the index of one the launch adds


class Shape(Enum):
    """The runtime's OMP2PTX_SHAPE_* values."""

    TEAM = auto()
    LEAGUE = auto()
    FLAT = auto()
    TILES = auto()
    WAVE = auto()
    ROWS = auto()


@dataclass(eq=False)
class Variant:
    symbol: str
    kernel: Routine
    shape: Shape
    threads: int
    guards: tuple[str, ...] = ()  # names of OMP2PTX_GUARD_* flags
    per_thread: tuple[int, ...] = (1, 1, 1)
    dimensions: int = 1
    block_cost: int = 0
    shared_bytes: int = 0  # dynamic


@dataclass(eq=False)
class Launch:
    """The expressions are evaluated on the host. A trip count of None is not known there."""

    variants: list[Variant] = field(default_factory=list)
    trips: list[tree.Expr | None] = field(default_factory=list)
    num_teams: tree.Expr | None = None
    thread_limit: tree.Expr | None = None
    num_threads: tree.Expr | None = None
    scratch_per_team: tree.Expr | None = None
    scratch_per_thread: tree.Expr | None = None
    tuning: tree.Expr | None = None  # the address of a `struct omp2ptx_tuning`
    product: tree.Expr | None = None  # and of a `struct omp2ptx_product`


@dataclass(eq=False)
class Region:
    mappings: list[Mapping]
    captures: list[Capture]
    launch: Launch
    explanation: list[str]
    host_values: list[tree.Declare] = field(default_factory=list)  # computed before all else
    idleness: str | None = None  # that it leaves most of the GPU idle, and what to write instead
    # Writes host code that chooses among several regions, to stand for this one's launch.
    dispatcher: Callable[[ConstructWriter], str] | None = None
