"""Describes the arrays that a product moves in boxes, for the launch to map or pack."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial, reduce

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.tile.ir import Recipe, View
from omp2ptx.tile.nest import Access
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial
from omp2ptx.tile.tensor.cores import Copier, Cores
from omp2ptx.tile.tensor.formulas import Formula
from omp2ptx.tile.tiling import Tiling, UnsuitedError

MAX_VIEWS, MAX_RANK = 4, 5  # OMP2PTX_MAX_VIEWS, OMP2PTX_MAX_RANK
_MAX_COUNT = (1 << 31) - 1024  # the copy engine's coordinates are `int`s
_SMALL_COPY, _MOST_REPEATS = 1 << 31, 4  # in bytes; of an element, in a larger copy

Placed = tuple[View, tuple[tree.Expr, ...]]  # with where the step or the piece at hand starts in it


@dataclass
class Views:
    tiling: Tiling
    cores: Cores
    depth: Index
    listed: list[View] = field(default_factory=list)

    def of_access(self, access: Access, first_two: list[Index], box_rows: int) -> Placed:
        """Loops that move it alike, as in `image[y + dy][x + dx][c]`, share a dimension. Not
        the first, where a box starts at a whole vector, nor the depth, which ends in zeros."""
        array, offset = access.array, access.offset
        assert array
        assert offset is not None
        alike: dict[Index | Polynomial, list[Index]] = {}
        for index in dict.fromkeys([*first_two, *reversed(offset.indices)]):
            is_alone = access.writes or index in (first_two[0], self.depth)
            alike.setdefault(index if is_alone else offset.factor(index), []).append(index)
        groups = list(alike.values())
        view = replace(
            self._view(array.name, access.node.type, groups, box_rows),
            array=array.variable,
            offset=offset.substituted({i: self._first(i) for i in offset.indices}).expression(),
            strides=tuple(offset.factor(group[0]).expression() for group in groups),
            written=access.writes,
        )
        if not access.writes:
            self._require_room(view, [access])
        return self._placed(view, groups)

    def of_formula(self, formula: Formula, first_two: list[Index], box_rows: int) -> Placed:
        indices = list(dict.fromkeys([*first_two, *formula.indices]))
        recipe = Recipe(
            formula.value,
            tuple(formula.indices.get(i) or tree.Variable(i.name, types.LONG) for i in indices),
            tuple(self._first(index).expression() for index in indices),
            formula.lies_along(first_two[1]),
            (tree.Variable("packed", types.BYTE_POINTER), tree.Variable("pitch", types.LONG)),
        )
        groups = [[index] for index in indices]
        view = self._view(formula.name, formula.value.type, groups, box_rows)
        self._require_room(view, formula.accesses)
        return self._placed(replace(view, recipe=recipe), groups)

    def _require_room(self, view: View, accesses: list[Access]) -> None:
        """A copy of `signal[i + k]` has each element many times, and may be far too large."""
        subject, one = self.tiling.subject, convert(1, types.DOUBLE)
        points = reduce(partial(binary, "*"), view.counts, one)
        fits = binary("<=", points, _SMALL_COPY // (view.type.size or 1))
        for access in accesses:
            assert access.array
            first, end = (subject.result_for(access.array, name) for name in ("first", "end"))
            most = binary("*", binary("/", binary("-", end, first), access.size), _MOST_REPEATS)
            fits = binary("||", fits, binary("<=", points, most))
        self.tiling.conditions.append(fits)

    def _first(self, index: Index) -> Polynomial:
        return self.tiling.subject.nest.loops_of(index)[0].first or ZERO

    def _view(self, name: str, type_: types.Type, groups: list[list[Index]], box_rows: int) -> View:
        if len(groups) > MAX_RANK:
            raise UnsuitedError(f"'{name}' is read along more than {MAX_RANK} directions")
        nest, zero = self.tiling.subject.nest, ZERO.expression()
        lasts = (sum((nest.loops_of(i)[0].count - 1 for i in group), ZERO) for group in groups)
        counts = tuple((last + 1).expression() for last in lasts)
        self.tiling.conditions += [binary("<", count, _MAX_COUNT) for count in counts]
        parameters = [tree.Variable(f"{name}_view", types.BYTE_POINTER)]
        if self.cores.copier is not Copier.ENGINE:
            parameters += [tree.Variable(f"{name}_stride", types.LONG) for _ in counts[1:]]
        type_ = types.unqualified(type_)
        return View(name, None, type_, zero, counts, (zero,), tuple(parameters), box_rows)

    def _placed(self, view: View, groups: list[list[Index]]) -> Placed:
        self.listed.append(view)
        passed = (sum((Polynomial.of(i) - self._first(i) for i in group), ZERO) for group in groups)
        return view, tuple(
            convert(each.expression(self.tiling.origins), types.INT) for each in passed
        )
