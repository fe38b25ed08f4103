"""Fixtures that make PTX: from a few lines of it, or from CUDA."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from omp2ptx.runtime import ptx

KERNEL = """.version 7.8
.target sm_75
.address_size 64
.shared .align 16 .b8 tile[256];
{declarations}
.visible .entry kernel(.param .u64 data)
{{
    .reg .pred p, q;
    .reg .b32 tid, team, r<8>;
    .reg .b64 base, own, a<4>;
    mov.u32 tid, %tid.x; mov.u32 team, %ctaid.x;
    ld.param.u64 base, [data]; mad.wide.u32 own, tid, 4, base;
{body}
    ret;
}}
"""


class Snippets:
    """Runs a kernel's body on 64 words of `data`. `own` is the address of the thread's word."""

    @staticmethod
    def text(body, declarations=""):
        return KERNEL.format(body=body.strip("\n"), declarations=declarations)

    def run(self, body, *, grid=1, block=32, options="check", declarations=""):
        data = np.zeros(64, np.int32)
        with ptx.load(self.text(body, declarations), "sim", options) as module:
            module.launch("kernel", grid, block, data)
        return data

    def report(self, body, **settings):
        with pytest.raises(ptx.DeviceError) as caught:
            self.run(body, **settings)
        return str(caught.value)


@pytest.fixture
def snippets():
    return Snippets()


@cache
def _compile_cuda(path, *flags):
    with tempfile.NamedTemporaryFile("r", suffix=".ptx") as output:
        command = ["nvcc", "-ptx", "-lineinfo", "-arch=sm_75", *flags, path, "-o", output.name]
        subprocess.run(command, check=True)
        return Path(output.name).read_text()


@pytest.fixture
def nvcc():
    """The PTX for a CUDA file."""
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    return _compile_cuda
