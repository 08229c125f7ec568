"""How a call on CUDA tensors is launched, on a fake driver. CPU tensors stand in for those of the GPU."""

import contextlib

import numpy as np
import pytest
import torch

pytest.importorskip("cuda.bindings")

import fake_cuda
import opsmith
import opsmith_ops
from opsmith import ArgumentError
from opsmith.execute.memo import Memo
from opsmith.plan.policy import Policy, forced
from opsmith.torch import cuda, wrap, wrapping

STREAM = 5
layer_norm, bias_forward, embedding = map(
    wrap, (opsmith_ops.layer_norm, opsmith_ops.bias_forward, opsmith_ops.embedding)
)


@pytest.fixture
def fake(monkeypatch):
    """Kernels run at once, unless a graph is being captured."""
    fake, device = fake_cuda.install(monkeypatch)
    address, queue = torch.Tensor.data_ptr, fake.queue

    def data_ptr(tensor):
        storage = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
        fake.allocations[address(storage)] = storage.numpy()
        return address(tensor)

    def at_once(stream, command):
        result = queue(stream, command)
        fake.drain(STREAM)
        return result

    monkeypatch.setattr(torch.Tensor, "data_ptr", data_ptr)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(fake, "queue", at_once)
    monkeypatch.setattr(cuda, "current_stream", lambda ordinal: STREAM)
    monkeypatch.setattr(cuda.cuda, "device_at", lambda ordinal: device)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: STREAM in fake.captures)
    for op in wrapping._wrapped.values():  # They must not remember another test's device.
        monkeypatch.setattr(op, "_ways", Memo())
        monkeypatch.setattr(op, "_launchers", Memo())
    return fake


@contextlib.contextmanager
def captured(fake):
    """Gives a function that replays the graph."""
    commands = fake.captures[STREAM] = []
    try:
        yield lambda: [command() for command in commands]
    finally:
        del fake.captures[STREAM]


def test_tensors_are_used_where_they_lie_on_the_current_stream(fake):
    for seed in range(5):  # A repeated call takes a shorter way.
        torch.manual_seed(seed)
        x, weight = torch.randn(5, 30)[1:, 3:23], torch.randn(40)[::2]
        rstd, y = layer_norm(weight=weight, x=x, outputs=["rstd", "y"])
        torch.testing.assert_close(y, torch.nn.functional.layer_norm(x, (20,), weight))
        _, stream, pointers = fake.launches[-1]
        assert stream == STREAM and {t.data_ptr() // 64 * 64 for t in (x, weight, y, rstd)} == set(
            pointers
        ) - {0}


def test_overloads_and_numbers_are_launched_directly_too(fake):
    binary, whole = wrap(opsmith_ops.binary), torch.arange(5)
    for number in range(3):
        torch.testing.assert_close(binary(whole, number), whole + number)
        torch.testing.assert_close(binary(whole / 2, number), whole / 2 + number)
    assert [stream for _, stream, _ in fake.launches[-4:]] == [STREAM] * 4


def test_scratch_comes_from_pytorch(fake):
    x = torch.randn(3, 500)
    with forced(Policy("split", smallest=True)):
        torch.testing.assert_close(layer_norm(x).y, torch.nn.functional.layer_norm(x, (500,)))
    assert len(set(fake.launches[-1][2])) > 5 and cuda.cuda.device_at(0).pool.managed_bytes == 0


def test_gradients_flow_through_a_direct_launch(fake):
    x, weight = torch.randn(4, 8, requires_grad=True), torch.nn.Parameter(torch.randn(1, 8))
    ours, theirs = layer_norm(x, weight).y, torch.nn.functional.layer_norm(x, (8,), weight[0])
    seed = torch.randn(4, 8)
    torch.testing.assert_close(*(torch.autograd.grad(y, (x, weight), seed) for y in (ours, theirs)))
    assert "Launched" in ours.grad_fn.name()


def test_out_may_be_the_input_or_overlap_it(fake):
    bias = torch.randn(8)
    for shift in (0, 1, 0, None, 1):
        storage = torch.randn(7, 16)[:, :8]
        x = storage[:6]
        out, expected = torch.empty(7, 16)[:6, :8] if shift is None else storage[shift:][:6], x + bias
        version = out._version
        assert bias_forward(x, bias, out=out) is out and out._version > version
        torch.testing.assert_close(out, expected)
    with pytest.raises(ArgumentError, match=r"torch\.no_grad"):
        bias_forward(x, bias.requires_grad_(), out=x)


def test_a_capture_needs_a_warm_up_and_then_replays(fake):
    x, bias = torch.ones(3, 8), torch.ones(8)
    with captured(fake), pytest.raises(RuntimeError, match="Warm up first"):
        bias_forward(x, bias)
    bias_forward(x, bias)
    with captured(fake) as replay:
        y = bias_forward(x, bias)
    x += 1
    replay()
    assert (y == 3).all()


def test_an_index_out_of_range_is_raised_once_by_what_comes_next(fake):
    weight, good, bad = torch.randn(4, 3), torch.tensor([3, 0]), torch.tensor([1, 4])
    for later in (opsmith.synchronize, lambda: embedding(good, weight)):
        embedding(bad, weight)
        with pytest.raises(IndexError, match=r"out of range for weight.*earlier call"):
            later()
        assert torch.equal(embedding(good, weight), weight[good])


def test_errors_do_not_pass_between_tensors_and_device_arrays(fake):
    weight, good, bad = torch.randn(4, 3), torch.tensor([3, 0]), torch.tensor([1, 4])
    arrays = [opsmith.to_device(tensor.numpy()) for tensor in (weight, good, bad)]
    y = opsmith_ops.embedding(arrays[2], arrays[0])
    assert torch.equal(embedding(good, weight), weight[good])
    embedding(bad, weight)
    assert (opsmith_ops.embedding(arrays[1], arrays[0]).numpy() == weight[good].numpy()).all()
    with pytest.raises(IndexError, match=r"\(4, 3\)$"):
        y.numpy()
    with pytest.raises(IndexError, match="earlier call"):
        opsmith.synchronize()
    opsmith.synchronize()


def test_each_call_can_be_verified_on_its_own_data(fake, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "always")
    x, bias = torch.randn(3, 8), torch.randn(8)
    np.testing.assert_array_equal(bias_forward(x, bias), x + bias)


def test_a_growing_length_is_planned_only_at_first(fake, monkeypatch):
    softmax, planned, plan = wrap(opsmith_ops.softmax), [], opsmith.Operator.plan
    monkeypatch.setattr(opsmith.Operator, "plan", lambda *args: planned.append(1) or plan(*args))
    scores = torch.randn(3, 40)
    for length in range(1, 41):
        if length == 12:
            planned.clear()
        torch.testing.assert_close(softmax(scores[:, :length]), scores[:, :length].softmax(-1))
    assert not planned


def test_a_declared_length_needs_no_second_program(fake, make_operator):
    op = wrap(make_operator("{inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = x[n] + 1.5'}", "grows"))
    assert op.vary("N") is op
    x = torch.arange(300_100.0)
    op(x[:300_001])
    with captured(fake) as replay:
        y = op(x[:300_002])
    replay()
    assert torch.equal(y, x[:300_002] + 1.5)
