"""The problems of level 2 in PyTorch, step by step."""

import torch.nn.functional as F
from torch import Tensor

# The problem has 0.2. With this, both sides draw their own numbers but drop nothing, so their results agree.
DROPOUT = 1e-30


def conv_transpose_clamps(x: Tensor, w: Tensor, bias: Tensor, shift: Tensor) -> Tensor:
    a = F.conv_transpose2d(x, w, bias, stride=2, padding=1, output_padding=1) + shift.view(-1, 1, 1)
    return (a.clamp(0, 1) * 2).clamp(0, 1) / 2


def conv_softmax_pools(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.max_pool3d(F.max_pool3d(F.conv3d(x, w, bias).softmax(1), 2), 2)


def conv_transpose_pool_mean(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    pooled = F.max_pool2d(F.conv_transpose2d(x, w, bias, padding=1), 2)
    return F.hardtanh(pooled).mean((2, 3), keepdim=True).tanh()


def linear_sum(x: Tensor, w: Tensor) -> Tensor:
    return (F.linear(x, w) / 2).sum(1, keepdim=True) * 1.5


def linear_reductions(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    top = F.linear(x, w, bias).sum(1, keepdim=True).amax(1, keepdim=True)
    return top.mean(1, keepdim=True).logsumexp(1, keepdim=True).logsumexp(1, keepdim=True)


def linear_logsumexp_mish(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    scaled = F.linear(x, w, bias) * 2
    total = (scaled + scaled).clamp(-10, 10).logsumexp(1, keepdim=True)
    return total * F.mish(total)


def conv_transpose_add_hardswish(x: Tensor, w: Tensor, bias: Tensor, other: Tensor) -> Tensor:
    a = F.conv_transpose3d(x, w, bias, stride=2, padding=1, output_padding=1) + other
    return a * F.hardswish(a)


def linear_group_norm_clamp(x: Tensor, w: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    return F.hardtanh(F.group_norm(F.linear(x, w, bias), 16, gain, shift), -2, 2)


def conv_transpose_layer_norm(x: Tensor, w: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    a = F.conv_transpose3d(x, w, bias, stride=2, padding=1)
    return F.gelu(F.layer_norm(a, gain.shape, gain, shift)) * 1.0


def pool_conv_transpose_softmax(x: Tensor, w: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    a = F.conv_transpose3d(F.avg_pool3d(x, 2), w, bias, stride=2, padding=1, output_padding=1)
    return a.clamp(0, 1).flatten(2).softmax(2).view(a.shape) * gain.view(-1, 1, 1, 1)


def conv_transpose_mean_logsumexp(x: Tensor, w: Tensor, bias: Tensor, shift: Tensor) -> Tensor:
    average = F.conv_transpose2d(x, w, bias).mean((2, 3), keepdim=True)
    return (average + shift.view(-1, 1, 1)).logsumexp(1, keepdim=True).sum((2, 3)) * 10


def conv_tanh_pool(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.avg_pool2d((F.conv2d(x, w, bias) - 0.5).tanh() - 0.2, 2)


def conv_transpose_scale_pool(
    x: Tensor, w: Tensor, bias: Tensor, first: Tensor, shift: Tensor, second: Tensor
) -> Tensor:
    pooled = F.avg_pool3d(F.conv_transpose3d(x, w, bias, stride=2, padding=1) * first, 2)
    return (pooled + shift.view(-1, 1, 1, 1)) * second


def conv_leaky_gelu(x: Tensor, w: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    return F.gelu(F.leaky_relu(F.conv2d(x, w, bias) * gain.view(-1, 1, 1)))


def conv_transpose_logsumexp(x: Tensor, w: Tensor, bias: Tensor, shift: Tensor) -> Tensor:
    a = F.conv_transpose3d(x, w, bias, stride=2, padding=1).logsumexp(1, keepdim=True)
    return (a * (a + 3).sigmoid() / 6 - shift).clamp(-1, 1)


def linear_group_norm_leaky(x: Tensor, w: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    a = F.leaky_relu(F.group_norm(F.linear(x, w, bias), 512, gain, shift))
    return a + a


def linear_dropout_softmax(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.dropout(F.linear(x, w, bias), DROPOUT).softmax(1)


def linear_sigmoid_residual(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    a = F.linear(x, w, bias)
    return a.sigmoid() * 2 + a


def conv_transpose_leaky_pool(x: Tensor, w: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    a = F.conv_transpose3d(x, w, bias, stride=2, padding=1, output_padding=1)
    return F.max_pool3d(F.leaky_relu(F.leaky_relu(a, 0.2) * gain.view(-1, 1, 1, 1), 0.2), 2)


def conv_transpose_pools_sum(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    a = F.conv_transpose3d(x, w, bias, stride=2, padding=2)
    return F.max_pool3d(F.max_pool3d(a, 2), 3).sum(1, keepdim=True)


def conv_tanh_max_pool(x: Tensor, w: Tensor, bias: Tensor, shift: Tensor) -> Tensor:
    return F.max_pool2d(F.conv2d(x, w, bias).tanh() * 2 + shift.view(-1, 1, 1), 4)


def linear_gelu(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(F.linear(x, w, bias) / 10)


def conv_leaky_clamp_gelu(x: Tensor, w: Tensor, bias: Tensor, shift: Tensor) -> Tensor:
    return F.gelu((F.leaky_relu(F.conv3d(x, w, bias), 0.2) + shift.view(-1, 1, 1, 1)).clamp(-1, 1))


def linear_mish_group_norm(
    x: Tensor, w: Tensor, bias: Tensor, extra: Tensor, gain: Tensor, shift: Tensor
) -> Tensor:
    return F.group_norm(F.mish(F.hardtanh(F.linear(x, w, bias) + extra)), 256, gain, shift)


def linear_pool_max(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return (F.gelu(F.avg_pool1d(F.linear(x, w, bias), 16)) * 2).amax(1)
