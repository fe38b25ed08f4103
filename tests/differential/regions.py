"""The host's side of a random target region: its data, its maps, and the printing of its results.

Each store of a result has an array of its own, with a slot for each iteration of the loops round
it. All else that iterations share, they only read, or update as accumulators.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from tests.differential import statements
from tests.differential.expressions import Program
from tests.differential.statements import braced
from tests.differential.values import INT, Array, Value, anything, filled, number, shown


@dataclass
class Region:
    program: Program
    light: bool  # short bodies and long loops, as real kernels have and optimisations look for
    before: list[str] = field(default_factory=list)
    maps: list[str] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    budget: int = 3  # of further constructs

    def bound(self, value, type=INT):
        """A number, which the compiler may or may not know."""
        text = str(number(value)) if type == INT else f"(({type.name}){number(value)})"
        if self.program.draw.random() < 0.4:
            return text
        name = self.program.name("n")
        self.before.append(f"{type.name} {name} = hidden({text});")
        return name

    def input(self, type=None, may_copy=True):
        draw = self.program.draw
        if type is None:
            type = statements.any_type(self.program)
            type = Array(type, draw.choice([7, 32, 100])) if draw.random() < 0.6 else type
        value = anything(self.program.name("in"), type)
        self.before += [*self._storage(value, "to", may_copy), *filled(value, tame=self.light)]
        return value

    def output(self, type, slots):
        value = anything(self.program.name("out"), Array(type, max(slots, 1)))
        self.before += self._storage(value, "tofrom")
        self.results.append(value)
        return value

    def _storage(self, value, direction, may_copy=False):
        """Zeroed, on the stack or behind a pointer, and mapped by a clause or by default."""
        draw, type = self.program.draw, value.type
        if isinstance(type, Array) and (draw.random() < 0.6 or type.length > 100):
            self.maps.append(f"map({direction}: {value}[0:{self.bound(type.length)}])")
            gap, stored = draw.choice([0, 0, 1, 3]), f"{value}_storage"
            pointer = type.element.declare(f"(*{draw.choice(['', '', 'restrict '])}{value})")
            room = Array(type.element, gap + type.length)
            return [f"static {room.declare(stored)};", f"{pointer} = {stored} + {gap};"]
        clauses = [f"map({direction}: {value})"] + [f"firstprivate({value})"] * may_copy
        self.maps += [draw.choice(clauses)] * draw.randrange(2)
        return [f"{type.declare(value.text)} = {{0}};"]

    def share(self, declaration, variable):
        self.before.append(declaration)
        self.maps.append(f"map(tofrom: {variable})")
        self.results.append(variable)

    def around(self, lines):
        lines = [line.replace("$MAPS", " ".join(self.maps)) for line in lines]
        results = [line for value in self.results for line in shown(value, self.program.seed)]
        return braced("", [*self.before, *lines, *results])
