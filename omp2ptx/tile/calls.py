"""What a call that stays a call may do to memory."""

from __future__ import annotations

from dataclasses import dataclass, field

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.traversal import root_variable, walk
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import Effect

# The library's functions whose calls must keep their order.
_ORDERED = frozenset(("printf", "puts", "putchar", "vprintf"))
_COUNTED = ("memcpy", "memmove", "memset")  # the last argument is how many bytes
# Those that store one value through each pointer that they are given.
_ONE_ELEMENT = frozenset(
    name + suffix for name in ("sincos", "modf", "frexp", "remquo") for suffix in ("", "f")
)


@dataclass
class Reach:
    reads: bool = False  # through its pointer arguments
    writes: bool = False
    only_read: set[int] = field(default_factory=set)  # by the argument's position
    element_sizes: dict[int, int | None] = field(default_factory=dict)
    reads_globals: bool = False
    is_unbounded: bool = False  # it may do so to any memory at all


def library_name(code: DeviceCode, call: tree.Call | tree.Primitive) -> str | None:
    callee = call.callee if isinstance(call, tree.Call) else None
    if isinstance(callee, tree.FunctionName) and code.in_library(callee.function):
        return callee.function.name
    return None


def reach(code: DeviceCode, call: tree.Call | tree.Primitive) -> Reach:
    targets = {
        position: argument.type.target
        for position, argument in enumerate(call.arguments)
        if isinstance(argument.type, types.Pointer)
    }
    constant = {position for position, target in targets.items() if types.is_const(target)}
    name = library_name(code, call)
    if isinstance(call, tree.Primitive) or name in _COUNTED:
        size = constants.evaluate(call.arguments[2]) if len(call.arguments) == 3 else None
        return Reach(
            True, True, {1}, dict.fromkeys(targets, size if isinstance(size, int) else None)
        )
    if name:
        sizes = {position: target.size for position, target in targets.items()}
        return Reach(
            True, True, constant, sizes if name in _ONE_ELEMENT else {}, False, name in _ORDERED
        )

    anything = Reach(True, True, constant, is_unbounded=True)
    if not isinstance(call.callee, tree.FunctionName):
        return anything
    summary = code.analysis.of(call.callee)
    result = Reach(reads=True, is_unbounded=Effect.HIDDEN_POINTERS in summary.effects)
    result.reads_globals = not all(types.is_const(variable.type) for variable in summary.statics)
    for function in summary.callees:
        if code.in_library(function):
            if function.name in _ORDERED:
                return anything
            continue
        try:
            code.check_callable(function)
            if not function.definition:
                return anything
            nodes = list(walk(function.definition().body))
        except CompileError:  # reported, with its call chain, when the function is translated
            continue
        for node in nodes:
            if isinstance(node, tree.Assign | tree.Update):
                root = root_variable(node.target)
                if root and root.storage is not tree.Storage.AUTOMATIC:
                    return anything
                result.writes |= root is None
            elif isinstance(node, tree.Call | tree.Primitive | tree.Atomic):
                hidden = not isinstance(node, tree.Call) or library_name(code, node)
                given = [node.pointer] if isinstance(node, tree.Atomic) else node.arguments
                result.writes |= bool(hidden) and any(types.holds_pointer(a.type) for a in given)
                if isinstance(node, tree.Call) and not isinstance(node.callee, tree.FunctionName):
                    return anything
    result.is_unbounded |= result.writes and result.reads_globals
    result.only_read = constant
    return result
