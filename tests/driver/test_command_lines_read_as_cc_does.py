"""What the words of a command line come to."""

import pytest

from omp2ptx.diagnostics import CompileError, Diagnostic
from omp2ptx.driver.command_line import parse
from omp2ptx.driver.options import Input, Stage
from omp2ptx.settings import WARNINGS, Settings


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.c", "b.c", "c.o", "d.a", "e.s", "f.txt", "g.cpp", "libgomp.so"):
        (tmp_path / name).touch()


def read(line):
    return parse(line.split())


def test_files_and_libraries_keep_their_order():
    options = read("-L lib a.c -l x c.o -Wl,--whole-archive d.a e.s -x c f.txt -x none b.c -lm")
    assert options.link_line == [
        *("-L", "lib", Input("a.c", "c"), "-lx", "c.o", "-Wl,--whole-archive", "d.a"),
        *(Input("e.s", "assembler"), Input("f.txt", "c"), Input("b.c", "c"), "-lm"),
    ]


def test_unknown_flags_and_separate_values_are_passed_on():
    flags = "-I inc -DN=4 -include a.c -march=native --param x=1 -fnew-thing -Wall -std=c11"
    options = read(f"{flags} b.c")
    assert options.flags == flags.split()
    assert options.inputs == [Input("b.c", "c")]


def test_the_earliest_stage_wins():
    assert read("-c -E -S a.c").stage is Stage.PREPROCESS
    assert read("-S -c a.c").stage is Stage.ASSEMBLY
    assert read("-x c-header a.c -o a.gch").stage is Stage.OBJECT


def test_the_hosts_openmp_library_is_left_for_last():
    assert read("-lgomp c.o libgomp.so -lomp").link_line == ["c.o"]


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("-O3", Settings()),
        ("-Ofast", Settings(fast_math=True)),
        ("-Ofast -O2", Settings()),
        ("-ffast-math -O2", Settings(fast_math=True)),
        ("-fno-fast-math -Ofast", Settings()),
        ("-ffp-contract=off -fwrapv", Settings(contract=False, wrapping_signed=True)),
        ("-fshort-enums -fcommon -fno-common", Settings(short_enums=True)),
    ],
)
def test_flags_that_change_meaning_reach_both_compilers(flags, settings):
    options = read(flags)
    assert (options.settings, options.flags) == (settings, flags.split())


@pytest.mark.parametrize(
    ("flags", "architectures"),
    [
        ("--offload-arch=sm_80,sm_90a --offload-arch sm_80", ("sm_80", "sm_90a")),
        ("-fopenmp=libomp -fopenmp-targets=nvptx64 -Xopenmp-target -march=sm_86", ("sm_86",)),
        ("-Xopenmp-target=nvptx64-nvidia-cuda -march=sm_90 -fopenmp-cuda-mode", ("sm_90",)),
        ("-fopenmp -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80", ("sm_80",)),
        ("-mp=gpu -gpu=cc80,cc90,nomanaged -Minfo=mp", ("sm_80", "sm_90")),
    ],
)
def test_other_compilers_offload_flags_are_understood(flags, architectures):
    options = read(flags)
    assert (options.settings.architectures, options.flags) == (architectures, [])


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("-fast -c11 -tp=native -Kieee -Mnofma", "-O3 -std=gnu11 -march=native -ffp-contract=off"),
        ("-mp=gpu -gpu=ccnative,lineinfo,nofma -Mneginfo", "-g -ffp-contract=off"),
        ("-gline-tables-only -Rpass=openmp-opt -Wno-openmp-mapping -foffload-lto", "-g1"),
        ("-foffload=-lm -foffload=nvptx-none=-O3 -lomptarget.devicertl", ""),
    ],
)
def test_other_compilers_flags_become_those_that_any_host_takes(theirs, ours):
    assert read(theirs) == read(ours)


@pytest.mark.parametrize(
    ("flags", "is_on"),
    [("-ggdb3", True), ("-gdwarf-4", True), ("-g -gz", True), ("-g -g0", False), ("-gz", False)],
)
def test_the_last_level_of_g_counts(flags, is_on):
    assert bool(read(flags).settings.debug_folder) == is_on


def test_prefix_maps_apply_to_the_folder_of_line_tables(tmp_path):
    settings = read(f"-ffile-prefix-map={tmp_path.parent}=/src -g").settings
    assert settings.debug_folder == f"/src/{tmp_path.name}"


def test_an_old_gpu_in_another_compilers_flag_is_only_a_remark():
    options = read("-gpu=cc70")
    assert options.settings.architectures == ()
    assert "sm_70 is not supported" in options.remarks[0]


def test_response_files_nest_and_quote(tmp_path):
    (tmp_path / "outer").write_text("-c @inner\n'-DTEXT=two words'")
    (tmp_path / "inner").write_text("a.c")
    options = read("@outer")
    assert (options.flags, options.inputs) == (["-DTEXT=two words"], [Input("a.c", "c")])
    (tmp_path / "inner").write_text("@outer")
    with pytest.raises(CompileError, match="includes itself"):
        read("@outer")


@pytest.mark.parametrize(
    ("flags", "severity"),
    [
        ("", "warning"),
        ("-w -Werror", None),
        ("-Wno-NAME -Werror", None),
        ("-Wno-NAME -WNAME", "warning"),
        ("-Werror", "error"),
        ("-Werror -Wno-error", "warning"),
        ("-Werror=NAME", "error"),
        ("-Wno-error=NAME -Werror", "warning"),
    ],
)
def test_our_warnings_obey_w_flags_that_the_host_never_sees(flags, severity):
    name = next(iter(WARNINGS))
    options = read(flags.replace("NAME", name))
    shown = options.warnings.apply(Diagnostic("warning", "text", option=name))
    assert (shown and shown.severity) == severity
    assert not any(name in flag for flag in options.flags)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.c -o", "missing argument to '-o'"),
        ("missing.c", "missing.c: no such file"),
        ("g.cpp", "compiles only C"),
        ("-x c++ a.c", "compiles only C"),
        ("-c a.c b.c -o x.o", "several files"),
        ("a.c -o ./a.c", "also the output file"),
        ("a.c -o no/a.out", "no such directory"),
        ("--offload-arch=sm_35", "unsupported GPU architecture 'sm_35'"),
        ("-Woffload-lost", "names no warning; there are .*offload-lost-write"),
        ("-mp=gpu -acc", "not OpenACC"),
        ("--emit=sass", "one of host, tile, llvm, ptx"),
        ("-fopenmp-targets=amdgcn-amd-amdhsa", "NVIDIA GPUs only"),
        ("-gpu=cc80,managed", "requires unified_shared_memory"),
    ],
)
def test_mistakes_are_named(line, message):
    with pytest.raises(CompileError, match=message):
        read(line)
