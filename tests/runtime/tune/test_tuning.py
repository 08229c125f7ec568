"""The tuner's search, and how calls use its winners. Times are made up, so nothing is left to chance."""

import itertools
import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from arranging import assert_matches, normal
from building import build_package, import_package
from opsmith import ArgumentError, DeviceError, VerificationError, to_device
from opsmith.backend.devices import current_device
from opsmith.backend.opencl.device import OpenCLDevice
from opsmith.core import environment
from opsmith.execute.call import describe, make_call
from opsmith.plan import Plan, Policy
from opsmith.tune import search
from opsmith.tune.stopwatch import Stopwatch
from opsmith_codegen.cli import app
from opsmith_ops import layer_norm_backward

SPEC = """
    params:
      by: {type: float, default: 1}
    inputs: {x: N}
    outputs: {y: N}
    compute: y[n] = x[n] * by * 3.25
"""
X = normal(50)


@pytest.fixture
def op(tmp_path, monkeypatch):
    for name in ("OPSMITH_TUNING", "OPSMITH_VERIFY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(environment, "LOOK_EVERY_SECONDS", 0)
    build_package(SPEC, tmp_path)
    return import_package(tmp_path / "ops").op


@pytest.fixture
def general_wins(monkeypatch):
    """The only rival of the default is the general schedule. It really runs, and is twice as fast."""

    def time(self, plan, best_seconds=None):
        plan.run(self._copies[-1])
        return 1e-3 if plan.steps[0].choice.schedule == "general" else 2e-3

    monkeypatch.setattr(Stopwatch, "time", time)
    monkeypatch.setattr(search.Search, "_around", lambda self, centre: iter(()))
    monkeypatch.setattr(search.Search, "_policies", lambda self: [Policy(schedule="general")])


@pytest.fixture
def schedule_of(monkeypatch):
    """`schedule_of(op, x)` makes a call, checks its result, and tells which schedule gave it."""
    plans, launch = [], Plan.launch
    monkeypatch.setattr(Plan, "launch", lambda plan, tensors: plans.append(plan) or launch(plan, tensors))

    def call(op, x, by=1):
        assert_matches(op(x, by=by), np.asarray(x) * 3.25 * by)
        return plans[-1].steps[0].choice.schedule

    return call


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def tuning_file(op):
    return op.folder.parent / "tuning.json"


def test_later_calls_use_the_winner_even_in_a_copy_of_the_package(op, general_wins, schedule_of, tmp_path):
    x = to_device(X)
    assert [schedule_of(op, x) for _ in range(2)] == ["map", "map"]
    seen = []
    tuning = op.tune(X, budget=600, progress=seen.append)
    assert (tuning.speedup, tuning.path, tuning.trials) == (2, str(tuning_file(op)), tuple(seen))
    assert "general" in tuning.best.plan and "2.00 times" in str(tuning)
    assert schedule_of(op, x) == schedule_of(op, X, by=0.5) == "general"
    assert "general" in op.verify(X).plan
    assert schedule_of(op, X[:49]) == schedule_of(op, normal(100)[::2]) == "map"
    assert (
        schedule_of(import_package(shutil.copytree(op.folder.parent, tmp_path / "copy")).op, X) == "general"
    )
    tuning_file(op).unlink()
    assert schedule_of(op, x) == "map"


def test_the_variable_moves_the_file(op, general_wins, schedule_of, tmp_path, monkeypatch):
    x = to_device(X)
    monkeypatch.setenv("OPSMITH_TUNING", str(tmp_path / "new" / "mine.json"))
    op.tune(x, budget=600)
    assert (tmp_path / "new" / "mine.json").exists() and not tuning_file(op).exists()
    assert schedule_of(op, x) == "general"
    monkeypatch.delenv("OPSMITH_TUNING")
    assert schedule_of(op, x) == "map"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"schedule"', '"unheard_of": 1, "schedule"', "not choices"),
        ('"stages": [', '"stages": [7, ', "not choices"),
        ('"schedule"', '"team": 0, "schedule"', 'impossible setting "team": 0'),
        ('"schedule"', '"steps": 1000000000, "schedule"', 'impossible setting "steps"'),
        ('"schedule"', '"steps": "2", "schedule"', 'impossible setting "steps"'),
        ('"schedule"', '"fold": 2, "schedule"', "not legal"),
        ('"general"', '"row"', "not legal"),
        ('"stage1"', '"stage2"', "not legal"),
        ('"target": "', '"target": "t', "another kind of device"),
        ('"source": "spec ', '"source": "spec 0', "the spec have changed"),
    ],
)
def test_an_entry_that_cannot_be_used_is_reported_once(op, general_wins, schedule_of, old, new, cause):
    op.tune(X, budget=600)
    edit(tuning_file(op), old, new)
    with pytest.warns(RuntimeWarning, match=f"tuning.json: the entry for op .*{cause}") as caught:
        assert schedule_of(op, X) == schedule_of(op, to_device(X)) == "map"
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_an_entry_of_another_device_is_passed_over_in_silence(op, general_wins, schedule_of):
    op.tune(X, budget=600)
    edit(tuning_file(op), '"device": "', '"device": "another ')
    assert schedule_of(op, X) == "map"


