"""The probe of a program that cannot run on few elements: it runs in full, and samples are checked."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import opsmith
import opsmith_ops
from building import build_operator
from opsmith.backend.devices import current_device
from opsmith.bench.measure import problem_of
from opsmith.core.dtypes import FLOAT16, FLOAT32
from opsmith.core.problem import View
from opsmith.core.sizes import solve
from opsmith.plan import Policy
from opsmith.verify import probe, resize
from opsmith.verify.sampled import Sampler, boxes, sampler
from opsmith_codegen.cli.arguments import parse, problem_of_call

# The requirement pins the sizes, so that no smaller call shares these programs.
LAYERS = """
    require: [N == 40 and I == 520 and H == 1030]
    inputs: {x: N I, first: H I, second: I H}
    outputs: {y: N I}
    compute: |
      hidden[n, h] = tanh(sum(x[n, i] * first[h, i] for i in I) / 16)
      y[n, i] = sum(hidden[n, h] * second[i, h] for h in H)
"""
LAYERS_CALL = ["x=float32[40,520]", "first=float32[1030,520]", "second=float32[520,1030]"]
SHIFTED = """
    require: [N == 300 and C == 1001]
    inputs: {x: N C}
    outputs: {y: N C}
    compute: y[n, c] = x[n, c] + 2
"""
WEIGHTED = """
    inputs: {x: N C}
    outputs: {y: C}
    compute: y[c] = sum(x[n, c] * (n % 3) for n in N)
"""


def plan_of(op, words, **policy):
    problem = problem_of_call(op.signature, parse(op.signature, words, seed=None))
    return op.plan(problem, current_device(), Policy(**policy))


def edit(op, file, old, new):
    path = op.folder / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def compiled(monkeypatch):
    """The sources that the device is asked for, but for the probe's own."""
    device, sources = current_device(), set()
    build = device.program

    def program(source):
        sources.update([source] * ("void visit(" not in source))
        return build(source)

    monkeypatch.setattr(device, "program", program)
    return sources


def test_each_stage_of_the_calls_own_programs_is_checked(make_operator, compiled):
    op = make_operator(LAYERS)
    plan = plan_of(op, LAYERS_CALL)
    report = probe.probe(op, plan)
    assert report.ok and "samples were checked" in str(report) and "stood in" not in str(report)
    assert {finding.output for finding in report.findings} == {"hidden", "y"}
    assert min(finding.size for finding in report.findings) > 4000
    assert compiled == set(resize.sources(plan))


def test_a_fault_in_an_early_stage_is_named_with_its_place(tmp_path):
    op = build_operator(LAYERS, tmp_path)
    edit(op, "stage1.cl", "return tanh_f(", "return 1.0001f * tanh_f(")
    report = probe.probe(op, plan_of(op, LAYERS_CALL))
    assert report.verdict == "fail" and "hidden[n, h] = tanh" in str(report)
    assert [finding.output for finding in report.findings if finding.wrong] == ["hidden"]


STORE = "PUT(y_result, y_);"


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        (f"if (y_result_AT(row, col) != y_result_AT(0, 0) + 123457) {STORE}", "a second run gave other bits"),
        (f"{STORE} y_out[y_result_AT(0, 0) + 300 * 1001] = 0;", "memory outside this tensor was written"),
        (f"{STORE} ((global float *)x_in)[x_AT(0, 0) + 77777] = 9;", "an input's buffer was written"),
        (
            "PUT(y_result, y_result_AT(row, col) == y_result_AT(0, 0) + 300 * 1001 - 1 ? 0 : y_);",
            "y[299, 1000]",
        ),
    ],
)
def test_a_fault_in_one_element_is_found(tmp_path, monkeypatch, fault, found):
    monkeypatch.setattr(sampler, "AFTER_THE_FIRST", 5000)
    op = build_operator(SHIFTED, tmp_path)
    edit(op, "stage1_general.cl", STORE, fault)
    report = probe.probe(op, plan_of(op, ["x=float32[300,1001]"], schedule="general"))
    assert report.verdict == "fail" and found in str(report)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [((-2100, 2), (1, 307)), ((0, 1), (-1001, -1)), ((3, 1), (1001 * 2, 2))],
    ids=["gaps", "broadcast and flipped", "windows"],
)
def test_any_strides(make_operator, given, wanted):
    op, shape = make_operator(SHIFTED), (300, 1001)
    views = {"x": View(shape, given, 1 << 20, FLOAT16), "y": View(shape, wanted, 1 << 20, FLOAT32)}
    problem = replace(problem_of(op.signature, solve(op.signature, {"x": shape}, {}), views), views=views)
    report = Sampler(op).trial(op.plan(problem, current_device()), "centred", {})
    assert report.ok and report.findings[0].size == 300 * 1001


