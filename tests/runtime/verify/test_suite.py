"""The generated suites and `codegen verify`: what they cover, what they catch, and what they say."""

import math
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import opsmith_ops
from building import build_operator
from opsmith.verify.cases import Case, decode
from opsmith.verify.resize import sources
from opsmith.verify.suite import LENGTHS, Suite
from opsmith_codegen.cli import app
from opsmith_codegen.project.build import build

ATTENDING = """
inputs: {q: L E, k: S E}
outputs: {y: L E}
gradient: [q]
compute: |
  score[l, s] = sum(q[l, e] * k[s, e] for e in E)
  top[l] = max(score[l, s] for s in S)
  y[l, e] = sum(exp(score[l, s] - top[l]) * k[s, e] for s in S)
"""
DOUBLED = """
    inputs: {x: N C}
    outputs: {y: N C}
    compute: y[n, c] = 2 * x[n, c]
"""
EXAMPLE = """
    examples:
      - {inputs: {x: [[1, 0.1]]}, outputs: {y: [[2, 0.2]]}}
      - {inputs: {x: [[1, 0.1]]}, outputs: {y: [[2, 0.200002]]}}
"""
STORE = "PUT(y_result, y_);"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def codegen(*arguments):
    command = [str(Path(sys.executable).with_name("codegen")), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def package_of(tmp_path, text, name="op", folder="ops"):
    (tmp_path / f"{name}.yaml").write_text(textwrap.dedent(text))
    build(tmp_path / f"{name}.yaml", tmp_path / folder)
    return tmp_path / folder


@pytest.fixture(scope="module")
def planned():
    """The anchors of a shipped operator's default suite, with their plans. Nothing is compiled."""
    suite = Suite(opsmith_ops.layer_norm, "default", seed=0)
    anchors = [anchor for part in suite.parts if part.kernels for anchor in suite.anchors(part)]
    return suite, [(anchor, anchor.plan(suite.op, suite.device)) for anchor in anchors]


def test_a_default_suite_also_has_programs_whose_sizes_vary(planned):
    suite, _ = planned
    plans = [anchor.plan(suite.op, suite.device) for anchor in suite.anchors(LENGTHS)]
    assert len(plans) == 8 and all(plan.recipe and plan.steps[0].choice.literal for plan in plans)
    assert len({plan.steps[0].choice.schedule for plan in plans}) > 2


def test_a_default_suite_covers_the_spec_with_about_thirty_programs(planned):
    suite, anchors = planned

    def seen(trait):
        return {trait(case, plan) for case, plan in anchors}

    assert 28 <= len(seen(lambda case, plan: sources(plan))) <= 38
    assert seen(lambda case, plan: (plan.steps[0].choice.schedule, plan.steps[0].choice.target)) == {
        (schedule, target)
        for schedule in suite.op.definition.stages[0].schedules
        for target in ("cpu", "gpu")
    }
    assert seen(lambda case, plan: len(case.knobs["O"])) == set(range(7))
    assert seen(lambda case, plan: len(case.knobs["I"])) == set(range(1, 7))
    assert seen(lambda case, plan: case.tensors["x"][0]) >= {"f16", "bf16", "f32"}
    assert len(seen(lambda case, plan: plan.problem.inputs)) == 4
    assert len(seen(lambda case, plan: plan.problem.outputs)) == 7
    assert (
        seen(lambda case, plan: bool(case.in_place)) == seen(lambda case, plan: case.literal) == {False, True}
    )
    layouts = {layout for case, _ in anchors for _, layout in case.tensors.values()}
    assert layouts >= {"packed", "channels_last", "shifted", "gapped", "flipped", "broadcast"}


def test_an_anchor_is_swept_around_its_tiles_without_a_new_program(planned):
    suite, _ = planned
    tensors = dict.fromkeys(("x", "y"), ("f32", "packed"))
    anchor = Case({"O": (3,), "I": (40,), "axis": 1}, tensors, schedule="split", target="cpu", smallest=True)
    cases = list(suite.cases(anchor))
    assert len({sources(plan) for _, plan in cases}) == 1
    lengths = {plan.problem.sizes.count("I") for _, plan in cases}
    first = cases[0][1].steps[0]
    edges = sorted(first.schedule.edges(first.choice))[1:]
    assert lengths >= {edge + step for edge in edges for step in (-1, 0, 1)}
    assert len({case.data for case, _ in cases}) == 6
    for case, _ in cases:
        assert decode(case.encode(), suite.op.signature) == case


def test_a_sweep_meets_the_float_params_that_examples_name():
    suite = Suite(opsmith_ops.vector_norm, "quick", seed=0)
    cases = [
        case for part in suite.parts for anchor in suite.anchors(part) for case, _ in suite.cases(anchor)
    ]
    assert {case.knobs.get("ord") for case in cases} >= {0, 1, math.inf, -math.inf}
    for case in cases:
        assert decode(case.encode(), suite.op.signature) == case


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (STORE + " if (row == ROWS - 1) y_out[y_result_AT(row, 0) + 1] = 1;", "memory outside this tensor"),
        (STORE + " y_out[y_result_AT(ROWS, 0)] = x_in[x_AT(ROWS, 0)];", "memory outside this tensor"),
        ("if (row != 5) " + STORE, "a second run gave other bits"),
        (STORE + " ((global float *)x_in)[x_AT(row, 0)] = 9;", "an input's buffer was written"),
        ("PUT(y_result, fmax(y_, x_in[x_AT(ROWS - 1, 0) + 1]));", "a second run gave other bits"),
    ],
    ids=["past the end", "poison copied", "skipped store", "changed input", "stray read"],
)
def test_the_harness_sees_what_values_do_not_show(tmp_path, fault, message):
    op = build_operator(DOUBLED, tmp_path)
    edit(op.folder / "stage1_general.cl", STORE, fault)
    case = Case({"N": 3, "C": 4}, dict.fromkeys(("x", "y"), ("f32", "packed")), schedule="general")
    report = case.run(op, case.plan(op, Suite(op).device))
    assert report.verdict == "fail" and message in " ".join(report.faults)


