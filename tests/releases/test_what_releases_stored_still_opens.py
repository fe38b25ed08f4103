"""Each folder here has what a release made of kept.c; see keep.py."""

from __future__ import annotations

import lzma
import platform
import shutil
import sys
from pathlib import Path

import pytest

from omp2ptx.cache import cache_dir

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="they are x86-64 files")

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/kept.o.xz"))
MAIN = """int check(void);
int main(void)
{
    int seen = 0;
    #pragma omp target map(from: seen)
    seen = 1;
    return !seen || check();
}
"""
# Today's runtime is loaded first, so it serves the old library too.
SCRIPT = """import numpy as np, omp2ptx
omp2ptx.compile('void f(void) {\\n#pragma omp target\\n;\\n}').f()
kept = omp2ptx.load('libkept.so')
assert kept.total(n=2, values=np.array([5, 7], np.int32)) == 18
raise SystemExit(kept.check())
"""


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, cc):
    for packed in request.param.glob("*.xz"):
        (cc.folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return request.param


def test_an_object_links_with_a_new_one_and_keeps_its_tuning(cc, release, accelerator):
    program = cc.build(MAIN, "kept.o")
    shutil.copytree(release / "tuning", cache_dir() / "tuning", dirs_exist_ok=True)
    log = cc.verify(program, accelerator).stderr
    assert "_tensor_" in log
    assert accelerator != "sim" or "tuned for" not in log


def test_a_library_opens_with_its_prototypes(cc, release, accelerator):
    script, hopper = cc.write("open.py", SCRIPT), {"OMP2PTX_SIM": "check,arch=sm_90"}
    assert "_tensor_" in cc.verify(sys.executable, accelerator, [script], hopper).stderr
