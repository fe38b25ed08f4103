"""Works around a fault of LLVM 22's straight-line strength reduction.

That pass takes `a[sext(y)]` to lie `sext(y - x)` elements after `a[sext(x)]`, even if the narrow
difference wraps around, as in `a[(signed char)(x + 1)]`. It runs inside the code generator, and
looks only through a `sext` instruction. So each is spelt as two shifts, which instruction selection
joins again. Turning the pass off instead makes stencils up to a third longer.
"""

from __future__ import annotations

import re

_NAME = r'%(?:[-\w.$]+|"[^"]*")'
_EXTENSION = re.compile(rf"^  ({_NAME}) = sext i(\d+) ({_NAME}) to i64(.*)", re.MULTILINE)


def hide_extensions(module: str) -> str:
    return _EXTENSION.sub(_as_shifts, module)


def _as_shifts(extension: re.Match[str]) -> str:
    name, bits, operand, rest = extension.groups()
    own, shift = f"%extension.{extension.start()}", 64 - int(bits)
    return (
        f"  {own}.low = zext i{bits} {operand} to i64{rest}\n"
        f"  {own}.high = shl i64 {own}.low, {shift}{rest}\n"
        f"  {name} = ashr i64 {own}.high, {shift}{rest}"
    )
