"""Generations of GPUs, as far as they need kernels of their own."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Flag


class Family(Flag):
    """The runtime's OMP2PTX_FAMILY_* flags. Code for any other architecture from sm_80 on counts
    as Ampere's."""

    TURING = 1
    AMPERE = 2
    HOPPER = 4
    BLACKWELL = 8


EVERY_FAMILY = ~Family(0)

# The architecture of each one's PTX.
TARGETS = {
    Family.TURING: "sm_75",
    Family.AMPERE: "sm_80",
    Family.HOPPER: "sm_90a",
    Family.BLACKWELL: "sm_100a",
}
# The shared memory that a block can ask for, on every GPU of each.
SHARED_BYTES = {
    Family.TURING: 64 << 10,
    Family.AMPERE: 99 << 10,
    Family.HOPPER: 227 << 10,
    Family.BLACKWELL: 227 << 10,
}
USUAL = Family.TURING | Family.AMPERE | Family.HOPPER  # Blackwell's kernels must be asked for


def family_of(architecture: str) -> Family:
    named = {target: family for family, target in TARGETS.items()} | {"sm_90": Family.HOPPER}
    return named.get(architecture, Family.AMPERE)


def served_by(architectures: Sequence[str]) -> dict[Family, Family]:
    """The families to write kernels for, the newest first, each with all that will use them: the
    link step may be asked for more architectures than the compilation was."""
    own = {Family.TURING, *(map(family_of, architectures) if architectures else USUAL)}
    stand_in = Family.AMPERE if Family.AMPERE in own else Family.TURING
    served = {family: family for family in reversed(Family) if family in own}
    for family in set(Family) - own:
        served[stand_in] |= family
    return served
