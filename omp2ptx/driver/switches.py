"""Every command-line switch that the driver acts on. Any other goes to the host compiler.

A pattern is a whole word, or ends in `*` to match a prefix. One that ends in a space takes the
next word as its value, and one that ends in `?` takes the rest of its word, or else the next.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from omp2ptx.diagnostics import CompileError
from omp2ptx.driver import architectures, colours
from omp2ptx.driver.options import Options, Stage
from omp2ptx.settings import WARNINGS

EMITTED_STAGES = ("host", "tile", "llvm", "ptx")


class Use(NamedTuple):
    """A switch as it was given: all its words, and its value."""

    words: list[str]
    value: str


Action = Callable[[Options, Use], None]


def _ignore(options: Options, use: Use) -> None:
    """For what is always on, and for another compiler's tuning."""


def _store(attribute: str, value: object = None) -> Action:
    return lambda options, use: setattr(options, attribute, use.value if value is None else value)


def _collect(attribute: str) -> Action:
    return lambda options, use: getattr(options, attribute).extend(use.words)


def _stop_at(stage: Stage) -> Action:
    return lambda options, use: setattr(options, "stage", min(options.stage, stage))


def _set(**changes: Any) -> Action:
    """A host compiler's flag that device code follows too."""

    def action(options: Options, use: Use) -> None:
        options.settings = replace(options.settings, **changes)
        options.flags += use.words

    return action


def _refuse(reason: str) -> Action:
    def action(options: Options, use: Use) -> None:
        raise CompileError(f"'{' '.join(use.words)}' is not supported: {reason}")

    return action


def _emit(options: Options, use: Use) -> None:
    if use.value not in EMITTED_STAGES:
        raise CompileError(f"--emit takes one of {', '.join(EMITTED_STAGES)}, not '{use.value}'")
    options.emit = use.value


def _offload_arch(options: Options, use: Use) -> None:
    options.add_architectures(architectures.parse_list(use.value))


def _optimise(options: Options, use: Use) -> None:
    """As in gcc, the last -O decides on fast mathematics, unless an -f flag speaks of it."""
    if {"-ffast-math", "-fno-fast-math"}.isdisjoint(options.flags):
        options.settings = replace(options.settings, fast_math=use.value == "fast")
    options.flags += use.words


def _debug(options: Options, use: Use) -> None:
    """Flags such as -gz and -gno-column-info only say how to write what another asks for."""
    if asks := re.fullmatch(r"(?:gdb)?(\d?)|dwarf(?:-\d)?|lldb", use.value):
        folder = None if asks[1] == "0" else os.getcwd()
        options.settings = replace(options.settings, debug_folder=folder)
    options.flags += use.words


def _host_only(options: Options, use: Use) -> None:
    options.host_only_flags += use.words
    options.flags += use.words


def _charset(options: Options, use: Use) -> None:
    if use.words[0].lower() not in ("-fexec-charset=utf-8", "-fexec-charset=utf8"):
        _host_only(options, use)


def _list_dependencies(options: Options, use: Use) -> None:
    options.stage = Stage.PREPROCESS
    options.listing_flags += use.words


def _dependency_option(options: Options, use: Use) -> None:
    options.dependency_flags += [use.words[0][:3], use.value]


def _preprocessor_dependencies(options: Options, use: Use) -> None:
    """-Wp,-MD,FILE"""
    options.dependency_flags += [use.words[0].split(",")[1], "-MF", use.value]


def _colour(when: str | None = None) -> Action:
    def action(options: Options, use: Use) -> None:
        if (chosen := when or use.value) not in ("auto", "always", "never"):
            raise CompileError(f"-fdiagnostics-color takes auto, always or never, not '{chosen}'")
        colours.choice = chosen
        options.flags.append(f"-fdiagnostics-color={chosen}")

    return action


def _means(*words: str) -> Action:
    """Another compiler's spelling of flags that gcc and clang both take."""

    def action(options: Options, use: Use) -> None:
        for word in words:
            apply_switch(options, word, iter(()))

    return action


def _silence(options: Options, use: Use) -> None:
    options.warnings.silent = True
    options.flags += use.words


def _warning(options: Options, use: Use) -> None:
    policy, on = options.warnings, not use.value.startswith("no-")
    word = use.value.removeprefix("no-")
    name = word.removeprefix("error=")
    if name not in WARNINGS and on and name.startswith(("offload-", "tile-")):
        raise CompileError(f"'{use.words[0]}' names no warning; there are {', '.join(WARNINGS)}")
    if name not in WARNINGS:
        options.flags += use.words
        if word == "error":
            policy.all_errors = on
    elif name == word:
        policy.enabled[name] = on
    else:
        policy.errors[name] = on
        if on:
            policy.enabled[name] = True


