"""The grammar of directives: their names, and which clauses each takes in which form.

Expressions stay as tokens here; `clauses` gives them types.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import Enum, auto
from functools import cached_property

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend.clause_table import CLAUSES, TILE_PRAGMA, ClauseSpec, Form
from omp2ptx.frontend.lexer import Lexer, Token, spelled, split_at
from omp2ptx.frontend.source import Location

UNROLL_PRAGMA = "pragma unroll"
LOOP_TRANSFORMATIONS = ("tile", "reverse", "interchange")


class Applies(Enum):
    NOTHING = auto()  # stand-alone or declarative
    STATEMENT = auto()
    LOOP = auto()


def _names(text: str) -> list[str]:
    return [name.replace("_", " ") for name in text.split()]


_LEAVES = {
    **dict.fromkeys(
        _names(
            """target_enter_data target_exit_data target_update barrier taskwait taskyield flush
            depobj scan section cancel cancellation_point nothing error interop threadprivate
            groupprivate allocate requires assumes begin_assumes end_assumes declare_target
            begin_declare_target end_declare_target declare_mapper declare_reduction declare_simd
            declare_variant begin_declare_variant end_declare_variant declare_induction
            end_metadirective"""
        ),
        Applies.NOTHING,
    ),
    **dict.fromkeys(
        _names(
            """target target_data teams parallel sections single master masked critical atomic
            ordered scope task taskgroup assume dispatch metadirective begin_metadirective"""
        ),
        Applies.STATEMENT,
    ),
    **dict.fromkeys(
        _names("distribute for simd loop taskloop tile unroll reverse interchange"), Applies.LOOP
    ),
    TILE_PRAGMA: Applies.LOOP,
    UNROLL_PRAGMA: Applies.STATEMENT,
}
_UNSUPPORTED = ("taskgraph", "task_iteration", "fuse", "split", "stripe", "workdistribute")
_PARALLEL = r"parallel( for( simd)?| loop)?"
_COMBINED = re.compile(
    rf"(target )?(teams( loop)?|(teams )?distribute( parallel for)?( simd)?|{_PARALLEL}|simd|loop)"
    r"|for simd|parallel sections|(parallel )?(master|masked)( taskloop( simd)?)?|taskloop simd"
)
_WITH_ARGUMENT = frozenset(
    _names(
        """critical flush depobj threadprivate groupprivate allocate declare_target declare_mapper
        declare_reduction declare_variant declare_induction"""
    )
)


@dataclass(eq=False)
class ClauseSyntax:
    """`name(modifiers: arguments)`, or `name(arguments: trailing)` for the few written so."""

    name: str
    at: Location
    text: str
    spec: ClauseSpec
    modifiers: dict[str, list[Token]] = field(default_factory=dict)
    arguments: list[list[Token]] = field(default_factory=list)
    trailing: list[list[Token]] = field(default_factory=list)


@dataclass(eq=False)
class Directive:
    """A directive, as the leaf constructs that it combines. Its clauses are read on demand, as
    those of a host directive are the host compiler's business."""

    lexer: Lexer
    leaves: tuple[str, ...]
    at: Location
    argument: list[Token] | None  # in the parentheses right after the name
    rest: list[Token]

    @property
    def name(self) -> str:
        return " ".join(self.leaves)

    @property
    def spelling(self) -> str:
        return f"#{self.name}" if self.name.startswith("pragma") else f"#pragma omp {self.name}"

    @property
    def text(self) -> str:
        """All that follows `omp`."""
        argument = f"({self.text_of(self.argument)})" if self.argument else ""
        return f"{self.name}{argument} {self.text_of(self.rest)}"

    @property
    def applies_to(self) -> Applies:
        if self.name == "ordered" and any(t.value in ("depend", "doacross") for t in self.rest):
            return Applies.NOTHING
        if self.name == "metadirective" and all(
            variant is None or variant.applies_to is Applies.NOTHING for _, variant in self.variants
        ):
            return Applies.NOTHING
        return _LEAVES[self.leaves[-1]]

    @cached_property
    def clauses(self) -> list[ClauseSyntax]:
        found: list[ClauseSyntax] = []
        for head, inside, text in self._split_clauses():
            clause = self._clause(head, inside, text)
            if clause.spec.unique and any(other.name == clause.name for other in found):
                raise CompileError(f"too many '{clause.name}' clauses", clause.at)
            found.append(clause)
        return found

    @cached_property
    def variants(self) -> list[tuple[list[Token] | None, Directive | None]]:
        """A metadirective's choices in order: a selector (None for the default), a directive."""
        choices: list[tuple[list[Token] | None, Directive | None]] = []
        for head, inside, _ in sorted(self._split_clauses(), key=lambda c: c[0].value != "when"):
            selector, tokens = None, inside or []
            if head.value == "when" and len(parts := split_at(":", tokens)) > 1:
                selector, tokens = parts[0], tokens[len(parts[0]) + 1 :]
            elif head.value not in ("default", "otherwise"):
                raise CompileError(
                    "expected 'when(selector: directive)' or 'otherwise(directive)'",
                    self.locate(head),
                )
            variant = parse_directive(self.lexer, tokens, self.locate(head)) if tokens else None
            choices.append((selector, None if variant and variant.name == "nothing" else variant))
        return choices

    def check_clauses(self) -> None:
        """Raises the error that reading them would, where nothing else reads them."""
        _ = self.clauses

    def locate(self, token: Token) -> Location:
        return Location(self.lexer.source, token.offset)

    def text_of(self, tokens: list[Token]) -> str:
        return spelled(self.lexer.source.text[tokens[0].offset : tokens[-1].end]) if tokens else ""

    def _split_clauses(self) -> list[tuple[Token, list[Token] | None, str]]:
        found = []
        tokens, index = self.rest, 0
        while index < len(tokens):
            head, first = tokens[index], index
            if head.value == ",":
                index += 1
                continue
            if not head.value.isidentifier():
                raise CompileError(f"expected a clause before '{head.value}'", self.locate(head))
            inside, index = _parenthesized(self.lexer, tokens, index + 1)
            found.append((head, inside, self.text_of(tokens[first:index])))
        return found

    def _clause(self, head: Token, inside: list[Token] | None, text: str) -> ClauseSyntax:
        name, at = head.value, self.locate(head)
        valid = {spec.name: spec for spec in CLAUSES if not spec.leaves.isdisjoint(self.leaves)}
        if name not in valid:
            if any(spec.name == name for spec in CLAUSES):
                raise CompileError(f"'{name}' is not a clause of '{self.spelling}'", at)
            raise CompileError(f"unknown clause '{name}'{_suggestion(name, list(valid))}", at)
        spec = valid[name]
        clause = ClauseSyntax(name, at, text, spec)
        if inside is None and not (spec.optional or spec.form is Form.NONE):
            raise CompileError(f"expected '(' after '{name}'", at)
        if inside is None:
            return clause
        if spec.form is Form.NONE or not inside:
            problem = "takes no argument" if inside else "has empty parentheses"
            raise CompileError(f"'{name}' {problem}", at)
        parts = [inside] if spec.form is Form.RAW else split_at(":", inside)
        if len(parts) > 1 and spec.trailing:
            clause.trailing = split_at(",", parts.pop())
        if len(parts) > 2 or (len(parts) == 2 and not spec.modifiers):
            raise CompileError(f"unexpected ':' in the '{name}' clause", at)
        if len(parts) == 2:
            self._read_modifiers(clause, parts[0])
        clause.arguments = parts if spec.form is Form.RAW else split_at(",", parts[-1])
        if not clause.arguments or not all(clause.arguments + clause.trailing):
            raise CompileError(f"an argument of '{name}' is missing", at)
        return clause

    def _read_modifiers(self, clause: ClauseSyntax, tokens: list[Token]) -> None:
        allowed = clause.spec.modifiers
        groups = split_at(",", tokens)
        if "<operator>" in allowed and groups:
            clause.modifiers["<operator>"] = groups.pop()
        for group in groups:
            if clause.name == "if":
                clause.modifiers[" ".join(t.value for t in group).replace("_", " ")] = []
                continue
            if "<expression>" in allowed and group and group[0].value not in allowed:
                clause.modifiers["<expression>"] = group
                continue
            index = 0
            while index < len(group):  # commas between modifiers may be left out
                head = group[index]
                if head.value not in allowed:
                    hint = _suggestion(head.value, [m for m in allowed if m.isidentifier()])
                    message = f"'{head.value}' is not valid in the '{clause.name}' clause{hint}"
                    raise CompileError(message, self.locate(head))
                inside, index = _parenthesized(self.lexer, group, index + 1)
                clause.modifiers[head.value] = inside or []


