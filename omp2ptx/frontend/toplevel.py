"""Splits a translation unit into top-level declarations and finds their names, without parsing.

The parser later sees only those that offload code reaches, so an extension in a header that
nothing offloaded uses costs nothing and cannot fail.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from omp2ptx.frontend.lexer import (
    CHARACTER,
    NESTING,
    NUMBER,
    PRAGMA,
    STRING,
    TOKEN,
    Lexer,
    decode_identifier,
)

_BRACE = re.compile(
    rf"^[ \t]*#.*|(?:\bu8)?(?:{STRING}|{CHARACTER})|\b{NUMBER}|<%|%>|[{{}}]", re.MULTILINE
)
_PLAIN_RUN = re.compile(r"[\w\s()\[\],*]+(?=[;{])")
_PLAIN_WORD = re.compile(r"\w+|\S")
_TAG_KEYWORDS = ("struct", "union", "enum")
_TYPE_KINDS = {
    *("VOID", "_BOOL", "CHAR", "SHORT", "INT", "LONG", "__INT128", "SIGNED", "UNSIGNED"),
    *("FLOAT", "DOUBLE", "_COMPLEX"),
}
_TYPE_OPERATORS = frozenset(("TYPEOF", "TYPEOF_UNQUAL", "_ATOMIC", "_BITINT"))
_IGNORED = frozenset(("__attribute__", "__attribute", "_Alignas", "alignas", "_Static_assert"))


@dataclass(eq=False)
class Chunk:
    """One top-level declaration, function definition or pragma."""

    start: int
    end: int
    body_start: int | None = None  # of a function definition
    is_pragma: bool = False
    is_typedef: bool = False
    has_pragmas: bool = False
    names: list[str] = field(default_factory=list)  # of its declarators
    enumerators: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)  # those that it defines


def split(lexer: Lexer) -> list[Chunk]:
    text = lexer.source.text
    chunks: list[Chunk] = []
    words: list[str] = []
    previous: list[list[str]] = []
    start = position = depth = 0
    while match := TOKEN.search(text, position):
        word, position = match[0], match.end()
        if match.lastgroup == "line":
            if not words and PRAGMA.match(word):
                chunks.append(Chunk(match.start(), position, is_pragma=True))
                previous.append([])
            continue
        if not words:
            start = match.start()
            if plain := _PLAIN_RUN.match(text, start):  # most of a header, in one step
                words, position = _PLAIN_WORD.findall(plain[0]), plain.end()
                depth = sum(map(plain[0].count, "([")) - sum(map(plain[0].count, ")]"))
                continue
        if word in ("{", "<%") and depth == 0 and _opens_function(words):
            if not words:  # old-style parameter declarations were taken for chunks
                while chunks and not _is_old_style_head(words):
                    start, words = chunks.pop().start, previous.pop()
            position, has_pragmas = _skip_body(text, position)
            chunk = Chunk(start, position, match.start(), has_pragmas=has_pragmas)
        else:
            depth += NESTING.get(word, 0)
            if word != ";" or depth > 0:
                words.append(word)
                continue
            chunk = Chunk(start, position)
        find_names(words, lexer.kinds, chunk)
        chunks.append(chunk)
        previous.append(words)
        words, depth = [], 0
    return chunks


def find_names(words: list[str], kinds: dict[str, str], chunk: Chunk) -> None:
    """Fills in what a declaration declares.

    An identifier is a typedef name before the type is known, and a declarator's name after.
    """
    saw_type = named = False
    index = groups = 0
    while index < len(words):
        word = words[index]
        kind = kinds.get(word, "ID")
        index += 1
        if word in _IGNORED or kind == "ASM" or kind in _TYPE_OPERATORS:
            saw_type |= kind in _TYPE_OPERATORS and words[index : index + 1] == ["("]
            index = _skip_group(words, index)
        elif word in _TAG_KEYWORDS and not named:
            saw_type = True
            index = _find_tags(words, index - 1, chunk)
        elif word == "[" or (named and word in "({"):
            index = _skip_group(words, index - 1)
        elif word in "()":
            groups += NESTING[word]
        elif word == "," and groups == 0:
            named = False
        elif kind == "TYPEDEF":
            chunk.is_typedef = True
        elif kind in _TYPE_KINDS:
            saw_type = True
        elif kind == "ID" and not named and word != "__extension__":
            after = words[index : index + 2]
            is_called = after[:1] == ["("] and "*" not in after and chunk.body_start is not None
            implicit_int = is_called or after[:1] in (["="], [","], [])
            if saw_type or implicit_int:
                chunk.names.append(decode_identifier(word))
                named = True
            saw_type = True


def _find_tags(words: list[str], index: int, chunk: Chunk) -> int:
    """Notes the tags and enumerators of the specifier at `index`; returns the index after it."""
    is_enum = words[index] == "enum"
    index += 1
    while index < len(words) and words[index] in (*_IGNORED, "["):
        index = _skip_group(words, index + (words[index] != "["))
    tag = words[index] if index < len(words) and words[index] not in "{:" else None
    index += tag is not None
    if is_enum and words[index : index + 1] == [":"] and "{" in words[index:]:
        index = words.index("{", index)
    if words[index : index + 1] != ["{"]:
        return index
    if tag:
        chunk.tags.append(decode_identifier(tag))
    end = _skip_group(words, index)
    if is_enum:
        chunk.enumerators += map(decode_identifier, _enumerators(words[index : end - 1]))
        return end
    while index < end:
        index = _find_tags(words, index, chunk) if words[index] in _TAG_KEYWORDS else index + 1
    return end


def _enumerators(words: list[str]) -> Iterator[str]:
    depth = 0
    for word, following in pairwise(words):
        depth += NESTING.get(word, 0)
        if depth == 1 and word in "{,":
            yield following


def _skip_group(words: list[str], index: int) -> int:
    """The index after the bracketed group at `index`, if there is one."""
    if index >= len(words) or NESTING.get(words[index]) != 1:
        return index
    depth = 0
    for end in range(index, len(words)):
        depth += NESTING.get(words[end], 0)
        if depth == 0:
            return end + 1
    return len(words)


def _opens_function(words: list[str]) -> bool:
    """Whether a brace after these words starts a function's body."""
    if not words:
        return True
    index, last = 0, ""
    while index < len(words):
        word = words[index]
        if word == "=":
            return False
        if word in _IGNORED or words[index : index + 2] == ["[", "["]:
            index = _skip_group(words, index + (word != "["))
        else:
            index, last = max(index + 1, _skip_group(words, index)), word
    return last in ("(", "[")


def _is_old_style_head(words: list[str]) -> bool:
    return any(
        word == ")" and following.isidentifier() and following not in _IGNORED
        for word, following in pairwise(words)
    )


def _skip_body(text: str, position: int) -> tuple[int, bool]:
    """The offset after the closing brace, and whether there are pragmas on the way."""
    depth, has_pragmas = 1, False
    for match in _BRACE.finditer(text, position):
        word = match[0]
        if word in ("{", "<%"):
            depth += 1
        elif word in ("}", "%>"):
            depth -= 1
            if depth == 0:
                return match.end(), has_pragmas
        elif PRAGMA.match(word):
            has_pragmas = True
    return len(text), has_pragmas
