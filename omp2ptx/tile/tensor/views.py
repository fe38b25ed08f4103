"""Describes the arrays that a product moves in boxes, for the launch to map or pack."""

from __future__ import annotations

from dataclasses import dataclass, field

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.tile.ir import View
from omp2ptx.tile.nest import Access
from omp2ptx.tile.polynomials import ZERO, Index
from omp2ptx.tile.tensor.cores import Copier, Cores
from omp2ptx.tile.tiling import Tiling

MAX_VIEWS, MAX_RANK = 4, 5  # OMP2PTX_MAX_VIEWS, OMP2PTX_MAX_RANK
_MAX_COUNT = (1 << 31) - 1024  # the copy engine's coordinates are `int`s


@dataclass
class Views:
    tiling: Tiling
    cores: Cores
    listed: list[View] = field(default_factory=list)

    def of_access(
        self, access: Access, first_two: list[Index], box_rows: int, written: bool = False
    ) -> tuple[View, tuple[tree.Expr, ...]]:
        """And where the tile, the step or the piece at hand starts in it."""
        array, offset = access.array, access.offset
        assert array
        assert offset is not None
        indices = list(dict.fromkeys([*first_two, *reversed(offset.indices)]))
        loops = [self.tiling.subject.nest.loops_of(index)[0] for index in indices]
        firsts = {index: loop.first or ZERO for index, loop in zip(indices, loops, strict=True)}
        counts = tuple(loop.count.expression() for loop in loops)
        self.tiling.conditions += [binary("<", count, _MAX_COUNT) for count in counts]
        parameters = [tree.Variable(f"{array.name}_view", types.BYTE_POINTER)]
        if self.cores.copier is not Copier.ENGINE:
            parameters += [tree.Variable(f"{array.name}_stride", types.LONG) for _ in indices[1:]]
        view = View(
            array.name,
            array.variable,
            types.unqualified(access.node.type),
            offset.substituted(firsts).expression(),
            counts,
            tuple(offset.factor(index).expression() for index in indices),
            tuple(parameters),
            box_rows,
            written,
        )
        self.listed.append(view)
        starts = (binary("-", self.tiling.origins[i], firsts[i].expression()) for i in indices)
        return view, tuple(convert(start, types.INT) for start in starts)
