"""What an object file carries for the device: LLVM bitcode, and facts for the link step."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from omp2ptx.diagnostics import CompileError, Position

FORMAT_VERSION = 1


@dataclass
class Use:
    """A use of a symbol that the unit does not define."""

    name: str
    user: str  # the symbol of the function that uses it
    user_name: str
    position: Position


@dataclass
class Facts:
    exported: list[str] = field(default_factory=list)  # kernels and globals that the runtime finds
    uses: dict[str, list[Use]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # why a function has no device version
    indirect: dict[str, str] = field(default_factory=dict)  # holder of a host address to function
    initializers: list[str] = field(default_factory=list)  # functions to run when the image loads
    pointers: list[tuple[str, int, str]] = field(default_factory=list)  # file, line, expression
    variables: dict[str, str] = field(default_factory=dict)  # symbol to C name
    families: dict[str, int] = field(default_factory=dict)  # of the kernels that not all have
    debug: bool = False  # compiled with -g


def pack(facts: Facts, bitcode: bytes) -> bytes:
    return json.dumps({"version": FORMAT_VERSION, **asdict(facts)}).encode() + b"\n" + bitcode


def unpack(data: bytes) -> tuple[Facts, bytes]:
    header, _, bitcode = data.partition(b"\n")
    try:
        fields = json.loads(header)
        if (version := fields.pop("version")) != FORMAT_VERSION:
            raise CompileError(
                f"an object holds device code in format {version}, and this omp2ptx reads format "
                f"{FORMAT_VERSION}; upgrade omp2ptx or compile the object again"
            )
        fields["uses"] = {
            symbol: [Use(**use | {"position": Position(**use["position"])}) for use in uses]
            for symbol, uses in fields["uses"].items()
        }
        return Facts(**fields), bitcode
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CompileError("an object's device code is damaged; compile it again") from None
