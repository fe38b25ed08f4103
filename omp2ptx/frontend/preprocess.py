"""Runs the host's preprocessor, and expands the macros that it leaves in pragmas.

A host compiler expands macros only in the directives that it knows. So the first run has OpenMP
off and expands none, and a second replays the macro definitions with the pragmas as plain text.
"""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend.source import Location, Source, read_lines
from omp2ptx.resources import RUNTIME_SOURCES

OPENMP_VERSION = 202111

_DEFINITION = re.compile(r"^#(define|undef) ([^\s(]+).*$", re.MULTILINE)
_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+(omp|tile|unroll|GCC unroll)\b(.*)$", re.MULTILINE)
_LAYOUT_MACRO = re.compile(
    r"^#define (__CHAR_UNSIGNED__|__SIZEOF_\w+|__STDC_VERSION__|__STRICT_ANSI__|__clang__"
    r"|__GNUC_GNU_INLINE__) (.*)$",
    re.MULTILINE,
)
# Directives that the host compiler handles alone, as long as no device work is involved.
_HOST_DIRECTIVE = re.compile(
    r"\s*(parallel|for|sections?|single|simd|teams|distribute|loop|master|masked|critical|barrier"
    r"|atomic|flush|ordered|scan|scope|task(?!.*\bdepend\b)|taskloop|taskyield|cancel|cancellation"
    r"|threadprivate|allocate|depobj|declare\s+(simd|reduction))\b"
)
# Text that is pasted from a web page or a PDF can have blanks that are none to the preprocessor.
_ODD_BLANK = r"(?:[\xa0\udca0\u2000-\u200d\u202f\u2060\u3000\ufeff]|\\U0000(?:20[0-6].|feff))"
_SPOILT_PRAGMA = re.compile(
    rf'^#pragma(?=(?: |{_ODD_BLANK})*(?:omp|tile)(?:[ (]|{_ODD_BLANK}))[^"\n]*?({_ODD_BLANK})',
    re.MULTILINE,
)
_REPLAY_MARK = "__omp2ptx_pragma"


def openmp_flags() -> list[str]:
    """What makes a run of the host compiler see our `omp.h` and OpenMP version."""
    include = str(RUNTIME_SOURCES / "include")
    return ["-isystem", include, "-U_OPENMP", f"-D_OPENMP={OPENMP_VERSION}"]


def preprocess(command: Sequence[str], path: str) -> Source:
    flags = ["-E", "-dD", "-w", "-fno-working-directory", "-D_REENTRANT", *openmp_flags()]
    raw = Source(path, _run([*command, *flags, "-x", "c", path]))
    if spoilt := _SPOILT_PRAGMA.search(raw.text):
        message = "this pragma holds a no-break or other special space; type a plain one instead"
        raise CompileError(message, Location(raw, spoilt.start(1)))
    macros = dict(_LAYOUT_MACRO.findall(raw.text))
    text = _DEFINITION.sub("", _expand_pragmas(command, raw))
    needed = any(
        kind == "tile" or (kind == "omp" and not _HOST_DIRECTIVE.match(rest))
        for kind, rest in _PRAGMA.findall(text)
    )
    return Source(path, text, needed, macros)


def _run(command: Sequence[str], text: str | None = None) -> str:
    data = None if text is None else text.encode("utf-8", "surrogateescape")
    try:
        result = subprocess.run(command, input=data, capture_output=True, check=False)
    except OSError as error:
        raise CompileError(
            f"cannot run the host compiler '{command[0]}': {error.strerror}"
        ) from None
    if result.returncode:
        raise CompileError.as_printed(result.stderr.decode(errors="replace"))
    return result.stdout.decode("utf-8", "surrogateescape")


def _expand_pragmas(command: Sequence[str], raw: Source) -> str:
    pragmas = list(_PRAGMA.finditer(raw.text))
    if not pragmas:
        return raw.text
    definitions = list(_DEFINITION.finditer(raw.text))
    names = {match[2] for match in definitions} | {"__LINE__", "__FILE__"}
    pragmas = [p for p in pragmas if not names.isdisjoint(re.findall(r"[\w$\\]+", p[2]))]
    if not pragmas:
        return raw.text

    script = [(match.start(), match[0]) for match in definitions]
    script += _macro_stack_pragmas(raw)
    for pragma in pragmas:
        marker = raw.marker_text(pragma.start())
        script.append((pragma.start(), f"{marker}{_REPLAY_MARK} {pragma[2]} {_REPLAY_MARK}"))
    replay = "\n".join(line for _, line in sorted(script, key=lambda entry: entry[0]))
    flags = ["-E", "-P", "-w", "-undef", "-nostdinc", "-x", "c", "-"]
    launcher = [
        word for word in command[:2] if word is command[0] or word.endswith(("cc", "clang"))
    ]
    expanded = _run([*launcher, *flags], replay + "\n").split(_REPLAY_MARK)[1::2]
    if len(expanded) != len(pragmas):
        where = Location(raw, pragmas[0].start())
        raise CompileError("the macros in this file's pragmas do not expand one by one", where)

    pieces, end = [], 0
    for pragma, text in zip(pragmas, expanded, strict=True):
        pieces += [raw.text[end : pragma.start(2)], " ", text.replace("\n", " ").strip()]
        end = pragma.end(2)
    return "".join([*pieces, raw.text[end:]])


def _macro_stack_pragmas(raw: Source) -> list[tuple[int, str]]:
    """The `push_macro` and `pop_macro` lines, which `-dD` leaves out, each with its offset."""
    found = []
    stack_lines: dict[str, dict[int, str]] = {}
    ends = [marker.offset for marker in raw.markers[1:]] + [len(raw.text)]
    for marker, end in zip(raw.markers, ends, strict=True):
        if marker.system:
            continue
        if marker.file not in stack_lines:
            stack_lines[marker.file] = {
                number: line
                for number, line in enumerate(read_lines(marker.file), 1)
                if re.match(r"\s*#\s*pragma\s+(push|pop)_macro\b", line)
            }
        if not (wanted := stack_lines[marker.file]):
            continue
        offset = marker.offset
        for number, line in enumerate(raw.text[offset:end].split("\n")[:-1], marker.line):
            # A pragma that ran leaves blanks, and one in a skipped `#if` an empty line.
            if number in wanted and line.isspace():
                if "pop_macro" in wanted[number]:
                    undo = _DEFINITION.search(raw.text, offset)
                    close = undo and undo[1] == "undef" and raw.line_at(undo.start()) == number
                    found.append((undo.end() if undo and close else offset, wanted[number]))
                else:
                    found.append((offset, wanted[number]))
            offset += len(line) + 1
    return found
