"""Command lines as shells, scripts and hooks give them."""

import importlib
import json
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

import opsmith_ops
from opsmith.core.errors import ArgumentError
from opsmith_codegen.cli import app
from opsmith_codegen.cli.arguments import parse, parse_problem, problem_of_call

SOFTMAX = opsmith_ops.softmax.signature
COMMANDS = [command.callback.__name__ for command in app.registered_commands]
COPY = "inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = x[n]\n"
KEYS = ["model.norm.weight", "a/b/0", "w:0", "a b", "é=1", "", "a.npy", "b.npz", "c.npz:d", "transposed"]
KEYS += ["w:0:transposed", "x[0]", "h-1", "[1]:packed", "a\nb", "../up"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(*words, status=0):
    result = CliRunner().invoke(app, list(words))
    assert result.exit_code == status, result.output
    found = json.loads(result.stdout)
    assert found["ok"] is (status == 0)
    return found


@pytest.mark.parametrize("path", ["w.npz", "old.npz:1/w.npz"])
def test_every_key_of_an_archive_can_be_picked(path):
    Path(path).parent.mkdir(exist_ok=True)
    arrays = {key: np.arange(6.0).reshape(2, 3) + nth for nth, key in enumerate(KEYS)}
    np.savez_compressed(path, **arrays)
    for key, array in arrays.items():
        assert_array_equal(parse(SOFTMAX, [f"x={path}:{key}"])["x"], array)
        if key != "w:0":  # With the layout after it, that is another key.
            turned = parse(SOFTMAX, [f"x={path}:{key}:transposed"])["x"]
            assert_array_equal(turned, array)
            assert turned.flags.f_contiguous


def test_an_archive_takes_a_layout_without_a_key():
    np.savez("one.npz", w=np.ones((2, 3)))
    assert parse(SOFTMAX, ["x=one.npz:transposed"])["x"].strides == (8, 16)
    with pytest.raises(ArgumentError, match=r"expected the layout .* got 'nhwc'"):
        parse(SOFTMAX, ["x=one.npz:w:nhwc"])


def test_a_missing_key_gets_the_nearest_of_many():
    np.savez("w.npz", **{f"layers.{nth}.bias": 0 for nth in range(300)}, **{"norm.weight": 0})
    with pytest.raises(ArgumentError, match=r"no norm\.wieght; pick one of norm\.weight, .* and 293 more"):
        parse(SOFTMAX, ["x=w.npz:norm.wieght"])


@pytest.mark.parametrize(
    "line",
    [
        "x=float32[3,4]",
        "x=bfloat16[2,3,4,5]:channels_last axis=1",
        "x=float16[3,4]:transposed y=float32[3,4]:transposed",
        "x=c.npy",
        "x=fortran.npy",
        "x=fortran.npy:packed",
        "x=all.npz:big.endian",
        "x=all.npz:b16:transposed",
    ],
)
def test_shapes_alone_give_the_problem_that_data_gives(line):
    x = np.ones((2, 3, 4), np.float32)
    np.save("c.npy", x), np.save("fortran.npy", x.T)
    np.savez("all.npz", **{"big.endian": x.astype(">f8"), "b16": x.astype(ml_dtypes.bfloat16)})
    assert parse_problem(SOFTMAX, line.split()) == problem_of_call(SOFTMAX, parse(SOFTMAX, line.split()))


def test_show_needs_no_memory_and_reads_no_data():
    with open("header.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (300_000, 300_000)}
        np.lib.format.write_array_header_1_0(file, header)
    report("show", "softmax", "x=float32[2,2]", "--json")  # The imports take memory.
    tracemalloc.start()
    for x in ("float32[300000,300000]", "header.npy"):
        plan = report("show", "softmax", f"x={x}", "y=float16[300000,300000]", "--json")["plan"]
        assert plan["inputs"]["x"]["shape"] == plan["outputs"]["y"]["shape"] == [300_000, 300_000]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 << 20


def write(**specs):
    for path, text in specs.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)


def built(package="generated"):
    return sorted(path.parent.name for path in Path(package).glob("*/spec.yaml"))


@pytest.mark.parametrize(
    ("paths", "operators"),
    [
        ("specs/a.yaml specs/b.yaml", "a b"),
        ("specs/a.yaml ./specs/../specs/a.yaml", "a"),
        ("more specs/a.yaml more/d.yaml", "a d"),
        ("more more", "d"),
        ("more specs/README.md specs/empty", "d"),
    ],
)
def test_several_paths_are_built_and_the_other_operators_stay(paths, operators):
    write(**{f"{name}.yaml": COPY for name in ("specs/a", "specs/b", "specs/c", "more/d")})
    write(**{"specs/README.md": "# Specs", "specs/empty/notes.txt": ""})
    report("build", "specs", "--json")
    assert report("build", *paths.split(), "--json")["operators"] == operators.split()
    assert built() == sorted({"a", "b", "c", *operators.split()})
    assert not report("build", *paths.split(), "--check", "--json")["changes"]
    report("build", "specs", "--json")
    assert built() == ["a", "b", "c"]


def test_specs_of_two_projects_go_to_their_own_packages():
    write(**{"one/specs/a.yaml": COPY, "two/specs/a.yaml": COPY, "two/specs/b.yaml": COPY})
    paths = ["one/specs/a.yaml", "two/specs/a.yaml", "two/specs/b.yaml"]
    assert len(report("build", *paths, "--json")["builds"]) == 2
    assert (built("one/generated"), built("two/generated")) == (["a"], ["a", "b"])
    assert "already the name" in report("build", *paths, "--out", "ops", "--json", status=2)["error"]


def test_a_mistake_in_any_of_several_paths_writes_nothing():
    write(**{"specs/a.yaml": COPY, "specs/b.yaml": "inputs: {}"})
    assert report("build", "specs/a.yaml", "specs/b.yaml", "--json", status=2)["mistakes"]
    assert "no such file" in report("build", "specs/a.yaml", "spces", "--json", status=2)["error"]
    assert not Path("generated").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_misspelt_option_gives_json(command):
    for words in (["--json", "--pakage", "ops"], ["--pakage=ops", "--json"]):
        assert report(command, *words, status=2)["error"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("biuld --json", "biuld"),
        ("--json build", "--json"),
        ("new --json", "NAME"),
        ("run --json", "give one of"),
        ("run softmax --json --seed -1", "--seed"),
        ("run softmax --json --seed", "--seed"),
        ("show --json=true", "--json"),
        ("devices more --json", "more"),
        ("verify --json --shard 3", "--shard"),
        ("verify --json --quick --deep", "--quick"),
        ("bench --json --dtype half", "half"),
    ],
)
def test_other_errors_of_usage_give_json(line, cause):
    assert cause in report(*line.split(), status=2)["error"]


def test_a_fault_of_ours_gives_json_too(monkeypatch):
    show = importlib.import_module("opsmith_codegen.cli.show")
    monkeypatch.setattr(show, "_operator_data", lambda op: 1 / 0)
    assert "ZeroDivisionError" in report("show", "softmax", "--json", status=1)["error"]


def test_without_the_option_there_is_no_json():
    for words in (["show", "--pakage"], ["devices", "--", "--json"]):
        result = CliRunner().invoke(app, words)
        assert (result.exit_code, result.stdout) == (2, "")
