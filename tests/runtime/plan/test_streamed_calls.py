"""Calls that stream: their edge cases on each schedule, their memory, and their verification."""

import runpy
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opsmith_ops as ops
from arranging import normal
from building import ROOT
from opsmith.plan import planner
from opsmith.plan.policy import Choice, Policy, forced
from opsmith_codegen.cli.arguments import parse, problem_of_call

attention = ops.scaled_dot_product_attention
CPU, H100 = runpy.run_path(str(ROOT / "scripts" / "record_plans.py"))["devices"]()

WARPS = {"team": 4, "teams": 32, "height": 2, "depth": 16}
CHOICES = {
    "cpu": Choice("stream", "cpu", False, False, lanes=4, blocks=4, height=8, depth=16),
    "gpu, split": Choice(
        "stream", "gpu", False, False, 2, blocks=2, team=2, teams=2, height=4, depth=8, parts=3
    ),
    "gpu, in chunks": Choice(
        "stream", "gpu", False, False, 2, blocks=2, team=2, teams=2, height=4, depth=8, chunked=True
    ),
    "wgmma": Choice("stream_tensor", "gpu", False, False, warpgroups=True, **WARPS),
    "mma, split": Choice("stream_tensor", "gpu", False, False, parts=2, **WARPS),
    "tf32": Choice("stream_tensor32", "gpu", False, False, **WARPS),
}


@pytest.fixture(params=CHOICES)
def heads(request, monkeypatch):
    """A query, key and value for each choice, which is forced. The keys end within a tile."""
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    choice = CHOICES[request.param]
    dtype = np.float16 if choice.schedule == "stream_tensor" else np.float32
    shapes = (2, 35, 24), (1, 70, 24), (1, 70, 10)
    with forced(Policy(target=choice.target, choices=(("streamed1", choice),))):
        yield [normal(*shape, seed=seed).astype(dtype) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("order", ["rising", "falling"])
def test_a_maximum_that_moves(heads, order):
    query, key, value = heads
    key = key + np.linspace(*[-4, 4][:: 1 if order == "rising" else -1], 70, dtype=key.dtype)[:, None]
    report = attention.verify(np.abs(query), key, value, is_causal=True, scale=1)
    assert report.verdict == "pass" and report.plan.startswith("streamed1: stream"), report


def test_a_query_without_keys_gives_zeros_and_a_hidden_nan_stays_hidden(heads):
    query, key, value = heads
    mask = np.ones((35, 70), bool)
    mask[3] = mask[:, 5] = mask[:, 16:48] = False
    clean = attention(query, key, value, mask)
    key[:, [5, 20]], value[:, [5, 20, 40]] = np.nan, np.inf
    assert_allclose(attention(query, key, value, mask), clean, atol=2e-3)
    assert not clean[:, 3].any() and clean[:, 4].all()


def test_hidden_tiles_are_never_multiplied(heads, monkeypatch):
    """A NaN that is multiplied by zero makes its row suspect, and here no such row is computed again."""
    assemble = planner.assemble
    monkeypatch.setattr(
        planner, "assemble", lambda *parts: assemble(*parts).replace(") redo(", ") if (0) redo(")
    )
    op = type(attention)(attention._data, str(attention.folder / "__init__.py"))
    query, key, value = heads
    value[:, 48:] = np.nan
    assert np.isfinite(op(query, key, value, is_causal=True)).all()
    value[:, 34] = np.nan
    assert np.isnan(op(query, key, value, is_causal=True)[:, 33]).all()


def test_dropout_keeps_the_weights_that_seeded_dropout_does():
    query, key = normal(2, 9, 4), normal(2, 11, 4, seed=1)
    one_hot = np.broadcast_to(np.eye(11, dtype=np.float32), (2, 11, 11))
    weights = attention(query, key, one_hot)
    dropped = attention(query, key, one_hot, dropout_p=0.25, seed=7)
    assert_allclose(dropped, ops.seeded_dropout.reference(weights, p=0.25, seed=7, outputs="y"), rtol=1e-5)
    assert 0.1 < (dropped == 0).mean() < 0.4


def planned(line, device=H100):
    name, *words = line.split()
    op = getattr(ops, name)
    return op.plan(problem_of_call(op.signature, parse(op.signature, words, seed=None)), device)


def of_length(length, dtype="float16", size=128):
    return " ".join(f"{name}={dtype}[1,8,{length},{size}]" for name in ("query", "key", "value"))


@pytest.mark.parametrize(
    ("dtype", "size", "schedule"),
    [
        ("float16", 64, "stream_tensor"),
        ("bfloat16", 256, "stream_tensor"),
        ("float32", 80, "stream_tensor32"),
        ("float64", 40, "stream"),
    ],
)
def test_memory_grows_with_the_length(dtype, size, schedule):
    seed = f"dy={dtype}[1,8,16384,{size}] outputs=dquery,dkey,dvalue"
    for line in ("{} {}", "{}_grad {} " + seed):
        plan = planned(line.format(attention.name, of_length(16384, dtype, size)))
        assert {step.choice.schedule for step in plan.steps if step.stage.stream} == {schedule}
        assert plan.scratch_bytes < 2 * 8 * 16384 * size * 8


def test_longer_lines_are_stored():
    assert not planned(f"{attention.name} {of_length(512, size=320)}").streams


def test_one_query_splits_the_keys_and_grouped_heads_share_them():
    cache = "float16[1,8,9000,128]"
    plan = planned(f"{attention.name} query=float16[1,32,1,128] key={cache} value={cache}")
    (step,) = plan.steps
    assert step.choice.parts > 16 and step.launches[0].groups == 8 * step.choice.parts


@pytest.mark.parametrize("suffix", ["", "_grad dloss=float32[16384]"])
@pytest.mark.parametrize("device", [CPU, H100], ids=["cpu", "gpu"])
def test_the_logits_of_a_large_loss_are_stored_in_slices(suffix, device):
    inputs = "x=bfloat16[16384,2048] weight=bfloat16[128000,2048] target=int64[16384]"
    plan = planned(f"linear_cross_entropy{suffix} {inputs}", device)
    assert plan.scratch_bytes < 16384 * 128000 * 4 / 4


def test_slices_give_the_results_of_the_whole():
    call = {
        "x": normal(8, 300),
        "weight": normal(20, 300, seed=1) / 10,
        "target": np.arange(8),
        "dloss": normal(8),
    }
    with forced(Policy(target="gpu", smallest=True)):
        report = ops.linear_cross_entropy_grad.verify(**call)
    assert report.verdict == "pass" and "slices 3" in report.plan, report


@pytest.mark.slow
def test_verify_holds_no_whole_scores_and_still_sees_one_wrong_element():
    query, key, value = (normal(1, 2100, 4, seed=seed) for seed in range(3))
    wrong = attention(query, key, value)
    wrong[0, 1234, 2] += 1e-3
    tracemalloc.start()
    report = attention.verify(query, key, value, against=lambda *_: wrong)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [finding.wrong for finding in report.findings] == [0, 1]
    assert peak < 10 * 8 * 2100**2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_long_head_and_its_gradient_fit_in_a_small_process():
    script = ROOT / "benchmarks" / "stream_memory.py"
    output = subprocess.check_output([sys.executable, script, "head"], text=True)
    assert int(output.split()[0]) < 900
