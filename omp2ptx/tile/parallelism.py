"""Decides which loops of a nest run in parallel, and what the launch must check for that.

An axis is an index that threads share out with no barrier: each runs the whole nest, but only one
iteration of that index's loops. A split loop is shared out within a block, between barriers.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import IntFlag

from omp2ptx.diagnostics import CompileError, Diagnostic, note
from omp2ptx.frontend import operators, tree
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.traversal import free_variables, same_expression, walk
from omp2ptx.offload.accumulations import Accumulation, accumulation
from omp2ptx.tile import pieces
from omp2ptx.tile.dependences import Conflict, find_conflict
from omp2ptx.tile.liveness import Liveness
from omp2ptx.tile.nest import Access, Doubt, Home, Loop, Nest
from omp2ptx.tile.pieces import Cases
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.variables import Variables


class Fact(IntFlag):
    """What a launch may find true."""

    PARALLEL = 1  # OMP2PTX_FACT_PARALLEL: without it, the nest runs in source order
    UNWRAPPED = 2  # OMP2PTX_FACT_UNWRAPPED: no subscript wraps around
    DISJOINT = 4  # nothing that is written is also reached through another array
    SPLITS = 8  # the split loops are independent too
    INDEPENDENT = 16  # as PARALLEL, for a nest that has other kernels to turn to with no warning


@dataclass(frozen=True)
class Check:
    """The runtime's `struct omp2ptx_check`. With no index, it is between arrays."""

    fact: Fact
    index: Index | None
    same: tuple[Index, ...]
    positions: range


@dataclass(frozen=True)
class Obstacle:
    """Why a loop runs in order."""

    reason: str
    at: Location | None
    conflict: Conflict | None = None

    @property
    def depends_on_launch(self) -> bool:
        return bool(self.conflict and self.conflict.depends_on_launch)


@dataclass
class Parallelism:
    liveness: Liveness
    axes: list[Index] = field(default_factory=list)  # in source order
    splits: dict[Loop, list[Accumulation]] = field(default_factory=dict)
    obstacles: dict[Loop, Obstacle] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def analyze(nest: Nest, variables: Variables, vouched: int) -> Parallelism:
    return _Analysis(nest, variables, vouched).result


