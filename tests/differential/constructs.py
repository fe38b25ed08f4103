"""Random nestings of constructs, which change nothing that the serial program computes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tests.differential import directives, loops, statements
from tests.differential import expressions as e
from tests.differential.expressions import Scope
from tests.differential.reductions import ATOMIC_TYPES, Accumulator, accumulator
from tests.differential.regions import Region
from tests.differential.statements import braced
from tests.differential.values import (
    COMMON_INTEGERS,
    DOUBLE,
    FLOAT,
    INT,
    SCALARS,
    ULONG,
    UNSIGNED,
    USHORT,
    Array,
    Value,
    anything,
)

ELEMENTS = (*COMMON_INTEGERS, *[FLOAT] * 4, DOUBLE, DOUBLE)


@dataclass(frozen=True)
class Place:
    """Where code stands: among which threads, and in which iteration."""

    region: Region
    scope: Scope
    kind: str = "host"
    slot: str = "0"
    slots: int = 1
    totals: tuple[Accumulator, ...] = ()  # those that may be updated here
    exclusive: bool = True  # whether atomic and critical may stand here


@dataclass
class Construct:
    lines: list[str] = field(default_factory=list)
    shared: list[tuple[str, Value]] = field(default_factory=list)  # to be declared before it
    made: list[Value] = field(default_factory=list)  # those of them that hold a result after it

    def declare(self, variable, initial="", is_result=True):
        self.shared.append((f"{variable.type.declare(variable.text)}{initial};", variable))
        self.made += [variable] * is_result
        return variable


def target(program):
    """Host statements that run one region, and print its results."""
    draw = program.draw
    region = Region(program, light=draw.random() < 0.45)
    inputs = [region.input(INT)] if region.light else [region.input() for _ in range(2)]
    inputs += [statements.define_global(program) for _ in range(draw.random() < 0.2)]
    totals = tuple(_shared(region, accumulator(program)) for _ in range(draw.choice([0, 0, 1, 2])))
    place = Place(region, Scope(program, tuple(inputs)), totals=totals)
    if not region.light and draw.random() < 0.3:
        body = _body(replace(place, kind="team"))
        return region.around(["#pragma omp target $MAPS", *braced("", body)])
    nest = _nest(place)
    for declaration, variable in nest.shared:
        if variable in nest.made:
            region.share(declaration, variable)
        else:
            region.before.append(declaration)
    return region.around(nest.lines)


def _shared(region, total):
    region.share(total.declaration(region.program.draw), total.variable)
    return total


def _streams(place):
    """Elements of new inputs, at this iteration's slot and beside it."""
    draw, elements = place.scope.draw, []
    for _ in range(draw.randint(1, 2)):
        type, stride = draw.choice(ELEMENTS), draw.choice([1, 1, 1, 2])
        array = place.region.input(Array(type, stride * place.slots + 2))
        start = place.slot if stride == 1 else f"{stride} * ({place.slot})"
        offsets = ["", " + 1", " + 2"][: draw.choice([1, 1, 3])]
        elements += [anything(f"{array}[{start}{offset}]", type) for offset in offsets]
    return elements


