"""Records of calls, the warm-up, and `codegen warm`."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import opsmith
import opsmith_ops
from building import FORMATS, build_operator
from opsmith.backend.devices import current_device
from opsmith.execute import records
from opsmith.plan import Policy
from opsmith.tune import entries, store
from opsmith.verify import probe
from opsmith.warm import warming, workers
from opsmith_codegen.cli import app

SPEC = """
    params: {by: {type: float, default: 2}}
    inputs: {x: N C}
    outputs: {y: N C}
    gradient: [x]
    compute: y[n, c] = by * x[n, c] * x[n, c]
"""
X = np.ones((5, 8), np.float32)
SAMPLE = FORMATS / "calls-1.jsonl"

CALLS = """
    import numpy as np
    import opsmith
    from ops import op

    x = opsmith.to_device(np.ones((5, 8), np.float32))
    assert op(x).numpy().sum() == 80
    assert op.gradient(x, dy=x).numpy().sum() == 160
    op(x, out=x)

    # Lengths that are seen to vary, and then one that is declared to.
    wide = opsmith.to_device(np.ones((256, 1100), np.float32))
    for length in range(1030, 1034):
        op(wide[:, :length])
    op.vary("C")(np.ones((300, 1000), np.float16))
"""
WITHOUT_WORK = """
    from opsmith.backend.opencl import binaries
    from opsmith.verify import probe

    binaries._build = probe.probe = None
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPSMITH_VERIFY", "first")


@pytest.fixture
def cold(tmp_path, monkeypatch):
    """An operator whose programs and verdicts no cache has."""
    op = build_operator(SPEC, tmp_path)
    for path in (tmp_path / "ops").glob("*/stage1.cl"):
        path.write_text(f"{path.read_text()}// {os.urandom(8).hex()}\n")
    return op


