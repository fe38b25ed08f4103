"""Respells the reduced sections that gcc gets wrong, each as one run of elements.

    reduction(+: h[1:n])        const long length = (end of h[n] - start of h[1]) / sizeof h[0][0];
                                reduction(+: h[1][0:length])

If the rows have a variable length, gcc 12 and 13 size the first form with a value left over from
the function's first use of the row's size, which the shim itself may make in a branch not taken.
They then crash, or their program does.

gcc's program also crashes if a section is empty, which a device allows. Such a run becomes one
element, at the subscript that leads to spare memory. clang needs no such help, and its task
reductions fail on that form.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.directives import ClauseSyntax, Directive
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.lexer import NESTING, Token, split_at
from omp2ptx.offload import items

_SPARE = "__omp2ptx_spare"


class Run(NamedTuple):
    row: str
    lower: str
    length_name: str
    length: str
    spare_size: int | None  # that of an element, if the run may be empty

    def declaration(self) -> str:
        return f"const long {self.length_name} = {self.length}; "

    def item(self) -> str:
        row, length, size = self.row, self.length_name, self.spare_size
        if not size:
            return f"{row}[{self.lower}:{length}]"
        spare = f"({_SPARE}{size}() - (long){row}) / {size}"
        return f"{row}[({length} > 0 ? (long){self.lower} : {spare}):({length} > 0 ? {length} : 1)]"


def may_be_empty(item: tree.Item) -> bool:
    varies = any(each.length and not constants.evaluate(each.length) for each in item.sections)
    return varies or types.is_variable_length(items.first_element(item).type)


def spare_memory(text: str) -> str:
    """The functions that give it, with an element's room on either side. All files share them,
    since a task finds its reduction by the address."""
    return "".join(
        f'__attribute__((weak, visibility("hidden"))) long {_SPARE}{size}(void) '
        f"{{ static char room[3 * {size}]; return (long)(room + {size}); }}\n"
        for size in dict.fromkeys(re.findall(rf"\b{_SPARE}(\d+)\(", text))
    )


def pragma_text(node: HostDirective, typed: tree.Construct | None, text: str) -> str:
    """`text` is a pragma made from this directive's clauses. It is `typed` if devices run it."""
    for directive, clause in _reductions(node, typed):
        runs = [_needed_run(node, typed, directive, tokens) for tokens in clause.arguments]
        if not any(runs) or clause.text not in text:
            continue
        pairs = zip(runs, map(directive.text_of, clause.arguments), strict=True)
        listed = ", ".join(run.item() if run else written for run, written in pairs)
        respelled = f"{clause.text.partition(':')[0]}: {listed})"
        if any(each.name == "default" and each.text in text for each in directive.clauses):
            respelled += f" shared({', '.join(run.length_name for run in runs if run)})"
        text = text.replace(clause.text, respelled)
    return text


def with_lengths(node: HostDirective, typed: tree.Construct | None, statement: str) -> str:
    """The statement, in the scope of the lengths that the directive's pragma names."""
    runs = (
        _needed_run(node, typed, directive, tokens)
        for directive, clause in _reductions(node, typed)
        for tokens in clause.arguments
    )
    lengths = "".join(run.declaration() for run in runs if run and run.length_name in statement)
    return f"{{ {lengths}{statement}}}" if lengths else statement


def run_of(directive: Directive, tokens: list[Token], item: tree.Item) -> Run | None:
    """For an item that is an array, or a variable with subscripts or sections."""
    variable = items.named_variable(item)
    levels = types.subscripted(variable.type) if variable else []
    if not levels:
        return None
    last = levels[-1]
    element = last.target if isinstance(last, types.Pointer) else types.element_of(last)
    return _run(directive, tokens, levels, element.size if may_be_empty(item) else None)


def typed_item(typed: tree.Construct | None, tokens: list[Token]) -> tree.Item | None:
    listed = (item for clause in (typed.clauses if typed else ()) for item in clause.items)
    return next((item for item in listed if item.at and item.at.offset == tokens[0].offset), None)


def _reductions(
    node: HostDirective, typed: tree.Construct | None
) -> Iterator[tuple[Directive, ClauseSyntax]]:
    if node.directive and (node.reduced_rows or node.reductions or typed):
        with suppress(CompileError):  # of a host directive, which the host compiler judges
            for clause in node.directive.clauses:
                if clause.name.endswith("reduction"):
                    yield node.directive, clause


def _needed_run(
    node: HostDirective, typed: tree.Construct | None, directive: Directive, tokens: list[Token]
) -> Run | None:
    item = typed_item(typed or node.reductions, tokens)
    if item and may_be_empty(item) and "__clang__" not in node.at.source.macros:
        return run_of(directive, tokens, item)
    levels = node.reduced_rows.get(directive.text_of(tokens[:1]))
    return _run(directive, tokens, levels, None) if levels and tokens[1:] else None


def _run(
    directive: Directive, item: list[Token], levels: list[types.Type], spare_size: int | None
) -> Run | None:
    """None for an item that the host compiler should refuse."""
    name = last = directive.text_of(item[:1])
    subscripts = [split_at(":", tokens) for tokens in _subscripts(item[1:])]
    if bool(subscripts) != bool(item[1:]) or len(subscripts) > len(levels):
        return None
    if any(len(parts) not in (1, 2) for parts in subscripts):
        return None
    lowers = []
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
        lowers.append(lower)
        last = f"{last}[{upper}]"
    *outer, lower = lowers + ["0"] * (len(levels) - len(subscripts))
    row = name + "".join(f"[{each}]" for each in outer)
    length = f"((long)(&{last} + 1) - (long)&{row}[{lower}]) / (long)sizeof {row}[0]"
    return Run(row, lower, f"__omp2ptx_run_length{item[0].offset}", length, spare_size)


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
