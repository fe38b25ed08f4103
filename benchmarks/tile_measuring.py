"""Checks a kernel of benchmarks/tile.py, and times it in turn with its peers."""

from __future__ import annotations

import ctypes
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from tile_problems import Problem, Tensor, random, torch

from omp2ptx.resources import host_compiler

SOURCES = [Path(__file__).resolve().parent / f"tile_{name}.c" for name in ("kernels", "variants")]
_ROUNDS = 15
_SERIAL_ROWS = 4
_ERROR_RATIO = 4  # ours may be so many times the larger of the peer's and the serial C's
_DOUBLE_ERROR = 1e-14  # where the peer's result is itself the reference


@dataclass
class Measurement:
    seconds: dict[str, float]  # by contender
    error: float
    allowed_error: float


def _tensors(problem: Problem) -> list[Tensor]:
    return [each for each in problem.arguments if torch.is_tensor(each)]


def _error(result: Tensor, reference: Tensor) -> float:
    return float((result.double() - reference).norm() / reference.norm())


@cache
def _serial_library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "serial.so")
        command = [*host_compiler(), "-O2", "-w", "-shared", "-fPIC", *map(str, SOURCES)]
        subprocess.run([*command, "-o", str(path), "-lm"], check=True)
        return ctypes.CDLL(str(path))


def _serial_error(name: str, problem: Problem, before: Tensor, reference: Tensor) -> float:
    """From the same C without its pragma: of the first rows, if those can be had alone."""
    output = _tensors(problem)[-1]
    own = [before if each is output else each for each in problem.arguments]
    own = [each.cpu() if torch.is_tensor(each) else each for each in own]
    rows = slice(_SERIAL_ROWS if problem.has_rows else None)
    own[0] = rows.stop or own[0]
    kinds: dict[type, Any] = {int: ctypes.c_long, float: ctypes.c_float}
    _serial_library()[name](
        *(ctypes.c_void_p(x.data_ptr()) if torch.is_tensor(x) else kinds[type(x)](x) for x in own)
    )
    result = [each for each in own if torch.is_tensor(each)][-1]
    return _error(result[rows], reference[rows].cpu())


def interleaved(calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Median times on the GPU's clock, from a call's first kernel's start to its last's end."""
    for call in calls.values():
        call()
    torch.cuda.synchronize()
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True
    ) as profile:
        for call in [*calls.values()] * _ROUNDS:
            torch.cuda._sleep(1)  # its kernel marks where a call's begin
            torch.cuda.synchronize()
            call()
            torch.cuda.synchronize()
    events = (e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA)
    spans: list[list[Any]] = []
    for event in sorted(events, key=lambda event: event.time_range.start):
        if "spin_kernel" in event.name:
            spans.append([])
        else:
            spans[-1].append(event.time_range)
    if len(spans) != _ROUNDS * len(calls) or not all(spans):
        raise RuntimeError("the profiler did not record every call")
    times = [1e-6 * (max(each.end for each in span) - span[0].start) for span in spans]
    return {name: statistics.median(times[n :: len(calls)]) for n, name in enumerate(calls)}


def measure(name: str, kernels: Mapping[str, Callable[..., None]], problem: Problem) -> Measurement:
    """`kernels` all do what the one called `name` does. The error is the worst of theirs."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = problem.allows_tf32
    *inputs, output = _tensors(problem)
    before = output.clone()
    reference = problem.formula(*(each.double() for each in inputs), before.double().clone())
    peer = partial(problem.formula, *inputs, before.clone())
    allowed = _ERROR_RATIO * _error(peer(), reference)
    calls: dict[str, Callable[[], object]] = {}
    errors = []
    for label, kernel in kernels.items():
        output.copy_(before)
        calls[label] = partial(kernel, *problem.arguments)
        calls[label]()
        errors.append(_error(output, reference))
    error = float(torch.tensor(errors, dtype=torch.float64).max())  # a NaN wins
    if output.dtype == torch.float64:
        allowed = _DOUBLE_ERROR
    elif error > allowed and (problem.has_rows or problem.peer == "copy"):
        allowed = max(allowed, _ERROR_RATIO * _serial_error(name, problem, before, reference))

    if problem.peer == "copy":
        source = random(int(problem.work) // 8)
        peer = partial(torch.empty_like(source).copy_, source)
    calls[problem.peer] = peer
    if problem.factors:
        from tile_triton import multiply

        calls["Triton"] = partial(multiply, *problem.factors, torch.empty_like(output))
        if not _error(calls["Triton"](), reference) <= allowed:
            print(f"tile.py: Triton's result for {name} is wrong, and not timed", file=sys.stderr)
            del calls["Triton"]
    return Measurement(interleaved(calls), error, allowed)
