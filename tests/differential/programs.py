"""A seed's program, and the file that holds several."""

from __future__ import annotations

from pathlib import Path
from random import Random

from tests.differential import constructs, maps, statements
from tests.differential.expressions import Program
from tests.differential.statements import braced

PRELUDE = Path(__file__).with_name("prelude.h")


def _program(seed):
    program = Program(seed, Random(seed))
    if program.draw.random() < 0.15:
        body = maps.Scenario(program).lines()
    else:
        for _ in range(program.draw.choice([0, 1, 1, 2])):
            statements.define_record(program)
        for _ in range(program.draw.choice([0, 0, 1, 2])):
            statements.define_function(program)
        body = constructs.target(program)
    return program.definitions + braced(
        f"static void program{seed}(void)", [f"state = {seed};", *body]
    )


def source(seeds):
    """Each line that it prints starts with the seed of the program that printed it."""
    lines = [line for seed in seeds for line in _program(seed)]
    lines += braced("int main(void)", [f"program{seed}();" for seed in seeds])
    return PRELUDE.read_text() + "\n".join(lines) + "\n"