def test_the_harness_sees_that_a_stream_leaves_a_kept_value_unwritten(tmp_path):
    op = build_operator(ATTENDING, tmp_path)
    path = op.folder / "streamed1_stream.cl"
    path.write_text(path.read_text().replace("PUT(top, top_)", "(void)0"))
    case = Case({"L": 3, "S": 5, "E": 4}, dict.fromkeys("qky", ("f32", "packed")), schedule="stream")
    report = case.run(op, case.plan(op, Suite(op).device))
    assert report.verdict == "fail" and report.faults[0].startswith("top: a second run")


def test_a_stored_value_is_held_to_the_reference_although_the_outputs_are_right(tmp_path):
    op = build_operator(ATTENDING, tmp_path)
    path = op.folder / "streamed1_stream.cl"
    path.write_text(path.read_text().replace("PUT(top, top_)", "PUT(top, top_ * 1.001f)"))
    case = Case({"L": 3, "S": 5, "E": 4}, dict.fromkeys("qky", ("f32", "packed")), schedule="stream")
    report = case.run(op, case.plan(op, Suite(op).device))
    assert [finding.output for finding in report.findings if finding.wrong] == ["top (as it is stored)"]


def test_the_emulation_of_tensor_cores_shows_a_copy_that_is_never_awaited(tmp_path):
    op = build_operator(
        '{inputs: {x: N I, w: O I}, outputs: {y: N O}, compute: "y[n,o] = sum(x[n,i] * w[o,i] for i in I)"}',
        tmp_path,
    )
    edit(op.folder / "stage1_tensor.cl", "turn + AHEAD < turns", "turn + AHEAD <= turns")
    tensors = dict.fromkeys("xwy", ("f16", "packed"))
    case = Case({"N": 3, "I": 8, "O": 4}, tensors, schedule="tensor", target="gpu", smallest=True)
    plan = case.plan(op, Suite(op).device)
    if not plan.emulates:
        pytest.skip("this device has tensor cores")
    assert case.run(op, plan).verdict == "fail"


def test_both_halves_are_held_to_the_examples(tmp_path):
    suite = Suite(build_operator(DOUBLED + EXAMPLE, tmp_path))
    right, wrong = (suite.run(part) for part in suite.parts[:2])
    assert right.passed and not right.failure
    assert "reference: wrong in 1 of 2" in wrong.failure and "kernel: wrong in 1 of 2" in wrong.failure
    assert "spec.yaml:8" in wrong.failure


