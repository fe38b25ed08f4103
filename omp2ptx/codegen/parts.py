"""Divides a program's kernels into parts that are compiled side by side, and joins their PTX.

Each part gets its own copy of the functions that it calls. So a kernel leaves the first part only
if it cannot tell: it reaches no variable outside shared memory, and no function's address.
The division depends on the code alone, so that every machine builds the same program.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from omp2ptx.codegen import ir, llvm

_MOST_PARTS = 16
_LEAST_WEIGHT = 100_000  # of a part; about a fifth of a second's work
_LOOP_WEIGHT = 4000  # in characters of LLVM's text, for a loop with a hint to unroll

_SYMBOL = r'@("[^"]*"|[-\w$.]+)'
_DEFINITION = re.compile(rf"^define ([^@]*){_SYMBOL}.*\n((?:.+\n|\n)*?)}}$", re.MULTILINE)
_SHARED = re.compile(rf"^{_SYMBOL} = [a-z_ ]*addrspace\(3\)", re.MULTILINE)
_USE = re.compile(rf"{_SYMBOL}(\(?)")
_ASSEMBLY = re.compile(r' asm sideeffect "[^"]*"')
_SUFFIX = re.compile(r"\$part\d+$")

_HEADER_END = ".address_size 64\n"
_DYNAMIC_SHARED = re.compile(rf"^\.extern \.shared .* {ir.DYNAMIC_SHARED}\[\];\n", re.MULTILINE)
_EMPTY_SECTION = re.compile(r"^\t\.section\t\S+\t{\t}\n", re.MULTILINE)
_FILE = re.compile(r"^\t\.file\t(\d+) (.*)\n", re.MULTILINE)
_LINE = re.compile(r"^\t\.loc\t(\d+) ", re.MULTILINE)


class Kernel(NamedTuple):
    weight: int  # an estimate of the work to compile it
    may_leave: bool


def weigh(module: llvm.ModuleRef) -> dict[str, Kernel]:
    """libdevice must not be linked in yet."""
    text = str(module)
    definitions = _DEFINITION.findall(text)
    bodies = {name.strip('"'): body for _, name, body in definitions}
    shared = {name.strip('"') for name in _SHARED.findall(text)}
    uses = {name: _uses(body) for name, body in bodies.items()}
    weights = {
        name: len(body) + _LOOP_WEIGHT * body.count("!llvm.loop") for name, body in bodies.items()
    }

    def with_callees(kernel: str) -> Kernel:
        reached, unread, is_free = {kernel}, [kernel], True
        while unread:
            for name, is_call in uses[unread.pop()]:
                if name in bodies and name not in reached:
                    reached.add(name)
                    unread.append(name)
                is_known = name in bodies or name.startswith(("llvm.", "__nv_"))
                is_free &= is_known if is_call else name in shared
        return Kernel(sum(map(weights.__getitem__, reached)), is_free)

    names = (name.strip('"') for head, name, _ in definitions if "ptx_kernel" in head)
    return {name: with_callees(name) for name in names}


def _uses(body: str) -> set[tuple[str, bool]]:
    """The symbols, and whether each is called. In inline assembly, `@` marks a predicate."""
    return {(name.strip('"'), bool(call)) for name, call in _USE.findall(_ASSEMBLY.sub("", body))}


def divide(weighed: dict[str, Kernel], exported: set[str]) -> list[set[str]]:
    """What each part exports. Parts far lighter than the heaviest kernel would save no time."""
    kernels = {name: kernel for name, kernel in weighed.items() if name in exported}
    free = {name: kernel.weight for name, kernel in kernels.items() if kernel.may_leave}
    total = sum(kernel.weight for kernel in kernels.values())
    least = max(_LEAST_WEIGHT, max(free.values(), default=0) // 2)
    count = max(1, min(_MOST_PARTS, total // least))
    parts = [exported - free.keys(), *(set[str]() for _ in range(count - 1))]
    loads = [total - sum(free.values()), *[0] * (count - 1)]
    for name in sorted(free, key=free.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        parts[lightest].add(name)
        loads[lightest] += free[name]
    return [parts[0], *filter(None, parts[1:])]


def set_apart(module: llvm.ModuleRef, number: int) -> None:
    """Names a later part's own functions and variables differently from any other's."""
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.linkage.name != "external":
            value.name = f"{value.name}$part{number}"


def original_name(symbol: str) -> str:
    return _SUFFIX.sub("", symbol)


def join(texts: Sequence[str]) -> str:
    """Each has a header, perhaps the dynamic shared memory, and its own numbers for files."""
    files: dict[str, int] = {}

    def body(text: str) -> str:
        numbers = {n: files.setdefault(name, len(files) + 1) for n, name in _FILE.findall(text)}
        text = text.partition(_HEADER_END)[2]
        for pattern in (_DYNAMIC_SHARED, _EMPTY_SECTION, _FILE):
            text = pattern.sub("", text)
        return _LINE.sub(lambda line: f"\t.loc\t{numbers[line[1]]} ", text)

    def first(pattern: re.Pattern[str]) -> str:
        return next((found[0] for text in texts if (found := pattern.search(text))), "")

    header = "".join(texts[0].partition(_HEADER_END)[:2])
    bodies = "".join(map(body, texts))
    listing = "".join(f"\t.file\t{number} {name}\n" for name, number in files.items())
    return header + first(_DYNAMIC_SHARED) + bodies + first(_EMPTY_SECTION) + listing
