"""Operators as PyTorch custom operators."""

import functools
import re
import runpy
import subprocess
import sys

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental import _config as fx_config
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import opsmith
import opsmith_ops
from building import ROOT
from opsmith import ArgumentError
from opsmith.torch import wrap
from oracles import ORACLES

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")

layer_norm = wrap(opsmith_ops.layer_norm)
conv_forward = wrap(opsmith_ops.conv_forward)

# Its names are ones that PyTorch has a use for, and only one of its inputs has a gradient.
AWKWARD = """
    params:
      device: {type: float, default: 2}
      größe: {type: int, default: 1}
    inputs:
      shift: {shape: N, default: 0}
      self: N
    outputs:
      y: N
      top: {shape: "", dtype: int}
    gradient: [self]
    compute: |
      y[n] = self[n] * device + shift[n] + größe
      top = argmax(self[n] for n in N)
"""


@pytest.fixture(autouse=True)
def unprobed(monkeypatch):
    """PyTorch is the judge here, and the probes would take as long as the tests."""
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


def leaves(*shapes, dtype=torch.float32, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(s, generator=generator).to(device, dtype).requires_grad_() for s in shapes]


def assert_same_with_gradients(ours, theirs, inputs, **tolerances):
    torch.testing.assert_close(ours, theirs, **tolerances)
    seed = torch.linspace(-1, 2, theirs.numel()).view(theirs.shape).to(theirs)
    gradients = (torch.autograd.grad(y, inputs, seed) for y in (ours, theirs))
    torch.testing.assert_close(*gradients, **tolerances)


def test_results_are_those_of_the_operator():
    x, weight, bias = leaves((4, 8), (1, 8), 8)
    assert wrap(opsmith_ops.layer_norm) is layer_norm
    assert layer_norm(x, weight, bias)._fields == ("y", "mean", "rstd")
    rstd, mean = layer_norm(x, outputs=["rstd", "mean"], eps=0)
    torch.testing.assert_close((rstd, mean), (1 / x.std(1, correction=0), x.mean(1)))
    y = layer_norm(x, weight, bias=bias, outputs="y")
    assert_same_with_gradients(y, functional.layer_norm(x, (8,), weight[0], bias), (x, weight, bias))


def test_bfloat16_and_channels_last():
    x = leaves((2, 4, 3, 5), dtype=torch.bfloat16)[0].contiguous(memory_format=torch.channels_last)
    y = wrap(opsmith_ops.bias_forward)(x, torch.ones(4, dtype=torch.bfloat16))
    assert y.stride() == x.stride()
    assert torch.equal(y, x + 1)


@pytest.mark.slow
def test_opcheck():
    torch.library.opcheck(layer_norm.op, leaves((4, 8), 8, 8), {"axis": 1})
    torch.library.opcheck(layer_norm.op, leaves((4, 8)), {"outputs": "rstd,mean"})
    torch.library.opcheck(conv_forward.op, leaves((2, 4, 7, 6), (6, 2, 3, 2)), {"stride": [2], "groups": 2})


@pytest.mark.slow
def test_gradcheck_through_every_output():
    assert torch.autograd.gradcheck(layer_norm, leaves((2, 3), 3, 3, dtype=torch.float64))


@pytest.mark.slow
def test_one_compiled_graph_serves_every_size():
    def ours(x, w):
        y = conv_forward(x, w, stride=2, groups=2)
        return layer_norm(y.sin()).y

    def theirs(x, w):
        y = functional.conv2d(x, w, stride=2, groups=2)
        return functional.layer_norm(y.sin(), y.shape[-1:])

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(ours, backend=counter, fullgraph=True, dynamic=True)
    for shape in (5, 4, 7, 19), (7, 4, 20, 16):
        inputs = leaves(shape, (6, 2, 3, 2))
        assert_same_with_gradients(compiled(*inputs), theirs(*inputs), inputs, atol=1e-3, rtol=1e-3)
    assert counter.frame_count == 1


def test_the_default_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    inputs = leaves((4, 8), 8, 8)
    compiled = torch.compile(lambda *inputs: layer_norm(*inputs, outputs="y"), fullgraph=True)
    assert_same_with_gradients(compiled(*inputs), functional.layer_norm(inputs[0], (8,), *inputs[1:]), inputs)


def as_tensor(array):
    """PyTorch takes no float8 from NumPy."""
    if array.dtype.name.startswith("float8"):
        return torch.tensor(array.view("uint8")).view(getattr(torch, array.dtype.name))
    return torch.tensor(array)


@pytest.mark.parametrize("name", ORACLES)
def test_shapes_are_inferred_with_the_batch_left_open(name):
    op, call = getattr(opsmith_ops, name), ORACLES[name].typical
    arrays = call.inputs()
    expected = op.reference(**arrays, **call.params, outputs=op.signature.output_names)

    def function(inputs):
        return tuple(wrap(op)(**inputs, **call.params, outputs=op.signature.output_names))

    # Else a batch that happens to equal a fixed size would be fixed with it.
    with fx_config.patch(use_duck_shape=False):
        traced = make_fx(function, tracing_mode="symbolic")({k: as_tensor(x) for k, x in arrays.items()})
    first, *_, last = traced.graph.nodes
    batch = first.meta["val"].shape[0]
    assert isinstance(batch, torch.SymInt) and not batch.node.expr.is_number
    shapes = [tuple(map(int, node.meta["val"].shape)) for node in last.all_input_nodes]
    assert shapes == [y.shape for y in expected]


