"""Directives in a form that every host compiler takes, for a region that runs on the host."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.directives import ClauseSyntax, Directive
from omp2ptx.frontend.traversal import constructs_in, free_variables
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload.model import Passing, Region
from omp2ptx.offload.shim.nests import Sharing

# These only say which memory to prefer, or what a host's threads can do anyway.
_HINTS = frozenset(("allocate", "safesync"))
_ON_ONE_THREAD = "parallel for num_threads(1)"
_OF_TARGET = frozenset(
    (
        *("map", "device", "defaultmap", "is_device_ptr", "has_device_addr", "uses_allocators"),
        *("thread_limit", "nowait", "depend", "in_reduction"),
    )
)


def region_pragmas(
    directive: Directive,
    construct: tree.Construct,
    region: Region,
    replaced: Collection[tree.Variable],
    sharing: Sharing,
    body: str,
) -> list[str]:
    """The region stays a `target` construct that never offloads, which gives it an initial thread
    of its own, and lets `teams` stand inside whatever the host is running."""
    inner = _kept(directive.leaves[1:], sharing)
    lists: dict[str, list[str]] = {"firstprivate(": [], "map(tofrom: ": [], "map(alloc: ": []}
    for capture in region.captures:
        variable, name = capture.variable, capture.variable.name
        is_hidden = variable.host_value or not name.isidentifier() or name.startswith("__omp2ptx_")
        if variable in replaced or is_hidden:
            continue
        if not types.is_complete(variable.type):
            lists["map(alloc: "].append(f"{name}[0:0]")
        elif not capture.by_address or capture.passing is Passing.COPY:
            lists["firstprivate("].append(name)
        elif isinstance(variable.type, types.Pointer) or types.is_variable_length(variable.type):
            lists["map(tofrom: "].append(name)
    lists["map(tofrom: "] += _global_pointers(construct, region, body)
    lists["private("] = [] if inner else [v.name for v in construct.variables("private")]
    target = ["target if(0) defaultmap(tofrom: scalar)"]
    target += [f"{head}{', '.join(names)})" for head, names in lists.items() if names]
    name, dropped = _without_loop(inner, construct.keyword("bind"), "target")
    rest = [name, *_clauses(directive, dropped | _OF_TARGET | sharing.dropped)]
    limits = (clause.text for clause in directive.clauses if clause.name == "thread_limit")
    (rest if "teams" in inner else target).extend(limits)
    rest.append(sharing.ending)
    return [" ".join(target), " ".join(rest)] if inner else [" ".join(target)]


def _global_pointers(construct: tree.Construct, region: Region, body: str) -> list[str]:
    """Those of `declare target`, which the host compiler would give the region a copy of."""
    # What the body itself declares is out of scope at the directive.
    declared = re.findall(r"\w+", " ".join(re.findall(r"\bextern\b[^;]*", body)))
    own = {capture.variable for capture in region.captures} | {*construct.variables("private")}
    return [
        variable.name
        for variable in free_variables(construct.body or tree.Block([]))
        if isinstance(variable.type, types.Pointer)
        and variable.storage is tree.Storage.STATIC
        and variable not in own
        and variable.name not in declared
    ]


def inner_pragma(
    directive: Directive,
    typed: tree.Construct | None,
    region: tree.Construct,
    closest: str,
    sharing: Sharing,
) -> str:
    """A directive inside a region; `closest` is the leaf directly around it."""
    argument = f"({directive.text_of(directive.argument)})" if directive.argument else ""
    bind = typed.keyword("bind") if typed else None
    name, dropped = _without_loop(_kept(directive.leaves, sharing), bind, closest)
    words = [name + argument, *_clauses(directive, dropped | sharing.dropped)]
    is_bare = directive.leaves == ("parallel",) and typed and not typed.clause("num_threads")
    is_limited = any(node.clause("thread_limit") for node in constructs_in(region))
    if is_bare and is_limited and closest in ("target", "teams"):  # it may count on that many
        words.append("num_threads(__omp2ptx_thread_limit())")
    return " ".join([*words, sharing.ending])


def function_pragma(directive: Directive, sharing: Sharing) -> str:
    """A directive in a function that regions call."""
    if not sharing.dropped:
        return directive.text
    kept = (clause.text for clause in directive.clauses if clause.name not in sharing.dropped)
    return " ".join([*_kept(directive.leaves, sharing), *kept, sharing.ending])


def _kept(names: tuple[str, ...], sharing: Sharing) -> tuple[str, ...]:
    return names[:-1] if "simd" in sharing.dropped else names


def needs_a_team(directive: Directive, closest: str) -> bool:
    """Whether a directive stands directly in `teams`, where gcc takes only a few."""
    return closest == "teams" and directive.leaves[0] not in ("distribute", "parallel", "loop")


def _without_loop(
    names: tuple[str, ...], bind: str | None, closest: str
) -> tuple[str, frozenset[str]]:
    """A directive's name, and the clauses to drop. A `loop` says what it does in the older words,
    as gcc refuses some nestings of it and miscompiles some reductions."""
    if names[-1:] != ("loop",):
        return " ".join(names), _HINTS
    closest = names[-2] if len(names) > 1 else closest
    spellings = {"teams": "distribute parallel for", "parallel": "for"}
    spelling = spellings.get(bind or closest, _ON_ONE_THREAD)
    if spelling == "for" and closest != "parallel":
        spelling = "parallel for"
    if spelling.endswith(")") and len(names) > 1:  # bound to one thread, in a combined directive
        spelling = "loop bind(thread)"
    return " ".join([*names[:-1], spelling]), _HINTS | {"bind", "order"}


def hidden_calls(unit: Unit, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    """Edits that call OpenMP's routines through pointers. gcc refuses most of them by name in
    `teams` and `loop` regions, where programs do call them."""
    if not re.search(r"\bomp_(?!get_team_num|get_num_teams)\w+\s*\(", unit.source.text[start:end]):
        return
    tokens = unit.lexer.tokens(start, end)
    for before, token, after in zip([tokens[0], *tokens], tokens, tokens[1:], strict=False):
        name = token.value
        is_call = after.value == "(" and before.value not in (".", "->")
        if is_call and name.startswith("omp_") and isinstance(unit.find(name), tree.Function):
            pointer = f"({{ __typeof__(&{name}) volatile __omp2ptx_f = {name}; __omp2ptx_f; }})"
            yield token.offset, token.end, pointer


def _clauses(directive: Directive, dropped: frozenset[str]) -> Iterator[str]:
    for clause in directive.clauses:
        if clause.name == "if":
            yield _if(directive, clause)
        elif clause.name == "firstprivate" and clause.name not in dropped:
            takes_it = directive.leaves not in (("target", "simd"), ("target", "loop"))
            listed = ", ".join(map(directive.text_of, clause.arguments))
            yield f"firstprivate({listed})" * (takes_it and "target" not in clause.modifiers)
        elif clause.name not in dropped and not _is_default_none(clause):
            yield clause.text


def _is_default_none(clause: ClauseSyntax) -> bool:
    """That has been checked, and the host's spelling may use more variables."""
    return clause.name == "default" and clause.arguments[0][0].value == "none"


def _if(directive: Directive, clause: ClauseSyntax) -> str:
    if directive.leaves[0] not in ("target", "teams"):
        return clause.text
    applies = "parallel" in directive.leaves and set(clause.modifiers) <= {"parallel"}
    return f"if(parallel: {directive.text_of(clause.arguments[0])})" * applies
