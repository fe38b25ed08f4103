"""A nest with all that is known about it: what every schedule starts from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from omp2ptx.diagnostics import CompileError, note
from omp2ptx.frontend import operators, printer, reducers, tree, types
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.traversal import base_pointer, only_statement, walk
from omp2ptx.offload import items, loops, structure
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.tile import counters, inlining, parallelism, reading, widening
from omp2ptx.tile.nest import Access, Array, Home, Nest
from omp2ptx.tile.parallelism import Fact, Parallelism
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.variables import Variables

MAX_INDICES = 16  # OMP2PTX_MAX_INDICES
SURVEY = "__omp2ptx_nest"  # the host's `struct omp2ptx_nest`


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

    def may_not_end(self, code: tree.Stmt) -> bool:
        """Whether it has a loop that the data controls, or calls a function that has a loop."""
        counted = {loop.source.at for loop in self.nest.loops if loop.is_rectangular}
        if any(
            isinstance(n, tree.Loop) and n.condition and n.at and n.at not in counted
            for n in walk(code)
        ):
            return True
        callees = self.code.analysis.of(code).callees
        definitions = (
            f.definition() for f in callees if f.definition and not self.code.in_library(f)
        )
        return any(isinstance(n, tree.Loop | tree.Goto) for d in definitions for n in walk(d.body))

    @cached_property
    def own_variables(self) -> list[tree.Variable]:
        """Declared outside the nest, but private to each thread."""
        return [*self.variables.private, *self.variables.counters]


def analyze(code: DeviceCode, construct: tree.Construct, function: str) -> Subject:
    structure.check(construct)
    body = only_statement(construct.body)
    if not isinstance(body, tree.Loop):
        raise CompileError("a 'for' loop must follow '#pragma tile'", construct.at)
    listed = {
        items.named_variable(item)
        for clause in construct.clauses
        if clause.name != "depend"
        for item in clause.items
    }
    body, members = inlining.hoist_members(
        inlining.inline_calls(code, body), listed | set(code.globals)
    )
    body = widening.widen_subscripts(body)
    variables = Variables(code, construct, body)
    nest = reading.read(code, body, variables)
    unknown = [c for c in variables.counters if not counters.final_values(nest, variables, [c])]
    known = [counter for counter in variables.counters if counter not in unknown]
    final = [counters.final_values(nest, variables, known) or tree.Block([])]
    for counter in unknown:
        if construct.clause("nowait"):
            raise counters.unknown_final_value(counter, nest)
        name = f"__omp2ptx_last{len(members)}"
        record = tree.Variable(counter.name, types.UNSIGNED_INT128, host_value=name)
        members[record] = operators.convert(0, record.type)
        body = counters.recorded(nest, counter, body, record)
        construct = _with_maximum(code, construct, record)
        final.append(counters.restored(counter, record))
    if unknown:
        variables = Variables(code, construct, body)
        nest = reading.read(code, body, variables)
    for access in nest.accesses:
        if any(len(piece.indices) > MAX_INDICES for piece in access.offsets or ()):
            access.offsets = None
    vouched = loops.collapse_depth(construct) if construct.clause("collapse") else 0
    found = parallelism.analyze(nest, variables, vouched)
    _check_sections(nest, construct)
    return Subject(code, construct, function, nest, variables, found, members, tree.Block(final))


def _with_maximum(
    code: DeviceCode, construct: tree.Construct, variable: tree.Variable
) -> tree.Construct:
    clause = items.clause_of("reduction", [variable])
    clause.keyword, clause.reducers = (
        "max",
        [reducers.find(Checker(code.unit), "max", clause.items[0])],
    )
    return replace(construct, clauses=[*construct.clauses, clause])


def _check_sections(nest: Nest, construct: tree.Construct) -> None:
    for access in nest.accesses:
        array = access.array
        if array and array.home is Home.DERIVED and not (access.is_derivable or array.is_declared):
            direction = "tofrom" if nest.is_written(array) else "to"
            raise _underivable(
                access, array.name, f"map({direction}: {array.name}[0:length])", construct
            )
        if array is None and isinstance(access.node, tree.Deref):
            _check_rows(access, access.node, nest, construct)


def _check_rows(access: Access, node: tree.Deref, nest: Nest, construct: tree.Construct) -> None:
    """A table of row pointers that no clause maps would reach the device holding host addresses."""
    pointer = base_pointer(node.pointer)
    table = next((other.array for other in nest.accesses if other.node is pointer), None)
    if table and table.home is Home.DERIVED:
        is_row = isinstance(pointer, tree.Deref) and operators.is_lvalue(pointer)
        rows = f"{table.name}[0:rows]" if is_row else printer.spell(pointer)
        clause = f"map({'tofrom' if access.writes else 'to'}: {rows}[0:length])"
        raise _underivable(access, printer.spell(pointer), clause, construct)


def _underivable(access: Access, name: str, clause: str, construct: tree.Construct) -> CompileError:
    message = f"cannot derive which part of '{name}' is used by '{access.text}'; add '{clause}'"
    hint = note(
        "'length' is its number of elements; if it is already on the device, 0 will do",
        construct.at,
    )
    return CompileError(message, access.node.at or construct.at, [hint])
