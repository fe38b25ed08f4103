"""Bad addresses in each space, and undefined bits, in plain PTX."""

import pytest

FRAME = ".local .align 8 .b8 frame[16]; cvta.local.u64 a0, frame;"
HEAP = """
.extern .func (.param .b64 address) malloc(.param .b64 size);
.extern .func free(.param .b64 address);
.const .u32 table[2] = {1, 2};
.func forever() { call forever; }
"""
MALLOC = """.param .b64 x; .param .b64 y;
    st.param.b64 [x], 8; call (y), malloc, (x); ld.param.b64 a0, [y];"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ld.u32 r0, [base+256];", "read of 4 bytes past the end of 'data'"),
        ("st.u8 [base+-1], 0;", "write of 1 byte before the start of 'data'"),
        ("red.add.u32 [base+4000000000], 1;", "atomic update of 4 bytes past the end of 'data'"),
        ("ld.shared.u32 r0, [tile+256];", "past the end of 'tile'"),
        ("ld.const.u32 r0, [table+8];", "past the end of 'table'"),
        (f"{FRAME} st.u32 [a0+16], 0;", "past the end of the thread's private variables"),
        ("mov.u64 a0, 0; ld.u32 r0, [a0+8];", "read through a null pointer"),
        ("not.b64 a0, base; ld.u8 r0, [a0];", "which is outside every mapping"),
        ("ld.v2.u32 {r0, r1}, [base+4];", "misaligned read of 8 bytes in 'data'"),
        ("cvta.const.u64 a0, table; st.u32 [a0], 0;", "write of 'table', in constant memory"),
        (f"{FRAME} red.add.u32 [a0], 1;", "in local memory, which `red.add.u32 [a0], 1` cannot"),
        (f"{FRAME} ld.global.u32 r0, [a0];", "in local memory, which `ld.global.u32"),
        (f"{FRAME} atom.exch.b64 a1, [base], a0; setp.ne.u64 p, a1, 0; @p ld.u32 r0, [a1];",
         "read of another thread's private variable"),
        (f"{MALLOC} call free, (y); st.u32 [a0], 0;", "memory from malloc after it was freed"),
        (f"{MALLOC} call free, (y); call free, (y);", "free of memory that is already free"),
        ("call forever;", "stack overflow"),
        ("shape: .callprototype _ (); call base, shape;", "which is not a function"),
        ("trap;", "the device code trapped"),
    ],
)  # fmt: skip
def test_faults_are_found_without_check(snippets, body, message):
    assert message in snippets.report(body, options="", declarations=HEAP)


def test_a_vector_load_may_ignore_bytes_that_do_not_exist(snippets):
    three = ".global .align 16 .u32 three[3] = {4, 5, 6};"
    body = "ld.global.v4.u32 {r0, r1, r2, r3}, [three]; st.u32 [own], r2;"
    assert "past the end of 'three'" in snippets.report(body, declarations=three)
    marked = f'.pragma "used_bytes_mask 0xfff"; {body}'
    assert snippets.run(marked, declarations=three)[0] == 6


def test_alloca_lasts_until_the_stack_is_restored(snippets):
    body = """
        stacksave.u64 a1; alloca.u64 a0, 24, 16;
        st.local.u32 [a0+20], 9; ld.local.u32 r0, [a0+20]; st.u32 [own], r0;
        stackrestore.u64 a1;
    """
    assert snippets.run(body)[0] == 9
    assert "the thread's private variables" in snippets.report(f"{body} ld.local.u32 r0, [a0];")


# The low byte of r0 is 5, and nothing wrote the other three.
PARTLY_WRITTEN = "st.shared.u8 [tile], 5; ld.shared.u32 r0, [tile];\n"
BRANCH = "@p bra over; st.u32 [base+4], 1; over:"


@pytest.mark.parametrize(
    "use",
    [
        "st.u32 [base], r0; st.u32 [base+4], 1;",
        f"and.b32 r0, r0, 0xff; setp.ne.u32 p, r0, 5; {BRANCH}",
        f"add.u32 r0, r0, 2; shl.b32 r0, r0, 24; setp.lt.s32 p, r0, 0; {BRANCH}",
        f"setp.eq.u32 p, r0, 0; {BRANCH}",
        f"mul.wide.u32 a0, r0, 256; cvt.u32.u64 r0, a0; and.b32 r0, r0, 0xffff; "
        f"setp.ne.u32 p, r0, 0x500; {BRANCH}",
        f"prmt.b32 r0, r0, 0, 0x4440; setp.gt.u32 p, r0, 9; {BRANCH}",
        "mul.f32 r0, r0, r0; setp.eq.u32 p, tid, 0; selp.b32 r0, 1, r0, p; st.u32 [base+4], r0;",
        f"setp.eq.u32 p, r0, 5; setp.ne.u32 q, tid, 0; and.pred p, p, q; {BRANCH}",
    ],
)
def test_undefined_bits_that_decide_nothing_are_no_error(snippets, use):
    assert snippets.run(PARTLY_WRITTEN + use, block=1)[1] == 1


@pytest.mark.parametrize(
    ("use", "what"),
    [
        (f"setp.eq.u32 p, r0, 5; {BRANCH}", "a branch"),
        ("and.b32 r0, r0, 0x100; mad.wide.u32 a0, r0, 0, base; ld.u8 r1, [a0];", "an address"),
        ("add.u32 r0, r0, 1; st.u32 [base], r0;", "a result"),
        ("red.add.u32 [base], r0;", "a result"),
        ("mul.wide.u32 a0, r0, 4; st.u64 [base], a0;", "a result"),
        (f"mul.wide.u32 a0, r0, 256; setp.eq.u64 p, a0, 0x500; {BRANCH}", "a branch"),
        (
            "shfl.sync.idx.b32 r0, r0, 0, 31, 1; cvt.rn.f32.u32 r0, r0; st.u32 [base], r0;",
            "a result",
        ),
    ],
)
def test_those_that_do_are_reported(snippets, use, what):
    report = snippets.report(PARTLY_WRITTEN + use, block=1)
    assert f"{what} depends on a value from 'tile' that nothing wrote" in report
    assert "ld.shared.u32 r0, [tile]" in report


def test_on_turing_even_the_lanes_that_ldmatrix_ignores_need_an_address(snippets):
    body = """
        mov.u32 r0, tile; rem.u32 r1, tid, {}; mad.lo.u32 r0, r1, 16, r0;
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{r2}}, [r0];
    """
    snippets.run(body.format(8))
    assert "past the end of 'tile'" in snippets.report(body.format(32))
