"""PyTorch's own functions, each under the name and with the arguments of a shipped operator.

They compute in the dtypes that they are given. They decline the calls that PyTorch does not take.
"""

import torch
import torch.nn.functional as F

import opsmith_ops


def decline(unless, reason):
    if not unless:
        raise NotImplementedError(reason)


def one_dtype(*tensors):
    decline(len({each.dtype for each in tensors if each is not None}) == 1, "mixed dtypes")


def not_empty(*tensors):
    decline(all(each.numel() for each in tensors), "an empty tensor")


def along_one(reduce, x, axis, keepdim):
    """For a reduction that takes a single axis."""
    if not isinstance(axis, tuple):
        return reduce(x, axis, keepdim)
    results = reduce(x.movedim(axis, tuple(range(-len(axis), 0))).flatten(-len(axis)), -1)
    shape = [1 if at in axis else n for at, n in enumerate(x.shape) if keepdim or at not in axis]
    return tuple(each.reshape(shape) for each in (results if isinstance(results, tuple) else [results]))


def softmax(x, axis):
    return x.softmax(axis)


def log_softmax(x, axis):
    return x.log_softmax(axis)


def sum(x, axis, keepdim):
    return x.sum(axis, keepdim)


def mean(x, axis, keepdim):
    return x.mean(axis, keepdim)


def prod(x, axis, keepdim):
    return along_one(torch.prod, x, axis, keepdim)


def max(x, axis, keepdim):
    return along_one(torch.max, x, axis, keepdim)


def min(x, axis, keepdim):
    return along_one(torch.min, x, axis, keepdim)


def argmax(x, axis, keepdim):
    return along_one(torch.argmax, x, axis, keepdim)


def argmin(x, axis, keepdim):
    return along_one(torch.argmin, x, axis, keepdim)


def cumsum(x, axis):
    return x.cumsum(axis)


def kthvalue(x, axis, keepdim, k):
    """PyTorch gives the position, and so the gradient, of any one of equal values."""
    return x.detach().kthvalue(k, axis, keepdim).values


def vector_norm(x, axis, keepdim, ord):
    decline(
        ord > 0 or all(x.shape[at] for at in (axis if isinstance(axis, tuple) else [axis])), "an empty axis"
    )
    return torch.linalg.vector_norm(x, ord, axis, keepdim)


def layer_norm(x, weight, bias, axis, eps):
    one_dtype(x, weight, bias)
    return F.layer_norm(x, x.shape[axis:], weight, bias, eps)


def rms_norm(x, weight, axis, eps):
    one_dtype(x, weight)
    return F.rms_norm(x, x.shape[axis:], weight, eps)


def group_norm(x, weight, bias, groups, eps):
    one_dtype(x, weight, bias)
    not_empty(x)
    decline(weight is not None or bias is None, "a bias without a weight")
    return torch.group_norm(x, groups, weight, bias, eps)


def batch_norm_inference(x, running_mean, running_var, weight, bias, eps):
    one_dtype(x, running_mean, running_var, weight, bias)
    return torch.batch_norm(
        x, weight, bias, running_mean.detach(), running_var.detach(), False, 0, eps, False
    )


def activation(x, function, negative_slope, max_val, alpha, beta, threshold):
    decline(function != "clipped_relu" or max_val >= 0, "a negative limit")
    return {
        "relu": lambda: F.relu(x),
        "leaky_relu": lambda: F.leaky_relu(x, negative_slope),
        "clipped_relu": lambda: F.hardtanh(x, 0, max_val),
        "elu": lambda: F.elu(x, alpha),
        "gelu": lambda: F.gelu(x),
        "gelu_tanh": lambda: F.gelu(x, approximate="tanh"),
        "silu": lambda: F.silu(x),
        "softplus": lambda: F.softplus(x, beta, threshold),
        "sigmoid": lambda: x.sigmoid(),
        "tanh": lambda: x.tanh(),
    }[function]()


def prelu(x, weight):
    one_dtype(x, weight)
    return F.prelu(x, weight)


def glu(x, axis):
    return F.glu(x, axis)


def swiglu(gate, x):
    one_dtype(gate, x)
    return F.silu(gate) * x


def dropout(x, mask, p):
    return torch.ops.aten.native_dropout_backward(x, mask.expand_as(x), 1 / (1 - p) if p < 1 else 0)


def softmax_backward(dy, y, axis):
    one_dtype(dy, y)
    return torch.ops.aten._softmax_backward_data(dy, y, axis, y.dtype)


def log_softmax_backward(dy, y, axis):
    one_dtype(dy, y)
    return torch.ops.aten._log_softmax_backward_data(dy, y, axis, y.dtype)


