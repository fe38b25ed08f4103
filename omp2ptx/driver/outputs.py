"""Puts results where the user asked for them, whole or not at all."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from omp2ptx.diagnostics import CompileError


def encode(text: str) -> bytes:
    """The bytes that source text was read from, whatever their encoding."""
    return text.encode("utf-8", "surrogateescape")


def write_text(text: str, output: str | None, scratch: Path) -> None:
    if output in (None, "-"):
        sys.stdout.buffer.write(encode(text))
        sys.stdout.buffer.flush()
    else:
        (scratch / "text").write_bytes(encode(text))
        install(scratch / "text", output)


def install(built: Path, output: str) -> None:
    """Replaces `output` in one step, so that even a running program can be rebuilt."""
    target = Path(output)
    try:
        if output.startswith("/dev/fd/") or output == "/dev/stdout" or _is_special(target):
            target.write_bytes(built.read_bytes())
            return
        partial = target.with_name(f".omp2ptx-{os.urandom(6).hex()}")
        try:
            shutil.copy(built, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CompileError(f"cannot write '{output}': {error.strerror}") from None


def _is_special(path: Path) -> bool:
    """A device or a pipe, such as /dev/null, must be written to and never replaced."""
    return path.exists() and not path.is_file()
