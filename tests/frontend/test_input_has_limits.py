"""Input within each limit is translated, and input past it is refused with its place."""

from dataclasses import replace

import pytest

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import limits
from omp2ptx.pipeline import translate
from omp2ptx.settings import Settings

CHOICE = "\n#pragma omp metadirective when(user={condition(*p)}: parallel) otherwise(nothing)"

# The limit, a count within it and one past it, and the body of a region for each.
BODIES = {
    "parentheses": ("BRACKETS", 250, 9000, lambda n: f"*p = {'(' * n}1{')' * n};"),
    "literals": ("BRACKETS", 250, 260, lambda n: f"*p = {'(int){' * n}1{'}' * n};"),
    "clause": ("BRACKETS", 250, 260, lambda n: f"#pragma omp task if{'(' * n}1{')' * n}\n;"),
    "sum": ("DEPTH", 1900, 3000, lambda n: f"*p = 1{'+*p' * n};"),
    "loops": ("LOOPS", 128, 129, lambda n: "while (--*p) " * n + ";"),
    "directives": ("DIRECTIVES", 63, 64, lambda n: "#pragma omp task\n" * n + "*p = 1;"),
    "pointers": ("DECLARATORS", 64, 9000, lambda n: f"int {'*' * n}q;"),
    "axes": ("DECLARATORS", 64, 65, lambda n: f"int a{'[1]' * n};"),
    "choices": ("COPIES", 6, 7, lambda n: CHOICE * n + "\n*p = 1;"),
}


@pytest.mark.parametrize(("name", "within", "past", "body"), BODIES.values(), ids=list(BODIES))
def test_each_limit(front, name, within, past, body):
    limit = getattr(limits, name)
    assert front.device(front.region(body(within)))
    headline = front.error(front.region(body(past))).splitlines()[0]
    assert headline.startswith("test.c:")
    assert headline.endswith(f"the limit is {limit.most:,} {limit.unit}")


def test_the_choices_of_host_code_count_too(front):
    assert "too many choices" in front.error(f"void f(int *p) {{{CHOICE * 40}\n*p = 1; }}")


@pytest.mark.parametrize("limit", [limits.DECLARATION, limits.FILE], ids=["function", "file"])
def test_too_much_text_is_refused(front, limit):
    source = front.source(front.region("*p = 1; GAP"))
    source = replace(source, text=source.text.replace("GAP", f'"{"a" * limit.most}";'))
    with pytest.raises(CompileError, match=f"(?s)^test.c:.*the limit is {limit.most:,} characters"):
        translate(source, Settings())


def test_a_long_chain_of_declarations_is_refused(front):
    chain = "".join(f"enum {{ e{i + 1} = e{i} + 1 }};\n" for i in range(1500))
    error = front.error(front.region("*p = e1500;", before=f"enum {{ e0 }};\n{chain}"))
    assert error.startswith("test.c:")
    assert "nested too deeply" in error


def test_host_code_may_have_a_longer_sum(front):
    assert front.device(f"void f(int *p) {{ *p = 1{'+*p' * 12000};\n#pragma omp target\n++*p; }}")


def test_a_huge_factor_unrolls_only_so_far(front):
    loop = "#pragma unroll 1000000\nfor (int i = 0; i < 512; i++) *(volatile int *)p = i;"
    assert front.ptx(front.region(loop)).count("st.volatile") == 256


def test_stacked_transformations_are_refused_before_they_are_applied(front):
    body = "#pragma omp tile sizes(2)\n" * 60 + "for (int i = 0; i < *p; i++) p[i] = 1;"
    assert "a transformation of another directive" in front.error(front.region(body))
