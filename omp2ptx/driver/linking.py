"""Links a program or library: once to learn what device code it holds, and again with its image."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from omp2ptx.diagnostics import CompileError
from omp2ptx.driver import interface
from omp2ptx.driver.compilation import Compilation
from omp2ptx.driver.errors import VerbatimError, report
from omp2ptx.driver.options import Input, Options
from omp2ptx.driver.outputs import install
from omp2ptx.driver.records import SECTION, Record, read_records
from omp2ptx.driver.runtime_build import stub_archive

_SYSTEM_LIBRARIES = ("-lm", "-ldl", "-lpthread")
_FOUND_BY_NAME = "-Wl,--wrap=GOMP_target_ext,--wrap=GOMP_teams4"  # runtime/stubs/libgomp.c
# Words of a link line that cannot bring in an object with device code.
_WITHOUT_DEVICE_CODE = {
    *_SYSTEM_LIBRARIES,
    *("-lc", "-lrt", "-shared", "-s", "-rdynamic", "-pie", "-no-pie"),
    *("-static", "-static-pie", "-Wl,-Bsymbolic", "-Wl,-z,defs"),
}


def link(compilation: Compilation, output: str) -> None:
    options, host, scratch = compilation.options, compilation.host, compilation.scratch
    relocatable = "-r" in options.link_words
    line, records = _compile_inputs(compilation, embed_records=relocatable)
    (scratch / "linked").mkdir()
    linked = scratch / "linked" / os.path.basename(output)
    arguments = [*options.flags, *line, "-o", str(linked), *["-v"] * options.verbose]
    if relocatable:
        arguments.append(host.without_offload)
    else:
        arguments += [str(stub_archive(host)), *host.openmp_link_flags, *_SYSTEM_LIBRARIES]
        arguments += [_FOUND_BY_NAME] * options.may_be_loaded

    describes = options.may_be_loaded and not relocatable
    prototypes = [p for item in options.inputs if describes for p in compilation.prototypes(item)]
    carried: list[Record] = []
    described: list[interface.Prototype] = []
    if not (records or describes) or _may_carry_records(options):
        host.finish()
        printed = _link_quietly(compilation, arguments)
        if linked.exists() and not relocatable:
            carried = read_records(linked)
            described = interface.read_prototypes(linked) if describes else []
        if not (records or carried or (describes and linked.exists())):
            report(printed)
            if linked.exists():  # -Wl,--version, for one, links nothing
                install(linked, output)
            return

    added = [_start_interface(compilation, prototypes + described)] if describes else []
    if records or carried:  # while the host compiler still runs
        added.append(str(_make_image(compilation, records + carried)))
    host.finish()
    host.run([*added, *arguments])
    install(_without_records(linked) if carried or described else linked, output)


def _compile_inputs(
    compilation: Compilation, embed_records: bool
) -> tuple[list[str], list[Record]]:
    """The link line with objects for sources, and the records that those objects do not carry."""
    line, records = [], []
    for item in compilation.options.link_line:
        if not isinstance(item, Input):
            line.append(item)
            continue
        line.append(output := str(compilation.temporary(item, ".o")))
        if record := compilation.start(item, output, embed_records):
            records.append(record)
    return line, records


def _may_carry_records(options: Options) -> bool:
    """Whether any input, such as an object or what -S made, may hold device code."""
    only_c = all(item.is_c for item in options.inputs)
    return not (only_c and _WITHOUT_DEVICE_CODE.issuperset(options.link_words))


def _link_quietly(compilation: Compilation, arguments: list[str]) -> str:
    """Returns the linker's warnings, which a second link would repeat."""
    linker = compilation.host.spawn(arguments, stderr=subprocess.PIPE)
    printed = linker.communicate()[1].decode(errors="replace").rstrip()
    if linker.returncode:
        raise VerbatimError(printed)
    return printed


def _start_interface(compilation: Compilation, prototypes: list[interface.Prototype]) -> str:
    """Of the user's flags, it needs those that choose the machine, and no instrumentation."""
    text, output = compilation.scratch / "interface.i", str(compilation.scratch / "interface.o")
    text.write_text(interface.table_text(prototypes))
    given = " ".join(compilation.options.flags)
    flags = re.findall(r"(?<!\S)(?:-m(?!llvm)|--target=|-target |-fcf-protection)\S*", given)
    compilation.host.start([*" ".join(flags).split(), "-w", "-fPIC", "-c", str(text), "-o", output])
    return output


def _make_image(compilation: Compilation, records: list[Record]) -> Path:
    from omp2ptx.driver.image import build_image, write_assembly

    options, scratch = compilation.options, compilation.scratch
    if not {"-static", "-static-pie"}.isdisjoint(options.link_words):
        raise CompileError("a program that offloads cannot be static: it loads the NVIDIA driver")
    return write_assembly(build_image(records, options, scratch), scratch)


def _without_records(linked: Path) -> Path:
    """The records have served. Where objcopy is lacking they stay, and only take up room."""
    stripped = linked.parent.with_name("stripped")
    if objcopy := shutil.which("objcopy"):
        removals = [f"--remove-section={name}" for name in (SECTION, interface.SECTION)]
        command = [objcopy, *removals, str(linked), str(stripped)]
        result = subprocess.run(command, capture_output=True)
        if result.returncode == 0 and not result.stderr:
            return stripped
    return linked
