"""What each variable is to a nest: its own, a value from outside, or memory that it shares."""

from __future__ import annotations

from omp2ptx.diagnostics import CompileError, note
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import free_variables, has_effects, walk, written_variables
from omp2ptx.offload import items
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.tile.nest import Array, Home


class Variables:
    def __init__(self, code: DeviceCode, construct: tree.Construct, nest: tree.Loop) -> None:
        self._code, self._construct = code, construct
        self._outer = free_variables(nest)
        self._written = written_variables(nest)
        self.reduced = items.named_variables(construct, "reduction")
        self.private = construct.variables("private")
        stepped = (
            variable
            for node in walk(nest)
            if isinstance(node, tree.Loop)
            for start in node.init
            for variable in written_variables(start)
            if any(
                part and variable in written_variables(part) for part in (node.condition, node.step)
            )
        )
        # Declared outside the nest, as C89 has it.
        self.counters = [
            variable
            for variable in dict.fromkeys(stepped)
            if variable in self._outer and variable not in (*self.private, *self.reduced)
        ]
        self.constants = Array(tree.Variable("constants", types.VOID), Home.PRIVATE, False)
        self._arrays: dict[tuple[tree.Variable, bool], Array] = {}

    @property
    def arrays(self) -> list[Array]:
        return [array for array in self._arrays.values() if array.is_shared]

    def is_constant(self, variable: tree.Variable) -> bool:
        """Whether it is an outer scalar, which the nest reads by value."""
        return self.storage_of(variable).home is Home.BY_VALUE and variable not in self._written

    def is_in_memory(self, variable: tree.Variable) -> bool:
        return not types.is_scalar(variable.type) or self.storage_of(variable).is_shared

    def storage_of(self, variable: tree.Variable) -> Array:
        return self._array(variable, is_pointee=False)

    def pointee_of(self, variable: tree.Variable) -> Array:
        return self._array(variable, is_pointee=True)

    def check_writable(self, array: Array, where: tree.Expr) -> None:
        if array.home is Home.BY_VALUE:
            name = array.name
            hint = (
                f"add 'reduction(+: {name})' or the like if it accumulates, "
                f"or 'private({name})' if each iteration sets it before using it"
            )
            message = f"writing the outer variable '{name}' needs 'reduction' or 'private'"
            raise CompileError(
                message, where.at or self._construct.at, [note(hint, self._construct.at)]
            )

    def _array(self, variable: tree.Variable, is_pointee: bool) -> Array:
        if (variable, is_pointee) not in self._arrays:
            sections = [
                item
                for clause in self._construct.clauses
                if clause.name == "map"
                for item in clause.items
                if items.named_variable(item) is variable
                and (bool(item.sections) or item.variable is None or not is_pointee)
                and not (item.sections and types.is_scalar(variable.type) and not is_pointee)
            ]
            is_plain = len(sections) == 1 and sections[0].variable and not has_effects(sections[0])
            home = self._home(variable, is_pointee, bool(sections))
            array = Array(variable, home, is_pointee, sections[0] if is_plain else None)
            self._arrays[variable, is_pointee] = array
        return self._arrays[variable, is_pointee]

    def _home(self, variable: tree.Variable, is_pointee: bool, is_listed: bool) -> Home:
        is_pointer = isinstance(variable.type, types.Pointer)
        is_inner = variable not in self._outer
        if (
            is_inner
            and variable.storage is not tree.Storage.AUTOMATIC
            and not types.is_const(variable.type)
        ):
            raise CompileError(
                f"the static variable '{variable.name}' must be declared outside the nest",
                variable.at,
            )
        if is_inner or variable in self.private or variable in self.counters:
            return Home.PRIVATE
        if is_pointer and not is_pointee:
            return Home.MAPPED if variable in self._code.globals else Home.BY_VALUE
        if variable in self.reduced:
            return Home.REDUCED
        if variable in self._construct.variables("is_device_ptr"):
            return Home.DEVICE
        if variable in self._code.globals:
            return Home.MAPPED
        if types.is_scalar(variable.type) and not is_pointee:
            return Home.MAPPED if is_listed else Home.BY_VALUE
        return Home.MAPPED if is_listed else Home.DERIVED