class _Analysis:
    def __init__(self, nest: Nest, variables: Variables, vouched: int) -> None:
        self.nest, self.variables = nest, variables
        self.liveness = Liveness(nest.body, variables.private)
        self.vouched = [loop for loop in nest.loops if len(loop.ancestry) <= vouched]
        self.result = result = Parallelism(self.liveness)
        if max(len(loop.ancestry) for loop in nest.loops) < vouched:
            raise CompileError(
                f"'collapse({vouched})' needs a nest of {vouched} loops", nest.body.at
            )
        for counter in variables.counters:
            if counter in self.liveness.on_entry and not nest.has_gotos:
                message = f"the counter '{counter.name}' is read where no loop has set it"
                hint = note(f"if a loop in a 'switch' sets it, add 'private({counter.name})'")
                raise CompileError(message, free_variables(nest.body)[counter].at, [hint])

        for trusting in (False, True):
            for index in nest.indices:
                obstacle = self._against_axis(index)
                if obstacle and not (trusting and obstacle.depends_on_launch):
                    result.obstacles |= dict.fromkeys(nest.loops_of(index), obstacle)
                else:
                    result.axes.append(index)
            if result.axes:
                break
        everything = range(len(nest.accesses))
        for index in result.axes:
            if nest.loops_of(index)[0] not in self.vouched:
                result.checks.append(Check(Fact.PARALLEL, index, (), everything))
        self._find_splits()
        for loop in nest.loops:
            if loop.index in result.axes:
                result.obstacles.pop(loop, None)
            elif not loop.form:
                result.obstacles[loop] = Obstacle("it is not a counted 'for' loop", loop.source.at)
        if not (result.axes or result.splits):
            raise self._refusal()

    def _carried(self, loop: Loop) -> dict[tree.Variable, tree.Node]:
        found = self.liveness.carried(loop.source).items()
        return {v: where for v, where in found if self.variables.storage_of(v).home is Home.PRIVATE}

    def _against_sharing(self, loop: Loop) -> Obstacle | None:
        """What keeps any loop from threads, whatever its iterations do."""
        at = loop.source.at
        if loop.left_early:
            return Obstacle("a jump may end it early", at)
        for access in self.nest.effects:
            if access.position in loop.header:
                return Obstacle(f"its header writes '{access.text}'", access.node.at)
        header = free_variables(replace(loop.source, body=tree.Block([])))
        for variable in (each for each in header if each in self.variables.reduced):
            return Obstacle(f"its header reads '{variable.name}', which is reduced", at)
        if loop.parent and self.nest.has_gotos:
            return Obstacle("the nest has a 'goto'", at)
        if (
            loop.parent
            and loop.form
            and self.liveness.is_used_after(loop.source, loop.form.variable)
        ):
            return Obstacle(f"'{loop.name}' is used after it", at)
        return None

    def _against_axis(self, index: Index) -> Obstacle | None:
        nest, own = self.nest, self.nest.loops_of(index)
        for loop in own:
            if obstacle := self._against_sharing(loop):
                return obstacle
            if loop.parent and loop.domain is None:
                return Obstacle("only the device knows its bounds", loop.source.at)
            for variable, where in self._carried(loop).items():
                return Obstacle(
                    f"'{variable.name}' passes from one iteration to the next", where.at
                )
        conflict = None if own[0] in self.vouched else find_conflict(nest.shared_accesses, index)
        if conflict and not conflict.depends_on_launch:
            return _described(conflict)
        for access in nest.effects:
            if not any(loop in own for loop in access.loops):
                return Obstacle(f"'{access.text}' is written outside it", access.node.at)
        around = {outer for loop in own for outer in loop.ancestry}
        for loop in nest.loops:
            if loop not in around and not any(outer in own for outer in loop.ancestry):
                return Obstacle("each thread would repeat a loop beside it", loop.source.at)
        return _described(conflict) if conflict else None

    def _find_splits(self) -> None:
        result = self.result
        for loop in self.nest.loops:
            if (
                not loop.index
                or loop.index in result.axes
                or any(outer in result.splits for outer in loop.ancestry)
            ):
                continue
            found = self._against_sharing(loop) or self._accumulations(loop)
            if isinstance(found, Obstacle):
                result.obstacles[loop] = found
                continue
            result.splits[loop] = found
            same = tuple(outer.index for outer in loop.ancestry[:-1] if outer.index)
            fact = Fact.SPLITS if result.axes else Fact.PARALLEL
            if any(not isinstance(each.target, tree.Name) for each in found):
                result.checks.append(Check(fact, None, (), loop.positions))
            elif loop not in self.vouched:
                result.checks.append(Check(fact, loop.index, same, loop.positions))

    def _accumulations(self, loop: Loop) -> list[Accumulation] | Obstacle:
        """What the loop accumulates into, if its iterations are otherwise independent."""
        assert loop.index
        found = []
        for variable, where in self._carried(loop).items():
            if not (each := accumulation(loop.source.body, operators.lvalue(variable))):
                return Obstacle(
                    f"'{variable.name}' passes from one iteration to the next", where.at
                )
            found.append(each)
        accesses = [a for a in self.nest.shared_accesses if a.position in loop.positions]
        if any(a.array and a.array.home is Home.REDUCED for a in self.nest.effects):
            return self.result.obstacles.get(loop) or Obstacle(
                "the nest has a 'reduction'", loop.source.at
            )
        if in_memory := _into_memory(loop, accesses, self.result.axes):
            self.result.doubts += in_memory[1]
            return found + in_memory[0]
        same = [outer.index for outer in loop.ancestry[:-1] if outer.index]
        conflict = None if loop in self.vouched else find_conflict(accesses, loop.index, same)
        return _described(conflict) if conflict and not conflict.depends_on_launch else found

    def _refusal(self) -> CompileError:
        outermost = self.nest.loops[0]
        obstacle = self.result.obstacles[outermost]
        notes = []
        if conflict := obstacle.conflict:
            role = "writes" if conflict.other.writes else "reads"
            notes.append(
                note(
                    f"another iteration {role} '{conflict.other.text}' here", conflict.other.node.at
                )
            )
            notes += self._reasons_unknown(conflict)
            notes.append(note("if the outer n loops are independent, say so with 'collapse(n)'"))
        message = f"no loop of this nest can be shown to be parallel: {obstacle.reason}"
        return CompileError(message, obstacle.at or outermost.source.at, notes)

    def _reasons_unknown(self, conflict: Conflict) -> list[Diagnostic]:
        write, found = conflict.write, []
        unbounded = (loop for loop in write.loops if loop.form and loop.domain is None)
        if not conflict.is_known and (loop := next(unbounded, None)):
            text = f"the range of '{loop.name}' is not known before the nest runs"
            found.append(note(text, loop.source.at))
        atomics = (n for n in walk(self.nest.body) if isinstance(n, tree.Construct | tree.Atomic))
        if any(write.node in walk(each) for each in atomics):
            found.append(note("an atomic update counts as a conflict, as its order may matter"))
        return found


