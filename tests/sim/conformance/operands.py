"""Seeded operands for the conformance test: edge values first, then random ones."""

import random
import struct
from functools import cache

import numpy as np

from omp2ptx.sim.syntax import WIDTHS

CASES = 1024
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}

# Kinds of operand that are not plain types, with their type and their values.
DOMAINS = {
    "amount": ("u32", [*range(70), 127, 128, 255, 256, 260, 0x10008, 2**31, 2**32 - 1]),
    "byte": ("u32", [*range(70), 127, 128, 255]),
    "lane": ("u32", range(32)),
    "step": ("s32", [step % 2**32 for step in range(-31, 32)]),
    "few": ("u32", [7] * 40 + [8, 9]),
    "rare": ("pred", [0] * 40 + [1]),
    "angle": ("f32", [struct.unpack("I", struct.pack("f", i / 200))[0] for i in range(-628, 629)]),
}


def type_of(kind):
    return DOMAINS[kind][0] if kind in DOMAINS else kind


def _float_edges(type):
    exponent, fraction = FORMATS[type]
    unit, sign = 1 << fraction, 1 << exponent + fraction
    one, infinity = ((1 << exponent - 1) - 1) * unit, sign - unit
    magnitudes = [0, 1, unit - 1, unit, one - unit, one - 1, one, one + unit // 2]
    magnitudes += [one + unit + unit // 4, infinity - 1, infinity]
    nans = [infinity + unit // 2, sign + infinity + unit // 2 + 5, infinity + 3]
    return [*magnitudes, *(sign + magnitude for magnitude in magnitudes), *nans]


def _edges(kind):
    if kind in FORMATS:
        return _float_edges(kind)
    top = 1 << WIDTHS[kind] - 1
    values = [
        0,
        1,
        2,
        3,
        127,
        128,
        255,
        2**15,
        2**16 - 1,
        2**23,
        2**24 + 1,
        2**31,
        2**32,
        2**53 + 1,
    ]
    return list(
        dict.fromkeys(v % (2 * top) for v in [*values, top - 1, top, top + 1, -1, -2, -128])
    )


def _random(kind, bits):
    if kind not in FORMATS:
        width = WIDTHS[kind]
        value = bits(width) >> (bits(8) % width if bits(1) else 0)
        return (-value if bits(1) else value) % (1 << width)
    exponent, fraction = FORMATS[kind]
    bias = (1 << exponent - 1) - 1
    scales = [bits(exponent), bias - 3 + bits(3), bias + bits(8) % 66, bias - 160 + bits(6)]
    scales += [bias - 3 + bits(3), bias - 28 + bits(6), bias - 1 + bits(1), bits(2)]
    scale = scales[bits(3)] % (1 << exponent)
    cleared = bits(8) % fraction if bits(1) else 0  # few digits make ties likely
    return (bits(1) << exponent | scale) << fraction | bits(fraction) >> cleared << cleared


@cache
def column(kind, position, arity):
    """The values of one operand. The first two operands meet in every pair of edge values."""
    bits = random.Random(f"{kind} {position}").getrandbits
    if kind in DOMAINS:
        values = DOMAINS[kind][1]
        return np.array([values[bits(16) % len(values)] for _ in range(CASES)], np.uint64)
    if kind.endswith("x2"):
        half = column(kind[:-2], position, arity)
        return half | np.roll(half, 37) << np.uint64(16)
    edges = _edges(kind) if kind != "pred" else []
    count = len(edges) ** min(arity, 2)
    indices = [(i, i // len(edges), bits(16), bits(16))[position] for i in range(count)]
    values = [edges[index % len(edges)] for index in indices]
    return np.array(values + [_random(kind, bits) for _ in range(CASES - count)], np.uint64)
