"""The tile IR: what one block of threads does, as operations on whole tiles.

A program has a grid of blocks, buffers in shared memory or spread over the threads' registers, and
a list of operations. Scalar code stays typed C, in which `Element` names a buffer's element.
`listing` prints a program and `verifier` checks it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from math import prod
from typing import TYPE_CHECKING

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import walk
from omp2ptx.offload.accumulations import Accumulation

if TYPE_CHECKING:
    from omp2ptx.tile.tensor.shapes import Shape

WARP = 32
VECTOR_BYTES = 16
SHARED_BYTES = 48 << 10  # what every GPU gives a block without being asked


@dataclass(eq=False)
class Dimension:
    """One direction of a tile. In a `Map`, `coordinate` holds the point's place along it."""

    name: str
    size: int
    coordinate: tree.Variable = field(init=False)

    def __post_init__(self) -> None:
        self.coordinate = tree.Variable(f"%{self.name}", types.INT)


@dataclass(frozen=True)
class Layout:
    """Which thread has which points of a tile. Along each dimension `threads` of them each take a
    run of points, and that repeats until the tile is covered. A warp is `lanes` threads wide.
    With no `threads`, the runs along the last dimension are dealt out to all in turn."""

    dimensions: tuple[Dimension, ...]
    runs: tuple[int, ...]
    threads: tuple[int, ...] | None
    thread_count: int
    lanes: int = WARP

    @property
    def slots(self) -> int:
        """How many points a thread has."""
        run = self.runs[-1]
        return -(-prod(d.size for d in self.dimensions) // (run * self.thread_count)) * run

    def points_along(self, dimension: Dimension) -> int:
        assert self.threads
        return dimension.size // self.threads[self.dimensions.index(dimension)]


@dataclass(eq=False)
class Buffer:
    """In registers if it has a layout, and otherwise in shared memory."""

    name: str
    type: types.Type
    dimensions: tuple[Dimension, ...]
    layout: Layout | None = None
    padding: int = 0  # elements after each row
    stages: int = 1

    @property
    def pitch(self) -> int:
        return self.dimensions[-1].size + self.padding

    @property
    def stage_length(self) -> int:
        return prod(d.size for d in self.dimensions[:-1]) * self.pitch

    @property
    def shared_bytes(self) -> int:
        return 0 if self.layout else self.stages * self.stage_length * (self.type.size or 0)


@dataclass(eq=False)
class Element(tree.Expr):
    """Of a buffer in shared memory; or with no coordinates, the point's own of one in registers."""

    buffer: Buffer
    coordinates: list[tree.Expr] = field(default_factory=list)


@dataclass(frozen=True)
class Limit:
    """Only the coordinates from `low` up to `high` belong to the nest."""

    dimension: Dimension
    low: tree.Expr | None
    high: tree.Expr


@dataclass(frozen=True)
class Window:
    """A tile of an array. Offsets and strides are in bytes."""

    name: str
    base: tree.Expr
    offset: tree.Expr
    strides: dict[Dimension, tree.Expr]
    limits: tuple[Limit, ...]
    span: tuple[tree.Expr, tree.Expr] | None = None  # the offsets that may be read, if not all
    contiguous: Dimension | None = None
    vector: int = 1  # how many elements along that are aligned to move at once
    whole_vectors: bool = False  # no limit cuts through one
    repeats_edge: bool = False  # a point beyond the limits reads the last one within them
    mask: tuple[tree.Expr, ...] = ()  # linear tests that a point must also pass


@dataclass(frozen=True)
class Stage:
    """Which copy of a buffer is meant: that of the step `ahead` of a `Repeat`'s counter."""

    counter: tree.Variable
    ahead: int = 0


# ---- Operations ----


@dataclass(frozen=True)
class Scalar:
    """Code that every thread runs alike, or only one `alone`."""

    statement: tree.Stmt
    alone: bool = False
    reads_memory: bool = False


@dataclass(frozen=True)
class Load:
    """What it leaves in the buffer beyond the window's limits must not matter."""

    buffer: Buffer
    window: Window
    stage: Stage | None = None


@dataclass(frozen=True)
class Store:
    buffer: Buffer
    window: Window


class Part(Enum):
    """Of a tile's steps, where each step's operands are read during the one before."""

    FIRST_READ = "only reading for the first step"
    ALL_BUT_LAST = "but for the last step"
    LAST = "reading for the first step, during the last of the stage before"


@dataclass(frozen=True)
class Map:
    """Runs the body at each point within the limits; with `along`, for each of its coordinates in
    order, or for the first `steps` of them."""

    layout: Layout
    body: tree.Stmt
    limits: tuple[Limit, ...] = ()
    along: Dimension | None = None
    steps: tree.Expr | None = None
    part: Part | None = None
    stage: Stage | None = None
    reads_memory: bool = False
    writes_memory: bool = False
    mask: tuple[tree.Expr, ...] = ()  # as a window's


@dataclass(frozen=True)
class Contract:
    """Runs the body at each point for `length` steps in order, a tile of `depth` at a time. The
    operands are loaded for each such tile, whose number is in `counter`."""

    layout: Layout
    body: tree.Stmt
    depth: Dimension
    length: tree.Expr
    counter: tree.Variable
    operands: tuple[Load, ...]
    mask: tuple[tree.Expr, ...] = ()  # that a point must pass to take a step


@dataclass(frozen=True)
class Reduce:
    """Combines the threads' values of a variable, and gives each thread the result."""

    accumulation: Accumulation
    partials: Buffer  # one for each warp


@dataclass(frozen=True)
class Barrier:
    pass


@dataclass(frozen=True)
class Repeat:
    """Runs the body while the counter, which it steps, is below `count`."""

    counter: tree.Variable
    count: tree.Expr
    body: tuple[Operation, ...]
    unrolled: bool = False


@dataclass(frozen=True)
class While:
    """A loop of the source, which all threads follow together. `header` has an empty body."""

    header: tree.Loop
    body: tuple[Operation, ...]


@dataclass(frozen=True)
class When:
    """A choice that all threads make alike."""

    condition: tree.Expr
    body: tuple[Operation, ...]
    otherwise: tuple[Operation, ...] = ()


@dataclass(frozen=True)
class Slices:
    """Runs the body for so many of each thread's slots at a time, which takes fewer registers."""

    layout: Layout
    slots: int
    body: tuple[Operation, ...]


@dataclass(frozen=True)
class Copy:
    """Starts a load straight into shared memory. The layout says which thread moves what."""

    buffer: Buffer
    window: Window
    layout: Layout
    stage: Stage


@dataclass(frozen=True)
class Commit:
    """Closes a group of a thread's asynchronous copies."""


@dataclass(frozen=True)
class AwaitCopies:
    """Until no more than so many of the thread's groups are unfinished."""

    pending: int


# ---- Products on tensor cores ----


@dataclass(frozen=True)
class Recipe:
    """How a kernel of its own computes a view's elements, from an index for each dimension."""

    value: tree.Expr
    indices: tuple[tree.Variable, ...]
    firsts: tuple[tree.Expr, ...]
    turned: bool  # what it reads lies side by side along the second dimension
    parameters: tuple[tree.Variable, tree.Variable]  # where the rows go, and how far apart


@dataclass(frozen=True)
class View:
    """Elements of an array, as the launch describes them: in place, or packed. The first dimension
    lies side by side in what the kernel sees. The offset and the strides are in bytes."""

    name: str
    array: tree.Variable | None
    type: types.Type
    offset: tree.Expr
    counts: tuple[tree.Expr, ...]
    strides: tuple[tree.Expr, ...]
    parameters: tuple[tree.Variable, ...]  # a tensor map; or an address and the later strides
    box_rows: int  # that the copy engine moves at once; 0 if it is not used
    written: bool = False
    recipe: Recipe | None = None  # instead of an array


@dataclass(frozen=True)
class Factor:
    """An operand's tile for the step in `Machinery.step`, which starts at `place` in the view.
    The buffer is swizzled. `transposed` says that its rows run along the parallel loop."""

    buffer: Buffer
    view: View
    place: tuple[tree.Expr, ...]
    transposed: bool


class Reach(Enum):
    OWN = "this block"
    CLUSTER = "every block of the cluster"
    LEADER = "the first block of the cluster"


@dataclass(frozen=True)
class Signal:
    """For each stage, a barrier in shared memory that opens once for every so many notices."""

    name: str
    stages: int
    notices: int
    reach: Reach = Reach.OWN  # of a notice
    starts_open: bool = False


def _counter(name: str) -> Callable[[], tree.Variable]:
    return lambda: tree.Variable(name, types.UNSIGNED)


@dataclass(frozen=True)
class Machinery:
    """What the operations of a product have in common. Its one tile of sums has no buffer."""

    shape: Shape
    factors: tuple[Factor, Factor]
    views: tuple[View, ...]
    steps: tree.Expr  # of a whole tile
    step: tree.Variable
    piece: Layout  # the part of its sums that a warp finishes at a time
    piece_origins: tuple[tree.Variable, tree.Variable]
    piece_limits: tuple[Limit, ...]
    parameters: tuple[tree.Variable, ...]  # which views have maps, how many splits, and scratch
    occupied: tuple[tree.Expr, ...]  # tests that fail only for tiles with no point of the nest
    first_step: tree.Variable = field(default_factory=_counter("first_step"))  # of the block's
    step_count: tree.Variable = field(default_factory=_counter("step_count"))
    warp: tree.Variable = field(default_factory=_counter("warp"))


@dataclass(frozen=True)
class Tiles:
    """Runs the body for each of the block's tiles; with `turn`, for every second from that one."""

    body: tuple[Operation, ...]
    turn: tree.Expr | None = None


@dataclass(frozen=True)
class Locate:
    """Works out where the tile at hand starts."""


@dataclass(frozen=True)
class Product:
    """Sets the sums to those of the factors' products, over the block's steps."""


class Beyond(Enum):
    """What becomes of a piece that lies wholly outside the nest."""

    SKIP = "skipped"
    NEAREST = "moved to the edge"
    RUN = "run all the same"


@dataclass(frozen=True)
class Piece:
    """Runs the body for one of the warp's pieces."""

    number: tree.Expr
    body: tuple[Operation, ...]
    beyond: Beyond = Beyond.SKIP


@dataclass(frozen=True)
class Request:
    """Starts loading a piece's rows of elements of that size, if it is whole and aligned, into one
    of the buffer's stages: `turn`, modulo their number."""

    buffer: Buffer
    window: Window
    size: int
    turn: tree.Expr


@dataclass(frozen=True)
class Absorb:
    """Ends a load, through shared memory; or does all of it, if the request could not."""

    buffer: Buffer
    request: Request


@dataclass(frozen=True)
class Spread:
    """Sets each row of a piece from a line, which has an element for each of the warp's columns."""

    buffer: Buffer
    line: Buffer
    number: tree.Expr


@dataclass(frozen=True)
class Take:
    """Copies a piece's sums to a buffer."""

    buffer: Buffer
    number: tree.Expr
    stage: Stage | None = None  # of tensor memory


@dataclass(frozen=True)
class Emit:
    """Stores a piece, through shared memory. `place` is its start in the view, if it has one."""

    buffer: Buffer
    window: Window
    view: View | None = None
    place: tuple[tree.Expr, ...] = ()


@dataclass(frozen=True)
class Gather:
    """Of blocks that split a tile's steps, the last to finish runs the body, on all their sums."""

    body: tuple[Operation, ...]


@dataclass(frozen=True)
class Role:
    """Only these warps run the body, or one thread `alone`. Roles in a row run side by side."""

    warps: range
    body: tuple[Operation, ...]
    alone: bool = False
    leads: bool = False  # only in the first block of a cluster
    registers: int = 0  # for each thread, if not the kernel's own number


@dataclass(frozen=True)
class Fetch:
    """Starts copying the factors of a step to a stage. The signal hears when they have arrived."""

    step: tree.Expr
    stage: Stage
    signal: Signal | None = None


@dataclass(frozen=True)
class Land:
    """Ends a `Fetch` that goes through registers."""

    stage: Stage


@dataclass(frozen=True)
class Wait:
    signal: Signal
    stage: Stage


@dataclass(frozen=True)
class Notify:
    """Once for the warp; or `by_cores`, when all that they were given so far is done."""

    signal: Signal
    stage: Stage
    by_cores: bool = False


@dataclass(frozen=True)
class Clear:
    """Sets the sums to zero."""


@dataclass(frozen=True)
class Multiply:
    """Starts adding a stage's products to the sums: in tensor memory, to those of the stage `into`.
    If `adds` is given and false, it replaces them."""

    stage: Stage
    into: Stage | None = None
    adds: tree.Expr | None = None


@dataclass(frozen=True)
class Settle:
    """Until no more than so many of the warp's `Multiply`s are unfinished."""

    pending: int


Nesting = Repeat | While | When | Slices | Tiles | Piece | Gather | Role
OnPiece = Request | Absorb | Spread | Take | Emit
Operation = (
    (Scalar | Load | Store | Map | Contract | Reduce | Barrier | Copy | Commit | AwaitCopies)
    | (Locate | Product | Fetch | Land | Wait | Notify | Clear | Multiply | Settle)
    | OnPiece
    | Nesting
)
Operations = tuple[Operation, ...]


@dataclass(frozen=True)
class GridAxis:
    """Blocks take `size` of the `count` values from `first` on. `origin` holds a block's first."""

    origin: tree.Variable
    first: tree.Expr
    count: tree.Expr
    size: int


@dataclass(frozen=True)
class Program:
    grid: tuple[GridAxis, ...]  # the last varies fastest
    threads: int
    body: Operations
    stages: int = 1  # of the operands of a `Contract`
    lane: Dimension | None = None  # if set, a warp lies along it, and layouts count whole warps
    band: int = 1  # blocks go down this many rows of the grid before they go across
    snakes: bool = False  # every second band goes back across
    resident_blocks: int | None = None  # that registers should leave room for on a multiprocessor
    orders_memory: bool = False  # its threads pass values to each other through global memory
    block_cost: int = 1  # the time that a block takes, beside other programs for the same nest
    conditions: tuple[tree.Expr, ...] = ()  # under which it is right, for the host to test
    machinery: Machinery | None = None

    @property
    def workers(self) -> int:
        """How many threads, or warps, share out a tile."""
        if self.machinery:
            return WARP
        return self.threads // WARP if self.lane else self.threads

    @property
    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(b for op in operations(self.body) for b in buffers_of(op)))

    @property
    def is_dynamic(self) -> bool:
        """Whether the launch must ask for its shared memory."""
        return bool(self.machinery) or self.shared_bytes > SHARED_BYTES

    @property
    def shared_bytes(self) -> int:
        if self.machinery:
            return self.machinery.shape.shared_bytes
        return sum(-(-b.shared_bytes // VECTOR_BYTES) * VECTOR_BYTES for b in self.buffers)


def operations(body: Operations) -> Iterator[Operation]:
    """All of them, at any depth."""
    for op in body:
        yield op
        if isinstance(op, Nesting):
            yield from operations(op.body + (op.otherwise if isinstance(op, When) else ()))
        elif isinstance(op, Contract):
            yield from op.operands


def buffers_of(op: Operation) -> list[Buffer]:
    if isinstance(op, Map | Contract):
        return [node.buffer for node in walk(op.body) if isinstance(node, Element)]
    if isinstance(op, Reduce):
        return [op.partials]
    return [op.buffer] if isinstance(op, Load | Store | Copy | OnPiece) else []


def fragment_elements(body: tree.Stmt) -> dict[Buffer, Element]:
    """The operands that a contraction's step has a row of."""
    elements = (node for node in walk(body) if isinstance(node, Element))
    return {each.buffer: each for each in elements if len(each.coordinates) == 2}


def rewritten(body: Operations, rule: Callable[[Operations], Operations]) -> Operations:
    """Applies a rule to each list of operations, innermost first."""
    result: list[Operation] = []
    for op in body:
        if isinstance(op, When):
            op = When(op.condition, rewritten(op.body, rule), rewritten(op.otherwise, rule))
        elif isinstance(op, Nesting):
            op = replace(op, body=rewritten(op.body, rule))
        result.append(op)
    return rule(tuple(result))
