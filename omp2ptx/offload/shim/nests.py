"""Which loops of a nest the host's threads share, in a region that runs on the host.

gcc counts a collapsed nest's iterations in the type of its widest counter, where they may not fit,
and it deadlocks under `ordered(n)` if a counter is unsigned. One more loop, which runs once and
counts in a `long`, cures both:

    #pragma omp for collapse(2)         #pragma omp for collapse(3)
    for (short i = 0; ...)              for (whole = 0; whole < 1; whole++)
        for (short j = 0; ...)              for (short i = 0; ...) ...

In place of `ordered(n)` it is the only shared loop, so the nest runs in order, as on a device.
"""

from __future__ import annotations

from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.directives import Applies, Directive
from omp2ptx.frontend.traversal import free_variables
from omp2ptx.offload import leaves, loops

CLAUSES = frozenset(("collapse", "ordered"))
_ONCE = " private({0})\nfor ({0} = 0; {0} < 1; {0}++)".format("__omp2ptx_whole")  # of support.h


def ending(directive: Directive, typed: tree.Construct | None) -> str:
    """What ends a directive's text, in place of its `CLAUSES`."""
    given = {clause.name: clause for clause in directive.clauses if clause.name in CLAUSES}
    ordered, collapse = given.get("ordered"), given.get("collapse")
    if ordered and ordered.arguments:
        return (_private_counters(typed, 0) if typed else "") + _ONCE
    kept = "ordered " * bool(ordered)
    if not collapse:
        return kept
    if not typed or typed.variables("lastprivate"):
        return f"{kept}collapse(({directive.text_of(collapse.arguments[0])}) + 1){_ONCE}"
    depth = _shared_depth(typed)
    widened = f" collapse({depth + 1}){_ONCE}" * (depth > 1)
    return kept + _private_counters(typed, depth) + widened


def is_needless(directive: Directive) -> bool:
    """Whether it waits for other iterations, in a nest that now runs in order."""
    return directive.name == "ordered" and directive.applies_to is Applies.NOTHING


def nest_of(construct: tree.Construct) -> loops.Nest:
    assert construct.body
    ordered = construct.value("ordered")
    count = constants.integer(ordered, "the argument of 'ordered'") if ordered else 1
    depth = max(count, loops.collapse_depth(construct))
    return loops.nest(leaves.transformed(construct.body), depth, construct)


def _shared_depth(construct: tree.Construct) -> int:
    """Only the loops that are perfectly nested and rectangular, as on the device. gcc can crash
    where a collapsed loop counts with a pointer, so then only the first."""
    shared = nest_of(construct).loops
    has_pointer = any(isinstance(loop.variable.type, types.Pointer) for loop in shared)
    avoids_crash = has_pointer and not (construct.clause("ordered") or construct.clause("linear"))
    return 1 if avoids_crash else len(shared)


def _private_counters(construct: tree.Construct, depth: int) -> str:
    """For the loops below that depth, which the host compiler takes for part of the body."""
    assert construct.body
    outside = free_variables(construct.body).keys() - set(construct.variables(*leaves.PRIVATIZING))
    counters = nest_of(construct).variables[depth:]
    return "".join(f" private({counter.name})" for counter in counters if counter in outside)
