"""Solving params and dims from the shapes of a call."""

import functools

import numpy as np
import pytest

from building import SPECS
from opsmith.core.errors import ArgumentError
from opsmith.core.sizes import fits, solve
from opsmith_codegen.project.load import load_spec

CONV = {"dy": (2, 6, 4, 3), "w": (6, 5, 3, 2)}


@functools.cache
def signature_of(name):
    return load_spec(SPECS / f"{name}.yaml").signature


@pytest.fixture
def solving(tmp_path):
    def solving(declarations, shapes, **params):
        (tmp_path / "op.yaml").write_text(declarations + '\noutputs: {y: ""}\ncompute: y = 0')
        return solve(load_spec(tmp_path / "op.yaml").signature, shapes, params).values

    return solving


@pytest.mark.parametrize(
    ("name", "shapes", "params", "outputs"),
    [
        ("bias_backward", {"dy": (4, 2, 0, 3)}, {}, [(2,)]),
        ("bias_forward", {"x": (2, 3, 4), "bias": (1, 3, 1)}, {}, [(2, 3, 4)]),
        ("layer_norm", {"x": (2, 3, 4)}, {"axis": None}, [(2, 3, 4), (2, 3), (2, 3)]),
        ("layer_norm", {"x": (2, 3, 4), "bias": (3, 4)}, {"axis": np.int8(-2)}, [(2, 3, 4), (2,), (2,)]),
        ("layer_norm", {"x": (5,)}, {}, [(5,), (), ()]),
        ("layer_norm_backward", {"x": (3, 4), "mean": (3, 1), "rstd": (3, 1)}, {}, [(3, 4), (4,), (4,)]),
        ("group_norm", {"x": (2, 6, 5), "weight": (6,)}, {"groups": 3}, [(2, 6, 5), (2, 3), (2, 3)]),
        ("prelu_backward", {"dy": (7,), "x": (7,), "weight": (1,)}, {}, [(7,), (1,)]),
        ("prelu_backward", {"dy": (7, 3), "x": (7, 3), "weight": (3,)}, {}, [(7, 3), (3,)]),
        ("conv_backward_data", CONV, {"size": (6, 4), "groups": 2}, [(2, 10, 6, 4)]),
        ("conv_backward_data", CONV, {"size": [7, 2], "stride": (2, 1), "pad_left": 1}, [(2, 5, 7, 2)]),
    ],
)
def test_the_outputs_shapes(name, shapes, params, outputs):
    sizes = solve(signature_of(name), shapes, params)
    assert [sizes.shape(tensor) for tensor in signature_of(name).outputs] == outputs


@pytest.mark.parametrize(
    ("name", "shapes", "params", "message"),
    [
        ("bias_forward", {"x": (2, 3), "bias": (4,)}, {}, r"bias: .* C = 3 \(from x\), got \(4,\)"),
        ("bias_backward", {"dy": (2,)}, {}, r"dy: .* of 2 to 8 axes, got \(2,\)"),
        ("layer_norm", {"x": (2, 3)}, {"axis": 2}, "axis: expected an axis of x, which has 2, got 2"),
        ("layer_norm", {"x": (2, 3)}, {"axis": True}, "axis: expected an axis of x, got True"),
        ("layer_norm", {"x": (2, 3)}, {"eps": "small"}, "eps: expected a number, got 'small'"),
        ("layer_norm", {"x": (2, 3)}, {"eps": np.nan}, "eps: expected at least 0, got nan"),
        ("layer_norm", {"x": (2, 3), "weight": (3, 2)}, {"axis": 0}, r"weight: .* got \(3, 2\)"),
        ("group_norm", {"x": (2, 6)}, {}, "groups: expected an integer, got nothing"),
        ("group_norm", {"x": (2, 6)}, {"groups": 2.0}, "groups: expected an integer, got 2.0"),
        ("group_norm", {"x": (2, 6)}, {"groups": 2**63}, "groups: expected an integer"),
        ("group_norm", {"x": (2, 6)}, {"groups": 4}, r"x: .*\(G K\) a multiple of 4"),
        (
            "prelu_backward",
            {"dy": (1, 4), "x": (1, 4), "weight": (2,)},
            {},
            "one for each channel; got W = 2",
        ),
        ("conv_backward_data", CONV, {"size": (6, 4, 1)}, "size: expected an integer or 2 of them"),
        ("conv_backward_data", CONV, {"size": (6, 4), "stride": (1, 0)}, "stride: expected at least 1"),
        ("conv_backward_data", CONV, {"size": 6}, r"dy: expected P = .* = \(4, 5\), got \(4, 3\)"),
        ("conv_backward_data", CONV, {"size": (6, 4), "w_op": "gelu"}, "w_op: expected one of 'identity'"),
    ],
)
def test_an_error_names_the_argument_what_was_expected_and_what_came(name, shapes, params, message):
    with pytest.raises(ArgumentError, match=message):
        solve(signature_of(name), shapes, params)


def test_factors_wait_for_a_later_input(solving):
    declarations = "inputs: {x: (A B), v: B}"
    assert solving(declarations, {"x": (12,), "v": (4,)}) == {"A": 3, "B": 4}
    declarations = "inputs: {v: B, x: (A B), u: A}"
    assert solving(declarations, {"v": (0,), "x": (0,), "u": (5,)}) == {"A": 5, "B": 0}


def test_defaults_follow_earlier_params_and_dims(solving):
    declarations = """
params:
  low: {type: int, default: 3}
  high: {type: int, default: 2 * low}
  scale: {type: float, default: rsqrt(D)}
inputs: {x: D}"""
    assert solving(declarations, {"x": (16,)}, low=5) == {"low": 5, "high": 10, "scale": 0.25, "D": 16}


def test_a_flag_decides_whether_an_axis_is_there(solving):
    declarations = "params: {keep: bool}\ndims: {U: {rank: keep, size: 1}}\ninputs: {x: N}"
    assert [solving(declarations, {"x": (2,)}, keep=keep)["U"] for keep in (False, True)] == [(), (1,)]


def test_a_size_may_not_be_negative_or_divide_by_zero(solving):
    declarations = "params: {step: int}\ndims: {M: N // step}\ninputs: {x: N}"
    assert solving(declarations, {"x": (7,)}, step=2)["M"] == 3
    with pytest.raises(ArgumentError, match="expected at least 0, got -4"):
        solving(declarations, {"x": (7,)}, step=-2)
    with pytest.raises(ArgumentError, match="divides by zero"):
        solving(declarations, {"x": (7,)}, step=0)


def test_only_extra_axes_of_length_one_fit():
    assert fits((1, 3, 1, 2), (3, 2)) and fits((1, 1), ())
    assert not fits((3, 2), (2, 3)) and not fits((3,), (3, 1)) and not fits((1, 3), (3, 1))
