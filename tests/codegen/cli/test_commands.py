"""`codegen new`, `show` and `run`, and what all commands have in common."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import opsmith_ops
from building import SPECS
from opsmith.backend.opencl.device import OpenCLDevice
from opsmith_codegen.cli import app
from opsmith_codegen.project.load import load_spec

COMMANDS = [command.callback.__name__ for command in app.registered_commands]

ROWS = """\
params: {scale: {type: float, default: 1}}
inputs: {x: N M}
outputs: {y: N M, file: N}
compute: |
  square[n, m] = x[n, m] ** 2
  file[n] = sum(square[n, m] for m in M)
  y[n, m] = x[n, m] * scale + file[n]
"""


def codegen(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*words, status=0):
    found = json.loads(codegen(*words, "--json", status=status).stdout, parse_constant=pytest.fail)
    assert found["ok"] is (status == 0)
    return found


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project():
    Path("specs").mkdir()
    Path("specs/rows.yaml").write_text(ROWS)
    codegen("build")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_plain_and_has_examples(command):
    text = codegen(command, "--help").stdout
    assert re.search(rf"Examples:\n +.*codegen {command}\b", text)
    assert text.isascii()
    assert "\x1b" not in text
    assert "--json" in text or command == "schema"


def test_the_version():
    assert re.fullmatch(r"opsmith \d+\.\d+\S*\n", codegen("--version").stdout)


def test_help_imports_nothing_slow():
    code = "import sys, opsmith_codegen.cli as c; c.app(['-h'], standalone_mode=False); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "typer" in modules
    assert not {"numpy", "pydantic", "pyopencl", "pytest", "jinja2", "matplotlib"} & set(modules)


def test_a_new_spec_builds_and_points_editors_to_the_schema():
    path = Path(report("new", "mine")["spec"])
    pointer = re.fullmatch(r"# yaml-language-server: \$schema=(\S+)", path.read_text().split("\n")[0])
    assert json.loads((path.parent / pointer[1]).read_text()) == json.loads(codegen("schema").stdout)
    assert report("build", "specs")["operators"] == ["mine"]
    path.write_text(path.read_text().replace("# gradient:", "gradient:"))
    assert report("build", "specs")["operators"] == ["mine", "mine_grad"]


@pytest.mark.parametrize("name", opsmith_ops.__all__)
@pytest.mark.slow
def test_any_operator_can_be_shown_and_copied(name):
    assert report("show", name)["stages"]
    codegen("new", "mine", "--from", name)
    copy, original = load_spec(Path("specs/mine.yaml")), getattr(opsmith_ops, name).folder / "spec.yaml"
    assert copy.name == "mine"
    assert copy.document.data["compute"] == load_spec(original).document.data["compute"]
    assert re.search(r"^# .*\ncompute:", copy.document.text, re.MULTILINE)


def test_a_copy_of_a_backward_spec_builds_without_its_forward():
    codegen("new", "mine", "--from", "layer_norm_backward")
    assert report("build", "specs")["operators"] == ["mine"]


def test_a_copy_of_a_named_spec_in_json():
    Path("specs").mkdir()
    spec = load_spec(SPECS / "bias_backward.yaml").document.data
    spec.pop("backward_of", None)
    Path("specs/a.json").write_text(json.dumps({"name": "first", **spec}, indent=2))
    codegen("build", "specs")
    codegen("new", "second", "--from", "first")
    assert report("build", "specs")["operators"] == ["first", "second"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("Rows", "already exists"),
        ("my-op", "cannot name"),
        ("../up", "cannot name"),
        ("class", "cannot name"),
        ("other --from row", "did you mean `rows`"),
    ],
)
def test_new_replaces_nothing(project, words, cause):
    assert cause in codegen("new", *words.split(), status=2).stderr
    assert [(path.name, path.read_text()) for path in Path("specs").iterdir()] == [("rows.yaml", ROWS)]


def test_show_gives_the_signature_and_each_stage(project):
    assert list(report("show")["operators"]) == ["rows"]
    text = codegen("show", "rows", "--device", "abacus").stdout
    assert text.startswith("rows(x, *, scale=1.0) -> y, file\n")
    assert re.search(r"stage1 \(schedules: row.*\) costs N\*M\n +file\[n\] = sum", text)
    assert "square[n, m] = x[n, m] ** 2" in text


@pytest.mark.usefixtures("through_opencl")
def test_show_gives_the_very_source_that_a_call_compiles(project, monkeypatch):
    words = ["rows", "x=float16[600,512]:transposed", "outputs=file"]
    (step,) = report("show", *words)["plan"]["steps"]
    assert step["source"] in codegen("show", *words).stdout
    compiled, program = [], OpenCLDevice.program
    monkeypatch.setattr(
        OpenCLDevice, "program", lambda self, source: compiled.append(source) or program(self, source)
    )
    assert report("run", *words)["schedules"] == [step["schedule"]]
    assert set(compiled) == {step["source"]}


def test_show_prints_a_derived_gradient_as_a_spec(project):
    Path("specs/rows.yaml").write_text(ROWS + "gradient: [x]\n")
    codegen("build", "specs")
    assert "codegen show rows_grad" in codegen("show", "rows").stdout
    assert Path("generated/rows_grad/spec.yaml").read_text() in codegen("show", "rows_grad").stdout


def test_run_on_files(project):
    x = np.float32([[1, 2], [3, 4]])
    np.save("input.npy", x)
    text = codegen("run", "rows", "x=input.npy", "scale=2", "--out", "new/result.npz").stdout
    assert re.match(r"rows: pass, [\d.]+ [mu]s, [\d.e-]+ GB/s on ", text)
    with np.load("new/result.npz") as saved:
        assert_array_equal(saved["file"], [5, 25])
        assert_array_equal(saved["y"], [[7, 9], [31, 33]])
    codegen("run", "rows", "x=new/result.npz:y", "outputs=file", "--out", "file.npy")
    assert_array_equal(np.load("file.npy"), [130, 2050])


def test_a_seed_decides_the_data(project):
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        codegen("run", "rows", "x=float32[2,2]", "outputs=file", "--seed", seed, "--out", f"{name}.npy")
    assert_allclose(np.load("a.npy"), np.load("b.npy"), rtol=0)
    assert (np.load("a.npy") != np.load("c.npy")).all()


def test_a_wrong_kernel_fails_and_its_results_are_saved(project):
    for kernel in Path("generated/rows").glob("*.cl"):
        kernel.write_text(re.sub(r" \+ (file\w*)", r" - \1", kernel.read_text()))
    np.save("x.npy", np.float32([[1, 2]]))
    found = report("run", "rows", "x=x.npy", "--out", "wrong.npz", status=1)
    assert (found["verdict"], found["seconds"], found["findings"][0]["wrong"]) == ("fail", None, 2)
    assert np.load("wrong.npz")["y"].tolist() == [[-4, -3]]

    # On zeros it gives the right result, but the probe knows better.
    np.save("x.npy", np.float32([[0, 0]]))
    assert "probe data" in codegen("run", "rows", "x=x.npy", status=1).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give one of"),
        ("rows", "x: expected"),
        ("rows x=int32[2,2]", "x: expected dtype"),
        ("rows x=float32[2,2] --out result.txt", "FILE.npz"),
        ("rows x=float32[2,2] --out result.npy", "outputs=y"),
        ("rows x=two.npz", "pick one of a, b"),
        ("rows x=float32[2,2] --device abacus", "abacus"),
        ("rows --miopen-log log", "give one of"),
        ("rows x=float32[2,2] --scale 2", "no option --scale"),
        ("rows x=float32[2, 2]", "leave out the spaces"),
        ("specs/rows.yaml", "operator's name"),
    ],
)
def test_run_names_a_mistake(project, words, cause):
    np.savez("two.npz", a=1, b=2)
    assert cause in codegen("run", *words.split(), status=2).stderr


def test_a_project_may_use_the_shipped_operators_too(project):
    assert Path(report("show", "layer_norm")["folder"]) == opsmith_ops.layer_norm.folder
    assert "no operator" in report("show", "layer_norm", "--package", "generated", status=2)["error"]


def test_a_project_is_found_from_its_subfolders(project, monkeypatch):
    monkeypatch.chdir("specs")
    assert list(report("show")["operators"]) == ["rows"]


def test_a_spec_that_is_not_built_is_remarked_on(project):
    assert not codegen("show", "rows").stderr
    Path("specs/rows.yaml").write_text(ROWS.replace("+", "-"))
    Path("specs/layer_norm.yaml").write_text(ROWS + "doc: mine")
    for name in "rows", "layer_norm":
        assert "run `codegen build specs/`" in codegen("show", name).stderr


def test_the_shipped_operators_do_not_stand_in_for_a_project():
    codegen("new", "mine")
    assert "codegen build" in codegen("verify", status=2).stderr


def test_build_reports_as_json(project):
    assert report("build", "specs", "--check")["changes"] == {}
    Path("generated/rows/reference.py").unlink()
    assert report("build", "specs", "--check", status=1)["changes"] == {"rows/reference.py": "missing"}
    Path("specs/rows.yaml").write_text(ROWS.replace("* scale", "* scael"))
    (mistake,) = report("build", "specs", status=2)["mistakes"]
    assert (mistake["line"], mistake["fix"]) == (7, "did you mean `scale`?")


def test_verify_reports_as_json(project):
    found = report("verify", "--quick", "--shard", "1/3", "-j", 1)["operators"]["rows"]
    assert found["passed"] > 0
    assert found["failures"] == []


def test_bench_and_tune_take_a_call_and_report_as_json(project):
    words = ["rows", "x=float32[2,3]", "outputs=y"]
    (timed,) = report("bench", *words)["results"]
    assert (timed["bytes"], list(timed["outputs"]), timed["inputs"]["x"]["shape"]) == (48, ["y"], [2, 3])
    assert "x=float32[2,3]" in report("tune", *words, "--budget", 0.01)["problem"]
    assert "leave out" in codegen("bench", *words, "--layouts", status=2).stderr
    assert "x: expected dtype" in codegen("bench", "rows", "x=int32[2,3]", status=2).stderr


def test_devices_reports_as_json():
    assert sum(device["in_use"] for device in report("devices")["devices"]) == 1
