"""The steps that take one input file at a time."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from omp2ptx.cache import digest
from omp2ptx.diagnostics import CompileError, Diagnostic
from omp2ptx.driver import interface
from omp2ptx.driver.errors import VerbatimError, report
from omp2ptx.driver.host import Host
from omp2ptx.driver.options import Input, Options, Stage
from omp2ptx.driver.outputs import encode, install, write_text
from omp2ptx.driver.records import Record, as_declarations
from omp2ptx.frontend.preprocess import openmp_flags, preprocess
from omp2ptx.frontend.source import Source

if TYPE_CHECKING:
    from omp2ptx.pipeline import Translation

_STAGE_FLAGS = {
    Stage.PREPROCESS: "-E",
    Stage.CHECK: "-fsyntax-only",
    Stage.ASSEMBLY: "-S",
    Stage.OBJECT: "-c",
    Stage.LINK: "-c",
}


class Compilation:
    """One command's inputs, each read and preprocessed once. `scratch` is an empty folder."""

    def __init__(self, options: Options, host: Host, scratch: Path) -> None:
        self.options, self.host, self.scratch = options, host, scratch
        self._sources: dict[Input, Source] = {}
        self._paths: dict[Input, str] = {}
        self._folders = 0

    def source(self, item: Input) -> Source:
        if item not in self._sources:
            command = [*self.host.command, *self._flags(item)]
            self._sources[item] = preprocess(command, self._path(item))
            self._sources[item].may_be_loaded = self.options.may_be_loaded
        return self._sources[item]

    def offloads(self, item: Input) -> bool:
        return item.is_c and self.options.openmp and self.source(item).needs_translation

    def temporary(self, item: Input, suffix: str) -> Path:
        """A new path with the input's name, which the host's messages may show."""
        self._folders += 1
        folder = self.scratch / str(self._folders)
        folder.mkdir()
        return folder / f"{item.stem}{suffix}".replace("\n", " ")  # gcc lists paths by the line

    def preprocess(self, item: Input) -> None:
        """-E. Our text differs from the host's in that macros in all pragmas are expanded."""
        options = self.options
        is_plain = options.listing_flags or not self.offloads(item)
        if is_plain and options.output in (None, "-"):
            self._start_plain(item, None)
            self.host.finish()
            return
        self._start_plain(item, str(draft := self.temporary(item, ".i")))
        self.host.finish()
        if not is_plain:
            write_text(self.source(item).text, options.output, self.scratch)
        elif options.output and draft.exists():
            install(draft, options.output)

    def start(self, item: Input, output: str | None, embed_record: bool) -> Record | None:
        """Starts compiling. Returns the file's device code, unless the output is to carry it."""
        if not self.offloads(item):
            self._start_plain(item, output)
            if embed_record and output and (found := self.prototypes(item)):
                self.host.finish()
                interface.add_to_object(found, output, self.scratch)
            return None
        translation = self.translate(item)
        text, record = translation.host_text, None
        if translation.device is not None:
            record = Record(translation.device, self.options.settings.architectures)
            if embed_record:
                text, record = text + as_declarations(record), None
        if embed_record and (found := self.prototypes(item)):
            text += interface.as_declarations(found)
        self._start_translated(item, text, output)
        return record

    def prototypes(self, item: Input) -> list[interface.Prototype]:
        """Those that a shared library made of this file is to describe."""
        options = self.options
        if not (item.is_c and options.may_be_loaded):
            return []
        found = interface.describe(self.source(item), options.settings)
        return interface.without_layouts(found) if options.host_only_flags else found

    def translate(self, item: Input) -> Translation:
        """Runs our compiler, and shows its warnings and the host compiler's."""
        from omp2ptx.driver.host_warnings import HostCheck
        from omp2ptx.driver.isolation import isolated

        options, source = self.options, self.source(item)
        if options.host_only_flags:
            raise CompileError(
                f"{item.path} offloads, and device code cannot follow "
                f"'{options.host_only_flags[0]}'"
            )
        arguments = [*self._original(item), "-D_REENTRANT", *openmp_flags()]
        check = HostCheck(self.host, source, arguments, self.temporary(item, ".c"))
        try:
            from omp2ptx.pipeline import translate  # here, so that every child inherits it

            translation = isolated(
                f"compiling {item.path}", lambda: translate(source, options.settings)
            )
        except CompileError:
            check.finish()  # where both find an error, the host's is the one shown
            raise
        check.finish()
        self._show(translation.warnings)
        if options.explain:
            stream = sys.stderr if options.emit else sys.stdout
            stream.writelines(f"{line}\n" for line in translation.explanations)
            stream.flush()
        return translation

    def _start_plain(self, item: Input, output: str | None) -> None:
        """Starts the host compiler on a file as it is."""
        options = self.options
        stage = self._stage(item, output)
        if options.stage is Stage.PREPROCESS:
            stage += options.listing_flags
        openmp = ["-fopenmp", *openmp_flags()] if options.openmp else []
        self.host.start([*self._original(item), *openmp, *stage, *self._verbosity()])

    def _start_translated(self, item: Input, text: str, output: str | None) -> None:
        """Starts the host compiler on spliced text."""
        spliced = self.temporary(item, ".i")
        spliced.write_bytes(encode(text))
        done = ("-Werror", "-pedantic-errors", "-finput-charset")  # with the file as written
        # Unless it has a seed, gcc gives random names to the sections for its own offloading.
        flags = [f"-frandom-seed={digest([text])}"]
        flags += [flag for flag in self.options.flags if not flag.startswith(done)]
        # Link-time optimisation would hide the record from the first link, or drop it.
        flags += [*self.host.openmp_without_offload, "-w", "-fno-lto", *self._verbosity()]
        self.host.start([*flags, *self._stage(item, output), "-x", "cpp-output", str(spliced)])

    def _stage(self, item: Input, output: str | None) -> list[str]:
        options = self.options
        flags = [_STAGE_FLAGS[options.stage], *(["-o", output] if output else [])]
        if options.stage is Stage.LINK and options.has_side_files and not self.host.is_clang:
            # They would be lost with the temporary object. gcc names them after the program.
            flags += ["-dumpdir", f"{options.output or 'a'}-", "-dumpbase", item.stem]
        return flags

    def _show(self, warnings: list[Diagnostic]) -> None:
        shown = [w for w in map(self.options.warnings.apply, warnings) if w is not None]
        for warning in shown:
            report(warning)
        if any(warning.severity == "error" for warning in shown):
            raise VerbatimError

    def _original(self, item: Input) -> list[str]:
        """Arguments for the one run of the host compiler that reads the file as written."""
        path = self._path(item)
        return [*self._flags(item), *self._dependency_flags(item), "-x", item.language, path]

    def _flags(self, item: Input) -> list[str]:
        copied = self._path(item) != item.path
        return ["-iquote", ".", *self.options.flags] if copied else self.options.flags

    def _verbosity(self) -> list[str]:
        return ["-v"] if self.options.verbose else []

    def _path(self, item: Input) -> str:
        """The file, or a copy where it is a stream, since it is read more than once."""
        if item not in self._paths:
            self._paths[item] = item.path
            if item.path == "-" or not os.path.isfile(item.path):
                name = "<stdin>" if item.path == "-" else item.path
                data = sys.stdin.buffer.read() if item.path == "-" else Path(name).read_bytes()
                copy = self.temporary(item, ".c")
                copy.write_bytes(encode(f'# 1 "{name}"\n') * item.is_c + data)
                self._paths[item] = str(copy)
        return self._paths[item]

    def _dependency_flags(self, item: Input) -> list[str]:
        """The user's, with the file and target that cc would derive from the real output."""
        options = self.options
        flags = list(options.dependency_flags)
        if {"-MD", "-MMD"}.isdisjoint(flags):
            return flags
        target = options.output or f"{item.stem}.o"
        if "-MF" not in flags:
            flags += ["-MF", f"{os.path.splitext(target)[0]}.d"]
        if {"-MT", "-MQ"}.isdisjoint(flags):
            flags += ["-MQ", f"{item.stem}.o" if options.stage is Stage.PREPROCESS else target]
        return flags
