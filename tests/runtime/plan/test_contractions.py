"""The schedules of a contraction at real tile sizes, which the suites' small random cases seldom reach."""

import dataclasses
import runpy

import ml_dtypes
import numpy as np
import pytest

import opsmith_ops as ops
from building import ROOT
from opsmith.plan.policy import Choice, Policy, forced
from opsmith_codegen.cli.arguments import parse, problem_of_call

F16, BF16, F32 = np.float16, ml_dtypes.bfloat16, np.float32


def whole(*shape, dtype=F16):
    """Small integers, whose sums must come out exact."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


def tensor(**settings):
    usual = {"lanes": 8, "steps": 2, "team": 128, "depth": 64, "stages": 2, "warpgroups": True}
    return Choice("tensor", "gpu", True, False, **usual | settings)


def tiled(**settings):
    usual = {"lanes": 4, "steps": 2, "team": 8, "teams": 8, "height": 8, "depth": 16}
    return Choice("contraction", "gpu", True, False, **usual | settings)


def split(**settings):
    usual = {"lanes": 8, "steps": 2, "team": 128, "depth": 32, "warpgroups": True}
    return Choice("tensor32", "gpu", True, False, **usual | settings)


def thin(**settings):
    return Choice("thin", "gpu", True, False, team=64, steps=2, blocks=2, **settings)


def bulk(**settings):
    usual = {"lanes": 8, "steps": 8, "team": 128, "depth": 64, "stages": 2, "warpgroups": True}
    return Choice("bulk", "gpu", True, False, **usual | settings)


def real(*shape):
    return np.random.default_rng(shape).standard_normal(shape, F32)


def direct(target, **settings):
    return Choice("direct", target, True, False, **settings)


def run(op, choice, inputs, params):
    stage = next(stage.name for stage in op.definition.stages if stage.contraction)
    with forced(Policy(target=choice.target, choices=((stage, choice),))):
        report = op.verify(*inputs, **params)
    assert report.plan == f"{stage}: {choice}"
    assert report.ok, report


CASES = {
    "both sides in place, in four stages": (
        ops.conv_backward_data,
        tensor(stages=4),
        [last(whole(2, 72, 6, 7)), whole(24, 3, 3, 72).transpose(3, 0, 1, 2)],
        {"size": (6, 7), "pad_left": 1},
    ),
    "both sides across the terms, in parts, on two warpgroups": (
        ops.conv_backward_weights,
        tensor(teams=2, steps=8, parts=2, finishers=2),
        [last(whole(3, 40, 7, 7, dtype=BF16)), last(whole(3, 16, 7, 7, dtype=BF16))],
        {"size": 3, "pad_left": 1},
    ),
    "warps on half vectors, with two blocks and an epilogue": (
        ops.conv_forward,
        tensor(warpgroups=False, height=2),
        [whole(3, 20, 6, 10), whole(20, 20, 1, 1), whole(20)],
        {"activation": "relu"},
    ),
    "repacked operands with exact prologues and a factor": (
        ops.conv_backward_data,
        tensor(arrange=True, arrange_left=True),
        [whole(2, 19, 4, 8), whole(19, 40, 3, 3)],
        {"size": (8, 15), "stride": 2, "pad_left": 1, "dy_op": "relu", "w_op": "scale", "w_scale": -3},
    ),
    "bundled groups": (
        ops.conv_backward_data,
        tensor(fold=2, warpgroups=False),
        [last(whole(2, 32, 5, 5)), last(whole(32, 8, 3, 3))],
        {"size": 5, "pad_left": 1, "groups": 4},
    ),
    "groups that are bundled in the rows of a long sum": (
        ops.conv_backward_weights,
        tensor(fold=4, steps=4, parts=2, finishers=2),
        [last(whole(3, 64, 7, 7)), last(whole(3, 64, 7, 7))],
        {"size": 2, "pad_left": 1, "pad_right": 0, "groups": 8},
    ),
    "a woven phase on two blocks, with a row that overhangs": (
        ops.conv_backward_data,
        tensor(woven=True, height=2, arrange=True, arrange_left=True),
        [whole(2, 16, 6, 9), whole(16, 8, 3, 3)],
        {"size": (12, 17), "stride": 2, "pad_left": 1},
    ),
    "merged phases": (
        ops.conv_backward_data,
        tiled(team=4, teams=32, steps=1, merged=True, arrange=True),
        [whole(2, 16, 9, 9, dtype=F32), whole(16, 3, 7, 7, dtype=F32)],
        {"size": 17, "stride": 2, "pad_left": 3},
    ),
    "tiles along the terms, with a ragged last slice": (
        ops.linear,
        tiled(),
        [whole(70, 44, dtype=F32), whole(68, 44, dtype=F32), whole(68, dtype=F32)],
        {},
    ),
    "split factors along the terms, on two warpgroups": (
        ops.linear,
        split(teams=2, steps=3),
        [real(130, 100), real(20, 100), real(20)],
        {},
    ),
    "split factors whose right side lies across the terms": (
        ops.bmm,
        split(steps=5, parts=2),
        [real(2, 9, 96), real(2, 96, 37)],
        {},
    ),
    "split factors whose left side lies across the terms": (
        ops.conv_forward,
        split(),
        [real(2, 32, 5, 7), last(real(17, 32, 2, 1))],
        {"pad_left": 1},
    ),
    "split factors in pairs": (ops.linear, split(), [whole(9, 38), real(11, 40)[:, :38]], {}),
    "few rows on tensor cores": (
        ops.linear,
        thin(lanes=8, height=16, matrices=True),
        [whole(11, 328, dtype=BF16), whole(21, 328, dtype=BF16), whole(21)],
        {},
    ),
    "few rows on ordinary cores, in parts": (
        ops.linear,
        thin(lanes=4, height=3, parts=2),
        [whole(5, 256, dtype=F32), whole(19, 256)],
        {},
    ),
    "vectors along the terms, for few rows": (
        ops.linear,
        direct("cpu", lanes=8, steps=3, height=2, blocks=2, along_terms=True),
        [whole(5, 2072), whole(7, 2072, dtype=F32), whole(7)],
        {},
    ),
    "vectors along the channels of a padded window": (
        ops.conv_forward,
        direct("cpu", lanes=4, steps=2, height=3, parts=2, along_terms=True),
        [last(whole(1, 12, 4, 5, dtype=F32)), last(whole(5, 12, 3, 3, dtype=F32))],
        {"pad_left": 1},
    ),
    "vectors along the groups": (
        ops.conv_backward_data,
        direct("gpu", team=32, lanes=8, height=4, batch_as_cols=True, arrange=True),
        [last(whole(2, 24, 4, 4)), last(whole(24, 1, 5, 5))],
        {"size": 7, "stride": 2, "pad_left": 2, "groups": 24},
    ),
    "a window that slides over whole units, in parts": (
        ops.conv_backward_weights,
        direct("gpu", slides=True, team=16, height=9, depth=4, parts=3, interleave=True),
        [whole(2, 4, 5, 8), whole(2, 4, 9, 16)],
        {"size": 3, "stride": 2, "pad_left": 1, "groups": 4},
    ),
    "results that slide over units, backwards": (
        ops.conv_backward_data,
        direct("gpu", slides=True, team=16, height=8, depth=5),
        [whole(2, 4, 3, 16, dtype=F32), whole(4, 1, 3, 5, dtype=F32)],
        {"size": (3, 16), "pad_left": (1, 2), "groups": 4},
    ),
    "vectors of channels that slide": (
        ops.conv_forward,
        direct("gpu", slides=True, team=16, height=7, depth=3, lanes=4, batch_as_cols=True, arrange=True),
        [last(whole(2, 8, 7, 7)), whole(8, 1, 3, 3)],
        {"pad_left": 1, "groups": 8},
    ),
    "a CPU's blocks": (
        ops.conv_forward,
        direct("cpu", lanes=8, steps=2, height=6, blocks=8, arrange=True),
        [whole(2, 9, 8, 8, dtype=F32), whole(21, 9, 3, 3, dtype=F32)],
        {"pad_left": 1},
    ),
    "a CPU's runs that cross the padding, banked and in parts": (
        ops.conv_backward_weights,
        direct("cpu", lanes=8, height=4, blocks=3, arrange=True, banked=True, parts=2),
        [whole(12, 10, 15, 15, dtype=F32), whole(12, 2, 29, 29, dtype=F32)],
        {"size": 5, "stride": 2, "pad_left": 2},
    ),
    "bulk copies of a right side that lies across its terms": (
        ops.bmm,
        bulk(),
        [whole(2, 70, 136), whole(2, 136, 72)],
        {},
    ),
    **{
        f"bulk copies of {np.dtype(dtype)}": (
            op,
            bulk(steps=4, depth=128, banked=op is ops.linear_float8),
            [whole(70, 144, dtype=dtype), whole(40, 144, dtype=dtype), whole(70), whole(40)],
            {},
        )
        for op, dtype in ((ops.linear_int8, np.int8), (ops.linear_float8, ml_dtypes.float8_e4m3fn))
    },
}


@pytest.mark.parametrize("blocks", [1, 2])
def test_four_bit_weights_are_unpacked_in_registers(blocks):
    weight = np.random.default_rng(0).integers(0, 256, (20, 192), np.uint8)
    choice = dataclasses.replace(thin(lanes=8, height=8, matrices=True, computes=True), blocks=blocks)
    run(ops.linear_int4, choice, [whole(5, 384), weight, whole(20, 3)], {})


@pytest.mark.parametrize("varies", [False, True])
def test_the_windows_of_a_depthwise_weight_gradient_slide_at_any_length(varies):
    op, h100 = (
        ops.conv_backward_weights,
        runpy.run_path(str(ROOT / "scripts/record_plans.py"))["devices"]()[1],
    )

    def problem(length):
        words = [f"{name}=float16[8,512,{length}]" for name in ("dy", "x")]
        words += ["size=3", "pad_left=1", "groups=512"]
        return problem_of_call(op.signature, parse(op.signature, words, seed=None))

    marks = [("H", 0), ("P", 0), *((name, axis) for name in ("dy", "x") for axis in (0, 1))]
    plan = op.plan(problem(2048), h100, Policy(varying=tuple((mark, 1) for mark in marks if varies)))
    assert plan.steps[0].choice.slides and plan.steps[0].choice.depth == (1 if varies else 8)
    assert not varies or plan.recipe.plan_for(problem(2039))


@pytest.mark.parametrize("name", CASES)
def test_each_feature_is_right(name):
    run(*CASES[name])


@pytest.mark.parametrize(
    "choice",
    [
        tiled(team=2, teams=2, banked=True),
        direct("cpu", height=2, banked=True),
        tensor(parts=2, arrange_left=True, arrange=True),
    ],
    ids=lambda choice: choice.schedule,
)
def test_a_sum_deeper_than_one_accumulator_may_go(choice):
    rng = np.random.default_rng(0)
    dy, w = rng.random((1, 1100, 3, 3)).astype(F16), rng.random((1100, 2, 3, 3)).astype(F16)
    params = {"size": 3, "pad_left": 1, "out": np.empty((1, 2, 3, 3), F32)}
    run(ops.conv_backward_data, choice, [dy, w], params)
    unbounded = dataclasses.replace(choice, banked=False, parts=1)
    with forced(Policy(target=choice.target, choices=(("stage1", unbounded),))):
        assert ops.conv_backward_data.verify(dy, w, **params).plan != f"stage1: {unbounded}"


@pytest.mark.parametrize("schedule", ["contraction", "tensor", "tensor32", "thin", "direct"])
def test_an_infinite_weight_reaches_only_the_elements_that_it_is_a_term_of(schedule):
    dy, w = np.ones((1, 4, 3), F16), np.ones((4, 2, 3), F16)
    w[0, 0, 0] = np.inf
    with forced(Policy(schedule, "gpu", smallest=True)):
        dx = ops.conv_backward_data(dy, w, size=5)
    assert dx.tolist() == [[[np.inf, np.inf, np.inf, 8, 4], [4, 8, 12, 8, 4]]]


def test_split_factors_keep_the_rules_at_the_ends_of_the_range():
    largest, signalling = np.finfo(F32).max, np.uint32([0x7F800001, 0x7FFFFFFF]).view(F32)
    x = np.array([[np.inf, 1], [largest, 0], *[[nan, 0] for nan in signalling], [1 + 2**-20, 0]], F32)
    with forced(Policy("tensor32", "gpu", smallest=True)):
        y = ops.linear(x, np.array([[1, 1], [-0.5, 1]], F32))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(y, x[:, :1] * F32([1, -0.5]))


def test_split_factors_are_as_accurate_as_whole_ones():
    x, weight = real(40, 256), real(16, 256)
    exact, errors = x.astype(float) @ weight.T, {}
    for schedule in ("tensor32", "contraction"):
        with forced(Policy(schedule, "gpu", literal=False)):
            errors[schedule] = np.linalg.norm(ops.linear(x, weight) - exact)
    assert errors["tensor32"] < errors["contraction"]


def test_an_infinity_stays_within_its_own_group_of_a_bundle():
    op, choice, (dy, w), params = CASES["bundled groups"]
    dy = dy.copy("K")
    dy[0, 0, 2, 2] = np.inf
    with forced(Policy(target="gpu", choices=(("stage1", choice),))):
        dx = op(dy, w, **params)
    assert not np.isfinite(dx[0, :8, 2, 2]).any()
    assert np.isfinite(dx[:, 8:]).all()


def test_a_factor_outside_the_sum_hides_no_overflow_and_makes_none():
    dy, w = np.full((1, 8, 1), 2.0**100, BF16), np.full((8, 2, 1), 2.0**40, BF16)
    with forced(Policy("tensor", "gpu", smallest=True)):
        dx = ops.conv_backward_data(dy, w, size=1, dy_op="scale", dy_scale=2.0**-100)
    assert dx.astype(F32).ravel().tolist() == [2.0**43] * 2


@pytest.mark.parametrize("schedule", ["contraction", "tensor", "direct"])
def test_a_transpose_whose_taps_all_fall_in_the_padding(schedule):
    with forced(Policy(schedule, "gpu", literal=True)):
        dx = ops.conv_backward_data(whole(2, 8, 2) + 4, whole(8, 8, 1) + 4, size=1, stride=2, pad_left=1)
    assert dx.shape == (2, 8, 1) and not dx.any()
