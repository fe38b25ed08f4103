"""Simple calls go to the driver and the others through the device library; both print alike."""

import pytest

PROGRAM = r"""
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

static void report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

#define EIGHT(x) x, x, x, x, x, x, x, x

int main(void)
{
    size_t big = 5000000000;
    char unended[3] = "abc";
#pragma omp target
    {
        printf("100%%\n");
        printf("%zu %hhd %hu %ld %jx %td\n", big, 200, -1, -7l, (uintmax_t)big, (long)-2);
        printf("%d %d|%-6s|%c|%+.2e|%08.3f|%g\n", sizeof big, 1, "ab", 'x', 1e10, 3.14159f, 0.5);
        printf("%*d|%.*f|%.3s|%F\n", 4, 1, 2, 0.125, unended, 1.0);
        printf("%d%d%d%d%d%d%d%d %d%d%d%d%d%d%d%d %d%d%d%d%d%d%d%d %d%d%d%d%d%d%d%d %d\n",
               EIGHT(1), EIGHT(2), EIGHT(3), EIGHT(4), 5);
        int count = printf("%600s|%f\n", "wide", 1e20);
        report("%d %s %.1f%%\n", count, "characters", 2.25);
        puts("100%"), putchar('!'), putchar('\n');
    }
    puts("ok");
}
"""


def test_output_is_the_hosts(cc, accelerator):
    program = cc.build(PROGRAM, "-w")
    assert cc.verify(program, accelerator).stdout == cc.verify(program, "host").stdout


@pytest.mark.faults
def test_a_failed_assertion_names_its_line(cc, accelerator):
    text = "#include <assert.h>\nint main(int n)\n{\n#pragma omp target\nassert(n == 2);\n}\n"
    result = cc.run(cc.build(text, "-w"), accelerator)
    assert result.returncode != 0
    assert "test.c:5: main: block: [0,0,0], thread: [0,0,0] Assertion `n == 2`" in result.stderr
