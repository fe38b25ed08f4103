"""Small arrays that a flat kernel only accumulates into get a copy in each block's shared memory.

    count[k]++;    becomes    if (k < window) atomic slots[k * copies + lane] += 1;
                              else atomic count[k] += 1;

Each lane of a warp has its own column where there is room, so no two share a bank. At its end the
block adds what it has to the array. Nothing can tell, since no update's value is used: integers
give the same result in any order, and relaxed atomics promise none.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace

from omp2ptx.frontend import atomics, constants, operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import (
    children,
    free_variables,
    has_effects,
    map_children,
    only_statement,
    walk,
)
from omp2ptx.offload import items, streams
from omp2ptx.offload.accumulations import Accumulation, accumulation
from omp2ptx.offload.context import Context, store, substituted
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import TELLING
from omp2ptx.offload.flat import FlatRegion
from omp2ptx.offload.footprints import ANYWHERE, OUTSIDE, Footprints
from omp2ptx.offload.leaves import PRIVATIZING
from omp2ptx.offload.loops import counted
from omp2ptx.offload.model import Capture
from omp2ptx.offload.strides import Strides

THREADS = 1024  # so that few blocks have copies to clear and add
_SHARED_BYTES = 32 * 1024
_SMALL_EXTENT = 1 << 16  # OMP2PTX_SMALL_EXTENT
_MOST_COPIES = 32
_MOST_TALLIES = 16
_STREAMED_NODES = 200
_RELAXED_UPDATE = ("update", "relaxed", "compare", "hint")


@dataclass(eq=False)
class Tally:
    variable: tree.Variable
    origin: tree.Expr  # points to its first element
    count: tree.Expr  # of its elements
    updates: dict[tree.Stmt, Accumulation]
    extent: tree.Variable | None = None  # its size in bytes, if the launch must find that

    @property
    def kind(self) -> Accumulation:
        return next(iter(self.updates.values()))

    @property
    def element(self) -> types.Type:
        return types.unqualified(self.kind.target.type)


def of_reductions(code: DeviceCode, flat: FlatRegion) -> list[Tally]:
    """The integer arrays among the region's reductions that its threads may share a copy of."""
    if not flat.reductions or flat.summary.effects & TELLING:
        return []
    body, found = flat.nest.body, []
    steps = {node: step for node in _outside_constructs(body) if (step := _update(node))}
    for reduction in flat.reductions:
        variable, operator = reduction.variable, reduction.reducer.operator.replace("-", "+")
        own = {s: step for s, step in steps.items() if _array_of(step.target) is variable}
        tally = Tally(variable, reduction.original(), reduction.count, own)
        subscripts = (n for s in own.values() for n in walk(s.target) if isinstance(n, tree.Offset))
        is_indexed = any(constants.evaluate(offset.index) is None for offset in subscripts)
        if (
            (is_indexed or not reduction.is_small)
            and isinstance(reduction.element, types.Integer)
            and variable not in code.globals
            and _is_uniform(tally, body, reduction.element)
            and tally.kind.operator == operator
        ):
            found.append(tally)
    return found[:_MOST_TALLIES]


def of_atomics(
    code: DeviceCode, flat: FlatRegion, captures: Mapping[tree.Variable, Capture]
) -> list[Tally]:
    """The arrays and scalars that only relaxed atomics update, given that nothing aliases them."""
    body = flat.nest.body
    steps: dict[tree.Stmt, Accumulation] = {}
    for node in _outside_constructs(body):
        if isinstance(node, tree.Construct) and node.leaves == ("atomic",):
            is_relaxed = all(clause.name in _RELAXED_UPDATE for clause in node.clauses)
            if is_relaxed and (step := _update(only_statement(node.body))):
                steps[node] = step
    if not steps or flat.summary.effects & TELLING:
        return []
    footprints = Footprints.within(code.unit, flat.nest)
    # A thread that waits for a flag might wait for an update that is being held back.
    if footprints.of(_without(body, steps)).places & {ANYWHERE, OUTSIDE}:
        return []
    private = {variable for leaf in flat.leaves[1:] for variable in leaf.variables(*PRIVATIZING)}
    strides = Strides(flat.nest.loops[-1].variable, body, footprints)
    found: list[Tally] = []
    for variable in dict.fromkeys(_array_of(step.target) for step in steps.values()):
        if variable is None or variable not in captures or variable in private:
            continue
        own = {s: step for s, step in steps.items() if _array_of(step.target) is variable}
        tally = _whole(variable, own, f"__omp2ptx_extent{len(found)}")
        is_pointer = isinstance(variable.type, types.Pointer)
        is_spread = all(strides.of_address(step.target) for step in own.values())
        if (
            captures[variable].by_address != is_pointer
            and (variable.type.size or 0) <= _SMALL_EXTENT
            and not is_spread
            and _is_uniform(tally, body, types.element_of(operators.deref(tally.origin).type))
        ):
            found.append(replace(tally, origin=convert(tally.origin, types.Pointer(tally.element))))
    return found[:_MOST_TALLIES]


