"""Compiles a translation's LLVM IR to a shared library for the driver to open."""

from __future__ import annotations

import os
import zlib
from pathlib import Path

from llvmlite import binding as llvm

from omp2ptx.sim.library import build_driver, run_host_compiler


def compile_library(ir: str, destination: Path) -> None:
    """The code is for any processor of this kind, since a cache may be shared between machines.

    It is not optimised: that would take ten times as long, and the time goes to memory checks.
    """
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(opt=0, reloc="pic", codemodel="small")
    module = llvm.parse_assembly(ir)
    module.triple = target.triple
    module.data_layout = str(machine.target_data)
    destination.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    object_file = destination.with_suffix(f".{os.getpid()}.o")
    library = object_file.with_suffix(".part")
    try:
        object_file.write_bytes(machine.emit_object(module))
        run_host_compiler(["-shared", "-nostdlib", object_file, build_driver(), "-o", library])
        content = library.read_bytes()  # the driver checks this sum before it opens the file
        library.write_bytes(content + zlib.adler32(content).to_bytes(4, "big"))
        library.replace(destination)
    finally:
        object_file.unlink(missing_ok=True)
        library.unlink(missing_ok=True)
