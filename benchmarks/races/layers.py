"""The catalogue's cases of indexed, quantised and fused operators."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F

from harness.cases import Case, Input
from opsmith.core.dtypes import Array
from races.calls import I8, I64, Maker, call

U8, FLOAT8 = np.dtype(np.uint8), np.dtype(ml_dtypes.float8_e4m3fn)


@dataclass(frozen=True)
class Positions(Input):
    """Each differs from the others, since PyTorch leaves open which of several writes to a place wins."""

    def block(self, seed: int) -> Array:
        return 3 * np.arange(self.shape[-1])


def indexed(t: Maker) -> Iterator[Case]:
    rows = t.batch(16384)
    inputs = {"x": t(rows, 4096), "index": t(rows, 1024, between=(0, 4096), dtype=I64)}
    yield call("gather", inputs, lambda x, index: x.gather(-1, index), read_whole=False)
    inputs = {
        "x": t(rows, 1024),
        "index": t(rows // 2, between=(0, rows), dtype=I64),
        "source": t(rows // 2, 1024),
    }
    yield call("index_add", inputs, lambda x, index, source: x.index_add(0, index, source))
    inputs = {
        "cache": t(t.batch(16), 8, 4096, 128),
        "rows": t(t.batch(16), 8, 16, 128),
        "positions": Positions((16,), I64),
    }
    yield call("cache_update", inputs, lambda cache, rows, at: cache.index_copy(2, at, rows), "new_cache")
    images = t(t.batch(32), 64, 128, 128)
    inputs = {"x": images, "grid": t(t.batch(32), 128, 128, 2, between=(-1, 1))}
    yield call("grid_sample", inputs, lambda x, grid: F.grid_sample(x, grid, align_corners=False))
    yield call("upsample_nearest", {"x": images}, lambda x: F.interpolate(x, 256), params={"size": 256})


def _scaled(x: Any, weight: Any, x_scale: Any, weight_scale: Any) -> Any:
    return F.linear(x.to(x_scale.dtype) * x_scale[:, None], weight.to(x_scale.dtype) * weight_scale[:, None])


def dequantised(weight: Any, scale: Any) -> Any:
    values = torch.stack([weight & 15, weight >> 4], -1).reshape(*scale.shape, -1).to(scale.dtype)
    return ((values - 8) * scale[..., None]).flatten(1)


def _unpacked(x: Any, weight: Any, scale: Any) -> Any:
    return F.linear(x, dequantised(weight, scale))


def _block(x: Any, w: Any, *statistics: Any) -> Any:
    return F.batch_norm(F.conv2d(x, w, padding=1), *statistics).relu_()


def composed(t: Maker) -> Iterator[Case]:
    """The peers of the quantised products convert their operands first."""
    rows, small = t.batch(4096), (0.005, 0.01)
    scales = {"x_scale": t(rows, between=small), "weight_scale": t(2048, between=small)}
    for name, dtype in (("linear_int8", I8), ("linear_float8", FLOAT8)):
        x, weight = (t(length, 2048, between=(-100, 100), dtype=dtype) for length in (rows, 2048))
        yield call(name, {"x": x, "weight": weight, **scales}, _scaled)
    inputs = {"x": t(1, 4096), "weight": t(t.batch(11008), 2048, between=(0, 256), dtype=U8)}
    yield call("linear_int4", inputs | {"scale": t(t.batch(11008), 32, between=small)}, _unpacked)

    inputs = {"x": t(t.batch(128), 128, 28, 28), "w": t(128, 128, 3, 3), "running_mean": t(128)}
    inputs |= {"running_var": t(128, between=(0.5, 2)), "weight": t(128), "bias": t(128)}
    yield call("conv_batch_norm_relu", inputs, _block, params={"pad_left": 1})
    x = t(t.batch(16384), 4096)
    yield call(
        "add_rms_norm",
        {"x": x, "residual": x, "weight": t(4096)},
        lambda x, residual, weight: (F.rms_norm(total := x + residual, weight.shape, weight, 2**-23), total),
        "y sum",
    )
    wide, narrow = t(2816, 1024, between=(-0.03, 0.03)), t(1024, 2816, between=(-0.03, 0.03))
    yield call(
        "gated_feed_forward",
        {"x": t(rows, 1024), "gate_weight": wide, "up_weight": wide, "down_weight": narrow},
        lambda x, gate, up, down: F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down),
    )
