"""C loops around the text for one list item."""

from __future__ import annotations

from collections.abc import Sequence

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.printer import Printer


def iterated(printer: Printer, iterators: Sequence[tree.Iterator], text: str) -> str:
    """The counters are declared apart, so that it is valid C89."""
    for iterator in reversed(iterators):
        name, type_ = iterator.variable.name, types.unqualified(iterator.variable.type)
        begin, end, step = map(printer.expression, (iterator.begin, iterator.end, iterator.step))
        going = f"{step} > 0 ? {name} < {end} : {name} > {end}"
        loop = f"for ({name} = {begin}; {going}; {name} += {step}) {{ {text} }}"
        text = f"{{ {type_.spell(name)}; {loop} }}"
    return text
