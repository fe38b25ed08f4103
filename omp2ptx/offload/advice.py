"""Warnings for the classic traps of offloading."""

from __future__ import annotations

import re

from omp2ptx.diagnostics import CompileError, Diagnostic, warning
from omp2ptx.frontend import printer, tree, types
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.traversal import base_pointer, children, root_variable, walk
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload import items, members
from omp2ptx.offload.effects import Analysis
from omp2ptx.offload.model import MapFlag, Passing, Region

ERROR_REACHED = "an 'error' directive was reached"
# Signs that a file puts device addresses in its structs itself.
_DEVICE_POINTERS = re.compile(
    r"[=)]\s*omp_(target_alloc|get_mapped_ptr)\s*\(|\buse_device_(ptr|addr)\b|unified_shared_memory"
)
_DATA_DIRECTIVES = re.compile(r"#\s*pragma\s+omp\s+target\s+(enter\s+)?data\b")


def for_region(
    unit: Unit, analysis: Analysis, host: HostDirective, region: Region
) -> list[Diagnostic]:
    idle = [warning("offload-serial", region.idleness, host.at)] if region.idleness else []
    unmapped = _unmapped_members(unit, host, region) + _left_to_callees(
        unit, analysis, host, region
    )
    lost = _lost_writes(unit, host, region) + _lost_pointers(unit, host, region)
    return idle + lost + unmapped


def for_error(construct: tree.Construct) -> list[Diagnostic]:
    """What an `error` directive says at compile time."""
    if construct.keyword("at") == "execution" or not construct.at:
        return []
    message, text = construct.value("message"), ERROR_REACHED
    if isinstance(message, tree.AddressOf) and isinstance(message.operand, tree.String):
        text = message.operand.data[:-1].decode(errors="replace")
    if construct.keyword("severity") != "warning":
        raise CompileError(text, construct.at)
    return [warning("omp-error", text, construct.at)]


def for_sections(construct: tree.Construct) -> list[Diagnostic]:
    found = []
    for clause in (clause for clause in construct.clauses if clause.name in ("map", "to", "from")):
        for item in clause.items:
            is_local = item.variable is not None and not item.variable.file_scope
            is_bare = not item.sections and isinstance(item.base.type, types.Pointer)
            if any(section.length is None for section in item.sections):
                message = f"'{item.text}' has no length, so it only finds what is mapped already"
            elif clause.name != "map" and is_local and is_bare:
                message = f"this copies an address; for the data, write '{item.text}[0:length]'"
            else:
                continue
            found += [warning("offload-unsized-section", message, item.at)] if item.at else []
    return found


def _lost_writes(unit: Unit, host: HostDirective, region: Region) -> list[Diagnostic]:
    assert host.construct
    assert host.construct.body
    found = []
    writes = _shared_writes(host.construct)
    for capture in region.captures:
        variable = capture.variable
        by_value = capture.passing in (Passing.VALUE, Passing.COPY) and isinstance(
            variable.type, types.Arithmetic
        )
        write = writes.get(variable)
        if not (capture.implicit and by_value and write and write.at):
            continue
        if _is_result(host.construct, variable) or _is_read_next(unit, host, variable):
            name = variable.name
            message = f"the host will not see this change to '{name}'; add 'map(tofrom: {name})'"
            found.append(warning("offload-lost-write", message, write.at))
    return found


def _lost_pointers(unit: Unit, host: HostDirective, region: Region) -> list[Diagnostic]:
    """OpenMP never copies an attached pointer back, and no clause shows that these are attached."""
    assert host.construct
    assert host.construct.body
    found = []
    for mapping in region.mappings:
        pointer = mapping.item.base
        is_attached = isinstance(pointer, tree.Member) and mapping.item.sections
        if not (is_attached and MapFlag.IMPLICIT in mapping.flags):
            continue
        write = members.move_of(pointer, host.construct.body)
        if write and write.at and not _DEVICE_POINTERS.search(unit.source.text):
            text = printer.spell(pointer)
            message = (
                f"the host will not see this change to '{text}', which points to mapped data; "
                f"keep an index instead, or add 'map({text}[0:0])' if only the device needs it"
            )
            found.append(warning("offload-lost-write", message, write.at))
    return list({each.message: each for each in found}.values())


