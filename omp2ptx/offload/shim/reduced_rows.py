"""Respells a reduction over rows of variable length as one over a run of their elements.

    reduction(+: h[1:n])        const long length = (end of h[n] - start of h[1]) / sizeof h[0][0];
                                reduction(+: h[1][0:length])

gcc 12 and 13 size the first form with a value left over from the function's first use of the row's
size, which the shim itself may make in a branch not taken. They then crash, or their program does.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import types
from omp2ptx.frontend.directives import ClauseSyntax, Directive
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.lexer import NESTING, Token, split_at


class _Run(NamedTuple):
    item: str
    length_name: str
    length: str


def pragma_text(node: HostDirective, text: str) -> str:
    """`text` is a pragma made from this directive's clauses."""
    for directive, clause in _reductions(node):
        runs = [_run(node, directive, tokens) for tokens in clause.arguments]
        if not any(runs) or clause.text not in text:
            continue
        items = zip(runs, map(directive.text_of, clause.arguments), strict=True)
        listed = ", ".join(run.item if run else written for run, written in items)
        respelled = f"{clause.text.partition(':')[0]}: {listed})"
        if any(each.name == "default" and each.text in text for each in directive.clauses):
            respelled += f" shared({', '.join(run.length_name for run in runs if run)})"
        text = text.replace(clause.text, respelled)
    return text


def with_lengths(nodes: Iterable[HostDirective], statement: str) -> str:
    """The statement, in the scope of the lengths that these directives' pragmas name."""
    runs = (
        _run(node, directive, tokens)
        for node in nodes
        for directive, clause in _reductions(node)
        for tokens in clause.arguments
    )
    lengths = "".join(f"const long {run.length_name} = {run.length}; " for run in runs if run)
    return f"{{ {lengths}{statement}}}" if lengths else statement


def _reductions(node: HostDirective) -> Iterator[tuple[Directive, ClauseSyntax]]:
    if node.directive and node.reduced_rows:
        with suppress(CompileError):  # of a host directive, which the host compiler judges
            for clause in node.directive.clauses:
                if clause.name.endswith("reduction"):
                    yield node.directive, clause


def _run(node: HostDirective, directive: Directive, item: list[Token]) -> _Run | None:
    """None for an item without such rows, and for one that the host compiler should refuse."""
    first = last = directive.text_of(item[:1])
    levels = node.reduced_rows.get(first, [])
    subscripts = [split_at(":", tokens) for tokens in _subscripts(item[1:])]
    if not 0 < len(subscripts) <= len(levels) or any(len(s) not in (1, 2) for s in subscripts):
        return None
    for level, parts in zip(levels, subscripts, strict=False):
        lower = f"({directive.text_of(parts[0]) or 0})"
        if len(parts) == 1:
            upper = lower
        elif parts[1]:
            upper = f"(long){lower} + (long)({directive.text_of(parts[1])}) - 1"
        elif isinstance(level, types.Array):
            upper = f"sizeof {last} / sizeof {last}[0] - 1"
        else:
            return None
        first, last = f"{first}[{lower}]", f"{last}[{upper}]"
    first += "[0]" * (len(levels) - len(subscripts))
    name = f"__omp2ptx_run_length{item[0].offset}"
    length = f"((long)(&{last} + 1) - (long)&{first}) / (long)sizeof {first}"
    return _Run(f"{first[:-1]}:{name}]", name, length)


def _subscripts(tokens: list[Token]) -> list[list[Token]]:
    """What each pair of brackets holds, if the tokens are nothing else."""
    found, depth, start = [], 0, 0
    for index, token in enumerate(tokens):
        if depth == 0 and token.value != "[":
            return []
        depth += NESTING.get(token.value, 0)
        if depth == 0:
            found.append(tokens[start + 1 : index])
            start = index + 1
    return found
