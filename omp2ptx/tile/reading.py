"""Follows a nest's statements, to find its loops and the iterations in which accesses happen."""

from __future__ import annotations

from collections.abc import Iterable

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import (
    base_pointer,
    children,
    free_variables,
    walk,
    written_variables,
)
from omp2ptx.offload import loops
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.tile import counting, doubts, inductions, pieces
from omp2ptx.tile.evaluation import UNKNOWN, Evaluator, Value
from omp2ptx.tile.nest import Loop, Nest
from omp2ptx.tile.pieces import Cases, Constraints, Pieces, plain, single
from omp2ptx.tile.polynomials import Index, Polynomial, Role
from omp2ptx.tile.rewriting import jumps_out
from omp2ptx.tile.variables import Variables

MAX_LOOPS = 64  # OMP2PTX_MAX_LOOPS


def read(code: DeviceCode, body: tree.Loop, variables: Variables, ventures: bool) -> Nest:
    """With `ventures`, the outermost counter is followed even if only the device knows its end."""
    nest = Nest(body, has_gotos=any(isinstance(node, tree.Goto) for node in walk(body)))
    reader = _Reader(code, nest, variables, ventures)
    reader.run(body)
    nest.doubts += doubts.of_guards(nest, reader.state.symbols)
    nest.arrays = [
        array for array in variables.arrays if any(a.array is array for a in nest.accesses)
    ]
    return nest


def _is_left_early(loop: tree.Loop) -> bool:
    nodes = list(walk(loop.body))
    labels = {node.target for node in nodes if isinstance(node, tree.Label)}
    leaving = any(isinstance(node, tree.Goto) and node.target not in labels for node in nodes)
    return leaving or jumps_out(loop.body, tree.Break)


def _canonical(source: tree.Loop) -> loops.CanonicalLoop | None:
    try:
        form = loops.canonical(source)
    except CompileError:
        return None
    changed = written_variables(source.body)
    for part in (form.lower, form.bound, form.step):
        used = free_variables(part)
        if not used.keys().isdisjoint(written_variables(part)):
            return None
        if part is not form.lower and not used.keys().isdisjoint(changed):
            return None
    return form


def _cases(node: tree.Node) -> list[tree.Case]:
    if isinstance(node, tree.Case | tree.Switch):
        return [node] if isinstance(node, tree.Case) else []
    return [case for child in children(node) for case in _cases(child)]


def _overflows(runs: Constraints, number: Index, values: Iterable[Polynomial]) -> Cases:
    """Where one of the values is beyond an `int` at first, or after an iteration."""
    return tuple(
        (*where, row - 1)
        for value in values
        for where, then in (((), value.without([number])), (runs, value + value.factor(number)))
        for row in (then - types.INT.maximum, -then + types.INT.minimum)
    )


