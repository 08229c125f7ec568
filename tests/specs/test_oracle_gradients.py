"""Every shipped derived gradient against PyTorch's autograd, on the calls in the table of oracles.

PyTorch's gradients at NaN are accidents of its kernels, and differ between their vector loops and tails. So
the inputs here have no NaN, and where PyTorch makes one from an infinity, any value passes.
"""

import numpy as np
import pytest
import torch

import opsmith_ops
from arranging import assert_matches, by_name, is_float, normal
from oracles import ORACLES
from oracles.records import as_tensors
from sampling import EXHAUSTIVE_SUITES

DIFFERENTIABLE = [name for name in ORACLES if getattr(opsmith_ops, name).signature.gradient]
CALLS = [(name, title) for name in DIFFERENTIABLE for title in ORACLES[name].calls]


def without_nan(array):
    return np.where(np.isnan(array), array.dtype.type(0.5), array) if is_float(array) else array


def check(name, call, half, seeded=None):
    """Seeds the outputs in `seeded`, or each one that PyTorch differentiates."""
    op, inputs = getattr(opsmith_ops, name), {key: without_nan(x) for key, x in call.inputs().items()}
    names, tensors = op.signature.gradient, as_tensors(inputs)
    wanted = {names.results[key]: x.requires_grad_() for key, x in tensors.items() if key in names.results}
    results = ORACLES[name].function(**tensors, **call.params)
    seeds = {
        key: normal(*y.shape, seed=position)
        for position, (key, y) in enumerate(results.items())
        if y.requires_grad and key in (seeded or results)
    }
    total = sum(
        (results[key] * torch.from_numpy(np.array(seed, np.float64))).sum() for key, seed in seeds.items()
    )
    expected = dict(zip(wanted, torch.autograd.grad(total, list(wanted.values()), materialize_grads=True)))

    arguments = inputs | {names.seeds[key]: seed for key, seed in seeds.items()} | call.params
    derived = getattr(opsmith_ops, names.operator)
    function = derived.reference if half == "reference" else derived
    for output, got in by_name(function(**arguments, outputs=list(wanted)), wanted).items():
        right = expected[output].numpy().reshape(got.shape)  # An input may have extra axes of length 1.
        right = np.where(np.isnan(right), got.astype(np.float64), right)
        if half == "reference":
            np.testing.assert_allclose(got, right, rtol=1e-10, atol=1e-12, err_msg=output)
        else:
            assert_matches(got, right, name=output)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_typical(name):
    check(name, ORACLES[name].typical, "reference")
    check(
        name, ORACLES[name].typical, "reference", seeded=getattr(opsmith_ops, name).signature.output_names[:1]
    )


@pytest.mark.parametrize(("name", "title"), CALLS)
def test_reference(name, title):
    check(name, ORACLES[name].calls[title], "reference")


def in_ci_if_its_suite_is_not(name):
    mark = pytest.mark.slow if f"{name}_grad" in EXHAUSTIVE_SUITES else pytest.mark.exhaustive
    return pytest.param(name, marks=mark)


@pytest.mark.parametrize("name", [in_ci_if_its_suite_is_not(name) for name in DIFFERENTIABLE])
def test_typical_kernel(name):
    check(name, ORACLES[name].typical, "kernel")


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "title"), CALLS)
def test_kernel(name, title):
    check(name, ORACLES[name].calls[title], "kernel")
