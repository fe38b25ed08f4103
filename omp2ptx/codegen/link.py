"""Links the device code of several units into one program, optimises it, and writes its PTX."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError, TopologicalSorter

from omp2ptx.codegen import device_unit, ir, llvm, parts
from omp2ptx.codegen.device_unit import Facts
from omp2ptx.diagnostics import CompileError, Diagnostic, note
from omp2ptx.families import TARGETS, Family, family_of
from omp2ptx.resources import find_libdevice

INITIALIZER = "__omp2ptx_initialize"  # a kernel that the runtime runs when the image loads
DEVICE_FACTS = "__omp2ptx_device"
_SYSTEM_CALLS = ("vprintf", "malloc", "free", "__assertfail")

# Runs each step on its own copy of this process, and gives their results.
Fork = Callable[[Sequence[Callable[[], str]]], list[str]]


class RefusedFunctionError(CompileError):
    """Device code reaches a function that could not be compiled; the message is that error's."""

    def __str__(self) -> str:
        return "\n".join([self.message, *map(str, self.notes)])


@dataclass
class DeviceProgram:
    ptx: str
    module: llvm.ModuleRef
    uses_heap: bool
    uses_stack: bool

    @property
    def llvm(self) -> str:
        return str(self.module)


def link_device(
    units: Sequence[bytes], architecture: str = "sm_75", fork: Fork | None = None
) -> DeviceProgram:
    """With `fork`, a large program is compiled in parts, and its `module` stays unoptimised."""
    linked = LinkedUnits(units, [architecture])
    if fork and len(steps := linked.steps(architecture)) > 1:
        return linked.program(fork(steps))
    target = linked.target(architecture)
    llvm.optimize(linked.module, target)
    return linked.program([llvm.emit_ptx(linked.module.clone(), target)])


class LinkedUnits:
    """One module, with what any of the architectures needs."""

    def __init__(self, units: Sequence[bytes], architectures: Sequence[str]) -> None:
        unpacked = [device_unit.unpack(unit) for unit in units]
        self._facts = facts = [unit_facts for unit_facts, _ in unpacked]
        self._special = {s: Family(bits) for unit in facts for s, bits in unit.families.items()}
        self.module = module = llvm.parse(_glue(facts))
        for _, bitcode in unpacked:
            try:
                module.link_in(llvm.parse_bitcode(bitcode))
            except RuntimeError as error:
                raise CompileError(f"cannot link the device code: {error}".strip()) from None
        exported = set[str]().union(*map(self._exported, architectures))
        _internalize(module, exported)
        llvm.drop_unused(module, architectures[0])
        _check_defined(module, facts)
        self._kernels = parts.weigh(module)
        if any(function.name.startswith("__nv_") for function in module.functions):
            module.link_in(_libdevice())
            _internalize(module, exported)

    def target(self, architecture: str) -> str:
        return TARGETS[family_of(architecture)] if self._special else architecture

    def steps(self, architecture: str) -> list[Callable[[], str]]:
        """Each gives a part's PTX. It uses the module up, so it needs a copy of this process."""
        divided = parts.divide(self._kernels, self._exported(architecture))
        return [partial(self._compile, self.target(architecture), *e) for e in enumerate(divided)]

    def program(self, texts: Sequence[str]) -> DeviceProgram:
        """From what one architecture's steps gave."""
        ptx = parts.join(texts) if len(texts) > 1 else texts[0]
        uses_heap = bool(re.search(r"(?m)^\.extern \.func .* malloc$", ptx))
        annotated = ptx + _annotations(self._facts, ptx)
        return DeviceProgram(annotated, self.module, uses_heap, _needs_stack(ptx))

    def _exported(self, architecture: str) -> set[str]:
        family = family_of(architecture)
        others = {symbol for symbol, families in self._special.items() if family not in families}
        return {INITIALIZER, DEVICE_FACTS}.union(*(unit.exported for unit in self._facts)) - others

    def _compile(self, target: str, number: int, exported: set[str]) -> str:
        _internalize(self.module, exported)
        llvm.drop_unused(self.module, target)
        llvm.optimize(self.module, target)
        if number:
            parts.set_apart(self.module, number)
        return llvm.emit_ptx(self.module, target)


