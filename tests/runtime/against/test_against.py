"""Suites for someone else's function, through `assert_matches`."""

import ast
import ctypes
import json
import os
import re
import threading
import time

import numpy as np
import pytest

import opsmith_ops as ops
from opsmith import ArgumentError, assert_matches
from opsmith.against.function import Function
from opsmith.against.options import Options
from opsmith.against.suite import Suite

QUICK = {"level": "quick", "dtypes": "float32"}
AFFINE = """
params: {scale: {type: float, default: 2}}
inputs: {x: N M, shift: {shape: M, default: 0}}
outputs: {y: N M, total: N}
gradient: [x, shift]
compute: |
  y[n, m] = x[n, m] * scale + shift[m]
  total[n] = sum(x[n, m] for m in M)
"""


@pytest.fixture
def affine(make_operator):
    return make_operator(AFFINE, "affine")


def make_right():
    """A closure travels by value, so the function's process need not import this module."""

    def right(x, shift, scale):
        x = x.astype(np.float64)
        return x * scale + (0 if shift is None else shift.astype(np.float64)), x.sum(1)

    return right


def failure(op, function, **options):
    with pytest.raises(AssertionError) as caught:
        assert_matches(op, function, **QUICK | options)
    return str(caught.value)


def calls_seen(op, tmp_path, **options):
    right, log = make_right(), tmp_path / "calls"

    def logging(x, shift, scale):
        with log.open("a") as file:
            seen = [x.dtype.name, x.shape, x.strides, shift is None, scale, bool(np.isfinite(x).all())]
            print(json.dumps(seen), file=file)
        return right(x, shift, scale)

    assert_matches(op, logging, **options)
    return list(zip(*map(json.loads, log.read_text().splitlines())))


def test_cases_vary_sizes_strides_inputs_params_and_data(affine, tmp_path):
    _, shapes, strides, absent, scales, finite = calls_seen(
        affine, tmp_path, level="default", dtypes="float32"
    )
    edges = {0} | {2**power + step for power in range(15) for step in (-1, 0, 1)}
    assert edges <= {shape[0] for shape in shapes} and edges <= {shape[1] for shape in shapes}
    assert {np.sign(stride) for pair in strides for stride in pair} == {-1, 0, 1}
    assert any(first == 4 < second for first, second in strides)
    assert set(absent) == set(finite) == {False, True} and len(set(scales)) > 5


def test_options_narrow_the_cases(affine, tmp_path):
    options = {"dtypes": [np.float16], "layouts": ["packed"], "finite": True, "level": "quick"}
    dtypes, shapes, strides, _, _, finite = calls_seen(affine, tmp_path, **options)
    assert set(dtypes) == {"float16"} and all(finite)
    assert all(steps == [2 * m, 2] for (n, m), steps in zip(shapes, strides) if n and m)


def test_ranks_narrow_the_cases():
    def matrices(x, axis):
        assert x.ndim == 2
        return x.astype(np.float64).cumsum(axis)

    assert "Narrowed by --dtype float32 --rank 2" in assert_matches(ops.cumsum, matrices, ranks=2, **QUICK)


def test_a_failure_is_shrunk_and_can_be_replayed(affine):
    right = make_right()

    def short(x, shift, scale):
        return right(x, shift, scale)[0], x[:, :100].sum(1)

    text = failure(affine, short)
    assert "total (float32) from `short`: wrong" in text and "x: float32 (1, 101), packed" in text
    case = ast.literal_eval(re.search(r"replay=('.*')", text)[1])
    assert failure(affine, short, replay=case) == text
    assert "affine: pass" in assert_matches(affine, right, replay=case)


def test_skips_are_counted_and_cost_no_lengths(affine):
    right = make_right()

    def picky(x, shift, scale):
        if shift is not None or not x.flags.c_contiguous:
            raise NotImplementedError("only plain calls")
        return {"y": right(x, shift, scale)[0] * (x.shape[1] != 2049)}

    assert "x: float32 (1, 2049)" in failure(affine, picky, level="default")
    text = assert_matches(affine, picky, level="quick", dtypes="float16", seed=1)
    assert re.search(r"Cases skipped: (\d+)\n +\1  only plain calls", text)
    assert "Not returned, so not verified: total" in text