def read_pragma(lexer: Lexer, pragma: Token) -> Directive:
    tokens = lexer.tokens(pragma.end - len(pragma.value), pragma.end)
    at = Location(lexer.source, tokens[0].offset)
    if tokens[0].value == "omp":
        return parse_directive(lexer, tokens[1:], at)
    if tokens[0].value == "tile":
        return Directive(lexer, (TILE_PRAGMA,), at, None, tokens[1:])
    # `#pragma nounroll` keeps its word, which stands for a factor of 1.
    factor = [token for token in tokens if token.value not in ("GCC", "unroll")]
    return Directive(lexer, (UNROLL_PRAGMA,), at, factor, [])


def parse_directive(lexer: Lexer, tokens: list[Token], at: Location) -> Directive:
    """directive: name+ ('(' argument ')')? clause*"""
    leaves: list[str] = []
    index = 0
    while index < len(tokens):
        for count in (3, 2, 1):
            words = tokens[index : index + count]
            leaf = " ".join(token.value for token in words).replace("_", " ")
            combined = " ".join([*leaves, leaf])
            if (
                len(words) == count
                and leaf in _LEAVES
                and (not leaves or _COMBINED.match(combined))
            ):
                break
        else:
            break
        if leaves and not (_COMBINED.fullmatch(combined) or leaf == "parallel"):
            break
        leaves.append(leaf)
        index += count
    if tokens:
        at = Location(lexer.source, tokens[0].offset)
    if not leaves:
        word = tokens[0].value if tokens else ""
        if word in _UNSUPPORTED:
            raise CompileError(f"'#pragma omp {word}' is not supported", at)
        raise CompileError(
            f"unknown OpenMP directive '{word}'{_suggestion(word, list(_LEAVES))}", at
        )
    name = " ".join(leaves)
    if len(leaves) > 1 and not _COMBINED.fullmatch(name):
        raise CompileError(f"'{name}' is not an OpenMP directive", at)
    argument = None
    if name in _WITH_ARGUMENT:
        argument, index = _parenthesized(lexer, tokens, index)
    return Directive(lexer, tuple(leaves), at, argument, tokens[index:])


def _parenthesized(lexer: Lexer, tokens: list[Token], index: int) -> tuple[list[Token] | None, int]:
    """What the parentheses at `index` hold, if there are any, and the index after them."""
    if index >= len(tokens) or tokens[index].value != "(":
        return None, index
    depth = 0
    for end in range(index, len(tokens)):
        depth += (tokens[end].value == "(") - (tokens[end].value == ")")
        if depth == 0:
            return tokens[index + 1 : end], end + 1
    raise CompileError("this '(' is never closed", Location(lexer.source, tokens[index].offset))


def _suggestion(word: str, candidates: list[str]) -> str:
    close = get_close_matches(word, candidates, 1)
    return f"; did you mean '{close[0]}'?" if close else ""
