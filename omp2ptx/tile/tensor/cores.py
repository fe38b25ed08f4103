"""What each family's tensor cores multiply, and how operands reach them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

from omp2ptx.families import SHARED_BYTES, Family
from omp2ptx.frontend import types

ROW_BYTES = 128  # of a tile in shared memory, which is also how deep a step goes
ATOM_BYTES = 32  # how deep one multiplication goes


class Issuer(Enum):
    """Who multiplies, and by which instruction."""

    WARP = "mma.sync"  # from registers, into registers
    WARPGROUP = "wgmma"  # from shared memory, into registers
    THREAD = "tcgen05.mma"  # from shared memory, into tensor memory


class Copier(Enum):
    REGISTERS = "registers"
    THREADS = "cp.async"
    ENGINE = "the copy engine"


@dataclass(frozen=True)
class Part:
    """One `mma.sync` of those that make 16 x 8 sums an atom deeper, with the registers it takes."""

    shape: str
    sums: range
    left: range
    right: range


@dataclass(frozen=True)
class Cores:
    issuer: Issuer
    copier: Copier
    rate: int  # sums that a multiprocessor makes a step deeper in a cycle
    shared_bytes: int = 0
    left: str = ""  # PTX's names of the types
    right: str = ""
    size: int = 0  # of an operand
    sum: types.Type = types.FLOAT
    parts: tuple[Part, ...] = ()

    @property
    def depth(self) -> int:
        return ROW_BYTES // self.size

    @property
    def transposes(self) -> bool:
        """Whether an operand's rows may run along its parallel loop."""
        return self.size in (2, 8)

    @property
    def sum_name(self) -> str:
        return f"{'f' if isinstance(self.sum, types.Floating) else 's'}{8 * (self.sum.size or 0)}"


_FAMILIES = {
    Family.TURING: Cores(Issuer.WARP, Copier.REGISTERS, 8),
    Family.AMPERE: Cores(Issuer.WARP, Copier.THREADS, 16),
    Family.HOPPER: Cores(Issuer.WARPGROUP, Copier.ENGINE, 32),
    Family.BLACKWELL: Cores(Issuer.THREAD, Copier.ENGINE, 64),
}

# An operand's type, with its name in PTX and the type of its sums.
OPERANDS: dict[types.Type, tuple[str, types.Type]] = {
    types.HALF: ("f16", types.FLOAT),
    types.BFLOAT16: ("bf16", types.FLOAT),
    types.FLOAT: ("tf32", types.FLOAT),
    types.DOUBLE: ("f64", types.DOUBLE),
    types.SIGNED_CHAR: ("s8", types.UNSIGNED),
    types.UNSIGNED_CHAR: ("u8", types.UNSIGNED),
}


def _whole(shape: str, left: int = 4) -> tuple[Part, ...]:
    return (Part(shape, range(4), range(left), range(left // 2)),)


def _by_halves(shape: str, depths: int) -> tuple[Part, ...]:
    """Eight rows at a time."""
    return tuple(
        Part(shape, range(2 * half, 2 * half + 2), range(own, own + 1), range(depth, depth + 1))
        for depth in range(depths)
        for half in range(2)
        for own in [2 * depth + half]
    )


_EIGHT_DEEP = tuple(
    Part("m16n8k8", range(4), range(2 * k, 2 * k + 2), range(k, k + 1)) for k in (0, 1)
)
_PARTS = {
    Family.TURING: {"f16": _EIGHT_DEEP, **dict.fromkeys(("s8", "u8"), _by_halves("m8n8k16", 2))},
    Family.AMPERE: {
        **dict.fromkeys(("f16", "bf16"), _whole("m16n8k16")),
        **dict.fromkeys(("s8", "u8"), _whole("m16n8k32")),
        "tf32": _whole("m16n8k8"),
        "f64": _by_halves("m8n8k4", 1),
    },
    Family.HOPPER: {"f64": _whole("m16n8k4", 2)},
    Family.BLACKWELL: {"f64": _whole("m16n8k4", 2)},
}


def cores_for(family: Family, left: types.Type, right: types.Type) -> Cores | None:
    (name, sum_), base = OPERANDS[left], _FAMILIES[family]
    base = replace(base, shared_bytes=SHARED_BYTES[family])
    cores = replace(base, left=name, right=OPERANDS[right][0], size=left.size or 0, sum=sum_)
    if parts := _PARTS[family].get(name):
        rate = min(8, cores.rate // 4) if name == "f64" else cores.rate
        return replace(cores, issuer=Issuer.WARP, parts=parts, rate=rate)
    return None if cores.issuer is Issuer.WARP else cores
