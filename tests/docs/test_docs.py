"""The commands and code of the README and the tutorial run, in an empty folder, and links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from building import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# The last line of the paragraph before a block, and the block's language and text.
BLOCK = re.compile(r"^(.*)\n\n```(\w+)\n((?s:.*?))^(?=```$)", re.MULTILINE)
FILE_NAME = re.compile(r"`([\w/]+\.(?:yaml|py))`[^`]*:$")


def follow(page, folder, check=""):
    """Does what a page says. A block is saved if the sentence before it names a file, and else run.

    The lines of a `text` block must have been printed by the block before it. `check` ends each Python block.
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "OPSMITH_SUITE": "quick"}
    text, output = page.read_text("utf-8"), ""
    blocks = BLOCK.findall(text)
    assert 2 * len(blocks) == text.count("```")
    for sentence, language, code in blocks:
        if name := FILE_NAME.search(sentence):
            (folder / name[1]).parent.mkdir(exist_ok=True)
            (folder / name[1]).write_text(code, "utf-8")
        elif language == "text":
            assert set(code.splitlines()) <= set(output.splitlines()), output
        else:
            # `make try-install` covers the installation.
            shell = ["sh", "-ec", re.sub(r"(?m)^pip install .*", "", code)]
            command = {"sh": shell, "python": [sys.executable, "-c", code + check]}[language]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, code + done.stdout + done.stderr
            output = done.stdout


README_CHECK = """
exact = x.astype("float64")
norm = np.linalg.norm(exact, axis=-1, keepdims=True)
np.testing.assert_allclose(y, exact / norm, atol=1e-3)
np.testing.assert_allclose(dx, (1 - exact * exact.sum(-1, keepdims=True) / norm**2) / norm, atol=1e-3)
"""


@pytest.mark.slow
def test_the_readme(tmp_path):
    follow(ROOT / "README.md", tmp_path, README_CHECK)


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    follow(ROOT / "docs" / "tutorial.md", tmp_path)
    assert (tmp_path / "loss.npy").is_file()
    assert 'failures="0"' in (tmp_path / "verify.xml").read_text()


@pytest.mark.slow
def test_the_tutorial_on_attention(tmp_path):
    follow(ROOT / "docs" / "attention-tutorial.md", tmp_path)
    assert (tmp_path / "generated" / "sink_attention_grad" / "streamed1_stream.cl").is_file()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text("utf-8").partition("## Documentation")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []
