"""Makes by hand the copies for a `scope` construct that a host compiler cannot make.

Older ones lack `firstprivate` there. gcc 12 crashes on a private array of variable length, and
loses what is reduced into one. That is reduced through a pointer instead:

    #pragma omp scope reduction(+: v)       T *run = v;
    body                                    #pragma omp scope reduction(+: run[0:n])
                                            { T v[n]; copy run to v; body; copy v to run; }
"""

from __future__ import annotations

from dataclasses import dataclass, field

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.directives import ClauseSyntax, Directive
from omp2ptx.frontend.lexer import Token
from omp2ptx.offload import items
from omp2ptx.offload.shim import reduced_rows


@dataclass
class Copies:
    before: str = ""  # the directive
    clauses: list[str] = field(default_factory=list)
    originals: str = ""  # saved where no copy hides them yet
    opening: str = ""
    closing: str = ""

    def around(self, pragma: str, body: str) -> str:
        inner = f"{{ {self.originals}{{ {self.opening}{{{body}}}{self.closing}}} }}"
        return f"{{ {self.before}{pragma}{inner} }}"


def plan(directive: Directive, typed: tree.Construct | None) -> Copies:
    copies = Copies()
    for clause in directive.clauses:
        is_own = any(_is_variable_length(typed, tokens) for tokens in clause.arguments)
        if clause.name == "firstprivate" or (clause.name == "private" and is_own):
            for name in map(directive.text_of, clause.arguments):
                _add_copy(copies, name, is_initialized=clause.name == "firstprivate")
        elif clause.name == "reduction" and is_own:
            listed = [_reduced(copies, directive, typed, clause, each) for each in clause.arguments]
            copies.clauses.append(f"{clause.text.partition(':')[0]}: {', '.join(listed)})")
        elif clause.name != "allocate":
            copies.clauses.append(clause.text)
    return copies


def _is_variable_length(typed: tree.Construct | None, tokens: list[Token]) -> bool:
    item = reduced_rows.typed_item(typed, tokens)
    variable = items.named_variable(item) if item else None
    return bool(variable and types.is_variable_length(variable.type))


def _add_copy(copies: Copies, name: str, is_initialized: bool) -> None:
    copies.opening += f"__typeof__({name}) {name}; "
    if is_initialized:
        copies.originals += f"const void *__omp2ptx_{name} = &{name}; "
        copies.opening += f"__builtin_memcpy((void *)&{name}, __omp2ptx_{name}, sizeof {name}); "


def _reduced(
    copies: Copies,
    directive: Directive,
    typed: tree.Construct | None,
    clause: ClauseSyntax,
    tokens: list[Token],
) -> str:
    """The item's new text."""
    item = reduced_rows.typed_item(typed, tokens)
    run = item and reduced_rows.run_of(directive, tokens, item)
    if not (item and run):
        return directive.text_of(tokens)
    if not _is_variable_length(typed, tokens):
        copies.before += run.declaration()
        return run.item()
    name = directive.text_of(tokens[:1])
    if "task" in clause.modifiers:  # its tasks would look for the copy's address
        message = f"'scope' cannot have a task reduction of the variable-length array '{name}'"
        raise CompileError(f"{message}; use 'taskgroup task_reduction'", item.at)
    pointer, own, length = f"__omp2ptx_run_{name}", f"__omp2ptx_own_{name}", run.length_name
    first, size = f"&{run.row}[{run.lower}]", f"({length} > 0) * {length} * sizeof *{pointer}"
    copies.before += f"{run.declaration()}__auto_type {pointer} = {first}; "
    copies.before += f"const long {own} = (long){pointer} - (long){name}; "
    _add_copy(copies, name, is_initialized=False)
    copies.opening += f"__builtin_memcpy((char *){name} + {own}, (void *){pointer}, {size}); "
    copies.closing += f"__builtin_memcpy((void *){pointer}, (char *){name} + {own}, {size}); "
    return run._replace(row=pointer, lower="0").item()
