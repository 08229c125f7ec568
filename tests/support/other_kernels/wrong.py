"""Plausible wrong versions of shipped operators. Each is a right version with one fault switched on."""

import functools
import math

import numpy as np


def wide(x):
    return x.astype(np.promote_types(x.dtype, np.float32))


def as_if_packed(x):
    """What a kernel reads if it takes only the address and the shape."""
    steps = [math.prod(x.shape[axis + 1 :]) * x.itemsize for axis in range(x.ndim)]
    if x.size > 1000:
        return x  # It would leave the buffer.
    return np.lib.stride_tricks.as_strided(x.view(f"u{x.itemsize}"), strides=steps).view(x.dtype)


def padded(x, axis, block, value):
    pads = [(0, -n % block if at == axis else 0) for at, n in enumerate(x.shape)]
    return np.pad(x, pads, constant_values=value)


def first(x, axis, count):
    return x[(slice(None),) * axis + (slice(count),)]


def softmax(x, axis, fault=None):
    given, length = x, x.shape[axis]
    x = wide(as_if_packed(x) if fault == "ignored_strides" else x)
    if fault == "wrong_axis":
        axis = x.ndim - 1
    if fault == "padding_of_zeros":
        x = padded(x, axis, 1 << (length - 1).bit_length(), 0)
    seen = first(x, axis, 1024) if fault == "maximum_of_the_first_block" else x
    top = seen.max(None if fault == "one_maximum_for_all_rows" else axis, keepdims=True, initial=-np.inf)
    if fault == "maximum_from_zero":
        top = np.maximum(top, 0)
    if fault == "masked_first_block" and length > 1024:
        top = np.where(first(x, axis, 1024).max(axis, keepdims=True) == -np.inf, np.nan, top)
    terms = np.exp(x if fault == "unshifted" else x - top)
    total = (first(terms, axis, 4096) if fault == "at_most_4096_cols" else terms).sum(axis, keepdims=True)
    y = terms / (total + 1e-6 if fault == "guarded_divisor" else total)
    y = first(y, axis, length) if fault == "padding_of_zeros" else y
    if fault == "in_place":
        given[...] = y
    return y.astype(np.float16) if fault == "half_precision_result" else y


def layer_norm(x, weight, bias, axis, eps, fault=None):
    rows = wide(x).reshape(math.prod(x.shape[:axis]), count := math.prod(x.shape[axis:]))
    mean = rows.sum(1, keepdims=True) / count
    deviations = (padded(rows, 1, 32, 0) if fault == "padding_in_the_variance" else rows) - mean
    if fault == "squares_in_the_input_type":
        deviations = deviations.astype(x.dtype)
    var = wide(deviations**2).sum(1, keepdims=True) / (
        count - 1 if fault == "n_minus_1" and count > 1 else count
    )
    if fault == "one_pass_variance":
        var = (rows**2).sum(1, keepdims=True) / count - mean**2
    eps = {"lost_eps": 0, "fixed_eps": 1e-5}.get(fault, eps)
    y = (
        (rows - mean) / (np.sqrt(var) + eps if fault == "eps_outside_the_root" else np.sqrt(var + eps))
    ).reshape(x.shape)
    if weight is not None:
        y = y * wide(as_if_packed(weight) if fault == "ignored_strides_of_the_weight" else weight)
    if bias is not None and (fault != "bias_only_with_a_weight" or weight is not None):
        y = y + wide(bias)
    return y


def over_several_axes(reduce):
    """Lets a reduction along one axis take a tuple of them, which it sees as one."""

    @functools.wraps(reduce)
    def reduction(x, axis, keepdim, fault=None):
        if not isinstance(axis, tuple):
            return reduce(x, axis, keepdim, fault)
        kept = [n for at, n in enumerate(x.shape) if at not in axis]
        shape = [1 if at in axis else n for at, n in enumerate(x.shape)] if keepdim else kept
        rows = np.moveaxis(x, axis, range(-len(axis), 0)).reshape(
            *kept, math.prod(x.shape[at] for at in axis)
        )
        results = reduce(rows, len(kept), False, fault)
        return tuple(each.reshape(shape) for each in (results if isinstance(results, tuple) else [results]))

    return reduction


