"""The directives at file scope: `declare target`, `requires`, variants, mappers and the like."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend.directives import Directive, read_pragma
from omp2ptx.frontend.lexer import Lexer, Token, split_at
from omp2ptx.frontend.selectors import Variant
from omp2ptx.frontend.toplevel import Chunk

# The host compiler reads these itself; the others are taken out of its text.
_FOR_THE_HOST = ("declare reduction", "declare simd", "threadprivate")
_ENDS = {
    "end declare target": ("declare target", "begin declare target"),
    "end declare variant": ("begin declare variant",),
    "end assumes": ("begin assumes",),
}


@dataclass(frozen=True)
class DeclareTarget:
    directive: Directive
    kind: str = "enter"  # or "link", "local"
    device_type: str = "any"
    indirect: bool = False


@dataclass
class FileDirectives:
    declared: dict[str, DeclareTarget] = field(default_factory=dict)
    requirements: dict[str, str] = field(default_factory=dict)  # clause to keyword
    variants: dict[str, list[Variant]] = field(default_factory=dict)  # by base function
    variant_bodies: dict[Chunk, Variant] = field(default_factory=dict)  # in `begin declare variant`
    variant_bases: dict[Chunk, list[Variant]] = field(default_factory=dict)
    team_variables: dict[str, Directive] = field(default_factory=dict)  # `groupprivate`
    thread_variables: dict[str, Directive] = field(default_factory=dict)  # `threadprivate`
    others: list[Directive] = field(default_factory=list)  # reductions, mappers, allocate, error
    removed: list[Chunk] = field(default_factory=list)  # what the host compiler does not see


def read(lexer: Lexer, chunks: list[Chunk]) -> FileDirectives:
    found = FileDirectives()
    ranges: list[Directive] = []
    waiting: list[Variant] = []
    for chunk in chunks:
        if not chunk.is_pragma:
            _apply(found, chunk, ranges, waiting)
            waiting = []
            continue
        if re.match(
            r"\s*#\s*pragma\s+omp\s+declare\s+simd", lexer.source.text[chunk.start : chunk.end]
        ):
            continue
        directive = read_pragma(lexer, lexer.tokens(chunk.start, chunk.end)[0])
        if directive.name not in _FOR_THE_HOST:
            found.removed.append(chunk)
        if directive.name in _ENDS:
            if not ranges or ranges.pop().name not in _ENDS[directive.name]:
                raise CompileError(f"'{directive.spelling}' has nothing to end", directive.at)
        elif directive.name.startswith("begin ") or _opens_declare_target(directive):
            directive.check_clauses()
            ranges.append(directive)
        elif directive.name == "declare variant":
            name = directive.text_of(directive.argument or [])
            waiting.append(Variant(name, directive, _selector(directive)))
        else:
            note(found, directive)
    if ranges:
        raise CompileError(f"'{ranges[-1].spelling}' is never ended", ranges[-1].at)
    return found


def _opens_declare_target(directive: Directive) -> bool:
    lists = directive.name == "declare target" and (
        directive.argument
        or any(
            c.arguments and c.name != "device_type" and c.name != "indirect"
            for c in directive.clauses
        )
    )
    return directive.name == "declare target" and not lists


def _apply(
    found: FileDirectives, chunk: Chunk, ranges: list[Directive], waiting: list[Variant]
) -> None:
    """Applies to a declaration the directives before it and around it."""
    for variant in waiting:
        if len(chunk.names) != 1:
            raise CompileError("one function must follow 'declare variant'", variant.directive.at)
        found.variants.setdefault(chunk.names[0], []).append(variant)
        found.variant_bases.setdefault(chunk, []).append(variant)
    around = [directive for directive in ranges if directive.name == "begin declare variant"]
    if around and chunk.body_start is not None and chunk.names:
        selector = _selector(around[0])
        for directive in around[1:]:
            selector = [*selector, Token("COMMA", ",", 0, 0, ""), *_selector(directive)]
        base = chunk.names[0]
        variant = Variant(f"{base}__variant{len(found.variant_bodies)}", around[-1], selector)
        found.variants.setdefault(base, []).append(variant)
        found.variant_bodies[chunk] = variant
        chunk.names = [variant.name]
    around = [directive for directive in ranges if directive.name.endswith("declare target")]
    if around and not chunk.is_typedef:
        for name in chunk.names:
            found.declared.setdefault(name, _declare_target(around[-1], "enter"))


def note(found: FileDirectives, directive: Directive) -> None:
    match directive.name:
        case "declare target":
            lists = [("enter", directive.argument or [])]
            lists += [
                (c.name, c.arguments[0])
                for c in directive.clauses
                if c.name in ("to", "enter", "link", "local")
            ]
            for kind, tokens in lists:
                for name in _names(directive, tokens):
                    found.declared[name] = _declare_target(
                        directive, "enter" if kind == "to" else kind
                    )
        case "requires":
            for clause in directive.clauses:
                if clause.name == "reverse_offload":
                    raise CompileError("reverse offload is not supported", clause.at)
                words = clause.arguments[0] if clause.arguments else []
                found.requirements[clause.name] = directive.text_of(words)
        case "groupprivate" | "threadprivate":
            table = (
                found.team_variables if directive.name == "groupprivate" else found.thread_variables
            )
            table |= dict.fromkeys(_names(directive, directive.argument or []), directive)
        case "declare reduction" | "declare mapper" | "allocate" | "error":
            found.others.append(directive)
        case "assumes" | "nothing":
            directive.check_clauses()
        case "declare induction" | "metadirective":
            raise CompileError(
                f"'{directive.spelling}' is not supported at file scope", directive.at
            )
        case _:
            raise CompileError(f"'{directive.spelling}' must stand inside a function", directive.at)


def _names(directive: Directive, tokens: list[Token]) -> list[str]:
    groups = split_at(",", tokens)
    for group in groups:
        if not group or group[0].type != "ID":
            raise CompileError(
                "expected a list of names", directive.locate(group[0]) if group else directive.at
            )
    return [group[0].value for group in groups]


def _declare_target(directive: Directive, kind: str) -> DeclareTarget:
    options = {
        c.name: directive.text_of(c.arguments[0]) if c.arguments else "1" for c in directive.clauses
    }
    device_type = options.get("device_type", "any")
    if device_type not in ("any", "host", "nohost"):
        raise CompileError("'device_type' takes one of 'host', 'nohost', 'any'", directive.at)
    return DeclareTarget(
        directive, kind, device_type, options.get("indirect", "0") not in ("0", "false")
    )


def _selector(directive: Directive) -> list[Token]:
    for clause in directive.clauses:
        if clause.name == "append_args":
            raise CompileError("'append_args' is not supported", clause.at)
    selectors = [clause.arguments[0] for clause in directive.clauses if clause.name == "match"]
    if len(selectors) != 1:
        raise CompileError(f"'{directive.spelling}' needs one 'match' clause", directive.at)
    return selectors[0]
