"""Reductions within a team and across teams. The order of combining is fixed, and no atomics touch
the data, so the same launch gives the same bits every time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.layout import round_up
from omp2ptx.frontend.operators import Operand, address_of, binary, convert, temporary
from omp2ptx.offload import items
from omp2ptx.offload.context import Context, bound, store
from omp2ptx.offload.loops import counted

_WARP = 32
_SMALL_BYTES = 256  # a copy up to this size lives in registers, and is combined by shuffles
_SCRATCH_HEADER = 256  # OMP2PTX_SCRATCH_HEADER
_SCRATCH_ALIGNMENT = 16


@dataclass(frozen=True)
class Reduction:
    """One list item, seen as `count` elements in a row. A copy is a pointer to its first."""

    item: tree.Item
    reducer: tree.Reducer

    @property
    def variable(self) -> tree.Variable:
        anchor = items.anchor(self.item)
        variable = (
            anchor.pointer.variable if isinstance(anchor.pointer, tree.Name) else anchor.variable
        )
        if variable is None or anchor.container:
            message = f"'{self.item.text}' cannot be reduced: only variables and array sections can"
            raise CompileError(message, self.item.at)
        if any(section.stride or section.length is None for section in self.item.sections):
            raise CompileError(
                "a section that is reduced needs a length and no stride", self.item.at
            )
        return variable

    @property
    def element(self) -> types.Type:
        return self.reducer.result.type

    @property
    def count(self) -> tree.Expr:
        return binary("/", items.byte_count(self.item), operators.size_of(self.element))

    @property
    def is_small(self) -> bool:
        size = constants.evaluate(items.byte_count(self.item))
        return isinstance(size, int) and size <= _SMALL_BYTES

    @property
    def is_whole(self) -> bool:
        """Whether the item lies in its variable, rather than where that points."""
        return items.anchor(self.item).variable is not None

    @property
    def fills_variable(self) -> bool:
        size = constants.evaluate(items.byte_count(self.item))
        return self.is_whole and size is not None and size == self.variable.type.size

    def original(self) -> tree.Expr:
        return convert(address_of(items.first_element(self.item)), types.Pointer(self.element))

    def new_copy(self, before: list[tree.Stmt]) -> tree.Expr:
        count = constants.evaluate(self.count)
        if isinstance(count, int):
            type_ = types.Array(self.element, count)
        else:
            type_ = types.Array(self.element, None, temporary(before, "count", self.count))
        copy = tree.Variable(self.variable.name, type_)
        before.append(tree.Declare(copy))
        return operators.value(copy)

    def stand_in(self, copy: tree.Expr, before: list[tree.Stmt]) -> tree.Expr:
        """The address to bind the variable to, so that the item is the copy."""
        if self.item.variable and not self.item.sections:
            return copy
        anchor = items.anchor(self.item)
        as_bytes = [
            convert(p, types.BYTE_POINTER) for p in (copy, self.original(), anchor.address())
        ]
        origin = binary("-", as_bytes[0], binary("-", as_bytes[1], as_bytes[2]))
        return (
            address_of(temporary(before, self.variable.name, origin, self.variable.type))
            if anchor.pointer
            else origin
        )

    def each(
        self, action: Callable[[Operand], list[tree.Stmt]], first: Operand = 0, stride: Operand = 1
    ) -> tree.Stmt:
        if constants.evaluate(self.count) == 1 and first == 0:
            return tree.Block(action(0))
        index = tree.Variable("element", types.SIZE)
        return counted(index, first, self.count, action(index), stride)

    def initialize(self, copy: tree.Expr) -> tree.Stmt:
        reducer, original = self.reducer, self.original()
        return self.each(
            lambda index: [
                bound(
                    {
                        reducer.private: binary("+", copy, index),
                        reducer.original: binary("+", original, index),
                    },
                    reducer.initialize,
                )
            ]
        )

    def combine_one(self, result: tree.Expr, incoming: tree.Expr) -> tree.Stmt:
        return bound(
            {self.reducer.result: result, self.reducer.incoming: incoming}, self.reducer.combine
        )

    def combine(self, result: tree.Expr, incoming: tree.Expr) -> tree.Stmt:
        return self.each(
            lambda index: [
                self.combine_one(binary("+", result, index), binary("+", incoming, index))
            ]
        )

    def copy(self, target: tree.Expr, source: tree.Expr) -> tree.Stmt:
        return self.each(
            lambda index: [store(operators.index(target, index), operators.index(source, index))]
        )


def listed(construct: tree.Construct, name: str = "reduction") -> list[Reduction]:
    clauses = (clause for clause in construct.clauses if clause.name == name)
    return [
        Reduction(*pair)
        for clause in clauses
        for pair in zip(clause.items, clause.reducers, strict=True)
    ]


def across_threads(
    context: Context, copies: dict[Reduction, tree.Expr], finish: tree.Stmt
) -> tree.Stmt:
    """Every thread of the team runs this. It folds their copies into those of thread 0, which
    then runs `finish`."""
    if not copies:
        return tree.Block([])
    folds = [_fold_threads(context, reduction, copy) for reduction, copy in copies.items()]
    is_first = binary("==", context.call("omp_get_thread_num"), 0)
    return tree.Block([*folds, tree.If(is_first, finish)])


class _Words:
    """One element of a copy and another thread's, as the words that shuffles move."""

    def __init__(self, reduction: Reduction) -> None:
        self.reduction = reduction
        self.count = round_up(reduction.element.size or 0, 4) // 4
        words = types.Array(types.UNSIGNED, self.count, aligned=max(4, reduction.element.alignment))
        self.mine, self.other = tree.Variable("mine", words), tree.Variable("other", words)
        self.distance = tree.Variable("distance", types.UNSIGNED)
        self.combine = reduction.combine_one(self._element(self.mine), self._element(self.other))

    def _element(self, words: tree.Variable) -> tree.Expr:
        return convert(words, types.Pointer(self.reduction.element))

    def halving(self, first: Operand, step: tree.Stmt) -> tree.Loop:
        start, half = (
            operators.declare(self.distance, first),
            operators.update("/", self.distance, 2),
        )
        return tree.Loop([start], operators.lvalue(self.distance), half, step)

    def for_each(self, copy: tree.Expr, steps: list[tree.Stmt]) -> tree.Stmt:
        mine = operators.deref(self._element(self.mine))
        return self.reduction.each(
            lambda index: [
                *(tree.Declare(words, tree.Initializer([])) for words in (self.mine, self.other)),
                store(mine, operators.index(copy, index)),
                *steps,
                store(operators.index(copy, index), mine),
            ]
        )