def test_in_place(make_operator):
    op = make_operator(SHIFTED)
    plan = plan_of(op, ["x=float32[300,1001]"])
    assert probe.probe(op, op.plan(replace(plan.problem, aliased=True), plan.device)).ok


@pytest.mark.parametrize(
    "call",
    [
        "scaled_dot_product_attention query=float32[2,300,8] key=float32[1,300,8] value=float32[1,300,8] "
        "attn_mask=bool[300,300] is_causal=true",
        "conv_backward_data dy=float32[1,8,20,20] w=float32[8,4,3,3] size=41 stride=2",
        "conv_backward_weights dy=float32[1,2,97,99] x=float32[1,2,97,99] size=3 pad_left=1",
        "embedding_backward dy=float16[500,16] indices=int32[500] num_weights=300 scale_grad_by_freq=true",
        "binary_grad x=float32[50,60] other=float32[60] dy=float32[50,60] function=mul",
        "cat x=float32[4,100] other=float32[3,100]",
        "cumsum x=bfloat16[3,5000]",
    ],
    ids=lambda call: call.split()[0],
)
def test_right_programs_pass(call):
    name, *words = call.split()
    op = getattr(opsmith_ops, name)
    tried = Sampler(op)
    report = tried.trial(plan_of(op, words), "centred", {})
    assert report.ok and not tried.gaps, report


def test_host_memory_does_not_grow_with_the_call_and_the_devices_is_given_back():
    op, device = opsmith_ops.linear, current_device()
    plan = plan_of(op, ["x=float16[2,4096]", "weight=float16[4096,4096]"])
    plan.compile()
    device.release_idle()
    held = device.pool.managed_bytes
    tracemalloc.start()
    try:
        assert probe.probe(op, plan).ok
        assert tracemalloc.get_traced_memory()[1] < 150e6  # The weights in float64 would take 134 MB alone.
    finally:
        tracemalloc.stop()
    assert device.pool.managed_bytes - held < 1 << 20


def test_stand_ins_are_named_where_one_element_is_out_of_reach(make_operator, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_FOR_A_TENSOR", 1000)
    op = make_operator(WEIGHTED)
    plan = plan_of(op, ["x=float32[2000,100]"])
    monkeypatch.setattr(probe, "sources", lambda plan: plan.problem.sizes)  # as if all were compiled in
    report = probe.probe(op, plan)
    assert report.ok and "one element of y takes the reference too long" in str(report)
    assert "stood in" in str(report)


def test_what_nothing_can_check_is_inconclusive(make_operator, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_FOR_A_TENSOR", 1000)
    op = make_operator(LAYERS)
    assert probe.probe(op, plan_of(op, LAYERS_CALL)).verdict == "inconclusive"


def test_stand_ins_serve_on_a_full_device(monkeypatch):
    op, device = opsmith_ops.linear, current_device()
    allocate = device.allocate

    def scarce(nbytes):
        if nbytes > 1 << 24:
            raise opsmith.DeviceError("too little memory")
        return allocate(nbytes)

    monkeypatch.setattr(device, "allocate", scarce)
    report = probe.probe(op, plan_of(op, ["x=float16[2,4096]", "weight=float16[4096,4096]"]))
    assert report.ok and "no room" in str(report)


@pytest.mark.parametrize("length", [2, 3, 100, 4097])
@pytest.mark.parametrize("count", [2, 16, 64])
def test_positions_are_distinct_and_have_both_ends(length, count):
    chosen = boxes.positions(length, count, 0, 1)
    assert len(np.unique(chosen)) == min(count, length)
    assert (chosen[0], chosen[-1]) == (0, length - 1)
