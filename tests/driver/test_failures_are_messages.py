"""Whatever goes wrong, there is a message, status 1, no traceback and no output."""

import os
import sys

import pytest


def with_planted_fault(cc, statement, env=None):
    """Runs the command with a device link step that executes `statement`."""
    script = f"""
import os, omp2ptx.codegen.link, omp2ptx.driver.main
def fault(*arguments):
    {statement}
omp2ptx.codegen.link.LinkedUnits = fault
omp2ptx.driver.main.main()
"""
    return cc.execute(sys.executable, "-c", script, "single.c", env=env or {})


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            "os.write(2, b'LLVM ERROR: planted\\n'); os.abort()",
            "generating PTX: LLVM ERROR: planted",
        ),
        ("os._exit(1)", "generating PTX: exit status 1"),
        ("raise KeyError('planted')", "KeyError: 'planted'"),
    ],
)
def test_a_crash_is_one_line(cc, single, statement, message):
    result = with_planted_fault(cc, statement)
    assert result.returncode == 1
    assert result.stderr.startswith("omp2ptx: error: internal error: ")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (cc.folder / "a.out").exists()


def test_a_traceback_can_be_asked_for(cc, single):
    result = with_planted_fault(cc, "raise KeyError", {"OMP2PTX_TRACEBACK": "1"})
    assert "Traceback" in result.stderr
    assert "in fault" in result.stderr


def test_an_interrupted_build_leaves_nothing(cc, single):
    (cc.folder / "tmp").mkdir()
    statement = "os.kill(os.getppid(), 15); __import__('time').sleep(60)"
    result = with_planted_fault(cc, statement, {"TMPDIR": str(cc.folder / "tmp")})
    assert (result.returncode, result.stderr) == (-15, "")
    assert sorted(os.listdir(cc.folder)) == ["single.c", "tmp"]
    assert not list((cc.folder / "tmp").glob("omp2ptx-*"))


def test_an_interrupt_ends_the_host_compilers_own_children(cc, single):
    slow = 'case "$*" in *single.o*) touch started; sleep 5; echo late >&2;; esac'
    cc.write("tools/as", f'#!/bin/sh\n{slow}\nexec as "$@"\n').chmod(0o755)
    wait = "os.system('timeout 20 sh -c \"until test -e started; do sleep 0.05; done\"')"
    statement = f"{wait}; os.kill(os.getppid(), 15); __import__('time').sleep(60)"
    result = with_planted_fault(cc, statement, {"COMPILER_PATH": str(cc.folder / "tools")})
    assert (result.returncode, result.stderr) == (-15, "")


@pytest.mark.parametrize(
    ("flags", "env", "message"),
    [
        (["-fpack-struct"], {}, "device code cannot follow '-fpack-struct'"),
        (["-static"], {}, "cannot be static"),
        (["-lno-such-library"], {}, "no-such-library"),
        (["-fno-such-flag"], {}, "-fno-such-flag"),
        ([], {"OMP2PTX_CC": "no-such-cc"}, "cannot find the host C compiler 'no-such-cc'"),
    ],
)
def test_a_build_that_cannot_be_done_says_why(cc, single, flags, env, message):
    result = cc("single.c", *flags, env=env)
    assert result.returncode == 1
    assert message in result.stderr
    assert os.listdir(cc.folder) == ["single.c"]


def test_no_input(cc):
    result = cc("-O2")
    assert result.returncode == 1
    assert "no input files" in result.stderr


def test_one_bad_file_does_not_stop_the_others(cc, single):
    cc.write("bad.c", "void f(void) {\n#pragma omp target nonsense\n;\n}\n")
    result = cc("-c", "bad.c", "single.c")
    assert result.returncode == 1
    assert result.stderr.startswith("bad.c:2:20: error: ")
    assert sorted(path.name for path in cc.folder.glob("*.o")) == ["single.o"]


@pytest.mark.parametrize("stage", ["-c", "-E"])
@pytest.mark.parametrize("ending", ["kill -KILL $PPID", "kill -TERM $PPID", "exit 1"])
def test_half_an_output_never_replaces_a_whole_one(cc, stage, ending):
    halting = f"""#!/bin/sh
for word; do [ "$last" = -o ] && echo half > "$word" && {{ {ending}; exit; }}; last=$word; done
exec cc "$@"
"""
    cc.write("halting", halting).chmod(0o755)
    cc.write("plain.c", "int one = 1;\n")
    output = cc.write("out/plain", "whole")
    env = {"OMP2PTX_CC": "./halting", "TMPDIR": str(cc.folder)}
    assert cc(stage, "plain.c", "-o", output, env=env).returncode != 0
    assert [path.read_text() for path in output.parent.iterdir()] == ["whole"]


def test_run_says_where_a_programs_arguments_go(cc, single):
    assert "go after '--'" in cc("run", "single.c", "5").stderr
