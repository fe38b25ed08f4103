"""The child process of `omp2ptx.load`: builds a library, and prints its path in the cache.

Beside the library it leaves what that was built from, of which `omp2ptx.dask` makes block kernels.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from omp2ptx.driver.build import compiling
from omp2ptx.driver.cached_build import link_cached
from omp2ptx.driver.command_line import parse
from omp2ptx.driver.main import exit_after

# The library's calls must reach its own functions, even one named as another in this process is;
# and a symbol that nothing defines is best reported by the linker.
_FLAGS = ["-O2", "-fPIC", "-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs"]


def build_library(arguments: list[str]) -> None:
    options = parse([*_FLAGS, *arguments])
    with compiling(options) as compilation:

        def keep_sources(folder: Path) -> None:
            sources = [compilation.source(item) for item in options.inputs if item.is_c]
            others = [item.path for item in options.inputs if not item.is_c]
            others += filter(os.path.isfile, options.link_words)
            files = {item.path for item in options.inputs}.union(others)
            kept = {
                "sources": [{"path": s.path, "text": s.text, "macros": s.macros} for s in sources],
                "flags": [word for word in arguments if word not in files],
                "others": list(map(os.path.abspath, others)),
            }
            (folder / "library.sources.json").write_text(json.dumps(kept))

        library = link_cached(compilation, "library.so", keep_sources)
    sys.stdout.buffer.write(b"\0" + os.fsencode(library))


if __name__ == "__main__":
    exit_after(build_library)