def _whole(variable: tree.Variable, updates: dict[tree.Stmt, Accumulation], name: str) -> Tally:
    is_pointer = isinstance(variable.type, types.Pointer)
    origin = operators.lvalue(variable) if is_pointer else address_of(variable)
    size = operators.size_of(next(iter(updates.values())).target.type)
    if variable.type.size and not is_pointer:
        return Tally(variable, origin, binary("/", variable.type.size, size), updates)
    extent = tree.Variable(name, types.SIZE, host_value=f"((unsigned long){variable.name})")
    return Tally(variable, origin, binary("/", extent, size), updates, extent)


def _outside_constructs(node: tree.Node) -> Iterator[tree.Stmt]:
    """The statements, less those in a construct, which may give names another meaning."""
    if isinstance(node, tree.Stmt):
        yield node
        for child in () if isinstance(node, tree.Construct) else children(node):
            yield from _outside_constructs(child)


def _update(statement: tree.Stmt | None) -> Accumulation | None:
    """How the statement accumulates into something, if that is all it does."""
    change = only_statement(statement.then) if isinstance(statement, tree.If) else statement
    match change:
        case tree.Evaluate(expression=tree.Assign(target=target) | tree.Update(target=target) as e):
            pass
        case _:
            return None
    assert statement
    is_repeated = isinstance(e, tree.Assign) and has_effects(target)
    found = None if is_repeated else accumulation(statement, target)
    # Under a condition that has nothing to do with it, the inner statement is the update.
    if found and isinstance(statement, tree.If) and accumulation(change, target):
        return None
    if not found or found.operator == "*" or (target.type.size or 0) < types.INT.size:
        return None
    is_plain = not target.type.qualifiers & {"volatile", "_Atomic"}
    is_exact = isinstance(target.type, types.Integer) or found.operator == "+"
    return found if is_plain and is_exact and isinstance(target, tree.Name | tree.Deref) else None


def _array_of(target: tree.Expr) -> tree.Variable | None:
    anchor = items.anchor_of(target)
    if anchor.container:
        return None
    return anchor.pointer.variable if isinstance(anchor.pointer, tree.Name) else anchor.variable


def _without(body: tree.Stmt, updates: Mapping[tree.Stmt, Accumulation]) -> tree.Stmt:
    """The body, less the accesses of these updates. Their subscripts and operands remain."""

    def visit(node: tree.Node) -> tree.Node:
        if not (isinstance(node, tree.Stmt) and node in updates):
            return map_children(node, visit)
        target = updates[node].target
        other = operators.lvalue(tree.Variable("other", target.type))
        subscripts = (n.index for n in walk(target) if isinstance(n, tree.Offset))
        return tree.Block(
            [substituted(_statement(node), target, other), *map(tree.Evaluate, subscripts)]
        )

    return map_children(tree.Block([body]), visit)


def _statement(update: tree.Stmt) -> tree.Stmt:
    return update.body if isinstance(update, tree.Construct) and update.body else update


def _is_uniform(tally: Tally, body: tree.Stmt, element: types.Type) -> bool:
    """Whether the updates are all of one kind, and the only uses of the array."""
    kinds = {(step.operator, step.target.type) for step in tally.updates.values()}
    is_alone = tally.variable not in free_variables(_without(body, tally.updates))
    return len(kinds) == 1 and tally.element == element and is_alone


def stream_of(
    code: DeviceCode, flat: FlatRegion, tallies: list[Tally], own: Set[tree.Variable]
) -> tree.Deref | None:
    """The one array that the region reads from end to end, if it has no more to do than that."""
    updates = {update: step for tally in tallies for update, step in tally.updates.items()}
    rest = _without(flat.nest.body, updates)
    own = own | (free_variables(rest).keys() - free_variables(flat.nest.body).keys())
    is_light = flat.summary.size <= _STREAMED_NODES and not flat.leaves[-1].variables("lastprivate")
    if flat.summary.effects & TELLING or not is_light:
        return None
    if any(isinstance(node, tree.Loop) for node in walk(rest)):
        return None
    nest = replace(flat.nest, body=rest)
    return streams.find(nest, Footprints.within(code.unit, nest), own)


