"""A nest with all that is known about it: what every schedule starts from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from omp2ptx.diagnostics import CompileError, note
from omp2ptx.families import EVERY_FAMILY, Family
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import escaping_variables, only_statement, walk, written_variables
from omp2ptx.offload import items, loops, structure
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import definition_of
from omp2ptx.offload.model import Region
from omp2ptx.offload.shim.constructs import ConstructWriter
from omp2ptx.tile import (
    countdowns,
    counters,
    inlining,
    parallelism,
    pointers,
    reading,
    records,
    widening,
)
from omp2ptx.tile.nest import MAX_INDICES, Access, Array, Doubt, Home, Nest
from omp2ptx.tile.parallelism import Fact, Parallelism
from omp2ptx.tile.polynomials import Index, Polynomial
from omp2ptx.tile.variables import Variables

SURVEY = "__omp2ptx_nest"  # the host's `struct omp2ptx_nest`
_DRASTIC = ("assert", "abort", "alloc", "free", "lock")  # in the names of library functions
_RISKY = tree.Loop | tree.Goto | tree.Deref | tree.Primitive


@dataclass(eq=False)
class Schedule:
    """One way to run a nest, for launches where the facts and conditions hold."""

    name: str
    region: Region
    facts: Fact
    conditions: list[tree.Expr] = field(default_factory=list)  # for the host
    explanation: list[str] = field(default_factory=list)
    text: str = ""  # its tile programs
    labels: list[str] = field(default_factory=list)  # of its kernels, if they are tuned
    families: Family = EVERY_FAMILY  # whose code holds them
    product: Callable[[ConstructWriter], str] | None = None  # declares what the launch refers to


@dataclass(eq=False)
class Subject:
    code: DeviceCode
    construct: tree.Construct
    function: str
    nest: Nest
    variables: Variables
    parallelism: Parallelism
    members: dict[tree.Variable, tree.Expr]  # that the host reads first
    final_counters: tree.Stmt  # that the host runs last
    domain: tuple[Polynomial, ...] = ()  # of a filled nest: none is negative at its own points
    steps: tuple[Polynomial, ...] = ()  # nor is any of these, at the steps that a point takes
    _surveyed: dict[str, tree.Variable] = field(default_factory=dict)

    def surveyed(self, name: str, member: str) -> tree.Variable:
        """A result of the launch's survey, for the host or as a kernel's argument."""
        variable = tree.Variable(name, types.LONG, host_value=f"((long){SURVEY}.{member})")
        return self._surveyed.setdefault(member, variable)

    def first_of(self, axis: Index) -> tree.Variable:
        return self.surveyed(
            f"first_{axis.name}", f"ranges[{self.parallelism.axes.index(axis)}].first"
        )

    def count_of(self, axis: Index) -> tree.Variable:
        return self.surveyed(
            f"count_{axis.name}", f"ranges[{self.parallelism.axes.index(axis)}].count"
        )

    def result_for(self, array: Array, member: str) -> tree.Variable:
        return self.surveyed(
            f"{member}_{array.name}", f"arrays[{self.nest.arrays.index(array)}].{member}"
        )

    def step_bounds(self, depth: Index) -> tuple[list[Polynomial], list[Polynomial]]:
        """The lower and upper bounds that `steps` puts on the folding loop's index."""
        lows = [-row + depth for row in self.steps if row.factor(depth).constant == 1]
        return lows, [row + depth for row in self.steps if row.factor(depth).constant == -1]

    def is_argument(self, array: Array | None) -> bool:
        """Whether a kernel gets its address as an argument, where the runtime can find it. Of a
        pointer that is itself mapped, it gets the pointer's."""
        if array is None or array.variable in self.code.globals:
            return False
        maps = (clause for clause in self.construct.clauses if clause.name == "map")
        whole = (item.variable for clause in maps for item in clause.items if not item.sections)
        return not (array.is_pointee and array.variable in whole)

    def is_harmless(self, code: tree.Stmt) -> bool:
        """Whether it may run on any values at all, as far as all but its shared accesses go."""
        counted = {loop.source.at for loop in self.nest.loops if loop.is_rectangular}
        nodes = list(walk(code))
        if any(isinstance(n, tree.Loop) and n.at and n.at not in counted for n in nodes):
            return False
        axes = {*self.parallelism.axes}
        for access in self.nest.accesses:
            is_own = access.array and not access.array.is_shared
            if is_own and (access.offset is None or not axes.isdisjoint(access.offset.indices)):
                return False
        if not all(map(self._is_harmless_callee, self.code.analysis.of(code).callees)):
            return False
        return not any(isinstance(n, tree.Primitive) and n.name == "trap" for n in nodes)

    def _is_harmless_callee(self, function: tree.Function) -> bool:
        if self.code.in_library(function):
            return not any(word in function.name for word in _DRASTIC)
        found = definition_of(function)
        return found is not None and not any(isinstance(node, _RISKY) for node in walk(found.body))

    @cached_property
    def own_variables(self) -> list[tree.Variable]:
        """Declared outside the nest, but private to each thread."""
        return [*self.variables.private, *self.variables.counters]


def analyze(
    code: DeviceCode, construct: tree.Construct, function: str, rebases: bool = True
) -> Subject:
    """A nest that is refused gets a second try, with more read on the host and left to the launch.
    Others do not, as that could only cost them their parallel schedules.

    `rebases` is false where the arrays have no addresses on the host for `pointers` to keep.
    """
    structure.check(construct)
    try:
        return _analyze(code, construct, function, rebases, ventures=False)
    except CompileError:
        return _analyze(code, construct, function, rebases, ventures=True)


