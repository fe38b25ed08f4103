"""The child process of `omp2ptx.load`: builds a library, and prints its path in the cache.

Beside the library it leaves the prototypes of its functions, as JSON.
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

        def describe(folder: Path) -> None:
            from omp2ptx.pipeline import prototypes

            sources = [compilation.source(item) for item in options.inputs if item.is_c]
            found = [each for source in sources for each in prototypes(source, options.settings)]
            (folder / "library.json").write_text(json.dumps(found))

        library = link_cached(compilation, "library.so", describe)
    sys.stdout.buffer.write(b"\0" + os.fsencode(library))


if __name__ == "__main__":
    exit_after(build_library)
