"""Kernels that start from given registers and shared memory, and hand both back."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

from omp2ptx.driver.gpus import query_driver
from omp2ptx.runtime import ptx

TILE_BYTES = 44 << 10

PRELUDE = f"""
.version 8.8
.target $TARGET
.address_size 64
.shared .align 1024 .b8 tile[{TILE_BYTES}];
.shared .align 8 .b64 full, empty;
.shared .align 4 .b32 slot;
"""

# `leads` holds in thread 0, `start` is the address of `tile`, and `tensor` that of the map.
KERNEL = """
.visible .entry case$NUMBER(.param .align 64 .b8 map[128], .param .u64 rows, .param .u64 images,
                            .param .u64 array) $CLUSTER
{
    .reg .pred p, q, leads;
    .reg .b$WIDTH r<$COUNT>;
    .reg .b32 tid, team, start, at, w<4>;
    .reg .b64 row, image, data, tensor, address, a, b;
    mov.u32 tid, %tid.x; mov.u32 team, %ctaid.x; mov.u32 start, tile; setp.eq.u32 leads, tid, 0;
    mov.u64 tensor, map; cvta.param.u64 tensor, tensor; ld.param.u64 data, [array];
    mad.lo.u32 at, team, $THREADS, tid; ld.param.u64 row, [rows]; mad.wide.u32 row, at, $ROW, row;
    ld.param.u64 image, [images]; mad.wide.u32 image, team, $BYTES, image;
    $LOADS
    $FILL
    $FENCE $MEET
$BODY
    $MEET
    $STORES
    $DRAIN
    ret;
}
"""
SWEEP = """{ mul.lo.u32 at, tid, 16;
    more: setp.lt.u32 p, at, $BYTES; @!p bra done;
    mad.wide.u32 address, at, 1, image; add.u32 w0, start, at; .reg .b64 x, y;
    ld.%s.v2.b64 {x, y}, [%s]; st.%s.v2.b64 [%s], {x, y};
    mad.lo.u32 at, $THREADS, 16, at; bra more; done: }"""
MEET_CLUSTER = "barrier.cluster.arrive; barrier.cluster.wait;"


@dataclass
class State:
    registers: np.ndarray  # by team, thread and register; of 32 or 64 bits
    shared: np.ndarray  # by team and byte
    data: np.ndarray = field(default_factory=lambda: np.zeros(4, np.uint32))


@dataclass
class Case:
    """All its teams are one cluster. `tensor` holds TensorMap's arguments after the array."""

    name: str
    body: str
    state: State
    holds: Callable[[State], bool]
    tensor: dict | None = None


def wait(barrier, parity=0):
    test = f"mbarrier.try_wait.parity.shared.b64 p, [{barrier}], {parity};"
    return f"{{ again: {test} @!p bra again; }}"


def names(first, count):
    return "{" + ", ".join(f"r{first + i}" for i in range(count)) + "}"


def _kernel(number, case, target):
    teams, threads, count = case.state.registers.shape
    size = case.state.registers.itemsize
    values = {
        "BODY": case.body.strip("\n"),
        "NUMBER": number,
        "CLUSTER": f".reqnctapercluster {teams}" * (teams > 1),
        "LOADS": " ".join(f"ld.b$WIDTH r{i}, [row+{i * size}];" for i in range(count)),
        "STORES": " ".join(f"st.b$WIDTH [row+{i * size}], r{i};" for i in range(count)),
        "FILL": SWEEP % ("global", "address", "shared", "w0"),
        "DRAIN": SWEEP % ("shared", "w0", "global", "address"),
        "FENCE": "fence.proxy.async;" * target.endswith("a"),
        "MEET": MEET_CLUSTER if teams > 1 else "bar.sync 0;",
        "WIDTH": 8 * size,
        "COUNT": count,
        "THREADS": threads,
        "ROW": count * size,
        "BYTES": case.state.shared.shape[1],
    }
    text = KERNEL
    for name, value in values.items():
        text = text.replace(f"${name}", str(value))
    return text


def module_text(cases, target):
    kernels = (_kernel(number, case, target) for number, case in enumerate(cases))
    return PRELUDE.replace("$TARGET", target) + "".join(kernels)


def launch(module, number, case):
    state = State(*(np.array(part, order="C") for part in vars(case.state).values()))
    tensor = ptx.TensorMap(state.data, **case.tensor) if case.tensor else bytes(128)
    teams, threads, _ = state.registers.shape
    module.launch(f"case{number}", teams, threads, tensor, *vars(state).values())
    return state


def failures(cases, target, device, options="check"):
    """The names of the cases that do not hold."""
    text = module_text(cases, target)
    if device == "cuda" and target != f"sm_{query_driver().gpus[0].capability}a":
        pytest.skip(f"the cases need {target}")
    with ptx.load(text, device, options) as module:
        return [c.name for i, c in enumerate(cases) if not c.holds(launch(module, i, c))]


def assemble(cases, target, folder):
    """The simulator forgives some PTX that a GPU's driver would refuse."""
    if not shutil.which("ptxas"):
        pytest.skip("ptxas is not installed")
    (folder / "cases.ptx").write_text(module_text(cases, target))
    command = ["ptxas", "-O0", f"-arch={target}", "cases.ptx", "-o", "cases.cubin"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)
