"""A wrong or unsupported directive is an error at its place, and is never ignored."""

from __future__ import annotations

import pytest

from omp2ptx import pipeline
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend.preprocess import preprocess
from omp2ptx.settings import Settings

HEAD = "struct s { int x, *p; int b : 3; };\nvoid f(int n, int *p, double d, struct s s) {\n"
HEAD += "int a[8], x = 0; const int c = 1;\n"
LOOP = "\nfor (int i = 0; i < n; i++) a[i] = i;"
FLAT = "#pragma omp target teams distribute parallel for"
HELD = "#pragma omp target enter data map(to: s.p[0:n])\n#pragma omp target"

# A body, the text that the caret must point at, and part of the message.
MISTAKES = [
    ("#pragma omp targte\n;", "targte", "did you mean 'target'?"),
    ("#pragma omp target mpa(a)\n;", "mpa", "did you mean 'map'?"),
    ("#pragma omp target collapse(2)\n;", "collapse", "not a clause of '#pragma omp target'"),
    ("#pragma omp target map(tofro: a)\n;", "tofro", "did you mean 'tofrom'?"),
    ("#pragma omp target map(a\n;", "(a", "never closed"),
    ("#pragma omp target map()\n;", "map", "empty parentheses"),
    ("#pragma omp target map(a,)\n;", "map", "is missing"),
    ("#pragma omp target map(nope)\n;", "nope", "'nope' is not declared"),
    ("#pragma omp target map(a + 1)\n;", "a + 1", "not a variable, a member or an array section"),
    ("#pragma omp target map(a[4:5])\n;", "4:5", "outside the array"),
    ("#pragma omp target map(p[1:])\n;", "1:]", "needs a length"),
    ("#pragma omp target map(p[0:d])\n;", "d]", "must be integers"),
    ("#pragma omp target map(n[0:2])\n;", "n[0", "no array or pointer"),
    ("#pragma omp target map(a[0:2:2])\n;", "a[0", "only 'target update'"),
    (f"{FLAT}\nfor (int (*r)[n] = 0; r < 0; r++);", "for (int (", "declare it earlier"),
    ("#pragma omp target map(s.b)\n;", "s.b", "bit-field"),
    ("#pragma omp target map(delete: a)\n;", "map", "takes one of the types"),
    ("#pragma omp target map(mapper(m), to: s)\n;", "s)", "no mapper 'm'"),
    ("#pragma omp target map(x) private(x)\n;", "x)", "both mapped and private"),
    ("#pragma omp target device(0) device(1)\n;", "device(1)", "too many 'device'"),
    ("#pragma omp target device(ancestor: 1)\n;", "device", "is not supported"),
    ("#pragma omp target if(parallel: n)\n;", "if", "not part of this directive"),
    ("#pragma omp target is_device_ptr(n)\n;", "n)", "not a pointer"),
    ("#pragma omp target depend(a)\n;", "depend", "needs one type"),
    ("#pragma omp target defaultmap(none)\nx = 1;", "x = 1", "a clause must list 'x'"),
    ("#pragma omp target enter data map(from: a)", "map", "takes one of the types"),
    ("#pragma omp target update", "target", "needs a 'to' or 'from' clause"),
    ("#pragma omp target data\n;", "target", "needs a 'map'"),
    ("if (n)\n#pragma omp target update to(a)\n;", "target", "needs braces"),
    ("#pragma omp target", "target", "expected a statement"),
    ("#pragma omp target teams for" + LOOP, "for", "not a clause"),
    (
        "#pragma omp target teams\n#pragma omp for" + LOOP,
        "for",
        "needs 'parallel', or 'distribute'",
    ),
    ("#pragma omp target\n{ return; }", "return", "cannot leave"),
    ("#pragma omp target\ngoto out;\nout:;", "goto", "not in the same function and construct"),
    (
        "#pragma omp target\n{\n#pragma omp target update to(a)\n}",
        "target update",
        "inside a target region",
    ),
    ("#pragma omp target\n{ x++;\n#pragma omp teams\n; }", "teams", "the only statement"),
    ("#pragma omp target\n#pragma omp task detach(x)\n;", "detach", "is not supported"),
    ("#pragma omp target\n#pragma omp atomic\nx = x * x + n ? 1 : 2;", "x * x", "atomic"),
    ("#pragma omp target\n#pragma omp atomic\n{ x++; n++; }", "{", "forms that 'atomic' takes"),
    ("#pragma omp target parallel default(none)\nx++;", "x++", "a clause must list 'x'"),
    (FLAT + "\nwhile (n) n--;", "while", "setting one variable"),
    (FLAT + "\nx++;", "target", "needs a 'for' loop"),
    (FLAT + " collapse(2)" + LOOP, "target", "a nest of 2"),
    (FLAT + " collapse(n)" + LOOP, "n)", "integer constant"),
    (FLAT + " firstprivate(x) lastprivate(x )" + LOOP, "x )", "both firstprivate and lastprivate"),
    (FLAT + " num_teams(0)" + LOOP, "0)", "must be positive"),
    (FLAT + " schedule(fast)" + LOOP, "fast", "takes one of 'static'"),
    (FLAT + " reduction(x)" + LOOP, "reduction", "expected an operator"),
    (FLAT + " reduction(/: x)" + LOOP, "x)", "no reduction '/'"),
    (FLAT + " reduction(&: d)" + LOOP, "d)", "no reduction '&' for the type 'double'"),
    (FLAT + " reduction(+: p)" + LOOP, "p)", "reduce a section"),
    (f"_Atomic int t;\n{FLAT} reduction(+: t){LOOP}", "t)", "which is _Atomic"),
    ("_Atomic int t;\n#pragma omp target simd linear(t)" + LOOP, "t)", "which is _Atomic"),
    ("#pragma omp target\n{ a[0] = x; { extern int x; a[1] = x + 1; } }", "x + 1", "rename one"),
    (
        "#pragma omp target\n{ extern struct own { int n; } g; x = g.n; }",
        "g.n",
        "before the region",
    ),
    (
        "int v[n];\n#pragma omp target\n#pragma omp scope reduction(task, +: v)\nv[0]++;",
        "v)",
        "use 'taskgroup task_reduction'",
    ),
    (FLAT + " reduction(+: c)" + LOOP, "c)", "is const"),
    (FLAT + " reduction(+: s.x)" + LOOP, "s.x", "cannot be reduced"),
    (FLAT + "\nfor (int i = 0; i < n; i *= 2);", "for", "a fixed amount"),
    (FLAT + "\nfor (int i = i + 1; i < n; i++);", "for", "start must not depend on 'i'"),
    (FLAT + "\nfor (int i = 0; i < n; i--);", "for", "towards its bound"),
    (FLAT + "\nfor (int i = 0; i < d; i++);", "for", "must be an integer"),
    (FLAT + "\nfor (int i = 0; i < n; i++) i += 2;", "i += 2", "must not change"),
    (FLAT + "\nfor (int i = 0; i < n; i++) break;", "break", "cannot leave"),
    ('#pragma omp error message("stop here")', "error", "stop here"),
    ("#pragma omp requires unified_address", "requires", "at file scope"),
]


