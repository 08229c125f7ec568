"""A gradient starts from the product that its forward call kept."""

from functools import partial

import pytest
import torch
from support.building import build_operator
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import opsmith_ops
from opsmith.plan import Plan
from opsmith.torch import wrap

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")

convolve = wrap(opsmith_ops.conv_forward)

PROJECTED = """
name: projected
inputs:
  x: N I
  w: O I
outputs:
  y: N O
gradient: [x, w]
narrow: [a]
compute: |
  a[n, o] = sum(x[n, i] * w[o, i] for i in I)
  y[n, o] = a[n, o] * sigmoid(a[n, o])
"""


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def drawn(request, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    generator = torch.Generator().manual_seed(0)

    def draw(*shapes, dtype=torch.float32):
        return [torch.randn(s, generator=generator).to(request.param, dtype).requires_grad_() for s in shapes]

    return draw


@pytest.fixture
def products(monkeypatch):
    """The first value of each product whose plan is built with a kept tensor."""
    found, original = [], Plan.__init__

    def record(plan, problem, device, steps, policy):
        if any(name.startswith("kept_") for name in problem.views):
            found.extend(step.stage.values[0].name for step in steps if step.stage.contraction)
        original(plan, problem, device, steps, policy)

    monkeypatch.setattr(Plan, "__init__", record)
    return found


def check(ours, theirs, inputs, tolerance=1e-3):
    exact = [x.detach().double().requires_grad_() for x in inputs]
    expected = torch.autograd.grad(theirs(*exact).square().sum(), exact)
    for got, true in zip(torch.autograd.grad(ours(*inputs).square().sum(), inputs), expected):
        torch.testing.assert_close(got.double(), true, atol=tolerance * true.abs().max().item(), rtol=0)


def silu_after(*inputs, **params):
    return functional.silu(functional.conv2d(*inputs, **params))


def test_a_convolution_with_an_activation_runs_once(drawn, products, monkeypatch):
    monkeypatch.delenv("OPSMITH_VERIFY")
    check(lambda *x: convolve(*x, activation="silu"), silu_after, drawn((2, 4, 9, 7), (6, 4, 3, 3), (6,)))
    assert products == ["y_part", "dx", "dw"]


def test_a_kept_product_is_channels_last_like_its_call(drawn, products):
    x, w = (
        each.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
        for each in drawn((2, 4, 9, 7), (6, 2, 3, 3))
    )
    ours, theirs = partial(convolve, activation="silu", groups=2), partial(silu_after, groups=2)
    check(ours, theirs, [x, w])
    assert products == ["y_part", "dx", "dw"]
    y = ours(x, w)
    assert y.grad_fn.saved_tensors[-1].stride(1) == 1


def test_a_product_that_comes_back_in_another_order_is_computed_again(drawn, products):
    x, w = drawn((2, 4, 9, 7), (6, 4, 3, 3))
    x = x.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: t.contiguous() if t.ndim == 4 else t, lambda t: t
    ):
        check(partial(convolve, activation="silu"), silu_after, [x, w])
    assert products == ["y_part", "y_part", "dx", "dw"]


def test_nothing_is_kept_where_the_gradient_would_not_read_it(drawn, products):
    check(convolve, functional.conv2d, drawn((2, 4, 9, 7), (6, 4, 3, 3), (6,)))
    assert not products


def test_under_a_checkpoint(drawn):
    def ours(*inputs):
        return checkpoint(partial(convolve, activation="silu"), *inputs, use_reentrant=False)

    check(ours, silu_after, drawn((2, 4, 9, 7), (6, 4, 3, 3), (6,)))


def test_under_compile(drawn):
    compiled = torch.compile(lambda *x: convolve(*x, activation="silu"), fullgraph=True, backend="aot_eager")
    check(compiled, silu_after, drawn((2, 4, 9, 7), (6, 4, 3, 3), (6,)))


def test_a_narrow_product_is_kept_in_16_bits_unless_the_types_differ(drawn, products, tmp_path):
    def theirs(x, w):
        return functional.silu(x @ w.T)

    project = wrap(build_operator(PROJECTED, tmp_path))
    x, w = ((each / 8).detach().requires_grad_() for each in drawn((5, 264), (6, 264), dtype=torch.float16))
    check(project, theirs, [x, w.detach().float().requires_grad_()], 1e-2)
    assert not products
    check(project, theirs, [x, w], 1e-2)
    assert products == ["a", "dx", "dw"]
    y = project(x, w)
    assert [each.dtype for each in y.grad_fn.saved_tensors] == [torch.float16] * 3


@pytest.mark.parametrize(
    ("width", "expected"), [(8, []), (264, ["gate", "up", "y", "dhidden", "dx_sum", "dx_sum2"])]
)
def test_short_sums_stream_and_long_ones_are_kept(drawn, products, width, expected):
    def theirs(x, gate, up, down):
        return (functional.silu(x @ gate.T) * (x @ up.T)) @ down.T

    x, *weights = drawn((5, width), (6, width), (6, width), (3, 6))
    weights = [each.detach() for each in weights]
    feed_forward = wrap(opsmith_ops.gated_feed_forward)
    check(lambda x: feed_forward(x, *weights), lambda x: theirs(x, *(each.double() for each in weights)), [x])
    assert products == expected
