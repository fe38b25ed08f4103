"""What code may do, in itself and in all that it calls. The lowerings are chosen from this."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Flag, auto

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import base_pointer, children, escaping_variables, walk
from omp2ptx.frontend.unit import Unit


class Effect(Flag):
    FORKS = auto()  # opens a parallel region
    CALLEE_FORKS = auto()  # in a function that it calls
    OBSERVES = auto()  # can tell which thread or team runs it, or how many there are
    SIZES_TEAM = auto()  # asks how many threads a team could have
    SYNCHRONIZES = auto()  # with locks, fences or ordered atomics
    ATOMIC = auto()
    HIDDEN_POINTERS = auto()  # uses a pointer that came from memory or from an integer
    UNKNOWN = auto()  # calls code that is not in this unit, and so may have every effect
    HEAVY = auto()  # loops, or calls something that is more than a few instructions


# Code with any of these could tell if its iterations were dealt out in another way.
TELLING = Effect.OBSERVES | Effect.FORKS | Effect.SYNCHRONIZES
_ANYTHING = ~Effect(0)
_CONSTRUCTS = {
    "parallel": Effect.FORKS | Effect.HEAVY,
    "atomic": Effect.ATOMIC,
    **dict.fromkeys(("critical", "flush"), Effect.SYNCHRONIZES),
    **dict.fromkeys(
        (
            "distribute",
            "for",
            "sections",
            "single",
            "master",
            "masked",
            "barrier",
            "scope",
            "ordered",
        ),
        Effect.OBSERVES,
    ),
}
_ORDERING = ("seq_cst", "acq_rel", "acquire", "release")
_UNOBSERVING = (
    "omp_is_initial_device",
    "omp_get_device_num",
    "omp_get_num_devices",
    "omp_get_wtime",
)
_TEAM_SIZE = ("omp_get_thread_limit", "omp_get_max_threads", "omp_get_teams_thread_limit")
_LIGHT = frozenset(
    name + suffix
    for name in [
        "fabs",
        "fmin",
        "fmax",
        "floor",
        "ceil",
        "trunc",
        "rint",
        "copysign",
        "fma",
        "abs",
        "labs",
        "creal",
        "cimag",
        "conj",
    ]
    for suffix in ("", "f")
)


@dataclass
class Summary:
    effects: Effect = Effect(0)  # noqa: RUF009 (flags are immutable)
    size: int = 0  # in nodes
    callees: set[tree.Function] = field(default_factory=set)
    statics: dict[tree.Variable, None] = field(default_factory=dict)


class Analysis:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._functions: dict[tree.Function, Summary] = {}

    def of(self, node: tree.Node) -> Summary:
        total = _own(node)
        waiting = list(total.callees)
        while waiting:
            callee = self._function(waiting.pop())
            total.effects |= callee.effects
            if Effect.FORKS in callee.effects:
                total.effects |= Effect.CALLEE_FORKS
            total.size += callee.size
            total.statics |= callee.statics
            waiting += callee.callees - total.callees
            total.callees |= callee.callees
        default_order = self._unit.directives.requirements.get("atomic_default_mem_order")
        if Effect.ATOMIC in total.effects and default_order in _ORDERING:
            total.effects |= Effect.SYNCHRONIZES
        return total

    def definition(self, function: tree.Function) -> tree.Definition | None:
        """Of one of this unit's own functions."""
        is_own = function.at and function.at.source is self._unit.source
        return definition_of(function) if is_own else None

    def has_met(self, name: str) -> bool:
        """Whether any code that was asked about calls that function."""
        return any(function.name == name for function in self._functions)

    def _function(self, function: tree.Function) -> Summary:
        if function not in self._functions:
            self._functions[function] = self._summarize(function)
        return self._functions[function]

    def _summarize(self, function: tree.Function) -> Summary:
        name = function.name
        if function.at and function.at.source is not self._unit.source:  # the device library
            effects = Effect(0) if name in _LIGHT else Effect.HEAVY
            if name.startswith("omp_") and "lock" in name:
                effects |= Effect.SYNCHRONIZES
            elif name.startswith("omp_") and name not in _UNOBSERVING:
                effects |= Effect.OBSERVES | (
                    Effect.SIZES_TEAM if name in _TEAM_SIZE else Effect(0)
                )
            return Summary(effects)
        definition = definition_of(function)
        return _own(definition.body) if definition else Summary(_ANYTHING)