def _library(options: Options, use: Use) -> None:
    # The host's OpenMP library is linked last, so that our device routines win over its own.
    if use.value not in ("gomp", "omp", "omptarget", "omptarget.devicertl"):
        options.link_line.append(f"-l{use.value}")


def _foreign_target(options: Options, use: Use) -> None:
    """Takes the architectures out of another compiler's choice of device."""
    given = " ".join(use.words)
    if re.search(r"amdgcn|gfx\d|spir", use.value) and "nvptx" not in use.value:
        raise CompileError(f"'{given}' is not supported: omp2ptx builds for NVIDIA GPUs only")
    if re.search(r"(?<!no)(managed|unified)", use.value):
        _refuse(_UNIFIED_MEMORY)(options, use)
    for word, flag in _GPU_WORDS.items():
        if given.startswith("-gpu=") and word in use.value.split(","):
            _means(flag)(options, use)
    for number in re.findall(r"\b(?:sm_|cc)(\d+a?)\b", use.value):
        if f"sm_{number}" in architectures.KNOWN:
            options.add_architectures([f"sm_{number}"])
        else:
            options.remarks.append(
                f"'{given}': sm_{number} is not supported; "
                f"the output runs on {architectures.PORTABLE} and later GPUs"
            )


def _cannot_disable(options: Options, use: Use) -> None:
    options.remarks.append(
        f"'{use.words[0]}' has no effect; to stay on the host, run with OMP2PTX_DEVICE=host"
    )


_GPU_WORDS = {"lineinfo": "-g", "debug": "-g", "nofma": "-ffp-contract=off"}  # of nvc's -gpu=
_UNIFIED_MEMORY = "write '#pragma omp requires unified_shared_memory' instead"

_OWN: list[tuple[tuple[str, ...], Action]] = [
    (("--offload-arch=*", "--offload-arch ", "--cuda-gpu-arch=*"), _offload_arch),
    (("--emit=*", "--emit "), _emit),
    (("--explain",), _store("explain", True)),
    (("-v", "--verbose"), _store("verbose", True)),
]

_CC: list[tuple[tuple[str, ...], Action]] = [
    (("-o?", "--output=*", "--output "), _store("output")),
    (("-x?",), _store("language")),
    (("-E",), _stop_at(Stage.PREPROCESS)),
    (("-fsyntax-only",), _stop_at(Stage.CHECK)),
    (("-S",), _stop_at(Stage.ASSEMBLY)),
    (("-c",), _stop_at(Stage.OBJECT)),
    (("-###",), _refuse("-v shows the commands as they run")),
    # Dependencies and listings
    (("-M", "-MM"), _list_dependencies),
    (("-MD", "-MMD", "-MP", "-MG"), _collect("dependency_flags")),
    (("-MF?", "-MT?", "-MQ?"), _dependency_option),
    (("-Wp,-MD,*", "-Wp,-MMD,*"), _preprocessor_dependencies),
    (("-P", "-C", "-CC", "-dM", "-dD", "-dN", "-dI", "-dU"), _collect("listing_flags")),
    (("-fdirectives-only", "-frewrite-includes"), _collect("listing_flags")),
    # Meaning
    (("-O*",), _optimise),
    (("-g*",), _debug),
    (("-ffast-math",), _set(fast_math=True)),
    (("-fno-fast-math",), _set(fast_math=False)),
    (("-ffp-contract=off",), _set(contract=False)),
    (("-ffp-contract=on", "-ffp-contract=fast"), _set(contract=True)),
    (("-fwrapv", "-fno-strict-overflow"), _set(wrapping_signed=True)),
    (("-fno-wrapv", "-fstrict-overflow"), _set(wrapping_signed=False)),
    (("-fshort-enums",), _set(short_enums=True)),
    (("-fno-short-enums",), _set(short_enums=False)),
    (("-fcommon",), _set(common_globals=True)),
    (("-fno-common",), _set(common_globals=False)),
    (("-m16", "-m32", "-mx32", "-mabi=ilp32", "-mlong-double-64", "-mms-bitfields"), _host_only),
    (("-fpack-struct*", "-fshort-wchar", "-fsso-struct=*", "-fplan9-extensions"), _host_only),
    (("-funsigned-bitfields", "-fno-signed-bitfields", "-fsingle-precision-constant"), _host_only),
    (("-fexec-charset=*", "-fwide-exec-charset=*"), _charset),
    # Linking
    (("-l?",), _library),
    (("-L?", "-T?", "-z?", "-u ", "-e ", "-rpath ", "-Xlinker ", "-Wl,*"), _collect("link_line")),
    (("-shared", "-static", "-static-pie", "-r", "-s", "-rdynamic"), _collect("link_line")),
    (("-pie", "-no-pie", "-nostdlib", "-nostartfiles", "-nodefaultlibs"), _collect("link_line")),
    # Warnings
    (("-w",), _silence),
    (("-W*",), _warning),
    (("-fdiagnostics-color=*",), _colour()),
    (("-fdiagnostics-color", "-fcolor-diagnostics"), _colour("always")),
    (("-fno-diagnostics-color", "-fno-color-diagnostics"), _colour("never")),
    # Passed on; listed so that their values are not taken for files
    (("-I?", "-D?", "-U?", "-A ", "-B ", "-include ", "-imacros ", "-iquote "), _collect("flags")),
    (("-isystem ", "-idirafter ", "-isysroot ", "--sysroot ", "-imultilib "), _collect("flags")),
    (("-iprefix ", "-iwithprefix ", "-iwithprefixbefore ", "--param "), _collect("flags")),
    (("-Xpreprocessor ", "-Xassembler ", "-Xclang ", "-mllvm ", "-target "), _collect("flags")),
    (("-aux-info ", "-dumpbase ", "-dumpdir ", "-specs ", "-wrapper "), _collect("flags")),
]

