"""Works around a fault of LLVM 22's straight-line strength reduction.

That pass takes `a[sext(x + 1)]` for the element after `a[sext(x)]` even if the sum may wrap around,
as in `a[(signed char)(x + 1)]`. It runs inside the code generator, and looks only through a `sext`
instruction. So such an extension is spelt as two shifts, which instruction selection joins again.

An `int` can only suffer if the two indices are 2^31 apart. It is respelt where a large constant
makes them so, as in `a[x ^ INT_MIN]`. Other sums look like the steps of unrolled loops, which the
pass shortens.
"""

from __future__ import annotations

import re

_NAME = r"%[-\w.$]+"
_EXTENSION = re.compile(rf"^  ({_NAME}) = sext i(8|16|32) ({_NAME}) to i64(.*)", re.MULTILINE)
_ARITHMETIC = re.compile(
    rf"^  ({_NAME}) = (?:add|sub|or|xor|mul|shl) [a-z ]*i32 (\S+), ([^\s,]+)", re.MULTILINE
)
_INDEX = re.compile(rf"getelementptr .*, i64 ({_NAME})")
_LARGE = 1 << 24


def hide_extensions(module: str) -> str:
    return "\ndefine ".join(map(_in_function, module.split("\ndefine ")))


def _in_function(text: str) -> str:
    indices, far = set(_INDEX.findall(text)), _far_values(text)

    def spelt(extension: re.Match[str]) -> str:
        name, bits, operand, rest = extension.groups()
        if name not in indices or (bits == "32" and operand not in far):
            return extension[0]
        own, shift = f"%extension.{name[1:]}", 64 - int(bits)
        return (
            f"  {own}.low = zext i{bits} {operand} to i64{rest}\n"
            f"  {own}.high = shl i64 {own}.low, {shift}{rest}\n"
            f"  {name} = ashr i64 {own}.high, {shift}{rest}"
        )

    return _EXTENSION.sub(spelt, text)


def _far_values(text: str) -> set[str]:
    """The results of 32-bit arithmetic that a large constant has gone into."""
    users: dict[str, list[str]] = {}
    for name, *operands in _ARITHMETIC.findall(text):
        for operand in operands:
            users.setdefault(operand, []).append(name)
    waiting = [each for each in users if each.lstrip("-").isdigit() and abs(int(each)) >= _LARGE]
    found: set[str] = set()
    while waiting:
        new = set(users.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
