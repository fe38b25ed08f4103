"""Translates C in this process, which is many times faster than running the command."""

from __future__ import annotations

from pathlib import Path

import pytest

from omp2ptx.codegen.link import link_device
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend.preprocess import preprocess
from omp2ptx.frontend.source import Source
from omp2ptx.frontend.unit import Unit
from omp2ptx.pipeline import translate
from omp2ptx.resources import host_compiler
from omp2ptx.settings import Settings


class FrontEnd:
    """Works on a file in the current folder. Keyword arguments are the fields of `Settings`."""

    name = "test.c"

    def source(self, text: str | bytes, *flags: str) -> Source:
        Path(self.name).write_bytes(text.encode() if isinstance(text, str) else text)
        return preprocess([*host_compiler(), *flags], self.name)

    def unit(self, text: str) -> Unit:
        return Unit(self.source(text), Settings())

    def device(self, text: str | bytes, *flags: str, **settings: bool) -> bytes:
        code = translate(self.source(text, *flags), Settings(**settings)).device
        assert code is not None
        return code

    def ptx(self, text: str | bytes, *flags: str, **settings: bool) -> str:
        return link_device([self.device(text, *flags, **settings)]).ptx

    def error(self, text: str | bytes, *flags: str) -> str:
        with pytest.raises(CompileError) as refusal:
            self.ptx(text, *flags)
        return str(refusal.value)

    @staticmethod
    def region(body: str, parameters: str = "int *p", before: str = "") -> str:
        return f"{before}\nvoid f({parameters})\n{{\n#pragma omp target\n{{\n{body}\n}}\n}}\n"


@pytest.fixture
def front(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> FrontEnd:
    monkeypatch.chdir(tmp_path)
    return FrontEnd()
