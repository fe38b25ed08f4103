"""Gives an OpenMP region that is a plain nest the schedules that `#pragma tile` would.

Its data stays as OpenMP has it: each schedule takes the region's own maps and arguments. So does
its arithmetic, unless -ffast-math lets sums be reordered. A launch that no schedule suits, or whose
arrays overlap, runs the region's own kernels.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.clause_table import TILE_PRAGMA
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.frontend.traversal import changed_variables, free_variables, walk
from omp2ptx.offload import items
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Capture, Passing, Region
from omp2ptx.offload.plain_nests import PlainNest
from omp2ptx.offload.shim.constructs import ConstructWriter
from omp2ptx.tile import costs, folds, hulls, maps, pointwise, report, selection, shim
from omp2ptx.tile.parallelism import Fact
from omp2ptx.tile.subject import Schedule, Subject, analyze
from omp2ptx.tile.tiling import UnsuitedError

# Fewer points than this would leave most of a GPU without a tile.
_LEAST_POINTS = {"tiled map": 1 << 18}
_USUAL_LEAST_POINTS = 1 << 16
_SMALL_STENCIL = 10  # reads
_MOST_ACCESSES = 128


def improve(
    code: DeviceCode, target: tree.Construct, function: str, nest: PlainNest, region: Region
) -> str:
    """Adds to the region what schedules there are, and returns their listing."""
    sizes = _mapped_sizes(nest, region)
    try:
        if sizes and (target.clause("nowait") or target.clause("depend")):
            raise UnsuitedError(f"'{sizes[0].name}' is mapped, and may change before it runs")
        subscripts = (node for node in walk(nest.loop) if isinstance(node, tree.Deref))
        if sum(not isinstance(node.type, types.Array) for node in subscripts) > _MOST_ACCESSES:
            raise UnsuitedError("it has so many accesses that one would take long to compile")
        subject = _analyzed(code, _as_tile_nest(target, nest, region), function)
        schedules = _schedules(subject, nest)
    except UnsuitedError as why:
        region.explanation.append(f"no tile schedule, as {why}")
        return ""

    own = {capture.variable: capture for capture in region.captures}
    for schedule in schedules:
        theirs = schedule.region
        theirs.mappings, theirs.host_values = region.mappings, region.host_values
        theirs.captures = [
            each
            if each.passing is Passing.VALUE
            else replace(own[each.variable], aligned=each.aligned)
            for each in theirs.captures
        ]
        schedule.facts |= Fact.INDEPENDENT
    subject.parallelism.checks = [
        replace(check, fact=Fact.INDEPENDENT)
        for check in subject.parallelism.checks
        if check.fact is Fact.PARALLEL
    ]
    subject.nest.doubts = [replace(doubt, reason="") for doubt in subject.nest.doubts]  # no warning
    least = _LEAST_POINTS.get(schedules[0].name, _USUAL_LEAST_POINTS)
    last = Schedule("own", replace(region), Fact(0))
    dispatcher = shim.Dispatcher(subject, [*schedules, last])
    region.dispatcher = _Dispatcher(dispatcher, _is_large(subject, least), sizes)
    region.explanation += [
        f"from {least} points on, the launch takes the first of these that suits its arguments:",
        *report.schedule_lines(schedules),
    ]
    return report.listing(subject, schedules)


def _analyzed(code: DeviceCode, construct: tree.Construct, function: str) -> Subject:
    try:
        subject = analyze(code, construct, function)
    except CompileError as error:  # of a nest that `#pragma tile` refuses, but OpenMP does not
        raise UnsuitedError(error.message) from None
    axes = subject.parallelism.axes
    if subject.members or subject.variables.counters:
        raise UnsuitedError("it would read a value on the host, or a counter is not private")
    if len(axes) < 2:
        raise UnsuitedError("fewer than two of its loops are known to be independent")
    for axis in axes:
        if not all(loop.is_rectangular for loop in subject.nest.loops_of(axis)):
            raise UnsuitedError(f"'{axis.name}' does not go one by one over a fixed range")
    return subject


def _schedules(subject: Subject, nest: PlainNest) -> list[Schedule]:
    in_order = not subject.code.unit.settings.fast_math
    staged = selection.staged(subject, in_order) if _gains_from_tiles(subject, nest) else []
    if schedules := staged or _reordered(subject, nest):
        return schedules
    if len(subject.nest.indices) > len(subject.parallelism.axes) and not nest.is_batched:
        folds.recognize(hulls.filled(subject), in_order)  # which says why it is none
    raise UnsuitedError("shared memory would not help it")


def _is_size(capture: Capture, nest: PlainNest) -> bool:
    is_integer = isinstance(capture.variable.type, types.Integer)
    is_mapped = capture.passing is Passing.MAPPED
    return is_integer and is_mapped and capture.variable not in changed_variables(nest.loop)


def _mapped_sizes(nest: PlainNest, region: Region) -> list[tree.Variable]:
    """Integers that a tile nest takes by value, though the region maps them."""
    return [capture.variable for capture in region.captures if _is_size(capture, nest)]


def _as_tile_nest(target: tree.Construct, nest: PlainNest, region: Region) -> tree.Construct:
    """With a clause for each array, so that nothing is derived or read on the host."""
    mapped: list[tree.Item] = []
    on_device: list[tree.Variable] = []
    used = free_variables(nest.loop)
    for capture in region.captures:
        variable, is_pointer = capture.variable, isinstance(capture.variable.type, types.Pointer)
        if variable not in used or variable in nest.private or _is_size(capture, nest):
            continue
        if capture.passing is Passing.VALUE and not is_pointer:
            continue
        if capture.passing in (Passing.VALUE, Passing.COPY) or (is_pointer and capture.by_address):
            raise UnsuitedError(f"'{variable.name}' is copied, or is a mapped pointer")
        if capture.passing is Passing.DEVICE:
            on_device.append(variable)
        elif capture.mapping and capture.mapping.item.variable and not capture.mapping.iterators:
            mapped.append(capture.mapping.item)
        elif is_pointer and not capture.mapping:
            zero = convert(0, types.LONG)
            section = tree.Section(variable.type, zero, zero)
            mapped.append(replace(items.of_variable(variable), sections=[section]))
        else:
            raise UnsuitedError(f"'{variable.name}' is mapped in parts")
    if table := next(filter(_is_table, mapped), None):
        raise UnsuitedError(f"'{table.text}' is a table of rows")
    clauses = [
        tree.Clause("map", frozenset({"tofrom"}), items=mapped),
        items.clause_of("is_device_ptr", on_device),
        items.clause_of("private", nest.private),
        tree.Clause("collapse", values=[operators.lvalue(nest.independent)]),
    ]
    return tree.Construct((TILE_PRAGMA,), clauses, nest.loop, at=target.at)


def _is_table(item: tree.Item) -> bool:
    return any(isinstance(section.of, types.Pointer) for section in item.sections[1:])


def _gains_from_tiles(subject: Subject, nest: PlainNest) -> bool:
    """Not a stencil that reaches into other planes, which tiles do not hold; nor a small one that
    a flat kernel's batches keep in registers."""
    try:
        found = maps.recognize(subject)
    except UnsuitedError:
        return False
    if found.transposed or not found.stencils:
        return True
    staged = {access for stencil in found.stencils for access in stencil.moves}
    arrays = [next(iter(stencil.moves)).array for stencil in found.stencils]
    beside = (a for a in subject.nest.shared_accesses if a.array in arrays and a not in staged)
    is_plane = len(set(arrays)) == len(arrays) and not any(beside)
    is_wide = max(stencil.reuse for stencil in found.stencils) > _SMALL_STENCIL
    return is_plane and (is_wide or not nest.is_batched)