def _fold_threads(context: Context, reduction: Reduction, copy: tree.Expr) -> tree.Stmt:
    """Element by element: within each warp by shuffles, then the warps' results likewise."""
    words = _Words(reduction)

    def fold_warp(how_many: tree.Expr) -> tree.Stmt:
        before: list[tree.Stmt] = []
        holders = temporary(before, "holders", how_many)
        received = context.call(
            "__omp2ptx_shuffle_down", words.other, words.mine, words.count, words.distance, holders
        )
        return tree.Block([*before, words.halving(_WARP // 2, tree.If(received, words.combine))])

    warps = context.call("__omp2ptx_gather_warps", words.mine, words.count)
    return words.for_each(copy, [fold_warp(context.call("__omp2ptx_lanes")), fold_warp(warps)])


def across_row(context: Context, reduction: Reduction, copy: tree.Expr) -> tree.Stmt:
    """Folds the copies of a row's threads, and leaves the very same result in each."""
    words = _Words(reduction)
    shuffle = context.do(
        "__omp2ptx_row_shuffle", words.other, words.mine, words.count, words.distance
    )

    def fold(holders: tree.Expr) -> tree.Stmt:
        step = tree.Block([shuffle, words.combine])
        return replace(words.halving(binary("/", holders, 2), step), unroll=1)

    warps = context.call("__omp2ptx_row_warps")
    gather, spread = (
        context.do(f"__omp2ptx_row_{step}", words.mine, words.count)
        for step in ("gather", "spread")
    )
    across_warps = tree.If(binary(">", warps, 1), tree.Block([gather, fold(warps)]))
    return words.for_each(copy, [fold(context.call("__omp2ptx_row_width")), across_warps, spread])


class League:
    """The reductions of a `teams` construct, which pass through the launch's scratch memory.

    That holds a counter, a record for each team, then for a flat kernel a large copy for each
    thread. The last team to finish folds the records into the originals.
    """

    def __init__(
        self,
        context: Context,
        reductions: list[Reduction],
        flat: bool,
    ) -> None:
        self.context = context
        self.reductions = reductions
        self.scratch = tree.Variable("scratch", types.BYTE_POINTER)
        self.large = [reduction for reduction in self.reductions if not reduction.is_small]
        self.per_team = _total_bytes(self.reductions) if reductions else None
        self.per_thread = _total_bytes(self.large) if self.large and flat else None

    def record(self, reduction: Reduction, team: Operand | None = None) -> tree.Expr:
        assert self.per_team
        team = self.context.call("__omp2ptx_block") if team is None else team
        return self._slot(binary("*", team, self.per_team), self.reductions, reduction)

    def thread_copy(self, reduction: Reduction, thread: Operand) -> tree.Expr:
        assert self.per_team
        assert self.per_thread
        call = self.context.call
        index = binary(
            "+",
            binary("*", convert(call("__omp2ptx_block"), types.SIZE), call("__omp2ptx_threads")),
            thread,
        )
        records = binary("*", call("__omp2ptx_blocks"), self.per_team)
        return self._slot(
            binary("+", records, binary("*", index, self.per_thread)), self.large, reduction
        )

    def _slot(self, start: tree.Expr, among: list[Reduction], reduction: Reduction) -> tree.Expr:
        offset = binary(
            "+", binary("+", start, _SCRATCH_HEADER), _total_bytes(among[: among.index(reduction)])
        )
        return convert(binary("+", self.scratch, offset), types.Pointer(reduction.element))

    def gather_threads(self, copies: dict[Reduction, tree.Expr]) -> tree.Stmt:
        """Folds the copies of a flat kernel's threads into their team's record."""
        context = self.context
        statements = [context.do("__omp2ptx_synchronize")] if self.large else []
        for reduction in self.large:
            thread = tree.Variable("thread", types.UNSIGNED)
            source = self.thread_copy(reduction, thread)
            statements.append(
                self._by_element(
                    reduction, self.record(reduction), thread, "threads", source, fresh=True
                )
            )
        small = {reduction: copy for reduction, copy in copies.items() if reduction.is_small}
        publish = [r.copy(self.record(r), copy) for r, copy in small.items()]
        statements.append(across_threads(context, small, tree.Block(publish)))
        return tree.Block(statements)

    def finish(self) -> tree.Stmt:
        """Every thread of the block runs this, once the team's record is written."""
        context, team = self.context, tree.Variable("team", types.UNSIGNED)
        statements: list[tree.Stmt] = [
            self._by_element(
                reduction,
                reduction.original(),
                team,
                "blocks",
                self.record(reduction, team),
                fresh=False,
            )
            for reduction in self.large
        ]
        copies = {r: r.new_copy(statements) for r in self.reductions if r.is_small}
        statements += [reduction.initialize(copy) for reduction, copy in copies.items()]
        gather = [
            reduction.combine(copy, self.record(reduction, team))
            for reduction, copy in copies.items()
        ]
        thread, threads, blocks = (
            context.call(f"__omp2ptx_{name}") for name in ("thread", "threads", "blocks")
        )
        statements.append(replace(counted(team, thread, blocks, gather, threads), unroll=4))
        deliver = [r.combine(r.original(), copy) for r, copy in copies.items()]
        statements.append(across_threads(context, copies, tree.Block(deliver)))
        return tree.If(
            context.call("__omp2ptx_is_last_block", self.scratch), tree.Block(statements)
        )

    def _by_element(
        self,
        reduction: Reduction,
        result: tree.Expr,
        which: tree.Variable,
        many: str,
        source: tree.Expr,
        fresh: bool,
    ) -> tree.Stmt:
        """Folds the large copy `source` for each value of `which`. Threads share the elements."""
        call = self.context.call

        def fold(index: Operand) -> list[tree.Stmt]:
            statements: list[tree.Stmt] = [operators.declare(which, 0)]
            total = temporary(
                statements, "total", operators.index(source if fresh else result, index)
            )
            step = reduction.combine_one(address_of(total), binary("+", source, index))
            loop = counted(which, int(fresh), call(f"__omp2ptx_{many}"), [step])
            return [*statements, loop, store(operators.index(result, index), total)]

        return reduction.each(fold, call("__omp2ptx_thread"), call("__omp2ptx_threads"))


def _total_bytes(reductions: list[Reduction]) -> tree.Expr:
    total = convert(0, types.SIZE)
    for reduction in reductions:
        if reduction.element.alignment > _SCRATCH_ALIGNMENT:
            raise CompileError(
                f"teams cannot reduce a type aligned to more than {_SCRATCH_ALIGNMENT} bytes",
                reduction.item.at,
            )
        padded = binary("+", items.byte_count(reduction.item), _SCRATCH_ALIGNMENT)  # never empty
        total = binary("+", total, binary("&", padded, -_SCRATCH_ALIGNMENT))
    return total
