"""Cases of the arithmetic that sm_100 adds."""

import numpy as np

from tests.sim.conformance.cases import Case, State

RANDOM = np.random.default_rng(0)
A, B, C = RANDOM.standard_normal((3, 32), "f4")
HALVES = {"f16": RANDOM.standard_normal((2, 32)).astype("f2").astype("f4")}
HALVES["bf16"] = (RANDOM.standard_normal((2, 32), "f4").view("u4") >> 16 << 16).view("f4")


def _case(body, given, *expected):
    registers = np.column_stack([column.view("u4") for column in given])[None]
    wanted = np.column_stack(expected).astype("f4").view("u4")
    state = State(registers, np.zeros((1, 16), "u1"))
    return Case(
        body, body, state, lambda end: (end.registers[0, :, : len(expected)] == wanted).all()
    )


def _mixed(type):
    x, y = HALVES[type]
    halves = f".reg .b16 x, y; cvt.rn.{type}.f32 x, r1; cvt.rn.{type}.f32 y, r2;"
    results = {
        f"add.rn.f32.{type} r0, x, r0": x + C,
        f"sub.f32.{type} r0, x, r0": x - C,
        f"add.sat.f32.{type} r0, x, r0": (x + C).clip(0, 1),
        f"fma.rn.f32.{type} r0, x, y, r0": x.astype("f8") * y + C,
    }
    return [_case(f"{halves} {code};", (C, x, y), result) for code, result in results.items()]


def arithmetic():
    pairs = "mov.b64 a, {r0, r1}; mov.b64 b, {r2, r0}; %s; mov.b64 {r0, r1}, a;"
    packed = {
        "add.rn.f32x2 a, a, b": (A + C, B + A),
        "sub.rn.f32x2 a, a, b": (A - C, B - A),
        "mul.rn.f32x2 a, a, b": (A * C, B * A),
        "fma.rn.f32x2 a, a, b, b": (A.astype("f8") * C + C, B.astype("f8") * A + A),
    }
    return [
        *_mixed("f16"),
        *_mixed("bf16"),
        *(_case(pairs % code, (A, B, C), *results) for code, results in packed.items()),
        _case("min.f32 r0, r0, r1, r2;", (A, B, C), np.min([A, B, C], axis=0)),
        _case("max.abs.f32 r0, r0, r1, r2;", (A, B, C), np.abs([A, B, C]).max(axis=0)),
    ]
