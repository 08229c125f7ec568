"""Activations, softmax, dropout and rotary embedding."""

import numpy as np
import torch.nn.functional as F

from oracles.records import SPATIAL, Call, Oracle, gradients


def prelu_backward(dy, x, weight):
    return dict(zip(("dx", "dweight"), gradients(F.prelu, dy, x, weight)))


def sloped(*shape, slopes):
    return Call({"dy": shape, "x": shape, "weight": (slopes,)})


PRELU = sloped(3, 10, 5, 7, slopes=10)

ORACLES = {
    "prelu_backward": Oracle(
        prelu_backward,
        typical=PRELU,
        sizeable=sloped(7, 40, 33, 36, slopes=40),
        batched=("dy", "x", "dx"),
        calls={
            "rank 1": sloped(37, slopes=1),
            **{f"rank {len(shape)}, shared": sloped(*shape, slopes=1) for shape in SPATIAL[:4]},
            **{f"rank {len(shape)}, by channel": sloped(*shape, slopes=shape[1]) for shape in SPATIAL[:4]},
            "shared, channels-last": sloped(3, 10, 5, 7, slopes=1).but(layout="channels_last"),
            "dx alone": PRELU.but(outputs=("dx",)),
            "dweight alone": PRELU.but(outputs=("dweight",)),
            "float16 with float32 slopes": PRELU.but(dtypes={"dy": np.float16, "x": np.float16}),
            "no samples": sloped(0, 3, 4, slopes=3),
            "no pixels": sloped(2, 3, 0, slopes=1),
        },
    ),
}