def test_an_entry_outlasts_all_but_a_change_to_the_statements(op, general_wins, schedule_of, tmp_path):
    op.tune(X, budget=600)
    edit(op.folder / "stage1_general.cl", "// The general", "// A remark.\n// The general")
    assert schedule_of(op, X) == "general"
    build_package(SPEC + "    doc: Scales x.\n", tmp_path)
    assert schedule_of(import_package(tmp_path / "ops").op, X) == "general"
    build_package(SPEC.replace("by * 3.25", "3.25 * by"), tmp_path)
    with pytest.warns(RuntimeWarning, match="the spec have changed"):
        assert schedule_of(import_package(tmp_path / "ops").op, X) == "map"


def test_a_build_keeps_the_file_and_its_winners(op, general_wins, schedule_of, tmp_path):
    op.tune(X, budget=600)
    (tmp_path / "other.yaml").write_text("{inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = -x[n]'}")
    for options in [], ["--check"]:
        result = CliRunner().invoke(app, ["build", str(tmp_path), "--out", str(op.folder.parent), *options])
        assert result.exit_code == 0, result.output
    assert schedule_of(op, X) == "general"


def test_a_spent_budget_tries_nothing_new_and_keeps_an_earlier_winner(op, general_wins, schedule_of):
    tuning = op.tune(X, budget=1e-9)
    assert len(tuning.trials) == 1 and "the default stays" in str(tuning)
    op.tune(X, budget=600)
    assert op.tune(X, budget=1e-9).speedup == 2
    assert len(json.loads(tuning_file(op).read_text())["entries"]) == 1


@pytest.mark.parametrize(("text", "reason"), [("1.0001f", "wrong"), ("undeclared", "undeclared")])
def test_a_bad_candidate_is_skipped_and_reported(op, general_wins, schedule_of, monkeypatch, text, reason):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    edit(op.folder / "stage1_general.cl", "(y_result, y_)", f"(y_result, y_ * {text})")
    tuning = op.tune(X, budget=600)
    (skipped,) = tuning.skipped
    assert "general" in skipped.plan and reason in skipped.fault and reason in str(tuning)
    assert schedule_of(op, X) == "map"


@pytest.mark.usefixtures("through_opencl")
def test_a_candidate_that_does_not_launch_is_skipped(op, general_wins, monkeypatch):
    launch = OpenCLDevice.launch

    def refuse_general(device, kernel, *args):
        if "general" in kernel.function_name:
            raise DeviceError("out of resources")
        launch(device, kernel, *args)

    monkeypatch.setattr(OpenCLDevice, "launch", refuse_general)
    assert [trial.fault for trial in op.tune(X, budget=600).skipped] == ["out of resources"]