def bias_backward(dy):
    return dy.sum([0, *range(2, dy.ndim)])


def binary(x, other, function, alpha):
    one_dtype(x, other)
    return getattr(torch, function)(x, other, **{"alpha": alpha} if function in ("add", "sub") else {})


def bias_forward(x, bias):
    return x + bias.reshape(len(bias), *[1] * (x.ndim - 2))


def cat(x, other, axis):
    return torch.cat([x, other], axis)


def embedding(indices, weight):
    return F.embedding(indices, weight)


def linear(x, weight, bias):
    one_dtype(x, weight, bias)
    return F.linear(x, weight, bias)


def bmm(x, mat2):
    one_dtype(x, mat2)
    return x @ mat2


def conv_forward(x, w, bias, stride, dilation, pad_left, pad_right, groups, activation, negative_slope):
    one_dtype(x, w, bias)
    not_empty(x, w)
    decline(activation == "identity", "an activation")
    decline(pad_left == pad_right, "unequal pads")
    windows = zip(x.shape[2 - w.ndim :], w.shape[2:], pad_left, dilation)
    decline(all(n + 2 * pad > gap * (taps - 1) for n, taps, pad, gap in windows), "an empty result")
    # PyTorch can crash where a window lies wholly in the padding.
    spans = zip(w.shape[2:], pad_left, dilation)
    decline(all(pad <= gap * (taps - 1) for taps, pad, gap in spans), "a window in the padding")
    return (F.conv1d, F.conv2d, F.conv3d)[w.ndim - 3](x, w, bias, stride, pad_left, dilation, groups)


def max_pool(x, kernel_size, stride, dilation, pad_left, pad_right, ceil_mode):
    not_empty(x)
    decline(pad_left == pad_right, "unequal pads")
    pool = (F.max_pool1d, F.max_pool2d, F.max_pool3d)[len(kernel_size) - 1]
    # For a window that lies wholly in the padding, PyTorch's gradient writes outside its tensor.
    decline(all(gap == 1 or not pad for gap, pad in zip(dilation, pad_left)), "dilation with padding")
    return pool(x, kernel_size, stride, pad_left, dilation, ceil_mode, True)


def avg_pool(x, kernel_size, stride, pad_left, pad_right, ceil_mode, count_include_pad, divisor_override):
    not_empty(x)
    decline(pad_left == pad_right and x.ndim == 4, "unequal pads, or not two axes")
    return F.avg_pool2d(
        x, kernel_size, stride, pad_left, ceil_mode, count_include_pad, divisor_override or None
    )


def cross_entropy(x, target, weight, ignore_index, label_smoothing):
    one_dtype(x, weight)
    not_empty(x)
    options = {"ignore_index": ignore_index, "label_smoothing": label_smoothing}
    weight = None if weight is None else weight.detach()
    return tuple(
        F.cross_entropy(x, target.long(), weight, reduction=r, **options) for r in ("none", "sum", "mean")
    )


def scaled_dot_product_attention(query, key, value, attn_mask, attn_bias, is_causal, scale):
    one_dtype(query, key, value, attn_bias)
    not_empty(query, key, value)
    decline((attn_mask is not None) + (attn_bias is not None) + is_causal <= 1, "several masks")
    mask = attn_bias if attn_mask is None else attn_mask
    decline(mask is None or mask.ndim >= 2, "a mask of fewer than two axes")
    return F.scaled_dot_product_attention(
        query, key, value, mask, is_causal=is_causal, scale=scale, enable_gqa=True
    )


NAMES = [name for name in dir() if name.islower() and name in opsmith_ops.__all__]

# These round between their steps, in float16 and bfloat16.
ROUND_TO_16_BITS = {
    "softmax", "log_softmax", "softmax_backward", "log_softmax_backward", "binary", "swiglu", "dropout",
    "linear", "cross_entropy", "scaled_dot_product_attention",
}  # fmt: skip

# These differ from their specs in what an infinity gives.
FINITE_ONLY = {"conv_forward", "group_norm"}

# The names of the tests in which PyTorch really differs, as patterns. docs/other-kernels.md says how.
HALF_GRADIENTS = "gradient-.*float16"
DIFFERENCES = {
    **dict.fromkeys(["vector_norm", "binary", "layer_norm", "embedding", "conv_forward"], HALF_GRADIENTS),
    **dict.fromkeys(["max_pool", "avg_pool"], HALF_GRADIENTS),
    "prod": ".*float16",
    "activation": "(gradient-)?float32",
    "cross_entropy": "float16|gradient-.*",
    "group_norm": "(gradient-)?float(32|64)",
    **dict.fromkeys(["batch_norm_inference", "scaled_dot_product_attention"], ".*"),
}
