"""Works around a fault of ptxas 13.0, and of the driver's compiler, in narrowing stores.

PTX says that `st.b8` of a wider register stores its low bits. Where a floating-point instruction
wrote the register, ptxas stores its value converted to an integer instead. LLVM writes such stores
for a misaligned float, or part of one, and makes them only as it selects instructions; so they can
be mended nowhere but in its output.
"""

from __future__ import annotations

import re

_STORE = re.compile(r"^\t(st(?!\.param)[\w.:]*\.b(8|16|32)\s+\[[^\]]*\],\s*)([^;]*);", re.MULTILINE)
_REGISTER = re.compile(r"%(rs|rd|r)\d+")
_BITS = {"rs": 16, "r": 32, "rd": 64}


def mask_sources(ptx: str) -> str:
    """`st.b8 [a], %r1` becomes `{ and.b32 low0, %r1, 255; st.b8 [a], low0; }`."""
    return _STORE.sub(_mask, ptx)


def _mask(store: re.Match[str]) -> str:
    stored = int(store[2])
    masks: list[str] = []

    def masked(register: re.Match[str]) -> str:
        bits, name = _BITS[register[1]], f"low{len(masks)}"
        if bits <= stored:
            return register[0]
        masks.append(f".reg .b{bits} {name}; and.b{bits} {name}, {register[0]}, {2**stored - 1};")
        return name

    sources = _REGISTER.sub(masked, store[3])
    return f"\t{{ {' '.join(masks)} {store[1]}{sources}; }}" if masks else store[0]