def _reordered(subject: Subject, nest: PlainNest) -> list[Schedule]:
    """A thread for each point, if the region's threads do not lie along memory already."""
    across = pointwise.by_locality(subject)[-1]
    loop = subject.nest.loops_of(across)[0]
    closeness = partial(pointwise.closeness, subject)
    theirs = (
        each.index
        for each in subject.nest.loops
        if each.index and nest.innermost and each.source.at == nest.innermost.at
    )
    if closeness(across) <= max(map(closeness, theirs), default=0):
        return []
    if (loop.count.constant or costs.LEAST_SIDE) < costs.LEAST_SIDE:
        return []
    schedule = pointwise.parallel(subject)
    schedule.conditions.append(binary(">=", subject.count_of(across), costs.LEAST_SIDE))
    return [schedule]


def _is_large(subject: Subject, least: int) -> tree.Expr:
    loops = (subject.nest.loops_of(axis)[0] for axis in subject.parallelism.axes)
    counts = (convert(loop.count.expression(), types.DOUBLE) for loop in loops)
    return binary(">=", reduce(partial(binary, "*"), counts), least)


@dataclass
class _Dispatcher:
    """A small launch does not wait for the survey."""

    schedules: shim.Dispatcher
    is_large: tree.Expr
    sizes: list[tree.Variable]

    def __call__(self, writer: ConstructWriter) -> str:
        if writer.only_lists:
            return ""
        # A size that is on the device already may have another value there.
        addresses = [f"(const void *)&{writer.show(size)}" for size in self.sizes]
        tests = [f"__omp2ptx_translate({writer.name}.device, {a}) == {a}" for a in addresses]
        test = " && ".join([writer.show(self.is_large), *tests])
        own = writer.on_device(self.schedules.schedules[-1].region)
        return f"if ({test}) {{ {self.schedules(writer)}}} else {own}"