class _Reader:
    def __init__(self, code: DeviceCode, nest: Nest, variables: Variables, ventures: bool) -> None:
        self.nest = nest
        self.state = Evaluator(code, nest, variables, self.run, ventures)
        self._indices: counting.Indices = {}
        self._entries: dict[tree.Case, tuple[tree.Switch, Cases]] = {}

    def run(self, node: tree.Stmt) -> None:
        state = self.state
        match node:
            case tree.Block():
                for item in node.items:
                    self.run(item)
            case tree.Evaluate():
                state.value(node.expression)
            case tree.Declare():
                entries = node.initializer.entries if node.initializer else []
                values = [state.value(entry.value) for entry in entries]
                is_scalar = types.is_scalar(node.variable.type)
                state.lose(*([] if is_scalar else values))
                state.assign(node.variable, values[0] if values and is_scalar else UNKNOWN)
            case tree.If():
                test = state.condition(node.condition)
                state.either(
                    test, lambda: self._branch(node.then), lambda: self._branch(node.otherwise)
                )
            case tree.Loop():
                self._loop(node)
            case tree.Switch():
                self._switch(node)
            case tree.Case():
                switch, entry = self._entries[node]
                state.path += entry
                self._forget(switch)
            case tree.Label():
                self._label(node)
            case tree.Break() | tree.Continue() | tree.Goto():
                state.path = pieces.NEVER
            case tree.Construct(leaves=("atomic",)) if node.body:
                self.run(node.body)
            case tree.Construct():
                name = " ".join(node.leaves).removeprefix("pragma ")
                raise CompileError(
                    f"'{name}' cannot stand inside '#pragma tile'; only 'omp atomic' can", node.at
                )

    def _branch(self, statement: tree.Stmt | None) -> Value:
        if statement:
            self.run(statement)
        return UNKNOWN

    def _forget(self, node: tree.Node) -> None:
        """Of what the node changes, keeps only the array of a pointer that just moves along."""
        retargeted = {
            inner.target.variable
            for inner in walk(node)
            if isinstance(inner, tree.Assign)
            and isinstance(inner.target, tree.Name)
            and getattr(base_pointer(inner.value), "variable", None) is not inner.target.variable
        }
        for variable in written_variables(node):
            old = self.state.values.get(variable, UNKNOWN)
            self.state.values[variable] = UNKNOWN if variable in retargeted else old.blurred
            self.state.lose(*[old] * (variable in retargeted))

    def _switch(self, node: tree.Switch) -> None:
        state, path = self.state, self.state.path
        selector, unmatched = state.exact(node.value), path
        labels = sorted(_cases(node.body), key=lambda case: case.low is None)
        for case in labels:
            entry = unmatched
            if case.low is not None and case.high is not None:
                matches = pieces.between(selector, case.low, case.high)
                entry = pieces.both(path, matches.true)
                unmatched = pieces.both(unmatched, matches.false)
            self._entries[case] = (node, entry)
        state.path = pieces.NEVER
        self.run(node.body)
        self._forget(node)
        leaves = jumps_out(node.body, tree.Continue) or self.nest.has_gotos
        state.path = pieces.both(path, pieces.decided_by_data()) if leaves else path

    def _label(self, node: tree.Label) -> None:
        """Any iteration may get here, with any values of the variables that the loop assigns."""
        state = self.state
        assert state.loop
        inside = set(walk(state.loop.source))
        for goto in walk(self.nest.body):
            if isinstance(goto, tree.Goto) and goto.target is node.target and goto not in inside:
                raise CompileError("a jump into a loop is not supported in '#pragma tile'", goto.at)
        state.path = pieces.both(state.body_path, pieces.decided_by_data())
        self._forget(state.loop.source.body)

    # ---- Loops ----

    def _loop(self, source: tree.Loop) -> None:
        state = self.state
        if len(self.nest.loops) == MAX_LOOPS:
            raise CompileError(f"a tile nest can have at most {MAX_LOOPS} loops", source.at)
        loop = Loop(source, state.loop, _canonical(source), guarded=state.path != state.body_path)
        loop.left_early = _is_left_early(source)
        self.nest.loops.append(loop)
        opening = len(self.nest.accesses)
        for statement in source.init:
            self.run(statement)
        before, outer = dict(state.values), (state.path, state.body_path, state.loop)
        repeated = tree.Loop([], source.condition, source.step, source.body)
        self._forget(repeated)
        first, count, overflows = len(self.nest.accesses), None, pieces.NEVER
        if loop.form:
            start = before.get(loop.form.variable, UNKNOWN)
            count = counting.count(state, self._indices, loop, start)
            loop.header, loop.array = range(opening, len(self.nest.accesses)), start.array
            cases = self._counted(loop, count, before) if count else None
        else:
            cases, overflows = self._uncounted(loop, before)
        state.path = pieces.both(state.path, pieces.decided_by_data() if cases is None else cases)
        state.body_path, state.loop = state.path, loop
        body_path = state.path
        self.run(source.body)
        if count:
            onward = body_path if jumps_out(source.body, tree.Continue) else state.path
            self.nest.doubts += doubts.of_loop(self.nest, loop, count, outer[0], onward)
        self.nest.doubts += doubts.of_test(self.nest, loop, overflows, outer[0])
        if source.step and not loop.form:
            self._forget(repeated)
            state.path = state.body_path
            state.value(source.step)
        loop.positions = range(first, len(self.nest.accesses))
        state.path, state.body_path, state.loop = outer
        if loop.left_early and self.nest.has_gotos:
            state.path = pieces.both(state.path, pieces.decided_by_data())
        self._forget(repeated)

    def _counted(
        self, loop: Loop, count: counting.Count, before: dict[tree.Variable, Value]
    ) -> Cases:
        """Where the body of a loop in canonical form runs."""
        assert loop.index
        around = loop.parent.domain if loop.parent else pieces.ALWAYS
        if around is not None and count.is_bounded:
            loop.domain = pieces.both(around, count.cases)
        self._advance(loop, before, count.number)
        stays = pieces.decided_by_data([loop.index]) if loop.left_early else pieces.ALWAYS
        return pieces.both(count.cases, stays)

    def _uncounted(
        self, loop: Loop, before: dict[tree.Variable, Value]
    ) -> tuple[Cases | None, Cases]:
        """Of any other loop, that is known if its test holds at first and then can only fail.
        The second result is where that is not so, as an `int` in the test wraps around."""
        state, test = self.state, loop.source.condition
        unknown = dict(state.values)
        if test and loop.source.test_first and inductions.is_inert(test) and not loop.left_early:
            number = Index("iteration", nonnegative=True, role=Role.DEFINED)
            self._advance(loop, before, single(Polynomial.of(number)))
            cases = state.condition(test).true
            turns = state.symbols.turns_with(number, types.INT) if state.wraps_signed else {}
            rows = tuple(row.without(turns) for row in cases[0]) if len(cases) == 1 else ()
            indices = {index for row in rows for index in row.indices} - {number}
            roles = (Role.LOOP, Role.WRAP) if state.wraps_signed else (Role.LOOP,)
            is_plain = all(index.role in roles for index in indices)
            is_plain &= indices.isdisjoint(state.symbols.turns_with(number, None))
            if is_plain and any((row.factor(number).constant or 0) < 0 for row in rows):
                case = (Polynomial.of(number), *rows, *(row.without([number]) for row in rows))
                return (case,), _overflows(case, number, turns.values())
        state.values = unknown
        if test:
            around, state.loop = state.loop, loop
            state.condition(test)
            state.loop = around
        return None, pieces.NEVER

    def _advance(self, loop: Loop, before: dict[tree.Variable, Value], number: Pieces) -> None:
        """Gives the induction variables their values at the start of that iteration."""
        state = self.state
        amounts = {} if self.nest.has_gotos else inductions.amounts(loop.source)
        moves = {variable: state.value(amount).pieces for variable, amount in amounts.items()}
        for variable, move in moves.items():
            if isinstance(variable.type, types.Pointer):
                size = state.value(operators.size_of(variable.type.target))
                move = pieces.arithmetic("*", move, size.pieces)
            start, step = before.get(variable, UNKNOWN), plain(move)
            if step and not step.indices and not (loop.form and variable is loop.form.variable):
                value = pieces.arithmetic("+", start.pieces, pieces.arithmetic("*", number, move))
                state.assign(variable, Value(value, start.array))