def _into_memory(
    loop: Loop, accesses: list[Access], axes: list[Index]
) -> tuple[list[Accumulation], list[Doubt]] | None:
    """The accumulations, if each write is one, into an element that stays the same in the loop
    for each point of the axes. Each doubt is that another access reaches such an element."""
    found: list[Accumulation] = []
    doubts: list[Doubt] = []
    fixed = {*axes, *(around.index for around in loop.ancestry[:-1])}
    for write in (access for access in accesses if access.writes):
        inner = write.loops[len(loop.ancestry) :]
        is_sure = all(
            each.index in axes and each.is_rectangular and not each.guarded for each in inner
        )
        if (
            write.offset is None
            or not fixed.issuperset(write.offset.indices)
            or write.guarded
            or not is_sure
        ):
            return None
        for other in (access for access in accesses if access.array in (write.array, None)):
            if same_expression(other.node, write.node) and other.position not in loop.header:
                if other.offset != write.offset:
                    return None
            elif (overlap := _overlap(write, other)) is None or (overlap and axes):
                return None
            elif overlap:
                doubts.append(Doubt(f"'{write.text}' may be '{other.text}'", overlap))
        counters = {each.form.variable for each in inner if each.form}
        each = accumulation(loop.source.body, write.node)
        if not each or not loop.keeps(free_variables(write.node).keys() - counters):
            return None
        if not any(same_expression(known.target, write.node) for known in found):
            found.append(each)
    return (found, doubts) if found else None


def _overlap(first: Access, second: Access) -> Cases | None:
    """For which arguments they meet. None if the indices decide that, or if they always do."""
    values = [{piece.value for piece in access.offsets or ()} for access in (first, second)]
    if [*map(len, values)] != [1, 1]:
        return None
    apart = values[1].pop() - values[0].pop()
    cases = pieces.both(pieces.ALWAYS, ((apart + second.size - 1, -apart + first.size - 1),))
    return None if apart.indices or cases == pieces.ALWAYS else cases


def _described(conflict: Conflict) -> Obstacle:
    write, other = conflict.write, conflict.other
    if not conflict.is_known:
        reason = (
            f"'{write.text}' and '{other.text}' may conflict, as not all that they reach is known"
        )
    else:
        reason = f"'{write.text}' in one iteration is '{other.text}' in another"
    return Obstacle(reason, write.node.at, conflict)