def test_a_run_that_verified_nothing_fails(affine):
    def empty_only(x, shift, scale):
        if x.size:
            raise NotImplementedError
        return x

    assert "nothing was verified" in failure(affine, empty_only)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, shift, scale: 1 / 0, "ZeroDivisionError"),
        (lambda x, shift: x, "unexpected keyword argument 'scale'"),
        (lambda x, shift, scale: exit(3), "SystemExit"),
        (lambda x, shift, scale: input(), "EOFError"),
        (lambda x, shift, scale: None, "expected results for some of y, total, got none"),
        (lambda x, shift, scale: (x, x, x), "at most the results y, total, got 3"),
        (lambda x, shift, scale: {"z": x}, "among y, total, got 'z'"),
        (lambda x, shift, scale: object(), "expected an array of numbers, got object"),
        (lambda x, shift, scale: x * 1j, "real numbers"),
        (lambda x, shift, scale: np.zeros(x.size + 1, x.dtype), "y from `<lambda>`: expected shape"),
        (lambda x, shift, scale: {"total": x.sum(1).astype("f2")}, "expected float32 or a finer type"),
        (lambda x, shift, scale: x.__imul__(scale) + 0, "x: the input was changed"),
        (lambda x, shift, scale: (ctypes.memset(x.ctypes.data - 1, 0, 1), x)[1], "memory beside the input"),
        (lambda x, shift, scale: print("a clue") or -x, "it printed:\n    a clue"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_what_else_fails_a_case(affine, function, message):
    assert message in failure(affine, function)


@pytest.mark.parametrize(
    ("end", "message"),
    [
        (lambda: ctypes.string_at(0), "it crashed: Segmentation fault"),
        pytest.param(lambda: os._exit(0), "it ended its process with status 0", marks=pytest.mark.slow),
        (lambda: time.sleep(1000), "it hung: it took over 3 s"),
    ],
    ids=["crash", "exit", "hang"],
)
def test_a_crash_or_a_hang_fails_its_case(affine, end, message):
    text = failure(affine, lambda x, shift, scale: end(), timeout=3)
    assert message in text and "replay=" in text


def test_any_order_of_a_long_sum_passes():
    def one_by_one(x, axis, keepdim):
        return np.cumsum(x, dtype=np.float32)[-1]

    case = {"knobs": {"O": [], "A": [60000], "I": [], "axis": [0], "keepdim": False}, "data": "offset"}
    case["tensors"] = dict.fromkeys("xy", ("f32", "packed"))
    x = np.full(60000, 100.1, np.float32)
    assert not ops.sum.verify(x, against=lambda x: one_by_one(x, 0, False))
    for seed in range(4):
        assert "sum: pass" in assert_matches(ops.sum, one_by_one, replay=json.dumps(case | {"seed": seed}))


def test_a_bias_may_be_the_first_term_of_its_sum():
    def from_the_bias(x, weight, bias):
        y = np.zeros((*x.shape[:-1], len(weight)), x.dtype) + (0 if bias is None else bias)
        for k in range(x.shape[-1]):
            y += x[..., k, None] * weight[:, k]
        return y

    assert "cases passed" in assert_matches(ops.linear, from_the_bias, **QUICK)


@pytest.mark.parametrize(
    ("rounding", "dtype", "words", "narrow"),
    [
        ("tf32", "float32", "TF32 matrix products", lambda x: (x.view("u4") & 0xFFFFE000).view("f4")),
        ("float16", "float32", "intermediates in float16", lambda x: x.astype("f2").astype("f4")),
    ],
    ids=["tf32", "float16"],
)
def test_stated_rounding_of_factors(rounding, dtype, words, narrow):
    def product(x, mat2):
        return narrow(x.copy()) @ narrow(mat2.copy())

    assert "wrong" in failure(ops.bmm, product, dtypes=dtype)
    assert words in assert_matches(ops.bmm, product, rounding=rounding, level="quick", dtypes=dtype)
    assert words in failure(ops.bmm, lambda x, mat2: product(x, mat2) * 1.01, rounding=rounding)


def test_16_bit_intermediates_are_no_16_bit_accumulator(affine):
    def stepwise(x, shift, scale):
        return x * x.dtype.type(scale) + (0 if shift is None else shift), x.sum(1, np.float32)

    def accumulating(x, shift, scale):
        return {"total": np.add.accumulate(np.insert(x, 0, 0, 1), 1, x.dtype)[:, -1]}

    assert "wrong" in failure(affine, stepwise, dtypes="float16")
    assert "cases passed" in assert_matches(
        affine, stepwise, rounding="16-bit", level="quick", dtypes="float16"
    )
    assert "wrong" in failure(affine, accumulating, rounding="16-bit", dtypes="float16")


TORCH_FILE = """
import torch

def plain(x, shift, scale):
    return x * scale + (0 if shift is None else shift), x.sum(1)

class Unscaled(torch.autograd.Function):
    forward = staticmethod(lambda context, x, scale: x * scale)
    backward = staticmethod(lambda context, dy: (dy, None))

def unscaled(x, shift, scale):
    return Unscaled.apply(x, scale) + (0 if shift is None else shift)

def lost(x, shift, scale):
    return plain(x, None if shift is None else shift.detach(), scale)

@torch.no_grad()
def forward_only(x, shift, scale):
    return plain(x, shift, scale)
"""


@pytest.mark.parametrize(
    ("name", "message"),
    [
        pytest.param("plain", None, marks=pytest.mark.slow),
        ("unscaled", "dx (float32) from the autograd of `unscaled`: wrong"),
        pytest.param("lost", "dshift (float32) from the autograd of `lost`: wrong", marks=pytest.mark.slow),
        pytest.param("forward_only", "no result has an autograd graph", marks=pytest.mark.slow),
    ],
)
def test_autograd_is_held_to_the_derived_gradient(affine, tmp_path, name, message):
    (tmp_path / "theirs.py").write_text(TORCH_FILE)
    with Function(f"{tmp_path / 'theirs.py'}:{name}", Options.of("cpu", "float32")) as function:
        suite = Suite(affine, function, "quick")
        forward, gradient = (suite.run(test) for test in suite.tests)
        assert forward.passed and not forward.failure
        if message is None:
            assert gradient.passed and gradient.evidence.returned == ["dshift", "dx"]
        elif name == "forward_only":
            assert not gradient.passed and list(gradient.evidence.skips) == [message]
        else:
            assert message in gradient.failure
            case = gradient.evidence.replay.split("--replay ")[1].strip("'")
            assert suite.replay(case)[0].verdict == "fail"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtypes": "half"}, "dtype: expected one of float16"),
        ({"layouts": ["nhwc"]}, "layout: expected one of packed"),
        ({"ranks": [-1]}, "rank: expected one of 0"),
        ({"ranks": [3]}, "no call of affine was found whose first input has 3 axes"),
        ({"rounding": ["float16", "bfloat16"]}, "only one of"),
        ({"torch": "gpu"}, "expected cpu, cuda"),
        ({"torch": "cpu", "layouts": "flipped"}, "no negative strides"),
        ({"timeout": float("nan")}, "timeout: expected seconds"),
        ({"level": "fast"}, "level: expected one of quick"),
        ({"replay": "{}"}, "not a case"),
    ],
    ids=str,
)
def test_bad_options(affine, options, message):
    with pytest.raises(ArgumentError, match=message):
        assert_matches(affine, make_right(), **options)


def test_a_function_that_cannot_travel(affine):
    lock = threading.Lock()
    with pytest.raises(ArgumentError, match="define it at the top of a file"):
        assert_matches(affine, lambda x, shift, scale: lock)
