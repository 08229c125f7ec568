"""The tolerances that other kernel libraries test with, to set beside opsmith's radii."""

from __future__ import annotations

import numpy as np

from opsmith.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array
from opsmith.core.reference import run_reference
from opsmith.operator import Operator
from opsmith.plan import Plan
from opsmith.verify.cases import Case
from opsmith.verify.harness import run_twice

# MIOpen's limits for float32 and float16. Float64 takes the first, and bfloat16, with three bits fewer,
# eight times the second.
_RMS_LIMITS = {FLOAT64: 1.5e-6, FLOAT32: 1.5e-6, FLOAT16: 8.2e-3, BFLOAT16: 8 * 8.2e-3}


def assert_close_accepts(got: Array, expected: Array) -> bool:
    """`torch.testing.assert_close` at its defaults, with the reference rounded to the output's dtype."""
    import torch

    dtype = getattr(torch, got.dtype.name)
    exact = got.astype(np.float64) if got.dtype in _RMS_LIMITS else got
    try:
        torch.testing.assert_close(torch.tensor(exact).to(dtype), torch.tensor(np.array(expected)).to(dtype))
    except AssertionError:
        return False
    return True


def rms_accepts(got: Array, expected: Array) -> bool:
    """The root mean square error over the largest magnitude."""
    if got.dtype not in _RMS_LIMITS or not got.size:
        return np.array_equal(got, expected)
    with np.errstate(all="ignore"):
        ours, theirs = got.astype(np.float64), expected.astype(got.dtype).astype(np.float64)
        largest = max(np.abs(ours).max(), np.abs(theirs).max(), np.finfo(np.float64).tiny)
        return bool(np.sqrt(np.mean(((ours - theirs) / largest) ** 2)) < _RMS_LIMITS[got.dtype])


RULES = {"assert_close": assert_close_accepts, "rms": rms_accepts}


def refusals(op: Operator, case: Case, plan: Plan) -> set[str] | None:
    """The rules that refuse a case's results. None where NaN or an infinity is the right result."""
    run = run_twice(plan, case.inputs(plan.problem), case.in_place)
    if isinstance(run.results, IndexError):
        return None
    problem = plan.problem
    expected = run_reference(op.reference_function, op.signature, problem.sizes, run.inputs, problem.outputs)
    with np.errstate(over="ignore"):
        if not all(np.isfinite(expected[name].astype(got.dtype)).all() for name, got in run.results.items()):
            return None
    return {
        rule
        for rule, accepts in RULES.items()
        if not all(accepts(got, expected[name]) for name, got in run.results.items())
    }
