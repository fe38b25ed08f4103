"""CuPy, PyTorch and JAX, where they are installed."""

import re
import sys
from importlib.util import find_spec

import pytest

from omp2ptx.resources import PACKAGE

SCENARIOS = "frameworks"


def needs(package):
    return pytest.mark.skipif(not find_spec(package), reason=f"{package} is not installed")


@pytest.mark.gpu
@pytest.mark.parametrize("name", [pytest.param(n, marks=needs(n)) for n in ("cupy", "torch")])
def test_gpu_arrays_pass_in_stream_order_with_no_copy(play, name):
    logs = re.findall(r"(?s)begin\n(.*?)end\n", play(name, "cuda").stderr)
    assert logs
    assert all("launch on cuda" in log and " copy " not in log for log in logs)


@needs("torch")
def test_host_tensors_pass(play):
    play("torch_on_the_host")


@needs("jax")
def test_jax_arrays_are_inputs_only(play, accelerator):
    play("jax", accelerator, **({"JAX_PLATFORMS": "cpu"} if accelerator == "sim" else {}))


@needs("torch")
@pytest.mark.parametrize("torch_is_first", [True, False])
def test_pytorch_may_be_imported_at_any_time(cc, device, torch_is_first):
    steps = ["import torch", f"lib = omp2ptx.load('{PACKAGE.parent}/samples/dot.c')"]
    script = "\n".join(["import omp2ptx", *(steps if torch_is_first else reversed(steps))])
    script += "\nx = torch.arange(1e5, dtype=torch.float64)\nassert lib.dot(10**5, x, x) == x @ x"
    cc.run(sys.executable, device, ["-c", script]).check()
