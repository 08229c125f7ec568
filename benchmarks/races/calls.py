"""What the catalogue's cases are made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.cases import F32, LAST, Case, Input, Op, Peer, batch, by
from opsmith.core.dtypes import DType

I64, I8, BOOL = np.dtype(np.int64), np.dtype(np.int8), np.dtype(np.bool_)


def call(
    op: str,
    inputs: Mapping[str, Input],
    peer: Peer,
    outputs: str = "y",  # those that the peer also computes
    params: Mapping[str, Any] = {},
    variant: str = "",  # tells a further call of an operator from its first
    **others: Any,
) -> Case:
    """A case that `cases` completes. Its shapes are those of the first input and of the large others."""
    first, *rest = inputs.values()
    words = [", ".join(dict.fromkeys(by(x.shape) for x in [first, *(x for x in rest if len(x.shape) > 1)]))]
    words += ["channels-last"] * (first.layout == LAST)
    words += [f"{key}={value}" for key, value in params.items() if key != "size"]
    name, ours = op + " {}" + f", {variant}" * bool(variant), Op(op, params, tuple(outputs.split()))
    # Some of PyTorch's kernels lose several digits in 16 bits, so the expected results come from float32.
    return Case(name, F32, inputs, ours, [peer], precisions=[F32], shapes=" ".join(words), **others)


@dataclass(frozen=True)
class Maker:
    dtype: DType
    scale: float

    def __call__(self, *shape: int, between: tuple[float, float] | None = None, **others: Any) -> Input:
        return Input(shape, **{"dtype": self.dtype, **others}, ranges=(between,) if between else ())

    def batch(self, size: int) -> int:
        return batch(size, self.scale, least=2)

    def saved(self, *shape: int) -> dict[str, Input]:
        return {
            "mean": self(*shape, between=(-0.1, 0.1), dtype=F32),
            "rstd": self(*shape, between=(0.5, 2), dtype=F32),
        }
