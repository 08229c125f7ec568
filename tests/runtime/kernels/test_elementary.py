"""The elementary functions that a CPU gets, against PyTorch's in float64."""

import numpy as np
import pytest
import torch

from opsmith.backend.devices import current_device
from opsmith.core.functions import FUNCTIONS

# The most ulps that docs/radii.md states.
ERRORS = {"exp": 1.5, "exp2": 1.5, "expm1": 2, "log": 1.5, "log1p": 1.5, "tanh": 3, "erf": 7}
ERRORS |= {"log2": 1, "log10": 1, "erfc": 7, "sin": 2, "cos": 2, "tan": 4}
SPECIAL = np.float32(
    [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-45, -1e-45, 88.72, 88.73, -103.9, 128, -149, 20]
)
PART = 1 << 18


def worst_error(op, name, x):
    got = torch.from_numpy(op(x)).double()
    true = getattr(torch, name)(torch.from_numpy(x).double())
    rounded = true.float()
    unit = (rounded.abs().view(torch.int32) & 0x7F800000).view(torch.float32).double().clamp(min=2.0**-126)
    errors = (got - true).abs_() / unit * 2**23
    same = (got == rounded) | (got.isnan() & true.isnan())
    return errors.nan_to_num_(np.inf).masked_fill_(same, 0).max().item()


@pytest.mark.parametrize("stride", [4099, pytest.param(1, marks=[pytest.mark.slow, pytest.mark.exhaustive])])
@pytest.mark.parametrize("name", ERRORS)
def test_the_error_over_the_whole_range(name, stride, make_operator):
    if not current_device().is_cpu:
        pytest.skip("other devices use their own functions")
    op = make_operator(f"{{inputs: {{x: N}}, outputs: {{y: N}}, compute: 'y[n] = {name}(x[n])'}}")
    starts = range(0, 2**32, PART * stride)
    parts = (np.arange(start, min(start + PART * stride, 2**32), stride, np.uint32) for start in starts)
    worst = max(worst_error(op, name, part.view(np.float32)) for part in parts)
    assert max(worst, worst_error(op, name, SPECIAL)) <= ERRORS[name] <= FUNCTIONS[name].radius.ulps


def test_powers_are_within_an_ulp_and_keep_the_special_cases_of_c(make_operator):
    if not current_device().is_cpu:
        pytest.skip("other devices use their own functions")
    op = make_operator("{inputs: {x: N, p: N}, outputs: {y: N}, compute: 'y[n] = x[n] ** p[n]'}")
    random = np.random.default_rng(0)
    edges = np.concatenate([SPECIAL, np.float32([2, -2, 3, -3, 0.5, -0.5, 2**23 + 1, -(2**24), 3e38])])
    bases = random.integers(2**31, size=PART, dtype=np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        exponents = (random.uniform(-152, 130, PART) / np.log2(bases)).astype(np.float32)
        x = np.concatenate([bases, np.repeat(edges, len(edges))])
        p = np.concatenate([exponents, np.tile(edges, len(edges))])
        expected = (x.astype(float) ** p.astype(float)).astype(np.float32)
    got, numbers = op(x, p), ~np.isnan(expected)
    assert np.isnan(got[~numbers]).all()
    assert np.abs(got.view(np.int32).astype(int) - expected.view(np.int32))[numbers].max() <= 1


def test_exact_values_stay_exact(run):
    text = """
    inputs: {x: N}
    outputs: {power: N, bent: N, spread: N}
    compute: |
      power[n] = exp2(x[n]) * exp(0 * x[n]) + log(1 + 0 * x[n])
      bent[n] = tanh(x[n])
      spread[n] = erf(x[n])
    """
    x = np.float32([-126, -20, -0.0, 0, 20, 127])
    power, bent, spread = run(text, x)
    assert power.tolist() == (2.0 ** x.astype(float)).tolist()
    assert bent.tolist() == spread.tolist() == [-1, -1, 0, 0, 1, 1]
    assert np.signbit(bent).tolist() == np.signbit(x).tolist()
