"""Arrays of values, each with a bound on how far a kernel's value may lie from it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np

from opsmith.core.dtypes import FLOAT16, FLOAT32, FLOAT64, Array, DType

from .watch import Watch

CHUNK = 2**14  # elements that are worked on at once, so that temporaries stay in the cache
EXACT_INTEGERS = 2.0**24
_TF32_BITS = 11
_FLOAT8_LOSS = 2.0**11  # units: a term is cut off 13 bits after the point of the largest
_RANGES = {dtype: (float(np.finfo(dtype).tiny), float(np.finfo(dtype).max)) for dtype in (FLOAT32, FLOAT64)}


@dataclass(frozen=True, kw_only=True)
class Rounding:
    """How a kernel's rounding differs from that of a plain one on ordinary cores. See docs/radii.md."""

    tensor_cores: bool = False  # contractions truncate as they add
    unbroken: bool = False  # and one accumulator may take any number of terms
    float8: bool = False  # or they keep 14 bits of the sum of each 128 terms
    any_order: bool = False  # sums have no limit on their depth
    tf32: bool = False  # the factors of a contraction in float32 keep 11 bits
    intermediates: DType | None = None  # any value may pass through this 16-bit type
    centres: bool = False  # a mean may be summed about a centre, as some of ours are
    narrow: DType | None = None  # the temporaries that a spec lists may pass through this 16-bit type
    split: bool = False  # each factor of a contraction may be the sum of two TF32 values
    spread: bool = False  # a contraction and the sum of its results may be one sum
    condensed: bool = False  # runs of up to 64 terms of a sum may be added first
    streams: bool = False  # sums are rescaled as their peaks rise, and hidden terms are left out


ORDINARY = Rounding()


@dataclass(frozen=True)
class Precision:
    """The arithmetic of a kernel."""

    dtype: DType
    unit: float  # bounds the relative error of one rounding, the reference's own included
    rounding: Rounding = ORDINARY
    watch: Watch = field(default_factory=Watch, compare=False)

    @staticmethod
    def of(dtype: DType, rounding: Rounding = ORDINARY, watch: Watch | None = None) -> Precision:
        unit = float(np.finfo(dtype).eps) / 2 * (2 if dtype == FLOAT64 else 1) * (1 + 2.0**-10)
        return Precision(np.dtype(dtype), unit, rounding, watch or Watch())

    @property
    def _range(self) -> DType:
        return FLOAT64 if self.watch.unlimited else self.dtype

    @property
    def tiny(self) -> float:
        """What is smaller may be flushed to zero."""
        return _RANGES[self._range][0]

    @property
    def largest(self) -> float:
        return _RANGES[self._range][1]

    def depth(self, count: Any, *, contraction: bool) -> Any:
        """The most roundings that a term goes through in a sum of `count`."""
        streamed = 32 + count * (1 + self.rounding.tensor_cores) if self.rounding.streams else 0
        return self._plain_depth(count, contraction) + streamed

    def _plain_depth(self, count: Any, contraction: bool) -> Any:
        if self.dtype == FLOAT64:
            return count + contraction
        deepest = 4096 if contraction else 64 + 64 * self.rounding.condensed
        depth = count if self.rounding.any_order else np.minimum(count, deepest)
        if not contraction:
            return depth
        depth = depth * (3 if self.rounding.tensor_cores else 1) + 1
        if self.rounding.unbroken:
            depth = np.maximum(depth, 1.5 * count)
        if self.rounding.float8:
            depth = depth + _FLOAT8_LOSS * (np.minimum(count, 128) + 8) * (count > 1)
        if self.rounding.split:
            return np.maximum(depth, 3 * np.minimum(count, 32) + np.minimum(count, 256) / 32 + 14)
        return depth

    def exact_integers(self, *, contraction: bool) -> float:
        """Integers whose magnitudes add up to less have an exact sum."""
        if contraction and self.rounding.float8:
            return EXACT_INTEGERS / _FLOAT8_LOSS
        return EXACT_INTEGERS / (4 if contraction and self.rounding.split else 1)

    def as_factor(self, ball: Ball) -> Ball:
        """An operand of a contraction, which TF32 truncates."""
        if self.rounding.split and ball.kind == "f" and (coarse := self._has_a_subnormal_part(ball)).any():
            self.watch.note("underflows")
            return Ball(ball.value, ball.radius + coarse * self.tiny, self)
        if not (self.rounding.tf32 and self.dtype == FLOAT32 and ball.kind == "f"):
            return ball
        kept = np.ldexp(np.frexp(ball.value)[0], _TF32_BITS) % 1 == 0
        return _widened(ball, kept, 2.0 ** (1 - _TF32_BITS), self.tiny, self.largest)

    def _has_a_subnormal_part(self, ball: Ball) -> Array:
        reach = np.abs(ball.value) + ball.radius
        return np.asarray((reach < self.tiny / self.unit) & (reach > 0))

    def narrowed(self, ball: Ball) -> Ball:
        """Any value, which some kernels hold in 16 bits before they go on."""
        return self.through(self.rounding.intermediates, ball)

    def through(self, narrow: DType | None, ball: Ball) -> Ball:
        """A value that may be rounded to this type."""
        if narrow is None or ball.kind != "f":
            return ball
        info = ml_dtypes.finfo(narrow)  # type: ignore[no-untyped-call]
        with np.errstate(all="ignore"):
            kept = ball.value.astype(narrow).astype(FLOAT64) == ball.value
        if self.rounding.tensor_cores:  # They lose less than a rounding on a subnormal.
            kept &= (np.abs(ball.value) >= float(info.tiny)) | (ball.value == 0)
        least = max(float(info.smallest_subnormal), self.tiny)
        if self.rounding.streams:  # What is rounded is the value over the largest of its row.
            least *= float(np.abs(ball.value).max(where=np.isfinite(ball.value), initial=1))
        return _widened(ball, kept, float(info.eps) / 2 + self.unit, least, float(info.max))

    def misaligned(self, value: Array) -> Array | None:
        """What 16 other terms can lose where tensor cores align a subnormal as the least normal number."""
        if not (self.rounding.tensor_cores and value.dtype in (FLOAT16, ml_dtypes.float8_e5m2)):
            return None
        least = float(np.finfo(FLOAT16).tiny)
        subnormal = (np.abs(value) < least) & (value != 0)
        return subnormal * (16 * self.unit * least) if subnormal.any() else None

    def loaded(self, value: Array) -> Ball:
        """An input, which is exact unless it is subnormal."""
        for (part,) in chunks([value]):
            if ((np.abs(part) < self.tiny) & (part != 0)).any():
                if self.watch.unlimited:
                    break
                self.watch.note("underflows")
                flushed = np.where(np.abs(value) < self.tiny, np.abs(value), 0.0)
                return self.narrowed(Ball(value, flushed, self))
        return self.narrowed(Ball(value, None, self))

    def rounded(self, number: Any) -> Ball:
        """Numbers that a kernel converts to its own type."""
        value = np.asarray(number, FLOAT64)
        with np.errstate(over="ignore"):
            exact = representable(value) | ~np.isfinite(value)
            if exact.all():
                return self.narrowed(Ball(value, None, self))
            overflows = np.isinf(value.astype(self._range))
        if (overflows & ~exact).any():
            self.watch.note("overflows")
        elif ((np.abs(value) < self.tiny) & ~exact).any():
            self.watch.note("underflows")
        radius = np.where(exact | overflows, 0.0, np.abs(value) * self.unit + self.tiny)
        return self.narrowed(Ball(np.where(overflows, np.copysign(np.inf, value), value), radius, self))


