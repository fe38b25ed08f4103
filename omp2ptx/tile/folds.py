"""Recognises contractions: each point of two axes folds a sequence of values, of which some are the
same all along one axis and the rest all along the other."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise, permutations

from omp2ptx.frontend import constants, operators, tree
from omp2ptx.frontend.traversal import escaping_variables, same_expression, walk, written_variables
from omp2ptx.offload.accumulations import accumulation
from omp2ptx.offload.footprints import declared_in
from omp2ptx.tile import pointwise
from omp2ptx.tile.nest import Access, Home, Loop
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.rewriting import statements_of
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tiling import UnsuitedError, always_happens, is_plain, require_rectangular

_LEAST_DEPTH = 8  # a loop known to be shorter is better unrolled


@dataclass(frozen=True)
class Fold:
    root: Loop  # the outermost of its loops in the source
    chain: list[Loop]  # as they are run, outermost first
    operands: list[Access]
    guarded: list[Access]  # the operands that some steps may not read

    def sides(self, down: Index, across: Index) -> set[frozenset[Index]]:
        """For each operand, which of the two axes it changes along, if any."""
        offsets = (access.offset for access in self.operands if access.offset)
        return {frozenset({down, across} & {*each.indices}) for each in offsets} - {frozenset()}


@dataclass(frozen=True)
class Contraction:
    down: Index
    across: Index
    folds: list[Fold]  # in source order
    main: Fold  # the first that has operands along both axes
    state_bytes: int  # that a point carries from step to step
    is_simple: bool  # one fold, whose steps all points take, and no other loop

    @property
    def depth(self) -> Index:
        assert self.main.chain[-1].index
        return self.main.chain[-1].index

    @property
    def operands(self) -> list[Access]:
        return [access for fold in self.folds for access in fold.operands]


def recognize(subject: Subject, in_order: bool) -> Contraction:
    """Inner loops that read little are left to the code before and after the folds."""
    require_rectangular(subject)
    nests = _inner_nests(subject)
    if len(subject.parallelism.axes) < 2 or not nests:
        raise UnsuitedError("it is not two parallel loops with others inside")
    for loop in (loop for loops in nests for loop in loops):
        if loop.form and subject.parallelism.liveness.is_used_after(
            loop.source, loop.form.variable
        ):
            raise UnsuitedError(f"'{loop.name}' is used after its loop")
    heavy = [loops for loops in nests if not _reads_little(subject, loops)]
    folds = [_fold(subject, loops, in_order) for loops in heavy or nests[:1]]
    for across, down in permutations(reversed(pointwise.by_locality(subject)), 2):
        both = {frozenset({down}), frozenset({across})}
        sides = [fold.sides(down, across) for fold in folds]
        if both in sides and all(each <= both for each in sides):
            main = folds[sides.index(both)]
            is_simple = len(nests) == 1 and not (subject.steps or main.guarded)
            return Contraction(down, across, folds, main, _state_bytes(subject, folds), is_simple)
    raise UnsuitedError("no two parallel loops each reuse what the other reads")


def _inner_nests(subject: Subject) -> list[list[Loop]]:
    """The loops that are not parallel, by the outermost such loop around each."""
    axes = subject.parallelism.axes
    nests: dict[Loop, list[Loop]] = {}
    for loop in subject.nest.loops:
        if loop.index not in axes:
            root = next(outer for outer in loop.ancestry if outer.index not in axes)
            nests.setdefault(root, []).append(loop)
    return list(nests.values())


def _reads_little(subject: Subject, loops: list[Loop]) -> bool:
    indices = {loop.index for loop in loops}
    return all(map(_is_short, loops)) or all(
        access.offset is not None and indices.isdisjoint(access.offset.indices)
        for access in subject.nest.shared_accesses_in(loops[0])
    )


def _is_short(loop: Loop) -> bool:
    count = loop.count.constant if loop.is_rectangular else None
    return count is not None and count < _LEAST_DEPTH


def _fold(subject: Subject, chain: list[Loop], in_order: bool) -> Fold:
    nest, root = subject.nest, chain[0]
    if any(outer not in inner.ancestry for outer, inner in pairwise(chain)):
        raise UnsuitedError(f"there are loops side by side in '{root.name}'")
    inside = nest.shared_accesses_in(root)
    is_free = not in_order and _only_accumulates(subject, root, inside)
    for loop in chain:
        if not loop.is_rectangular or root.guarded or loop.left_early:
            raise UnsuitedError(f"'{loop.name}' does not always go one by one over a fixed range")
        if _goes_down(loop) and not is_free:
            raise UnsuitedError(f"'{loop.name}' counts down, and its steps must keep their order")
    candidates = chain if is_free and not subject.steps else chain[-1:]
    deepest = next((loop for loop in reversed(candidates) if not _is_short(loop)), None)
    if not deepest:
        raise UnsuitedError(f"the loop over '{chain[-1].name}' is too short")
    _require_perfect(subject, chain)

    sure = {(a.array, a.offset, a.node.type) for a in inside if always_happens(a)}
    unsure = [a for a in inside if (a.array, a.offset, a.node.type) not in sure]
    for access in inside:
        if not is_plain(access):
            raise UnsuitedError(f"'{access.text}' is not a plain array element")
        is_derived = access.array and access.array.home is Home.DERIVED  # so the element exists
        if access in unsure and not (access.is_certain or is_derived):
            raise UnsuitedError(f"the data decides whether '{access.text}' is used")
        terms = access.offset.terms if access.offset else ()
        if (access in unsure or subject.steps) and any(factor % access.size for _, factor in terms):
            raise UnsuitedError(f"'{access.text}' may be misaligned in the steps that skip it")
    folding = {loop.index for loop in chain}
    operands = [access for access in inside if access.offset and folding & {*access.offset.indices}]
    if written := next((access for access in operands if nest.is_written(access.array)), None):
        raise UnsuitedError(f"the array of '{written.text}' is also written")
    order = [*(loop for loop in chain if loop is not deepest), deepest]
    return Fold(root, order, operands, [access for access in operands if access in unsure])


def _goes_down(loop: Loop) -> bool:
    assert loop.form
    op = loop.form.op
    return op in (">", ">=") or (op == "!=" and constants.evaluate(loop.form.step) != 1)


def _only_accumulates(subject: Subject, loop: Loop, inside: list[Access]) -> bool:
    """So that its steps may be taken in any order."""
    writes = [access for access in inside if access.writes]
    is_spelled_alike = all(
        same_expression(access.node, write.node)
        for write in writes
        for access in inside
        if access.array is write.array
    )
    carried = map(operators.lvalue, subject.parallelism.liveness.carried(loop.source))
    targets = (*carried, *(write.node for write in writes))
    return is_spelled_alike and all(accumulation(loop.source.body, each) for each in targets)


def _state_bytes(subject: Subject, folds: list[Fold]) -> int:
    nest = subject.nest
    counters = nest.mere_counters
    sizes: dict[object, int] = {}
    for fold in folds:
        loop = fold.root
        changed = written_variables(loop.source).keys() - declared_in(loop.source) - counters
        sizes |= {v: v.type.size or 0 for v in changed if not subject.variables.is_in_memory(v)}
        inside = nest.shared_accesses_in(loop)
        sizes |= {access.array: access.size for access in inside if access not in fold.operands}
    return sum(max(4, size) for size in sizes.values())


def _require_perfect(subject: Subject, chain: list[Loop]) -> None:
    """All that stands between the loops gets repeated at every step. So that may only be
    declarations and guards, and nothing that they declare or read may change."""
    nest = subject.nest
    changing = {access.node for access in nest.accesses if nest.is_written(access.array)}
    for loop, inner in pairwise(chain[-1].ancestry[len(chain[0].ancestry) - 1 :]):
        between = _between(loop.source.body, inner.source)
        nodes = [node for each in between for node in walk(each)]
        used = {node.variable for node in nodes if isinstance(node, tree.Name | tree.Declare)}
        if (
            not all(isinstance(each, tree.Declare | tree.Expr) for each in between)
            or not used.isdisjoint(written_variables(loop.source.body))
            or not changing.isdisjoint(nodes)
        ):
            raise UnsuitedError(f"there are statements beside the loop in '{loop.name}'")
    if escaping_variables(nest.body).intersection(declared_in(nest.body)):
        raise UnsuitedError("it takes the address of one of its variables")


def _between(body: tree.Stmt, inner: tree.Loop) -> list[tree.Node]:
    """All of a body but its inner loop. A guard of that loop is given as its condition."""
    found: list[tree.Node] = []
    for each in statements_of(body):
        if isinstance(each, tree.If) and not each.otherwise:
            skips = [*map(type, statements_of(each.then))] == [tree.Continue]
            found += [each.condition, *([] if skips else _between(each.then, inner))]
        elif each is not inner:
            found.append(each)
    return found
