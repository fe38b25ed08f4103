"""Builds into the cache, for `omp2ptx run` and `omp2ptx.load`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from omp2ptx.cache import cached
from omp2ptx.diagnostics import CompileError
from omp2ptx.driver import architectures
from omp2ptx.driver.compilation import Compilation
from omp2ptx.driver.errors import report
from omp2ptx.driver.linking import link
from omp2ptx.driver.options import Options, Stage
from omp2ptx.resources import PACKAGE, RUNTIME_SOURCES, find_ptxas


def link_cached(
    compilation: Compilation, name: str, add_files: Callable[[Path], None] | None = None
) -> Path:
    """The output `name`, linked now unless the cache has one made from the same contents."""
    options = compilation.options
    if options.stage is not Stage.LINK or options.output or options.emit or options.explain:
        raise CompileError("-o, -c, -S, -E, --emit and --explain do not apply to a cached build")

    def build(folder: Path) -> None:
        link(compilation, str(folder / name))
        if add_files:
            add_files(folder)

    key = [name, *_compiler(compilation), *_inputs(compilation)]
    return cached("builds", key, build, report) / name


def _compiler(compilation: Compilation) -> Iterator[str]:
    """The tools, with the state of our own files: a checkout changes under one version number."""
    yield from compilation.host.identity
    yield from (sys.executable, str(find_ptxas()), *architectures.native())
    for root in (PACKAGE, RUNTIME_SOURCES):
        for folder, folders, files in os.walk(root):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            yield from (_stamp(os.path.join(folder, file)) for file in sorted(files))


def _inputs(compilation: Compilation) -> Iterator[bytes | str]:
    options = compilation.options
    yield from (repr(options), options.settings.debug_folder or "")
    for item in options.inputs:
        # Preprocessed text covers the headers, and which of them the search paths find.
        yield compilation.source(item).text if item.is_c else Path(item.path).read_bytes()
    for path in _linked_files(options):
        yield path.read_bytes() if path.suffix in (".o", ".a") else _stamp(str(path.absolute()))


def _linked_files(options: Options) -> list[Path]:
    """Files that the link line names, or that its -l flags may find in its -L folders."""
    words = options.link_words
    folders = [word.removeprefix("-L") for word in words if word.startswith("-L") and word != "-L"]
    folders += [word for word in words if os.path.isdir(word)]
    folders += filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
    paths = [Path(part) for word in words for part in word.split(",")]
    for library in (word[2:] for word in words if word.startswith("-l")):
        names = [library[1:]] if library[:1] == ":" else [f"lib{library}.a", f"lib{library}.so"]
        paths += [Path(folder, name) for folder in folders for name in names]
    return [path for path in paths if os.path.isfile(path)]


def _stamp(path: str) -> str:
    status = os.stat(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"
