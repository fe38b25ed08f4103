"""The Python API for PTX text."""

import numpy as np
import pytest

from omp2ptx.runtime import ptx

SCALE = """
.version 7.0
.target sm_75
.address_size 64
.global .u32 launches;

.visible .entry scale(.param .u64 from, .param .u64 to, .param .f32 by, .param .s16 plus)
{
    .reg .b32 index, x, y;
    .reg .b64 a, b;
    mov.u32 index, %ctaid.y; mov.u32 x, %ntid.x; mov.u32 y, %tid.x;
    mad.lo.u32 index, index, x, y;
    ld.param.u64 a, [from]; mad.wide.u32 a, index, 4, a;
    ld.param.u64 b, [to]; mad.wide.u32 b, index, 4, b;
    ld.param.s16 y, [plus]; cvt.rn.f32.s32 y, y;
    ld.f32 x, [a]; ld.param.f32 index, [by];
    fma.rn.f32 x, x, index, y;
    st.f32 [b], x;
}

.visible .entry count(.param .u64 to, .param .align 4 .b8 pair[8])
{
    .reg .b32 x;
    .reg .b64 a;
    ld.param.u64 a, [to]; ld.param.u32 x, [pair+4];
    atom.global.add.u32 x, [launches], x;
    st.u32 [a], x;
}
"""


def test_arrays_go_and_come_back(accelerator):
    source, result = np.arange(66, dtype=np.float32), np.zeros(66, np.float32)
    source.flags.writeable = False
    with ptx.load(SCALE, accelerator) as module:
        assert module.kernels == ["scale", "count"]
        module.launch("scale", (1, 2), 33, source, result, 2, -1)
        module.launch("scale", (1, 2), 33, result, result, np.float32(0.5), 0)
    assert np.array_equal(result, source - 0.5)


def test_globals_last_between_launches_and_belong_to_one_module(accelerator):
    old, pair = np.zeros(1, np.uint32), np.array([0, 5], np.uint32).tobytes()
    with ptx.load(SCALE, accelerator) as first, ptx.load(SCALE, accelerator) as second:
        seen = []
        for module in (first, first, second, first):
            module.launch("count", 1, 1, old, pair)
            seen.append(old[0])
    assert seen == [0, 5, 0, 10]


def test_bad_ptx_is_an_error_with_its_line(accelerator):
    with pytest.raises(ptx.DeviceError, match=r"(?s)line 17.*frobnicate"):
        ptx.load(SCALE.replace("fma.rn.f32", "frobnicate.f32"), accelerator)


ARRAY = np.zeros(8, np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("nope", 1, 1), ValueError, "there are: scale, count"),
        (("scale", 1, 1, ARRAY), TypeError, "takes 4 arguments, not 1"),
        (("scale", 1, 1, ARRAY, ARRAY, 1.0, 1 << 16), TypeError, "65536 does not fit 'plus'"),
        (("scale", 1, 1, ARRAY, ARRAY, 1.0, 0.5), TypeError, "0.5 does not fit 'plus'"),
        (("scale", 1, 1, ARRAY, ARRAY, np.float64(1), 0), TypeError, "does not fit 'by'"),
        (("scale", 1, 1, ARRAY[::2], ARRAY, 1.0, 0), ValueError, "must be contiguous"),
        (("scale", 1, 1, ARRAY, ARRAY[1:], 1.0, 0), ValueError, "'to' overlaps"),
        (("scale", 0, 1, ARRAY, ARRAY, 1.0, 0), ValueError, "positive sizes"),
        (("scale", 1, (64, 32), ARRAY, ARRAY, 1.0, 0), ptx.DeviceError, "1024 threads"),
    ],
)
def test_bad_launches_are_refused(arguments, error, message):
    with ptx.load(SCALE, "sim") as module, pytest.raises(error, match=message):
        module.launch(*arguments)


def test_a_fault_ends_only_its_own_module():
    with ptx.load(SCALE, "sim") as broken, ptx.load(SCALE, "sim") as sound:
        for threads in (9, 1):
            with pytest.raises(ptx.DeviceError, match="past the end of 'from'"):
                broken.launch("scale", 1, threads, ARRAY, ARRAY, 1.0, 0)
        result = ARRAY.copy()
        sound.launch("scale", 1, 8, ARRAY, result, 1.0, 3)
    assert set(result) == {3}
    with pytest.raises(ValueError, match="closed"):
        sound.launch("scale", 1, 8, ARRAY, result, 1.0, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [("chek", "'chek' is not a simulator option; they are check,"), ("arch=sm_42", "no sm_42")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ptx.DeviceError, match=message):
        ptx.load(SCALE, "sim", options)