def _dot_product(place, scope):
    """A serial sum along a row or a column. In floating point, its order matters."""
    draw, region, program = scope.draw, place.region, scope.program
    type, k = draw.choice([FLOAT, DOUBLE, UNSIGNED]), program.name("k")
    length = min(draw.choice([3, 17, 64, 100]), max(20000 // max(place.slots, 1), 1))
    a, b = (region.input(Array(type, length * max(count, 1))) for count in (place.slots, 1))
    total, n = anything(program.name("v"), type), region.bound(length)
    at = draw.choice([f"({place.slot}) * {n} + {k}", f"{k} * {place.slots} + {place.slot}"])
    loop = f"for (int {k} = 0; {k} < {n}; {k}++) {total} += {a}[{at}] * {b}[{k}];"
    return [f"{type.name} {total} = 0;", loop], scope.writing(total)


def _body(place):
    """What one iteration, or one thread alone, does."""
    draw, region, scope = place.scope.draw, place.region, place.scope
    region.budget -= 1
    nests = region.budget >= 0 and draw.random() < (0.75 if place.kind == "team" else 0.25)
    if region.light:
        scope = scope.reading(*_streams(place))
        lines, scope = statements.sequence(scope, draw.choice([0, 0, 1]), 0)
        if draw.random() < 0.3:
            more, scope = _dot_product(place, scope)
            lines += more
    else:
        lines, scope = statements.sequence(scope, draw.randint(1, 4 - 2 * nests), 2 - nests)
    while nests:
        inner, scope = _inner_construct(replace(place, scope=scope))
        lines += inner + statements.sequence(scope, draw.randrange(2), 0)[0]
        nests = region.budget > 0 and draw.random() < 0.3
    return lines + _stores(replace(place, scope=scope)) + _updates(replace(place, scope=scope))


def _stores(place):
    draw, scope, lines = place.scope.draw, place.scope, []

    def slot(type):
        return anything(f"{place.region.output(type, place.slots)}[{place.slot}]", type)

    for variable in [each for each in scope.writable if not isinstance(each.type, Array)][-2:]:
        lines.append(f"{slot(variable.type)} = {variable};")
    if not (place.region.light and (place.totals or lines)) or draw.random() < 0.3:
        own = slot(draw.choice(ELEMENTS if place.region.light else SCALARS))
        forms = [f"{own} = {e.of_type(scope, own.type, 2)};", f"{statements.update(scope, own)};"]
        lines.append(draw.choice(forms))
    return lines


def _updates(place):
    draw, scope, lines = place.scope.draw, place.scope, []
    for total in place.totals:
        update = total.update(scope)
        lines += braced(f"if ({e.condition(scope, 1)})", update) if draw.random() < 0.3 else update
    if place.exclusive and draw.random() < 0.2:
        total = _shared(place.region, accumulator(scope.program, ATOMIC_TYPES))
        if draw.random() < 0.1:
            lines += _ticket(place)
        elif draw.random() < 0.7 or place.slots > 400:
            lines += total.update(scope, atomic=True)
        else:
            lines += ["#pragma omp critical", *braced("", total.update(scope))]
    return lines


def _ticket(place):
    """Each iteration draws a number, and marks it as drawn."""
    program, type = place.scope.program, place.scope.draw.choice([INT, ULONG, USHORT])
    count, own = anything(program.name("count"), type), program.name("ticket")
    place.region.share(f"{type.declare(count.text)} = 0;", count)
    forms = [f"{own} = {count}++;", f"{{ {own} = {count}; {count} += 1; }}"]
    marked = f"{place.region.output(INT, place.slots)}[{own}] += 1;"
    return [f"int {own};", "#pragma omp atomic capture", program.draw.choice(forms), marked]


def _scan(place):
    draw, program, result = place.scope.draw, place.scope.program, Construct()
    nest = loops.nest(place.region, place.slots, few=True, rectangular=True)[:1]
    inner, kind = _inside(place, nest), draw.choice(["inclusive", "exclusive"])
    total = result.declare(anything(program.name("sum"), UNSIGNED), " = 3")
    parts = [
        f"{total} += (unsigned){e.integer(inner.scope, 2)};",
        f"#pragma omp scan {kind}({total})",
    ]
    parts += [f"{place.region.output(UNSIGNED, inner.slots)}[{inner.slot}] = {total};"]
    leaves = draw.choice(["parallel for", "simd"])
    result.lines = [f"#pragma omp {leaves} reduction(inscan, +: {total})"]
    result.lines += _around(nest, parts if kind == "inclusive" else parts[::-1])
    return result


def _inner_construct(place):
    """A construct with variables of its own to reduce, which later statements may use."""
    draw, program = place.scope.draw, place.scope.program
    own = [accumulator(program) for _ in range(draw.randrange(2))]
    inner = replace(place, totals=(*own, *(t for t in place.totals if draw.random() < 0.7)))
    kinds = {_nest: 6, _parallel: 3 * (place.kind == "team"), _serial: place.kind != "simd"}
    kinds[_scan] = 0.5 * (place.kind == "team")
    construct = draw.choices(list(kinds), list(kinds.values()))[0](inner)
    before = [total.declaration(draw) for total in own] + [text for text, _ in construct.shared]
    scope = place.scope.reading(*construct.made).writing(*(total.variable for total in own))
    return before + construct.lines, scope


def _parallel(place):
    """A parallel region of several parts, each of which may read what the earlier ones wrote."""
    draw, scope, result = place.scope.draw, replace(place.scope, writable=()), Construct()
    whole = tuple(total for total in place.totals if draw.random() < 0.5)
    for _ in range(draw.randint(1, 3)):
        alone = replace(place, scope=scope.reading(*result.made), kind="thread", totals=whole)
        kind = draw.choice(["for", "for", "for", "single", "masked", "sections"])
        if kind == "for":
            part = _nest(replace(alone, kind="parallel", totals=place.totals), whole)
            result.lines += part.lines
            result.shared += part.shared
            result.made += part.made
            continue
        if kind == "sections":
            body = [x for _ in "ab" for x in ["#pragma omp section", *braced("", _body(alone))]]
        else:
            shared = result.declare(anything(scope.program.name("v"), draw.choice(SCALARS)))
            body = [f"{shared} = {e.of_type(alone.scope, shared.type, 2)};", *_body(alone)]
        result.lines += [f"#pragma omp {kind}", *braced("", body)]
        result.lines += ["#pragma omp barrier"] * (kind == "masked")
    clauses = [total.clause for total in whole]
    clauses += directives.leaf_clauses(place.region, scope, "parallel")
    result.lines = [f"#pragma omp parallel {' '.join(clauses)}", *braced("", result.lines)]
    return result


def _inside(place, nest):
    """The place of a nest's body."""
    slot, slots = place.slot, place.slots
    for loop in nest:
        slot = loop.ordinal if slot == "0" else f"({slot}) * {loop.trips} + {loop.ordinal}"
        slots *= loop.trips
    scope = Scope(place.scope.program, (*place.scope.readable, *(loop.counter for loop in nest)))
    return replace(place, scope=scope, slot=str(slot), slots=slots)


def _around(nest, body):
    for loop in reversed(nest):
        body = braced(loop.header, body)
    return body


def _serial(place):
    nest = loops.nest(place.region, place.slots, few=True, rectangular=True)
    transformation = directives.transformation(place.scope.draw, len(nest))
    return Construct(transformation + _around(nest, _body(_inside(place, nest))))


def _nest(place, reduced=()):
    """A loop nest under directives. An enclosing `parallel` has `reduced` some accumulators."""
    draw, program, result = place.scope.draw, place.scope.program, Construct()
    groups = directives.chain(draw, place.kind)
    leaves = [leaf for group in groups for leaf in group]
    nest = loops.nest(place.region, place.slots, few=leaves[-1] == "distribute")
    kinds = {"distribute": "team", "loop": "concurrent", "simd": "simd"}
    kind = kinds.get(leaves[-1], "concurrent" if place.kind == "concurrent" else "thread")
    exclusive = place.exclusive and kind in ("team", "thread") and "taskloop" not in leaves
    totals = tuple(total for total in place.totals if total not in reduced or kind != "simd")
    inner = replace(_inside(place, nest), kind=kind, exclusive=exclusive, totals=totals)
    collapsed = len(nest) if draw.random() < 0.8 else draw.randint(1, len(nest))
    regular = all(loop.trips and loop.rectangular for loop in nest)
    clauses, first, last = [f"collapse({collapsed})"] * (collapsed > 1), [], []

    if draw.random() < (0.1 if place.region.light else 0.25):
        keeps = regular and "loop" not in leaves and draw.random() < 0.6
        own = result.declare(anything(program.name("own"), draw.choice(SCALARS)), " = 0", keeps)
        clauses.append(f"{'last' * keeps}private({own})")
        first.append(f"{own} = {e.of_type(inner.scope, own.type, 2)};")
    else:
        own = None
    if place.kind != "host" and len(nest) == 1 and 0 < nest[0].trips < 300 and draw.random() < 0.5:
        type = Array(draw.choice(SCALARS), nest[0].trips)
        row = result.declare(anything(program.name("row"), type))
        last.append(f"{row}[{nest[0].ordinal}] = {e.of_type(inner.scope, type.element, 2)};")
        clauses += [f"shared({row})"] * ("taskloop" in leaves)
    if (
        len(nest) == 1
        and leaves[-1] in ("for", "simd")
        and "distribute" not in leaves
        and draw.random() < 0.15
    ):
        step, size = (
            result.declare(anything(program.name("step"), UNSIGNED), " = 5"),
            draw.randint(1, 9),
        )
        clauses.append(f"linear({step}: {size})")
        inner = replace(inner, scope=inner.scope.reading(step))
        last.append(f"{step} += {size};")
    may_order = leaves[-1] == "for" and "teams" not in leaves and kind == "thread" and regular
    if may_order and collapsed == len(nest) and inner.slots < 400 and draw.random() < 0.1:
        chain = result.declare(anything(program.name("chain"), ULONG), " = 1")
        last += ["#pragma omp ordered", f"{chain} = {chain} * 31 + {e.integer(inner.scope, 1)};"]
        clauses.append("ordered")

    body = _body(replace(inner, scope=inner.scope.writing(own)) if own else inner)
    reductions = [total.clause for total in place.totals if total not in reduced]
    result.lines = directives.lines(place.region, place.scope, groups, reductions, clauses)
    result.lines += _around(nest, first + body + last)
    return result