def python(*parts, **variables):
    with open("script.py", "w") as script:
        script.write("".join(map(textwrap.dedent, parts)))
    done = subprocess.run(
        [sys.executable, "script.py"], env=os.environ | variables, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def codegen(*words, status=0):
    result = CliRunner().invoke(app, ["warm", *map(str, words), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    found = json.loads(result.stdout)
    assert found["ok"] is (status == 0)
    return found


def lines():
    with open("calls.jsonl") as file:
        return [json.loads(line) for line in file]


@pytest.mark.slow
def test_after_a_warm_up_a_new_process_compiles_and_probes_nothing(cold, tmp_path):
    assert python(CALLS, OPSMITH_RECORD="calls.jsonl", OPSMITH_CACHE=str(tmp_path / "other")) == (0, "")
    assert python(WITHOUT_WORK, CALLS)[0]

    # The script has no guard for `__main__`, and its own process may neither compile nor probe.
    warm = """
        import opsmith
        print("started")
        print({(each.verdict, each.cached) for each in opsmith.warm_up("calls.jsonl", jobs=2)})
    """
    assert python(WITHOUT_WORK, warm) == (0, "started\n{('pass', False)}\n")
    assert python(WITHOUT_WORK, CALLS) == (0, "")
    assert {each["cached"] for each in codegen("calls.jsonl")["results"]} == {True}


def test_a_declared_length_is_warmed_up_for_its_range(cold, monkeypatch):
    opsmith.warm_up([partial(cold.vary("C"), np.empty((300, 1000), np.float32))])
    monkeypatch.setattr(probe, "probe", None)
    assert cold(np.ones((300, 1000), np.float32)).sum() == 600_000


def test_a_failing_probe_is_reported_after_the_rest_is_done(cold):
    path = cold.folder / "stage1.cl"
    path.write_text(path.read_text().replace("by_ARG * x_", "by_ARG * fabs(x_)"))
    seen = []
    with pytest.raises(opsmith.VerificationError, match=r"fail: op x=float32(?s:.*)y\[n, c\] = by"):
        calls = [partial(cold, X), partial(cold, X[:3]), partial(cold.gradient, X, dy=X)]
        opsmith.warm_up(calls, 2, lambda result, done, total: seen.append((result.verdict, done, total)))
    assert sorted(verdict for verdict, _, _ in seen) == ["fail", "pass"]
    assert [counts for _, *counts in seen] == [[1, 2], [2, 2]]

    found = codegen("op", "x=float32[5,8]", "--package", "ops", status=1)
    assert found["results"][0]["verdict"] == "fail" and "wrong in" in found["results"][0]["message"]
    path.write_text("no C")
    assert codegen("op", "x=float32[5,8]", "--package", "ops", status=2)["results"][0]["verdict"] == "error"


def test_a_worker_that_dies_fails_only_its_task():
    with workers.Workers() as pool:
        with pytest.raises(opsmith.DeviceError, match="ended with status 7"):
            pool.run(os._exit, 7)
        pool.run(print, "drivers print too")


def test_a_tuned_call_gets_its_tuned_plan(cold, monkeypatch):
    ((_, problem, _),) = warming._described([partial(cold, X)])
    tuned = cold.plan(problem, current_device(), Policy(schedule="general"))
    monkeypatch.setenv("OPSMITH_TUNING", "tuning.json")
    store.save("tuning.json", entries.entry_of(cold, tuned, 1, 2))
    opsmith.warm_up([partial(cold, X)])
    assert probe.stored_verdict(cold, tuned)
    assert not probe.stored_verdict(cold, cold.plan(problem, current_device()))


@pytest.mark.parametrize(("gibibytes", "jobs", "count"), [(80, 64, 8), (12, 64, 3), (80, 2, 2), (2, 64, 0)])
def test_a_gpu_gets_few_workers(gibibytes, jobs, count):
    gpu = SimpleNamespace(is_cpu=False, memory_bytes=gibibytes << 30)
    assert warming._worker_count(gpu, jobs, 100) == count


def test_a_cache_that_cannot_be_written_is_warned_of(cold, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path / "file"))
    with pytest.warns(RuntimeWarning, match="serves no other process"):
        assert opsmith.warm_up([partial(cold, X)])[0].verdict == "pass"


def test_a_record_has_each_kind_of_call_once_even_if_it_was_made_before(make_operator):
    op, x = make_operator(SPEC), opsmith.to_device(X)
    op(x, by=np.inf)
    for _ in range(2):
        with opsmith.record("calls.jsonl"):
            for by in (np.inf, 3):
                op(x, by=by)
            op(x[1:])
    op(x[2:])
    head, *calls = lines()
    assert head == {"format": records.FORMAT} and "OPSMITH_RECORD" not in os.environ
    assert [(call["params"], call["inputs"]["x"].get("offset")) for call in calls] == [
        ({"by": "inf"}, None),
        ({"by": 2.0}, 8),
    ]
    assert [problem.sizes.values["by"] for _, problem, _ in records.load("calls.jsonl")] == [np.inf, 2]


def test_a_record_covers_pytorch_and_its_gradients(make_operator):
    import torch

    from opsmith.torch import wrap

    with opsmith.record("calls.jsonl"):
        wrap(make_operator(SPEC, "recorded"))(torch.ones(5, 8, requires_grad=True)).sum().backward()
    assert [call["operator"] for call in lines()[1:]] == ["recorded", "recorded_grad"]


def test_the_stored_sample_finds_its_operators_by_the_packages_name():
    (norm, first, varied), (pool, second, _), (_, third, _) = records.load(shutil.copy(SAMPLE, "."))
    assert (norm.folder, pool.folder) == (opsmith_ops.layer_norm.folder, opsmith_ops.max_pool.folder)
    assert first.outputs == ("y",) and first.views["x"].steps == (128, 1) and first.views["x"].offset == 64
    assert second.sizes.values["kernel_size"] == (2, 3) and third.aliased and varied == {"O": 8}
    assert {each["verdict"] for each in codegen(SAMPLE.name, "-j", 1)["results"]} == {"pass"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('{"format": 1}', "[]", ":1: this is no record of calls"),
        ('{"format": 1}', '{"format": 99}', "format 99, which is newer"),
        ('"operator":"max_pool"', '"operator":', ":3: this call is damaged"),
        ('"offset":64', '"offset":"64"', r":2: this call is damaged \(inputs.x.offset"),
        ('"offset":64', '"offset":-64', ":2: x: no buffer holds"),
        ('"strides":[128,1]', '"strides":[1]', ":2: x: expected a stride for each length"),
        ('"float16"', '"half"', ":2: x: expected the dtype"),
        ('"max_pool"', '"../max_pool"', ":3: there is no operator"),
        ('"opsmith_ops"', '"missing.ops"', ":2: there is no operator 'layer_norm'"),
        ('{"O":8}', '{"Z":8}', ":2: vary: layer_norm has no dim"),
        ('{"O":8}', '{"O":0}', ":2: vary: expected a positive multiple"),
        ('"kernel_size"', '"window"', ":3: window: max_pool has no such argument"),
    ],
)
def test_a_damaged_record_is_refused(tmp_path, old, new, message):
    assert old in SAMPLE.read_text()
    (tmp_path / "calls.jsonl").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(opsmith.ArgumentError, match=message):
        opsmith.warm_up("calls.jsonl")
    assert "calls.jsonl" in codegen("calls.jsonl", status=2)["error"]


def test_another_kind_of_file_is_not_written_to(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(opsmith.ArgumentError, match="no record of calls"), opsmith.record("notes.txt"):
        pass
    assert (tmp_path / "notes.txt").read_text() == "mine" and "OPSMITH_RECORD" not in os.environ


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.jsonl",), "cannot be read"),
        ((3,), "calls: expected a file"),
        (([opsmith_ops.softmax],), "calls: expected a file"),
        (([partial(opsmith_ops.softmax)],), "x: expected an array"),
        (([], 0), "jobs: expected a positive integer"),
        (([], 1, "bar"), "progress: expected a function"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(opsmith.ArgumentError, match=message):
        opsmith.warm_up(*arguments)
