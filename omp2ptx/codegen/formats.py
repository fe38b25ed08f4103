"""Finds the calls of `printf` that the driver's own `vprintf` can do, which is far less code.

It knows fewer conversions than C has, and does not count characters. Any other call goes to the
device library's `printf`.

    printf("%zu%% %hhd", n, c)   ->   vprintf("%llu%c %d", n, '%', (int)(signed char)c)
"""

from __future__ import annotations

import re

from omp2ptx.frontend import operators, tree, types
from omp2ptx.offload.device_code import DeviceCode

_MOST_ARGUMENTS = 32
_CONVERSION = re.compile(rb"%([-+ #0]*\d*(?:\.\d+)?)(hh|ll|[hljzt]?)(.?)", re.DOTALL)
_INTEGER_WIDTHS = {b"hh": 1, b"h": 2, b"": 4}


def for_driver(code: DeviceCode, call: tree.Call) -> tuple[bytes, list[tree.Expr]] | None:
    """The format and the arguments to pass instead, for a call whose result is not used."""
    match call:
        case tree.Call(
            callee=tree.FunctionName(function=tree.Function(name="printf") as function),
            arguments=[first, *given],
        ) if code.in_library(function) and (text := _literal(first)) is not None:
            return _rewrite(text, given)
    return None


def _literal(node: tree.Expr) -> bytes | None:
    while isinstance(node, tree.Convert | tree.AddressOf):
        node = node.operand
    return node.data.partition(b"\0")[0] if isinstance(node, tree.String) else None


def _rewrite(text: bytes, given: list[tree.Expr]) -> tuple[bytes, list[tree.Expr]] | None:
    pieces, arguments, end = [], [], 0
    remaining = iter(given)
    for conversion in _CONVERSION.finditer(text):
        options, size, letter = conversion.groups()
        if conversion[0] == b"%%":
            argument: tree.Expr | None = tree.Constant(types.INT, ord("%"))
            letter = b"c"
        elif argument := next(remaining, None):
            argument = _converted(argument, options, size, letter)
        if argument is None:
            return None
        size = (
            b"ll" if isinstance(argument.type, types.Integer) and argument.type.width > 4 else b""
        )
        pieces += [text[end : conversion.start()], b"%", options, size, letter]
        arguments.append(argument)
        end = conversion.end()
    if next(remaining, None) or len(arguments) > _MOST_ARGUMENTS:
        return None
    return b"".join([*pieces, text[end:], b"\0"]), arguments


def _converted(argument: tree.Expr, options: bytes, size: bytes, letter: bytes) -> tree.Expr | None:
    """The argument in the type that the conversion reads; None if the driver lacks that one."""
    is_pointer = isinstance(argument.type, types.Pointer)
    is_word = is_pointer or isinstance(argument.type, types.Integer)
    if not letter:
        return None
    if is_word and (letter in b"diouxX" or size + letter == b"c"):
        type_ = types.integer_of(_INTEGER_WIDTHS.get(size, 8), signed=letter in b"dic")
        return operators.promote(tree.Convert(type_, argument))
    if letter in b"eEfgGaA" and size in (b"", b"l") and argument.type == types.DOUBLE:
        return argument
    # With a precision, a string need not end.
    return (
        argument if is_pointer and size + letter in (b"s", b"p") and b"." not in options else None
    )
