"""Calls that PyTorch takes beside the usual one: several axes, no batch, integers, numbers and overloads.

Each goes to the operator under its own name. Its reference meets PyTorch here, and with `slow` its kernels.
"""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opsmith_ops
from arranging import normal
from opsmith import ArgumentError
from opsmith.torch import wrap


def integers(*shape, dtype=np.int64, low=-50, high=50):
    return np.random.default_rng(len(shape)).integers(low, high, shape).astype(dtype)


def call(name, peer, *inputs, **params):
    return name, peer, inputs, params


def norm(x):
    return torch.linalg.vector_norm(x, 3, (0, 2))


def where_largest(x):
    """Over axes 0 and 2."""
    return tuple(x.movedim(1, 0).flatten(1).max(1))


def unpooled(dy):
    return torch.autograd.functional.vjp(lambda x: F.avg_pool2d(x, 2), dy.new_zeros(3, 4, 6), dy)[1]


def soft(x, target, weight):
    options = {"weight": weight, "label_smoothing": 0.25}
    return tuple(F.cross_entropy(x, target, reduction=each, **options) for each in ("none", "sum", "mean"))


def resized(name, mode, shape, factor, **params):
    peer = lambda x: F.interpolate(x, scale_factor=factor, mode=mode, **params)  # noqa: E731
    return call(name, peer, normal(*shape), scale_factor=factor, **params)


X, CUBE, IMAGE = normal(3, 4, 5, 6), normal(4, 4, 4), normal(3, 7, 8)
BIG = integers(3, 5) + 2**40
INT32, INT8 = integers(3, 5, dtype=np.int32), integers(5, dtype=np.int8, low=1, high=4)
CALLS = {
    "sum, neighbouring axes": call("sum", lambda x: x.sum((1, 2)), X, axis=(1, 2)),
    "sum, axes apart": call("sum", lambda x: x.sum((0, 2), True), X, axis=[2, 0], keepdim=True),
    "sum, a cube": call("sum", lambda x: x.sum((0, 2)), CUBE, axis=(0, -1)),
    "sum, a list of one": call("sum", lambda x: x.sum(1), X, axis=(1,)),
    "sum, all": call("sum", torch.sum, X, axis=()),
    "mean, all but channels": call("mean", lambda x: x.mean((0, 2, 3)), X, axis=(0, 2, 3)),
    "prod, all": call("prod", torch.prod, normal(2, 3), axis=()),
    "max, axes apart": call("max", where_largest, CUBE, axis=(0, 2)),
    "argmin, all": call("argmin", lambda x: x.argmin(keepdim=True), X, axis=(), keepdim=True),
    "vector_norm, axes apart": call("vector_norm", norm, X, axis=(0, 2), ord=3),
    "conv, no batch": call("conv_forward", F.conv2d, IMAGE, normal(4, 3, 3, 2), normal(4)),
    "conv, no batch, pointwise": call("conv_forward", F.conv2d, IMAGE, normal(4, 3, 1, 1)),
    "conv, no batch, 1-D": call("conv_forward", F.conv1d, normal(3, 9), normal(4, 3, 2)),
    "transposed conv, no batch": call("conv_transpose", F.conv_transpose2d, IMAGE, normal(3, 2, 3, 2)),
    "max_pool, no batch": call(
        "max_pool", lambda x: F.max_pool2d(x, 2, return_indices=True), IMAGE, kernel_size=(2, 2)
    ),
    "avg_pool, no batch, 1-D": call("avg_pool", lambda x: F.avg_pool1d(x, 2), normal(3, 9), kernel_size=2),
    "avg_pool, a batch as ever": call("avg_pool", lambda x: F.avg_pool1d(x, 2), IMAGE, kernel_size=2),
    "avg_pool_backward, no batch": call(
        "avg_pool_backward", unpooled, normal(3, 2, 3), size=(4, 6), kernel_size=2
    ),
    "sum of integers": call("sum", lambda x: x.sum(), BIG, axis=()),
    "sum of bytes": call("sum", lambda x: x.sum(-1), np.full(300, 255, np.uint8)),
    "prod of integers": call("prod", lambda x: x.prod(-1), INT32),
    "max of integers": call("max", lambda x: tuple(x.max(0)), INT32, axis=0),
    "min of integers": call("min", lambda x: tuple(x.min(-1)), BIG),
    "argmax of integers": call("argmax", lambda x: x.argmax(-1), BIG),
    "argmin of integers": call("argmin", lambda x: x.argmin(-1), BIG),
    "cumsum of integers": call("cumsum", lambda x: x.cumsum(-1), INT32),
    "cat of two widths": call("cat", lambda *both: torch.cat(both), INT32, BIG),
    "cat of five": call(
        "cat", lambda *each: torch.cat(each, 1), *[normal(2, n) for n in range(1, 6)], axis=1
    ),
    "cat of three widths": call("cat", lambda *each: torch.cat(each), INT32, INT8[None], BIG),
    "integers": call("binary", lambda a, b: a.sub(b, alpha=3), BIG, INT8, function="sub", alpha=3),
    "powers of integers": call("binary", torch.pow, INT32, INT8, function="pow"),
    "a quotient of integers": call("binary", torch.div, INT32, INT8, function="div"),
    "integers and floats": call("binary", torch.mul, INT32, normal(5), function="mul"),
    "floats and integers": call("binary", torch.mul, normal(3, 5), INT8, function="mul"),
    "floats and an int": call("binary", torch.pow, X, 2, function="pow"),
    "floats and a float": call("binary", torch.add, X, 0.1),
    "integers and an int": call("binary", torch.add, INT32, 7),
    "probabilities": call(
        "cross_entropy", soft, X, np.abs(normal(3, 4, 5, 6)), normal(4), label_smoothing=0.25
    ),
    "nearest, doubled": resized("upsample_nearest", "nearest", (2, 3, 4, 5), 2),
    "nearest, by 1.7": resized("upsample_nearest", "nearest", (2, 3, 4, 5), 1.7),
    "nearest, by 0.6": resized("upsample_nearest", "nearest", (2, 3, 9), 0.6),
    "bilinear, by 1.7": resized("upsample_bilinear", "bilinear", (2, 3, 4, 5), 1.7),
    "bilinear, with corners": resized("upsample_bilinear", "bilinear", (2, 3, 4, 5), 1.7, align_corners=True),
    "trilinear, by 2/3": resized("upsample_bilinear", "trilinear", (1, 2, 4, 5, 7), 2 / 3),
}
each_call = pytest.mark.parametrize(("name", "peer", "inputs", "params"), CALLS.values(), ids=CALLS)


