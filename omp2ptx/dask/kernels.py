"""Writes the nest again for one block, as tile nests on device memory, and builds them.

Loops count from 0 over the block, and each window has a pointer and strides of its own:

    for (i = 0; i < m; i++)                  for (int i_ = 0; i_ < count_i; i_++) {
        ... a[i * depth + k] ...      ->         int i = first_i + i_;
                                                 ... window[i_ * stride + k_] ... }

Sizes and places arrive as numbers, so one library serves all blocks, and other calls like this one.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from pathlib import Path
from typing import Literal

import numpy as np

from omp2ptx.dask import surroundings
from omp2ptx.dask.bounds import Ranges
from omp2ptx.dask.calls import Call
from omp2ptx.dask.chains import Chain
from omp2ptx.dask.device import KERNEL_PREFIX, Library
from omp2ptx.dask.printing import NestPrinter
from omp2ptx.dask.windows import Slab, Use, Window
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert
from omp2ptx.frontend.traversal import free_variables, has_effects, map_children
from omp2ptx.offload.context import store
from omp2ptx.tile.nest import Loop
from omp2ptx.tile.polynomials import Index, Polynomial

_LITERAL = 16  # larger numbers mostly come from the call's sizes, and are passed to the kernels
_SUPPORT = Path(__file__).with_name("support.c")

Phase = Literal["start", "step", "finish"]
Number = Callable[[Ranges], int]


@dataclass(eq=False)
class Program:
    """Each kernel takes the windows' addresses, then `numbers`, then the function's scalars."""

    library: Library
    windows: list[Window]
    phases: dict[Phase, list[Window]]  # those that do anything
    numbers: list[Number]
    divided: list[Index]  # a chain's is last

    def origin(self, window: Window, ranges: Ranges) -> list[int]:
        """The element to which the kernels' pointer points. It may lie outside the window."""
        if isinstance(window, Slab):
            return [0] * len(window.limits)
        moving = {index: Polynomial.of(ranges[index].start) for index in self.divided}
        return [each.substituted(moving).constant_term for each in window.forms[0]]


def build(call: Call, windows: list[Window], divided: list[Index], chain: Chain | None) -> Program:
    writer = _Writer(call, list(windows), divided, chain)
    try:
        nests = writer.nests()
        texts = [writer.function(name, nest) for name, nest in nests.items()]
        text = "\n".join([call.function.context, *texts, '# 1 "support.c"', _SUPPORT.read_text()])
        built = _compile(text, tuple(call.function.flags))
    except CompileError as error:
        raise call.function.unwritable(error) from None
    phases = {name: writer.windows_in(nest) for name, nest in nests.items()}
    numbers = [number for _, number in writer.numbers.values()]
    return Program(built, writer.windows, phases, numbers, divided)


@lru_cache(maxsize=64)
def _compile(text: str, flags: tuple[str, ...]) -> Library:
    return Library.of(Path(surroundings.build(text, flags)).read_bytes())


