"""A gradient starts from the row statistics that its forward call kept."""

import pytest
import torch
from torch.nn import functional

import opsmith_ops
from opsmith.plan import Plan
from opsmith.torch import wrap

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")

attention = wrap(opsmith_ops.scaled_dot_product_attention)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def heads(request, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    generator = torch.Generator().manual_seed(0)
    shapes = (1, 4, 19, 8), (1, 2, 37, 8), (1, 2, 37, 6)
    return [torch.randn(shape, generator=generator).to(request.param).requires_grad_() for shape in shapes]


@pytest.fixture
def passes(monkeypatch):
    """The values of each stream whose plan is built."""
    found, original = [], Plan.__init__

    def record(plan, problem, device, steps, policy):
        if any(name.startswith("kept_") for name in problem.views):
            found.extend(step.stage.values[-1].name for step in steps if step.stage.stream)
        original(plan, problem, device, steps, policy)

    monkeypatch.setattr(Plan, "__init__", record)
    return found


def check(ours, heads, after=lambda y: y):
    theirs = functional.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True).clone()
    gradients = (torch.autograd.grad(after(y).square().sum(), heads) for y in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("outputs", "scale"), [(None, None), ("y", 8**-0.5)])
def test_the_forward_pass_runs_once(heads, passes, outputs, scale):
    fresh = [each.detach()[:, :, : 18 - bool(outputs)].clone().requires_grad_() for each in heads]
    check(attention(*fresh, is_causal=True, scale=scale, outputs=outputs), fresh)
    assert passes == ["y", "dquery", "dvalue"]


def test_a_result_may_be_overwritten_before_the_gradient(heads):
    check(attention(*heads, is_causal=True), heads, torch.Tensor.sigmoid_)


def test_under_compile(heads):
    compiled = torch.compile(lambda *x: attention(*x, is_causal=True), fullgraph=True, backend="aot_eager")
    check(compiled(*heads), heads)


def test_each_call_can_be_verified(heads, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "always")
    check(attention(*heads, is_causal=True), heads)
