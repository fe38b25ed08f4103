"""Loops in OpenMP's canonical forms."""

from __future__ import annotations

from dataclasses import dataclass

from tests.differential.values import COMMON_INTEGERS, INT, Array, Value, anything


@dataclass(frozen=True)
class Loop:
    header: str
    counter: Value
    ordinal: Value  # which iteration this is
    trips: int  # at most
    rectangular: bool = True


def nest(region, slots, few, rectangular=False):
    """Loops that, within `slots` iterations of others, keep the whole to a modest size."""
    draw, loops = region.program.draw, []
    room = (6000 if region.light else 400) // max(slots, 1)
    for _ in range(draw.choice([1, 1, 1, 2, 2, 3])):
        short = draw.random() < (0.2 if region.light else 0.3) + 0.5 * (few or bool(loops))
        long = [7, 31, 32, 33, 70, 130, 257] + [64, 128, 1000, 1024, 4099] * region.light
        trips = min(draw.choice([0, 1, 2, 3, 3, 4, 5, 6] if short else long), room)
        slanted = loops and not rectangular and loops[-1].trips < min(room, 9)
        loops.append(_canonical(region, trips, loops[-1] if slanted else None))
        room = max(room // max(loops[-1].trips, 1), 1)
    return loops


def _canonical(region, trips, outer):
    """A loop of `trips` rounds. With `outer`, it may have fewer, by that loop's counter."""
    draw, i = region.program.draw, region.program.name("i")
    if outer and outer.counter == outer.ordinal and draw.random() < 0.3:
        counter, j = Value(i, INT, 0, outer.trips), outer.counter
        bounds = draw.choice([f"0; {i} <= {j}", f"0; {i} < {j}", f"{j}; {i} < {outer.trips}"])
        return Loop(f"for (int {i} = {bounds}; {i}++)", counter, counter, outer.trips + 1, False)
    if draw.random() < (0.8 if region.light else 0.4):
        counter = Value(i, INT, 0, max(trips - 1, 0))
        bound = region.bound(trips, INT)
        return Loop(f"for (int {i} = 0; {i} < {bound}; {i}++)", counter, counter, trips)
    if draw.random() < 0.1:
        array, size = (
            region.input(Array(draw.choice(COMMON_INTEGERS), 2 * trips + 1), may_copy=False),
            draw.randint(1, 2),
        )
        end = f"{array} + {region.bound(size * trips)}"
        header = f"for ({array.type.element.name} *{i} = {array}; {i} < {end}; {i} += {size})"
        ordinal = Value(f"(int)(({i} - {array}) / {size})", INT, 0, max(trips - 1, 0))
        return Loop(header, anything(f"(*{i})", array.type.element), ordinal, trips)
    return _general(region, i, trips)


def _general(region, i, trips):
    """Of any type, direction and step; it may end just short of its type's limit."""
    draw = region.program.draw
    size, sign = draw.choice([1, 1, 1, 2, 3, 7, 1000003]), draw.choice([1, 1, -1])
    span = size * (trips + 1)
    type = draw.choice([type for type in COMMON_INTEGERS if span < type.high // 2])
    low, high = type.low + size, type.high - span - size
    least = draw.choice([low, high, max(low, -span // 2), max(low, draw.randint(0, 9))])
    start = least if sign > 0 else least + span
    end = start + sign * size * trips
    relation = draw.choice(["<", "<", "<="] + ["!="] * (size == 1))
    if relation != "!=":
        end -= sign * (draw.randrange(size) + (relation == "<="))
    first, last = region.bound(start, type), region.bound(end, type)
    mirrored = relation.replace("<", ">")
    forward, backward = (relation, mirrored)[::sign]
    test = draw.choice([f"{i} {forward} {last}"] * 3 + [f"{last} {backward} {i}"])
    symbol, step = "+" if sign > 0 else "-", size if relation == "!=" else region.bound(size, INT)
    steps = [f"{i} {symbol}= {step}", f"{i} = {i} {symbol} {step}"]
    steps += [f"{i}{symbol * 2}", f"{symbol * 2}{i}"] * 2 * (size == 1)
    steps += [f"{i} = {step} + {i}"] * (sign > 0)
    steps += [f"{i} += -{step}"] * (sign < 0 and type.signed)
    distance = f"{i} - {first}" if sign > 0 else f"{first} - {i}"
    return Loop(
        f"for ({type.name} {i} = {first}; {test}; {draw.choice(steps)})",
        Value(i, type, least, least + span),
        Value(f"(int)(({distance}) / {size})", INT, 0, max(trips - 1, 0)),
        trips,
    )