def translate(tmp_path, text):
    path = tmp_path / "test.c"
    path.write_text(text)
    return pipeline.translate(preprocess(["cc"], str(path)), Settings())


@pytest.mark.parametrize(("body", "pointed_at", "message"), MISTAKES)
def test_in_a_function(tmp_path, body, pointed_at, message):
    with pytest.raises(CompileError) as raised:
        translate(tmp_path, f"{HEAD}{body}\n}}\n")
    assert message in raised.value.message
    at = raised.value.position
    assert at.text[at.column - 1 :].startswith(pointed_at)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("#pragma omp declare target\nint x;\n", 1, "never ended"),
        ("int x;\n#pragma omp end declare target\n", 2, "nothing to end"),
        ("#pragma omp declare target(nope)\n", 1, "'nope' is not declared"),
        ("int x;\n#pragma omp target update to(x)\n", 2, "inside a function"),
        ("#pragma omp requires reverse_offload\n", 1, "not supported"),
        ("int g;\nint h(void) { return g; }\nvoid f(void) {\n#pragma omp target\nh(); }", 2, "'g'"),
    ],
)
def test_at_file_scope(tmp_path, text, line, message):
    with pytest.raises(CompileError) as raised:
        translate(tmp_path, text)
    assert message in raised.value.message
    assert raised.value.position.line == line


@pytest.mark.parametrize(
    "change",
    [
        "w[1] = 2",
        "(w[0])++",
        "--w[w[0]]",
        "w[0] <<= 1",
        "_Generic(0, int: w[1], default: 0) = 2",
        "int *p = w",
        "int *p = &(w[1])",
    ],
)
def test_a_table_that_may_change_needs_declare_target(tmp_path, change):
    text = "static int w[] = {0, 1};\nint h(void) { return w[1]; }\n"
    with pytest.raises(CompileError, match="the global 'w' does not exist on the device"):
        translate(tmp_path, f"{text}void f(void) {{ {change};\n#pragma omp target\nh(); }}")


@pytest.mark.parametrize(
    "change", ["w[0].n = 2", "(w[0]).n++", "w->n--", "int *p = w[0].v", "int *p = (w[0].v) + 1"]
)
def test_a_table_of_structs_that_may_change_needs_declare_target(tmp_path, change):
    text = "static struct { int n, v[2]; } w[] = {{1}};\nint h(void) { return w[0].n; }\n"
    with pytest.raises(CompileError, match="the global 'w' does not exist on the device"):
        translate(tmp_path, f"{text}void f(void) {{ {change};\n#pragma omp target\nh(); }}")


def test_the_command_shows_the_written_line_and_a_caret(cc):
    source = "#define N 4\nvoid f(int *p) {\n#pragma omp target \\\n\tmap(p[0:N]) bogus\n;\n}\n"
    assert cc.refuse(source).splitlines() == [
        "test.c:4:14: error: unknown clause 'bogus'",
        "    4 | \tmap(p[0:N]) bogus",
        "      | \t            ^",
    ]


