"""What is wrong, or beyond a GPU, is an error at its place. `@` marks where the caret belongs."""

import pytest

DECLARATIONS = """
struct pair { int a, b; } pair; struct hidden;
struct __attribute__((scalar_storage_order("big-endian"))) swapped { int a; };
typedef float lanes __attribute__((vector_size(16)));
struct three { char bytes[3]; };
void release(int *); int elsewhere(void);
"""

REFUSED = {
    # Beyond a GPU
    "long double x = @*p; *p = x;": "a GPU has no 'long double' arithmetic",
    "*p = @0.1L == 0.1;": "a GPU has no 'long double' arithmetic",
    "*p = (long)@9007199254740993.0L;": "a GPU has no 'long double' arithmetic",
    '@__asm__ volatile("nop");': "inline assembly is not supported",
    "void *to = @&&end; end:;": "the address of a label is not supported",
    "@goto *(void *)p;": "a computed goto is not supported",
    "lanes v; *p = @v[0];": "the type 'lanes' is not supported",
    "int @x __attribute__((cleanup(release))) = 1;": "'cleanup' attribute is not supported",
    "static _Thread_local int own; *p = @own;": "thread-local variable 'own'",
    "@__builtin_ia32_pause();": "'__builtin_ia32_pause' is not supported",
    "int a[4] = {@[0 ... 3] = ++*p};": "cannot have side effects",
    "_Atomic struct pair both; pair = @both;": "needs the functions of <stdatomic.h>",
    "struct three a, b; @__atomic_load(&a, &b, 0);": "no atomic access to the 3 bytes",
    "__int128 w = 1; __builtin_mul_overflow(@w, 2, p);": "at most 64 bits",
    "*p = @elsewhere();": "undefined device symbol 'elsewhere'",
    "int @inner(void) { return 1; }": "a nested function is not supported",
    # Syntax
    "*p = 1 @2;": "syntax error before '2'",
    "*p = (1 + @);": "invalid expression",
    "int x = @09;": "invalid number '09'",
    "if @*p) {}": "syntax error before '*'",
    "@break;": "'break' cannot leave",
    "@goto nowhere;": "the label 'nowhere'",
    # Types
    "*p = @missing;": "'missing' is not declared",
    "*p = pair.@c;": "has no member 'c'",
    "*p = @pair + 1;": "invalid operands to '+'",
    "*p = @pair;": "cannot convert 'struct pair' to 'int'",
    "@release();": "too few arguments",
    "struct hidden @h;": "'struct hidden' is incomplete",
    "struct { int @wide : 33; } s;": "cannot be 33 bits",
    "void @none[*p];": "no arrays of 'void'",
    "_Alignas(@3) int x;": "a power of two",
    "int a[2] = {@[2] = 1};": "outside the array",
    "switch (*p) { case @*p:; }": "must be an integer constant",
}


@pytest.mark.parametrize(("marked", "message"), REFUSED.items(), ids=list(REFUSED))
def test_region_is_refused_at_the_place(front, marked, message):
    body, column = marked.replace("@", ""), marked.index("@")
    text = front.region(body, before=DECLARATIONS)
    headline, shown, caret = front.error(text).splitlines()[:3]
    assert message in headline
    assert headline.startswith(f"test.c:{text.splitlines().index(body) + 1}:{column + 1}: error: ")
    assert shown.endswith(f"| {body}")
    assert caret.endswith(f"| {' ' * column}^")


@pytest.mark.parametrize("flags", [(), ("-O2", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2")])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('fopen("a", "r") != 0', "'fopen' is not available in device code"),
        ('fprintf(0, "a")', "'fprintf' is not available in device code; use 'printf'"),
        ("sinl(1)", "'long double'"),
    ],
)
def test_error_shows_the_chain_of_calls(front, flags, call, message):
    before = f"""#include <math.h>
#include <stdio.h>
static int inner(void) {{ return {call}; }}
static int outer(void) {{ return 1 + inner(); }}"""
    lines = front.error(front.region("*p = outer();", before=before), *flags).splitlines()
    assert lines[0].startswith("test.c:3:")
    assert message in lines[0]
    assert lines[3] == "test.c:4:37: note: 'inner' is called from 'outer'"
    assert lines[6] == "test.c:9:6: note: 'outer' is called from the target region in 'f'"


def test_what_no_region_reaches_may_be_beyond_a_gpu(front):
    before = """#include <stdio.h>
#pragma omp declare target
void dump(void) { fputs("x", stderr); }
long double half(long double x) { return x / 2; }
#pragma omp end declare target"""
    assert ", 42;" in front.ptx(front.region("*p = 42;", before=before))
    assert front.error(front.region("*p = half(*p);", before=before)).startswith("test.c:10:11: ")


def test_a_layout_that_only_the_host_has_is_refused(front):
    error = front.error(front.region("struct swapped s = {1}; *p = s.a;", before=DECLARATIONS))
    assert error.startswith("test.c:3:23: error: 'scalar_storage_order' is not supported")


def test_a_private_name_of_the_library_is_still_the_users(front):
    for name in ("direction", "y1"):
        text = front.region(f"*p = {name}(p, p);", before=f"int {name}(int *, int *);")
        assert f"undefined device symbol '{name}'" in front.error(text)
