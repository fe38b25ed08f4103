import pytest

SOURCE = "endurance.c"
EVERY_PATH = {"FAKE_DEVICES": 2, "OMP2PTX_DEVICE": "cuda", "OMP2PTX_COPY_THREADS": 2}
REGION = r"""
int twice(int x)
{
    #pragma omp target map(x)
    x *= 2;
    return x;
}
"""
PLAIN_HOST = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(void)
{
    for (int round = 0; round < 5; round++) {
        void *library = dlopen("./twice.so", RTLD_NOW);
        if (!library || ((int (*)(int))dlsym(library, "twice"))(round) != 2 * round)
            return 2;
        dlclose(library);
    }
    puts("ok");
}
"""


def test_a_million_regions_keep_memory_flat(run):
    assert run("a_million_regions_keep_memory_flat").stdout == "ok\n"


@pytest.mark.parametrize(
    ("program", "sanitizer"),
    [
        ("libraries_come_and_go_in_flat_memory", None),
        ("a_library_closes_while_another_loads_its_code", "thread"),
        ("a_library_closes_while_another_loads_its_code", "address,undefined"),
    ],
)
def test_libraries_may_be_closed(runtime_build, program, sanitizer):
    build = runtime_build(sanitizer)
    result = build.run(SOURCE, program, build.link("plugin.c", "-shared"))
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_a_failed_call_is_an_error_or_does_no_harm(run):
    result = run("each_call_fails_in_turn", 0, **EVERY_PATH)
    calls, ended = map(int, result.stdout.split()[:2])
    errors = [line for line in result.stderr.splitlines() if ": error: " in line]
    assert calls > ended > 100
    assert len(errors) == ended and all("CUDA_ERROR_UNKNOWN" in line for line in errors)


def test_work_can_be_repeated_after_any_failed_call(runtime_build):
    build = runtime_build("address,undefined")
    result = build.run(SOURCE, "each_call_fails_in_turn", 1, OMP2PTX_PROFILE=1, **EVERY_PATH)
    assert int(result.stdout.split()[0]) > 100 and "Sanitizer" not in result.stderr


@pytest.fixture(scope="module")
def plain_host(shared_cc, tmp_path_factory):
    """A program that omp2ptx did not build, beside a library that it did."""
    cc = type(shared_cc)(tmp_path_factory.mktemp("plain"))
    cc("-shared", "-fPIC", cc.write("twice.c", REGION), "-o", "twice.so").check()
    cc.execute("cc", cc.write("host.c", PLAIN_HOST), "-ldl").check()
    return cc


def test_a_plain_program_opens_and_closes_a_library(plain_host, accelerator):
    assert plain_host.verify("a.out", accelerator).launches(accelerator) == 5


@pytest.mark.parametrize("reason", ["there is no NVIDIA driver", "is too old: it lacks cu"])
def test_a_missing_or_old_driver_is_named(plain_host, cc, reason):
    cc.write("libcuda.so.1", "")
    if "old" in reason:
        source = cc.write("old.c", "int cuInit(unsigned flags) { return 0; }")
        cc.execute("cc", "-shared", "-fPIC", source, "-o", "libcuda.so.1").check()
    env = {"LD_LIBRARY_PATH": str(cc.folder)}
    [warning] = plain_host.execute("./a.out", env=env).check().stderr.splitlines()
    assert "run on the host" in warning and reason in warning
    refused = plain_host.execute("./a.out", env={**env, "OMP_TARGET_OFFLOAD": "mandatory"})
    assert refused.returncode == 1 and reason in refused.stderr
