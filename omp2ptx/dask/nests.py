"""Finds a loaded function's tile nest, and has the tile compiler analyse it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from omp2ptx.codegen import library
from omp2ptx.dask import surroundings
from omp2ptx.dask.refusal import SplitError
from omp2ptx.diagnostics import CompileError
from omp2ptx.driver.command_line import parse
from omp2ptx.frontend import read_only, tree, types
from omp2ptx.frontend.clause_table import TILE_PRAGMA
from omp2ptx.frontend.source import Location, Source
from omp2ptx.frontend.traversal import changed_variables, free_variables, walk
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.resources import host_compiler
from omp2ptx.runtime.functions import Function
from omp2ptx.tile.nest import Nest
from omp2ptx.tile.rewriting import statements_of
from omp2ptx.tile.subject import Subject, analyze

# The text is preprocessed already, and its warnings have been shown.
_SPENT_FLAGS = ("-D", "-U", "-include", "-imacros", "-W", "-pedantic", "-l", "-L")
_TAKE_A_WORD = ("-D", "-U", "-include", "-imacros", "-l", "-L")


@dataclass(eq=False)
class TileFunction:
    name: str
    parameters: list[tree.Variable]
    declarations: list[tree.Declare]  # before the nest, the lengths of array parameters first
    subject: Subject
    flags: list[str]
    context: str = ""  # its file, less what the nest does not need
    statics: list[tree.Variable] = field(default_factory=list)  # that it reads; none can change

    @property
    def nest(self) -> Nest:
        return self.subject.nest

    def refusal(self, reason: str, at: Location | None = None) -> SplitError:
        return _refusal(self.name, reason, at or self.subject.construct.at)

    def unwritable(self, error: CompileError) -> SplitError:
        at = error.where if isinstance(error.where, Location) else None
        return self.refusal(f"it cannot be compiled for blocks: {error.message}", at)


def _refusal(name: str, reason: str, at: Location | None) -> SplitError:
    return SplitError(f"{f'{at}: ' if at else ''}{name}() cannot run on Dask arrays: {reason}")


def read(function: Function) -> TileFunction:
    return _read(os.fspath(function.library), function.__name__)


@lru_cache(maxsize=64)
def _read(path: str, name: str) -> TileFunction:
    try:
        built = json.loads(Path(path).with_suffix(".sources.json").read_text())
    except FileNotFoundError:
        raise _refusal(
            name, "that needs its C source; load that, not a built library", None
        ) from None
    flags = _lasting(built["flags"])
    settings = parse([*flags, "-x", "c", "-"]).settings
    for each in built["sources"]:
        source = Source(each["path"], each["text"], macros=each["macros"])
        unit = Unit(source, settings, library.load(host_compiler(), settings))
        found = unit.find(name)
        if isinstance(found, tree.Function) and found.definition and found.external:
            return _examine(unit, found, flags)
    raise _refusal(name, "it is not defined in any of the C files that were loaded", None)


def _lasting(flags: list[str]) -> list[str]:
    pairs = zip(["", *flags], flags, strict=False)
    return [
        w for before, w in pairs if before not in _TAKE_A_WORD and not w.startswith(_SPENT_FLAGS)
    ]


def _examine(unit: Unit, function: tree.Function, flags: list[str]) -> TileFunction:
    shape = "its body must be one '#pragma tile' nest, after any declarations of numbers"
    assert function.definition
    try:
        definition = function.definition()
    except CompileError as error:
        raise _refusal(function.name, f"{shape} ({error.message})", function.at) from None
    *before, last = statements_of(definition.body) or [definition.body]
    stray = next((each for each in before if not _declares_numbers(each)), None)
    if stray or not (isinstance(last, tree.Construct) and last.leaves == (TILE_PRAGMA,)):
        raise _refusal(function.name, shape, (stray or last).at or function.at)
    declarations = [each for each in before if isinstance(each, tree.Declare)]
    subject = analyze(DeviceCode(unit), last, function.name, rebases=False)
    result = TileFunction(function.name, definition.parameters, declarations, subject, flags)
    for reason, at in _obstacles(result):
        raise result.refusal(reason, at)
    needed = _needed(result)
    result.context = surroundings.text_for(unit, needed)
    result.statics = [each for each in needed if isinstance(each, tree.Variable)]
    return result


def _declares_numbers(statement: tree.Stmt) -> bool:
    """From other numbers alone: blocks have none of the arrays where the function had them."""
    return (
        isinstance(statement, tree.Declare)
        and isinstance(types.element_of(statement.variable.type), types.Arithmetic)
        and not changed_variables(statement)
        and not any(types.holds_pointer(variable.type) for variable in free_variables(statement))
    )


def _obstacles(function: TileFunction) -> Iterator[tuple[str, Location | None]]:
    subject = function.subject
    for variable, value in subject.members.items():
        name, at = variable.name, variable.at
        if isinstance(variable.type, types.Record):
            yield f"the last value of '{name}' depends on the data; declare it in the nest", at
        elif any(isinstance(node, tree.Member) for node in walk(value)):
            yield f"'{name}' is a member of a structure; make it a parameter", at
        else:
            yield f"'{name}' is a bound to declare as an integer before the nest", at
    if clause := subject.construct.clause("reduction"):
        yield "a 'reduction' clause makes all blocks write the same data", clause.at
    for node in walk(function.nest.body):
        if isinstance(node, tree.Construct | tree.Atomic):
            yield "an atomic update does not reach other blocks", node.at
    for access in function.nest.shared_accesses:
        array, at = access.array, access.node.at
        if array is None:
            yield f"it is not known which array '{access.text}' reaches", at
        elif (array.is_pointee or access.writes) and not (
            array.is_pointee and array.variable in function.parameters
        ):
            yield f"'{array.name}' is not an array parameter", at


def _needed(function: TileFunction) -> set[tree.Function | tree.Variable]:
    """The functions and static variables that it reaches. Refuses those that workers lack."""
    code = function.subject.code
    seen: set[tree.Function | tree.Variable] = set()
    waiting: list[tree.Node] = [*function.declarations, function.nest.body]
    while waiting:
        for node in walk(waiting.pop()):
            if isinstance(node, tree.FunctionName) and node.function not in seen:
                callee = node.function
                seen.add(callee)
                if code.in_library(callee):
                    continue
                if callee.at and callee.at.in_system_header:
                    if callee.definition or callee.type.parameters:
                        continue
                    reason = f"workers would get other results from '{callee.name}'; pass one in"
                    raise function.refusal(reason, node.at)
                if not callee.definition:
                    raise function.refusal(f"'{callee.name}' is defined in another file", node.at)
                waiting.append(callee.definition().body)
            elif isinstance(node, tree.Name) and node.variable not in seen:
                variable = node.variable
                if variable.storage is tree.Storage.AUTOMATIC:
                    continue
                seen.add(variable)
                if not (variable.defined and _is_constant(code.unit, variable)):
                    reason = f"workers lack the value of '{variable.name}'; make it a parameter"
                    raise function.refusal(reason, node.at)
                waiting += [variable.initializer()] if variable.initializer else []
    return seen


def _is_constant(unit: Unit, variable: tree.Variable) -> bool:
    return types.is_const(variable.type) or read_only.never_changes(unit, variable)
