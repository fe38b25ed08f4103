"""The choices that change what the compiler makes of a translation unit."""

from __future__ import annotations

from dataclasses import dataclass, field

# The warnings, by the name that -W, -Wno- and -Werror= take.
WARNINGS = {
    "offload-lost-write": "a scalar that a region writes, and the host then reads, is not mapped",
    "offload-serial": "a region with a long loop is left on one thread or one team",
    "offload-unmapped-member": "a region follows a pointer member that nothing maps",
    "offload-unsized-section": "p[:], or a bare pointer in an update, has no length",
    "omp-error": "an 'error' directive with severity(warning)",
    "tile-hint": "a tuning clause of '#pragma tile' cannot be followed for its nest",
}


@dataclass(frozen=True)
class Settings:
    """The defaults are those of a command line with no flags."""

    fast_math: bool = False  # -ffast-math, -Ofast
    contract: bool = True  # -ffp-contract=off clears it
    wrapping_signed: bool = False  # -fwrapv, -fno-strict-overflow
    short_enums: bool = False  # -fshort-enums
    common_globals: bool = False  # -fcommon
    architectures: tuple[str, ...] = ()  # --offload-arch
    # -g: the folder that relative paths start from. It changes no code, and so no key of tuning.
    debug_folder: str | None = field(default=None, repr=False)
