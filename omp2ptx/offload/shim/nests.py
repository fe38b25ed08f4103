"""How the host's threads share a loop nest, in code that a device would have run.

gcc counts a collapsed nest's iterations in the type of its widest counter, where they may not fit.
So one more loop joins the nest, which runs once and counts in a `long`:

    #pragma omp for collapse(2)         #pragma omp for collapse(3)
    for (int i = 0; ...)                for (whole = 0; whole < 1; whole++)
        for (int j = 0; ...)                for (int i = 0; ...) ...

Where the host compiler cannot be trusted with a nest at all, that is the only shared loop, and the
nest runs in order as it does on a device. Awkward counters are left to `loop_headers`.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.traversal import constructs_in, free_variables, walk
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload import leaves, loops, transformations
from omp2ptx.offload.shim import loop_headers, reduced_rows

_OF_SIMD = ("safelen", "simdlen", "aligned", "nontemporal")


@dataclass
class Sharing:
    """How a directive and its loops change."""

    dropped: set[str] = field(default_factory=set)  # clauses, and perhaps the leaf `simd`
    ending: str = ""  # more clauses, and on the next line more loops
    edits: list[loop_headers.Edit] = field(default_factory=list)


def plan(unit: Unit, root: tree.Stmt, node: tree.Construct | None, end: int) -> Sharing:
    """For a construct in a region or a function, whose statement ends at `end`."""
    if not (node and leaves.takes_loop(node)):
        return Sharing()
    nest, whole = nest_of(node), loop_headers.counter(node.at.offset if node.at else 0)
    dropped, added, edits = {"collapse"}, list[str](), list[loop_headers.Edit]()
    own, once = [whole], f"for ({whole} = 0; {whole} < 1; {whole}++)"
    if _misplaces_sections(node):
        dropped |= {"simd", *_OF_SIMD} if _has_other_loop_leaf(node) else {"reduction"}
        dropped |= {"reduction"} if node.leaves == ("distribute", "simd") else set()
    if _runs_in_order(node, nest):
        dropped |= {"ordered"} if node.value("ordered") else set()
        dropped |= {"reduction"} if _is_scan(node) else set()
        depth, added, unshared = 1, [once], nest.variables
    elif headers := _headers(unit, node, nest, end):
        own += [header.trip for header in headers]
        added = [*(header.trip_loop() for header in headers), f"for ({whole} = 0; !{whole};)"]
        edits = [header.first_time(whole, level) for level, header in enumerate(headers)]
        depth, unshared = len(headers), nest.variables
    else:
        added = [once] * (len(nest.loops) > 1)
        depth, unshared = len(nest.loops) + len(added), nest.variables[len(nest.loops) :]
    if node.leaves[-1] == "loop" or "simd" in dropped:  # the host's spelling keeps no last values
        unshared = nest.variables
    clauses = [f"collapse({depth})"] * (depth > 1) + _for_counters(root, node, unshared)
    clauses += [f"private({', '.join(own)})"] * bool(added)
    if arrays := _last_arrays(node):  # one task runs the nest, and can work on the originals
        dropped |= {"firstprivate", "lastprivate"}
        clauses += [f"shared({array.name})" for array in arrays] + [
            f"{clause.name}({'conditional: ' * ('conditional' in clause.modifiers)}{item.text})"
            for clause in node.clauses
            for item in clause.items
            if clause.name in ("firstprivate", "lastprivate") and item.variable not in arrays
        ]
    return Sharing(dropped, " ".join(clauses) + "".join(f"\n{loop}" for loop in added), edits)


def is_needless(root: tree.Stmt, node: tree.Construct | None) -> bool:
    """Whether it orders the iterations of a nest that now runs in order."""
    if not (node and node.leaves in (("ordered",), ("scan",)) and node.body is None):
        return False
    outer = constructs_around(root, node)
    around = [each for each in outer if _is_scan(each) or each.value("ordered")]
    return bool(around) and _runs_in_order(around[-1], nest_of(around[-1]))


def nest_of(node: tree.Construct) -> loops.Nest:
    assert node.body
    ordered = node.value("ordered")
    count = constants.integer(ordered, "the argument of 'ordered'") if ordered else 1
    return loops.nest(leaves.transformed(node.body), max(count, loops.collapse_depth(node)), node)


def constructs_around(root: tree.Stmt, node: tree.Construct) -> list[tree.Construct]:
    """Outermost first."""
    return [each for each in constructs_in(root) if each is not node and node in walk(each)]


def _reduced(node: tree.Construct) -> list[tree.Item]:
    return [item for clause in node.clauses if clause.name == "reduction" for item in clause.items]


def _is_scan(node: tree.Construct) -> bool:
    return any("inscan" in clause.modifiers for clause in node.clauses)


def _has_other_loop_leaf(node: tree.Construct) -> bool:
    return any(leaf in leaves.LOOP_LEAVES for leaf in node.leaves[:-1])


def _misplaces_sections(node: tree.Construct) -> bool:
    """Under `simd`, gcc takes every reduced section, row or element to start its array, and loses
    what is reduced into an array of variable length."""

    def is_misplaced(item: tree.Item) -> bool:
        has_offset = any(constants.evaluate(section.lower) != 0 for section in item.sections)
        has_offset |= reduced_rows.may_be_empty(item)
        return has_offset or not item.variable or types.is_variable_length(item.variable.type)

    return node.leaves[-1] == "simd" and any(map(is_misplaced, _reduced(node)))


def _last_arrays(node: tree.Construct) -> list[tree.Variable]:
    """Those of variable length in a `taskloop lastprivate`, on which gcc 12 crashes."""
    listed = node.variables("lastprivate") if "taskloop" in node.leaves else []
    return [variable for variable in listed if types.is_variable_length(variable.type)]


def _runs_in_order(node: tree.Construct, nest: loops.Nest) -> bool:
    """gcc deadlocks under `ordered(n)` with an unsigned counter, and cannot scan an array."""
    if _is_scan(node):
        has_array = any(
            item.sections or isinstance(item.base.type, types.Array) for item in _reduced(node)
        )
        if has_array or any(map(loop_headers.is_awkward, nest.loops)):
            return True
    if _misplaces_sections(node) and not _has_other_loop_leaf(node):
        return True
    needs_last = node.variables("lastprivate", "linear") and not nest.is_whole
    return bool(node.value("ordered") or needs_last or _last_arrays(node))


def _headers(
    unit: Unit, node: tree.Construct, nest: loops.Nest, end: int
) -> list[loop_headers.Header]:
    """Of all the shared loops, if any is awkward and each can be started again in the body."""
    if not any(map(loop_headers.is_awkward, nest.loops)):
        return []
    transformed = (each for each in constructs_in(node, *transformations.NAMES))
    places = {each.at for inner in transformed for each in walk(inner)}
    fresh = {*node.variables(*leaves.PRIVATIZING), *nest.variables}
    fresh -= set(node.variables("firstprivate"))
    for loop in nest.loops:
        used = {*free_variables(loop.lower), *free_variables(loop.step)}
        if loop.source.at is None or loop.source.at in places or used & fresh:
            return []
    headers = [loop_headers.read(unit, loop, end) for loop in nest.loops]
    return [header for header in headers if header] * all(headers)


def _for_counters(
    root: tree.Stmt, node: tree.Construct, counters: list[tree.Variable]
) -> list[str]:
    """Clauses for counters that the host compiler does not take for a shared loop's own."""
    if not counters:
        return []
    assert node.body
    outside = free_variables(node.body).keys() - set(node.variables(*leaves.PRIVATIZING))
    return [
        f"{'last' * _keeps_last(root, node, counter)}private({counter.name})"
        for counter in counters
        if counter in outside
    ]


def _keeps_last(root: tree.Stmt, node: tree.Construct, counter: tree.Variable) -> bool:
    """As in `leaves`, and only if the threads that share the loop also share the variable."""
    if node.leaves[-1] not in ("simd", "loop"):
        return False
    around = constructs_around(root, node)
    closest = [leaf for each in (*around, node) for leaf in each.leaves if leaf != "loop"][-1:]
    binding = node.keyword("bind") or "".join(closest) if node.leaves[-1] == "loop" else None
    if "distribute" in node.leaves or binding == "teams":
        if not any(counter in each.variables("map") for each in (*around, node)):
            return False
    elif "parallel" in node.leaves or not ("for" in node.leaves or binding == "parallel"):
        return True
    teams = [each for each in around if {"teams", "parallel"}.intersection(each.leaves)]
    return bool(teams or "target" in node.leaves) and all(
        counter in free_variables(each) and counter not in each.variables(*leaves.PRIVATIZING)
        for each in teams
    )