def test_awkward_names_and_missing_gradients(make_operator):
    op = wrap(make_operator(AWKWARD))
    x, shift = leaves(5, 5)
    y, top = op(self=x, device=3.0, größe=2)
    assert_same_with_gradients(y, 3 * x + 2, x)
    assert top == x.argmax() and not top.requires_grad
    with pytest.raises(RuntimeError, match="no gradient for shift: list that under `gradient:`"):
        op(shift, x).y.sum().backward()
    (dx,) = torch.autograd.grad(op(None, x).y.sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        dx.sum().backward()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": None}, "x: expected a tensor, got nothing"),
        ({"weight": [1.0]}, "weight: expected a tensor, got list"),
        ({"weight": torch.ones(3)}, r"weight: expected shape \[I...\]"),
        ({"weight": torch.ones(8, dtype=torch.complex64)}, "weight: expected dtype .* got torch.complex64"),
        ({"weight": torch.ones(8, device="meta")}, "weight: expected a tensor on cpu"),
        ({"into": torch.ones(4, 8)}, "into: layer_norm has no such argument"),
        ({"out": [0.0]}, "out: expected a tensor to write y into"),
        ({"out": torch.ones(4, 7)}, r"out \(y\): expected shape"),
        ({"outputs": "men"}, "did you mean mean"),
        ({"eps": -1.0}, "eps: expected at least 0"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        layer_norm(**{"x": torch.ones(4, 8), **arguments})


def test_out_on_the_cpu_is_a_declared_mutation():
    bias_forward, bias = wrap(opsmith_ops.bias_forward), torch.randn(8)

    def function(x):
        rstd = layer_norm(x, out={"y": x}, outputs=["y", "rstd"]).rstd
        return bias_forward(x, bias, out=x), rstd

    for run in function, torch.compile(function, backend="aot_eager", fullgraph=True):
        x = torch.randn(4, 8)
        expected = functional.layer_norm(x, (8,)) + bias, (x.var(1, correction=0) + 1e-5) ** -0.5
        torch.testing.assert_close(run(x), expected)
        torch.testing.assert_close(x, expected[0])
    torch.library.opcheck(bias_forward.op_into, ([torch.zeros(4, 8)], "y", torch.ones(4, 8), bias))
    with pytest.raises(ArgumentError, match="no_grad"):
        function(torch.ones(4, 8, requires_grad=True))


def test_autocast_narrows_the_inputs_of_products_alone():
    x, w = leaves((2, 4, 7, 6), (6, 4, 3, 2))
    with torch.autocast("cpu", torch.bfloat16):
        y = conv_forward(x, w=w)
        assert layer_norm(x).y.dtype == torch.float32
    expected = functional.conv2d(x.bfloat16().float(), w.bfloat16().float()).bfloat16()
    torch.testing.assert_close(y, expected)
    assert [each.dtype for each in torch.autograd.grad(y.sum(), (x, w))] == 2 * [torch.float32]


@pytest.mark.slow
def test_the_llama_example_follows_pytorch_to_rounding():
    example = runpy.run_path(str(ROOT / "examples" / "llama.py"))
    (ours, _), (theirs, _) = (example["train"](example[ops], "cpu", 15) for ops in ("Ours", "Theirs"))
    assert ours == pytest.approx(theirs, rel=1e-4, abs=0) and ours[-1] < ours[0] * 0.8


@pytest.mark.slow
def test_the_example_follows_pytorch_to_rounding():
    example = runpy.run_path(str(ROOT / "examples" / "train.py"))
    ours, theirs = (example["train"](example["network"](*example[k]), 30) for k in ("OURS", "THEIRS"))
    assert ours == pytest.approx(theirs, rel=1e-5, abs=0)
    assert ours[-1] < ours[0] * 0.6


def test_nothing_else_needs_pytorch():
    script = (
        "import sys; sys.modules['torch'] = None; import opsmith_ops; print('fine'); import opsmith.torch"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "fine\n"
    assert "opsmith.torch needs PyTorch" in result.stderr


@pytest.mark.slow
def test_the_manual_runs(monkeypatch):
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))
    text = (ROOT / "docs" / "pytorch.md").read_text("utf-8")
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert names["x"].grad.shape == (8, 64)
    assert names["cache"].abs().sum((0, 2)).nonzero().tolist() == [[5]]


def test_int16(make_operator):
    text = """
        inputs: {q: {shape: N, dtype: int16}, x: N}
        outputs: {y: N, doubled: {shape: N, dtype: like q}}
        gradient: [x]
        compute: |
          y[n] = q[n] * x[n]
          doubled[n] = 2 * q[n]
    """
    q, x = torch.tensor([-20000, 3, 20000], dtype=torch.int16), torch.ones(3, requires_grad=True)
    y, doubled = wrap(make_operator(text, "shorts"))(q, x)
    assert (doubled.dtype, doubled.tolist()) == (torch.int16, [-32768, 6, 32767])
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == q.tolist()


def test_a_capture_refuses_a_wrapped_operator():
    with pytest.raises(RuntimeError, match="could not call a PyTorch operator"), opsmith.capture():
        wrap(opsmith_ops.softmax)(torch.ones(2, 3))
