"""Translates a unit's kernels, and whatever they reach, into one LLVM module."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from omp2ptx.codegen import calls, functions, ir
from omp2ptx.codegen.debug import Metadata
from omp2ptx.codegen.device_unit import Facts, Use
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.codegen.statics import Statics
from omp2ptx.diagnostics import CompileError, Diagnostic, note
from omp2ptx.families import EVERY_FAMILY
from omp2ptx.frontend import printer, tree
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.traversal import base_pointer
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Routine


class _Site(NamedTuple):
    """A place in a function."""

    symbol: str
    routine: Routine
    at: Location | None


def generate(code: DeviceCode) -> tuple[str, Facts]:
    module = Module(code)
    for symbol, kernel in code.kernels.items():
        module.facts.exported.append(symbol)
        if kernel.families != EVERY_FAMILY:
            module.facts.families[symbol] = kernel.families.value
        module.define(symbol, kernel, "")
    module.drain(required=True)

    # What no region here reaches is refused only if the link step finds that another does.
    for function in code.exported_functions:
        module.function(function, None)
    for variable, declared in code.globals.items():
        if variable.defined or declared.by_reference:
            module.statics.address(variable, None)
            module.facts.exported.append(declared.symbol)
    for function, holder in code.indirect_functions.items():
        module.function(function, None)
        module.statics.pointer_for_runtime(holder)
        module.facts.indirect[holder] = code.symbols.of(function)
        module.facts.exported.append(holder)
    module.drain(required=False)
    return module.text(), module.facts


class Module:
    def __init__(self, code: DeviceCode) -> None:
        self.code = code
        self.settings = code.unit.settings
        self.has_halves = "_Float16" in code.unit.source.text
        self.facts = Facts(debug=self.settings.debug_folder is not None)
        self.metadata = Metadata(code.unit.source.path, self.settings.debug_folder)
        self.statics = Statics(self)
        # Infinities and NaNs keep their meaning under -ffast-math: reductions start from them.
        fast = "reassoc nsz arcp afn " * self.settings.fast_math
        self.float_flags = fast + "contract" * self.settings.contract
        self._definitions: dict[str, str] = {}
        self._declarations: dict[str, str] = {}
        self._structs: dict[str, str] = {}  # by their members
        self._waiting: deque[tree.Function] = deque()
        self._first_uses: dict[str, _Site | None] = {}
        self._users: dict[str, tuple[str, dict[str, _Site]]] = {}  # symbol to C name and users

    def declare(self, symbol: str, result: str, parameters: list[str]) -> None:
        if symbol not in self._declarations:
            listed = ", ".join(parameters)
            self._declarations[symbol] = f"declare {result} @{ir.quote(symbol)}({listed})"

    def struct(self, members: list[str]) -> str:
        """By a name: with hundreds of members, spelling it out would be most of the text."""
        return self._structs.setdefault(", ".join(members), f"%struct.{len(self._structs)}")

    def function(self, function: tree.Function, user: Frame | None) -> Value:
        """A function's address. Its definition is translated later."""
        symbol = self.code.symbols.of(function)
        self.code.check_callable(function)
        if symbol not in self._first_uses:
            try:
                self.declare(symbol, *calls.signature(function.type))
            except CompileError:  # a call, or the definition, reports the type in its place
                self.declare(symbol, "void", [])
            self._first_uses[symbol] = _Site(user.symbol, user.routine, user.at) if user else None
            if function.definition or function in self.code.outlined:
                self._waiting.append(function)
        if user and not self.code.in_library(function) and function not in self.code.outlined:
            self.note_use(symbol, function.name, user)
        return Value("ptr", f"@{ir.quote(symbol)}")

    def note_use(self, symbol: str, name: str, user: Frame) -> None:
        users = self._users.setdefault(symbol, (name, {}))[1]
        users.setdefault(user.symbol, _Site(user.symbol, user.routine, user.at))

    def note_dereference(self, node: tree.Deref, frame: Frame) -> None:
        """Lets the simulator name a pointer that was loaded from memory and never mapped."""
        pointer = base_pointer(node.pointer)
        if frame.subprogram and node.at and isinstance(pointer, tree.Member | tree.Deref):
            file = self.metadata.file_name(node.at.file)
            self.facts.pointers.append((file, node.at.line, printer.spell(pointer)))

    def define(self, symbol: str, routine: Routine, linkage: str) -> None:
        at = routine.at
        subprogram = self.metadata.subprogram(routine.name, symbol, at) if at else None
        frame = Frame(self, routine, symbol, subprogram)
        frame.locate(routine.at)
        try:
            self._definitions[symbol] = functions.define(frame, linkage)
        except CompileError as error:
            error.where = error.where or frame.at
            if routine.is_kernel:
                error.notes.append(note(f"in {routine.description}", routine.at))
            raise

    def drain(self, required: bool) -> None:
        while self._waiting:
            function = self._waiting.popleft()
            symbol = self.code.symbols.of(function)
            try:
                self.define(symbol, self.code.routine(function), self._linkage(function))
            except CompileError as error:
                error.notes += self._call_chain(symbol, function.name)
                if required:
                    raise
                self.facts.refused[symbol] = str(error)

    def text(self) -> str:
        self.facts.pointers = list(dict.fromkeys(self.facts.pointers))
        for symbol, (name, users) in self._users.items():
            if symbol not in self._definitions:
                self.facts.uses[symbol] = [
                    Use(name, site.symbol, site.routine.description, site.at.position())
                    for site in users.values()
                    if site.at
                ]
        declarations = [
            text for symbol, text in self._declarations.items() if symbol not in self._definitions
        ]
        head = [f'target datalayout = "{ir.DATA_LAYOUT}"', f'target triple = "{ir.TRIPLE}"']
        head += [f"{name} = type {{ {members} }}" for members, name in self._structs.items()]
        parts = [*head, *self.statics.definitions, *declarations, *self._definitions.values()]
        return "\n".join([*parts, self.metadata.text(), ""])

    def _linkage(self, function: tree.Function) -> str:
        if function in self.code.indirect_functions and not function.external:
            return ""  # the link step refers to it
        if self.code.in_library(function):
            return "linkonce_odr"
        if not function.external:
            return "internal"
        if "inline" in function.attributes:
            return "linkonce_odr"
        return "weak_odr" if "weak" in function.attributes else ""

    def _call_chain(self, symbol: str, name: str) -> list[Diagnostic]:
        chain = []
        while user := self._first_uses.get(symbol):
            symbol = user.symbol
            if user.routine.name != name:
                chain.append(note(f"'{name}' is called from {user.routine.description}", user.at))
            name = user.routine.name
        return chain
