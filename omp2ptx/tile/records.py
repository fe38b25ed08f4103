"""Finds the last value of a counter that only the device can follow.

After each place that sets it, a thread notes the value with its time: the iteration of each loop
around it, and its place in that loop's body. A reduction keeps the latest.

    for (i ...)                     for (i ...)
        for (j ...)           ->        for (j ...)
            for (k ...) S                   { for (k ...) S;  note({i, 1, j, 2}, k); }
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count

from omp2ptx.frontend import layout, operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, conditional, convert, member
from omp2ptx.frontend.traversal import (
    free_variables,
    map_children,
    walk,
    written_variables,
)
from omp2ptx.offload import items
from omp2ptx.offload.context import store
from omp2ptx.tile.counters import unknown_final_value
from omp2ptx.tile.inductions import is_inert
from omp2ptx.tile.nest import Array, Loop, Nest
from omp2ptx.tile.rewriting import copied

_VALUE = "value"  # the member that follows those of the time
_SIGN_BIT = 1 << 63


@dataclass
class Record:
    nest: Nest
    counter: tree.Variable
    array: Array | None  # a pointer is noted as bytes from this
    variable: tree.Variable
    digits: list[str]  # the members that hold the time, which is all zeros at first

    @staticmethod
    def of(nest: Nest, counter: tree.Variable, host_name: str) -> Record:
        outermost = nest.loops[0]
        own = [loop for loop in nest.loops if loop.form and loop.form.variable is counter]
        arrays = {loop.array for loop in own}
        array = next(iter(arrays), None)
        is_lost = isinstance(counter.type, types.Pointer) and not (
            len(arrays) == 1 and array and array.is_shared and _only_loops_set(counter, nest, own)
        )
        if _sets(outermost.source, counter) or nest.has_gotos or is_lost:
            raise unknown_final_value(counter, nest)
        around = (loop for loop in nest.loops if counter in written_variables(loop.source.body))
        digits = [f"time{n}" for n in range(2 * max(len(loop.ancestry) for loop in around))]
        type_ = layout.struct_of("record", [(name, types.SIZE) for name in (*digits, _VALUE)])
        variable = tree.Variable(counter.name, type_, counter.at, host_value=host_name)
        return Record(nest, counter, array, variable, digits)

    @property
    def initial(self) -> tree.Expr:
        """For the host."""
        text = f"(struct {{ unsigned long {', '.join([*self.digits, _VALUE])}; }}){{0}}"
        return operators.lvalue(replace(self.variable, host_value=text))

    @property
    def clause(self) -> tree.Clause:
        names = ("omp_out", "omp_in", "omp_priv", "omp_orig")
        result, incoming, private, original = (tree.Variable(n, self.variable.type) for n in names)
        time = [member(incoming, name) for name in self.digits]
        combine = self._noting(result, time, member(incoming, _VALUE))
        clear = tree.Block([store(member(private, name), 0) for name in (*self.digits, _VALUE)])
        clause = items.clause_of("reduction", [self.variable])
        clause.keyword = "latest"
        clause.reducers = [
            tree.Reducer(clause.keyword, result, incoming, combine, private, original, clear)
        ]
        return clause

    @property
    def restored(self) -> tree.Stmt:
        """For the host."""
        value = member(self.variable, _VALUE)
        if self.array:
            address = binary("+", convert(self.array.base, types.SIZE), value)
            value = tree.Convert(types.VOID_POINTER, address, "void *")
        return tree.If(member(self.variable, self.digits[1]), store(self.counter, value))

    def _noting(self, record: tree.Variable, time: list[tree.Expr], value: Operand) -> tree.Stmt:
        pairs = list(zip((member(record, name) for name in self.digits), time, strict=True))
        is_later = operators.lvalue(1)
        for old, new in reversed(pairs):
            is_later = conditional(binary("==", new, old), is_later, binary(">", new, old))
        stores = [store(old, new) for old, new in (*pairs, (member(record, _VALUE), value))]
        return tree.If(is_later, tree.Block(stores))

    def kept_in(self, body: tree.Loop) -> tree.Loop:
        """The body has the nest's loops, in their order."""
        counter, places = self.counter, count(1)
        sources = (node for node in walk(body) if isinstance(node, tree.Loop))
        known = (node for node in walk(self.nest.body) if isinstance(node, tree.Loop))
        analysed = dict(zip(sources, map(self.nest.loop_at, known), strict=True))
        value = convert(counter, types.SIZE)
        value = binary("-", value, convert(self.array.base, types.SIZE)) if self.array else value

        def note(time: list[tree.Expr]) -> tree.Stmt:
            padding = [0] * (len(self.digits) - len(time) - 1)
            rest = [convert(digit, types.SIZE) for digit in (next(places), *padding)]
            return self._noting(self.variable, time + rest, value)

        def visit(node: tree.Node, time: list[tree.Expr]) -> tree.Node:
            if counter not in written_variables(node):
                return node
            if isinstance(node, tree.Loop):
                loop = inside(node, [*time, convert(next(places), types.SIZE)])
                return tree.Block([loop, note(time)]) if _sets(node, counter) else loop
            if isinstance(node, tree.Evaluate | tree.Declare):
                return tree.Block([node, note(time)])
            if isinstance(node, tree.Expr):
                raise unknown_final_value(counter, self.nest)
            return map_children(node, lambda child: visit(child, time))

        def inside(loop: tree.Loop, time: list[tree.Expr]) -> tree.Loop:
            if counter not in written_variables(loop.body):
                return loop
            loop, number = self._numbered(loop, analysed[loop])
            within = [*time, number]
            return map_children(loop, lambda p: visit(p, within) if p is loop.body else p)

        return copied(inside(body, []))

    def _numbered(self, source: tree.Loop, loop: Loop) -> tuple[tree.Loop, tree.Expr]:
        """With something that grows from each iteration to the next."""
        if not loop.form:  # each thread runs all of it, so they can count
            clock = tree.Variable("iteration", types.SIZE)
            body = tree.Block([tree.Evaluate(operators.update("+", clock, 1)), source.body])
            init = [*source.init, operators.declare(clock, 0)]
            return replace(source, init=init, body=body), operators.lvalue(clock)
        form = loop.form
        if not (is_inert(form.lower) and loop.keeps(free_variables(form.lower))):
            if form.op == "!=" and form.variable.type.size in (1, 2):  # it may well wrap
                raise unknown_final_value(self.counter, self.nest)
            type_ = form.variable.type
            is_signed = isinstance(type_, types.Integer) and type_.signed
            own = binary("^", convert(form.variable, types.SIZE), _SIGN_BIT * is_signed)
            return source, conditional(binary("<", form.step, 0), operators.unary("~", own), own)
        unsigned = types.integer_of(form.variable.type.size or 8, False)
        passed = binary("-", convert(form.variable, unsigned), convert(form.lower, unsigned))
        passed = conditional(binary("<", form.step, 0), operators.unary("-", passed), passed)
        return source, convert(convert(passed, unsigned), types.SIZE)


def _sets(loop: tree.Loop, counter: tree.Variable) -> bool:
    """Whether its header does."""
    return counter in written_variables(replace(loop, body=tree.Block([])))


def _only_loops_set(counter: tree.Variable, nest: Nest, own: list[Loop]) -> bool:
    headers = {node for loop in own for node in walk(replace(loop.source, body=tree.Block([])))}
    changes = (node for node in walk(nest.body) if isinstance(node, tree.Assign | tree.Update))
    return all(
        node in headers
        for node in changes
        if isinstance(node.target, tree.Name) and node.target.variable is counter
    )
