"""The commands and the code in the README, the tutorial and docs/python.md."""

import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
pytestmark = pytest.mark.usefixtures("on_path")


def blocks(page):
    """The language and text of each code block, after the name that it is to be saved as."""
    block = r"(?:Save this as\s+`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```"
    return re.findall(block, (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def edited(text, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    assert text.count(old) == 1, old
    return text.replace(old, new)


def without_times(line):
    """A profile's row has times and a rate, which differ from run to run."""
    is_row = re.search(r"\.c:\d+ in \w+: ", line)
    return re.sub(r"\d+\.\d\d+", "TIME", " ".join(line.split())) if is_row else line


def assert_shows(printed, shown):
    """Each run of lines between dots is printed. Profiles sort by time, so in any order."""
    actual = "".join(f"\n{without_times(line)}" for line in printed.splitlines()) + "\n"
    for run in shown.split("...\n"):
        wanted = "".join(f"\n{without_times(line)}" for line in run.splitlines()) + "\n"
        assert wanted in actual, printed


@pytest.fixture
def samples(cc):
    (cc.folder / "samples").symlink_to(ROOT / "samples")


@pytest.mark.skipif(not find_spec("matplotlib"), reason="matplotlib is not installed")
@pytest.mark.parametrize("where", ["no GPU", pytest.param("GPU", marks=pytest.mark.gpu)])
def test_the_tutorial(cc, where):
    env = {"CUDA_VISIBLE_DEVICES": ""} if where == "no GPU" else {}
    commands = 0
    for name, language, text in blocks("docs/tutorial.md"):
        if name:
            cc.write(name, text)
        elif language == "diff":
            cc.write("heat.c", edited((cc.folder / "heat.c").read_text(), text))
        else:
            assert language == "console"
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text):
                if where == "GPU" and "failed" not in command:
                    command = command.replace("OMP2PTX_DEVICE=sim", "OMP2PTX_DEVICE=cuda")
                    shown = shown.replace("profile on sim", "profile on cuda")
                printed = cc.execute("sh", "-c", f"exec 2>&1; {command}", env=env).check().stdout
                assert_shows(printed, shown)
                assert shown or not printed
                assert "one thread of the GPU" not in printed
                commands += 1
    assert commands >= 10
    assert (cc.folder / "heat.png").read_bytes().startswith(b"\x89PNG")


def test_the_readmes_commands(cc, samples):
    (listing,) = [text for _, language, text in blocks("README.md") if language == "sh"]
    example = next(text for _, language, text in blocks("README.md") if language == "c")
    assert example in (ROOT / "samples/vecadd.c").read_text()
    cc.write("Makefile", "VPATH = samples\nvecadd:\n")
    install, *commands = listing.splitlines()
    assert shlex.split(install, comments=True) == ["pip", "install", "."]  # see the wheel's test
    printed = [cc.execute("sh", "-c", command).check().stdout for command in commands]
    assert [text.endswith("\nok\n") for text in printed] == [True, True, False, False]
    assert "ran on the host" not in printed[1]
    cc.verify("vecadd")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(cc, samples, page, accelerator):
    examples = [text for _, language, text in blocks(page) if language == "python"]
    if accelerator != "cuda" or not find_spec("torch"):
        examples = [text for text in examples if "import torch" not in text]
    result = cc.run(sys.executable, accelerator, ["-c", "\n".join(examples)]).check()
    assert result.launches(accelerator) >= len(examples) > 0


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```|(?<!\[)`[^`\n]*`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
