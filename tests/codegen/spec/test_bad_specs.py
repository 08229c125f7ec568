"""Each file in `bad_specs/` ends with the message that it must get, on lines that start with `#>`."""

import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from opsmith_codegen.cli import app
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import SpecError

FOLDER = Path(__file__).with_name("bad_specs")
NAMES = sorted(path.name for path in FOLDER.iterdir())


def expected_message(name):
    return "\n".join(re.findall(r"^#> (.*)", (FOLDER / name).read_text("utf-8"), re.MULTILINE))


@pytest.mark.parametrize("name", NAMES)
def test_a_mistake_gets_its_line_a_caret_and_a_fix(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    with pytest.raises(SpecError) as caught:
        load_spec(Path(name))
    assert str(caught.value) == expected_message(name)
    assert all(found.line and found.text and found.fix for found in caught.value.diagnostics)


def test_one_run_reports_all_files_and_writes_nothing(tmp_path, monkeypatch):
    specs = shutil.copytree(FOLDER, tmp_path / "specs")
    (specs / "good.yaml").write_text("inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = x[n]")
    monkeypatch.chdir(specs)
    result = CliRunner().invoke(app, ["build", "."])
    assert result.exit_code == 2
    assert result.stderr == "".join(expected_message(name) + "\n" for name in NAMES)
    assert list(tmp_path.iterdir()) == [specs]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"doc: a\ninputs: caf\xe9", "op.yaml:2: the file is not UTF-8 or UTF-16"),
        (b"doc: a\ninputs: \x00", "op.yaml:2: character 0x0000 is not allowed"),
        (b"", "op.yaml:1: the spec is empty"),
    ],
)
def test_a_file_that_is_not_text_is_refused(tmp_path, content, message):
    (tmp_path / "op.yaml").write_bytes(content)
    with pytest.raises(SpecError, match=message):
        load_spec(tmp_path / "op.yaml")
