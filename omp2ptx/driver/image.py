"""Makes the device image, laid out as runtime/include/omp2ptx_image.h says."""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from omp2ptx.codegen import device_unit
from omp2ptx.driver import architectures
from omp2ptx.driver.assembler import Assembler, suited
from omp2ptx.driver.isolation import as_they_end, isolated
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
_DOING = "generating PTX"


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
    targets = list(dict.fromkeys([architectures.PORTABLE, *targets]))
    assembler = Assembler(ptxas, sources, has_lines, scratch)
    codes, flags = isolated(_DOING, partial(_make_codes, units, targets, assembler))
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


def _make_codes(
    units: Sequence[bytes], targets: list[str], assembler: Assembler
) -> tuple[list[Code], int]:
    """With the image's flags. The newest target comes first: it has the most left to do."""
    from omp2ptx.codegen.link import LinkedUnits

    linked, texts, flags = LinkedUnits(units, targets), {}, 0
    steps = {target: linked.steps(target) for target in reversed(targets)}
    queue = [step for own in steps.values() for step in own]
    parts = as_they_end(_DOING, queue) if len(queue) > 1 else (step() for step in queue)
    with closing(parts):
        for target, own in steps.items():
            program = linked.program(list(islice(parts, len(own))))
            flags |= _USES_HEAP * program.uses_heap | _USES_STACK * program.uses_stack
            texts[target] = encode(program.ptx)
            assembler.start(target, texts[target])
    codes = [Code(PTX, target, suited(texts[target], target)) for target in targets]
    return codes + [Code(CUBIN, *each) for each in assembler.finish().items()], flags