def _analyze(
    code: DeviceCode, construct: tree.Construct, function: str, rebases: bool, ventures: bool
) -> Subject:
    body = only_statement(construct.body)
    if not isinstance(body, tree.Loop):
        raise CompileError("a 'for' loop must follow '#pragma tile'", construct.at)
    construct = _without_mapped_sizes(construct, body)
    listed = {
        items.named_variable(item)
        for clause in construct.clauses
        if clause.name != "depend"
        for item in clause.items
    }
    wraps_signed = code.unit.settings.wrapping_signed
    body = countdowns.normalize(inlining.inline_calls(code, body), wraps_signed)
    body, members = inlining.hoist_members(body, listed | set(code.globals), ventures)
    if ventures:
        body, quotients = inlining.hoist_quotients(
            body, Variables(code, construct, body).is_constant
        )
        members |= quotients
    body = body if wraps_signed else widening.widen_subscripts(body)
    variables = Variables(code, construct, body)
    nest = reading.read(code, body, variables, ventures)
    body, distances = pointers.rebase(nest) if rebases else (body, {})
    if distances:
        members |= distances
        variables = Variables(code, construct, body)
        nest = reading.read(code, body, variables, ventures)
    unknown = [c for c in variables.counters if not counters.final_values(nest, variables, [c])]
    known = [counter for counter in variables.counters if counter not in unknown]
    final = [counters.final_values(nest, variables, known) or tree.Block([])]
    for counter in unknown:
        if construct.clause("nowait"):
            raise counters.unknown_final_value(counter, nest)
        record = records.Record.of(nest, counter, f"__omp2ptx_last{len(members)}")
        members[record.variable] = record.initial
        body = record.kept_in(body)
        construct = replace(construct, clauses=[*construct.clauses, record.clause])
        final.append(record.restored)
    if unknown:
        variables = Variables(code, construct, body)
        nest = reading.read(code, body, variables, ventures)
    for access in nest.accesses:
        if any(len(piece.indices) > MAX_INDICES for piece in access.offsets or ()):
            access.offsets = None
    vouched = loops.collapse_depth(construct) if construct.clause("collapse") else 0
    found = parallelism.analyze(nest, variables, vouched)
    nest.doubts = [doubt for doubt in nest.doubts if _matters(doubt, nest, found)] + found.doubts
    _check_sections(nest, construct)
    return Subject(code, construct, function, nest, variables, found, members, tree.Block(final))


def _without_mapped_sizes(construct: tree.Construct, body: tree.Loop) -> tree.Construct:
    """An integer that the nest only reads passes by value even if it is listed, as in `map(to: n)`,
    since the launch has to know bounds and strides."""
    changed = escaping_variables(body).union(written_variables(body))

    def is_size(item: tree.Item) -> bool:
        is_integer = isinstance(item.base.type, types.Integer)
        return is_integer and item.variable is not None and item.variable not in changed

    clauses = [
        replace(clause, items=[item for item in clause.items if not is_size(item)])
        if clause.name == "map"
        else clause
        for clause in construct.clauses
    ]
    return replace(construct, clauses=clauses)


def _matters(doubt: Doubt, nest: Nest, found: Parallelism) -> bool:
    """Not if it is about a loop that only computes, and that each thread runs as it is written."""
    inside = [loop for loop in nest.loops if doubt.loop in loop.ancestry]
    is_shared = any(loop.index in found.axes or loop in found.splits for loop in inside)
    return not doubt.loop or is_shared or any(a.loop in inside for a in nest.shared_accesses)


def _check_sections(nest: Nest, construct: tree.Construct) -> None:
    stray = next(
        (a for a in nest.accesses if not a.array and not isinstance(a.node, tree.Call)), None
    )
    for access in nest.accesses:
        array = access.array
        if not array or array.home is not Home.DERIVED:
            continue
        if not (array.is_declared or access.is_derivable or _is_repeat(access, nest)):
            raise _underivable(access, array.name, nest.is_written(array), construct)
        if stray and access.reads and isinstance(access.node.type, types.Pointer):
            # The device would follow host addresses.
            rows = f"{array.name}[0:rows]" if isinstance(access.node, tree.Deref) else access.text
            raise _underivable(stray, rows, stray.writes, construct)
    for array in sorted(nest.untracked, key=lambda array: array.name):
        if stray and array.home is Home.DERIVED:
            raise _underivable(stray, array.name, stray.writes or nest.is_written(array), construct)


def _is_repeat(access: Access, nest: Nest) -> bool:
    """Whether each iteration of its loop reaches the same element anyway, as a test may."""
    return access.offset is not None and any(
        (other.array, other.loop, other.size) == (access.array, access.loop, access.size)
        and other.is_derivable
        and not other.guarded
        and {p.value for p in other.offsets or ()} == {p.value for p in access.offsets or ()}
        for other in nest.accesses
    )


def _underivable(
    access: Access, name: str, is_written: bool, construct: tree.Construct
) -> CompileError:
    clause = f"map({'tofrom' if is_written else 'to'}: {name}[0:length])"
    message = f"cannot derive which part of '{name}' is used by '{access.text}'; add '{clause}'"
    hint = note(
        "'length' is its number of elements; if it is already on the device, 0 will do",
        construct.at,
    )
    return CompileError(message, access.node.at or construct.at, [hint])
