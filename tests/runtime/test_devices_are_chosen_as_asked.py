import pytest

SOURCE = "selection.c"
RANK_FIVE = {"FAKE_DEVICES": 3, "OMPI_COMM_WORLD_LOCAL_RANK": 5}


@pytest.mark.parametrize(
    ("requests", "environment", "devices"),
    [
        ("default 0 if0 initial -1 1", {}, "0 0 -1 -1 -1 -1"),
        ("default 2 3", {"FAKE_DEVICES": 3, "OMP_DEFAULT_DEVICE": 1}, "1 2 -1"),
        ("set=-1 default set=0 default", {}, "-1 0"),
        ("default 0 5", {"OMP2PTX_DEVICE": "host"}, "-1 -1 -1"),
        ("default", {"OMP_TARGET_OFFLOAD": " Disabled ", "OMP2PTX_DEVICE": "cuda"}, "-1"),
        ("default if0 initial", {"OMP_TARGET_OFFLOAD": "MANDATORY"}, "0 -1 -1"),
        ("if0 initial -1", {"OMP_TARGET_OFFLOAD": "mandatory", "FAKE_DEVICES": 0}, "-1 -1 -1"),
        ("unified default", {"FAKE_UNIFIED": 1}, "0"),
        ("default 0 set=0 default set=1 default", RANK_FIVE, "2 0 0 1"),
        ("default", {**RANK_FIVE, "OMP_DEFAULT_DEVICE": 0}, "0"),
        ("default", {**RANK_FIVE, "SLURM_LOCALID": 0}, "2"),
        ("default", {"FAKE_DEVICES": 3, "MPI_LOCALRANKID": 1}, "1"),
        ("default set=0 default", {**RANK_FIVE, "OMP2PTX_DEVICE": "host"}, "-1 -1"),
    ],
)
def test_choice_is_quiet(run, requests, environment, devices):
    result = run("select", *requests.split(), **environment)
    assert (result.stdout.split()[:-1], result.stderr) == (devices.split(), "")


@pytest.mark.parametrize(
    ("requests", "environment", "reason"),
    [
        ("default default", {"FAKE_DEVICES": 0}, "CUDA_ERROR_NO_DEVICE"),
        ("unified default default", {}, "unified_shared_memory"),
    ],
)
def test_fallback_says_why_once(run, requests, environment, reason):
    result = run("select", *requests.split(), **environment)
    assert result.stdout.split() == ["-1", "-1", "ok"]
    [line] = result.stderr.splitlines()
    assert "run on the host" in line and reason in line


@pytest.mark.parametrize(
    ("requests", "environment", "message"),
    [
        ("2", {}, "device 2 does not exist: there is 1 device"),
        ("-4", {}, "device -4 does not exist"),
        ("4294967296", {}, "device 4294967296 does not exist"),
        ("set=-4 default", {}, "the default device"),
        ("default", {"OMP_DEFAULT_DEVICE": 7}, "the default device 7 does not exist"),
        ("default", {"OMP2PTX_DEVICE": "cuda", "FAKE_DEVICES": 0}, "OMP2PTX_DEVICE is cuda, but"),
        ("default", {"OMP2PTX_DEVICE": "sim"}, "is sim, but this build has no simulator"),
        ("default", {"OMP2PTX_DEVICE": "gpu"}, "is 'gpu'; it must be cuda, sim or host"),
        ("default", {"OMP2PTX_LOG": "loud"}, "it must be 0 or 1"),
        ("default", {"OMP2PTX_HEAP_SIZE": "-1"}, "it must be a size"),
        ("default", {"OMP2PTX_STACK_SIZE": "8Q"}, "it must be a size"),
        ("default", {"OMP_TARGET_OFFLOAD": "yes"}, "it must be mandatory, disabled or default"),
        ("default", {"OMP_TARGET_OFFLOAD": "mandatory", "FAKE_DEVICES": 0}, "is mandatory, but"),
        ("default", {"OMP_TARGET_OFFLOAD": "mandatory", "OMP2PTX_DEVICE": "host"}, "is host"),
        ("unified default", {"OMP_TARGET_OFFLOAD": "mandatory"}, "unified_shared_memory"),
    ],
)
def test_impossible_choice_fails_at_the_site(run, requests, environment, message):
    line = run("select", *requests.split(), status=1, **environment).stderr.splitlines()[-1]
    assert line.startswith("omp2ptx: user.c:7: error: ") and message in line


@pytest.mark.parametrize("program", ["devices_have_separate_tables", "callers_context_is_restored"])
def test_several_devices(run, program):
    assert run(program, FAKE_DEVICES=3).stdout == "ok\n"


def test_unified_memory_is_used_in_place(run):
    assert run("unified_memory_is_used_in_place", FAKE_UNIFIED=1).stdout == "ok\n"


def test_log_shows_maps_copies_and_the_launch(run):
    assert run("logged", OMP2PTX_LOG=1).stderr.splitlines() == [
        "omp2ptx: user.c:7: map x (4 bytes) on cuda 0",
        "omp2ptx: user.c:7: copy x (4 bytes) to cuda 0",
        "omp2ptx: user.c:7: launch on cuda 0: grid 1x1x1, block 1x1x1, where",
        "omp2ptx: user.c:7: copy x (4 bytes) from cuda 0",
        "omp2ptx: user.c:7: unmap x (4 bytes) on cuda 0",
    ]


def test_log_does_not_call_a_host_run_a_launch(run):
    log = run("logged", OMP2PTX_LOG=1, OMP2PTX_DEVICE="host").stderr
    assert log == "omp2ptx: user.c:7: run on the host\n"
