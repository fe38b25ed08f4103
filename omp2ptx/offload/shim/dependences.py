"""A construct's `depend` clauses: as a list for the runtime, and as clauses for the host's."""

from __future__ import annotations

import re

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree
from omp2ptx.frontend.printer import Printer
from omp2ptx.offload import items
from omp2ptx.offload.shim.iteration import iterated

_KINDS = {
    "in": "IN",
    "depobj": "OBJECT",
    **dict.fromkeys(("out", "inout", "mutexinoutset", "inoutset"), "OUT"),
}


def listing(printer: Printer, construct: tree.Construct, target: str) -> str:
    """Statements that add them to the list whose address is `target`."""
    text = ""
    for clause in (clause for clause in construct.clauses if clause.name == "depend"):
        kinds = [kind for name, kind in _KINDS.items() if name in clause.modifiers]
        if len(kinds) != 1:
            raise CompileError("'depend' needs one type, as in 'depend(in: x)'", clause.at)
        addresses = (operators.address_of(items.first_element(item)) for item in clause.items)
        listed = [(printer.expression(address), kinds[0]) for address in addresses]
        if "all memory" in clause.modifiers:
            listed.append(("0", "ALL_MEMORY"))
        calls = "".join(
            f"__omp2ptx_add_dependence_if_linked({target}, {address}, OMP2PTX_DEPEND_{kind}); "
            for address, kind in listed
        )
        text += iterated(printer, clause.iterators, calls)
    return text


def host_clauses(construct: tree.Construct, waits: bool) -> str | None:
    """As every host compiler takes them, on `taskwait` or `task`; None if they name all memory."""
    clauses = [clause for clause in construct.clauses if clause.name == "depend"]
    if any("all memory" in clause.modifiers for clause in clauses):
        return None
    sets = r"\b(mutex)?inoutset(?=\s*:)" if waits else r"\binoutset(?=\s*:)"
    return " ".join(re.sub(sets, "inout", clause.text, count=1) for clause in clauses)
