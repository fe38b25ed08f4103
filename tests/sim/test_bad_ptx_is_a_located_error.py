"""PTX that is malformed or not modelled is refused by name and line, never with a traceback."""

import pytest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("vadd.u32.u32.u32 r0, r1, r2;", "does not model the instruction 'vadd.u32.u32.u32'"),
        ("add.strange.s32 r0, r1, r2;", "does not model the instruction 'add.strange.s32'"),
        ("mul.f32.f16 r0, r1, r2;", "does not model the instruction 'mul.f32.f16'"),
        ("ld.u32.u16 r0, [own];", "does not model the instruction 'ld.u32.u16'"),
        ("add.f32.f16 r0, r1, r2;", "'add.f32.f16' needs .target sm_100"),
        ("add.s32 r0, r1;", "'add.s32' cannot take 2 operands"),
        ("mov.b32 r9, 1;", "the register 'r9' is not declared"),
        ("mov.u32 r0, %pm7;", "'%pm7' is not declared"),
        ("bra nowhere;", "there is no label 'nowhere'"),
        (".global .u64 table = absent;", "'absent' is not defined"),
        ("call absent;", "the function 'absent' is not defined"),
        ("add.s32 r0, r1 r2;", "expected ',' or ';' before 'r2'"),
        ("{" * 100 + "}" * 100, "blocks nest more than 64 deep"),
    ],
)
def test_the_error_names_the_line(snippets, line, message):
    report = snippets.report(line)
    assert report.startswith("PTX line 13: error: ")
    assert message in report
