"""`codegen verify --against` and `codegen bench --against`."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from opsmith_codegen.cli import app

THEIRS = """\
import numpy as np
from beside import total

def right(x, axis):
    print("noise")
    if x.ndim > 4:
        raise NotImplementedError("<b>too many</b> axes")
    return total(x, axis)

def short(x, axis):
    y = right(x, axis)
    np.moveaxis(y, axis, 0)[64:] = 0
    return y

def never(x, axis):
    raise NotImplementedError

number = 3
"""
QUICK = ("--quick", "-j1")


def codegen(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def verify(function, *words, status=0):
    return codegen("verify", "cumsum", "--against", f"my kernels/theirs.py:{function}", *words, status=status)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("my kernels")
    folder.mkdir()
    (folder / "theirs.py").write_text(THEIRS, "utf-8-sig", newline="\r\n")
    (folder / "beside.py").write_text("def total(x, axis):\n    return x.astype(float).cumsum(axis)\n")


def test_a_pass_with_skips_in_each_report():
    words = ("--dtype", "float32,float16", "--rounding", "tf32", "--junit", "r.xml", "--html", "r.html")
    found = json.loads(verify("right", *QUICK, *words, "--json").stdout)
    totals = found["operators"]["cumsum"]
    assert (
        found["ok"]
        and totals["passed"] > 100
        and totals["skips"] == {"<b>too many</b> axes": totals["skipped"]}
    )
    assert found["against"]["rounding"] == ["tf32"]
    assert [case.get("name") for case in ElementTree.parse("r.xml").iter("testcase")] == [
        "float32",
        "float16",
    ]
    page = Path("r.html").read_text("utf-8")
    assert "TF32 matrix products" in page and "&lt;b&gt;too many" in page


@pytest.mark.slow
def test_a_failure_and_its_replay():
    output = verify("short", *QUICK, "--dtype", "float32", status=1).stdout
    assert "y (float32) from `short`: wrong in 1 of 65 elements" in output
    words = shlex.split(output.split("replay: codegen ")[1].splitlines()[0])
    assert "wrong in 1 of 65" in codegen(*words, "--html", "r.html", status=1).stdout
    assert "theirs.py:short" in Path("r.html").read_text("utf-8")
    assert "cumsum: pass" in codegen(*(word.replace(":short", ":right") for word in words)).stdout


@pytest.mark.slow
def test_shards_share_the_cases():
    def passed(*words):
        return json.loads(verify("right", *QUICK, *words, "--json").stdout)["operators"]["cumsum"]["passed"]

    assert passed("--shard", "1/2") + passed("--shard", "2/2") == passed()


@pytest.mark.slow
def test_a_run_that_verified_nothing_fails():
    output = verify("never", *QUICK, "--dtype", "float32", status=1).stdout
    assert "Cases skipped" in output and "nothing was verified" in output


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (None, "missing", "it has no `missing`, and defines right, short, never"),
        (None, "number", "expected `number` to be a function, got int"),
        (None, "", "expected FILE.py:FUNCTION"),
        ("def f(:\n", "f", "SyntaxError"),
        ("import no_such_library\n", "f", "No module named 'no_such_library'"),
        ("import os\nos.abort()\n", "f", "it crashed: Aborted"),
    ],
)
def test_what_cannot_be_loaded(text, name, message):
    if text:
        Path("my kernels/theirs.py").write_text(text)
    assert message in json.loads(verify(name, "--json", status=2).stdout)["error"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("verify cumsum --against nowhere.py:f", "there is no file nowhere.py"),
        ("verify cumsum sum --against a.py:f", "exactly one operator"),
        ("verify cumsum --dtype float16", "name one with --against"),
        ("verify cumsum --against a.py:f --oclgrind", "runs no kernel of ours"),
        ("bench --against a.py:f", "exactly one operator"),
        ("bench cumsum --against nowhere.py:f", "there is no file nowhere.py"),
    ],
)
def test_bad_usage(words, message):
    assert message in codegen(*words.split(), status=2).stderr


@pytest.mark.slow
def test_bench_times_both():
    against = ("bench", "cumsum", "--against", "my kernels/theirs.py:right")
    [result] = json.loads(codegen(*against, "--megabytes", "1", "--json").stdout)["results"]
    assert result["seconds"] > 0 and result["against_seconds"] > 0
    assert "theirs / ours" in codegen(*against, "x=float16[8,64]:transposed", "--html", "b.html").stdout
    assert "theirs / ours" in Path("b.html").read_text("utf-8")
    assert "does not take this call" in codegen(*against, "x=float32[2,2,2,2,2]", status=1).stderr
