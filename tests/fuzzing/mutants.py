"""Gives the parsers damaged copies of the tests' inputs. Each must get a result or a located error.

python -m tests.fuzzing.mutants directives 0:10000
python -m tests.fuzzing.mutants c 17:18 --print
"""

from __future__ import annotations

import argparse
import re
import signal
import sys
import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from random import Random

from llvmlite import binding as llvm

from omp2ptx import pipeline
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend.clause_table import CLAUSES
from omp2ptx.settings import Settings
from omp2ptx.sim import module
from omp2ptx.sim.syntax import PtxError
from tests.fuzzing import corpus

SECONDS = 20  # of processor time, after which it counts as a hang
RUN = 25  # neighbouring seeds share a program, so that a short range preprocesses few
WORD = re.compile(r'"(?:[^"\\\n]|\\.)*"|\.?\w+|\+\+|--|->|&&|\|\||<<|>>|[-+*/&|^<>=!]=|\S')
ODD = (
    *("0", "-1", "1.5", "2147483648", "18446744073709551615", "1e999", "0x", '""', "'", '"', "é"),
    *("()", "[]", "{}", "[:]", "::", "...", "\\", "*", "&", ",", ":", "(", ")", "9" * 30),
)
C_WORDS = (
    *("void", "_Bool", "_Complex", "_Atomic", "const", "volatile", "static", "extern", "typedef"),
    *("struct", "union", "enum", "sizeof", "_Alignof", "typeof", "__auto_type", "__int128"),
    *("__attribute__((packed))", "__attribute__((aligned))", "[[maybe_unused]]", "__extension__"),
    *("({ 1; })", "(void)", "?:", "__real__", "_Generic", "goto", "case", "default", "return"),
    *("break;", "continue;", "_Alignas(8)", "register", "inline", "__label__", "(void *)"),
)


def _kind(word):
    return word[0].isalpha(), word[0].isdigit(), word[0] == "."


def mutate(draw, text, start, end, vocabulary):
    """Drops, repeats, swaps, replaces or adds a few words within a range."""
    words = list(WORD.finditer(text, start, end))
    index = draw.randrange(len(words))
    first, last = words[index], words[min(index + draw.choice([0, 0, 0, 1, 3]), len(words) - 1)]
    old = text[first.start() : last.end()]
    alike = [word for word in vocabulary if _kind(word) == _kind(old)] or vocabulary
    other = draw.choice(draw.choice([vocabulary, *[alike] * 4, ODD]))
    new = draw.choice(["", other, other, other, f"{old} {old}", f"{old} {other}", f"{other} {old}"])
    return text[: first.start()] + new + text[last.end() :]


def _excerpt(seed):
    draw = Random(seed // RUN)
    return Random(seed).choice(corpus.excerpts(draw.choice(corpus.PROGRAMS)))


@cache
def _pragmas():
    texts = "\n".join(path.read_text() for path in corpus.PROGRAMS)
    lines = sorted(set(re.findall(r"(?m)#pragma ((?:omp|tile) .*[^\\\n])$", texts)))
    clauses = sorted(set(re.findall(r"\w+\((?:[^()]|\([^()]*\))*\)", "\n".join(lines))))
    return lines, clauses


def directives(seed):
    draw, source = Random(-seed), _excerpt(seed)
    text, (lines, clauses) = source.text, _pragmas()
    own = [word for word in WORD.findall(text.partition(corpus.MARKER)[2]) if word.isidentifier()]
    for _ in range(draw.choice([1, 1, 2])):
        pragma = draw.choice(list(re.finditer(r"#\s*pragma (\S.*)", text)))
        (start, end), chance = pragma.span(1), draw.random()
        if chance < 0.15:
            new = draw.choice(["{}", f"{pragma[1]}\n#pragma {{}}", f"{{}}\n#pragma {pragma[1]}"])
            text = text[:start] + new.replace("{}", draw.choice(lines), 1) + text[end:]
        elif chance < 0.4:
            made = f"{draw.choice(CLAUSES).name}({draw.choice(draw.choice([own, own, ODD]))})"
            text = f"{text[:end]} {draw.choice([draw.choice(clauses), made])}{text[end:]}"
        elif " " in pragma[1].strip():
            vocabulary = draw.choice([own, WORD.findall(" ".join(draw.sample(lines, 5)))])
            text = mutate(draw, text, text.index(" ", start), end, vocabulary)
    return replace(source, text=text)


def c(seed):
    draw, source = Random(-seed), _excerpt(seed)
    text, start = source.text, source.text.index(corpus.MARKER) + len(corpus.MARKER)
    vocabulary = draw.choice([C_WORDS, *[WORD.findall(text, start)] * 2])
    for _ in range(draw.choice([1, 1, 2])):
        text = mutate(draw, text, start, len(text), vocabulary)
    return replace(source, text=text)


def ptx(seed):
    draw = Random(seed)
    (text, part), (other, other_part) = (draw.choice(draw.choice(corpus.modules()))() for _ in "ab")
    start, length = (text.index(part), len(part)) if draw.random() < 0.75 else (0, len(text))
    vocabulary = WORD.findall(draw.choice([part, other_part, other]))
    return mutate(draw, text, start, start + length, vocabulary)


@contextmanager
def _deadline():
    def ring(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, ring)
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def outcome(make, seed):
    """ "translated", "refused", or what else happened, and where."""
    mutant = make(seed)
    try:
        with _deadline():
            if make is ptx:
                ir = module.translate(mutant.encode(), checked=seed & 1 > 0, stepped=seed & 2 > 0)
                llvm.parse_assembly(ir).verify()
            else:
                pipeline.translate(mutant, Settings())
    except PtxError as error:
        return "refused" if error.line else f"no place: {error}"
    except CompileError as error:
        return "refused" if error.position else f"no place: {error}"
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {frame.filename}:{frame.lineno}: {str(error)[:150]}"
    return "translated"


def main():
    makers = {make.__name__: make for make in (c, directives, ptx)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parser", choices=makers)
    parser.add_argument("seeds", metavar="FIRST:END", type=lambda t: range(*map(int, t.split(":"))))
    parser.add_argument("--print", action="store_true", help="only print the mutants")
    options = parser.parse_args()
    make, counts = makers[options.parser], Counter()
    for seed in options.seeds:
        if options.print:
            print(getattr(mutant := make(seed), "text", mutant))
            continue
        counts[result := outcome(make, seed)] += 1
        if counts[result] == 1 and result not in ("translated", "refused"):
            print(f"seed {seed}: {result}", flush=True)
    failed = counts.total() - counts["translated"] - counts["refused"]
    summary = f"{counts['translated']} translated, {counts['refused']} refused, {failed} failed"
    print(summary, file=sys.stderr)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