def test_a_suite_that_can_show_nothing_fails(make_operator):
    op = make_operator("""
        inputs: {x: N}
        outputs: {y: N}
        require: [N * N == 2]
        compute: y[n] = x[n]
    """)
    suite = Suite(op, "quick")
    assert "No call was found" in suite.run(suite.parts[0]).failure


@pytest.mark.slow
def test_a_small_error_fails_the_suite_and_its_shrunk_case_replays(tmp_path):
    # Neither name could be imported as it stands.
    package = package_of(tmp_path, DOUBLED, name="copy", folder="my ops")
    kernel = package / "copy" / "stage1_map.cl"
    edit(kernel, "SET_LANE(y_result, y_)", "SET_LANE(y_result, y_ * 1.0001f)")
    result = codegen(
        "verify", "--package", package, "--quick", "-j1", "--junit", tmp_path / "out" / "junit.xml"
    )
    assert result.returncode == 1, result.stdout + result.stderr
    assert "Failed: copy" in result.stdout and "y[n, c] = 2 * x[n, c]" in result.stdout
    tests = ElementTree.parse(tmp_path / "out" / "junit.xml").iter("testcase")
    failed = {test.get("name").partition("[")[2][:-1]: test.find("failure") is not None for test in tests}
    del failed["lengths"]  # It draws one of these kernels.
    assert failed == {"map-cpu": True, "map-gpu": True, "general-cpu": False, "general-gpu": False}

    _, *replay = shlex.split(result.stdout.partition("replay: ")[2].splitlines()[0])
    knobs = decode(replay[-1], build_operator(DOUBLED, tmp_path).signature).knobs
    assert knobs["N"] * knobs["C"] <= 8
    again = CliRunner().invoke(app, replay)
    assert again.exit_code == 1 and "wrong in" in again.output
    edit(kernel, " * 1.0001f", "")
    assert CliRunner().invoke(app, replay).exit_code == 0


@pytest.mark.slow
def test_shards_share_the_tests_and_an_empty_one_fails(tmp_path):
    package = package_of(tmp_path, DOUBLED)
    last = codegen(
        "verify", "--package", package, "--quick", "-j1", "--shard", "5/5", "--junit", tmp_path / "j"
    )
    assert last.returncode == 0 and "Verified 1 operator" in last.stdout
    assert len(list(ElementTree.parse(tmp_path / "j").iter("testcase"))) == 1
    empty = codegen("verify", "--package", package, "--quick", "-j1", "--shard", "6/6")
    assert empty.returncode == 1 and "nothing was verified" in empty.stdout


def test_a_suite_runs_under_plain_pytest(tmp_path):
    package_of(tmp_path, DOUBLED)
    command = [sys.executable, "-m", "pytest", "-q", "-k", "general-gpu", "ops"]
    environment = {**os.environ, "OPSMITH_SUITE": "quick"}
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0 and "1 passed, 4 deselected" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["layer_nrom"], "did you mean `layer_norm`"),
        (["--package", "nowhere"], "is not a package of operators"),
        (["--quick", "--deep"], "choose one"),
        (["--shard", "3/2"], "I/N"),
        (["--device", "abacus"], "No OpenCL device matches"),
        (["layer_norm", "--replay", "{"], "not a case"),
        (["layer_norm", "--replay", '{"knobs": {}, "tensors": {"z": ["f32", "packed"]}}'], "does not fit"),
    ],
)
def test_bad_input_has_status_2(arguments, message):
    result = CliRunner().invoke(app, ["verify", *arguments])
    assert result.exit_code == 2 and message in result.output


def test_scratch_buffers_are_guarded_too(tmp_path):
    op = build_operator('{inputs: {x: N}, outputs: {y: ""}, compute: "y = sum(x[n] for n in N)"}', tmp_path)
    kernel = op.folder / "stage1_sweep.cl"
    edit(kernel, "void sweep1(ARGUMENTS) {", "void sweep1(ARGUMENTS) { y_partials[PARTS] = 0;")
    case = Case({"N": 40}, dict.fromkeys(("x", "y"), ("f32", "packed")), schedule="split", smallest=True)
    report = case.run(op, case.plan(op, Suite(op).device))
    assert report.faults == ("memory past the end of a scratch buffer was written",)
