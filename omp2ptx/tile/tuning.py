"""Tells the runtime how to time a schedule's kernels against each other."""

from __future__ import annotations

import hashlib

import omp2ptx
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.printer import quote
from omp2ptx.offload.shim.constructs import ConstructWriter
from omp2ptx.tile.nest import Home
from omp2ptx.tile.subject import Schedule, Subject

_MAX_OUTPUTS = 8  # OMP2PTX_MAX_OUTPUTS
_BFLOAT16 = 0x102  # OMP2PTX_BFLOAT16
_NAME = "__omp2ptx_tuning"


def can_try(subject: Subject) -> bool:
    """Whether a trial can be pointed at copies of everything that the nest writes."""
    writes = [access for access in subject.nest.shared_accesses if access.writes]
    for access in writes:
        array = access.array
        if array is None or not subject.is_argument(array):
            return False
        if not (access.is_certain or (array.home is Home.DERIVED and not array.is_declared)):
            return False
    return len({access.array for access in writes}) <= _MAX_OUTPUTS


def enable(schedule: Schedule, labels: list[str]) -> None:
    schedule.labels = labels
    address = tree.Variable("tuning", types.VOID_POINTER, host_value=f"&{_NAME}")
    schedule.region.launch.tuning = operators.lvalue(address)


def declaration(subject: Subject, schedule: Schedule, writer: ConstructWriter) -> str:
    """Of its `struct omp2ptx_tuning`."""
    nest, region = subject.nest, schedule.region
    outputs = []
    for number, capture in enumerate(region.captures):
        for array in nest.arrays:
            if array.variable is capture.variable and nest.is_written(array):
                kinds = {a.node.type for a in nest.accesses if a.writes and a.array is array}
                kind = kinds.pop()
                size = kind.size if isinstance(kind, types.Floating) and not kinds else 0
                size = _BFLOAT16 if size and kind == types.BFLOAT16 else size
                span = (writer.show(subject.result_for(array, name)) for name in ("first", "end"))
                outputs.append(f"{{{number}, {size}, {', '.join(span)}}}")
    inner = (loop for loop in nest.loops if loop.index not in subject.parallelism.axes)
    depth = next((loop.count.expression() for loop in inner if loop.is_rectangular), 1)
    symbols = [variant.symbol for variant in region.launch.variants]  # they digest the source
    kernel = repr((omp2ptx.__version__, subject.code.unit.settings, symbols, schedule.text))
    identity = hashlib.sha256(kernel.encode("utf-8", "surrogateescape")).hexdigest()[:16]
    labels = ", ".join(map(quote, schedule.labels))
    return (
        f"static const char *const {_NAME}_labels[] = {{{labels}}};\n"
        f"struct omp2ptx_tuning {_NAME} = {{0x{identity}ul, {_NAME}_labels, {writer.show(depth)}, "
        f"{len(outputs)}, {{{', '.join(outputs) or '{0}'}}}}};\n"
    )
