"""Reads a command line as cc would."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.driver.options import Input, Options, Stage
from omp2ptx.driver.switches import apply_switch

_LANGUAGES = {
    ".c": "c",
    ".i": "cpp-output",
    ".h": "c-header",
    ".s": "assembler",
    ".S": "assembler-with-cpp",
    ".sx": "assembler-with-cpp",
}
# The host compiler would take these, and quietly run their target regions on the host.
_OTHER_LANGUAGES = re.compile(r"\.(cc|cp|cxx|cpp|CPP|c\+\+|C|ii|cu|m|mm|[fF](or|\d\d)?)")
_OPENMP_LIBRARY = re.compile(r"lib(gomp|omp|omptarget)\.so[.\d]*")
_RESPONSE_DEPTH = 16


class MissingInputError(CompileError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path}: no such file or directory")
        self.path = path


def parse(arguments: Sequence[str]) -> Options:
    options = Options()
    words = _expand_response_files(arguments, 0)
    for word in words:
        if word.startswith("-") and word != "-":
            apply_switch(options, word, words)
        else:
            _add_file(options, word)
    if options.inputs == options.link_line != [] and all(
        item.language == "c-header" for item in options.inputs
    ):
        options.stage = min(options.stage, Stage.OBJECT)  # precompiled headers are not linked
    _map_debug_folder(options)
    _check_output(options)
    return options


def _expand_response_files(arguments: Sequence[str], depth: int) -> Iterator[str]:
    for word in arguments:
        if not (word.startswith("@") and os.path.exists(word[1:])):
            yield word
            continue
        if depth == _RESPONSE_DEPTH:
            raise CompileError(f"response file '{word[1:]}' includes itself")
        with open(word[1:], errors="surrogateescape") as file:
            try:
                inner = shlex.split(file.read())
            except ValueError as error:
                raise CompileError(f"response file '{word[1:]}': {str(error).lower()}") from None
        yield from _expand_response_files(inner, depth + 1)


def _add_file(options: Options, path: str) -> None:
    if path != "-" and not os.path.exists(path):
        raise MissingInputError(path)
    if os.path.isdir(path):
        raise CompileError(f"{path}: is a directory")
    suffix = os.path.splitext(path)[1]
    language = options.language
    if language in (None, "none"):
        language = "c" if path == "-" else _LANGUAGES.get(suffix)
    if language and language in _LANGUAGES.values():
        options.link_line.append(Input(path, language))
    elif language or _OTHER_LANGUAGES.fullmatch(suffix):
        raise CompileError(
            f"{path}: omp2ptx compiles only C; "
            "compile this file with its own compiler, and give omp2ptx the object"
        )
    elif not _OPENMP_LIBRARY.fullmatch(os.path.basename(path)):  # it is linked last in any case
        options.link_line.append(path)


def _map_debug_folder(options: Options) -> None:
    """A reproducible build hides where it ran. The last map that applies wins."""
    folder = options.settings.debug_folder
    for flag in options.flags:
        found = re.fullmatch(r"-f(?:file|debug)-prefix-map=([^=]*)=(.*)", flag)
        if folder and found and folder.startswith(found[1]):
            mapped = found[2] + folder.removeprefix(found[1])
            options.settings = replace(options.settings, debug_folder=mapped)


def _check_output(options: Options) -> None:
    output = options.output
    if output is None:
        return
    if not output:
        raise CompileError("the name after '-o' is empty")
    one_each = options.stage in (Stage.PREPROCESS, Stage.ASSEMBLY, Stage.OBJECT)
    if one_each and not options.emit and len(options.inputs) > 1:
        raise CompileError("cannot use '-o' with '-c', '-S' or '-E' and several files")
    if os.path.isdir(output):
        raise CompileError(f"cannot write '{output}': it is a directory")
    if not os.path.isdir(os.path.dirname(output) or "."):
        raise CompileError(f"cannot write '{output}': no such directory")
    if os.path.isfile(output):
        for path in [item.path for item in options.inputs] + options.link_words:
            if os.path.isfile(path) and os.path.samefile(path, output):
                raise CompileError(f"input file '{path}' is also the output file")
