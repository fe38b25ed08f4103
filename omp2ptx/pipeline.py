"""One translation unit, from preprocessed text to host text and device code."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from omp2ptx.codegen import device_unit, library, llvm, module
from omp2ptx.diagnostics import Diagnostic
from omp2ptx.frontend import host, limits, tree
from omp2ptx.frontend import prototypes as signatures
from omp2ptx.frontend.clause_table import TILE_PRAGMA
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.source import Location, Source
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload import advice, plain_nests, regions, sequences
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.offload.shim.splice import Splicer
from omp2ptx.resources import host_compiler
from omp2ptx.settings import Settings

_RECURSION_LIMIT = 20_000


@dataclass
class Translation:
    host_text: str = ""
    device: bytes | None = None
    warnings: list[Diagnostic] = field(default_factory=list)
    explanations: list[str] = field(default_factory=list)
    tile_text: str = ""


def translate(source: Source, settings: Settings) -> Translation:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    result = Translation()
    unit = Unit(source, settings, library.load(host_compiler(), settings))
    directives = host.find_directives(unit)
    with limits.bounded_stack(directives[0].at if directives else Location(source, 0)):
        code = DeviceCode(unit)
        planned = _plan_regions(code, directives, result)
        result.host_text = Splicer(code, planned, result.warnings).file(directives)
        if not code.is_empty:
            result.device = _device_code(code)
    return result


def prototypes(source: Source, settings: Settings) -> list[signatures.Prototype]:
    return signatures.exported(Unit(source, settings))


def _plan_regions(
    code: DeviceCode, directives: list[HostDirective], result: Translation
) -> dict[HostDirective, Region]:
    planned = {}
    for node in _all(directives):
        if not (node.construct and node.directive):
            continue
        result.warnings += advice.for_sections(node.construct)
        if node.directive.name == TILE_PRAGMA:
            plan = _plan_nest
        elif node.construct.leaves[0] == "target":
            plan = _plan_target
        else:
            continue
        with limits.bounded_stack(node.at):
            planned[node] = plan(code, node, result)
        # A tile nest's one-thread kernel is only its last resort.
        idleness = planned[node].idleness if plan is _plan_target else None
        said = filter(None, [*planned[node].explanation, idleness])
        lines = "".join(f"\n  {line}" for line in said)
        result.explanations.append(f"{node.at}: {node.directive.name} in '{node.function}'{lines}")
    return planned


def _plan_target(code: DeviceCode, node: HostDirective, result: Translation) -> Region:
    def plan(target: tree.Construct) -> Region:
        region = regions.plan(code, target, node.function)
        nest = plain_nests.find(code, target, region)
        if isinstance(nest, str):
            region.explanation.append(f"no tile schedule, as {nest}")
        elif nest:
            from omp2ptx.tile import openmp  # a file with no such nest need not wait for the import

            result.tile_text += openmp.improve(code, target, node.function, nest, region)
        return region

    assert node.construct
    whole = regions.expanded(code, node.construct)
    parts = [plan(part) for part in sequences.split(code, whole)]
    region = sequences.join(code, whole, parts) if parts else plan(whole)
    result.warnings += advice.for_region(code.unit, code.analysis, node, region)
    return region


def _plan_nest(code: DeviceCode, node: HostDirective, result: Translation) -> Region:
    from omp2ptx.tile import planning  # a file with no tile nest need not wait for the import

    plan = planning.plan(code, node)
    result.warnings += plan.warnings
    result.tile_text += plan.text
    return plan.region


def _all(directives: list[HostDirective]) -> Iterator[HostDirective]:
    for node in directives:
        yield node
        yield from _all(node.children + [choice for _, choice in node.choices])


def _device_code(code: DeviceCode) -> bytes:
    text, facts = module.generate(code)
    return device_unit.pack(facts, llvm.parse(text).as_bitcode())
