"""Does what a cc-style command line asks."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from omp2ptx.diagnostics import CompileError, Diagnostic
from omp2ptx.driver.architectures import PORTABLE
from omp2ptx.driver.compilation import Compilation
from omp2ptx.driver.errors import VerbatimError, describe, report
from omp2ptx.driver.host import Host
from omp2ptx.driver.options import Input, Options, Stage
from omp2ptx.driver.outputs import install, write_text

_SUFFIXES = {Stage.ASSEMBLY: ".s", Stage.OBJECT: ".o"}
_LACKS_OPENMP = re.compile(r"\bomp\.h\b.*(not found|No such)|cannot find -lg?omp")


@contextmanager
def compiling(options: Options) -> Iterator[Compilation]:
    if not options.link_line:
        raise CompileError("no input files (see 'omp2ptx --help')")
    if not options.warnings.silent:
        for remark in options.remarks:
            report(Diagnostic("warning", remark))
    with (
        tempfile.TemporaryDirectory(prefix="omp2ptx-", ignore_cleanup_errors=True) as scratch,
        Host(options.verbose) as host,
    ):
        try:
            yield Compilation(options, host, Path(scratch).absolute())
        except CompileError as error:
            _blame_the_host(host, error)
            raise


def build(options: Options) -> None:
    only_explains = options.explain and options.stage is Stage.LINK and options.output is None
    with compiling(options) as compilation:
        if options.stage is Stage.LINK and not options.emit and not only_explains:
            from omp2ptx.driver.linking import link

            link(compilation, options.output or "a.out")
        elif not options.inputs:
            raise CompileError("no source files among the inputs")
        elif options.emit:
            write_text(_emit(compilation, options.emit), options.output, compilation.scratch)
        elif only_explains:
            _explain(compilation)
        else:
            _compile_each(compilation)


def _blame_the_host(host: Host, error: CompileError) -> None:
    """Raises a more helpful error, if the host compiler lacks its OpenMP library."""
    if _LACKS_OPENMP.search(str(error)):
        host.check_openmp()


def _compile_each(compilation: Compilation) -> None:
    """As with cc, an error in one file does not stop the others."""
    options, failed = compilation.options, False
    for item in options.inputs:
        try:
            if options.stage is Stage.PREPROCESS:
                compilation.preprocess(item)
                continue
            suffix = _SUFFIXES.get(options.stage)
            output = suffix and (options.output or f"./{item.stem}{suffix}")
            if item.language == "c-header":
                output = options.output  # the host compiler names a precompiled header
            _compile(compilation, item, output)
        except CompileError as error:
            _blame_the_host(compilation.host, error)
            report(describe(error))
            failed = True
    if failed:
        raise VerbatimError


def _compile(compilation: Compilation, item: Input, output: str | None) -> None:
    """The output appears whole or not at all, unless other files are to be named after it."""
    is_direct = output in (None, "-") or compilation.options.has_side_files
    draft = output if is_direct else str(compilation.temporary(item, ".out"))
    compilation.start(item, draft, embed_record=True)
    compilation.host.finish()
    if output and draft and draft != output:
        install(Path(draft), output)


def _explain(compilation: Compilation) -> None:
    for item in compilation.options.inputs:
        if compilation.offloads(item):
            compilation.translate(item)
        else:
            print(f"{item.path}: nothing is offloaded")


def _emit(compilation: Compilation, stage: str) -> str:
    options = compilation.options
    if others := [word for word in options.link_words if Path(word).is_file()]:
        raise CompileError(f"--emit reads source files, and '{others[0]}' is not one")
    sources = [item for item in options.inputs if item.is_c]
    translated = {
        item: compilation.translate(item) for item in sources if compilation.offloads(item)
    }
    if stage == "host":
        return "".join(
            translated[item].host_text if item in translated else compilation.source(item).text
            for item in sources
        )
    if stage == "tile":
        return "".join(translation.tile_text for translation in translated.values())
    units = [each.device for each in translated.values() if each.device is not None]
    if not units:
        raise CompileError(f"--emit={stage}: there is no device code")
    if len(options.settings.architectures) > 1:
        raise CompileError(f"--emit={stage} takes one architecture at a time")
    return _device_text(units, (*options.settings.architectures, PORTABLE)[0], stage)


def _device_text(units: list[bytes], architecture: str, stage: str) -> str:
    from omp2ptx.codegen.link import link_device
    from omp2ptx.driver.isolation import isolated, side_by_side

    def step() -> str:
        if stage != "ptx":
            return link_device(units, architecture).llvm
        return link_device(units, architecture, partial(side_by_side, "generating PTX")).ptx

    return isolated("generating PTX", step)
