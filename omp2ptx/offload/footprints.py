"""Which objects code may read and write, through its pointers and in the functions it calls."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import (
    base_pointer,
    children,
    escaping_variables,
    free_variables,
    walk,
)
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload.effects import definition_of
from omp2ptx.offload.loops import Nest

_PURE_FILES = ("math.c", "complex.c", "ctype.c")  # of the device library
_PURE_NAMES = ("abs", "labs", "llabs")
_PURE_PRIMITIVES = ("bits", "complex")


@dataclass(frozen=True)
class Place:
    """A variable, or all that an outer pointer leads to directly."""

    variable: tree.Variable | None
    is_pointee: bool = False


ANYWHERE = Place(None, is_pointee=True)
OUTSIDE = Place(None)  # what is no object: the output, the heap's records, other threads' progress


@dataclass
class Footprint:
    reads: set[Place] = field(default_factory=set)
    writes: set[Place] = field(default_factory=set)

    @property
    def places(self) -> set[Place]:
        return self.reads | self.writes

    def add(self, places: Iterable[Place], reads: bool = True, writes: bool = True) -> None:
        listed = set(places)
        self.reads |= listed if reads else set()
        self.writes |= listed if writes else set()

    def without(self, variables: Iterable[tree.Variable]) -> Footprint:
        own = set(map(Place, variables))
        return Footprint(self.reads - own, self.writes - own)


def declared_in(node: tree.Node) -> list[tree.Variable]:
    """Its automatic variables, in source order."""
    declared = (inner.variable for inner in walk(node) if isinstance(inner, tree.Declare))
    return [variable for variable in declared if variable.storage is tree.Storage.AUTOMATIC]


class Footprints:
    """Answers for any part of `root`. A pointer variable leads wherever any of its values does."""

    def __init__(
        self, unit: Unit, root: tree.Node, callees: dict[tree.Function, Footprint] | None = None
    ) -> None:
        self._unit = unit
        self._callees = {} if callees is None else callees
        self._escaping = escaping_variables(root)
        self._declared = set(declared_in(root))
        self._values: dict[tree.Variable, list[tree.Expr]] = {}
        for node in walk(root):
            match node:
                case tree.Assign(target=tree.Name(variable=variable)):
                    self._values.setdefault(variable, []).append(node.value)
                case tree.Declare(initializer=tree.Initializer(entries=[entry])):
                    self._values.setdefault(node.variable, []).append(entry.value)

    @classmethod
    def within(cls, unit: Unit, nest: Nest) -> Footprints:
        """For a nest's body, where a counter that is a pointer leads into what it started in."""
        footprints = cls(unit, nest.body)
        for loop in nest.loops:
            if loop.variable not in free_variables(loop.lower):
                footprints._declared.add(loop.variable)
            footprints._values.setdefault(loop.variable, []).append(loop.lower)
        return footprints

    def of(self, *nodes: tree.Node | None) -> Footprint:
        found = Footprint()
        for node in filter(None, nodes):
            self._visit(node, found)
        return found

    def places(self, lvalue: tree.Expr, seen: frozenset[tree.Variable] = frozenset()) -> set[Place]:
        match lvalue:
            case tree.Name():
                return {Place(lvalue.variable)}
            case tree.Member() | tree.Part():
                return self.places(lvalue.base, seen)
            case tree.Deref():
                return self.targets(lvalue.pointer, seen)
            case tree.String() | tree.FunctionName():
                return set()
        return {ANYWHERE}

    def targets(
        self, pointer: tree.Expr, seen: frozenset[tree.Variable] = frozenset()
    ) -> set[Place]:
        match base := base_pointer(pointer):
            case tree.AddressOf():
                return self.places(base.operand, seen)
            case tree.Name(variable=variable) if variable in seen:
                return set()
            case tree.Name(variable=variable) if variable not in self._escaping and (
                variable.storage is tree.Storage.AUTOMATIC or variable not in self._values
            ):
                first = set() if variable in self._declared else {Place(variable, True)}
                values = self._values.get(variable, ())
                return first.union(*(self.targets(value, seen | {variable}) for value in values))
            case tree.Update():
                return self.targets(base.target, seen)
            case tree.Conditional():
                return self.targets(base.then, seen) | self.targets(base.otherwise, seen)
            case tree.Constant(value=0) | tree.Convert(operand=tree.Constant(value=0)):
                return set()
        return {ANYWHERE}

    def _visit(self, node: tree.Node, found: Footprint) -> None:
        match node:
            case tree.Name() | tree.Deref() | tree.Member() | tree.Part():
                self._access(node, found, reads=True, writes=False)
                return
            case tree.AddressOf():
                self._access(node.operand, found, reads=False, writes=False)
                return
            case tree.Assign() | tree.Update():
                self._access(node.target, found, isinstance(node, tree.Update), writes=True)
                self._visit(node.value if isinstance(node, tree.Assign) else node.operand, found)
                return
            case tree.Reducer():
                own = (node.result, node.incoming, node.private, node.original)
                inner = self.of(node.combine, node.initialize).without([*own, *declared_in(node)])
                found.add(inner.reads, writes=False)
                found.add(inner.writes)
                return
            case tree.Clause() if node.name in ("reduction", "lastprivate", "linear"):
                for item in node.items:
                    is_section = item.sections and isinstance(item.base.type, types.Pointer)
                    found.add((self.targets if is_section else self.places)(item.base))
            case tree.Declare() if node.initializer:
                found.writes.add(Place(node.variable))
            case tree.Atomic():
                found.add({OUTSIDE, *self.targets(node.pointer)})
            case tree.Construct(leaves=("atomic",)):
                found.add({OUTSIDE})
            case tree.Primitive() if node.name not in _PURE_PRIMITIVES:
                found.add({OUTSIDE, *self._behind(node.arguments)})
            case tree.Bind():
                found.add({ANYWHERE})
            case tree.Call():
                self._call(node, found)
        for child in children(node):
            self._visit(child, found)

    def _access(self, lvalue: tree.Expr, found: Footprint, reads: bool, writes: bool) -> None:
        may_change = bool(lvalue.type.qualifiers & {"volatile", "_Atomic"}) and (reads or writes)
        base = lvalue
        while isinstance(base, tree.Member | tree.Part):
            base = base.base
        if isinstance(base, tree.Name | tree.Deref):
            found.add(self.places(base), reads, writes or may_change)
            found.add({OUTSIDE} if may_change else ())
        if not isinstance(base, tree.Name):
            self._visit(base.pointer if isinstance(base, tree.Deref) else base, found)

    def _behind(self, arguments: Iterable[tree.Expr]) -> set[Place]:
        pointers = (value for value in arguments if isinstance(value.type, types.Pointer))
        return set().union(*map(self.targets, pointers))

    def _call(self, call: tree.Call, found: Footprint) -> None:
        if not isinstance(call.callee, tree.FunctionName):
            found.add({ANYWHERE, OUTSIDE})
            return
        function = call.callee.function
        if function.at and function.at.source is not self._unit.source:  # the device library
            is_pure = function.name in _PURE_NAMES or function.at.file.endswith(_PURE_FILES)
            found.add(self._behind(call.arguments) | (set() if is_pure else {OUTSIDE}))
            return
        inner = self._callee(function)
        definition = definition_of(function)
        passed = dict(
            zip(definition.parameters if definition else (), call.arguments, strict=False)
        )
        for theirs, ours in ((inner.reads, found.reads), (inner.writes, found.writes)):
            for place in theirs:
                if place.variable in passed and place.variable:
                    ours |= self.targets(passed[place.variable])
                else:  # what a static pointer leads to, the caller may have changed
                    ours.add(ANYWHERE if place.is_pointee else place)

    def _callee(self, function: tree.Function) -> Footprint:
        if function not in self._callees:
            self._callees[function] = Footprint({ANYWHERE}, {ANYWHERE, OUTSIDE})  # if it recurses
            if definition := definition_of(function):
                whole = Footprints(self._unit, definition.body, self._callees).of(definition.body)
                own = [*definition.parameters, *declared_in(definition.body)]
                self._callees[function] = whole.without(own)
        return self._callees[function]


def unchanging(whole: Footprint, is_unaliased: bool) -> set[Place]:
    """The places that keep their values throughout the code with this footprint, which leaves out
    its private variables. Distinct places are distinct memory only if it `is_unaliased`."""
    written = whole.writes - {OUTSIDE}
    if ANYWHERE in written or (written and not is_unaliased):
        return {p for p in whole.reads - whole.writes if _is_constant(p)}
    return whole.reads - whole.writes - ({ANYWHERE} if written else set())


def _is_constant(place: Place) -> bool:
    return bool(place.variable and not place.is_pointee and types.is_const(place.variable.type))
