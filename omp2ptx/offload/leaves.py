"""Rewrites directives into single constructs, so that combined and stacked forms are one case.

    target teams loop reduction(+: s)    becomes    target map(tofrom: s)
                                                      teams reduction(+: s)
                                                        distribute
                                                          parallel
                                                            for reduction(+: s)

A `distribute` directly around a `parallel` shares its loop with the `for` inside. `simd` only
remains alone, as a loop that one thread runs. Defaults and loop variables become clauses.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.clause_table import CLAUSES
from omp2ptx.frontend.traversal import (
    escaping_variables,
    free_variables,
    map_children,
    only_statement,
    walk,
    written_variables,
)
from omp2ptx.offload import items, loops, transformations
from omp2ptx.offload.effects import Analysis, Effect

LOOP_LEAVES = ("distribute", "for", "simd", "taskloop")
PRIVATIZING = ("private", "firstprivate", "lastprivate", "linear", "reduction", "in_reduction")
ACROSS_TEAMS = "across teams"  # marks a reduction into a variable that other teams reduce into too
FROM_LOOP = "from loop"  # marks the `order` clause of a leaf that stands for `loop`
_INNERMOST = ("private", "lastprivate", "linear", "collapse", "order", "bind")


@dataclass(frozen=True)
class _Around:
    analysis: Analysis
    closest: str | None = None  # the innermost enclosing leaf
    in_teams_loop: bool = False  # in a `loop` whose iterations each have a whole team
    league_variables: frozenset[tree.Variable] = frozenset()  # shared by all teams
    mapped: frozenset[tree.Variable] = frozenset()  # by the region's clauses


def expand(node: tree.Stmt, analysis: Analysis) -> tree.Stmt:
    return _expand(transformed(node), _Around(analysis))  # type: ignore[return-value]


def inner_leaf(construct: tree.Construct, *names: str) -> tree.Construct | None:
    """The construct that is the whole body of another, if it is one of these."""
    body = only_statement(construct.body)
    return body if isinstance(body, tree.Construct) and body.leaves[0] in names else None


def is_from_loop(construct: tree.Construct) -> bool:
    return any(FROM_LOOP in clause.modifiers for clause in construct.clauses)


def transformed(statement: tree.Stmt) -> tree.Stmt:
    """The statement with its loop transformations applied."""

    def visit(node: tree.Node) -> tree.Node:
        node = map_children(node, visit)
        is_one = isinstance(node, tree.Construct) and node.leaves[0] in transformations.NAMES
        return transformations.apply(node) if is_one and isinstance(node, tree.Construct) else node

    return map_children(tree.Block([statement]), visit).items[0]


def _expand(node: tree.Node, around: _Around) -> tree.Node:
    if not isinstance(node, tree.Construct):
        return map_children(node, lambda child: _expand(child, around))
    if node.leaves[0] == "teams" and around.closest != "target":
        raise CompileError("'teams' must stand directly inside a 'target' construct", node.at)
    if node.leaves[0].startswith("target") and around.closest is not None:
        raise CompileError(f"'{' '.join(node.leaves)}' cannot stand in device code", node.at)
    if around.closest == "teams" and node.leaves[0] in ("for", "sections", "single", "barrier"):
        message = f"'{node.leaves[0]}' directly inside 'teams' needs 'parallel', or 'distribute'"
        raise CompileError(message, node.at)
    if "distribute" in node.leaves:
        _check_first_and_last(node)
    names, whole_teams = _leaf_names(node, around)
    shares: dict[str, list[tree.Clause]] = {name: [] for name in names}
    around = replace(around, mapped=around.mapped.union(node.variables("map")))
    for clause in [*node.clauses, *_implied_clauses(node, names, around)]:
        _distribute(node, clause, shares)

    inner = replace(around, closest=names[-1], in_teams_loop=whole_teams)
    if "teams" in names:
        own = tree.Construct(("teams",), shares["teams"], None).variables(*PRIVATIZING)
        inner = replace(inner, league_variables=frozenset(free_variables(node)) - set(own))
    result = _expand(node.body, inner) if node.body else None
    for name in reversed(names):
        assert isinstance(result, tree.Stmt | None)
        clauses = shares[name]
        if "distribute" in names and name != "teams":
            clauses = [_mark_across_teams(clause, inner) for clause in clauses]
        result = tree.Construct((name,), clauses, result, node.label, at=node.at)
        if name == "teams":
            result = _hoist_reductions(result)
    assert result
    return result


def _check_first_and_last(node: tree.Construct) -> None:
    """Teams do not wait for each other, so one could store the last value before another starts."""
    first = node.variables("firstprivate")
    for item in (
        i for clause in node.clauses if clause.name == "lastprivate" for i in clause.items
    ):
        if item.variable in first:
            message = f"on 'distribute', '{item.text}' cannot be both firstprivate and lastprivate"
            raise CompileError(message, item.at)


def _leaf_names(node: tree.Construct, around: _Around) -> tuple[list[str], bool]:
    """The leaves with `loop` resolved, and whether each iteration gets a whole team."""
    *names, last = node.leaves
    if last == "simd" and names and names[-1] in LOOP_LEAVES:
        return names, False
    if last != "loop":
        return [*names, "masked" if last == "master" else last], False
    closest = names[-1] if names else around.closest
    bind = node.clause("bind")
    binding = bind.keyword if bind else closest
    if binding == "teams":
        assert node.body
        inner_binds = (n.clause("bind") for n in walk(node.body) if isinstance(n, tree.Construct))
        effects = around.analysis.of(node.body).effects
        forks = Effect.FORKS in effects and Effect.UNKNOWN not in effects
        if forks or any(b and b.keyword == "parallel" for b in inner_binds):
            return [*names, "distribute"], True
        return [*names, "distribute", "parallel", "for"], False
    if binding == "parallel" and closest != "parallel" and around.in_teams_loop:
        return [*names, "parallel", "for"], False
    return [
        *names,
        "for" if binding == "parallel" and closest not in LOOP_LEAVES else "simd",
    ], False


def _implied_clauses(node: tree.Construct, names: list[str], around: _Around) -> list[tree.Clause]:
    implied = []
    listed = set(node.variables(*PRIVATIZING, "shared"))
    if names[-1] in LOOP_LEAVES:
        nest = loops.nest(node.body, loops.collapse_depth(node), node)
        outside = free_variables(node.body) if node.body else {}
        counters = [v for v in nest.variables if v in outside and v not in listed]
        # Only a map can carry a last value out of the teams, and keeping one costs speed.
        kept = [v for v in counters if "distribute" not in names or v in around.mapped]
        kept *= node.leaves[-1] in ("simd", "loop")
        others = [v for v in counters if v not in kept]
        implied.append(items.clause_of("lastprivate", kept, {"implied"}))
        implied.append(items.clause_of("private", others, {"implied"}))
        listed.update(counters)
    if node.leaves[-1] == "loop":
        implied.append(tree.Clause("order", keyword="concurrent", modifiers=frozenset({FROM_LOOP})))
    default = node.clause("default")
    if default and default.keyword != "shared" and node.body:
        private_inside = {
            variable
            for inner in walk(node.body)
            if isinstance(inner, tree.Construct)
            for variable in inner.variables("private")
        }
        for variable, use in free_variables(node.body).items():
            if variable in listed or not variable.name.isidentifier():  # the compiler's own
                continue
            if default.keyword != "none":
                implied.append(items.clause_of(default.keyword or "", [variable], {"implied"}))
            elif (
                not types.is_const(variable.type)
                and variable not in private_inside
                and not _is_counter(node, variable)
            ):
                raise CompileError(
                    f"with default(none), a clause must list '{variable.name}'", use.at or node.at
                )
    return [clause for clause in implied if clause.items or clause.keyword]


def takes_loop(node: tree.Construct) -> bool:
    return node.leaves[-1] in (*LOOP_LEAVES, "loop")


def _is_counter(node: tree.Construct, variable: tree.Variable) -> bool:
    """Whether the variable is that of a loop which a construct inside shares out."""
    return any(
        variable in loops.nest(inner.body, loops.collapse_depth(inner), inner).variables
        for inner in walk(node)
        if isinstance(inner, tree.Construct) and takes_loop(inner)
    )


def _distribute(
    node: tree.Construct, clause: tree.Clause, shares: dict[str, list[tree.Clause]]
) -> None:
    """Gives a clause to the leaves that it applies to."""
    name, leaves = clause.name, list(shares)
    innermost = [leaf for leaf in leaves if leaf != "masked" or len(leaves) == 1][-1]
    accepting = [
        leaf for leaf in leaves if any(s.name == name and leaf in s.leaves for s in CLAUSES)
    ]
    on_target = (
        leaves[0] == "target" and innermost != "target" and "implied" not in clause.modifiers
    )
    if name in ("if", "firstprivate") and clause.modifiers - {"implied"}:
        if not clause.modifiers <= set(node.leaves):
            raise CompileError(
                f"'{min(clause.modifiers)}' is not part of this directive", clause.at
            )
        accepting = [leaf for leaf in accepting if leaf in clause.modifiers]
        if name == "firstprivate" and on_target and accepting != ["target"]:
            clause = _share_firstprivate(node, clause, shares)
    elif name == "if" and leaves[0] == "target":
        accepting = ["target"]  # wherever the device runs, it was true
    elif name == "nowait":
        accepting = accepting[:1]
    elif name in _INNERMOST:
        accepting = [
            innermost,
            *(["distribute"] if name == "collapse" and "distribute" in leaves[:-1] else []),
        ]
    elif name == "reduction":
        accepting = ["teams"] * ("teams" in leaves) + [innermost] * (
            innermost not in ("teams", "distribute")
        )
        accepting = accepting or [innermost]
    elif name == "firstprivate":
        accepting = [innermost]
        if on_target:
            clause = _share_firstprivate(node, clause, shares)
    if on_target and name in ("lastprivate", "linear", "reduction"):
        shares["target"].append(
            tree.Clause("map", frozenset({"tofrom", "implied"}), items=clause.items, at=clause.at)
        )
    for leaf in accepting:
        shares[leaf].append(clause)


def _share_firstprivate(
    node: tree.Construct, clause: tree.Clause, shares: dict[str, list[tree.Clause]]
) -> tree.Clause:
    """Puts the clause on `target`, and returns it less what needs no further copies."""
    assert node.body
    mapped = node.variables("map", "lastprivate")
    shares["target"].append(
        replace(clause, items=[item for item in clause.items if item.variable not in mapped])
    )
    changed = {*written_variables(node.body), *escaping_variables(node.body), *mapped}
    changed.update(
        v
        for n in walk(node.body)
        if isinstance(n, tree.Construct)
        for v in n.variables(*PRIVATIZING)
    )
    return replace(clause, items=[item for item in clause.items if item.variable in changed])


def _mark_across_teams(clause: tree.Clause, around: _Around) -> tree.Clause:
    if clause.name == "reduction" and any(
        items.named_variable(i) in around.league_variables for i in clause.items
    ):
        return replace(clause, modifiers=clause.modifiers | {ACROSS_TEAMS})
    return clause


def _hoist_reductions(teams: tree.Construct) -> tree.Construct:
    """Where a loop is all that the teams do, its reduction across them becomes theirs too."""
    hoisted: list[tree.Clause] = []
    own = {items.named_variable(item) for clause in teams.clauses for item in clause.items}

    def visit(construct: tree.Construct) -> tree.Construct:
        clauses = []
        for clause in construct.clauses:
            plain = replace(clause, modifiers=clause.modifiers - {ACROSS_TEAMS})
            if ACROSS_TEAMS in clause.modifiers:
                kept = [
                    i
                    for i, item in enumerate(clause.items)
                    if items.named_variable(item) not in own
                ]
                hoisted.append(
                    replace(
                        plain,
                        items=[clause.items[i] for i in kept],
                        reducers=[clause.reducers[i] for i in kept],
                    )
                )
            clauses.append(plain)
        inner = inner_leaf(construct, "distribute" if construct is teams else "parallel", "for")
        return replace(construct, clauses=clauses, body=visit(inner) if inner else construct.body)

    own -= set(teams.variables("shared"))
    result = visit(teams) if inner_leaf(teams, "distribute") else teams
    return replace(result, clauses=result.clauses + hoisted)
