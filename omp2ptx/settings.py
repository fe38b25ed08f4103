"""The choices that change what the compiler makes of a translation unit."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The defaults are those of a command line with no flags."""

    fast_math: bool = False  # -ffast-math, -Ofast
    contract: bool = True  # -ffp-contract=off clears it
    wrapping_signed: bool = False  # -fwrapv, -fno-strict-overflow
    short_enums: bool = False  # -fshort-enums
    common_globals: bool = False  # -fcommon
    architectures: tuple[str, ...] = ()  # --offload-arch
