"""Fixtures that build C through the command and run it on a device.

`cc` builds and runs in the test's own folder. `device` repeats a test on the host, the simulator
and the GPU, and `accelerator` on the last two. Tests marked `gpu` skip where there is none.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from omp2ptx.driver.gpus import NoGpuError, query_driver

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT = 300  # seconds; only a hang takes so long
Word = str | Path

# The user's own settings must not change what the tests see.
_KEPT_VARIABLES = ("OMP2PTX_CACHE", "OMP2PTX_CC", "OMP2PTX_TRACEBACK")

# In the names of CuPy's and PyTorch's own kernels, which would take minutes under racecheck.
_FRAMEWORKS_KERNELS = ("cupy_", "_ZN2at6native")


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout: str
    stderr: str

    def check(self) -> Result:
        assert self.returncode == 0, f"status {self.returncode}\n{self.stdout}{self.stderr[-4000:]}"
        return self

    def check_assembled(self) -> Result:
        """A build only warns of PTX that ptxas refuses, and the simulator may still run that."""
        assert "made no code for" not in self.check().stderr, self.stderr[-4000:]
        return self

    def launches(self, device: str) -> int:
        """How many kernels OMP2PTX_LOG shows on that kind of device."""
        return len(re.findall(rf"\blaunch on {device}\b", self.stderr))


class Workspace:
    """A folder to write, build and run in. Relative paths start there."""

    command = (sys.executable, "-m", "omp2ptx")
    sanitizer: str | None = None  # the tool of compute-sanitizer under which the GPU's runs go

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __call__(
        self, *arguments: Word, env: Mapping[str, str] = {}, stdin: str | None = None
    ) -> Result:
        """Runs the omp2ptx command."""
        return self.execute(*self.command, *arguments, env=env, stdin=stdin)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="surrogateescape")
        return path

    def build(self, source: str | Path, *flags: Word) -> Path:
        """A program made at -O2 from C text, or from a file given as a Path."""
        path = self.write("test.c", source) if isinstance(source, str) else source
        program = self.folder / path.stem
        self("-O2", path, "-o", program, *flags).check_assembled()
        return program

    def refuse(self, source: str, *flags: Word) -> str:
        """The messages for C text that must not compile."""
        self.write("test.c", source)
        result = self("-c", "test.c", "-o", "refused.o", *flags)
        assert result.returncode == 1, result.stderr
        assert "Traceback" not in result.stderr
        assert "internal error" not in result.stderr
        assert not (self.folder / "refused.o").exists()
        return result.stderr

    def run(
        self,
        program: Word,
        device: str = "sim",
        arguments: Sequence[Word] = (),
        env: Mapping[str, str] = {},
    ) -> Result:
        """Runs a built program with OMP2PTX_LOG on, and with every check of the simulator."""
        settings = {"OMP2PTX_DEVICE": device, "OMP2PTX_LOG": "1", "OMP2PTX_SIM": "check", **env}
        if device == "cuda" and self.sanitizer:
            return self._sanitize(self.folder / program, *arguments, env=settings)
        return self.execute(self.folder / program, *arguments, env=settings)

    def _sanitize(self, *command: Word, env: Mapping[str, str]) -> Result:
        """Whatever the tool finds in a run that succeeds fails the test."""
        with tempfile.NamedTemporaryFile() as log:
            options = [f"--tool={self.sanitizer}", f"--log-file={log.name}"]
            options += ["--require-cuda-init=no", f"--launch-timeout={TIMEOUT}"]
            if self.sanitizer == "racecheck":
                options += ["--racecheck-num-workers=2"]
                options += [f"--kernel-name-exclude=kns={part}" for part in _FRAMEWORKS_KERNELS]
            exact = {"OMP2PTX_POOL": "0"} if self.sanitizer == "memcheck" else {}
            result = self.execute("compute-sanitizer", *options, *command, env={**exact, **env})
            found = Path(log.name).read_text(errors="replace")
        if "before first instrumented API call" in found and not result.launches("cuda"):
            return self.execute(*command, env=env)  # the tool has lost the status
        assert result.returncode or re.findall(r"SUMMARY: (\d+)", found) == ["0"], found[:6000]
        if result.returncode:
            print(found[:6000])  # shown if the test fails
        return result

    def verify(
        self,
        program: Word,
        device: str = "sim",
        arguments: Sequence[Word] = (),
        env: Mapping[str, str] = {},
    ) -> Result:
        """Runs a self-checking program: it must end with "ok", having used the device."""
        result = self.run(program, device, arguments, env).check()
        assert result.stdout.splitlines()[-1:] == ["ok"], result.stdout
        if device == "host":
            assert "launch on" not in result.stderr
        else:
            assert result.launches(device), f"no kernel was launched\n{result.stderr[-4000:]}"
        return result

    def execute(
        self, *command: Word, env: Mapping[str, str] = {}, stdin: str | None = None
    ) -> Result:
        """Runs any command, with this checkout importable."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OMP2PTX_", "OMP_", "MAKE", "PYTHONDONTWRITEBYTECODE"))
            or name in _KEPT_VARIABLES
        }
        paths = [ROOT, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
        search_path = os.pathsep.join(str(ROOT / path) for path in paths)
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={**inherited, "PYTHONPATH": search_path, **env},
            input=stdin or "",
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=TIMEOUT,
        )
        return Result(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def cc(tmp_path: Path) -> Workspace:
    return Workspace(tmp_path)


@pytest.fixture(scope="session")
def shared_cc(tmp_path_factory: pytest.TempPathFactory) -> Workspace:
    """A workspace that lasts the whole run, and that parallel workers share."""
    own = tmp_path_factory.getbasetemp()
    return Workspace(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)


@pytest.fixture
def on_path(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> None:
    """Puts this checkout's `omp2ptx` on PATH, with this Python and the tools beside it."""
    folder = tmp_path_factory.mktemp("bin")
    for name, command in {"omp2ptx": Workspace.command, "python": [sys.executable]}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (folder / name).chmod(0o755)
    for first in (Path(sys.executable).parent, folder):
        monkeypatch.setenv("PATH", str(first), prepend=os.pathsep)


@pytest.fixture(params=["host", "sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(params=["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def accelerator(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@cache
def _why_no_gpu() -> str | None:
    try:
        query_driver()
    except NoGpuError as why:
        return str(why)
    return None


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--require-gpu", action="store_true", help="fail if there is no GPU")
    parser.addoption(
        "--compute-sanitizer", metavar="TOOL", help="run the GPU's programs under that tool"
    )


def pytest_configure(config: pytest.Config) -> None:
    Workspace.sanitizer = config.getoption("--compute-sanitizer")
    if config.getoption("--require-gpu") and (why := _why_no_gpu()):
        raise pytest.UsageError(f"the GPU tests cannot run: {why}")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and (why := _why_no_gpu()):
        pytest.skip(f"no GPU: {why}")
