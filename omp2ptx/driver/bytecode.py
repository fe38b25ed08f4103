"""Keeps Python's bytecode in the cache, for a checkout where it may not go beside the sources.

Each run of the command would otherwise compile them anew. An installed package has its own.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib import machinery
from importlib.util import cache_from_source
from types import CodeType

from omp2ptx.cache import shelf
from omp2ptx.diagnostics import CompileError
from omp2ptx.resources import IS_CHECKOUT, PACKAGE


class _Loader(machinery.SourceFileLoader):
    """Python's own gives up on bytecode that is damaged after its header."""

    def get_code(self, fullname: str) -> CodeType | None:
        try:
            return super().get_code(fullname)
        except (EOFError, ValueError, TypeError, ImportError):
            with suppress(OSError):
                os.unlink(cache_from_source(self.path))
            return self.source_to_code(self.get_data(self.path), self.path)


def keep_bytecode() -> None:
    if not IS_CHECKOUT or (os.access(PACKAGE, os.W_OK) and not sys.dont_write_bytecode):
        return
    with suppress(CompileError):
        sys.pycache_prefix = str(shelf("bytecode"))
        sys.dont_write_bytecode = False
        hook = machinery.FileFinder.path_hook(
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_Loader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )
        sys.path_hooks.insert(0, hook)
        sys.path_importer_cache.clear()
