"""`trace` and `stats`, on OpenMP programs and on plain PTX."""

import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


def statistics_of(text):
    """The numbers in each row, by line."""
    rows = re.findall(r"^ *(\d+)((?: +[-\d.]+){7})", text, re.MULTILINE)
    return {int(line): numbers.split() for line, numbers in rows}


def test_traces_of_the_manual(cc):
    program = cc.build(PROGRAMS / "matrices.c")
    trace = cc.verify(program, "sim", ["add"], {"OMP2PTX_SIM": "trace"}).stderr
    assert "matrices.c:9: c[i] = a[i] + b[i];" in trace
    assert re.search(r"\d  0-7 +ld\S+ .* = 10 20 30 40 50 60 70 80; from b\+0 b\+4 ", trace)
    assert re.search(r"st\S+ .* stores 11 22 33 44 55 66 77 88; at c\+0 c\+4 ", trace)
    trace = cc.verify(program, "sim", ["multiply"], {"OMP2PTX_SIM": "trace"}).stderr
    assert "= 1 1 3 3; from a+0 a+0 a+8 a+8" in trace
    assert "stores 70 100 150 220; at c+0 c+4 c+8 c+12" in trace


def test_statistics_go_by_source_line(cc):
    text = cc.verify(cc.build(PROGRAMS / "strides.c"), env={"OMP2PTX_SIM": "stats"}).stderr
    rows = statistics_of(text)
    assert rows[9][3:5] == ["4", "4.0"]
    assert rows[11][3:5] == ["4", "6.0"]  # eight sectors for the load, and four for the store
    assert sum(int(row[2]) for row in rows.values()) == 2
    assert "far[i] = a[32 * i];" in text


DIVERGENT = """
    setp.lt.u32 p, tid, 3; @p bra few;
    mov.f32 r0, 1.5;
join:
    st.u32 [own], r0; ret;
few:
    mov.u32 r1, 0;
again:
    add.u32 r1, r1, 1; setp.le.u32 q, r1, tid; @q bra again;
    cvt.rn.f32.u32 r0, r1; bra join;
"""


def test_lanes_part_and_come_together(snippets, capfd):
    snippets.run(DIVERGENT, block=5, options="trace")
    steps = re.findall(r"^ +\d+  (\S+) +(.*)", capfd.readouterr().err, re.MULTILINE)
    shown = [(lanes, " ".join(text.split())) for lanes, text in steps]
    assert ("0-4", "@p bra few taken by 0-2") in shown
    assert ("3-4", "mov.f32 r0, 1.5 r0 = 1.5") in shown
    assert [lanes for lanes, text in shown if text.startswith("add")] == ["0-2", "1-2", "2"]
    assert ("0-2", "cvt.rn.f32.u32 r0, r1 r0 = 1 2 3") in shown
    assert [lanes for lanes, text in shown if text.startswith("st")] == ["0-4"]


def test_a_trace_can_be_limited(snippets, capfd):
    snippets.run("", grid=3, block=64, options="trace,block=2,warp=1,steps=2")
    lines = capfd.readouterr().err.splitlines()
    assert lines[:2] == ["kernel kernel: grid 3x1x1, block 64x1x1", "block 2, warp 1"]
    assert "tid = 32 33 34" in lines[2]
    assert lines[3].endswith("team = 2")
    assert lines[4:] == ["the trace stops after 2 steps"]


@pytest.mark.parametrize(
    ("load", "stride", "conflicts"),
    [
        ("u32 r1", 0, 0),
        ("u8 r1", 1, 0),
        ("u32 r1", 4, 0),
        ("u32 r1", 8, 1),
        ("u32 r1", 128, 31),
        ("u32 r1", 132, 0),
        ("u64 a0", 8, 0),
        ("v2.u64 {a0, a1}", 16, 0),
        ("v2.u64 {a0, a1}", 32, 4),
    ],
)
def test_bank_conflicts(snippets, capfd, load, stride, conflicts):
    body = f"mov.u32 r0, wide; mad.lo.u32 r0, tid, {stride}, r0; ld.shared.{load}, [r0];"
    snippets.run(body, options="stats", declarations=".shared .align 16 .b8 wide[8192];")
    assert statistics_of(capfd.readouterr().err)[13][5:] == ["1", f"{conflicts}.0"]