def _glue(facts: list[Facts]) -> str:
    """What only the whole program knows: its initialisers, and its `indirect` functions."""
    lines = [f'target datalayout = "{ir.DATA_LAYOUT}"', f'target triple = "{ir.TRIPLE}"']
    if initializers := [ir.quote(symbol) for unit in facts for symbol in unit.initializers]:
        lines += [f"declare void @{symbol}(i32)" for symbol in initializers]
        calls = "".join(f"call void @{symbol}(i32 0)\n" for symbol in initializers)
        lines.append(f"define ptx_kernel void @{INITIALIZER}() {{\n{calls}ret void\n}}")
    indirect = {holder: function for unit in facts for holder, function in unit.indirect.items()}
    steps = []
    for index, (holder, function) in enumerate(indirect.items()):
        lines += [
            f"@{ir.quote(holder)} = external addrspace(1) global ptr",
            f"declare void @{ir.quote(function)}()",
        ]
        steps += [
            f"%host{index} = load ptr, ptr addrspace(1) @{ir.quote(holder)}",
            f"%same{index} = icmp eq ptr %host{index}, %f0",
            f"%f{index + 1} = select i1 %same{index}, ptr @{ir.quote(function)}, ptr %f{index}",
        ]
    body = "\n".join([*steps, f"ret ptr %f{len(indirect)}"])
    return "\n".join([*lines, f"define ptr @__omp2ptx_device_function(ptr %f0) {{\n{body}\n}}"])


def _internalize(module: llvm.ModuleRef, exported: set[str]) -> None:
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and not value.name.startswith("llvm."):
            value.linkage = "external" if value.name in exported else "internal"


def _libdevice() -> llvm.ModuleRef:
    library = llvm.parse_bitcode(find_libdevice().read_bytes())
    library.triple, library.data_layout = ir.TRIPLE, ir.DATA_LAYOUT
    for function in library.functions:
        if not function.is_declaration:
            function.linkage = "linkonce_odr"  # so that only what is called comes in
    return library


def _check_defined(module: llvm.ModuleRef, facts: list[Facts]) -> None:
    values = [*module.functions, *module.global_variables]
    present = {value.name for value in values}
    for symbol in (value.name for value in values if value.is_declaration):
        if symbol.startswith(("llvm.", "__nv_")) or symbol in (*_SYSTEM_CALLS, ir.DYNAMIC_SHARED):
            continue
        uses = [use for unit in facts for use in unit.uses.get(symbol, ()) if use.user in present]
        name = uses[0].name if uses else symbol.partition("$")[0]
        where = uses[0].position if uses else None
        user = uses[0].user_name if uses else "a device variable's initialiser"
        if reason := next((unit.refused[symbol] for unit in facts if symbol in unit.refused), None):
            call = Diagnostic("note", f"'{name}' is called from {user}", where)
            raise RefusedFunctionError(reason, None, [call])
        hint = (
            "its definition needs '#pragma omp declare target', "
            "and must be linked into the same executable or library"
        )
        raise CompileError(f"undefined device symbol '{name}', used by {user}", where, [note(hint)])


def _annotations(facts: list[Facts], ptx: str) -> str:
    """Comments from which the simulator names things in the user's terms."""
    words = set(re.findall(r"[\w$]+", ptx))
    pointers = dict.fromkeys(tuple(pointer) for unit in facts for pointer in unit.pointers)
    names = {symbol: name for unit in facts for symbol, name in unit.variables.items()}
    symbols = ((word, parts.original_name(word)) for word in sorted(words) if "$" in word)
    variables = {symbol: name for symbol, name in names.items() if symbol in words}
    variables |= {word: names[symbol] for word, symbol in symbols if symbol in names}
    lines = [
        f"// omp2ptx.pointer {json.dumps(file)} {line} {json.dumps(text)}\n"
        for file, line, text in pointers
    ]
    lines += [
        f"// omp2ptx.variable {symbol} {json.dumps(name)}\n" for symbol, name in variables.items()
    ]
    return "".join(lines)


def _needs_stack(ptx: str) -> bool:
    """Whether there is recursion or an indirect call, so that the stack's depth is unknown."""
    if ".callprototype" in ptx:
        return True
    graph = {}
    for text in re.split(r"\.(?:func|entry) ", ptx)[1:]:
        if name := re.match(r"\s*(?:\([^)]*\))?\s*([\w$]+)", text):
            graph[name[1]] = re.findall(r"\bcall(?:\.uni)?\s+(?:\(\w+\),\s*)?([\w$]+)", text)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
