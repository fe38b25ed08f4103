"""A wheel holds every file that the installed command reads."""

import zipfile

import pytest

from omp2ptx.resources import PACKAGE


def test_the_wheel_holds_the_package_and_the_runtimes_sources(tmp_path):
    wheel = pytest.importorskip("hatchling.builders.wheel")
    (built,) = wheel.WheelBuilder(str(PACKAGE.parent)).build(
        directory=str(tmp_path), versions=["standard"]
    )
    needed = {
        f"{home}/{path.relative_to(folder)}"
        for folder, home in (
            (PACKAGE, "omp2ptx"),
            (PACKAGE.parent / "runtime", "omp2ptx/libomp2ptx"),
        )
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(built) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == needed
    assert "omp2ptx/libomp2ptx/include/omp.h" in needed
