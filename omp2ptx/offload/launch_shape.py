"""What the host can work out of a region's numbers of teams, threads and iterations."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.operators import binary, conditional, convert, extreme, lvalue
from omp2ptx.frontend.traversal import (
    changed_variables,
    children,
    free_variables,
    has_effects,
    map_children,
    same_expression,
    walk,
)
from omp2ptx.offload import worksharing
from omp2ptx.offload.captures import DataPlan
from omp2ptx.offload.leaves import inner_leaf
from omp2ptx.offload.loops import Nest
from omp2ptx.offload.model import Launch, Passing

TEAM_THREADS = 128
_WARP = 32
_MAX_THREADS = 1024
_MOST_NESTED_DIVISORS = 4  # the host's form of a division repeats its divisor


class LaunchShape:
    """Fills in a launch. The clauses of `target` and `teams` are the host's to evaluate; anything
    else only if it gives there what it would on the device."""

    def __init__(self, data: DataPlan) -> None:
        target = data.target
        assert target.body
        self._data = data
        self._changed = changed_variables(target.body)
        self._teams = teams = inner_leaf(target, "teams")
        self.launch = Launch(thread_limit=target.value("thread_limit"))
        if teams:
            self.launch.thread_limit = teams.value("thread_limit") or self.launch.thread_limit
            self.launch.num_teams = _count(teams, "num_teams")

    def fit_block(self, parallel: tree.Construct) -> bool:
        """Makes the block this region's team, if the host can compute its size."""
        size = _count(parallel, "num_threads")
        if size and not self._same_on_host(size):
            return False
        self.launch.num_threads = size and _harmless(size)
        return True

    def team_threads(self, parallels: list[tree.Construct], are_all: bool) -> int:
        """Makes the block large enough for each of these regions, and returns its default size."""
        sizes = [size for node in parallels if (size := node.value("num_threads"))]
        if (
            are_all
            and sizes
            and len(sizes) == len(parallels)
            and all(map(self._same_on_host, sizes))
        ):
            self.launch.num_threads = extreme(">", map(_harmless, sizes))
        elif hints := [
            hint for size in sizes if not constants.evaluate(size) and (hint := self.hint(size))
        ]:
            # A block only bounds its teams, so what the host holds now is worth following.
            fixed = [size for size in sizes if constants.evaluate(size)]
            self.launch.num_threads = extreme(
                ">", [*hints, *fixed, convert(TEAM_THREADS, types.INT)]
            )
        known = (size for size in map(constants.evaluate, sizes) if isinstance(size, int))
        return min(_MAX_THREADS, max(TEAM_THREADS, *known, 0))

    def allows_warp(self, parallels: list[tree.Construct]) -> bool | None:
        """Whether the clauses let each of these regions have a warp; None if the launch tells."""
        sizes = [_count(node, "num_threads") for node in parallels]
        given = [size for size in (self.launch.thread_limit, *sizes) if size]
        known = list(map(constants.evaluate, given))
        if any(isinstance(size, int) and size < _WARP for size in known):
            return False
        if all(size is None or constants.evaluate(size) for size in sizes):
            return None if None in known else True
        is_one = all(size and sizes[0] and same_expression(size, sizes[0]) for size in sizes)
        is_plain = not any(node.clause("if") for node in parallels)
        return None if is_one and is_plain and self._same_on_host(given[-1]) else False

    def constant_block(self) -> int | None:
        """Telling ptxas of a block size that clauses fix keeps its registers within reach of it."""
        given = (self.launch.thread_limit, self.launch.num_threads)
        sizes = [constants.evaluate(size) for size in given if size]
        known = [size for size in sizes if isinstance(size, int) and size > 0]
        return min(_MAX_THREADS, *known) if known and known == sizes else None

    def hint(self, count: tree.Expr) -> tree.Expr | None:
        """A trip count for the launch's shape. A stale one costs time, but must not fault."""
        divisions = (n for n in walk(count) if isinstance(n, tree.Binary) and n.op in "/%")
        readable = (
            variable
            for variable, capture in self._data.captures.items()
            if not (capture.passing is Passing.DEVICE and capture.by_address)
        )
        visible = {*readable, *self._data.code.globals}
        safe = _is_plain(count) and all(self._same_on_host(node.right) for node in divisions)
        return _harmless(count) if safe and visible.issuperset(free_variables(count)) else None

    def is_free_to_cover(self, counts: list[tree.Expr]) -> bool:
        """Whether the host knows these trip counts for certain, and may launch a grid to match."""
        return self.launch.num_teams is None and all(map(self._same_on_host, counts))

    def product(self, nest: Nest) -> tree.Expr | None:
        """A hint of the number of a nest's iterations."""
        counts = (convert(loop.trip_count(), types.LONG) for loop in nest.loops)
        return self.hint(reduce(lambda a, b: binary("*", a, b), counts, convert(1, types.LONG)))

    def longest(self, nests: list[Nest]) -> tree.Expr | None:
        counts = [count for count in map(self.product, nests) if count]
        return extreme(">", counts) if len(counts) == len(nests) else None

    def league_size(self) -> tree.Expr | None:
        """How many teams would all have work."""
        distribute = inner_leaf(self._teams, "distribute") if self._teams else None
        if not distribute:
            return None
        parallel = inner_leaf(distribute, "parallel")
        shared = (inner_leaf(parallel, "for") if parallel else None) or distribute
        loops = worksharing.nest_of(shared).loops
        counts = (convert(loop.trip_count(), types.LONG) for loop in loops)
        total = reduce(lambda a, b: binary("*", a, b), counts)
        return self.hint(binary("+", binary("/", total, TEAM_THREADS), 1) if parallel else total)

    def _same_on_host(self, value: tree.Expr) -> bool:
        captures = self._data.captures
        return _is_plain(value) and all(
            v in captures and captures[v].passing is Passing.VALUE and v not in self._changed
            for v in free_variables(value)
        )


