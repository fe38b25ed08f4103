"""`driver.h` declares its part of the CUDA driver API by hand; cuda-python has NVIDIA's values."""

import re
from pathlib import Path

import pytest

HEADER = Path(__file__).parents[2] / "runtime" / "src" / "driver.h"


def test_constants_have_nvidias_values(cc):
    driver = pytest.importorskip("cuda.bindings.driver")
    kinds = [each for each in vars(driver).values() if hasattr(each, "__members__")]
    theirs = {name: int(value) for kind in kinds for name, value in kind.__members__.items()}
    theirs |= {name: value for name, value in vars(driver).items() if isinstance(value, int)}
    names = sorted({*re.findall(r"\b(?:CU_|CUDA_ERROR_)\w+", HEADER.read_text())})
    lines = "".join(f'printf("%d ", {name});' for name in names)
    source = cc.write("t.c", f'#include <stdio.h>\n#include "{HEADER}"\nint main() {{ {lines} }}')
    cc.execute("cc", source).check()
    ours = dict(zip(names, map(int, cc.execute("./a.out").stdout.split()), strict=True))
    assert len(ours) > 50 and ours == {name: theirs.get(name) for name in names}
