"""The host compiler's warnings and errors for a file that offloads.

They come from the file as written, since preprocessed text draws false ones. OpenMP is off for
that run, because the host compiler may not know our directives. It then cannot see a use in a
clause, so its complaints about names that only a pragma uses are dropped.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from omp2ptx.driver.errors import VerbatimError, report
from omp2ptx.driver.host import Host
from omp2ptx.frontend.source import Source

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]|\x1b\]8;;.*?(?:\a|\x1b\\)")
_HEADLINE = re.compile(r"(?P<file>\S.*?):(?P<line>\d+):(?:\d+:)? (warning|error|fatal error): ")
_CONTEXT = re.compile(r"In file included from |\s+from \S|\S.*: (In |At top level)")
_SUMMARY = re.compile(r"\S+: (all|some) warnings being|\d+ (warning|error)s? .*generated|compilat")
_UNUSED = re.compile(
    r"['\u2018](?P<name>[\w$]+)['\u2019].*\[-W(?:error=|error,-W)?(?P<option>unneeded-internal-"
    r"declaration|unused-(?:function|local-typedefs?|(?:but-set-|const-)?(?:variable|parameter)))"
)
_PRAGMA = r"^[ \t]*#[ \t]*pragma\b.*"
_SCOPE_TOKEN = re.compile(rf"""{_PRAGMA}|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[{{}}]""", re.M)
_VARIANT_BLOCK = re.compile(r"#\s*pragma\s+omp\s+begin\s+declare\s+variant\b")


class HostCheck:
    """Starts at once, and runs while the file is translated."""

    def __init__(self, host: Host, source: Source, arguments: Sequence[str], stem: Path) -> None:
        self._host, self._source = host, source
        self._log = stem.with_suffix(".log")
        self._arguments = [
            *arguments,
            *_depth(host, source, arguments),
            *("-Wno-unknown-pragmas", "-Wno-unused-macros", "-fdiagnostics-show-option"),
            *("-o", str(stem.with_suffix(".checked"))),
        ]
        self._process = self._start()

    def finish(self) -> None:
        """Shows the warnings, or raises the errors."""
        while True:
            failed = self._process.wait() != 0
            text, dropped = self._filter(self._log.read_text(errors="replace"))
            if failed and (not dropped or re.search(r"\berror: ", _COLOUR.sub("", text))):
                raise VerbatimError(text)
            # A false error has cut the run short, so it has to be repeated without.
            demoted = {f"-Wno-error={option}" for option in dropped} - set(self._arguments)
            if not (failed and demoted):
                report(text)
                return
            self._arguments += demoted
            self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        english = {**os.environ, "LANGUAGE": "en"}
        with self._log.open("wb") as log:
            return self._host.spawn(self._arguments, stderr=log, env=english)

    def _filter(self, text: str) -> tuple[str, set[str]]:
        """The messages that are true, and the options of those that are not."""
        kept: list[str] = []
        context: list[str] = []
        dropped: set[str] = set()
        keeping = True
        for line in text.splitlines():
            plain = _COLOUR.sub("", line)
            if headline := _HEADLINE.match(plain):
                unused = _UNUSED.search(plain)
                keeping = not (unused and _used_by_pragma(self._source, headline, unused))
                if unused and not keeping:
                    dropped.add(unused["option"])
            elif _CONTEXT.match(plain):
                context = [*context, line] if keeping else [line]
                keeping = True
                continue
            elif dropped and _SUMMARY.match(plain):
                continue
            if keeping:
                kept += [*context, line]
                context = []
        return "\n".join(kept), dropped


def _depth(host: Host, source: Source, arguments: Sequence[str]) -> list[str]:
    """How far the host compiler has to go to find what the user asked to be warned of."""
    if _VARIANT_BLOCK.search(source.text):
        return ["-E"]  # without OpenMP, each variant would be a redefinition
    if host.is_clang or not any(re.match(r"-W(?!no-|[alp],)", word) for word in arguments):
        return ["-fsyntax-only"]
    # gcc finds fall-throughs and unused functions only as it generates code. Its guesses about
    # initialisation would change, with regions no longer outlined.
    return ["-S", "-g0", "-Wno-maybe-uninitialized"]


def _used_by_pragma(source: Source, headline: re.Match[str], unused: re.Match[str]) -> bool:
    """Whether a pragma names it between its declaration and the end of its scope."""
    name = re.compile(rf"(?<![\w$]){re.escape(unused['name'])}(?![\w$])")
    start = _offset_of(source, headline["file"], int(headline["line"]))
    if start is None or unused["option"] in ("unused-function", "unneeded-internal-declaration"):
        return any(map(name.search, re.findall(_PRAGMA, source.text, re.M)))
    line_end = source.text.find("\n", start)
    depth, outside = 0, 0 if unused["option"].endswith("parameter") else -1
    for token in _SCOPE_TOKEN.finditer(source.text, start):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}" and token.start() > line_end:  # one on its line may come before it
            depth -= 1
            if depth == outside:
                break
        elif token[0].lstrip().startswith("#") and name.search(token[0]):
            return True
    return False


def _offset_of(source: Source, file: str, line: int) -> int | None:
    """Where a line of a file starts in the preprocessed text."""
    ends = [marker.offset for marker in source.markers[1:]] + [len(source.text)]
    for marker, end in zip(source.markers[1:], ends[1:], strict=True):
        if marker.file == file and marker.line <= line:
            rows = source.text[marker.offset : end].split("\n")[:-2]
            if line - marker.line < len(rows) and rows[line - marker.line].strip():
                return marker.offset + sum(len(row) + 1 for row in rows[: line - marker.line])
    return None
