import pytest

SOURCE = "errors.c"
ENTER_DATA, EXIT_DATA, UPDATE = 1, 2, 3
AT_SECOND = "omp2ptx: second.c:22: error: "
DRIVER_CALLS = """
    cuInit cuDeviceGetCount cuDeviceGet cuDeviceGetAttribute cuDevicePrimaryCtxRetain
    cuCtxGetCurrent cuCtxSetCurrent cuModuleLoadDataEx cuModuleGetFunction cuModuleGetGlobal_v2
    cuFuncGetAttribute cuFuncSetAttribute cuOccupancyMaxActiveBlocksPerMultiprocessor
    cuMemGetInfo_v2 cuMemAlloc_v2 cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2
    cuMemcpy2DAsync_v2 cuMemsetD8Async cuStreamCreate cuStreamSynchronize cuLaunchKernel
"""


@pytest.mark.parametrize(
    ("program", "phrases"),
    [
        ("partial_overlap", ["'alias' (200 bytes", "not inside, 'a' (200 bytes", "first.c:11"]),
        ("implicit_over_two_parts", ["'a' (400 bytes", "several separate parts", "first.c:11"]),
        ("member_outside_its_siblings", ["'s.y'", "one allocation", "'s.x'", "first.c:11"]),
        ("negative_length", ["'a' has a negative or impossibly large length"]),
        ("out_of_memory", ["'huge' needs 8388608 bytes", "free of 4194304", "'a' (400 bytes"]),
        ("kernel_fault", ["CUDA_ERROR_ILLEGAL_ADDRESS", "'a' (400 bytes", "OMP2PTX_DEVICE=sim"]),
        ("missing_kernel", ["lacks the kernel absent"]),
    ],
)
def test_failure_names_line_and_variables(run, program, phrases):
    message = run(program, status=1, FAKE_MEMORY=4 << 20).stderr
    assert message.startswith(AT_SECOND)
    assert [phrase for phrase in phrases if phrase not in message] == []


@pytest.mark.parametrize("kind", [ENTER_DATA, EXIT_DATA, UPDATE])
def test_missing_present_data_is_named_with_what_is_mapped(run, kind):
    headline, table = run("not_present", kind, status=1).stderr.split("\n", 1)
    assert headline.startswith(AT_SECOND + "'b'") and "must be present" in headline
    assert "'a'" in table and "first.c:11" in table


def test_output_is_flushed(run):
    assert run("partial_overlap", status=1).stdout == "output before the error\n"


@pytest.mark.parametrize("call", DRIVER_CALLS.split())
def test_each_driver_call_is_checked(run, call):
    message = run("every_call", status=1, FAKE_FAIL=call, OMP2PTX_DEVICE="cuda").stderr
    assert message.startswith(AT_SECOND) and "CUDA_ERROR_UNKNOWN" in message


def test_double_free_is_caught(run):
    assert "was freed already" in run("double_free", status=1).stderr


def test_object_of_another_version_is_refused(run):
    assert "old.c was compiled for runtime interface 999" in run("old_unit", status=1).stderr


def test_warnings_appear_once_for_each_site(run):
    assert run("warnings", status=1).stderr.splitlines() == [
        "omp2ptx: first.c:11: warning: 100% sure",
        "omp2ptx: second.c:22: warning: 100% sure",
        AT_SECOND + "the end",
    ]


def test_forked_child_may_exit_but_not_offload(run):
    assert run("use_after_fork").stderr.startswith(AT_SECOND + "this process was forked")


def test_handler_takes_over_and_the_construct_is_undone(run):
    result = run("handler_takes_over_and_the_construct_is_undone", FAKE_MEMORY=4 << 20)
    assert (result.stdout, result.stderr) == ("ok\n", "")
