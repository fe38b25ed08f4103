"""Follows a nest's statements, to find its loops and the iterations in which accesses happen."""

from __future__ import annotations

from collections.abc import Hashable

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
from omp2ptx.tile import inductions, pieces
from omp2ptx.tile.evaluation import UNKNOWN, Evaluator, Value
from omp2ptx.tile.nest import Loop, Nest
from omp2ptx.tile.pieces import Cases, Piece, Pieces, plain, single
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial, Role
from omp2ptx.tile.rewriting import jumps_out
from omp2ptx.tile.variables import Variables

MAX_LOOPS = 64  # OMP2PTX_MAX_LOOPS


def read(code: DeviceCode, body: tree.Loop, variables: Variables) -> Nest:
    nest = Nest(body, has_gotos=any(isinstance(node, tree.Goto) for node in walk(body)))
    _Reader(code, nest, variables).run(body)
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


class _Reader:
    def __init__(self, code: DeviceCode, nest: Nest, variables: Variables) -> None:
        self.nest = nest
        self.state = Evaluator(code, nest, variables, self.run)
        self._indices: dict[Hashable, list[Index]] = {}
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
        for statement in source.init:
            self.run(statement)
        before, outer = dict(state.values), (state.path, state.body_path, state.loop)
        repeated = tree.Loop([], source.condition, source.step, source.body)
        self._forget(repeated)
        cases = (
            self._counted(loop, loop.form, before) if loop.form else self._uncounted(loop, before)
        )
        state.path = pieces.both(state.path, pieces.decided_by_data() if cases is None else cases)
        state.body_path, state.loop, first = state.path, loop, len(self.nest.accesses)
        self.run(source.body)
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
        self, loop: Loop, form: loops.CanonicalLoop, before: dict[tree.Variable, Value]
    ) -> Cases | None:
        """Where the body of a loop in canonical form runs, if that is known."""
        start = before.get(form.variable, UNKNOWN)
        cases = self._count(loop, form, start)
        if cases is None or not loop.index:
            return None
        if (around := loop.parent.domain if loop.parent else pieces.ALWAYS) is not None:
            loop.domain = pieces.both(around, cases)
        number = single(Polynomial.of(loop.index))
        if loop.counts_itself:
            passed = pieces.arithmetic("-", number, self._lower(form, start))
            number = pieces.arithmetic("*", passed, self.state.value(form.step).pieces)
        self._advance(loop, before, number)
        return (
            pieces.both(cases, pieces.decided_by_data([loop.index])) if loop.left_early else cases
        )

    def _uncounted(self, loop: Loop, before: dict[tree.Variable, Value]) -> Cases | None:
        """Of any other loop, that is known if its test holds at first and then can only fail."""
        state, test = self.state, loop.source.condition
        unknown = dict(state.values)
        if test and loop.source.test_first and inductions.is_inert(test) and not loop.left_early:
            number = Index("iteration", nonnegative=True, role=Role.DEFINED)
            self._advance(loop, before, single(Polynomial.of(number)))
            cases = state.condition(test).true
            rows = cases[0] if len(cases) == 1 else ()
            is_plain = all(i is number or i.role is Role.LOOP for row in rows for i in row.indices)
            if is_plain and any((row.factor(number).constant or 0) < 0 for row in rows):
                at_first = (row.without([number]) for row in rows)
                return ((Polynomial.of(number), *rows, *at_first),)
        state.values = unknown
        if test:
            around, state.loop = state.loop, loop
            state.condition(test)
            state.loop = around
        return None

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

    def _lower(self, form: loops.CanonicalLoop, start: Value) -> Pieces:
        type_ = types.unqualified(form.variable.type)
        if isinstance(type_, types.Integer) and not type_.signed:
            return self.state.symbols.wrapped(start.pieces, type_)
        return start.pieces

    def _count(self, loop: Loop, form: loops.CanonicalLoop, start: Value) -> Cases | None:
        """Gives the loop its index and the counter its value. Returns the index's range."""
        state, type_ = self.state, types.unqualified(form.variable.type)
        step, lower = plain(state.value(form.step).pieces), self._lower(form, start)
        if isinstance(type_, types.Integer):
            bound = state.exact(form.bound)
        else:
            assert isinstance(type_, types.Pointer)
            end, size = (
                state.value(form.bound),
                plain(state.value(operators.size_of(type_.target)).pieces),
            )
            bound = end.pieces if end.array is start.array else None
            step = step and size and step * size
        known = step.constant if step else None
        down = form.op in (">", ">=") or (form.op == "!=" and (known or 0) < 0)
        wraps = form.op == "!=" and down and type_ == types.UNSIGNED
        if lower is None or bound is None or not step or step.indices or wraps:
            loop.index = Index(form.variable.name)
            return None

        loop.counts_itself = known in (1, -1) and isinstance(type_, types.Integer)
        index = loop.index = self._index(loop, form, (lower, bound, step, form.op), lower, down)
        moved = pieces.arithmetic("+", lower, single(step * index))
        counter = single(Polynomial.of(index)) if loop.counts_itself else moved
        state.assign(form.variable, Value(counter, start.array))
        if isinstance(type_, types.Integer):
            for piece in counter or ():
                state.symbols.note_fit(piece.value, type_)
        compares_unsigned = (
            isinstance(form.bound.type, types.Integer) and not form.bound.type.signed
        )

        def rule(first: Polynomial, end: Polynomial) -> Pieces:
            end += 0 if form.op in ("<=", ">=") else 1 if down else -1
            sign, own = -1 if down else 1, Polynomial.of(index)
            value = own if loop.counts_itself else first + step * index
            rows = [(value - first) * sign if loop.counts_itself else own, (end - value) * sign]
            rows += [first] * (compares_unsigned and not down)
            if loop.counts_itself and len(lower) == len(bound) == 1:
                loop.first, loop.last = (end, first) if down else (first, end)
            return (Piece(tuple(rows), ZERO),)

        ranges = pieces.applied(lower, bound, rule)
        ends = [end.constant for end in (loop.first, loop.last) if end is not None]
        if len(ends) == 2 and ends[0] is not None and ends[1] is not None:
            index.bounds = (ends[0], ends[1])
        if compares_unsigned and getattr(type_, "signed", False) and not index.nonnegative:
            loop.first = loop.last = None
        floor = (Polynomial.of(index),) * index.nonnegative
        return (
            None if ranges is None else pieces.both((floor,), tuple(p.constraints for p in ranges))
        )

    def _index(
        self,
        loop: Loop,
        form: loops.CanonicalLoop,
        key: Hashable,
        lower: tuple[Piece, ...],
        down: bool,
    ) -> Index:
        taken = [outer.index for outer in loop.ancestry]
        alike = self._indices.setdefault((key, form.variable.name), [])
        if free := [index for index in alike if index not in taken]:
            return free[0]
        starts_above = not down and all(piece.value.is_nonnegative for piece in lower)
        name = form.variable.name + ("" if loop.counts_itself else "'")
        alike.append(Index(name, nonnegative=starts_above or not loop.counts_itself))
        return alike[-1]