def _shared_writes(root: tree.Node) -> dict[tree.Variable, tree.Node]:
    """Writes to variables that no construct around them makes private."""
    found: dict[tree.Variable, tree.Node] = {}

    def visit(node: tree.Node, private: frozenset[tree.Variable]) -> None:
        if isinstance(node, tree.Construct):
            private |= frozenset(node.variables("private", "firstprivate"))
        variable = (
            root_variable(node.target) if isinstance(node, tree.Assign | tree.Update) else None
        )
        if variable and variable not in private:
            found.setdefault(variable, node)
        for child in children(node):
            visit(child, private)

    visit(root, frozenset())
    return found


def _is_result(region: tree.Construct, variable: tree.Variable) -> bool:
    """Whether the region itself can have no use for what it stores in the variable."""
    nodes = list(walk(region))
    stored = {node.target for node in nodes if isinstance(node, tree.Assign)}
    names = (node for node in nodes if isinstance(node, tree.Name) and node.variable is variable)
    teams = (node for node in nodes if isinstance(node, tree.Construct) and "teams" in node.leaves)
    is_reduced = any(variable in node.variables("reduction") for node in teams)
    return is_reduced or (variable.file_scope and stored.issuperset(names))


def _is_read_next(unit: Unit, host: HostDirective, variable: tree.Variable) -> bool:
    """Whether the function's next mention of the variable reads it, as a scratch one's won't."""
    start = host.statement.end
    end = next(chunk.end for chunk in unit.chunks if chunk.start <= start <= chunk.end)
    if not re.search(rf"\b{re.escape(variable.name)}\b", unit.source.text[start:end]):
        return False
    tokens = unit.lexer.tokens(start, end)
    for index, token in enumerate(tokens[:-1]):
        previous = tokens[index - 1] if index else token
        if token.value == variable.name and previous.value not in (".", "->"):
            redeclared = previous is not token and (
                previous.type in ("INT", "DOUBLE", "FLOAT", "LONG", "UNSIGNED")
                or unit.is_typedef(previous.value)
            )
            return not redeclared and previous.value != "&" and tokens[index + 1].value != "="
    return False


def _unmapped_members(unit: Unit, host: HostDirective, region: Region) -> list[Diagnostic]:
    """Only for a struct that this region itself brings over: another file may set up any other."""
    assert host.construct
    brought = {
        capture.variable
        for capture in region.captures
        if capture.passing is Passing.COPY
        or (
            capture.mapping
            and MapFlag.PRESENT not in capture.mapping.flags
            and not (capture.implicit and (capture.variable.file_scope or not capture.by_address))
        )
    }
    nodes = list(walk(host.construct))
    assigned = {
        node.target.field
        for node in nodes
        if isinstance(node, tree.Assign) and isinstance(node.target, tree.Member)
    }
    found: dict[types.Field, Diagnostic] = {}
    for node in nodes:
        pointer = base_pointer(node.pointer) if isinstance(node, tree.Deref) else None
        if (
            not isinstance(pointer, tree.Member)
            or pointer.field in found
            or pointer.field in assigned
            or not pointer.at
        ):
            continue
        if items.named_variable(tree.Item(pointer, [], "")) not in brought:
            continue
        section = rf"#\s*pragma.*(\.|->)\s*{re.escape(pointer.field.name or '')}\s*(\[|->)"
        if not re.search(section, unit.source.text) and not _DEVICE_POINTERS.search(
            unit.source.text
        ):
            text = printer.spell(pointer)
            message = f"nothing maps what '{text}' points to; add 'map({text}[0:length])'"
            found[pointer.field] = warning("offload-unmapped-member", message, pointer.at)
    return list(found.values())


def _left_to_callees(
    unit: Unit, analysis: Analysis, host: HostDirective, region: Region
) -> list[Diagnostic]:
    """Not if the file has data directives, which may have mapped the whole struct."""
    assert host.construct
    assert host.construct.body
    missing = [*members.left_to_callees(region.mappings, host.construct.body, analysis)]
    if not missing or _DATA_DIRECTIVES.search(unit.source.text):
        return []
    return [
        warning(
            "offload-unmapped-member",
            f"the region on line {host.at.line} maps only other members; add 'map({text})' there",
            use.at or host.at,
        )
        for text, use in missing
    ]
