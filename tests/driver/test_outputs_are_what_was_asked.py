"""Stages, images, odd paths, and the `run` and `info` commands."""

import os
import struct

import pytest

from omp2ptx import __version__
from omp2ptx.cache import cache_dir
from omp2ptx.driver.host import Host
from omp2ptx.driver.image import CUBIN, PTX
from omp2ptx.resources import find_ptxas


def codes_in(program):
    """The kind, capability and exactness of each code in the program's image."""
    data = program.read_bytes()
    image = data[data.index(b"OMP2PTXI\1\0\0\0") :]
    (count,) = struct.unpack_from("<Q", image, 40)
    return [struct.unpack_from("<IHH", image, 48 + 24 * index) for index in range(count)]


@pytest.mark.parametrize(
    ("stage", "text"), [("host", "__omp2ptx_run"), ("llvm", "ptx_kernel"), ("ptx", ".target sm_75")]
)
def test_emit_prints_one_stage(cc, single, stage, text):
    assert text in cc(f"--emit={stage}", "single.c").check().stdout
    assert os.listdir(cc.folder) == ["single.c"]


def test_emit_takes_a_file_and_an_architecture(cc, single):
    assert cc("--emit=ptx", "--offload-arch=sm_90", "single.c", "-o", "k.ptx").check().stdout == ""
    assert ".target sm_90" in (cc.folder / "k.ptx").read_text()


def test_explain_builds_only_when_given_an_output(cc, single):
    assert "single.c:6" in cc("--explain", "single.c").check().stdout
    assert os.listdir(cc.folder) == ["single.c"]
    assert "single.c:6" in cc("--explain", "single.c", "-o", "app").check().stdout
    cc.verify("app")


@pytest.mark.skipif(not find_ptxas(), reason="ptxas is not installed")
def test_architectures_fixed_at_compile_time_get_cubins(cc, single):
    cc("-c", "--offload-arch=sm_80,sm_90a", "single.c").check()
    assert cc("single.o").check().stderr == ""
    assert codes_in(cc.folder / "a.out") == [(PTX, 75, 0), (CUBIN, 80, 0), (CUBIN, 90, 1)]


def test_without_ptxas_each_architecture_gets_ptx(cc, single, with_ptxas):
    cc.execute(*with_ptxas(None), "--offload-arch=sm_80", "single.c").check()
    assert codes_in(cc.folder / "a.out") == [(PTX, 75, 0), (PTX, 80, 0)]


@pytest.mark.gpu
@pytest.mark.skipif(not find_ptxas(), reason="ptxas is not installed")
def test_this_machines_gpu_gets_a_cubin(cc, single):
    assert CUBIN in [kind for kind, _, _ in codes_in(cc.build(single))]


def test_a_program_does_not_refer_to_the_cache(cc, single):
    assert bytes(cache_dir()) not in cc.build(single, "-g").read_bytes()


def test_preprocessed_output_compiles_again(cc):
    source = """
#include <stdio.h>
#define TEAMS 2
int main(void) {
    int x = 0;
#pragma omp target teams num_teams(TEAMS) reduction(+: x)
    x += 1;
    puts(x == 2 ? "ok" : "wrong");
}
"""
    cc("-E", "-", "-o", "test.i", stdin=source).check()
    cc("test.i").check()
    cc.verify("a.out")


def test_source_from_standard_input_and_output_to_nowhere(cc, single):
    cc("-x", "c", "-", stdin=single.read_text()).check()
    assert "<stdin>:6" in cc.verify("a.out").stderr
    cc("single.c", "-o", os.devnull).check()
    assert not os.path.isfile(os.devnull)


def test_odd_paths(cc, single):
    odd = "a b'c\"d%s \\ \u00e9,$x"
    folder = cc.folder / odd
    source = cc.write(f"{odd}/{odd}.c", single.read_text())
    cc("-g", "-c", source, "-o", folder / "o.o", env={"TMPDIR": str(folder)}).check()
    cc(folder / "o.o", "-o", folder / odd, env={"TMPDIR": str(folder)}).check()
    assert f"{odd}.c:6" in cc.verify(folder / odd).stderr


