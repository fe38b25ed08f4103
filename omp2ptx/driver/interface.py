"""What lets `omp2ptx.load` open a shared library: its prototypes, and a thunk for each.

An object made with -fPIC carries its prototypes to the link, as a line of JSON in a section that is
not loaded. The link adds one exported structure, which `omp2ptx/runtime/library.py` reads.
"""

from __future__ import annotations

import json
import shutil
import struct
import subprocess
from pathlib import Path
from typing import Any

from omp2ptx.diagnostics import CompileError
from omp2ptx.driver import frames
from omp2ptx.driver.elf import as_assembly, is_elf, read_lines
from omp2ptx.driver.outputs import install
from omp2ptx.frontend.source import Source
from omp2ptx.settings import Settings

SECTION = ".omp2ptx_prototypes"
SYMBOL = "omp2ptx_interface"
VERSION = 1

Prototype = dict[str, Any]

_TABLE = """
extern void __omp2ptx_library(void) __attribute__((weak, visibility("hidden")));
extern void __omp2ptx_default_device(void) __attribute__((weak, visibility("hidden")));
__attribute__((visibility("default"))) const struct {{
    long version;
    const char *prototypes;
    void (*open_runtime)(void), (*default_device)(void);
    void (*thunks[{count} + 1])(void (*)(void), const char *, void *);
}} {symbol} = {{{version}, {text}, __omp2ptx_library, __omp2ptx_default_device, {{{thunks} 0}}}};
"""


def describe(source: Source, settings: Settings) -> list[Prototype]:
    if source.needs_translation:
        from omp2ptx.pipeline import prototypes

        return prototypes(source, settings)
    from omp2ptx.frontend.prototypes import exported
    from omp2ptx.frontend.unit import Unit

    try:
        return exported(Unit(source, settings))
    except (CompileError, RecursionError):
        return []  # whether such a file is valid is for the host compiler to say


def without_layouts(prototypes: list[Prototype]) -> list[Prototype]:
    """For a file that is compiled with a flag, such as -fpack-struct, that changes them."""

    def opaque(described: dict[str, Any]) -> dict[str, Any]:
        is_record = "members" in described
        return {"kind": "other", "spelling": described["spelling"]} if is_record else described

    return list(json.loads(json.dumps(prototypes), object_hook=opaque))


def as_declarations(prototypes: list[Prototype]) -> str:
    """Top-level C that puts the prototypes in the object."""
    return as_assembly(SECTION, _line(prototypes))


def add_to_object(prototypes: list[Prototype], output: str, scratch: Path) -> None:
    """For an object that the host compiler made from the file as written."""
    objcopy = shutil.which("objcopy")
    if not (prototypes and objcopy and Path(output).is_file() and is_elf(Path(output))):
        return
    line, described = scratch / "prototypes", scratch / "described.o"
    line.write_text(_line(prototypes) + "\n")
    command = [objcopy, f"--add-section={SECTION}={line}", output, str(described)]
    if subprocess.run(command, capture_output=True).returncode == 0:
        install(described, output)


def read_prototypes(linked: Path) -> list[Prototype]:
    try:
        objects = [json.loads(line) for line in read_lines(linked, SECTION)]
    except ValueError:
        raise CompileError("the prototypes in an object are damaged; recompile it") from None
    return [each for version, found in objects if version == VERSION for each in found]


def table_text(prototypes: list[Prototype]) -> str:
    """Preprocessed C for the exported structure. Functions of one type share a thunk."""
    bodies: dict[str, int] = {}
    numbered = [
        each
        if frames.obstacle(each)
        else {**each, "thunk": bodies.setdefault(_thunk_body(each), len(bodies))}
        for each in prototypes
    ]
    head = "(void (*function)(void), const char *frame, void *result)"
    thunks = "".join(f"static void thunk{n}{head}\n{{\n{body}}}\n" for body, n in bodies.items())
    return thunks + _TABLE.format(
        count=len(bodies),
        symbol=SYMBOL,
        version=VERSION,
        text=json.dumps(json.dumps(numbered, separators=(",", ":"))),
        thunks="".join(f"thunk{number}, " for number in bodies.values()),
    )


def _line(prototypes: list[Prototype]) -> str:
    return json.dumps([VERSION, prototypes], separators=(",", ":"))


def _thunk_body(prototype: Prototype) -> str:
    lines, offset, count = [], 0, len(prototype["parameters"])
    for number, parameter in enumerate(prototype["parameters"]):
        slot, name = frames.slot(parameter["type"]), f"a{number}"
        lines.append(f"typedef {frames.spelling(parameter['type'])} t{number};")
        lines.append(f"{slot.c_type or f't{number}'} {name};")
        lines.append(f"__builtin_memcpy(&{name}, frame + {offset}, sizeof {name});")
        offset += struct.calcsize(f"={slot.format}")
    types = ", ".join(f"t{number}" for number in range(count)) or "void"
    call = f"((t (*)({types}))function)({', '.join(f'a{number}' for number in range(count))})"
    result = prototype["result"]
    if result["kind"] == "void":
        lines += ["typedef void t;", f"{call};"]
    else:
        lines.append(f"typedef {frames.spelling(result)} t;")
        lines.append(f"{frames.slot(result).c_type or 't'} value = {call};")
        lines.append("__builtin_memcpy(result, &value, sizeof value);")
    return "".join(f"    {line}\n" for line in lines)