def tensors(inputs, dtype=None):
    made = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in inputs]
    return [x.to(dtype) if dtype and torch.is_tensor(x) and x.is_floating_point() else x for x in made]


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


@each_call
def test_the_reference(name, peer, inputs, params):
    got = listed(getattr(opsmith_ops, name).reference(*inputs, **params))
    for ours, theirs in zip(got, listed(peer(*tensors(inputs, torch.float64))), strict=True):
        tolerance = {torch.float64: 1e-12, torch.float32: 1e-7}.get(theirs.dtype, 0)
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs.numpy(), rtol=tolerance, atol=tolerance)


@pytest.mark.slow
@each_call
def test_the_kernels_their_dtypes_and_gradients(name, peer, inputs, params):
    op, given = getattr(opsmith_ops, name), tensors(inputs)
    moving = [x.requires_grad_() for x in given[:2] if torch.is_tensor(x) and x.is_floating_point()]
    ours, theirs = listed(wrap(op)(*given, **params)), listed(peer(*given))
    torch.testing.assert_close(ours, theirs)
    if op.gradient and theirs[0].requires_grad:
        seed = torch.tensor(normal(*theirs[0].shape))
        torch.testing.assert_close(*(torch.autograd.grad(each[0], moving, seed) for each in (ours, theirs)))


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ((0, -3), r"axis: expected each axis once, got \(0, -3\)"),
        ((0, 3), r"axis: expected an axis of x, which has 3, got \(0, 3\)"),
        ((0, 1.5), "axis: expected an axis of x, or a list of them"),
    ],
)
def test_wrong_axes(axis, message):
    with pytest.raises(ArgumentError, match=message):
        opsmith_ops.sum.reference(CUBE, axis=axis)


def test_a_list_of_tensors():
    cat, parts = opsmith_ops.cat, [normal(n, 2) for n in (1, 3, 0, 2)]
    whole, out = np.concatenate(parts), np.zeros((6, 2), np.float32)
    cat(parts, out=out)
    np.testing.assert_array_equal(out, whole)
    assert cat(parts[:1]) is parts[0]
    assert cat.verify(parts, against=np.concatenate).ok
    assert not cat.verify(parts, against=lambda parts: np.concatenate(parts[::-1])).ok
    wrapped = wrap(cat)
    compiled = torch.compile(lambda *each: wrapped(each), fullgraph=True, backend="aot_eager")
    np.testing.assert_array_equal(compiled(*tensors(parts)), whole)


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        (([],), {}, "expected at least one tensor"),
        (([X],), {"out": X}, "out: needs at least two tensors"),
        ((X, X, 1), {}, "params go by name"),
        ((X, X, CUBE), {}, "other: "),
    ],
)
def test_wrong_lists(args, keywords, message):
    with pytest.raises(ArgumentError, match=message):
        opsmith_ops.cat.reference(*args, **keywords)


def test_the_registered_operator_takes_a_bare_axis():
    summed = wrap(opsmith_ops.sum).op(torch.tensor(CUBE), axis=1)
    torch.testing.assert_close(summed, torch.tensor(CUBE).sum(1))


def test_axes_that_differ_only_in_their_places_share_no_plan():
    for axis in [(0, 1), (0, 2), (1, 2), (0, 1)]:
        np.testing.assert_allclose(opsmith_ops.sum(CUBE, axis=axis), CUBE.sum(axis), atol=1e-5)


@pytest.mark.slow
def test_a_large_call_with_axes_apart_is_probed_by_samples():
    x = normal(9, 40, 30, 31)
    dx = opsmith_ops.max_grad(x, np.ones(40, np.float32), axis=(0, 2, 3))
    np.testing.assert_array_equal(dx, x == x.max((0, 2, 3), keepdims=True))


@pytest.mark.slow
def test_a_scale_factor_that_changes_from_call_to_call():
    x = normal(2, 8, 120, 130)
    for factor in [1.25, 1.251, 1.5, 1.75, 2, 1.25]:
        expected = F.interpolate(torch.tensor(x).double(), scale_factor=factor, mode="bilinear")
        np.testing.assert_allclose(opsmith_ops.upsample_bilinear(x, scale_factor=factor), expected, atol=1e-5)