def test_a_wrong_default_is_an_error(op):
    edit(op.folder / "stage1.cl", "3.25", "4.25")
    with pytest.raises(VerificationError):
        op.tune(X)
    assert not tuning_file(op).exists()


@pytest.mark.parametrize("place", [np.array, to_device], ids=["host", "device"])
def test_real_timing_changes_no_argument(op, place):
    x = place(X)
    assert op.tune(x, out=x, budget=1e-9).default.seconds > 0
    assert_array_equal(x, X)


@pytest.mark.parametrize("text", ['{"format": 1, "entr', '{"format": 2, "winners": {}}'])
def test_an_unusable_file_stops_tuning_and_warns_calls_once(op, schedule_of, text):
    tuning_file(op).write_text(text)
    with pytest.raises(ArgumentError, match=r"tuning\.json"):
        op.tune(X, progress=lambda trial: pytest.fail("the search began"))
    with pytest.warns(RuntimeWarning, match=r"tuning\.json") as caught:
        assert schedule_of(op, X) == schedule_of(op, X[1:]) == "map"
    assert len(caught) == 1 and tuning_file(op).read_text() == text


@pytest.mark.parametrize("option", [{"budget": 0}, {"budget": np.nan}, {"budget": "5"}, {"progress": 1}])
def test_bad_options_are_named(op, option):
    with pytest.raises(ArgumentError, match=next(iter(option))):
        op.tune(X, **option)


def test_options_give_way_to_params_of_their_name(make_operator, monkeypatch, tmp_path):
    monkeypatch.setenv("OPSMITH_TUNING", str(tmp_path))
    op = make_operator(SPEC.replace("by", "budget"))
    assert len(op.tune(X, budget=-1, budget_=1e-9).trials) == 1


def backward_search():
    x, row = normal(1024, 512), normal(1024)
    op = layer_norm_backward
    call = make_call(op.signature, {"dy": x, "x": x, "mean": row, "rstd": row}, {}, None, None)
    default = op.plan(describe(op.signature, call), current_device(), Policy(target="cpu"))
    return default, search.Search(op, default, 1.0)


def test_the_search_offers_other_stages_and_each_plan_once():
    default, found = backward_search()
    plans = [candidate.plan for candidate in found]
    descriptions = [plan.describe() for plan in (default, *plans)]
    assert len(set(descriptions)) == len(descriptions)
    assert {any(step.stage.replaces for step in plan.steps) for plan in plans} == {False, True}
    for plan in plans:
        again = layer_norm_backward.plan(plan.problem, plan.device, Policy(choices=plan.choices))
        assert [step.source for step in again.steps] == [step.source for step in plan.steps]


def test_the_search_follows_gains_for_several_moves():
    default, found = backward_search()
    first = default.steps[0]

    def seconds(plan):
        choice = plan.steps[0].choice
        same = (plan.steps[0].stage, choice.schedule) == (first.stage, first.choice.schedule)
        return max(choice.steps / first.choice.steps, 1 / 8) if same else 2.0

    for candidate in itertools.islice(found, 60):
        found.record(candidate, seconds(candidate.plan))
    assert seconds(found.finalists(1)[0]) == found.best_seconds < 1 / 4


def test_the_command(op, general_wins, schedule_of):
    def run(*words):
        return CliRunner().invoke(app, ["tune", "--package", str(op.folder.parent), *words])

    result = run("op", "x=float32[50]", "by=2", "--budget", "600")
    assert result.exit_code == 0 and "2.00 times as fast" in result.stdout and "map" in result.stderr
    assert schedule_of(op, X) == "general"
    for words, cause in [
        (["po"], "no operator"),
        (["op", "x=float32[5,5]"], "shape"),
        (["op", "x=int32[5]"], "dtype"),
        (["op", "x=float32[5]", "--budget", "0"], "budget"),
    ]:
        result = run(*words)
        assert result.exit_code == 2 and cause in result.stderr, result.output
    edit(op.folder / "stage1.cl", "3.25", "4.25")
    assert run("op", "x=float32[50]").exit_code == 1
