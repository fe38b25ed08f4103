"""Variables with static storage on the device, and their initial values.

What PTX cannot state, such as a cycle of addresses, is stored by a function that runs at load time.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from omp2ptx.codegen import ir
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.images import Image
from omp2ptx.codegen.ir import Value
from omp2ptx.diagnostics import CompileError, note
from omp2ptx.frontend import constants, read_only, tree, types
from omp2ptx.frontend.traversal import free_variables
from omp2ptx.offload.model import Routine

if TYPE_CHECKING:
    from omp2ptx.codegen.module import Module


_ANONYMOUS = "private unnamed_addr"


@dataclass
class Statics:
    module: Module
    definitions: list[str] = field(default_factory=list)
    _addresses: dict[tree.Variable | bytes, Value] = field(default_factory=dict)
    _defined: set[tree.Variable] = field(default_factory=set)
    _failures: dict[tree.Variable, CompileError] = field(default_factory=dict)

    def string(self, data: bytes) -> Value:
        if data not in self._addresses:
            symbol = self.module.code.symbols.fresh("string")
            value = f"[{len(data)} x i8] c{ir.quote(data)}"
            self._addresses[data] = self._define(symbol, _ANONYMOUS, "constant", value, 4)
        return self._addresses[data]

    def table(self, variable: tree.Variable, entries: list[tree.InitEntry]) -> Value:
        """Constant storage that stands in for a local array."""
        if variable not in self._addresses:
            symbol = self.module.code.symbols.fresh(variable.name)
            self.module.facts.variables[symbol] = variable.name
            value = Image(variable.type, entries).text({})
            address = self._define(symbol, "private", "constant", value, variable.alignment)
            self._addresses[variable] = address
        return self._addresses[variable]

    def team_storage(
        self, variable: tree.Variable, symbol: str = "", linkage: str = "internal"
    ) -> Value:
        symbol = symbol or self.module.code.symbols.fresh(variable.name)
        self.module.facts.variables[symbol] = variable.name
        value = f"[{variable.type.size} x i8] undef"
        return self._define(symbol, linkage, "global", value, variable.alignment, ir.SHARED_SPACE)

    def pointer_for_runtime(self, symbol: str) -> Value:
        return self._define(symbol, "weak", "global", "ptr null", 8)

    def address(self, variable: tree.Variable, user: Frame | None) -> tuple[Value, bool]:
        """A variable's address; or, with True, that of a pointer to it."""
        code = self.module.code
        declared = code.globals.get(variable)
        is_reference = bool(declared and declared.by_reference)
        symbol = declared.symbol if declared else code.symbols.of(variable)
        if not declared and variable not in self._addresses:
            self._check_available(variable)
        if not variable.defined and not is_reference and user:
            self.module.note_use(symbol, variable.name, user)
        if failure := self._failures.get(variable):
            raise CompileError(failure.message, failure.where)
        if variable not in self._addresses:
            self._addresses[variable] = self._create(variable, symbol, is_reference)
        return self._addresses[variable], is_reference

    def _check_available(self, variable: tree.Variable) -> None:
        assert variable.storage is not tree.Storage.AUTOMATIC, f"'{variable.name}' was not captured"
        name = variable.name
        if variable.storage is tree.Storage.THREAD_LOCAL:
            raise CompileError(f"the thread-local variable '{name}' cannot be used on a device")
        is_table = types.is_const(variable.type) and variable.initializer
        own = not variable.file_scope or variable.storage is tree.Storage.TEAM
        if own or is_table or self.module.code.in_library(variable):
            return
        if variable.at and variable.at.in_system_header:
            raise CompileError(f"'{name}' is not available in device code")
        if variable.initializer and read_only.never_changes(self.module.code.unit, variable):
            return
        hint = f"add '#pragma omp declare target({name})' after this, or pass it as an argument"
        message = f"the global '{name}' does not exist on the device"
        raise CompileError(message, None, [note(hint, variable.at)])

    def _create(self, variable: tree.Variable, symbol: str, is_reference: bool) -> Value:
        code = self.module.code
        self.module.facts.variables[symbol] = variable.name
        if variable.storage is tree.Storage.TEAM:
            shared = code.in_library(variable) or variable.external
            return self.team_storage(variable, symbol, "linkonce_odr" if shared else "internal")
        if is_reference:
            return self.pointer_for_runtime(symbol)
        if not variable.defined:
            return self._define(symbol, "external", "global", "[0 x i8]", variable.alignment)

        self._addresses[variable] = _generic(symbol, ir.GLOBAL_SPACE)
        try:
            value, is_final = self._initial_value(variable)
        except CompileError as error:
            self._failures[variable] = error
            self._define(symbol, "external", "global", "[0 x i8]", variable.alignment)
            raise
        self._defined.add(variable)
        qualifiers = types.element_of(variable.type).qualifiers & {"const", "volatile"}
        is_fixed = is_final and variable.initializer and qualifiers == {"const"}
        kind = "constant" if is_fixed else "global"
        alignment = max(variable.alignment, _least_size(variable.type))
        return self._define(symbol, self._linkage(variable), kind, value, alignment)

    def _linkage(self, variable: tree.Variable) -> str:
        if self.module.code.in_library(variable):
            return "linkonce"
        if variable not in self.module.code.globals:
            return "internal"
        tentative = self.module.settings.common_globals and not variable.initializer
        return "weak" if variable.weak or tentative else ""

    def _define(
        self,
        symbol: str,
        linkage: str,
        kind: str,
        value: str,
        alignment: int,
        space: int = ir.GLOBAL_SPACE,
    ) -> Value:
        definition = f"{linkage} addrspace({space}) {kind} {value}, align {alignment}"
        self.definitions.append(f"@{ir.quote(symbol)} = {definition}")
        return _generic(symbol, space)

    def _initial_value(self, variable: tree.Variable) -> tuple[str, bool]:
        """The value for the image, and whether that is all of it."""
        image = Image(variable.type, variable.initializer().entries if variable.initializer else [])
        image.size = max(image.size, _least_size(variable.type))
        holds_words = variable.alignment >= 8 and image.size % 8 == 0
        addresses, rest = {}, []
        for entry in image.unknown:
            is_word = holds_words and entry.offset % 8 == 0 and entry.value.type.size == 8
            if is_word and not entry.bitfield and (address := self._address_in(entry.value)):
                addresses[entry.offset] = address
            else:
                rest.append(entry)
        if rest:
            self._store_at_load_time(variable, tree.Initializer(rest))
        return image.text(addresses), not rest

    def _address_in(self, node: tree.Expr, offset: int = 0) -> Value | None:
        """An address that PTX can state: in something that is completely defined already."""
        match node:
            case tree.Convert(type=types.Pointer() | types.Integer(width=8)):
                return self._address_in(node.operand, offset)
            case tree.Offset(type=types.Pointer(target=target)):
                index = constants.evaluate(node.index)
                if isinstance(index, int) and target.size:
                    return self._address_in(node.pointer, offset + index * target.size)
            case tree.AddressOf(operand=tree.Member(base=base, field=member)):
                return self._address_in(tree.AddressOf(node.type, base), offset + member.offset)
            case tree.AddressOf(operand=tree.Deref(pointer=pointer)):
                return self._address_in(pointer, offset)
            case tree.AddressOf(operand=tree.String(data=data)) if 0 <= offset <= len(data):
                return _offset(self.string(data), offset)
            case tree.AddressOf(operand=tree.FunctionName(function=function)) if offset == 0:
                with _located(node):
                    return self.module.function(function, None)
            case tree.AddressOf(operand=tree.Name(variable=variable)) if 0 <= offset < 2**31:
                self._check_constant(node)
                with _located(node):
                    address = self.address(variable, None)[0]
                return _offset(address, offset) if variable in self._defined else None
        return None

    def _check_constant(self, node: tree.Node) -> None:
        for variable, use in free_variables(node).items():
            declared = self.module.code.globals.get(variable)
            linked = declared and declared.by_reference
            if (linked or variable.storage is not tree.Storage.STATIC) and variable.value is None:
                message = f"'{variable.name}' has no fixed address on the device to start from"
                raise CompileError(message, use.at)

    def _store_at_load_time(self, variable: tree.Variable, initializer: tree.Initializer) -> None:
        self._check_constant(initializer)
        symbol = self.module.code.symbols.fresh(f"initialize_{variable.name}")
        description = f"the initialiser of '{variable.name}'"
        body = tree.Declare(variable, initializer)
        self.module.define(symbol, Routine(symbol, description, variable.at, [], body), "")
        self.module.facts.initializers.append(symbol)


@contextmanager
def _located(node: tree.Node) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        error.where = error.where or node.at
        raise


def _least_size(type_: types.Type) -> int:
    """A narrow atomic swaps the whole word around it. compute-sanitizer wants all that to exist."""
    return 4 if "_Atomic" in type_.qualifiers else 1


def _generic(symbol: str, space: int) -> Value:
    return Value("ptr", f"addrspacecast (ptr addrspace({space}) @{ir.quote(symbol)} to ptr)")


def _offset(address: Value, offset: int) -> Value:
    return Value("ptr", f"getelementptr (i8, {address}, i64 {offset})") if offset else address
