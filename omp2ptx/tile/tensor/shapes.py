"""The schedule options of a product: which can be built, how warps divide a tile, what it costs."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.frontend import types
from omp2ptx.tile.costs import Menu, Sizes, power_of_two
from omp2ptx.tile.ir import WARP
from omp2ptx.tile.options import SWITCHES
from omp2ptx.tile.tensor.cores import ROW_BYTES, Copier, Cores, Issuer

GROUP_WARPS, GROUP_ROWS = 4, 64  # of a warpgroup, and of its instruction
SIGNAL_BYTES = 256  # of shared memory, after the tiles
_SUM_REGISTERS = 128  # that a thread's sums may fill
_MOST_STAGES = 8
_BETWEEN = 192  # columns, for sizes at which 128 and 256 both leave many multiprocessors idle
_FETCHED_A_CYCLE = 44  # bytes that a multiprocessor gets from the L2 cache while all are busy
_MOVED_A_CYCLE = 24  # likewise, of results, which all store at about the same time
_LANES = 128  # instructions a cycle


@dataclass(frozen=True)
class Work:
    """What finishing one point takes."""

    instructions: int
    moved_bytes: int


@dataclass(frozen=True)
class Shape:
    """The fields from `cluster` on are `options.SWITCHES`, which docs/tile.md explains."""

    cores: Cores
    rows: int
    columns: int
    stages: int = 0  # as many as fit
    cluster: int = 1
    split: int = 0
    alternate: int = 0
    persistent: int = 1
    band: int = 8
    bulk_store: int = 1

    @property
    def sizes(self) -> Sizes:
        switches = (getattr(self, name) for name in SWITCHES)
        return (self.rows, self.columns, self.cores.depth, self.stages, *switches)

    @property
    def warps(self) -> int:
        """That hold sums. Any others follow them in the block."""
        match self.cores.issuer:
            case Issuer.WARP:
                return 8 if self.rows * self.columns >= 128 * 128 else 4
            case Issuer.WARPGROUP:
                return GROUP_WARPS * (2 if self.alternate or self.rows > GROUP_ROWS else 1)
        return GROUP_WARPS

    @property
    def tile_warps(self) -> int:
        """That share one tile."""
        return GROUP_WARPS if self.alternate else self.warps

    @property
    def warps_across(self) -> int:
        if self.cores.issuer is not Issuer.WARP:
            return 1
        return 4 if self.warps == 8 and self.columns > self.rows else 2

    @property
    def warp_rows(self) -> int:
        return self.rows * self.warps_across // self.tile_warps

    @property
    def warp_columns(self) -> int:
        return self.columns // self.warps_across

    @property
    def piece_rows(self) -> int:
        """Of the part of its sums that a warp finishes at a time."""
        return WARP if self.cores.issuer is Issuer.THREAD else 16

    def pieces(self, width: int) -> int:
        """How many of that width a warp has."""
        return self.warp_rows // self.piece_rows * (self.warp_columns // width)

    @property
    def sum_bytes(self) -> int:
        return self.rows * self.columns * (self.cores.sum.size or 0)

    @property
    def sum_registers(self) -> int:
        in_registers = self.cores.issuer is not Issuer.THREAD
        return in_registers * self.sum_bytes // (4 * WARP * self.tile_warps)

    @property
    def lends_registers(self) -> bool:
        """Whether the summing warps need those of a whole warpgroup that only copies."""
        return self.cores.copier is Copier.ENGINE and self.warps == 8 and self.sum_registers > 64

    @property
    def threads(self) -> int:
        others = (self.cores.copier is Copier.ENGINE) + (self.cores.issuer is Issuer.THREAD)
        return WARP * (self.warps + (GROUP_WARPS if self.lends_registers else others))

    @property
    def is_pair(self) -> bool:
        """Whether two blocks multiply as one, each holding half of the second operand."""
        return self.cores.issuer is Issuer.THREAD and self.cluster == 2

    @property
    def stage_bytes(self) -> int:
        return (self.rows + self.columns // (1 + self.is_pair)) * ROW_BYTES

    @property
    def outgoing_pieces(self) -> int:
        """That a warp has room for in shared memory. With more, it waits less for its stores."""
        rest = self.cores.shared_bytes - SIGNAL_BYTES - self.stages * self.stage_bytes
        has_room = self.stages and rest >= 4 * self.warps * self.piece_rows * ROW_BYTES
        return (4 if has_room else 2) if self.bulk_store else 1

    @property
    def outgoing_bytes(self) -> int:
        """Without the copy engine, pieces go where the operands were."""
        own_room = self.cores.copier is Copier.ENGINE
        return own_room * self.warps * self.outgoing_pieces * self.piece_rows * ROW_BYTES

    @property
    def shared_bytes(self) -> int:
        signals = SIGNAL_BYTES * (self.cores.copier is Copier.ENGINE)
        return self.stages * self.stage_bytes + self.outgoing_bytes + signals

    @property
    def step_cost(self) -> int:
        """In cycles, as `tile_cost` is."""
        multiplying = self.rows * self.columns // self.cores.rate
        fetching = (self.rows + self.columns // self.cluster) * ROW_BYTES // _FETCHED_A_CYCLE
        return max(multiplying, fetching) + min(multiplying, fetching) // 8 + 16

    def tile_cost(self, work: Work) -> int:
        points = self.rows * self.columns
        waited_for = max(0, points * work.moved_bytes - self.outgoing_bytes)
        finishing = points * work.instructions // _LANES + waited_for // _MOVED_A_CYCLE
        is_hidden = self.cores.issuer is Issuer.THREAD  # `alternate` hides little, as measured
        return 600 + finishing // (4 if is_hidden else 1)


def fitted(cores: Cores, asked: Sizes, is_even: bool) -> Shape:
    """The nearest that can be built. `is_even` says that no tile is left out, which taking them in
    turn relies on."""
    rows, columns, _, *rest = asked
    if columns != _BETWEEN or cores.issuer is not Issuer.WARPGROUP:
        columns = power_of_two(columns, 64, 256)
    shape = Shape(cores, power_of_two(rows, 64, 256), columns, *rest)
    has_engine, in_tensor_memory = cores.copier is Copier.ENGINE, cores.issuer is Issuer.THREAD
    alternate = bool(shape.alternate and shape.persistent and is_even)
    alternate &= cores.issuer is Issuer.WARPGROUP
    shape = replace(
        shape,
        rows=128 if in_tensor_memory else shape.rows,
        split=int(bool(shape.split) and not (alternate or in_tensor_memory)),
        alternate=int(alternate),
        persistent=int(bool(shape.persistent) and has_engine),
        band=min(max(1, shape.band), 64),
        bulk_store=int(bool(shape.bulk_store) and has_engine),
    )
    while shape.sum_registers > _SUM_REGISTERS or _most_stages(shape) < 2:
        less = power_of_two(max(shape.rows, shape.columns) - 1, 1, 256)
        is_tall = shape.rows >= shape.columns
        shape = replace(shape, rows=less) if is_tall else replace(shape, columns=less)
    can_share = has_engine and shape.columns % 128 == 0
    shape = replace(shape, cluster=1 + (can_share and shape.cluster > 1))
    return replace(shape, stages=max(2, min(shape.stages or _MOST_STAGES, _most_stages(shape))))


def _most_stages(shape: Shape) -> int:
    room = shape.cores.shared_bytes - replace(shape, stages=0).shared_bytes
    most = {Copier.REGISTERS: 2, Copier.THREADS: 4, Copier.ENGINE: _MOST_STAGES}[shape.cores.copier]
    return min(most, room // shape.stage_bytes)


def menu(cores: Cores) -> Menu:
    def tile(rows: int, columns: int, **switches: int) -> Sizes:
        return Shape(cores, rows, columns, **switches).sizes

    if cores.issuer is Issuer.THREAD:
        return Menu((tile(128, 256, cluster=2), tile(128, 128)), (tile(128, 256), tile(128, 64)))
    if cores.issuer is Issuer.WARPGROUP:
        usual = tile(128, 256, cluster=2), tile(128, 128, split=1), tile(64, 128, cluster=2)
        large = tile(128, 256), tile(128, _BETWEEN), tile(128, 128, cluster=2, alternate=1)
        return Menu(usual, (*large, tile(128, 64, split=1), tile(128, 64)))
    small = tile(64, 64, split=1)
    if cores.copier is Copier.ENGINE and cores.sum == types.DOUBLE:
        return Menu((tile(128, 128), small), (tile(64, 128, split=1),))
    return Menu((tile(128, 128),), (small,))
