"""What a command line asks for."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from enum import IntEnum

from omp2ptx.diagnostics import Diagnostic
from omp2ptx.settings import Settings

_WITH_SIDE_FILES = (
    *("--coverage", "-coverage", "-ftest-coverage", "-fprofile-", "-fbranch-probabilities"),
    *("-gsplit-dwarf", "-save-temps", "--save-temps", "-fstack-usage", "-fcallgraph-info"),
    *("-fdump-", "-ftime-trace", "-fsave-optimization-record", "-MJ"),
)


class Stage(IntEnum):
    """Where the build stops. Of several that are asked for, the earliest wins."""

    PREPROCESS = 0
    CHECK = 1
    ASSEMBLY = 2
    OBJECT = 3
    LINK = 4


@dataclass(frozen=True)
class Input:
    """A file to compile. `language` is its name for cc's -x."""

    path: str
    language: str

    @property
    def is_c(self) -> bool:
        return self.language in ("c", "cpp-output")

    @property
    def stem(self) -> str:
        return os.path.splitext(os.path.basename(self.path))[0]


@dataclass
class WarningPolicy:
    """What the -W flags say about omp2ptx's own warnings."""

    silent: bool = False
    all_errors: bool = False
    enabled: dict[str, bool] = field(default_factory=dict)
    errors: dict[str, bool] = field(default_factory=dict)

    def apply(self, warning: Diagnostic) -> Diagnostic | None:
        """The warning as it is to be shown, or None."""
        name = warning.option or ""
        if self.silent or not self.enabled.get(name, True):
            return None
        if self.errors.get(name, self.all_errors):
            return replace(warning, severity="error", option=f"error={name}" if name else "error")
        return warning


@dataclass
class Options:
    stage: Stage = Stage.LINK
    output: str | None = None
    emit: str | None = None
    explain: bool = False
    verbose: bool = False
    openmp: bool = True
    language: str | None = None  # the -x in force, while parsing
    settings: Settings = field(default_factory=Settings)
    warnings: WarningPolicy = field(default_factory=WarningPolicy)
    flags: list[str] = field(default_factory=list)  # for every run of the host compiler
    listing_flags: list[str] = field(default_factory=list)  # those that reshape what -E prints
    dependency_flags: list[str] = field(default_factory=list)
    link_line: list[Input | str] = field(default_factory=list)  # files and flags, in their order
    host_only_flags: list[str] = field(default_factory=list)  # device code cannot honour these
    remarks: list[str] = field(default_factory=list)  # warnings about the command line itself

    @property
    def inputs(self) -> list[Input]:
        return [item for item in self.link_line if isinstance(item, Input)]

    @property
    def link_words(self) -> list[str]:
        return [item for item in self.link_line if isinstance(item, str)]

    @property
    def has_side_files(self) -> bool:
        """Whether the host compiler, or the program, uses files that are named after an object."""
        return any(flag.startswith(_WITH_SIDE_FILES) for flag in self.flags)

    @property
    def may_be_loaded(self) -> bool:
        """Whether the code may end up in a shared library, which has to describe its functions."""
        if self.stage is Stage.LINK and "-r" not in self.link_words:
            return "-shared" in self.link_words
        choices = [flag for flag in self.flags if re.fullmatch("(?i)-f(no-)?pi[ce]", flag)]
        return self.stage is not Stage.CHECK and choices[-1:] in (["-fPIC"], ["-fpic"])

    def add_architectures(self, names: list[str]) -> None:
        merged = tuple(dict.fromkeys([*self.settings.architectures, *names]))
        self.settings = replace(self.settings, architectures=merged)
