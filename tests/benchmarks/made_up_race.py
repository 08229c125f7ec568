"""A race of one tiny call, with a right peer and with wrong ones."""

import opsmith_ops
from harness.cases import F32, F64, Case, Input, Op

INPUTS = {"x": Input((4, 8), F32), "bias": Input((8,), F32)}


def wrapped(x, bias):
    from opsmith.torch import wrap

    return wrap(opsmith_ops.bias_forward)(x, bias)


def cases(scale):
    ours = Op("bias_forward")
    yield Case("right", F32, INPUTS, ours, [lambda x, bias: x + bias], held_out=True)
    yield Case("wrong", F32, INPUTS, ours, [lambda x, bias: x - bias], precisions=[F32, F64])
    rough = [lambda x, bias: x + bias + (x.itemsize == 4)]
    yield Case("wrong in float32", F32, INPUTS, ours, rough, precisions=[F32, F64])
    yield Case("on tensors", F32, INPUTS, wrapped, [lambda x, bias: x + bias])


def own_specs(scale):
    import torch.nn.functional as F

    def peer(x, w, gain):
        return F.silu(F.group_norm(F.conv2d(x, w, padding=1), 8, gain))

    inputs = {"x": Input((2, 3, 4, 4), F32), "w": Input((8, 3, 3, 3), F32), "gain": Input((8,), F32)}
    yield Case("built", F32, inputs, Op("called", specs="calls"), [peer])
    yield Case("absent", F32, inputs, Op("conv_forward", specs="calls"), [peer])