# What a Makefile written for clang, gcc or nvc says to get offloading.
_OTHER_COMPILERS: list[tuple[tuple[str, ...], Action]] = [
    (("-fopenmp", "-fopenmp=*", "-qopenmp", "-fiopenmp", "-mp", "-mp=*"), _store("openmp", True)),
    (("-fno-openmp", "-nomp"), _store("openmp", False)),
    (("-foffload=disable",), _cannot_disable),
    (("-acc", "-acc=*", "-fopenacc"), _refuse("omp2ptx compiles OpenMP, and not OpenACC")),
    (("-fopenmp-force-usm",), _refuse(_UNIFIED_MEMORY)),
    (("-fopenmp-targets=*", "-Xopenmp-target ", "-Xopenmp-target=* "), _foreign_target),
    (("-foffload=*", "-foffload-options=*", "-gpu=*"), _foreign_target),
    (("-fopenmp-*", "-fno-openmp-*", "-foffload-lto*", "--offload-new-driver"), _ignore),
    (("--cuda-path=*", "--libomptarget-*", "-Xcuda-ptxas ", "-Xoffload-linker "), _ignore),
    (("-Xoffload-linker-* ", "-fno-offload-lto", "--no-cuda-version-check"), _ignore),
    (("-Rpass=openmp*", "-Rpass-missed=openmp*", "-Rpass-analysis=openmp*"), _ignore),
    (("-Wopenmp-*", "-Wno-openmp-*", "-Wno-unknown-cuda-version"), _ignore),
    (("-target=gpu", "-Minfo*", "-Mneginfo*", "-Kieee", "-Mfma", "--diag_suppress=*"), _ignore),
    (("-gline-tables-only",), _means("-g1")),
    (("-gopt",), _means("-g")),
    (("-fast",), _means("-O3")),
    (("-Mnofma",), _means("-ffp-contract=off")),
    (("-tp=native", "-tp=host"), _means("-march=native")),
    (("-c99",), _means("-std=gnu99")),
    (("-c11",), _means("-std=gnu11")),
]

# The first pattern that matches wins.
_SWITCHES = [
    (pattern, action)
    for patterns, action in (*_OWN, *_OTHER_COMPILERS, *_CC)
    for pattern in patterns
]


def apply_switch(options: Options, word: str, following: Iterator[str]) -> None:
    for pattern, action in _SWITCHES:
        name = pattern.rstrip("*? ")
        if word != name and not (word.startswith(name) and pattern.rstrip()[-1] in "*?"):
            continue
        if pattern.endswith(" ") or (pattern.endswith("?") and word == name):
            if (value := next(following, None)) is None:
                raise CompileError(f"missing argument to '{word}'")
            action(options, Use([word, value], value))
        else:
            action(options, Use([word], word[len(name) :]))
        return
    options.flags.append(word)
