"""Describes the arrays that a product moves in boxes, for the launch to map or pack."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.tile.ir import Recipe, View
from omp2ptx.tile.nest import Access
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial
from omp2ptx.tile.tensor.cores import Copier, Cores
from omp2ptx.tile.tensor.formulas import Formula
from omp2ptx.tile.tiling import Tiling

MAX_VIEWS, MAX_RANK = 4, 5  # OMP2PTX_MAX_VIEWS, OMP2PTX_MAX_RANK
_MAX_COUNT = (1 << 31) - 1024  # the copy engine's coordinates are `int`s

Placed = tuple[View, tuple[tree.Expr, ...]]  # with where the step or the piece at hand starts in it


@dataclass
class Views:
    tiling: Tiling
    cores: Cores
    listed: list[View] = field(default_factory=list)

    def of_access(
        self, access: Access, first_two: list[Index], box_rows: int, written: bool = False
    ) -> Placed:
        array, offset = access.array, access.offset
        assert array
        assert offset is not None
        firsts = self._firsts([*first_two, *reversed(offset.indices)])
        view = replace(
            self._view(array.name, access.node.type, firsts, box_rows),
            array=array.variable,
            offset=offset.substituted(firsts).expression(),
            strides=tuple(offset.factor(index).expression() for index in firsts),
            written=written,
        )
        return self._placed(view, firsts)

    def of_formula(self, formula: Formula, first_two: list[Index], box_rows: int) -> Placed:
        firsts = self._firsts([*first_two, *formula.indices])
        recipe = Recipe(
            formula.value,
            tuple(formula.indices.get(i) or tree.Variable(i.name, types.LONG) for i in firsts),
            tuple(first.expression() for first in firsts.values()),
            formula.lies_along(first_two[1]),
            (tree.Variable("packed", types.BYTE_POINTER), tree.Variable("pitch", types.LONG)),
        )
        view = self._view(formula.name, formula.value.type, firsts, box_rows)
        return self._placed(replace(view, recipe=recipe), firsts)

    def _firsts(self, indices: list[Index]) -> dict[Index, Polynomial]:
        return {i: self.tiling.subject.nest.loops_of(i)[0].first or ZERO for i in indices}

    def _view(self, name: str, type_: types.Type, indices: Iterable[Index], box_rows: int) -> View:
        nest, zero = self.tiling.subject.nest, ZERO.expression()
        counts = tuple(nest.loops_of(index)[0].count.expression() for index in indices)
        self.tiling.conditions += [binary("<", count, _MAX_COUNT) for count in counts]
        parameters = [tree.Variable(f"{name}_view", types.BYTE_POINTER)]
        if self.cores.copier is not Copier.ENGINE:
            parameters += [tree.Variable(f"{name}_stride", types.LONG) for _ in counts[1:]]
        type_ = types.unqualified(type_)
        return View(name, None, type_, zero, counts, (zero,), tuple(parameters), box_rows)

    def _placed(self, view: View, firsts: dict[Index, Polynomial]) -> Placed:
        self.listed.append(view)
        starts = (binary("-", self.tiling.origins[i], firsts[i].expression()) for i in firsts)
        return view, tuple(convert(start, types.INT) for start in starts)
