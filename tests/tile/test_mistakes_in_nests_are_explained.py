"""What cannot be done with a nest is an error that says where, why, and what to add."""

from __future__ import annotations

import pytest

FUNCTION = """int elsewhere(int);
float f(int n, float *a, float *b, int *index, float **rows)
{{
    float sum = 0;
    int i;
    #pragma tile {clauses}
    {nest}
    return sum;
}}
"""
LOOP = "for (i = 1; i < n; i++)"


@pytest.mark.parametrize(
    ("clauses", "nest", "expected"),
    [
        (
            "",
            f"{LOOP} a[i] = b[i] +\n a[i - 1];",
            ["test.c:7:", "no loop of this nest can be shown", "test.c:8:", "reads 'a[i - 1]'"],
        ),
        ("", f"{LOOP} a[i] = a[n - i];", ["'a[i]' in one iteration is 'a[n - i]' in another"]),
        ("", f"{LOOP} a[2 * i] = a[i];", ["no loop of this nest"]),
        ("map(a[0:n])", f"{LOOP} a[index[i]] = 1;", ["'a[index[i]]'", "'collapse(n)'"]),
        ("", f"{LOOP} a[i] = elsewhere(i);", ["'elsewhere(i)'", "'collapse(n)'"]),
        ("", f"{LOOP} sum += a[i];", ["test.c:7:", "'sum' needs 'reduction' or 'private'"]),
        (
            "reduction(+: sum)",
            "for (int j = sum; j < n; j++) sum += j;",
            ["its header reads 'sum'"],
        ),
        ("", f"{LOOP} a[i] = b[index[i]];", ["test.c:7:", "add 'map(to: b[0:length])'"]),
        ("", f"{LOOP} if (i < index[0]) a[i] = 0;", ["add 'map(tofrom: a[0:length])'"]),
        ("collapse(1)", f"{LOOP} rows[i][0] = 0;", ["map(tofrom: rows[0:rows][0:length])"]),
        ("collapse(1)", f"{LOOP} (i < 9 ? a : b)[i] = 0;", ["add 'map(tofrom: a[0:length])'"]),
        (
            "map(a[0:n])",
            f"{LOOP} for (int j = 0; j < index[i]; j++) a[i * n + j] = 0;",
            ["the range of 'j' is not known", "'collapse(n)'"],
        ),
        ("collapse(2)", f"{LOOP} a[i] = 0;", ["'collapse(2)' needs a nest of 2 loops"]),
        ("", f"{LOOP} if (a[i]) break;", ["'break' cannot leave"]),
        ("sizes(4, 4)", f"{LOOP} a[i] = 0;", ["test.c:6:", "more sizes than the nest has"]),
        ("sizes(n)", f"{LOOP} a[i] = 0;", ["must be an integer constant"]),
        ("sizes(1 << 20)", f"{LOOP} a[i] = 0;", ["test.c:6:", "the limit is 65,536"]),
        (
            "autotune(i in {1, 2, 4, 8, 16}, stages in {1, 2, 3, 4}, band in {1, 2, 4, 8})",
            f"{LOOP} a[i] = 0;",
            ["test.c:6:", "too many candidates: the limit is 64 combinations"],
        ),
        ("autotune(q in {1})", f"{LOOP} a[i] = 0;", ["'q' is neither a counter"]),
        ("autotune(i = 1)", f"{LOOP} a[i] = 0;", ["expected 'autotune(counter in {size"]),
        ("", "for (float x = 0; x < 1; x += 0.5) a[0] = x;", ["not a counted 'for' loop"]),
    ],
)
def test_is_refused(cc, clauses, nest, expected):
    messages = cc.refuse(FUNCTION.format(clauses=clauses, nest=nest))
    assert [text for text in expected if text not in messages] == [], messages


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("sizes(100)", "'i' is 64, not 100"),
        ("stages(3)", "'stages' has no size in its schedule"),
        ("precision(tf32)", "tensor cores are not used"),
    ],
)
def test_a_hint_that_is_not_followed_draws_a_warning(cc, clauses, expected):
    cc.write("test.c", FUNCTION.format(clauses=clauses, nest=f"{LOOP} a[i] = b[i];"))
    messages = cc("-c", "test.c").check().stderr
    assert "test.c:6:" in messages
    assert expected in messages
    assert "[-Wtile-hint]" in messages
