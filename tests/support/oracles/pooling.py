"""Pooling and resizing."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.convolutions import sides
from oracles.records import SPECIAL, TIES, Call, Oracle, among, as_tensors, gradients

MAX_POOLS = (F.max_pool1d, F.max_pool2d, F.max_pool3d)


def max_pool(x, *, kernel_size, stride=None, dilation=1, pad_left=0, pad_right=None, ceil_mode=False):
    pool, geometry = MAX_POOLS[x.ndim - 3], {"stride": stride, "dilation": dilation, "ceil_mode": ceil_mode}
    if pad_right is None:
        y, indices = pool(x, kernel_size, padding=pad_left, return_indices=True, **geometry)
        return {"y": y, "indices": indices}
    pads = sides(x, pad_left, pad_right)
    y, padded_indices = pool(F.pad(x, pads, value=-np.inf), kernel_size, return_indices=True, **geometry)
    positions = F.pad(torch.arange(x.shape[2:].numel()).reshape(x.shape[2:]), pads)
    return {"y": y, "indices": positions.flatten()[padded_indices]}


def avg_pool(x, *, kernel_size, stride=None, pad_left=0, pad_right=None, divisor_override=None, **flags):
    if x.ndim == 3:  # PyTorch's 1-D form has no divisor_override.
        params = {"kernel_size": (1, kernel_size), "stride": (1, stride or kernel_size)}
        params |= {"pad_left": (0, pad_left), "pad_right": pad_right and (0, pad_right)}
        return {
            "y": avg_pool(x[:, :, None], **params, divisor_override=divisor_override, **flags)["y"][:, :, 0]
        }
    pool = (F.avg_pool2d, F.avg_pool3d)[x.ndim - 4]
    if pad_right is None:
        return {"y": pool(x, kernel_size, stride, pad_left, divisor_override=divisor_override, **flags)}
    pads = sides(x, pad_left, pad_right)
    y, filled = (pool(F.pad(each, pads), kernel_size, stride) for each in (x, torch.ones_like(x)))
    return {"y": y if flags.get("count_include_pad", True) else y / filled}


def blank(dy, size):
    return dy.new_zeros(*dy.shape[:2], *np.broadcast_to(size, dy.ndim - 2).tolist())


def max_pool_backward(dy, indices, *, size, **geometry):
    dx = blank(dy, size)
    return {"dx": dx.flatten(2).scatter_add(2, indices.flatten(2), dy.flatten(2)).reshape(dx.shape)}


def avg_pool_backward(dy, *, size, **params):
    (dx,) = gradients(lambda x: avg_pool(x, **params)["y"], dy, blank(dy, size))
    return {"dx": dx}


def upsample_bilinear(x, *, size, align_corners=False):
    mode = ("linear", "bilinear", "trilinear")[x.ndim - 3]
    return {"y": F.interpolate(x, size, mode=mode, align_corners=align_corners)}


def windows(*shape, **params):
    return Call({"x": shape}, params)


def after_max_pool(call):
    """The backward call that follows a forward one."""
    inputs = call.inputs()
    indices = max_pool(**as_tensors(inputs), **call.params)["indices"].numpy()
    return Call({"dy": indices.shape}, {"size": inputs["x"].shape[2:], **call.params}).holding(
        indices=indices
    )


def after_avg_pool(call):
    y = avg_pool(torch.zeros(call.shapes["x"]), **call.params)["y"]
    return Call({"dy": tuple(y.shape)}, {"size": call.shapes["x"][2:], **call.params})


TYPICAL = windows(2, 5, 9, 8, kernel_size=(3, 2), stride=(2, 1), pad_left=1)
SIZEABLE = windows(7, 40, 33, 36, kernel_size=3, stride=2, pad_left=1)
OVERHANGING = windows(2, 3, 8, 6, kernel_size=3, stride=2, pad_left=1, ceil_mode=True)
UNEQUAL = windows(2, 3, 7, 8, kernel_size=(2, 5), stride=2, pad_left=(0, 2), pad_right=(1, 1))
GEOMETRIES = {
    "1-D": windows(2, 3, 17, kernel_size=4, stride=3, pad_left=2),
    "3-D": windows(
        2, 3, 5, 6, 7, kernel_size=(2, 3, 2), stride=(1, 2, 3), pad_left=(1, 0, 1), ceil_mode=True
    ),
    "the default stride": windows(2, 3, 7, 8, kernel_size=(2, 3)),
    "a stride past the window": windows(2, 3, 11, 10, kernel_size=2, stride=3, ceil_mode=True),
    "a last window that overhangs": OVERHANGING,
    "a last window that would start in the padding": windows(
        1, 2, 5, kernel_size=2, pad_left=1, ceil_mode=True
    ),
    "one window, larger than x": windows(1, 2, 2, kernel_size=3, stride=2, ceil_mode=True),
    "unequal pads": UNEQUAL,
    "no samples": windows(0, 3, 4, 4, kernel_size=2),
}
MAXIMA = GEOMETRIES | {
    "dilated": windows(
        2, 3, 11, 9, kernel_size=3, stride=(1, 2), dilation=(3, 2), pad_left=1, ceil_mode=True
    ),
    "ties": TYPICAL.but(draws={"x": TIES}),
    "special values": TYPICAL.but(draws={"x": SPECIAL}),
    "mostly -inf": TYPICAL.but(draws={"x": among(-np.inf, -np.inf, -np.inf, -np.inf, 1)}),
}
MEANS = GEOMETRIES | {
    "padding not counted": OVERHANGING.but(count_include_pad=False),
    "unequal pads, not counted": UNEQUAL.but(count_include_pad=False),
    "a given divisor": OVERHANGING.but(divisor_override=5),
}

ORACLES = {
    "max_pool": Oracle(max_pool, TYPICAL, SIZEABLE, batched=("x", "y", "indices"), calls=MAXIMA),
    "max_pool_backward": Oracle(
        max_pool_backward,
        typical=after_max_pool(TYPICAL),
        sizeable=after_max_pool(SIZEABLE),
        batched=("dy", "indices", "dx"),
        calls={title: after_max_pool(call) for title, call in MAXIMA.items()},
    ),
    "avg_pool": Oracle(
        avg_pool,
        typical=TYPICAL,
        sizeable=SIZEABLE,
        batched=("x", "y"),
        calls=MEANS | {"special values": TYPICAL.but(draws={"x": SPECIAL})},
    ),
    "avg_pool_backward": Oracle(
        avg_pool_backward,
        typical=after_avg_pool(TYPICAL),
        sizeable=after_avg_pool(SIZEABLE),
        batched=("dy", "dx"),
        calls={title: after_avg_pool(call) for title, call in MEANS.items()},
    ),
    "upsample_bilinear": Oracle(
        upsample_bilinear,
        typical=windows(2, 5, 4, 7, size=(9, 10)),
        sizeable=windows(7, 40, 17, 18, size=(34, 36)),
        batched=("x", "y"),
        calls={
            f"{title}, {'aligned' if aligned else 'unaligned'}": call.but(align_corners=aligned)
            for aligned in (False, True)
            for title, call in {
                "larger": windows(2, 3, 4, 5, size=(8, 13)),
                "smaller": windows(2, 3, 9, 13, size=(4, 5)),
                "the same size": windows(2, 3, 4, 5, size=(4, 5)),
                "from and to one pixel": windows(2, 3, 1, 5, size=(4, 1)),
                "1-D": windows(2, 3, 5, size=12),
                "3-D": windows(2, 3, 2, 3, 4, size=(3, 7, 5)),
                "no samples": windows(0, 3, 2, 2, size=3),
            }.items()
        },
    ),
}
