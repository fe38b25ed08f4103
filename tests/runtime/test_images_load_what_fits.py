import pytest

SOURCE = "images.c"


def test_scenario(run, scenario):
    assert run(scenario).stdout == "ok\n"


def trace(result):
    return result.stdout.splitlines()[:-1]


@pytest.mark.parametrize(
    ("capability", "codes", "chosen"),
    [
        (90, "ptx75 ptx90a cubin80 cubin90 cubin90a", "cubin90a"),
        (86, "ptx75 ptx86 cubin80 cubin89 cubin90", "cubin80"),
        (90, "ptx75 ptx90a ptx90 cubin80", "ptx90a"),
        (100, "ptx75 ptx80 ptx90a cubin90a", "ptx80"),
        (75, "ptx80 ptx75", "ptx75"),
    ],
)
def test_best_code_is_loaded_once(run, capability, codes, chosen):
    result = run("load", *codes.split(), FAKE_CAPABILITY=capability, FAKE_TRACE=1)
    assert trace(result) == [f"load {chosen}"]


def test_rejected_cubin_falls_back_and_says_so(run):
    result = run("load", "ptx75", "badcubin90", FAKE_TRACE=1)
    assert trace(result) == ["load badcubin90", "load ptx75"]
    assert "sm_90 cubin failed" in result.stderr and "trying the sm_75 PTX" in result.stderr


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ("badptx75", "line 1: the JIT objects"),
        ("lateptx75", "the NVIDIA driver is too old for this code"),
        ("ptx100 cubin80", "can run none of this program's device code, which is: sm_100 PTX"),
        ("ptx75 newer", "the device image has format 2"),
    ],
)
def test_unusable_image_is_explained(run, codes, message):
    assert message in run("load", *codes.split(), status=1).stderr


@pytest.mark.parametrize(
    ("flag", "environment", "limit"),
    [
        ("heap", {}, f"heap {1 << 30}"),
        ("heap", {"FAKE_MEMORY": 800}, "heap 100"),
        ("heap", {"OMP2PTX_HEAP_SIZE": "3m"}, f"heap {3 << 20}"),
        ("stack", {}, "stack 8192"),
        ("stack", {"OMP2PTX_STACK_SIZE": "20000"}, "stack 20000"),
    ],
)
def test_limits_rise_only_on_request(run, flag, environment, limit):
    assert trace(run("load", "ptx75", flag, FAKE_TRACE=1, **environment)) == [limit, "load ptx75"]


def test_larger_limits_stay(run):
    assert trace(run("load", "ptx75", "stack", FAKE_TRACE=1, FAKE_LIMITS=9000)) == ["load ptx75"]


def test_link_pointers_hold_host_addresses_under_unified_memory(run):
    result = run("link_pointers_hold_host_addresses_under_unified_memory", FAKE_UNIFIED=1)
    assert result.stdout == "ok\n"


def test_libraries_share_one_table_and_unload(run, runtime_build):
    plugin = runtime_build().link("plugin.c", "-shared")
    result = run("libraries_share_one_table_and_unload", plugin, status=1, FAKE_TRACE=1)
    assert result.stdout.splitlines() == ["load ptx", "unload"] * 3
    assert "'data of an unloaded library'" in result.stderr
    assert "reference count 3" in result.stderr
