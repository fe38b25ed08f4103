"""What only the host compiler understands may surround a region, in any dialect."""

import pytest

from omp2ptx.codegen.link import link_device

AROUND = r"""
#include <setjmp.h>
#include <stdio.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif
__asm__(".text");
typedef int quad __attribute__((vector_size(16)));
static _Complex int gaussian = 2i;
counter = 3;
long double precise(long double x) { return x / 3; }
static void forget(int *p) { *p = 0; }

scaled(values, n, factor)
    int *values;
    short factor;
{
    register long fixed = 1;
    int kept __attribute__((cleanup(forget))) = 0, table[n];
    quad lanes = {1, 2, 3, 4};
    struct { char bytes[n]; } odd;
    static void *labels[] = {&&next};
#ifndef __clang__
    int nested(int x) { return x + n; }
    auto int later(void);
    int later(void) { return 1; }
    kept = nested(later());
#endif
#ifdef __SSE2__
    __m128d two = _mm_set1_pd(2);
    __auto_type mask = _mm_movemask_pd(two);
#endif
    __asm__ volatile("" : "+r"(fixed) : : "memory");
    if (lanes[0] > 1)
        asm goto("" : : : : next);
    goto *labels[0];
next:
    for (long double step = precise(3); step < 2; step++) {
        int offset = lanes[3] + __builtin_shuffle(lanes, lanes)[0] - 2;
#pragma omp target teams distribute parallel for map(values[:n]) private(table)
        for (int i = 0; i < n; i++)
            values[i] = table[0] = values[i] * factor + offset + counter;
    }
    return values[n - 1];
}

main(argc, argv) char **argv;
{
    int values[] = {1, 2, 3};
    puts(scaled(values, 3, 10) == 37 ? "ok" : "wrong");
    return 0;
}
"""


def test_extensions_and_old_c_around_a_region(cc, accelerator):
    cc.verify(cc.build(AROUND, "-std=gnu11", "-w"), accelerator)


HEADERS = "assert complex ctype float limits math stdarg stddef stdint stdio stdlib string tgmath"
USES = """
int i; double x = p[0]; char text[8];
assert(isfinite(x) && !isnan(x) && x < DBL_MAX && isdigit(p[1]));
for (i = 0; i < 4; i++) p[i] = sqrt(x) + pow(x, 3) + fpclassify(x) + signbit(x) + toupper((char)i);
memset(text, 0, sizeof text); strcpy(text, "ab"); memcpy(p, text, strlen(text)); putchar(abs(*p));
printf("%f %d", cabs(x + I), atoi(text));
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-std=c99",
        "-std=gnu99 -fgnu89-inline -Os",
        "-std=c11 -O2 -ffast-math -funsigned-char",
        "-std=c2x -O2 -D_GNU_SOURCE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3",
    ],
)
def test_system_headers_in_each_dialect(front, flags):
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    assert "vprintf" in front.ptx(front.region(USES, before=includes), *flags.split())


def test_c89_has_fewer_keywords(front):
    body = (
        "int restrict = 1, inline = 2, typeof = 3, asm = 4; *p = restrict + inline + typeof + asm;"
    )
    assert ", 10;" in front.ptx(front.region(body, before="#include <math.h>"), "-std=c89")


def test_c23_forms(front):
    body = """
    constexpr int n = 0b1'0; auto m = n + true; enum : char { A } e = A; typeof_unqual(n) k = {};
    [[maybe_unused]] bool b = nullptr == p; static_assert(n); { *p = 70 + m + sizeof e + k; end: }
    """
    assert ", 74;" in front.ptx(
        front.region(body), "-U__STDC_VERSION__", "-D__STDC_VERSION__=202311L", "-std=c2x"
    )


@pytest.mark.parametrize(
    ("definition", "flags"),
    [
        ("inline", ()),
        ("extern inline", ("-fgnu89-inline",)),
        ("extern inline __attribute__((gnu_inline))", ()),
    ],
)
def test_inline_definitions_may_repeat_across_files(front, definition, flags):
    shared = f"{definition} int twice(int x) {{ return 2 * x; }}"
    units = [
        front.device(front.region(f"p[{i}] = twice(21);", before=shared), *flags) for i in (0, 1)
    ]
    assert link_device(units).ptx.count(", 42;") == 2
