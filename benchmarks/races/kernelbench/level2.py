"""Chains of operators around a product: every fourth problem of level 2, from the second."""

from __future__ import annotations

from collections.abc import Iterator

from harness.cases import Case

from . import peers
from .problems import Inputs, Problem, Sizes, level

SQUARE, CUBE = (3, 3), (3, 3, 3)


def cases(scale: float, tiny: bool = False) -> Iterator[Case]:
    return level(2, _problems, scale, tiny)


def _problems(t: Sizes) -> Iterator[Problem]:
    def linear(*vectors: str) -> Inputs:
        return t.linear(1024, 8192, 8192, *vectors)

    inputs = t.transposed((128, 64, 128, 128), 64, SQUARE, "bias", "shift", stride=2)
    yield Problem("l2_02_conv_transpose_clamps", inputs, peers.conv_transpose_clamps)

    inputs = t.conv((128, 3, 16, 32, 32), 16, CUBE, "bias")
    yield Problem("l2_06_conv_softmax_pools", inputs, peers.conv_softmax_pools)

    inputs = t.transposed((128, 64, 256, 256), 64, SQUARE, "bias")
    yield Problem("l2_10_conv_transpose_pool_mean", inputs, peers.conv_transpose_pool_mean)

    yield Problem("l2_14_linear_sum", linear(), peers.linear_sum)
    yield Problem("l2_18_linear_reductions", linear("bias"), peers.linear_reductions)
    yield Problem("l2_22_linear_logsumexp_mish", linear("bias"), peers.linear_logsumexp_mish)

    inputs = t.transposed((128, 32, 16, 16, 16), 64, CUBE, "bias", stride=2)
    batch, _, *sides = inputs["x"].shape
    inputs["other"] = t.between(-2, 2, batch, *inputs["bias"].shape, *(2 * side for side in sides))
    yield Problem("l2_26_conv_transpose_add_hardswish", inputs, peers.conv_transpose_add_hardswish)

    inputs = linear("bias", "gain", "shift")
    yield Problem("l2_30_linear_group_norm_clamp", inputs, peers.linear_group_norm_clamp)

    inputs = t.transposed((32, 32, 16, 32, 32), 64, (4, 4, 4), "bias", stride=2)
    inputs |= t.vectors(2 * inputs["x"].shape[-1], "gain", "shift")
    yield Problem("l2_34_conv_transpose_layer_norm", inputs, peers.conv_transpose_layer_norm)

    inputs = t.transposed((32, 32, 32, 64, 64), 64, CUBE, "bias", stride=2)
    inputs["gain"] = t.between(500, 1500, *inputs["bias"].shape)  # Else the results are subnormal in float16.
    yield Problem("l2_38_pool_conv_transpose_softmax", inputs, peers.pool_conv_transpose_softmax)

    inputs = t.transposed((16, 64, 512, 512), 128, SQUARE, "bias", "shift")
    inputs["x"] = t.between(0, 4, *inputs["x"].shape)  # Else the means would hold nothing but the bias.
    yield Problem("l2_42_conv_transpose_mean_logsumexp", inputs, peers.conv_transpose_mean_logsumexp)

    inputs = t.conv((128, 64, 128, 128), 128, SQUARE, "bias")
    yield Problem("l2_46_conv_tanh_pool", inputs, peers.conv_tanh_pool)

    inputs = t.transposed((128, 3, 16, 32, 32), 16, CUBE, "bias", stride=2)
    inputs |= {"first": t.between(0.5, 0.5), "shift": inputs["bias"], "second": t.between(1, 1)}
    yield Problem("l2_50_conv_transpose_scale_pool", inputs, peers.conv_transpose_scale_pool)

    inputs = t.conv((64, 64, 256, 256), 64, SQUARE, "bias", "gain")
    yield Problem("l2_54_conv_leaky_gelu", inputs, peers.conv_leaky_gelu)

    inputs = t.transposed((128, 3, 16, 32, 32), 16, CUBE, "bias", stride=2) | {"shift": t.between(0.4, 0.6)}
    yield Problem("l2_58_conv_transpose_logsumexp", inputs, peers.conv_transpose_logsumexp)

    inputs = linear("bias", "gain", "shift")
    yield Problem("l2_62_linear_group_norm_leaky", inputs, peers.linear_group_norm_leaky)

    inputs, params = t.linear(128, 16384, 16384, "bias"), {"p": peers.DROPOUT, "seed": 1}
    yield Problem("l2_66_linear_dropout_softmax", inputs, peers.linear_dropout_softmax, params)

    yield Problem("l2_70_linear_sigmoid_residual", linear("bias"), peers.linear_sigmoid_residual)

    inputs = t.transposed((16, 16, 16, 32, 32), 32, CUBE, "bias", "gain", stride=2)
    yield Problem("l2_74_conv_transpose_leaky_pool", inputs, peers.conv_transpose_leaky_pool)

    inputs = t.transposed((16, 32, 32, 32, 32), 64, (5, 5, 5), "bias", stride=2)
    yield Problem("l2_78_conv_transpose_pools_sum", inputs, peers.conv_transpose_pools_sum)

    inputs = t.conv((128, 8, 256, 256), 64, SQUARE, "bias", "shift")
    yield Problem("l2_82_conv_tanh_max_pool", inputs, peers.conv_tanh_max_pool)

    yield Problem("l2_86_linear_gelu", linear("bias"), peers.linear_gelu)

    inputs = t.conv((128, 8, 16, 64, 64), 64, CUBE, "bias", "shift")
    yield Problem("l2_90_conv_leaky_clamp_gelu", inputs, peers.conv_leaky_clamp_gelu)

    inputs = linear("bias", "extra", "gain", "shift")
    yield Problem("l2_94_linear_mish_group_norm", inputs, peers.linear_mish_group_norm)

    yield Problem("l2_98_linear_pool_max", linear("bias"), peers.linear_pool_max)
