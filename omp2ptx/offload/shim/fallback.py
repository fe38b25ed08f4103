"""Directives in the form that the host compiler takes, for a region that runs on the host."""

from __future__ import annotations

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.directives import ClauseSyntax, Directive
from omp2ptx.offload.model import Passing, Region

# These concern the device, or only say which memory to prefer.
_DROPPED = frozenset(
    [
        "map",
        "device",
        "defaultmap",
        "is_device_ptr",
        "has_device_addr",
        "uses_allocators",
        "allocate",
        "safesync",
        "thread_limit",
    ]
)
_OF_THE_TARGET_TASK = frozenset(("nowait", "depend", "in_reduction"))


def region_pragmas(
    directive: Directive, construct: tree.Construct, region: Region, replaced: set[tree.Variable]
) -> list[str]:
    """The region stays a `target` construct that never offloads, which gives it an initial thread of
    its own, and lets `teams` stand inside whatever the host is running."""
    copied, whole, unsized = [], [], []
    for capture in region.captures:
        variable = capture.variable
        if variable.host_value or variable.name.startswith("__omp2ptx_") or variable in replaced:
            continue
        if not types.is_complete(variable.type):
            unsized.append(f"{variable.name}[0:0]")
        elif not capture.by_address or capture.passing is Passing.COPY:
            copied.append(variable.name)
        elif isinstance(variable.type, types.Pointer):
            whole.append(variable.name)
    inner = directive.leaves[1:]
    private = [] if inner else [variable.name for variable in construct.variables("private")]
    lists = {
        "firstprivate(": copied,
        "private(": private,
        "map(tofrom: ": whole,
        "map(alloc: ": unsized,
    }
    target = " ".join(f"{head}{', '.join(names)})" for head, names in lists.items() if names)
    limits = [clause.text for clause in directive.clauses if clause.name == "thread_limit"]
    pragmas = [
        " ".join(
            [
                "target if(0) defaultmap(tofrom: scalar)",
                target,
                *(() if "teams" in inner else limits),
            ]
        )
    ]
    if inner:
        kept = [
            _inner_clause(directive, clause)
            for clause in directive.clauses
            if clause.name not in _DROPPED | _OF_THE_TARGET_TASK
        ]
        binds = ["bind(thread)"] if inner == ("loop",) and not construct.clause("bind") else []
        pragmas.append(" ".join([*inner, *kept, *binds, *(limits if "teams" in inner else ())]))
    return pragmas


def _inner_clause(directive: Directive, clause: ClauseSyntax) -> str:
    inner = directive.leaves[1:]
    if clause.name == "if":
        applies = "parallel" in inner and set(clause.modifiers) <= {"parallel"}
        return f"if(parallel: {directive.text_of(clause.arguments[0])})" if applies else ""
    if clause.name == "firstprivate" and (inner in (("simd",), ("loop",))):
        return ""
    if clause.name == "firstprivate":
        return f"firstprivate({', '.join(map(directive.text_of, clause.arguments))})"
    return clause.text


def inner_pragma(directive: Directive) -> str:
    """A directive inside a region, less the clauses that the host compiler may not know."""
    argument = f"({directive.text_of(directive.argument)})" if directive.argument else ""
    kept = [
        clause.text
        for clause in directive.clauses
        if clause.name not in ("allocate", "safesync")
        and (clause.name, directive.name) not in (("firstprivate", "scope"), ("if", "teams"))
    ]
    return " ".join([directive.name + argument, *kept])