class Lowered:
    """`region` has its updates rewritten, and `around` clears and adds the copies."""

    def __init__(self, context: Context, flat: FlatRegion, tallies: list[Tally]) -> None:
        self.context = context
        self._copies = [_Copy(context, tally, _SHARED_BYTES // len(tallies)) for tally in tallies]
        self.team_variables = frozenset(copy.slots for copy in self._copies)
        owners = {update: copy for copy in self._copies for update in copy.tally.updates}

        def visit(node: tree.Node) -> tree.Node:
            if isinstance(node, tree.Stmt) and node in owners:
                return owners[node].update(node)
            return map_children(node, visit)

        body = map_children(tree.Block([flat.nest.body]), visit)
        self.region = replace(flat, nest=replace(flat.nest, body=body))

    def around(self, code: tree.Stmt) -> tree.Stmt:
        barrier = self.context.do("__omp2ptx_aligned_barrier", 0)
        opening = [statement for copy in self._copies for statement in copy.opening]
        closing = [statement for copy in self._copies for statement in copy.closing]
        flushes = [copy.flush() for copy in self._copies]
        return tree.Block([*opening, barrier, code, *closing, barrier, *flushes])


class _Copy:
    def __init__(self, context: Context, tally: Tally, room: int) -> None:
        self.context, self.tally = context, tally
        capacity, known = room // (tally.element.size or 1), constants.evaluate(tally.count)
        capacity = min(capacity, _MOST_COPIES * known or 1) if isinstance(known, int) else capacity
        self.slots = tree.Variable(tally.variable.name, types.Array(tally.element, capacity))
        self.opening = opening = list[tree.Stmt]([tree.Declare(self.slots)])
        self.origin = temporary(opening, "origin", tally.origin)
        count = temporary(opening, "count", tally.count, types.SIZE)
        fitting = conditional(binary("<", count, capacity), count, capacity)
        self.window = temporary(opening, "window", fitting, types.UNSIGNED)
        shift = context.call("__omp2ptx_tally_shift", self.window, capacity)
        self.shift = temporary(opening, "shift", shift)
        self.copies = temporary(opening, "copies", binary("<<", 1, self.shift), types.UNSIGNED)
        self.column = temporary(opening, "column", self._wrapped(context.call("__omp2ptx_thread")))
        slot = tree.Variable("slot", types.UNSIGNED)
        clear = store(operators.index(self.slots, slot), tally.kind.neutral)
        opening.append(self._dealt(slot, binary("<<", self.window, self.shift), [clear]))
        self.closing: list[tree.Stmt] = []
        self.own: tree.Variable | None = None  # a scalar's copy, which each thread keeps
        if isinstance(tally.kind.target, tree.Name):
            self.own = temporary(opening, "own", tally.kind.neutral)
            self.closing += [
                self._add_here(self._slot(0, self.column), self.own, tally.kind.target)
            ]

    def _wrapped(self, column: Operand) -> tree.Expr:
        return binary("&", column, binary("-", self.copies, 1))

    def _slot(self, element: Operand, column: Operand) -> tree.Expr:
        row = binary("<<", convert(element, types.UNSIGNED), self.shift)
        return binary("+", self.slots, binary("+", row, column))

    def _dealt(self, index: tree.Variable, end: Operand, body: list[tree.Stmt]) -> tree.Stmt:
        thread, threads = (self.context.call(f"__omp2ptx_{n}") for n in ("thread", "threads"))
        return replace(counted(index, thread, end, body, threads), unroll=1)

    def _add(self, pointer: Operand, amount: tree.Variable, target: tree.Expr) -> tree.Stmt:
        def change(old: tree.Expr) -> tree.Expr:
            return self.tally.kind.combined(old, operators.lvalue(amount))

        return tree.Evaluate(atomics.modify(operators.value(pointer), change, "relaxed", target.at))

    def _add_here(self, slot: tree.Expr, amount: tree.Variable, target: tree.Expr) -> tree.Stmt:
        is_wide = isinstance(amount.type, types.Integer) and amount.type.size == 8
        if is_wide and self.tally.kind.operator == "+":
            return self.context.do(
                "__omp2ptx_add_by_halves", convert(slot, types.VOID_POINTER), amount
            )
        return self._add(slot, amount, target)

    def update(self, statement: tree.Stmt) -> tree.Stmt:
        """The statement accumulates into a temporary, and an atomic adds that."""
        target, steps = self.tally.updates[statement].target, list[tree.Stmt]()
        if self.own:
            return substituted(_statement(statement), target, operators.lvalue(self.own))
        address = temporary(steps, "address", address_of(target), self.origin.type)
        amount = temporary(steps, "amount", self.tally.kind.neutral)
        steps.append(substituted(_statement(statement), target, operators.lvalue(amount)))
        element = temporary(steps, "element", binary("-", address, self.origin), types.SIZE)
        near = self._add_here(self._slot(element, self.column), amount, target)
        far = self._add(address, amount, target)
        return tree.Block([*steps, tree.If(binary("<", element, self.window), near, far)])

    def flush(self) -> tree.Stmt:
        """Threads start at different columns, to keep to different banks."""
        kind, steps = self.tally.kind, list[tree.Stmt]()
        element, turn = (tree.Variable(name, types.UNSIGNED) for name in ("element", "turn"))
        total = temporary(steps, "total", kind.neutral)
        part = operators.deref(self._slot(element, self._wrapped(binary("+", element, turn))))
        fold = store(total, kind.combined(operators.lvalue(total), part))
        steps.append(replace(counted(turn, 0, self.copies, [fold]), unroll=1))
        bits = types.integer_of(total.type.size or 0, signed=False)
        now, first = (
            tree.Primitive(bits, "bits", [operators.value(v)]) for v in (total, kind.neutral)
        )
        add = self._add(binary("+", self.origin, element), total, kind.target)
        return self._dealt(element, self.window, [*steps, tree.If(binary("!=", now, first), add)])
