"""Per-channel biases."""

import numpy as np

from arranging import BFLOAT16
from oracles.records import SPATIAL, Call, Oracle, gradients


def bias_forward(x, bias):
    return {"y": (x.movedim(1, -1) + bias.flatten()).movedim(-1, 1)}


def bias_backward(dy):
    (dbias,) = gradients(lambda bias: bias_forward(dy, bias)["y"], dy, dy.new_zeros(dy.shape[1]))
    return {"dbias": dbias}


def biased(*shape):
    return Call({"x": shape, "bias": shape[1:2]})


def upstream(*shape):
    return Call({"dy": shape})


BIAS = biased(3, 10, 5, 7)

ORACLES = {
    "bias_forward": Oracle(
        bias_forward,
        typical=BIAS,
        sizeable=biased(7, 40, 33, 36),
        batched=("x", "y"),
        calls={
            **{f"{len(shape) - 2} spatial axes": biased(*shape) for shape in SPATIAL},
            "bias 1xCx1x1": Call({"x": (3, 10, 5, 7), "bias": (1, 10, 1, 1)}),
            "bias 1xC": Call({"x": (3, 10), "bias": (1, 10)}),
            "float16 with a float32 bias": BIAS.but(dtypes={"x": np.float16}),
            "float32 with a bfloat16 bias": BIAS.but(dtypes={"bias": BFLOAT16}),
            "float32 with a float64 bias": BIAS.but(dtypes={"bias": np.float64}),
            "no samples": biased(0, 3, 4),
            "no channels": biased(2, 0, 4),
        },
    ),
    "bias_backward": Oracle(
        bias_backward,
        typical=upstream(3, 10, 5, 7),
        sizeable=upstream(7, 40, 33, 36),
        batched=("dy",),
        calls={
            **{f"{len(shape) - 2} spatial axes": upstream(*shape) for shape in SPATIAL},
            "one channel": upstream(5, 1, 1031),
            "float16 into float32": upstream(3, 10, 5, 7).but(dtypes={"dy": np.float16, "dbias": np.float32}),
            "no samples": upstream(0, 3, 4),
            "no channels": upstream(2, 0, 4),
        },
    ),
}