def test_run_passes_arguments_and_status_and_rebuilds_for_a_changed_header(cc):
    source = """
#include <stdio.h>
#include "value.h"
int main(int argc, char **argv) {
    int x = 0;
#pragma omp target map(from: x)
    x = VALUE;
    printf("%s %d\\n", argv[argc - 1], x);
    return x;
}
"""
    cc.write("test.c", source)
    unseen = f"-DUNSEEN={os.urandom(8).hex()}"  # by the cache, which outlasts this test
    for value, builds in ((3, True), (3, False), (4, True)):
        cc.write("value.h", f"#define VALUE {value}\n")
        result = cc("run", "-v", unseen, "test.c", "--", "-c", env={"OMP2PTX_DEVICE": "host"})
        assert (result.returncode, result.stdout) == (value, f"-c {value}\n")
        assert ("cpp-output" in result.stderr) == builds


def test_run_takes_the_simulator_without_a_gpu_and_says_so(cc, single):
    result = cc("run", "single.c", env={"CUDA_VISIBLE_DEVICES": "", "OMP2PTX_LOG": "1"}).check()
    assert "running on the simulator, because" in result.stderr
    assert (result.stdout, result.launches("sim")) == ("ok\n", 1)


@pytest.mark.gpu
def test_run_takes_the_gpu(cc, single):
    assert cc("run", "single.c", env={"OMP2PTX_LOG": "1"}).check().launches("cuda") == 1


def test_info_names_what_was_found_and_what_is_missing(cc):
    assert "libdevice.10.bc" in cc("info").check().stdout
    result = cc("info", env={"OMP2PTX_CC": "no-such-cc"})
    assert result.returncode == 1
    assert "MISSING: cannot find the host C compiler" in result.stdout


def test_help_fits_a_screen_and_queries_are_answered(cc):
    assert 10 < len(cc("--help").check().stdout.splitlines()) <= 24
    assert cc("--version").check().stdout.startswith(f"omp2ptx {__version__}\n")
    assert "linux" in cc("-dumpmachine").check().stdout


@pytest.mark.skipif(Host().is_clang, reason="clang names these files in another way")
@pytest.mark.parametrize(
    ("arguments", "stem"), [("-c -o out/s.o", "out/s"), ("-o out/app", "out/app-single")]
)
def test_files_that_are_named_after_an_output_lie_beside_it(cc, single, arguments, stem):
    (cc.folder / "out").mkdir()
    cc("--coverage", "-fstack-usage", "single.c", *arguments.split()).check()
    assert (cc.folder / f"{stem}.gcno").exists()
    assert "main" in (cc.folder / f"{stem}.su").read_text()


def test_a_build_repeats_its_bytes(cc, single):
    for name in ("one.o", "other.o"):
        cc("-g", "-c", "single.c", "-o", name).check()
    assert (cc.folder / "one.o").read_bytes() == (cc.folder / "other.o").read_bytes()


@pytest.mark.skipif(not find_ptxas(), reason="ptxas is not installed")
def test_a_ptxas_without_threads_still_makes_cubins(cc, single, with_ptxas):
    old = cc.write(
        "old",
        '#!/bin/sh\ncase "$1" in --split*) echo "Unknown option \'${1#-}\'"; exit 1;; esac\n'
        f'exec {find_ptxas()} "$@"\n',
    )
    old.chmod(0o755)
    always_long = "import omp2ptx.driver.assembler as a; a._LONG_PTX = 0"
    built = cc.execute(*with_ptxas(old, always_long), "--offload-arch=sm_80", "single.c")
    assert built.check().stderr == ""
    assert codes_in(cc.folder / "a.out") == [(PTX, 75, 0), (CUBIN, 80, 0)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [("#!/bin/sh\nkill -9 $$", "Killed"), ("#!/bin/sh\n", "exit status 0"), ("", "Exec format")],
)
def test_a_broken_ptxas_is_a_warning_with_a_reason(cc, single, with_ptxas, text, reason):
    (broken := cc.write("broken", text)).chmod(0o755)
    built = cc.execute(*with_ptxas(broken), "--offload-arch=sm_80", "single.c")
    assert reason in built.check().stderr
    cc.verify("a.out")


@pytest.mark.parametrize("start", ["exec <&- >&- 2>&-", "trap '' CHLD"])
def test_a_build_needs_no_streams_and_no_signals_from_its_parent(cc, single, start):
    cc.execute("bash", "-c", f'{start}; exec "$@"', "-", *cc.command, "single.c").check()
    cc.verify("a.out")
