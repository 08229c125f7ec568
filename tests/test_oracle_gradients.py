"""Every shipped derived gradient against PyTorch's autograd, on the calls in the table of oracles."""

import numpy as np
import pytest
import torch

import opsmith_ops
from arranging import assert_matches, by_name, normal
from oracles import ORACLES
from oracles.records import as_tensors

DIFFERENTIABLE = [name for name in ORACLES if getattr(opsmith_ops, name).signature.gradient]
CALLS = [(name, title) for name in DIFFERENTIABLE for title in ORACLES[name].calls]


def check(name, call, half, seeded=None):
    """Seeds the outputs in `seeded`, or each one that PyTorch differentiates."""
    op, inputs = getattr(opsmith_ops, name), call.inputs()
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
        assert_matches(
            got, expected[output].numpy(), got.dtype if half == "reference" else np.float32, output
        )


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_typical(name):
    check(name, ORACLES[name].typical, "reference")
    check(
        name, ORACLES[name].typical, "reference", seeded=getattr(opsmith_ops, name).signature.output_names[:1]
    )


@pytest.mark.parametrize(("name", "title"), CALLS)
def test_reference(name, title):
    check(name, ORACLES[name].calls[title], "reference")


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_typical_kernel(name):
    check(name, ORACLES[name].typical, "kernel")


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "title"), CALLS)
def test_kernel(name, title):
    check(name, ORACLES[name].calls[title], "kernel")
