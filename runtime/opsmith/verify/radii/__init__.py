"""Error radii: how far from the reference a correct kernel's result may lie. See `docs/radii.md`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opsmith.core.dtypes import FLOAT64, INT64, Array, DType, computed, is_float
from opsmith.core.reference import Reference, arguments, summed, widened
from opsmith.core.signature import Signature
from opsmith.core.sizes import Sizes

from .ball import ORDINARY, Ball, Precision, Rounding
from .comparison import Comparison, compare
from .decisions import saturate
from .dispatch import Traced
from .watch import Watch

__all__ = ["ORDINARY", "Ball", "Comparison", "Rounding", "Watch", "compare", "enclose", "loaded", "saturate"]


def loaded(array: Array, precision: Precision) -> Any:
    """Stored elements as a reference takes them."""
    if not is_float(array.dtype):
        return array if array.dtype.kind == "b" else array.astype(INT64)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        ball = precision.loaded(array.astype(FLOAT64))
    lost = precision.misaligned(array)
    return Traced(ball if lost is None else Ball(ball.value, ball.radius + lost, precision))


def enclose(
    function: Reference,
    signature: Signature,
    sizes: Sizes,
    inputs: Mapping[str, Array],
    outputs: Sequence[str],
    acc: DType,
    radii: Mapping[str, Array] | None = None,
    *,
    rounding: Rounding = ORDINARY,
    watch: Watch | None = None,
) -> dict[str, Ball]:
    """For each output, the values that a kernel which computes in `acc` may give before it stores them.

    The float inputs that `radii` names stand for all the values within those radii of their own.
    """
    precision = Precision.of(np.dtype(acc), rounding, watch)
    precision.watch.statement = 0
    tensors: dict[str, Any] = {
        name: Traced(precision.loaded(array)) if array.dtype == FLOAT64 else array
        for name, array in widened(signature, sizes, inputs).items()
    }
    lost = {name: precision.misaligned(array) for name, array in inputs.items()}
    radii = {name: radius for name, radius in lost.items() if radius is not None} | dict(radii or {})
    for name, radius in widened(signature, sizes, radii).items():
        if signature.tensors[name].kind == "float":
            exact = tensors[name].ball
            tensors[name] = Traced(Ball(exact.value, exact.radius + radius, precision))
    like = Traced(precision.rounded(0.0))
    results = function(*arguments(signature, sizes, tensors), outputs=outputs, like=like)
    balls = {}
    for name in outputs:
        tensor = signature.tensors[name]
        with np.errstate(all="ignore"):
            ball = like.lift(summed(tensor, sizes, Traced(like.lift(results[name]))))
            value = np.asarray(ball.value, computed(tensor.kind, FLOAT64))
            radius = np.asarray(ball.radius, FLOAT64)
        shape = sizes.shape(tensor)
        balls[name] = Ball(value.reshape(shape), radius.reshape(shape), precision)
    return balls
