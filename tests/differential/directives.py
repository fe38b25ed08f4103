"""Random directives for a loop nest: combined or stacked, with clauses that change no result."""

from __future__ import annotations

# Chains of leaves that end in a loop, by where they may stand. A hyphen joins two for good.
CHAINS = {
    "host": [
        *["target teams distribute-parallel-for"] * 4,
        *["target teams distribute"] * 4,
        *["target teams-loop"] * 2,
        "target teams distribute-parallel-for-simd",
        "target teams distribute-simd",
        "target parallel for",
        "target parallel for-simd",
        "target parallel-loop",
        "target simd",
    ],
    "team": [*["parallel for"] * 4, "parallel for-simd", "parallel-loop", "simd", "taskloop"],
    "parallel": ["for", "for", "for-simd"],
    "thread": ["simd", "simd", "parallel for", "taskloop"],
    "concurrent": ["loop", "loop", "simd", "parallel for"],
    "simd": ["simd"],
}
SCHEDULES = ("static", "static, 1", "static, 3", "dynamic", "dynamic, 4", "guided", "auto")
THREADS = (1, 2, 7, 32, 33, 40, 64, 96, 256)


def chain(draw, kind):
    """The leaves of each directive."""
    groups, stacks = [[]], draw.random() < 0.3
    for part in draw.choice(CHAINS[kind]).split():
        if groups[-1] and stacks and draw.random() < 0.6:
            groups.append([])
        groups[-1] += part.split("-")
    return groups


def leaf_clauses(region, scope, leaf):
    draw, bound = scope.draw, region.bound
    named = [v for v in scope.readable if v.text.isidentifier() and v.text[0] == "v"]
    choices = {
        "teams": [
            lambda: f"num_teams({bound(draw.randint(1, 5))})",
            lambda: f"thread_limit({bound(draw.choice(THREADS))})",
        ],
        "distribute": [lambda: f"dist_schedule({draw.choice(SCHEDULES[:3])})"],
        "parallel": [
            lambda: f"num_threads({bound(draw.choice(THREADS))})",
            *[lambda: f"if(parallel: {bound(draw.randrange(2))})"] * draw.randrange(2),
            *[lambda: f"firstprivate({draw.choice(named)})"] * bool(named),
        ],
        "for": [lambda: f"schedule({draw.choice(SCHEDULES)})"],
        "simd": [lambda: f"simdlen({draw.choice([2, 4, 8])})"],
        "taskloop": [lambda: f"{draw.choice(['grainsize', 'num_tasks'])}({draw.randint(1, 5)})"],
    }
    chance = 0.1 if region.light else 0.25
    clauses = [make() for make in choices.get(leaf, ()) if draw.random() < chance]
    return clauses + ["$MAPS"] * (leaf == "target")


def lines(region, scope, groups, reductions, of_the_loop):
    """A variable is reduced once for each level of threads or lanes."""
    result, levels = [], {"teams", "parallel", "for", "simd", "loop", "taskloop"}
    if groups[-1][0] == "for" and len(groups) > 1:  # it can only reduce what `parallel` shares
        levels.remove("parallel" if "simd" in groups[-1] else "for")
    for group in groups:
        clauses = [clause for leaf in group for clause in leaf_clauses(region, scope, leaf)]
        clauses += reductions * (not levels.isdisjoint(group)) + of_the_loop * (group is groups[-1])
        result.append(f"#pragma omp {' '.join([*group, *clauses])}")
    return result


def transformation(draw, depth):
    """One for a serial nest of rectangular loops, whose iterations may run in any order."""
    sizes = ", ".join(str(draw.choice([1, 2, 3, 8])) for _ in range(draw.randint(1, depth)))
    forms = [f"tile sizes({sizes})", f"unroll partial({draw.randint(1, 4)})", "reverse"]
    return [f"#pragma omp {draw.choice(forms + ['interchange'] * (depth > 1))}"]
