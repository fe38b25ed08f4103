"""Makes the device image, laid out as runtime/include/omp2ptx_image.h says."""

from __future__ import annotations

import os
import struct
import subprocess
import sys
from collections.abc import Sequence
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from omp2ptx.codegen import device_unit
from omp2ptx.diagnostics import Diagnostic
from omp2ptx.driver import architectures
from omp2ptx.driver.errors import report
from omp2ptx.driver.isolation import side_by_side
from omp2ptx.driver.options import Options
from omp2ptx.driver.outputs import encode
from omp2ptx.driver.records import Record
from omp2ptx.families import TARGETS, USUAL, family_of
from omp2ptx.resources import PACKAGE, find_ptxas

VERSION = 1
PTX, CUBIN = 0, 1
_MAGIC = b"OMP2PTXI"
_USES_HEAP, _USES_STACK, _HAS_LINES = 1, 2, 4
_HEADER = struct.Struct("<8sIIQQQQ")
_CODE = struct.Struct("<IHHQQ")
_ALIGNMENT = 16
_LONG_PTX = 100_000  # bytes, from which it pays to assemble on several threads


class Code(NamedTuple):
    kind: int
    architecture: str
    data: bytes


def build_image(records: Sequence[Record], options: Options, scratch: Path) -> bytes:
    """Portable PTX, and code for the architectures asked for, or else for the GPUs here. With
    neither, kernels that differ by family are built for the usual ones."""
    units = list(dict.fromkeys(record.unit for record in records))
    asked = {name for record in records for name in record.architectures}
    asked.update(options.settings.architectures)
    wanted, ptxas = sorted(asked) or architectures.native(), find_ptxas()
    facts = [device_unit.unpack(unit)[0] for unit in units]
    has_lines = options.settings.debug_folder is not None or any(each.debug for each in facts)
    if any(each.families for each in facts):
        # Some kernels differ by family, so each has its own PTX.
        wanted = ["sm_90a" if name == "sm_90" else name for name in wanted]
        sources = {name: TARGETS[family_of(name)] for name in wanted}
        targets = [*sources.values()] or [TARGETS[family] for family in USUAL]
    else:
        sources = dict.fromkeys(wanted, architectures.PORTABLE)
        targets = [] if ptxas else sorted(asked)
    texts, flags = _link(units, list(dict.fromkeys([architectures.PORTABLE, *targets])))
    codes = [Code(PTX, target, text) for target, text in texts.items()]
    if ptxas:
        assembled = {name: texts[target] for name, target in sources.items()}
        codes += _assemble(ptxas, assembled, has_lines, scratch)
    return pack(codes, flags | _HAS_LINES * has_lines)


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


def _link(units: Sequence[bytes], targets: list[str]) -> tuple[dict[str, bytes], int]:
    """The program's PTX for each target, and the image's flags."""
    from omp2ptx.codegen.link import link_device

    def step(target: str) -> tuple[bytes, int]:
        program = link_device(units, target, partial(side_by_side, "generating PTX"))
        flags = _USES_HEAP * program.uses_heap | _USES_STACK * program.uses_stack
        return encode(program.ptx), flags

    results = side_by_side("generating PTX", [partial(step, target) for target in targets])
    texts, flags = zip(*results, strict=True)
    return dict(zip(targets, texts, strict=True)), reduce(or_, flags)


def _has_threads(ptxas: Path) -> bool:
    return b"--split-compile" in subprocess.run([ptxas, "--help"], capture_output=True).stdout


def _assemble(ptxas: Path, texts: dict[str, bytes], has_lines: bool, scratch: Path) -> list[Code]:
    """Cubins spare the driver its own assembling, so one that cannot be made is only a warning."""
    for name, text in texts.items():
        (scratch / f"{name}.ptx").write_bytes(text)
    command = [str(ptxas), *["-lineinfo"] * has_lines]
    if max(map(len, texts.values()), default=0) > _LONG_PTX and _has_threads(ptxas):
        command.append("--split-compile=0")
    runs = {
        name: subprocess.Popen(
            [*command, f"{scratch / name}.ptx", f"-arch={name}", "-o", f"{scratch / name}.cubin"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        for name in texts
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
