"""Makes the device image, laid out as runtime/include/omp2ptx_image.h says."""

from __future__ import annotations

import os
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from omp2ptx.diagnostics import Diagnostic
from omp2ptx.driver import architectures
from omp2ptx.driver.errors import report
from omp2ptx.driver.isolation import isolated
from omp2ptx.driver.options import Options
from omp2ptx.driver.outputs import encode
from omp2ptx.driver.records import Record
from omp2ptx.resources import PACKAGE, find_ptxas

VERSION = 1
PTX, CUBIN = 0, 1
_MAGIC = b"OMP2PTXI"
_USES_HEAP, _USES_STACK = 1, 2
_HEADER = struct.Struct("<8sIIQQQQ")
_CODE = struct.Struct("<IHHQQ")
_ALIGNMENT = 16


class Code(NamedTuple):
    kind: int
    architecture: str
    data: bytes


def build_image(records: Sequence[Record], options: Options, scratch: Path) -> bytes:
    """Portable PTX, and code for the architectures asked for, or else for the GPUs here."""
    units = list(dict.fromkeys(record.unit for record in records))
    asked = {name for record in records for name in record.architectures}
    asked.update(options.settings.architectures)
    portable, flags = _link(units, architectures.PORTABLE)
    codes = [portable]
    if ptxas := find_ptxas():
        codes += _assemble(
            ptxas, portable, sorted(asked) or architectures.native(), options, scratch
        )
    else:
        codes += [_link(units, name)[0] for name in sorted(asked - {architectures.PORTABLE})]
    return pack(codes, flags)


def pack(codes: Sequence[Code], flags: int) -> bytes:
    body = bytearray(_HEADER.size + _CODE.size * len(codes))

    def append(data: bytes) -> int:
        body.extend(bytes(-len(body) % _ALIGNMENT))
        body.extend(data)
        return len(body) - len(data)

    python = append(os.fsencode(sys.executable) + b"\0")
    package = append(os.fsencode(PACKAGE.parent) + b"\0")
    for index, (kind, name, data) in enumerate(codes):
        data += b"\0" * (kind == PTX)
        target = architectures.capability(name), architectures.is_exact(name)
        entry = _HEADER.size + _CODE.size * index
        _CODE.pack_into(body, entry, kind, *target, append(data), len(data))
    _HEADER.pack_into(body, 0, _MAGIC, VERSION, flags, len(body), python, package, len(codes))
    return bytes(body)


def write_assembly(image: bytes, scratch: Path) -> Path:
    """An assembly file that defines `__omp2ptx_image`."""
    data, assembly = scratch / "omp2ptx_image.bin", scratch / "omp2ptx_image.s"
    data.write_bytes(image)
    directives = [
        '.section .rodata.omp2ptx_image,"a",%progbits',
        f".balign {_ALIGNMENT}",
        ".globl __omp2ptx_image",
        ".hidden __omp2ptx_image",
        ".type __omp2ptx_image,%object",
        f".size __omp2ptx_image,{len(image)}",
        "__omp2ptx_image:",
        '.incbin "' + "".join(f"\\{byte:03o}" for byte in bytes(data)) + '"',
        '.section .note.GNU-stack,"",%progbits',
    ]
    assembly.write_text("".join(f"{directive}\n" for directive in directives))
    return assembly


def _link(units: Sequence[bytes], architecture: str) -> tuple[Code, int]:
    """The program's PTX, and the image's flags."""
    from omp2ptx.codegen.link import link_device

    def step() -> tuple[Code, int]:
        program = link_device(units, architecture)
        flags = _USES_HEAP * program.uses_heap | _USES_STACK * program.uses_stack
        return Code(PTX, architecture, encode(program.ptx)), flags

    return isolated("generating PTX", step)


def _assemble(
    ptxas: Path, portable: Code, names: Sequence[str], options: Options, scratch: Path
) -> list[Code]:
    """Cubins spare the driver its own assembling, so one that cannot be made is only a warning."""
    source = scratch / "device.ptx"
    source.write_bytes(portable.data)
    command = [str(ptxas), str(source), *(["-lineinfo"] if options.debug else [])]
    runs = {
        name: subprocess.Popen(
            [*command, f"-arch={name}", "-o", str(scratch / f"{name}.cubin")],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        for name in names
    }
    codes = []
    for name, run in runs.items():
        printed = run.communicate()[0].decode(errors="replace").strip()
        if run.returncode == 0:
            codes.append(Code(CUBIN, name, (scratch / f"{name}.cubin").read_bytes()))
        else:
            message = f"{ptxas} made no code for {name}, so the driver will have to:\n{printed}"
            report(Diagnostic("warning", message))
    return codes
