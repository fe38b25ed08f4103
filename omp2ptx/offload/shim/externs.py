"""Declares for the shim the globals that a region declares for itself, with `extern`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.traversal import free_variables
from omp2ptx.offload.model import Region


def declarations(host: HostDirective, region: Region, launch: str) -> Iterator[str]:
    """Of those that the text of the `launch` names."""
    assert host.construct
    used = free_variables(host.construct)
    for variable in (v for v in host.externs if re.search(rf"\b{re.escape(v.name)}\b", launch)):
        name, at = variable.name, used[variable].at or host.at
        if any(other.name == name and other is not variable for other in used):
            if any(capture.variable is variable for capture in region.captures):
                message = f"this region uses both the global '{name}' and a local one; rename one"
                raise CompileError(message, at)
        elif _is_known(variable.type, host.at.source.text[: host.at.offset]):
            own = "__thread " * (variable.storage is tree.Storage.THREAD_LOCAL)
            yield f"extern {own}{variable.type.spell(name)}; "
        else:
            raise CompileError(f"the type of '{name}' must be declared before the region", at)


def _is_known(type_: types.Type, earlier_text: str) -> bool:
    while isinstance(type_, types.Array | types.Pointer):
        type_ = type_.element if isinstance(type_, types.Array) else type_.target
    if not isinstance(type_, types.Record):
        return True
    name = type_.definition.tag or type_.definition.alias
    return bool(name and re.search(rf"\b{re.escape(name)}\b", earlier_text))
