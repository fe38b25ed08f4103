"""The state of one function's translation: where its variables live, and where jumps go."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from omp2ptx.codegen import ir
from omp2ptx.codegen.ir import Builder, Value
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.source import Location
from omp2ptx.offload.model import Routine

if TYPE_CHECKING:
    from omp2ptx.codegen.module import Module

_SMALL_ARRAY_BYTES = 512  # a variable-length array up to this size stays off the heap


@dataclass
class Frame:
    module: Module
    routine: Routine
    symbol: str
    subprogram: str | None  # library code has no lines of its own
    out: Builder = field(default_factory=Builder)
    addresses: dict[tree.Variable, Value] = field(default_factory=dict)
    slots: dict[tree.Variable, Value] = field(default_factory=dict)  # hold a variable's address
    releases: list[Value] = field(default_factory=list)
    labels: dict[tree.Target | tree.Case, str] = field(default_factory=dict)
    break_to: list[str] = field(default_factory=list)
    continue_to: list[str] = field(default_factory=list)
    result: Value = ir.NOTHING  # the address of the value to return
    variadic: Value = ir.NULL
    at: Location | None = None

    def locate(self, at: Location | None) -> None:
        if at and at is not self.at:
            self.at = at
            if self.subprogram:
                self.out.location = self.module.metadata.location(self.subprogram, at)

    def label(self, target: tree.Target | tree.Case) -> str:
        if target not in self.labels:
            self.labels[target] = self.out.fresh("label")
        return self.labels[target]

    def address(self, variable: tree.Variable) -> Value:
        if variable in self.addresses:
            return self.addresses[variable]
        if variable in self.slots:
            return self.out.value("ptr", f"load ptr, {self.slots[variable]}")
        address, is_reference = self.module.statics.address(variable, self)
        return self.out.value("ptr", f"load ptr, {address}") if is_reference else address

    def allocate(self, variable: tree.Variable, size: Value) -> None:
        """Gives an automatic variable its storage, of `size` bytes.

        What other threads may reach cannot live on a GPU thread's stack.
        """
        fixed, alignment = variable.type.size, variable.alignment
        exposed = variable in self.routine.exposed
        self.addresses.pop(variable, None)
        if variable in self.routine.team_variables:
            self.addresses[variable] = self.module.statics.team_storage(variable)
        elif fixed is not None and not exposed:
            self.addresses[variable] = self.out.alloca(fixed, alignment)
        else:
            room = 0 if self.routine.is_kernel and exposed else fixed or _SMALL_ARRAY_BYTES
            address = self.call_library(
                "__omp2ptx_acquire",
                *(self.release_slot(), size, ir.integer(alignment)),
                *(self.out.alloca(room, alignment), ir.integer(room)),
                *(ir.integer(exposed, 32), ir.integer(fixed is not None, 32)),
            )
            self.slots[variable] = self.out.alloca(8, 8)
            self.out.do(f"store {address}, {self.slots[variable]}")

    def release_slot(self) -> Value:
        """A pointer, null at first, to storage that is given back when the function returns."""
        slot = self.out.alloca(8, 8)
        self.out.allocas.append(f"  store ptr null, {slot}")
        self.releases.append(slot)
        return slot

    def context(self) -> Value:
        if tree.CONTEXT not in self.addresses:  # a kernel that has yet to set it
            return ir.integer(0, 32)
        return self.out.value("i32", f"load i32, {self.addresses[tree.CONTEXT]}")

    def call_library(self, name: str, *arguments: Value) -> Value:
        function = self.module.code.library_function(name)
        result = ir.type_of(function.type.result)
        listed = ", ".join(map(str, [self.context(), *arguments]))
        target = self.module.function(function, self)
        return self.out.value(result, f"call {result} {target.text}({listed})")

    def intrinsic(self, result: str, name: str, *arguments: Value) -> Value:
        self.module.declare(name, result, [argument.type for argument in arguments])
        flags = self.module.float_flags if name == "llvm.sqrt.f32" else ""  # may be approximate
        listed = ", ".join(map(str, arguments))
        return self.out.value(result, f"call {flags} {result} @{name}({listed})")

    def temporary(self, type_: types.Type) -> Value:
        return self.out.alloca(type_.size or 0, max(type_.alignment, type_.natural_alignment))
