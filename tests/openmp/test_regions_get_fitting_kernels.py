"""The programs that check the optimised kernels' answers do get those kernels, and only where
their functions' names say so."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

from omp2ptx import pipeline
from omp2ptx.frontend.preprocess import preprocess
from omp2ptx.settings import Settings

PROGRAMS = Path(__file__).resolve().parent.parent / "programs" / "openmp"

# A program, words of `--explain`, and how the names start of functions with and without them.
CASES = [
    ("blocks_gather_their_updates", "gathers its updates", "tally_", "direct_"),
    ("threads_share_inner_loops", "several threads share each inner loop", "shared_", "alone_"),
    ("plain_nests_take_tile_schedules", "the launch takes the first of these", "tiled_", "own_"),
    ("loops_in_turn_get_the_whole_gpu", "1. a flat kernel", "parts_", "whole_"),
    ("threads_move_vectors", " vectors", "wide_", "single_"),
]


def explanations(path: Path) -> dict[str, str]:
    translation = pipeline.translate(preprocess(["cc"], str(path)), Settings())
    return {re.search(r" in '(\w+)'", text)[1]: text for text in translation.explanations}


@pytest.mark.parametrize(("program", "words", "with_them", "without"), CASES)
def test_functions_get_what_their_names_say(program, words, with_them, without):
    found = explanations(PROGRAMS / f"{program}.c")
    named = {name: text for name, text in found.items() if name.startswith((with_them, without))}
    assert len(named) > 4
    for name, text in named.items():
        assert (words in text) == name.startswith(with_them), text


def test_a_row_of_a_matrix_counts_as_no_access(tmp_path):
    reads = " + ".join(f"a[i + {k // 9}][j + {k % 9}]" for k in range(81))
    (source := tmp_path / "wide.c").write_text(
        "void f(int n, float a[n][n], float b[n][n]) {\n"
        "#pragma omp target teams loop collapse(2)\n"
        f"for (int i = 0; i < n - 8; i++) for (int j = 0; j < n - 8; j++) b[i][j] = {reads}; }}"
    )
    assert "tiled map" in explanations(source)["f"]
