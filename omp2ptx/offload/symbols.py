"""The PTX names of functions and variables."""

from __future__ import annotations

import hashlib
import re

from omp2ptx.frontend import tree
from omp2ptx.frontend.unit import Unit


class Symbols:
    """C's names end in `$`, which keeps them from PTX's own words and LLVM's known functions.
    What is local to a unit also ends in a digest of the unit."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._digest = hashlib.sha256(
            unit.source.text.encode("utf-8", "surrogateescape")
        ).hexdigest()[:10]
        self._known: dict[tree.Variable | tree.Function, str] = {}
        self._counts: dict[str, int] = {}

    def of(self, symbol: tree.Variable | tree.Function) -> str:
        if symbol not in self._known:
            in_library = symbol.at and symbol.at.source is not self._unit.source
            if symbol.name == "__omp2ptx_device":  # the runtime finds it by this name
                self._known[symbol] = symbol.name
            elif in_library and (isinstance(symbol, tree.Function) or symbol.file_scope):
                self._known[symbol] = f"{symbol.name}$library{self._flavor(symbol)}"
            else:
                self._known[symbol] = (
                    f"{_plain(symbol.name)}$" if symbol.external else self.fresh(symbol.name)
                )
        return self._known[symbol]

    def _flavor(self, symbol: tree.Variable | tree.Function) -> str:
        """Units with other floating-point flags must not share a library function."""
        settings = self._unit.settings
        flavor = "_fast" * settings.fast_math + "_unfused" * (not settings.contract)
        return flavor if isinstance(symbol, tree.Function) else ""

    def fresh(self, name: str, separator: str = "$") -> str:
        name = _plain(name)
        count = self._counts[name] = self._counts.get(name, -1) + 1
        return f"{name}{separator}{self._digest}{f'_{count}' if count else ''}"


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", lambda match: f"$u{ord(match[0]):x}_", name)
