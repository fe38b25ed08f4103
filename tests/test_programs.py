"""Runs every program under tests/programs and samples on the host, the simulator and the GPU.

A program checks itself, and ends by printing "ok". A comment in its first lines may say more:

    /* test: devices=sim,cuda flags="-ffast-math -DN=3" env="OMP_NUM_TEAMS=2 A=b" launches=no */

`devices` limits where it runs, and `launches=no` says that it starts no kernel. `kernels` lists
regular expressions, each of which the log of a run on a device must match.
"""

from __future__ import annotations

import fcntl
import re
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = sorted([*ROOT.glob("tests/programs/**/*.c"), *ROOT.glob("samples/*.c")])
DEFAULTS = {"devices": "host,sim,cuda", "flags": "", "env": "", "launches": "yes", "kernels": ""}


def settings_of(source: Path) -> dict[str, str]:
    head = "\n".join(source.read_text(errors="replace").splitlines()[:20])
    comment = re.search(r"/\*\s*test:(.*?)\*/", head, re.DOTALL)
    given = dict(word.split("=", 1) for word in shlex.split(comment[1] if comment else ""))
    assert given.keys() <= DEFAULTS.keys(), f"{source}: unknown setting in its 'test:' comment"
    return DEFAULTS | given


def name_of(source: Path) -> str:
    return str(source.relative_to(ROOT).with_suffix("")).removeprefix("tests/programs/")


def built(workspace, source: Path) -> Path:
    """The program, built by the first of its tests to get here."""
    program = workspace.folder / f"program-{name_of(source).replace('/', '-')}"
    with open(f"{program}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            flags = shlex.split(settings_of(source)["flags"])
            workspace("-O2", source, "-o", program, *flags).check_assembled()
    return program


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        pytest.param(
            source,
            kind,
            id=f"{name_of(source)}-{kind}",
            marks=[pytest.mark.gpu] if kind == "cuda" else [],
        )
        for source in PROGRAMS
        for kind in settings_of(source)["devices"].split(",")
    ],
)
def test_program(cc, shared_cc, source, kind):
    settings, program = settings_of(source), built(shared_cc, source)
    env = dict(word.split("=", 1) for word in shlex.split(settings["env"]))
    if settings["launches"] == "no":
        assert cc.run(program, kind, env=env).check().stdout.splitlines()[-1:] == ["ok"]
    else:
        log = cc.verify(program, kind, env=env).stderr
        kernels = settings["kernels"].split() if kind != "host" else []
        assert [kernel for kernel in kernels if not re.search(kernel, log)] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("samples/*.py")), ids=lambda path: path.stem)
def test_sample_from_python(cc, script, device):
    result = cc.verify(sys.executable, device, [script])
    assert f"ran on {device}" in result.stdout
