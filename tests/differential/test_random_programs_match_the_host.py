"""A short run of `campaign.py`."""

from tests.differential import campaign


def test_programs_print_what_the_host_compilers_do(accelerator):
    assert campaign.mismatches(range(24), accelerator) == {}


def test_the_host_fallback_does_too():
    assert campaign.mismatches(range(24, 32), "host") == {}


def test_a_difference_is_laid_to_its_seed(monkeypatch):
    text = '#include <stdio.h>\nint main(void) {\nputs("0 same");\n#ifdef _OPENMP\nputs("1 x 1");\n'
    monkeypatch.setattr(campaign, "source", lambda _: text + '#else\nputs("1 x 2");\n#endif\n}')
    assert campaign.mismatches(range(2), "host") == {1: "differs in x"}
