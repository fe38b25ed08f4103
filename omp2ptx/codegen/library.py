"""The device library: C in `device/`, which each unit compiles as far as it uses it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from omp2ptx.frontend.preprocess import preprocess
from omp2ptx.frontend.unit import Unit
from omp2ptx.settings import Settings

_ROOT = Path(__file__).parent / "device" / "library.c"


def load(compiler: Sequence[str], settings: Settings) -> Unit:
    flags = ["-nostdinc", "-std=gnu11", *["-DFAST_MATH"] * settings.fast_math]
    return Unit(preprocess([*compiler, *flags], str(_ROOT)), Settings(), is_library=True)
