"""Evaluates a nest's expressions in terms of its indices, and notes each access that they make."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from omp2ptx.frontend import constants, operators, printer, tree, types
from omp2ptx.frontend.traversal import escaping_variables, has_effects, walk
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.tile import calls, pieces
from omp2ptx.tile.nest import Access, Array, Home, Loop, Nest, Relation
from omp2ptx.tile.pieces import Cases, Condition, Pieces, single
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial
from omp2ptx.tile.variables import Variables


@dataclass(frozen=True)
class Value:
    """An integer; or a pointer, as bytes from the base of an array. A 64-bit unsigned value is
    held as signed. A narrower one, and an `int` under -fwrapv, is wrapped only when something
    can tell."""

    pieces: Pieces = None
    array: Array | None = None

    @property
    def blurred(self) -> Value:
        return Value(None, self.array)


UNKNOWN = Value()


def _number(value: int) -> Pieces:
    return single(Polynomial.of(value))


class Evaluator:
    """`path` holds where the code at hand runs, and `run` reads a statement."""

    def __init__(
        self,
        code: DeviceCode,
        nest: Nest,
        variables: Variables,
        run: Callable[[tree.Stmt], None],
        ventures: bool,
    ) -> None:
        self.ventures = ventures  # as `reading.read` has it
        self.code, self.nest, self.variables, self.run = code, nest, variables, run
        self.symbols = pieces.Symbols()
        self.values: dict[tree.Variable, Value] = {}
        self.path: Cases = pieces.ALWAYS
        self.loop: Loop | None = None
        self.body_path: Cases = self.path  # at the start of that loop's body
        self._escaping = escaping_variables(nest.body)

    def assign(self, variable: tree.Variable, value: Value) -> None:
        self.values[variable] = UNKNOWN if variable in self._escaping else value
        self.lose(*[value] * (variable in self._escaping))

    def lose(self, *values: Value) -> None:
        """Notes pointers that go where they are not followed."""
        for arrays in (self.nest.untracked, self.nest.strays):
            arrays.update(value.array for value in values if value.array)

    def relate(self, node: tree.Expr, operand: tree.Expr, own: Value, other: Value) -> None:
        """Notes that the node compares or subtracts two pointers, of which `operand` is one."""
        self.nest.relations[node] = Relation(operand, own.array, other.array)

    def _relate_sides(self, node: tree.Compare | tree.Binary) -> bool:
        """Evaluates them, if they are pointers."""
        sides = pointer_operands(node)
        if sides:
            left, right = map(self.value, sides)
            self.relate(node, sides[1], right, left)
            if sides[0] is not node.left:  # as integers, they may be made pointers again
                self.nest.untracked.update(each.array for each in (left, right) if each.array)
        return bool(sides)

    def either(
        self, condition: Condition, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        path, before = self.path, self.values
        ends, paths, results, jumped = [], [], [], False
        for cases, branch in ((condition.true, then), (condition.false, otherwise)):
            start = self.path = pieces.both(path, cases)
            self.values = dict(before)
            results.append(branch())
            jumped |= self.path != start
            ends.append(self.values)
            paths.append(self.path)
        self.path = paths[0] + paths[1] if jumped else path
        if not all(paths):
            self.values = ends[not paths[0]]
            return results[not paths[0]]
        self.values = {
            variable: self._merged(condition, *(end.get(variable, UNKNOWN) for end in ends))
            for variable in ends[0] | ends[1]
        }
        return self._merged(condition, *results)

    def _merged(self, condition: Condition, then: Value, otherwise: Value) -> Value:
        if then.array is not otherwise.array:
            self.lose(then, otherwise)
            return UNKNOWN
        return Value(pieces.chosen(condition, then.pieces, otherwise.pieces), then.array)

    # ---- Conditions ----

    def condition(self, node: tree.Expr) -> Condition:
        if isinstance(node, tree.Logical):
            return self._logical(node)
        found = None
        if isinstance(node, tree.Compare) and self._relate_sides(node):
            known = self._parameter(node) if self._is_invariant(node) else None
            found = pieces.compared("!=", known, single(ZERO), False)
        elif isinstance(node, tree.Compare) and isinstance(node.left.type, types.Integer):
            if node.op == "==" and constants.evaluate(node.right) == 0:
                return self.condition(node.left).negated()
            sides = [self.exact(node.left), self.exact(node.right)]
            unsigned = node.left.type.width == 8 and not node.left.type.signed
            found = pieces.compared(node.op, sides[0], sides[1], unsigned)
            if found and node.left.type.width == 8 and (unsigned or self.wraps_signed):
                cases = found.true + found.false
                self.symbols.wrapping_rows.update(row for case in cases for row in case)
        elif self._is_invariant(node) and not isinstance(node.type, types.Integer):
            return self.condition(operators.binary("!=", node, 0))
        elif isinstance(node, tree.Compare) and not self._is_invariant(node):
            sides = [self.value(node.left).pieces, self.value(node.right).pieces]
        else:
            sides = [self._parameter(node) if isinstance(node, tree.Compare) else self.exact(node)]
            found = pieces.compared("!=", sides[0], single(ZERO), False)
        if found:
            return found
        unknown = pieces.decided_by_data(self._loops_named(node))
        return Condition(unknown, unknown)

    def _logical(self, node: tree.Logical) -> Condition:
        is_or = node.op == "||"
        left = self.condition(node.left)
        left = left.negated() if is_or else left
        found = []

        def second() -> Value:
            found.append(self.condition(node.right))
            return UNKNOWN

        self.either(left, second, lambda: UNKNOWN)
        right = found[0].negated() if is_or else found[0]
        result = Condition(
            pieces.both(left.true, right.true), left.false + pieces.both(left.true, right.false)
        )
        return result.negated() if is_or else result

    def _loops_named(self, node: tree.Node) -> set[Index]:
        """The loops whose counters a condition looks at, other than to find data."""
        hidden = {n for d in walk(node) if isinstance(d, tree.Deref) for n in walk(d)}
        names = (n for n in walk(node) if isinstance(n, tree.Name) and n not in hidden)
        known = (p for n in names for p in self.values.get(n.variable, UNKNOWN).pieces or ())
        return pieces.loops_in(tuple((piece.value, *piece.constraints) for piece in known))

    # ---- Values ----

    def exact(self, node: tree.Expr) -> Pieces:
        """An integer's value as its type holds it."""
        found, type_ = self.value(node).pieces, types.unqualified(node.type)
        if not isinstance(type_, types.Integer):
            return None
        if self.is_modular(type_) and self._is_invariant(node):
            return found if constants.evaluate(node) is not None else self._parameter(node)
        return self.symbols.wrapped(found, type_) if self.is_modular(type_) else found

    @property
    def wraps_signed(self) -> bool:
        return self.code.unit.settings.wrapping_signed

    def is_modular(self, type_: types.Integer) -> bool:
        """Whether its values are held before they wrap around."""
        return type_.width < 8 and (not type_.signed or (type_.width == 4 and self.wraps_signed))

    def value(self, node: tree.Expr) -> Value:
        is_integer = isinstance(node.type, types.Integer)
        if is_integer and isinstance(known := constants.evaluate(node), int):
            return Value(_number(types.LONG.wrap(known)))
        result = self._value(node)
        if is_integer and result.pieces is None and self._is_invariant(node):
            return Value(self._parameter(node))
        return result

    def _is_invariant(self, node: tree.Expr) -> bool:
        """Whether the host can evaluate it too, and safely."""
        for inner in walk(node):
            match inner:
                case tree.Name() if not self.variables.is_constant(inner.variable):
                    return False
                case tree.Deref() | tree.Member() | tree.AddressOf():
                    return False
                case tree.Binary(op="/" | "%") if not constants.evaluate(inner.right):
                    return False
        return not has_effects(node)

    def _parameter(self, node: tree.Expr) -> Pieces:
        return single(self.symbols.parameter(node))

    def _value(self, node: tree.Expr) -> Value:
        match node:
            case tree.Name() | tree.Deref() | tree.Member() | tree.Part() if operators.is_lvalue(
                node
            ):
                return self._load(node)
            case tree.Member() | tree.Part():
                self.value(node.base)
            case tree.AddressOf():
                return self.address(node.operand)
            case tree.Offset():
                return self._offset(self.value(node.pointer), node.type, node.index)
            case tree.Convert():
                return self._converted(node)
            case tree.Unary():
                operand = self.value(node.operand).pieces
                return Value(pieces.arithmetic("-", _number(-(node.op == "~")), operand))
            case tree.Binary():
                return Value(self._fitting(node, self._binary(node)))
            case tree.Compare() | tree.Logical():
                return Value(pieces.chosen(self.condition(node), _number(1), _number(0)))
            case tree.Conditional():
                test = self.condition(node.condition)
                return self.either(
                    test, lambda: self.value(node.then), lambda: self.value(node.otherwise)
                )
            case tree.Assign() | tree.Update():
                return self._store(node)
            case tree.Sequence():
                for statement in node.statements:
                    self.run(statement)
                return self.value(node.value) if node.value else UNKNOWN
            case tree.Call() | tree.Primitive():
                return self._call(node)
            case tree.Atomic():
                self.note(node, self.value(node.pointer), node.type.size or 0, True, True)
                self.value(node.new)
        return UNKNOWN

    def _converted(self, node: tree.Convert) -> Value:
        source, target = node.operand.type, types.unqualified(node.type)
        if not (isinstance(source, types.Integer) and isinstance(target, types.Integer)):
            operand = self.value(node.operand)
            both_pointers = isinstance(source, types.Pointer) and isinstance(target, types.Pointer)
            self.lose(*[operand] * (not both_pointers))
            if operand.array and isinstance(target, types.Integer) and target != types.BOOL:
                self.nest.addresses[node] = operand.array
            return operand if both_pointers else UNKNOWN
        if target == types.BOOL:
            return Value(pieces.chosen(self.condition(node.operand), _number(1), _number(0)))
        grows = target.width > source.width
        found = self.exact(node.operand) if grows else self.value(node.operand).pieces
        fits = target.minimum <= source.minimum and source.maximum <= target.maximum
        if target.width > 8:
            return UNKNOWN
        return Value(self.symbols.wrapped(found, target) if target.signed and not fits else found)

    def _fitting(self, node: tree.Binary, found: Pieces) -> Pieces:
        """Notes that a signed quotient or remainder need not be wrapped."""
        if node.type == types.INT and node.op in ("/", "%", ">>", "&") and self.wraps_signed:
            for piece in found or ():
                self.symbols.note_fit(piece.value, types.INT)
        return found

    def _binary(self, node: tree.Binary) -> Pieces:
        if node.op == "-" and self._relate_sides(node):
            return None
        if node.op in ("+", "-", "*"):
            return pieces.arithmetic(
                node.op, self.value(node.left).pieces, self.value(node.right).pieces
            )
        left, right = self.exact(node.left), self.exact(node.right)
        unsigned = (
            isinstance(node.type, types.Integer) and node.type.width == 8 and not node.type.signed
        )
        if node.op in ("/", "%"):
            return self.symbols.divided(node.op, left, right, unsigned)
        known = constants.evaluate(node.right)
        if not isinstance(known, int) or known < 0 or self._is_invariant(node):
            return None
        if node.op == "<<" and known < 62:
            return pieces.arithmetic("*", left, _number(1 << known))
        if node.op == ">>" and known < 62:
            return self.symbols.divided(">>", left, _number(1 << known), unsigned)
        is_mask = node.op == "&" and known & (known + 1) == 0 and known < 1 << 62
        return self.symbols.divided("&", left, _number(known + 1), unsigned) if is_mask else None

    def _offset(self, pointer: Value, type_: types.Type, index: tree.Expr) -> Value:
        assert isinstance(type_, types.Pointer)
        size = self.value(operators.size_of(type_.target)).pieces
        moved = pieces.arithmetic("*", self.value(index).pieces, size)
        return Value(pieces.arithmetic("+", pointer.pieces, moved), pointer.array)

    # ---- Memory ----

    def address(self, node: tree.Expr) -> Value:
        match node:
            case tree.Name():
                return Value(single(ZERO), self.variables.storage_of(node.variable))
            case tree.Deref():
                return self.value(node.pointer)
            case tree.Member() | tree.Part():
                base = self.address(node.base)
                inside = (
                    node.field.offset
                    if isinstance(node, tree.Member)
                    else node.imaginary * (node.type.size or 0)
                )
                return Value(pieces.arithmetic("+", base.pieces, _number(inside)), base.array)
            case tree.String() | tree.FunctionName():
                return Value(None, self.variables.constants)
        self.value(node)
        return Value(None, self.variables.constants)

    def _load(self, node: tree.Expr) -> Value:
        if isinstance(node, tree.Name) and not self.variables.is_in_memory(node.variable):
            if node.variable in self.values or not self.variables.is_constant(node.variable):
                return self.values.get(node.variable, UNKNOWN)
            if isinstance(node.type, types.Pointer):
                return Value(single(ZERO), self.variables.pointee_of(node.variable))
            return UNKNOWN
        self.note(node, self.address(node), _size(node), reads=True, writes=False)
        return UNKNOWN

    def _store(self, node: tree.Assign | tree.Update) -> Value:
        target = node.target
        if not isinstance(target, tree.Name) or self.variables.is_in_memory(target.variable):
            result = self.value(node.value if isinstance(node, tree.Assign) else node.operand)
            self.lose(result)
            is_bitfield = isinstance(target, tree.Member) and target.field.bits is not None
            reads = isinstance(node, tree.Update) or is_bitfield
            self.note(target, self.address(target), _size(target), reads, writes=True)
            return UNKNOWN if reads else result
        old = self._load(target)
        if isinstance(node, tree.Assign):
            new = self.value(node.value)
        elif isinstance(node.type, types.Pointer):
            new = self._offset(old, node.type, node.operand)
        else:
            changed = operators.binary(node.op, target, node.operand)
            new = self.value(operators.convert(changed, node.type))
        self.assign(target.variable, new)
        storage = self.variables.storage_of(target.variable)
        if storage.home is not Home.PRIVATE:
            self.note(target, Value(None, storage), 0, reads=False, writes=True)
        return old if isinstance(node, tree.Update) and node.postfix else new

    def _call(self, node: tree.Call | tree.Primitive) -> Value:
        if calls.library_name(self.code, node) in ("abs", "labs", "llabs"):
            value = self.exact(node.arguments[0])
            negative = pieces.compared("<", value, single(ZERO), False)
            negated = pieces.arithmetic("-", single(ZERO), value)
            return Value(pieces.chosen(negative, negated, value) if negative else None)
        arguments = [self.value(argument) for argument in node.arguments]
        reach = calls.reach(self.code, node)
        self.nest.reads_globals |= reach.reads_globals
        for position, (source, argument) in enumerate(zip(node.arguments, arguments, strict=True)):
            if isinstance(source.type, types.Pointer) and (reach.reads or reach.writes):
                writes = reach.writes and position not in reach.only_read
                size = reach.element_sizes.get(position)
                self.note(node, argument if size else argument.blurred, size or 1, True, writes)
        if reach.is_unbounded:
            self.note(node, UNKNOWN, 1, reads=True, writes=reach.writes)
        return UNKNOWN

    def note(self, node: tree.Expr, place: Value, size: int, reads: bool, writes: bool) -> None:
        if place.array and writes:
            self.variables.check_writable(place.array, node)
        offsets = pieces.within(self.path, place.pieces) if place.array else None
        self.nest.accesses.append(
            Access(
                *(node, printer.spell(node), place.array, offsets, size, reads, writes, self.loop),
                guarded=self.path != self.body_path,
                position=len(self.nest.accesses),
            )
        )


def pointer_operands(node: tree.Compare | tree.Binary) -> list[tree.Expr]:
    """Both, if both are pointers or their addresses as integers; and otherwise none."""
    sides = []
    for side in (node.left, node.right):
        inner = side
        while isinstance(inner, tree.Convert) and isinstance(inner.type, types.Integer):
            inner = inner.operand
        sides.append(inner)
    return sides if all(isinstance(side.type, types.Pointer) for side in sides) else []


def _size(node: tree.Expr) -> int:
    if isinstance(node, tree.Member) and node.field.bits is not None:
        return (node.field.shift + node.field.bits + 7) // 8
    return node.type.size or 1
