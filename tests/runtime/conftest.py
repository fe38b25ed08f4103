"""Builds the runtime and the C programs of `c/` against a fake driver, and runs them.

A test module names its C file in `SOURCE`. Its tests get `run`, which runs one of that file's
programs, and `scenario`, which takes the name of each self-checking one in turn.
"""

import contextlib
import fcntl
import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent / "c"
RUNTIME = Path(__file__).parents[2] / "runtime"
STRICT = ["-Wall", "-Wextra", "-Werror"]


class Build:
    """The runtime, its stubs and the fake driver, compiled with one set of flags."""

    def __init__(self, folder, flags):
        self.folder = folder
        self.flags = [*flags, "-fPIC", f"-I{RUNTIME / 'include'}", f"-I{RUNTIME / 'src'}"]
        with self._making("libcuda.so.1") as is_needed:
            if is_needed:
                self._build()

    @contextlib.contextmanager
    def _making(self, name):
        """Parallel workers share the folder, and the first to want a file makes it."""
        with open(self.folder / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield not (self.folder / name).exists()

    def _build(self):
        folder = self.folder
        sources = [path for path in (RUNTIME / "src").glob("*.c") if path.name != "sim_loader.c"]
        self.compile(
            *STRICT,
            *["-shared", "-fvisibility=hidden", "-Wl,-soname,libomp2ptx.so.1", "-o", "embedded.so"],
            *[*sources, SOURCES / "no_simulator.c", "-ldl", "-lpthread"],
        )
        stubs = sorted((RUNTIME / "stubs").glob("*.c"))
        embedded = f'-DOMP2PTX_LIBRARY_PATH="{folder / "embedded.so"}"'
        self.compile(*STRICT, "-fvisibility=hidden", embedded, "-c", *stubs)
        objects = [f"{stub.stem}.o" for stub in stubs]
        subprocess.run(["ar", "rcs", "stubs.a", *objects], cwd=folder, check=True)
        self.compile("-shared", "-o", "libcuda.so.1", SOURCES / "fake_driver.c", "-ldl")

    def compile(self, *arguments):
        subprocess.run(["cc", *self.flags, *arguments], cwd=self.folder, check=True)

    def link(self, source, *flags):
        name = Path(source).stem
        libraries = ["stubs.a", "-L.", "-l:libcuda.so.1", "-ldl", "-lpthread"]
        with self._making(name) as is_needed:
            if is_needed:
                self.compile(
                    "-fopenmp", "-rdynamic", *flags, SOURCES / source, *libraries, "-o", name
                )
        return self.folder / name

    def run(self, source, *arguments, **variables):
        """Runs with a clean environment. A status other than `status` fails the test."""
        status = variables.pop("status", 0)
        environment = {
            "PATH": os.environ["PATH"],
            "LD_LIBRARY_PATH": str(self.folder),
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
            **{name: str(value) for name, value in variables.items()},
        }
        result = subprocess.run(
            [self.link(source), *map(str, arguments)],
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == status, result.stderr
        return result


@pytest.fixture(scope="session")
def runtime_build(tmp_path_factory, shared_cc):
    """Returns the build for a sanitizer, or the plain one."""

    @functools.cache
    def build(sanitizer=None):
        shared = shared_cc.folder / f"runtime-{sanitizer or 'plain'}"
        shared.mkdir(exist_ok=True)
        if sanitizer is None:
            return Build(shared, ["-O2"])
        folder = tmp_path_factory.mktemp("probe")
        flags = ["-O1", "-g", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"]
        (folder / "probe.c").write_text("int main(void) { return 0; }\n")
        for command in ["cc", *flags, "probe.c", "-o", "probe"], [folder / "probe"]:
            options = {"ASAN_OPTIONS": "detect_leaks=0"}
            if subprocess.run(command, cwd=folder, env=os.environ | options).returncode != 0:
                pytest.skip(f"-fsanitize={sanitizer} does not work on this machine")
        return Build(shared, flags)

    return build


@pytest.fixture
def run(runtime_build, request):
    return functools.partial(runtime_build().run, request.module.SOURCE)


def pytest_generate_tests(metafunc):
    if "scenario" in metafunc.fixturenames:
        text = (SOURCES / metafunc.module.SOURCE).read_text()
        metafunc.parametrize("scenario", re.findall(r"^SCENARIO\((\w+)\)", text, re.MULTILINE))
