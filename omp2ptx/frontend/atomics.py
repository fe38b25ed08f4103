"""C's atomic objects, and gcc's `__atomic` and `__sync` builtins, as `Atomic` nodes."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import binary, convert, deref, temporary
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.tree import Expr

_ORDERS = ("relaxed", "acquire", "acquire", "release", "acq_rel", "seq_cst")
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^", "nand": "~&"}
# The builtins that take values by address, and how many addresses each takes.
_BY_ADDRESS = {
    **dict.fromkeys(("__atomic_load", "__atomic_store"), 2),
    **dict.fromkeys(("__atomic_exchange", "__atomic_compare_exchange"), 3),
}
_FETCH = re.compile(r"__(atomic|sync)_(?:fetch(?:_and)?_(\w+)|(\w+?)(?:_and)?_fetch)")


def modify(
    pointer: Expr, change: Callable[[Expr], operators.Operand], order: str, at: Location | None
) -> tree.Atomic:
    """Replaces `*pointer` by `change` of it, and gives the old value."""
    type_ = types.unqualified(deref(pointer, at).type)
    if not types.is_scalar(type_):
        raise CompileError(f"this operation cannot be atomic on '{type_}'", at)
    old = tree.Variable("old", type_)
    new = convert(change(operators.lvalue(old)), type_)
    return tree.Atomic(type_, pointer, old, new, order, at=at)


def fence(order: str, at: Location | None = None) -> Expr:
    return tree.Primitive(types.VOID, f"fence {order}", [], at=at)


def lower_update(node: Expr) -> Expr:
    """`x += y` on an `_Atomic` object is one operation."""
    if not (isinstance(node, tree.Update) and "_Atomic" in node.target.type.qualifiers):
        return node
    check_plain_access(node.type, node.at)
    operand = node.operand
    if isinstance(node.common, types.Integer) and node.op in "+-&|^" and node.type != types.BOOL:
        operand = convert(operand, node.type)  # the same result, from one instruction
    pointer = operators.address_of(node.target)
    return _fetch(pointer, node.op, operand, "seq_cst", node.postfix, node.at)


def check_plain_access(type_: types.Type, at: Location | None) -> None:
    """The builtins treat such an object as an integer; an operator has no way to."""
    if isinstance(type_, types.Complex | types.Record):
        raise CompileError(
            f"in device code an atomic '{types.unqualified(type_)}' needs the functions of "
            "<stdatomic.h>",
            at,
        )


def builtin(name: str, arguments: list[Expr], at: Location) -> Expr | None:
    if not name.startswith(("__atomic_", "__sync_")):
        return None
    try:
        return _builtin(name, [operators.value(argument) for argument in arguments], at)
    except IndexError:
        raise CompileError(f"too few arguments to '{name}'", at) from None


def _builtin(name: str, arguments: list[Expr], at: Location) -> Expr | None:
    def order(index: int) -> str:
        value = None if name.startswith("__sync") else constants.evaluate(arguments[index])
        return _ORDERS[value] if isinstance(value, int) and 0 <= value < len(_ORDERS) else "seq_cst"

    if (match := _FETCH.fullmatch(name)) and (op := _OPERATORS.get(match[2] or match[3])):
        pointer, type_ = arguments[0], types.unqualified(deref(arguments[0]).type)
        if isinstance(type_, types.Pointer):  # gcc counts in bytes
            pointer = convert(pointer, types.Pointer(types.SIZE))
        amount = convert(arguments[1], deref(pointer).type)
        return convert(_fetch(pointer, op, amount, order(2), match[2] is not None, at), type_)
    if name in _BY_ADDRESS:
        count = _BY_ADDRESS[name]
        arguments[:count] = _as_integers(arguments[:count], at)
    match name.removeprefix("__atomic_").removeprefix("__sync_"):
        case "thread_fence" | "signal_fence" | "synchronize":
            return fence(order(0), at)
        case "always_lock_free" | "is_lock_free":
            return convert(binary("<=", arguments[0], 8), types.BOOL)
        case "load_n":
            return modify(arguments[0], lambda old: old, order(1), at)
        case "load":
            loaded = modify(arguments[0], lambda old: old, order(2), at)
            return operators.assign(deref(arguments[1]), loaded)
        case "exchange_n" | "store_n" | "lock_test_and_set":
            return _exchange(arguments[0], arguments[1], order(2), at)
        case "store":
            return _exchange(arguments[0], deref(arguments[1]), order(2), at)
        case "exchange":
            old = _exchange(arguments[0], deref(arguments[1]), order(3), at)
            return operators.assign(deref(arguments[2]), old)
        case "test_and_set":
            flag = convert(arguments[0], types.BYTE_POINTER)
            return convert(_exchange(flag, 1, order(1), at), types.BOOL)
        case "clear":
            return _exchange(convert(arguments[0], types.BYTE_POINTER), 0, order(1), at)
        case "lock_release":
            return _exchange(arguments[0], 0, "release", at)
        case "compare_exchange_n":
            return _compare_exchange(arguments[0], arguments[1], arguments[2], order(4), at)
        case "compare_exchange":
            return _compare_exchange(arguments[0], arguments[1], deref(arguments[2]), order(4), at)
        case "val_compare_and_swap" | "bool_compare_and_swap":
            before: list[tree.Stmt] = []
            seen = temporary(before, "expected", arguments[1], deref(arguments[0]).type)
            expected = operators.address_of(seen)
            swapped = _compare_exchange(arguments[0], expected, arguments[2], "seq_cst", at)
            if "bool" in name:
                return tree.Sequence(swapped.type, before, swapped, at=at)
            before.append(tree.Evaluate(swapped))
            return tree.Sequence(seen.type, before, operators.lvalue(seen), at=at)
    return None


def _as_integers(pointers: list[Expr], at: Location) -> list[Expr]:
    """Pointers to an atomic object and to its values, retyped unless it is a real scalar."""
    type_ = deref(pointers[0]).type
    if not isinstance(type_, types.Complex | types.Record):
        return pointers
    if type_.size not in (1, 2, 4, 8, 16):
        raise CompileError(f"a GPU has no atomic access to the {type_.size} bytes of '{type_}'", at)
    bits = types.integer_of(type_.size, signed=False)
    value = types.Pointer(replace(bits, aligned=types.unqualified(type_).alignment))
    return [convert(pointers[0], types.Pointer(bits)), *(convert(p, value) for p in pointers[1:])]


def _fetch(
    pointer: Expr, op: str, operand: Expr, order: str, gives_old: bool, at: Location | None
) -> Expr:
    before: list[tree.Stmt] = []
    amount = temporary(before, "operand", operand)

    def change(old: Expr) -> Expr:
        if op == "~&":
            return operators.unary("~", binary("&", old, amount))
        return binary(op, old, amount)

    atomic = modify(pointer, change, order, at)
    result = atomic if gives_old else convert(change(atomic), atomic.type)
    return tree.Sequence(atomic.type, before, result, at=at)


def _exchange(pointer: Expr, value: operators.Operand, order: str, at: Location) -> Expr:
    before: list[tree.Stmt] = []
    new = temporary(before, "new", value, deref(pointer).type)
    return tree.Sequence(new.type, before, modify(pointer, lambda old: new, order, at), at=at)


def _compare_exchange(
    pointer: Expr, expected: Expr, desired: Expr, order: str, at: Location
) -> Expr:
    before: list[tree.Stmt] = []
    type_ = types.unqualified(deref(pointer).type)
    where = temporary(before, "where", expected)
    wanted = temporary(before, "expected", deref(where), type_)
    new = temporary(before, "new", desired, type_)

    def same(a: operators.Operand, b: operators.Operand) -> Expr:
        if isinstance(type_, types.Floating):
            bits = types.integer_of(type_.width, False)
            a, b = (tree.Primitive(bits, "bits", [operators.value(x)]) for x in (a, b))
        return binary("==", a, b)

    def swap(old: Expr) -> Expr:
        return operators.conditional(same(old, wanted), new, old)

    seen = temporary(before, "seen", modify(pointer, swap, order, at))
    report = tree.Evaluate(operators.assign(deref(where), seen))
    before.append(tree.If(operators.unary("!", same(seen, wanted)), report))
    return tree.Sequence(types.BOOL, before, convert(same(seen, wanted), types.BOOL), at=at)