@over_several_axes
def sum(x, axis, keepdim, fault=None):
    length = x.shape[axis]
    if fault == "accumulator_in_the_input_type" and length:
        return np.take(np.add.accumulate(x, axis, x.dtype), [-1] if keepdim else -1, axis)
    if fault == "dropped_tail" and length > 256:
        x = first(x, axis, length - length % 256)
    if fault == "one_lost_at_a_whole_block" and length and length % 512 == 0:
        x = first(x, axis, length - 1)
    terms = x.astype(np.float32) if fault == "float32_for_float64" else wide(x)
    return terms.sum(axis, keepdims=keepdim).astype(wide(x).dtype)


@over_several_axes
def max(x, axis, keepdim, fault=None):
    x = wide(x)
    indices = x.argmax(axis, keepdims=keepdim)
    if fault == "last_of_equal_values":
        indices = x.shape[axis] - 1 - np.flip(x, axis).argmax(axis, keepdims=keepdim)
    if fault == "positions_in_8_bits":
        indices %= 256
    start = -65504 if fault == "starts_at_the_least_half" else -np.inf
    return (np.fmax if fault == "ignored_nan" else np.maximum).reduce(
        x, axis, keepdims=keepdim, initial=start
    ), indices


def cumsum(x, axis, fault=None):
    y = wide(x).cumsum(axis)
    if fault == "carry_of_one_block" and x.shape[axis] > 2048:
        np.moveaxis(y, axis, 0)[2048:] -= np.moveaxis(y, axis, 0)[1023]
    return y


def linear(x, weight, bias, fault=None):
    x, weight = wide(x), wide(weight)
    if fault == "unstated_tf32" and x.dtype == np.float32:
        x, weight = ((each.view(np.uint32) & 0xFFFFE000).view(np.float32) for each in (x, weight))
    if fault == "square_weight_not_transposed" and weight.shape[0] == weight.shape[1]:
        weight = weight.T
    depth = x.shape[-1]
    if fault == "dropped_tail_of_the_depth" and depth > 32:
        depth -= depth % 32
    y = x[..., :depth] @ weight[:, :depth].T
    if bias is not None:
        y = y + wide(bias) * (2 if fault == "bias_in_each_split" and depth > 512 else 1)
    if fault == "unwritten_corner_tile" and y.ndim > 1 and y.shape[-1] > 64 and y.shape[-2] > 64:
        y[..., -1, -1] = 0
    return y


def swiglu(gate, x, fault=None):
    gate = wide(gate)
    if fault == "sigmoid_by_growing_exp":
        return gate * (np.exp(gate) / (1 + np.exp(gate))) * wide(x)
    y = gate * (1 / (1 + np.exp(-gate))) * wide(x)
    if fault == "one_part_in_ten_thousand":
        y = y * 1.0001
    if fault == "grid_rounded_down" and y.size > 1024:
        y = y.copy()
        y.reshape(-1)[y.size - y.size % 1024 :] = 0
    return y


FAULTS = {
    softmax: """
        unshifted ignored_strides wrong_axis padding_of_zeros maximum_of_the_first_block
        one_maximum_for_all_rows maximum_from_zero at_most_4096_cols guarded_divisor in_place
        half_precision_result masked_first_block""",
    layer_norm: """
        lost_eps fixed_eps eps_outside_the_root n_minus_1 one_pass_variance padding_in_the_variance
        squares_in_the_input_type ignored_strides_of_the_weight bias_only_with_a_weight""",
    sum: "accumulator_in_the_input_type dropped_tail one_lost_at_a_whole_block float32_for_float64",
    max: "last_of_equal_values positions_in_8_bits starts_at_the_least_half ignored_nan",
    cumsum: "carry_of_one_block",
    linear: """
        unstated_tf32 square_weight_not_transposed dropped_tail_of_the_depth bias_in_each_split
        unwritten_corner_tile""",
    swiglu: "sigmoid_by_growing_exp one_part_in_ten_thousand grid_rounded_down",
}
