"""Ours and the host compiler's alike, unless NO_COLOR or a flag says otherwise."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from omp2ptx.resources import PACKAGE

OURS = "void f(void) {\n#pragma omp target nonsense\n;\n}\n"
HOSTS = "int f(void) { return nowhere; }\n"
HOSTS_THROUGH_US = "void f(void) {\n#pragma omp target\nnowhere++;\n}\n"


def on_a_terminal(cc, source, *flags, **variables):
    cc.write("bad.c", source)
    inherited = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    env = {**inherited, "PYTHONPATH": str(PACKAGE.parent), "TERM": "xterm", **variables}
    env["PYTHONPATH"] += os.pathsep + os.environ.get("PYTHONPATH", "")
    ours, theirs = pty.openpty()
    subprocess.run([*cc.command, "-c", "bad.c", *flags], cwd=cc.folder, env=env, stderr=theirs)
    os.close(theirs)
    printed = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # EIO marks the end
        while piece := terminal.read(4096):
            printed += piece
    return printed.decode()


@pytest.mark.parametrize("source", [OURS, HOSTS, HOSTS_THROUGH_US])
def test_no_color_leaves_the_same_text(cc, source):
    coloured, plain = on_a_terminal(cc, source), on_a_terminal(cc, source, NO_COLOR="1")
    assert re.search(r"31m(\x1b\[K)?error:", coloured)
    assert re.sub(r"\x1b\[[\d;]*[mK]", "", coloured) == plain


def test_flags_and_a_dumb_terminal_decide_too(cc):
    assert "\x1b" not in on_a_terminal(cc, OURS, "-fno-color-diagnostics")
    assert "\x1b" not in on_a_terminal(cc, OURS, TERM="dumb")
    forced = cc("-c", "bad.c", "-fdiagnostics-color=always", env={"NO_COLOR": "1"}).stderr
    assert "\x1b[1mbad.c:2:20:\x1b[m \x1b[1;31merror:" in forced
    assert forced.endswith("\x1b[1;32m^\x1b[m\n")