@dataclass(eq=False)
class _Writer:
    call: Call
    windows: list[Window]
    divided: list[Index]
    chain: Chain | None
    numbers: dict[Hashable, tuple[tree.Variable, Number]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        nest = self.call.function.nest
        strided = {loop.index for loop in nest.loops if not loop.counts_itself}
        axes = [i for i in self.call.function.subject.parallelism.axes if i in self.call.ranges]
        self.renumbered = list(dict.fromkeys([*self.divided, *(i for i in axes if i in strided)]))
        self.locals = {
            index: tree.Variable(index.name, self._type_of(index)) for index in self.renumbered
        }
        self.loops = {loop.source: loop for loop in nest.loops}
        self.elements = {
            use.element: (window, use)
            for window in self.windows
            for use in window.uses
            if not isinstance(window, Slab)
        }
        self.carries = {variable: self._carry(variable) for variable in self._carried}
        self.windows += self.carries.values()
        self.pointers = {window: self._pointer(window) for window in self.windows}
        for variable, value in self.call.computed.items():
            self.numbers[variable] = (variable, _always(value))

    def _type_of(self, index: Index) -> types.Type:
        """Narrowing to the counter's type would look to the tile compiler as if it might wrap."""
        form, span = self.call.function.nest.loops_of(index)[0].form, self.call.ranges[index]
        step = self.call.number(form.step) if form and form.variable.type == types.INT else None
        is_small = step and max(map(abs, span)) * abs(step) <= types.INT.maximum // 2
        return types.INT if is_small else types.LONG

    @property
    def _carried(self) -> list[tree.Variable]:
        return self.chain.carried if self.chain else []

    def _carry(self, variable: tree.Variable) -> Window:
        assert self.chain
        indices = [loop.index for loop in self.chain.loop.ancestry[:-1] if loop.index]
        dtype = np.dtype((np.void, variable.type.size or 0))
        limits = tuple(self.call.ranges[index] for index in indices)
        return Window(variable, dtype, [tuple(map(Polynomial.of, indices))], limits, [], True)

    def _pointer(self, window: Window) -> tree.Variable:
        if isinstance(window, Slab):
            return window.variable
        element = window.uses[0].element if window.uses else None
        type_ = element.type if element else window.variable.type
        target = types.unqualified(type_) if window.is_written else type_
        return tree.Variable(window.variable.name, types.Pointer(target))

    def windows_in(self, nest: tree.Stmt) -> list[Window]:
        used = free_variables(nest)
        return [window for window, pointer in self.pointers.items() if pointer in used]

    # ---- Numbers ----

    def _number(
        self, key: Hashable, name: str, number: Number, type_: types.Type = types.LONG
    ) -> tree.Variable:
        return self.numbers.setdefault(key, (tree.Variable(name, type_), number))[0]

    def _count(self, index: Index) -> tree.Variable:
        type_ = self.locals[index].type
        return self._number((index, "count"), "count", lambda each: each[index].length, type_)

    def _value(self, index: Index) -> tree.Expr:
        """Of a renumbered index, in the whole nest."""
        local = self.locals[index]
        first = self._number((index, "first"), "first", lambda each: each[index].start, local.type)
        return binary("+", first, local)

    def _constant(self, value: int) -> tree.Expr:
        if abs(value) <= _LITERAL:
            return convert(value, types.LONG)
        return operators.lvalue(self._number(value, "number", lambda _: value))

    def _extent(self, window: Window, axis: int) -> tree.Expr:
        if all(set(self.divided).isdisjoint(form[axis].indices) for form in window.forms):
            return self._constant(window.box(self.call.ranges)[axis].length)

        def length(ranges: Ranges) -> int:
            return window.box(ranges)[axis].length

        return operators.lvalue(self._number((window, axis), "extent", length))

    # ---- The nest ----

    def nests(self) -> dict[Phase, tree.Stmt]:
        root, chain = self.call.function.nest.loops[0], self.chain
        if not (chain and chain.loop.parent):
            return {"step": self._rewritten(root.source)}
        around = chain.loop.ancestry[:-1]
        places = {v: self._element(w, w.forms[0], around, v.type) for v, w in self.carries.items()}
        saving = [store(place, variable) for variable, place in places.items()]
        loading = [store(variable, place) for variable, place in places.items()]
        resuming = [
            statement if statement in chain.replayed else tree.Declare(statement.variable)
            for statement in chain.before
            if isinstance(statement, tree.Declare)
        ]
        unset = [
            store(statement.variable, 0)
            for statement in chain.before
            if isinstance(statement, tree.Declare)
            if statement.variable in chain.carried and not statement.initializer
        ]
        own = self.call.function.subject.own_variables
        before: list[tree.Stmt] = [store(v, 0) for v in chain.carried if v in own]
        for statement in chain.before:
            before += [statement, *(each for each in unset if _sets(each, statement))]
        bodies: dict[Phase, list[tree.Stmt]] = {}
        bodies["step"] = [*resuming, *loading, chain.loop.source, *saving]
        if chain.carried or chain.before != chain.replayed:
            bodies["start"] = [*before, *saving]
        if chain.after:
            bodies["finish"] = [*resuming, *loading, *chain.after]
        return {
            name: self._rewritten(root.source, {chain.loop.parent: tree.Block(body)})
            for name, body in bodies.items()
        }

    def _rewritten(self, nest: tree.Loop, bodies: dict[Loop, tree.Stmt] | None = None) -> tree.Stmt:
        def visit(node: tree.Node) -> tree.Node:
            if isinstance(node, tree.Deref) and node in self.elements:
                return self._access(*self.elements[node], visit)
            if not (isinstance(node, tree.Loop) and (loop := self.loops.get(node))):
                return map_children(node, visit)
            body = visit((bodies or {}).get(loop, node.body))
            assert isinstance(body, tree.Stmt)
            if loop.index in self.locals:
                return self._renumbered(loop, body)
            return map_children(node, lambda child: body if child is node.body else visit(child))

        result = visit(nest)
        assert isinstance(result, tree.Stmt)
        return result

    def _renumbered(self, loop: Loop, body: tree.Stmt) -> tree.Loop:
        index, form = loop.index, loop.form
        assert index
        assert form
        local = self.locals[index]
        count = self._count(index)
        counter = value = self._value(index)
        if not loop.counts_itself:
            lower, step = (convert(each, local.type) for each in (form.lower, form.step))
            counter = binary("+", lower, binary("*", step, value))
        start = (
            operators.declare(form.variable, counter)
            if form.declares_variable
            else store(form.variable, counter)
        )
        body = tree.Block([start, body])
        if index not in self.call.fixed:
            for end, op in ((loop.last, "<="), (loop.first, ">=")):
                assert end is not None
                counters = {each.index: self._index(each) for each in loop.ancestry if each.index}
                body = tree.If(binary(op, value, end.expression(counters)), body)
        onward = operators.update("+", local, 1)
        return tree.Loop([operators.declare(local, 0)], binary("<", local, count), onward, body)

    def _index(self, loop: Loop) -> Operand:
        """The value of the loop's index in the whole nest."""
        index, form = loop.index, loop.form
        assert index
        assert form
        if loop.counts_itself:
            return form.variable
        if index in self.locals:
            return self._value(index)
        counter, lower = (convert(each, types.LONG) for each in (form.variable, form.lower))
        return binary("/", binary("-", counter, lower), convert(form.step, types.LONG))

    def _access(
        self, window: Window, use: Use, visit: Callable[[tree.Node], tree.Node]
    ) -> tree.Expr:
        assert use.element
        element = self._element(window, use.subscripts, use.access.loops, use.element.type)
        if not has_effects(use.element.pointer):
            return element
        moved = visit(use.element.pointer)  # as `*p++` does
        assert isinstance(moved, tree.Expr)
        address = operators.address_of(element)
        return operators.deref(tree.Sequence(address.type, [tree.Evaluate(moved)], address))

    def _element(
        self, window: Window, form: tuple[Polynomial, ...], loops: list[Loop], type_: types.Type
    ) -> tree.Expr:
        values: dict[Hashable, Operand] = {
            loop.index: self.locals.get(loop.index, loop.form.variable)
            for loop in loops
            if loop.index and loop.form
        }
        offset: tree.Expr | None = None
        for axis, subscript in enumerate(form):
            terms = [] if offset is None else [binary("*", offset, self._extent(window, axis))]
            for index in subscript.indices:
                value, factor = convert(values[index], types.LONG), subscript.factor(index)
                scale = self._constant(factor.constant_term)
                terms.append(value if factor.constant == 1 else binary("*", value, scale))
            if shift := subscript.constant_term - window.forms[0][axis].constant_term:
                terms.append(self._constant(shift))
            offset = reduce(lambda a, b: binary("+", a, b), terms) if terms else None
        pointer = operators.lvalue(self.pointers[window])
        if isinstance(pointer.type, types.Pointer) and pointer.type.target != type_:
            pointer = tree.Convert(types.Pointer(type_), pointer)
        return operators.index(pointer, offset or 0)

    # ---- Text ----

    def function(self, phase: str, nest: tree.Stmt) -> str:
        function = self.call.function
        subject, printer = function.subject, NestPrinter(function.subject.code.unit)
        used = free_variables(nest)
        sources = {pointer: f"addresses__[{n}]" for n, pointer in enumerate(self.pointers.values())}
        for parameter in function.parameters:
            if isinstance(parameter.type, types.Pointer):
                sources.setdefault(parameter, f"{self.call.stand_in(parameter)}ul")
        pointers = [pointer for pointer in sources if pointer in used]
        lines = [
            *(
                f"const {printer.declaration(variable)} = numbers__[{position}];"
                for position, (variable, _) in enumerate(self.numbers.values())
            ),
            *(
                printer.statement(d)
                for d in function.declarations
                if d.variable not in self.numbers
            ),
            *(f"{printer.declaration(each)} = (void *){sources[each]};" for each in pointers),
        ]
        listed = {
            "is_device_ptr": pointers,
            "private": [v for v in subject.own_variables if v in used],
        }
        clauses = [f"{name}({', '.join(map(printer.name, v))})" for name, v in listed.items() if v]
        clauses += ["precision(tf32)"] if subject.construct.clause("precision") else []
        at = subject.construct.at
        marker = at.source.marker_text(at.offset) if at else "\n"
        scalars = "".join(f", {printer.declaration(variable)}" for variable in self.call.scalars)
        body = printer.statement(nest).replace("\n", " ")
        lines.insert(0, printer.definitions())
        return (
            f"void {KERNEL_PREFIX}{phase}(const unsigned long *addresses__, const long *numbers__"
            f"{scalars}) {{\n{' '.join(lines)}{marker}#pragma tile {' '.join(clauses)}{marker}"
            f"{body}\n}}"
        )


def _always(value: int) -> Number:
    return lambda _: value


def _sets(assignment: tree.Stmt, declaration: tree.Stmt) -> bool:
    return isinstance(declaration, tree.Declare) and declaration.variable in free_variables(
        assignment
    )