def definition_of(function: tree.Function) -> tree.Definition | None:
    try:
        return function.definition() if function.definition else None
    except CompileError:  # reported, with its call chain, when the function is translated
        return None


def _own(root: tree.Node) -> Summary:
    summary = Summary()
    for node in walk(root):
        summary.size += 1
        match node:
            case tree.Construct():
                for leaf in node.leaves:
                    summary.effects |= _CONSTRUCTS.get(leaf, Effect(0))
                if any(clause.name in _ORDERING for clause in node.clauses):
                    summary.effects |= Effect.SYNCHRONIZES
                bind = node.clause("bind")
                if bind and bind.keyword != "thread":
                    summary.effects |= Effect.OBSERVES
            case tree.FunctionName():
                summary.callees.add(node.function)
            case tree.Call() if not isinstance(node.callee, tree.FunctionName):
                summary.effects |= _ANYTHING
            case tree.Loop() if node.test_first or not isinstance(node.condition, tree.Constant):
                summary.effects |= Effect.HEAVY
            case tree.Atomic():
                summary.effects |= Effect.ATOMIC
                if node.order != "relaxed":
                    summary.effects |= Effect.SYNCHRONIZES
            case tree.Primitive() if node.name.startswith("fence"):
                summary.effects |= Effect.SYNCHRONIZES
            case tree.Name() if node.variable.storage is not tree.Storage.AUTOMATIC:
                summary.statics[node.variable] = None
                if node.variable.storage is tree.Storage.TEAM:
                    summary.effects |= Effect.OBSERVES
        if isinstance(node, tree.Expr) and _hides_pointer(node):
            summary.effects |= Effect.HIDDEN_POINTERS
    if any(types.holds_pointer(variable.type) for variable in escaping_variables(root)):
        summary.effects |= Effect.HIDDEN_POINTERS
    return summary


def _hides_pointer(node: tree.Expr) -> bool:
    if not isinstance(node.type, types.Pointer):
        return False
    if isinstance(node, tree.Convert):
        return not isinstance(node.operand.type, types.Pointer) and not isinstance(
            node.operand, tree.Constant
        )
    return isinstance(node, tree.Deref | tree.Member | tree.Atomic | tree.Primitive)


def possibly_stored_through(root: tree.Node) -> set[tree.Variable]:
    """The variables whose storage, or for pointers whose target, the code may change."""
    found = set()

    def visit(node: tree.Node, changed: bool) -> None:
        match node:
            case tree.Name():
                if changed or isinstance(node.type, types.Pointer):
                    found.add(node.variable)
            case tree.Member() | tree.Part():
                visit(node.base, changed)
            case tree.Deref():
                visit_pointer(node.pointer, changed)
            case tree.AddressOf():
                visit(node.operand, True)
            case tree.Assign() | tree.Update() | tree.Item():
                target, *rest = children(node)
                visit(target, True)
                for child in rest:
                    visit(child, False)
            case _:
                for child in children(node):
                    visit(child, False)

    def visit_pointer(node: tree.Expr, changed: bool) -> None:
        if isinstance(node, tree.Offset):
            visit(node.index, False)
            visit_pointer(node.pointer, changed)
        elif isinstance(node, tree.Convert) and base_pointer(node) is not node:
            visit_pointer(node.operand, changed)
        elif isinstance(node, tree.AddressOf):
            visit(node.operand, changed)
        elif changed or not isinstance(node, tree.Name):
            visit(node, False)

    visit(root, False)
    return found


def scratch_variables(root: tree.Stmt) -> set[tree.Variable]:
    """The variables that the code always assigns before it reads them, and keeps to itself."""
    assigned, inherited = set(), escaping_variables(root)

    def visit(node: tree.Node, fresh: set[tree.Variable]) -> None:
        match node:
            case tree.Assign(target=tree.Name(variable=variable)):
                visit(node.value, fresh)
                fresh.add(variable)
                assigned.add(variable)
            case tree.Name() if node.variable not in fresh:
                inherited.add(node.variable)
            case tree.Label() | tree.Case():
                fresh.clear()
            case tree.Block() | tree.Evaluate() | tree.Sequence():
                for child in children(node):
                    visit(child, fresh)
            case _:
                for statement in node.init if isinstance(node, tree.Loop) else ():
                    visit(statement, fresh)
                for child in children(node):
                    visit(child, set(fresh))

    visit(root, set())
    return assigned - inherited
