"""Linear layers with weights of 8 and 4 bits, at the sizes of real language models."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F

from harness.cases import BF16, F16, Case, Input, Op, batch, title
from races.calls import I8
from races.layers import FLOAT8, U8, dequantised

# The weights of Qwen2.5-1.5B and of Llama 3 8B and 70B, and whether each is held out.
WEIGHTS = (
    (8960, 1536, False),
    (1536, 8960, True),
    (4096, 4096, False),
    (14336, 4096, False),
    (4096, 14336, False),
    (28672, 8192, True),
)
GROUP = 128
_E4M3 = torch.float8_e4m3fn  # The check of the results hands over wider inputs.


def _of_integers(x: Any, weight: Any, x_scale: Any, weight_scale: Any) -> Any:
    return torch._int_mm(x, weight.T) * x_scale[:, None] * weight_scale


def _of_float8(x: Any, weight: Any, x_scale: Any, weight_scale: Any) -> Any:
    scales = _in_float32(x_scale)[:, None], _in_float32(weight_scale)[None]
    return torch._scaled_mm(x.to(_E4M3), weight.to(_E4M3).T, *scales, out_dtype=x_scale.dtype)


# The peers convert what is constant once, and are not timed for that.
_in_float32 = functools.lru_cache(64)(lambda scale: scale.float())
_in_float16 = functools.lru_cache(256)(dequantised)


def eight_bits(scale: float) -> Iterator[Case]:
    """`torch._int_mm` also counts without the scales, which leaves it less to do than we have."""
    for (outputs, summed, held_out), dtype in itertools.product(WEIGHTS, (I8, FLOAT8)):
        rows, values, small = batch(4096, scale), ((-100, 100),), ((0.005, 0.01),)
        x, weight = (Input((length, summed), dtype, ranges=values) for length in (rows, outputs))
        inputs = {"x": x, "weight": weight, "x_scale": Input((rows,), BF16, ranges=small)}
        inputs["weight_scale"] = Input((outputs,), BF16, ranges=small)
        op = "linear_int8" if dtype == I8 else "linear_float8"
        peers = (
            [_of_integers, lambda x, weight, *_: torch._int_mm(x, weight.T)] if dtype == I8 else [_of_float8]
        )
        yield Case(title(op, x, weight.shape, {}), BF16, inputs, Op(op), peers, held_out=held_out, means=[op])


def four_bits(scale: float) -> Iterator[Case]:
    """Against the same weights in float16."""
    for (outputs, summed, held_out), rows in itertools.product(WEIGHTS, (1, 4, 16)):
        x, count = Input((rows, summed), F16), batch(outputs, scale)
        inputs = {"x": x, "weight": Input((count, summed // 2), U8, ranges=((0, 256),))}
        inputs["scale"] = Input((count, summed // GROUP), F16, ranges=((0.005, 0.01),))
        name, peer = title("linear_int4", x, (count, summed), {}), lambda x, *w: F.linear(x, _in_float16(*w))
        yield Case(name, F16, inputs, Op("linear_int4"), [peer], held_out=held_out, means=["4-bit weights"])
