"""The GPU architectures that code can be built for."""

from __future__ import annotations

from omp2ptx.diagnostics import CompileError

PORTABLE = "sm_75"  # every image holds PTX for it, which the driver can build for any later GPU

_CAPABILITIES = (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121)
KNOWN = tuple(
    f"sm_{number}{suffix}"
    for number in _CAPABILITIES
    for suffix in (("", "a") if number >= 90 else ("",))
)


def capability(architecture: str) -> int:
    """90 for sm_90 and sm_90a."""
    return int(architecture.removeprefix("sm_").removesuffix("a"))


def is_exact(architecture: str) -> bool:
    """Whether its code runs on that capability alone."""
    return architecture.endswith("a")


def native() -> list[str]:
    """The architectures of this machine's GPUs."""
    from omp2ptx.driver.gpus import remembered_capabilities

    return [name for number in remembered_capabilities() if (name := f"sm_{number}") in KNOWN]


def parse_list(text: str) -> list[str]:
    """The architectures that a value of --offload-arch names."""
    found = []
    for name in text.split(","):
        if name == "native":
            if not (here := native()):
                raise CompileError("--offload-arch=native: this machine has no supported GPU")
            found += here
        elif name in KNOWN:
            found.append(name)
        else:
            raise CompileError(
                f"unsupported GPU architecture '{name}'; choose from native, {', '.join(KNOWN)}"
            )
    return found