class Ball:
    """Each element stands for the numbers within `radius` of `value`.

    An infinite radius allows anything, NaN too. NaN or an infinity with radius zero allows only itself.
    A bool with a radius is undecided. `signed_zeros` says that a zero also has the sign of the kernel's.
    """

    def __init__(self, value: Any, radius: Any, precision: Precision, *, signed_zeros: bool = True) -> None:
        self.value: Array = np.asarray(value)
        self._radius: Array | None = None if radius is None else np.asarray(radius)
        self.precision = precision
        self.signed_zeros = signed_zeros

    @property
    def exact(self) -> bool:
        """Whether the radius is known to be zero everywhere, without a look at it."""
        return self._radius is None

    @property
    def radius(self) -> Array:
        if self._radius is None:
            return np.broadcast_to(False if self.kind == "b" else 0.0, self.value.shape)
        return self._radius

    @property
    def kind(self) -> str:
        return self.value.dtype.kind

    def arranged(self, move: Callable[[Array], Any]) -> Ball:
        """With the elements moved as `move` moves those of an array."""
        radius = None if self.exact else move(self.radius)
        return Ball(move(self.value), radius, self.precision, signed_zeros=self.signed_zeros)

    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value of each element. An unbounded one may also be NaN."""
        if self.kind == "b":
            return self.value & ~self.radius, self.value | self.radius
        unbounded = np.isinf(self.radius)
        centre = np.where(unbounded, 0.0, self.value) if unbounded.any() else self.value
        return centre - self.radius, centre + self.radius


@np.errstate(all="ignore")
def _widened(ball: Ball, kept: Array, unit: float, least: float, largest: float) -> Ball:
    """After one rounding to a coarser type, which holds the values that are `kept` as they are."""
    reach = np.abs(ball.value) + ball.radius
    radius = np.where(reach > largest, np.inf, ball.radius + reach * unit + least)
    radius = np.where((kept & (ball.radius == 0)) | ~np.isfinite(ball.value), ball.radius, radius)
    return Ball(ball.value, radius if radius.any() else None, ball.precision, signed_zeros=ball.signed_zeros)


def representable(value: Array) -> Array:
    """Where every kernel holds a number exactly."""
    normal = np.abs(value) >= np.finfo(FLOAT32).tiny
    return np.asarray((value.astype(FLOAT32) == value) & (normal | (value == 0)))


def chunks(inputs: Sequence[Array], outputs: Sequence[Array] = ()) -> Iterator[tuple[Array, ...]]:
    """Matching flat pieces of arrays that broadcast together."""
    flags: Any = [["readonly"]] * len(inputs) + [["writeonly"]] * len(outputs)
    options: Any = ["external_loop", "buffered", "zerosize_ok"]
    with np.nditer([*inputs, *outputs], options, flags, buffersize=CHUNK) as pieces:
        for piece in pieces:
            yield piece if isinstance(piece, tuple) else (piece,)