def warnings_of(tmp_path, body):
    return [(w.option, w.position.line) for w in translate(tmp_path, f"{HEAD}{body}\n}}").warnings]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("#pragma omp target\nx = 1;\n*p = x;", [("offload-lost-write", 5)]),
        (
            "#pragma omp target\n#pragma omp teams loop reduction(+: x)\n"
            "for (int i = 0; i < n; i++) x++;\n*p = x;",
            [("offload-lost-write", 6)],
        ),
        (
            "while (d > 1) {\n#pragma omp target\n#pragma omp teams loop reduction(min: d)\n"
            "for (int i = 0; i < n; i++) d = i; }",
            [("offload-lost-write", 7)],
        ),
        ("extern int total;\n#pragma omp target\ntotal = n;", [("offload-lost-write", 6)]),
        ("#pragma omp target\nfor (x = 0; x < 8; x++) a[x] = 0;\np = &x;", []),
        ("#pragma omp target update from(p)", [("offload-unsized-section", 4)]),
        ("#pragma omp target map(present: s)\ns.p[0] = 1;", []),
        ("#pragma omp target map(x)\nx = 1;\n*p = x;", []),
        ("#pragma omp target firstprivate(x)\nx = 1;\n*p = x;", []),
        ("#pragma omp target\nfor (x = 0; x < 8; x++) a[x] = 0;\nfor (x = 0; x < n; x++);", []),
        ("#pragma omp target\ns.p[0] = 1;", [("offload-unmapped-member", 5)]),
        ("#pragma omp target map(s, s.p[0:n])\ns.p[0] = 1;", []),
        ("#pragma omp target\n{ s.p = a; s.p[0] = 1; }", []),
        (HELD + "\na[0] = *s.p++;", [("offload-lost-write", 6)]),
        (HELD + "\n{ s.p = s.p + 1; *s.p = 1; }", [("offload-lost-write", 6)]),
        (HELD + " map(s, s.p[0:0])\na[0] = *s.p++;", []),
        ("#pragma omp target map(p[:])\n;", [("offload-unsized-section", 4)]),
        ("#pragma omp error severity(warning)", [("omp-error", 4)]),
        ("#pragma omp target" + LOOP, [("offload-serial", 4)]),
        ("#pragma omp target simd" + LOOP, [("offload-serial", 4)]),
        ("#pragma omp target parallel for num_threads(n)" + LOOP, [("offload-serial", 4)]),
        ("#pragma omp target teams distribute num_teams(n)" + LOOP, [("offload-serial", 4)]),
        ("#pragma omp target parallel for" + LOOP, []),
        ("#pragma omp target\n#pragma omp loop" + LOOP, []),
        ("#pragma omp target map(x)\nwhile (x < n) x *= 2;", []),
    ],
)
def test_warnings_for_the_classic_traps(tmp_path, body, expected):
    assert warnings_of(tmp_path, body) == expected


@pytest.mark.parametrize(
    ("body", "kernel"),
    [
        (FLAT + LOOP, "flat"),
        (FLAT + " schedule(static, 1)" + LOOP, "flat"),
        ("#pragma omp target\n{\n#pragma omp teams\n#pragma omp loop" + LOOP + "\n}", "flat"),
        ("#pragma omp target teams distribute" + LOOP, "flat"),
        ("#pragma omp target parallel for" + LOOP, "flat"),
        (
            "#pragma omp target teams loop\nfor (int i = 0; i < n; i++) { void g(int); g(i); }",
            "flat",
        ),
        ("#pragma omp target teams distribute num_teams(1)" + LOOP, "team"),
        ("#pragma omp target simd" + LOOP, "team"),
    ],
)
def test_explain_names_the_kernel(tmp_path, body, kernel):
    (explanation,) = translate(tmp_path, f"{HEAD}{body}\n}}").explanations
    assert f"\n  a {kernel} kernel" in explanation


@pytest.mark.parametrize(
    ("maps", "call", "missing"),
    [
        ("s.n", "outer(&s)", ["s.in"]),
        ("s.in.a", "outer(&s)", ["s.n", "s.in.b"]),
        ("p->n, p->in.a", "outer(p)", ["p->in.b"]),
        ("s.n, s.in", "outer(&s)", []),
        ("s.n", "outer(p)", []),
    ],
)
def test_a_member_that_only_a_callee_names_is_pointed_out(tmp_path, maps, call, missing):
    text = f"""struct in {{ int a, b; }}; struct s {{ int n, other; struct in in; }};
int inner(const struct in *in) {{ return in->a + in->b; }}
int outer(struct s *s) {{ struct s own = {{0}}; return s->n + own.other + inner(&s->in); }}
void f(struct s s, struct s *p) {{
#pragma omp target map({maps})
{call}; }}"""
    messages = [warning.message for warning in translate(tmp_path, text).warnings]
    assert [message.split("'")[1] for message in messages] == [f"map({each})" for each in missing]
