"""Translates a PTX module to LLVM IR: its functions, and the tables that describe them."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from math import prod

from omp2ptx.sim.emitter import Translation
from omp2ptx.sim.function import translate_function
from omp2ptx.sim.interface import CALLS, constant
from omp2ptx.sim.parser import parse
from omp2ptx.sim.syntax import Function, PtxError, Variable, lay_out

_CLUSTER_DIRECTIVES = {"reqnctapercluster", "explicitcluster"}
_MAX_PARAMETER_BYTES = 32764
_ESCAPES = {byte: f"\\{byte:02x}" for byte in range(256) if not 32 <= byte < 127 or byte in b'"\\'}

Field = int | str  # a word, or a pointer


def translate(ptx: bytes, *, checked: bool = False, stepped: bool = False) -> str:
    """IR that defines `sim_module`, a struct module_entry."""
    translation = Translation(parse(ptx), checked, stepped)
    functions = [translate_function(translation, each) for each in translation.function_numbers]
    declarations = [
        f"declare {result} @{name}({', '.join(parameters)}) nounwind"
        for name, (result, parameters) in CALLS.items()
    ]
    return "\n".join([*declarations, *functions, *_Tables(translation).define(ptx)])


def _three_axes(kernel: Function, directive: str) -> list[int]:
    sizes = kernel.tuning.get(directive)
    if sizes and min(sizes) < 1:
        raise PtxError(f"the sizes in '.{directive}' must be positive", kernel.line)
    return [*sizes, 1, 1][:3] if sizes else [0, 0, 0]


class _Tables:
    def __init__(self, translation: Translation) -> None:
        self.translation = translation
        self.lines: list[str] = []
        self.relocations: list[list[Field]] = []

    def define(self, ptx: bytes) -> list[str]:
        translation, module = self.translation, self.translation.module
        variables = [self._variable(variable) for variable in module.variables]
        functions: list[list[Field]] = [
            [translation.text_pointer(function.name), f"@f{number}", 1 + len(function.parameters)]
            for function, number in translation.function_numbers.items()
        ]
        kernels = [self._kernel(each) for each in translation.function_numbers if each.is_kernel]
        fields: list[Field] = [self._bytes(ptx + b"\0"), module.capability, int(module.exact)]
        fields.append(self._bytes(translation.sites.pack(), "@sites"))
        for rows in (variables, self.relocations, functions, kernels):
            fields += [len(rows), self._words(field for row in rows for field in row)]
        self._bytes(translation.names.data, "@names")
        self._words(fields, "@sim_module", linkage="")
        return self.lines

    def _variable(self, variable: Variable) -> list[Field]:
        translation = self.translation
        name = translation.module.source_names.get(variable.name, variable.name)
        initial = self._initial_bytes(variable).rstrip(b"\0")
        return [
            translation.text_pointer(variable.name),
            translation.text_pointer(name),
            constant("SPACE", variable.space),
            variable.size,
            variable.alignment,
            int(variable.external and variable.space == "shared"),
            len(initial),
            self._bytes(initial),
        ]

    def _initial_bytes(self, variable: Variable) -> bytearray:
        numbers, data = self.translation.variable_numbers, bytearray(variable.initial)
        named = {each.name: each for each in numbers} if variable.pointers else {}
        for offset, symbol, addend in variable.pointers:
            target = named.get(symbol)
            if offset + 8 > len(data) or (target and (target.space == "shared" or target.external)):
                raise PtxError(f"'{variable.name}' cannot hold '{symbol}'", variable.line)
            if target:
                self.relocations.append([numbers[variable], offset, numbers[target]])
            else:
                try:
                    addend += self.translation.function_address(symbol)
                except PtxError as error:
                    raise PtxError(error.message, variable.line) from None
            data[offset : offset + 8] = struct.pack("<Q", addend % (1 << 64))
        return data

    def _kernel(self, kernel: Function) -> list[Field]:
        translation = self.translation
        clustering = _CLUSTER_DIRECTIVES.intersection(kernel.tuning)
        if clustering and translation.module.capability < 90:
            raise PtxError(f"'.{min(clustering)}' needs .target sm_90", kernel.line)
        offsets, size = lay_out(kernel.parameters)
        if size > _MAX_PARAMETER_BYTES:
            raise PtxError(f"a kernel's parameters have at most {_MAX_PARAMETER_BYTES} bytes")
        required = kernel.tuning.get("reqntid")
        return [
            translation.text_pointer(kernel.name),
            f"@f{translation.function_numbers[kernel]}",
            len(offsets),
            self._words(word for each, offset in offsets.items() for word in (offset, each.size)),
            self._words([*self._shared_variables(kernel), -1]),
            prod(kernel.tuning.get("maxntid") or required or [0]),
            *_three_axes(kernel, "reqntid"),
            *_three_axes(kernel, "reqnctapercluster"),
            int("explicitcluster" in kernel.tuning),
            max(kernel.tuning.get("maxnreg") or [0]),
        ]

    def _shared_variables(self, kernel: Function) -> list[int]:
        translation = self.translation
        reached: set[Variable | Function] = set()
        pending: list[Variable | Function] = [kernel]
        while pending:
            item = pending.pop()
            if item not in reached and isinstance(item, Function):
                pending += translation.uses[item]
                pending += translation.address_taken if item in translation.calls_indirectly else []
            reached.add(item)
        return [
            number
            for variable, number in translation.variable_numbers.items()
            if variable in reached and variable.space == "shared"
        ]

    def _bytes(self, data: bytes | bytearray, name: str = "") -> str:
        name = name or f"@table{len(self.lines)}"
        text = data.decode("latin-1").translate(_ESCAPES)
        self.lines.append(f'{name} = internal constant [{len(data)} x i8] c"{text}", align 8')
        return name

    def _words(self, fields: Iterable[Field], name: str = "", linkage: str = "internal") -> str:
        name = name or f"@table{len(self.lines)}"
        typed: Sequence[tuple[str, Field]] = [
            ("ptr", field) if isinstance(field, str) else ("i64", field % (1 << 64))
            for field in fields
        ]
        types = ", ".join(type for type, _ in typed)
        values = ", ".join(f"{type} {value}" for type, value in typed)
        self.lines.append(f"{name} = {linkage} constant {{{types}}} {{{values}}}")
        return name
