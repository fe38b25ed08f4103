"""GNU C tokens for pycparser, with their offsets in the preprocessed text.

Attributes may stand almost anywhere, so they are not tokens: each rides on the token after it,
and the parser claims them where they mean something.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from pycparser import c_lexer

from omp2ptx.frontend import limits
from omp2ptx.frontend.source import Location, Source

STRING = r'"(?:[^"\\\n]|\\.)*"'
CHARACTER = r"'(?:[^'\\\n]|\\.)+'"
NUMBER = r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*"
IDENTIFIER = r"(?:[^\W\d]|\$|\\[uU])(?:[\w$]|\\[uU])*"
TOKEN = re.compile(
    rf"(?P<line>^[ \t]*#.*)|(?P<STRING_LITERAL>(?:u8|[uUL])?{STRING})"
    rf"|(?P<CHAR_CONST>(?:u8|[uUL])?{CHARACTER})|(?P<ID>{IDENTIFIER})|(?P<INT_CONST_DEC>{NUMBER})"
    r"|(?P<mark>\.\.\.|<<=|>>=|\+\+|--|->|&&|\|\||<<|>>|[-+*/%&|^<>=!]=|<%|%>|<:|:>|\S)",
    re.MULTILINE,
)
PRAGMA = re.compile(r"[ \t]*#[ \t]*pragma[ \t]+((?:omp|tile|unroll|nounroll|GCC[ \t]+unroll)\b.*)")

_UNIVERSAL_NAME = re.compile(r"\\u([\da-fA-F]{4})|\\U(000[\da-fA-F]{5})")

NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

_EXTENDED_TYPES = (
    *("_Float16", "_Float32", "_Float64", "_Float128", "_Float32x", "_Float64x"),
    *("__bf16", "__fp16", "__float128", "__float80", "__int128_t", "__uint128_t"),
    *("__builtin_va_list", "__builtin_ms_va_list", "__builtin_sysv_va_list", "__auto_type"),
    *("_Decimal32", "_Decimal64", "_Decimal128"),
)
_RESPELLINGS = {
    **{
        spelling: word
        for word in ["const", "volatile", "restrict", "signed", "inline", "typeof", "asm"]
        for spelling in (f"__{word}", f"__{word}__")
    },
    "<%": "{",
    "%>": "}",
    "<:": "[",
    ":>": "]",
    "__complex__": "_Complex",
    "__complex": "_Complex",
    "__thread": "_Thread_local",
    "__alignof": "_Alignof",
    "__alignof__": "_Alignof",
    "__real": "__real__",
    "__imag": "__imag__",
    "__typeof_unqual__": "typeof_unqual",
}
_GNU_KINDS = {
    "__builtin_offsetof": "OFFSETOF",
    "__real__": "NOT",
    "__imag__": "NOT",
    "__label__": "LOCAL_LABEL",
    "__typeof_unqual__": "TYPEOF_UNQUAL",
    **dict.fromkeys(("__asm", "__asm__"), "ASM"),
    **dict.fromkeys(("__typeof", "__typeof__"), "TYPEOF"),
    **dict.fromkeys(_EXTENDED_TYPES, "DOUBLE"),
}


@dataclass(slots=True)
class Token(c_lexer.Token):
    offset: int = 0
    end: int = 0
    attributes: list[list[Token]] | None = None


class Lexer(c_lexer.CLexer):
    """Reads any range of one translation unit, in that unit's dialect."""

    def __init__(self, source: Source) -> None:
        super().__init__(lambda message, line, column: None, dialect="c23")
        self.source = source
        version = int(source.macros.get("__STDC_VERSION__", "0L").rstrip("L"))
        clang = "__clang__" in source.macros
        self.kinds = _token_kinds(version, "__STRICT_ANSI__" not in source.macros, clang)

    def tokens(self, start: int, end: int) -> list[Token]:
        result: list[Token] = []
        attributes: list[list[Token]] = []
        stream = self._scan(start, end)
        for token in stream:
            if token.value in ("__attribute__", "__attribute"):
                attributes += split_at(",", _balanced(stream, 0)[2:-1])
            elif token.value == "[" and result and result[-1].value == "[":
                attributes += result.pop().attributes or []
                attributes += split_at(",", _balanced(stream, 2)[:-1])
            elif token.value != "__extension__":
                if attributes:
                    token.attributes, attributes = attributes, []
                result.append(token)
        return result

    def _scan(self, start: int, end: int) -> Iterator[Token]:
        kinds, depth = self.kinds, 0
        limits.DECLARATION.require(end - start, Location(self.source, start))
        for match in TOKEN.finditer(self.source.text, start, end):
            value, group = match[0], match.lastgroup or ""
            if group == "line":
                if pragma := PRAGMA.match(self.source.text, match.start(), match.end()):
                    yield Token("PPPRAGMA", pragma[1], 0, 0, "", match.start(), match.end())
                continue
            kind = kinds.get(value, group)
            if group == "ID" and "\\" in value:
                value = decode_identifier(value)
            value = _RESPELLINGS.get(value, value)
            if (depth := depth + NESTING.get(value, 0)) > limits.BRACKETS.most:
                raise limits.BRACKETS.error(Location(self.source, match.start()))
            yield Token(kind, value, 0, 0, "", match.start(), match.end())


def decode_identifier(name: str) -> str:
    """Turns universal character names, which gcc writes for non-ASCII letters, back into them."""
    return _UNIVERSAL_NAME.sub(lambda m: chr(int(m[1] or m[2], 16)), name)


def spelled(text: str) -> str:
    """Preprocessed text, with its identifiers as the user wrote them."""
    if "\\" not in text:
        return text
    return TOKEN.sub(lambda m: decode_identifier(m[0]) if m.lastgroup == "ID" else m[0], text)


def split_at(separator: str, tokens: list[Token]) -> list[list[Token]]:
    """Splits at the separators outside brackets and outside `? :`. No tokens give no parts."""
    parts: list[list[Token]] = [[]]
    depth = conditionals = 0
    for token in tokens:
        depth += NESTING.get(token.value, 0)
        if depth == 0 and token.value == separator and not conditionals:
            parts.append([])
            continue
        if depth == 0:
            conditionals += (token.value == "?") - (token.value == ":" and conditionals > 0)
        parts[-1].append(token)
    return parts if tokens else []


def _balanced(stream: Iterator[Token], depth: int) -> list[Token]:
    """The tokens before the bracket that brings `depth` to zero."""
    taken = []
    for token in stream:
        depth += NESTING.get(token.value, 0)
        if depth <= 0:
            break
        taken.append(token)
    return taken


@cache
def _token_kinds(version: int, gnu: bool, clang: bool) -> dict[str, str]:
    kinds = {fixed.literal: fixed.tok_type for fixed in c_lexer._fixed_tokens}
    kinds |= c_lexer._keyword_map
    if version > 202000:
        kinds |= c_lexer._c23_keywords
    kinds |= {spelling: kinds[word] for spelling, word in _RESPELLINGS.items() if word in kinds}
    kinds |= _GNU_KINDS
    if gnu:
        kinds |= {"asm": "ASM", "typeof": "TYPEOF"}
    plain = ["offsetof"]
    if version < 199901:
        plain += ["restrict"] if gnu else ["restrict", "inline"]
    if clang:  # glibc makes these typedef names there
        plain += ["_Float32", "_Float64", "_Float32x", "_Float64x", "_Float128"]
    return {word: kind for word, kind in kinds.items() if word not in plain}
