"""Random sequences of data directives.

This follows OpenMP's reference counts as it writes them, and adds a MOVE wherever the
specification has a copy. Only the reference program runs those.
"""

from __future__ import annotations

from dataclasses import dataclass

from tests.differential.statements import braced
from tests.differential.values import (
    COMMON_INTEGERS,
    DOUBLE,
    Array,
    Scalar,
    anything,
    filled,
    shown,
)


@dataclass(eq=False)
class Buffer:
    path: str
    copy: str  # the reference's stand-in for the device's
    type: Scalar
    length: int
    form: str
    present: range = range(0)
    count: int = 0
    held: int = 0  # by the constructs that are open


# How a buffer is declared, and then reached.
FORMS = {
    "array": ("{type} {name}[{length}];", "{name}"),
    "static": ("static {type} {name}[{length}];", "{name}"),
    "variable": ("{type} {name}[hidden({length})];", "{name}"),
    "pointer": ("{type} {name}_storage[{length}], *{name} = {name}_storage;", "{name}"),
    "member": ("struct {{ char before; {type} a[{length}]; long after; }} {name};", "{name}.a"),
    "row": ("{type} {name}[3][{length}];", "{name}[1]"),
    "attached": (
        "{type} {name}_data[{length}]; struct {{ int n; {type} *p; }} {name} = {{1, {name}_data}};",
        "{name}.p",
    ),
    "arrow": (
        "struct {{ int n; {type} a[{length}]; }} {name}_storage, *{name} = &{name}_storage;",
        "{name}->a",
    ),
}


class Scenario:
    def __init__(self, program):
        self.program, self.draw, self.buffers, self.before = program, program.draw, [], []
        for _ in range(self.draw.randint(1, 3)):
            form, type = self.draw.choice(list(FORMS)), self.draw.choice([*COMMON_INTEGERS, DOUBLE])
            name, length = program.name("b"), self.draw.choice([1, 5, 40, 300])
            declaration, path = (
                t.format(type=type.name, name=name, length=length) for t in FORMS[form]
            )
            self.buffers.append(Buffer(path, f"{name}_copy", type, length, form))
            self.before += [declaration, f"{type.name} {name}_copy[{length}];"]
            self.before += filled(anything(path, Array(type, length)))

    def lines(self):
        lines = self.before + self.steps(self.draw.randint(3, 7))
        for buffer in self.buffers:
            if buffer.count:
                lines += self.exit(buffer, "from") + self.exit(buffer, "delete")
            lines += self.show(buffer)
        return braced("", lines)

    def steps(self, count):
        kinds = [self.enter, self.exit, self.update, self.region, self.data, self.change, self.show]
        chosen = self.draw.choices(kinds, [3, 2, 2, 3, 1.5 * (count > 2), 2, 1], k=count)
        return [line for step in chosen for line in step(self.draw.choice(self.buffers))]

    def part(self, buffer):
        """A section that may be mapped now."""
        whole = buffer.present if buffer.count else range(buffer.length)
        first = self.draw.choice([0, self.draw.randrange(len(whole))])
        return whole[
            first : self.draw.choice([len(whole), self.draw.randint(first + 1, len(whole))])
        ]

    def item(self, buffer, part):
        first = self.draw.choice([part.start, f"hidden({part.start})", part.start or ""])
        return f"{buffer.path}[{first}:{len(part)}]"

    @staticmethod
    def move(buffer, part, direction):
        ends = (buffer.copy, buffer.path)[:: 1 if direction == "to" else -1]
        return [f"MOVE({ends[0]}, {ends[1]}, {part.start}, {len(part)});"]

    def begin(self, buffer, kinds):
        """A clause, the copies on entry, and a function that gives those at the end."""
        part, kind, always = self.part(buffer), self.draw.choice(kinds), self.draw.random() < 0.25
        is_new = not buffer.count
        buffer.present, buffer.count = part if is_new else buffer.present, buffer.count + 1
        modifiers = "always, " * always + "present, " * (not is_new and self.draw.random() < 0.2)
        copied = "to" in kind and (is_new or always)

        def end():
            buffer.count -= 1
            copies = "from" in kind and (always or not buffer.count)
            return self.move(buffer, part, "from") * copies

        clause = f"map({modifiers}{kind}: {self.item(buffer, part)})"
        return clause, part, self.move(buffer, part, "to") * copied, is_new and not copied, end

    def directive(self, text):
        """It may be deferred, and then waited for."""
        deferred = self.draw.random() < 0.15
        return [f"#pragma omp target {text}{' nowait' * deferred}"], [
            "#pragma omp taskwait"
        ] * deferred

    def alone(self, text):
        directive, wait = self.directive(text)
        return directive + wait

    def send(self, buffer, part):
        return self.alone(f"update to({self.item(buffer, part)})") + self.move(buffer, part, "to")

    def enter(self, buffer):
        clause, part, moves, is_blank, _ = self.begin(buffer, ["to", "to", "alloc"])
        return self.alone(f"enter data {clause}") + moves + self.send(buffer, part) * is_blank

    def exit(self, buffer, kind=None):
        if buffer.held and buffer.count == buffer.held:
            return []
        part, always = self.part(buffer), self.draw.random() < 0.25
        kind = kind or self.draw.choice(
            ["from", "from", "release"] + ["delete"] * (not buffer.held)
        )
        copies = kind == "from" and buffer.count > 0 and (always or buffer.count == 1)
        buffer.count = 0 if kind == "delete" else max(buffer.count - 1, 0)
        clause = f"map({'always, ' * always}{kind}: {self.item(buffer, part)})"
        return self.alone(f"exit data {clause}") + self.move(buffer, part, "from") * copies

    def update(self, buffer):
        part, direction = self.part(buffer), self.draw.choice(["to", "from"])
        enabled = self.draw.random() < 0.9
        clauses = f"{direction}({self.item(buffer, part)})" + " if(hidden(0))" * (not enabled)
        moves = self.move(buffer, part, direction) * (enabled and buffer.count > 0)
        return self.alone(f"update {clauses}") + moves

    def data(self, buffer):
        clause, part, moves, is_blank, end = self.begin(buffer, ["to", "from", "tofrom", "alloc"])
        buffer.held += 1
        inside = moves + self.send(buffer, part) * is_blank + self.steps(2)
        buffer.held -= 1
        return [f"#pragma omp target data {clause}", *braced("", inside), *end()]

    def _assignment(self, buffer, place, part, reads):
        mixed = f"{place}[i] * {'3.0' if buffer.type == DOUBLE else '3UL'} + " * reads
        value = f"{mixed}i + {self.draw.randrange(100)}"
        return f"for (int i = {part.start}; i < {part.stop}; i++) {place}[i] = {value};"

    def region(self, buffer):
        kind = self.draw.choice(["", "teams distribute parallel for ", "teams loop "])
        unlisted = buffer.form in ("array", "static", "variable", "pointer") and buffer.count
        if unlisted and self.draw.random() < 0.5:
            clause, part, moves, is_blank, end = "", self.part(buffer), [], False, list
        else:
            clause, part, moves, is_blank, end = self.begin(
                buffer, ["to", "from", "tofrom", "tofrom"]
            )
        directive, wait = self.directive(kind + clause)
        loop = self._assignment(
            buffer, f"ON_DEVICE({buffer.path}, {buffer.copy})", part, not is_blank
        )
        return [*moves, *directive, loop, *wait, *end()]

    def change(self, buffer):
        return [self._assignment(buffer, buffer.path, range(buffer.length), True)]

    def show(self, buffer):
        return shown(anything(buffer.path, Array(buffer.type, buffer.length)), self.program.seed)