def _harmless(node: tree.Expr) -> tree.Expr:
    """A value from inside the region, in a form for the host. That computes it even if the device
    never does, so no division may trap. Nor may it name a type, which the region may declare."""
    node = map_children(node, _harmless)
    if isinstance(node, tree.Convert) and isinstance(node.type, types.Pointer) and node.spelling:
        return replace(node, spelling="void *")
    if isinstance(node, tree.Offset) and isinstance(node.type, types.Pointer):
        rows = f"char (*)[{node.type.target.size or 1}]"
        moved = replace(node, pointer=tree.Convert(node.type, node.pointer, rows))
        return tree.Convert(node.type, moved, "void *")
    if not (isinstance(node, tree.Binary) and _may_trap(node)):
        return node
    is_signed = isinstance(node.type, types.Integer) and node.type.signed
    negates = binary("==", node.right, -1) if is_signed else lvalue(0)
    divisor = conditional(binary("||", binary("==", node.right, 0), negates), 1, node.right)
    safe = binary(node.op, node.left, divisor)
    return binary("*", safe, conditional(negates, -1, 1)) if is_signed else safe


def _may_trap(node: tree.Node) -> bool:
    if not (isinstance(node, tree.Binary) and isinstance(node.type, types.Integer)):
        return False
    return node.op in ("/", "%") and constants.evaluate(node.right) in (None, 0, -1)


def _nested_divisors(node: tree.Node) -> int:
    if isinstance(node, tree.Binary) and _may_trap(node):
        return max(_nested_divisors(node.left), 1 + _nested_divisors(node.right))
    return max(map(_nested_divisors, children(node)), default=0)


def _count(construct: tree.Construct, clause: str) -> tree.Expr | None:
    """What a clause asks for, or one where `if` is false. Zero asks for nothing."""
    count, condition = construct.value(clause), construct.value("if")
    return conditional(condition, count or 0, 1) if condition else count


def _is_plain(value: tree.Expr) -> bool:
    if has_effects(value) or any(isinstance(n, tree.Deref) for n in walk(value)):
        return False
    pointers = (n.type for n in walk(value) if isinstance(n, tree.Offset))
    if any(isinstance(p, types.Pointer) and types.is_variable_length(p.target) for p in pointers):
        return False
    return _nested_divisors(value) <= _MOST_NESTED_DIVISORS
