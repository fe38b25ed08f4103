"""All that one translation unit contributes to the device: kernels, functions and globals."""

from __future__ import annotations

from dataclasses import dataclass

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import escaping_variables, walk
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload import leaves, lowering, structure, team_kernel
from omp2ptx.offload.context import Context
from omp2ptx.offload.effects import Analysis, Effect
from omp2ptx.offload.model import Routine
from omp2ptx.offload.symbols import Symbols

_ADVICE = {
    "fprintf": "use 'printf'",
    "exit": "use 'assert' or 'abort'",
    **dict.fromkeys(("rand", "random", "drand48"), "use a generator with a state for each thread"),
}


@dataclass(frozen=True)
class DeviceGlobal:
    """A `declare target` variable. With `by_reference` the device holds only a pointer to it."""

    symbol: str
    is_link: bool
    by_reference: bool
    is_local: bool  # the device's copy does not stand for the host's


class DeviceCode:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.symbols = Symbols(unit)
        self.analysis = Analysis(unit)
        self.kernels: dict[str, Routine] = {}
        self.outlined: dict[tree.Function, Routine] = {}
        self.globals: dict[tree.Variable, DeviceGlobal] = {}
        self.exported_functions: list[tree.Function] = []  # that other units may call
        self.indirect_functions: dict[
            tree.Function, str
        ] = {}  # with the holder of the host address
        self.unified_memory = bool(
            unit.directives.requirements.keys() & {"unified_shared_memory", "self_maps"}
        )
        self.critical_locks: dict[str, tree.Variable] = {}
        for name in unit.directives.declared:
            self._declare(name)

    @property
    def is_empty(self) -> bool:
        return not (
            self.kernels or self.globals or self.exported_functions or self.indirect_functions
        )

    def may_run(self, function: str) -> bool:
        """Known once the regions are planned."""
        return function in self.unit.directives.declared or self.analysis.has_met(function)

    def lower(self, context: Context, statement: tree.Stmt) -> tree.Stmt:
        """For the lowerings of single constructs, which cannot import what imports them."""
        return lowering.lower(context, statement)

    def library_function(self, name: str) -> tree.Function:
        function = self.unit.library_function(name)
        assert function, f"the device library lacks '{name}'"
        return function

    def call(self, name: str, *arguments: operators.Operand) -> tree.Expr:
        """Of the device library's `__omp2ptx_NAME`."""
        return operators.call(self.library_function(f"__omp2ptx_{name}"), list(arguments))

    def in_library(self, symbol: tree.Variable | tree.Function) -> bool:
        """Whether every unit has the same definition of it, of which the link step keeps one."""
        return (
            bool(symbol.at and symbol.at.source is not self.unit.source)
            or symbol in self.critical_locks.values()
        )

    def critical_lock(self, name: str) -> tree.Variable:
        lock = tree.Variable(
            f"__omp2ptx_critical_{name}", types.UNSIGNED, None, tree.Storage.STATIC, external=True
        )
        return self.critical_locks.setdefault(name, lock)

    def check_callable(self, function: tree.Function) -> None:
        declared = self.unit.directives.declared.get(function.name)
        if declared and declared.device_type == "host" and not self.in_library(function):
            raise CompileError(
                f"'{function.name}' is declared with device_type(host), so a device cannot call it"
            )
        if function.at and function.at.in_system_header and not function.definition:
            advice = f"; {_ADVICE[function.name]}" if function.name in _ADVICE else ""
            if types.LONG_DOUBLE in (function.type.result, *function.type.parameters):
                advice = "; a GPU has no 'long double' arithmetic"
            raise CompileError(f"'{function.name}' is not available in device code{advice}")

    def routine(self, function: tree.Function) -> Routine:
        if function in self.outlined:
            return self.outlined[function]
        assert function.definition
        definition, in_library = function.definition(), self.in_library(function)
        routine = Routine(
            function.name,
            f"'{function.name}'",
            None if in_library else function.at,
            definition.parameters,
            definition.body,
        )
        routine.result, routine.variadic = function.type.result, function.type.variadic
        routine.attributes = frozenset(function.attributes)
        if in_library:
            return routine
        structure.check(definition.body)
        constructs = [node for node in walk(definition.body) if isinstance(node, tree.Construct)]
        for construct in constructs:
            if construct.leaves[0].startswith(("target", "pragma")):
                raise CompileError(
                    f"'{' '.join(construct.leaves)}' cannot stand in a function that a device runs",
                    construct.at,
                )
        if constructs:
            context = Context(
                self,
                routine.name,
                routine.description,
                frozenset(escaping_variables(definition.body)),
            )
            routine.body = lowering.lower(context, leaves.expand(definition.body, self.analysis))
        if Effect.FORKS in self.analysis.of(definition.body).effects:
            routine.exposed = team_kernel.exposed_locals(routine.body, routine.parameters)
        return routine

    def _declare(self, name: str) -> None:
        declared, chunks = self.unit.directives.declared[name], self.unit.chunks_declaring(name)
        if not chunks:
            raise CompileError(f"'{name}' is not declared at file scope", declared.directive.at)
        if declared.device_type == "host" or all(
            self.unit.source.marker_at(chunk.start).system for chunk in chunks
        ):
            return
        symbol = self.unit.find(name)
        if isinstance(symbol, tree.Variable):
            self._add_global(symbol, declared.kind)
        elif isinstance(symbol, tree.Function) and symbol.definition:
            if symbol.external and "inline" not in symbol.attributes:
                self.exported_functions.append(symbol)
            if declared.indirect:
                self.indirect_functions[symbol] = self.symbols.of(symbol) + "$host"

    def _add_global(self, variable: tree.Variable, kind: str) -> None:
        if variable in self.globals or variable.storage is not tree.Storage.STATIC:
            return
        by_reference = kind == "link" or (
            self.unified_memory and kind != "local" and not types.is_const(variable.type)
        )
        symbol = self.symbols.of(variable) + "$link" * by_reference
        self.globals[variable] = DeviceGlobal(symbol, kind == "link", by_reference, kind == "local")
        if variable.initializer and not by_reference and types.holds_pointer(variable.type):
            for node in walk(variable.initializer()):  # what it points to is declared with it
                if isinstance(node, tree.Name) and node.variable.file_scope:
                    self._add_global(node.variable, "enter")
