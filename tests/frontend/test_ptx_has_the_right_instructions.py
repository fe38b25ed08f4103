"""Properties of the PTX that running it would not show."""

import re
import subprocess
from pathlib import Path

import pytest

from omp2ptx.codegen.link import link_device
from omp2ptx.resources import find_ptxas


def instructions(ptx):
    return re.findall(r"^\s+(?:@!?%\w+\s+)?([a-z][\w.]+)\s", ptx, re.MULTILINE)


@pytest.mark.parametrize(
    ("type_", "statement", "expected"),
    [
        ("float", "\n#pragma omp atomic\n*p += p[1];", "add.f32"),
        ("_Atomic double", "*p -= 2;", "add.f64"),
        ("_Atomic int", "*p += sizeof *p;", "add.u32"),
        ("unsigned", "__atomic_fetch_or(p, 1ul << 3, __ATOMIC_RELAXED);", "or.b32"),
        ("int", "\n#pragma omp atomic compare\nif (*p < 7) { *p = 7; }", "max.s32"),
        ("unsigned long", "\n#pragma omp atomic compare\n*p = 7 < *p ? 7 : *p;", "min.u64"),
    ],
)
def test_atomic_is_one_instruction(front, type_, statement, expected):
    found = instructions(front.ptx(front.region(statement, f"{type_} *p")))
    (only,) = [name for name in found if name.startswith(("atom", "red"))]
    assert only.endswith(expected)
    assert ".global" in only
    assert not any("isspacep" in name for name in found)


@pytest.mark.parametrize(
    ("settings", "wanted", "unwanted"),
    [
        ({}, {"fma.rn.f32", "div.rn.f32", "sqrt.rn.f32", "sqrt.rn.f64"}, "approx|ftz"),
        ({"contract": False}, {"mul.rn.f32", "add.rn.f32"}, "fma"),
        (
            {"fast_math": True},
            {"div.approx.ftz.f32", "sqrt.approx.ftz.f32", "sqrt.rn.f64"},
            r"div\.rn",
        ),
    ],
)
def test_floating_point_follows_the_flags(front, settings, wanted, unwanted):
    body = "p[0] = p[1] * p[2] + p[3]; p[4] /= p[5]; p[6] = sqrtf(p[6]); *q = sqrt(*q);"
    text = front.region(body, "float *p, double *q", "#include <math.h>")
    found = instructions(front.ptx(text, **settings))
    assert wanted <= set(found)
    assert not re.search(unwanted, " ".join(found))


def test_each_file_keeps_its_own_flags(front):
    texts = [front.region(f"p[{i}] = __builtin_sqrtf(*p);", "float *p") for i in (0, 1)]
    units = [front.device(texts[0], fast_math=True), front.device(texts[1])]
    assert {"sqrt.approx.ftz.f32", "sqrt.rn.f32"} <= set(instructions(link_device(units).ptx))


@pytest.mark.parametrize(("pragma", "stores"), [("unroll", 200), ("unroll 5", 5), ("nounroll", 1)])
def test_unroll_pragma(front, pragma, stores):
    body = f"#pragma {pragma}\nfor (int i = 0; i < 200; i++) p[i] = i;"
    found = instructions(front.ptx(front.region(body, "volatile int *p")))
    assert sum(name.startswith("st.") for name in found) == stores


@pytest.mark.parametrize("length", [40, 400])
def test_large_objects_move_by_words(front, length):
    body = "struct big zero = {0}; zero.v[(int)p->v[0]] = 1; p[1] = p[2]; p[3] = zero;"
    ptx = front.ptx(front.region(body, "struct big *p", f"struct big {{ double v[{length}]; }};"))
    assert not re.search(r"(ld|st)\.\S*[bu]8\s", ptx)


def test_a_local_table_is_not_built_by_each_thread(front):
    ptx = front.ptx(front.region("const int primes[] = {2, 3, 5, 7, 11}; *p = primes[*p];"))
    assert ".local" not in ptx


def test_the_driver_gets_only_conversions_that_it_documents(front):
    body = 'printf("%zu %hhd%% %-3ld %5.2lf\\n", sizeof *p, *p, *p, 0.5);'
    llvm = link_device([front.device(front.region(body, before="#include <stdio.h>"))]).llvm
    assert 'c"%llu %d%c %-3lld %5.2f\\0A\\00"' in llvm


def test_ptxas_accepts_every_conversion(front):
    """The host compiler need not know these types, so they are not in the programs."""
    if not (ptxas := find_ptxas()):
        pytest.skip("no ptxas")
    kinds = ["_Bool", "char", "unsigned", "long", "unsigned __int128", "__int128"]
    kinds += ["__bf16", "_Float16", "float", "double", "float _Complex"]
    body = "\n".join(
        f"*({a} *)*p++ += *({b} *)*q++; *({a} *)*p++ = *({b} *)*q++;" for a in kinds for b in kinds
    )
    Path("all.ptx").write_text(front.ptx(front.region(body, "void **p, void **q")))
    done = subprocess.run([ptxas, "-O0", "-arch=sm_90", "all.ptx"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
