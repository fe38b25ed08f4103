"""The constants and calls that runtime/sim/interface.h declares, read from that file."""

from __future__ import annotations

import re

from omp2ptx.resources import RUNTIME_SOURCES

DRIVER_SOURCES = RUNTIME_SOURCES / "sim"
_HEADER = re.sub(r"/\*.*?\*/", "", (DRIVER_SOURCES / "interface.h").read_text(), flags=re.DOTALL)


def _enumerators() -> dict[str, int]:
    values = {}
    for body in re.findall(r"enum \{(.*?)\}", _HEADER, re.DOTALL):
        value = -1
        for name, given in re.findall(r"(\w+)(?: = (\w+))?", body):
            value = values[name] = int(given, 0) if given else value + 1
    return values


def _llvm_type(declaration: str) -> str:
    return "ptr" if "*" in declaration else "void" if "void" in declaration else "i64"


def _calls() -> dict[str, tuple[str, list[str]]]:
    found = re.findall(r"^SIM_CALL (.*?)(\w+)\((.*?)\);", _HEADER, re.MULTILINE)
    return {
        name: (
            _llvm_type(result),
            [_llvm_type(p) for p in rest.replace("SIM_AT", "*,*").split(",")],
        )
        for result, name, rest in found
    }


CONSTANTS = _enumerators()
CALLS = _calls()  # the LLVM types of the result and the parameters, by name


def constant(group: str, name: str) -> int:
    """`constant("SPACE", "global")` is SPACE_GLOBAL."""
    return CONSTANTS[f"{group}_{name.upper()}"]


def type_code(type: str) -> int:
    """Untyped bits count as unsigned."""
    return constant("TYPE", "u" + type[1:] if type[0] == "b" and type[1].isdigit() else type)


def mode(
    type: str,
    operation: int = 0,
    *,
    source: str = "u8",
    rounding: str = "rn",
    flags: list[str] | None = None,
) -> int:
    """The word that tells one of the driver's arithmetic functions what to do."""
    return (
        operation
        | type_code(type) << CONSTANTS["SHIFT_TYPE"]
        | type_code(source) << CONSTANTS["SHIFT_SOURCE"]
        | constant("ROUND", rounding) << CONSTANTS["SHIFT_ROUNDING"]
        | sum(constant("MODE", flag) for flag in set(flags or ()))
    )
