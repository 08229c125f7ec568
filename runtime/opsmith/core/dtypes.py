"""The table of the element types that tensors can have. A new dtype is one more record in `_TABLE`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .signature import Kind, Tensor

Array = NDArray[Any]
DType = np.dtype[Any]

FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)


@dataclass(frozen=True)
class Element:
    """How kernels keep the elements of one dtype."""

    dtype: DType
    token: str  # the stem of its names in OpenCL C
    kind: Kind
    storage: str  # the C type of its `bits`
    load: str  # C, from `bits` to the type that kernels compute in
    store: str  # C, from such a `value` to its bits, rounded once or saturated. `memory.h` has the helpers
    general: bool = True  # whether a spec that names only its kind takes it
    named: bool = False  # whether a spec may name it
    saturates: bool = False  # whether a value outside its range is stored as the nearer end
    dlpack: int = 0  # its code in dlpack.h, if NumPy lacks it

    @property
    def ends(self) -> tuple[float, float] | None:
        """Those of its range, if it saturates."""
        if not self.saturates:
            return None
        if self.kind == "int":
            return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)
        largest = float(ml_dtypes.finfo(self.dtype).max)  # type: ignore[no-untyped-call]
        return -largest, largest

    @property
    def narrow(self) -> bool:
        """Whether it is an integer whose every value is moderate, and fits in 32 bits with room to spare."""
        return self.kind == "int" and self.saturates and self.dtype.itemsize < 4


def _saturating(dtype: DType) -> Element:
    """An integer that a spec takes only by name."""
    signed, info = {1: "char", 2: "short", 4: "int"}[dtype.itemsize], np.iinfo(dtype)
    return Element(
        dtype,
        f"{dtype.kind}{info.bits}",
        "int",
        f"u{signed}",
        f"(long)({signed})(bits)" if info.min else "(long)(bits)",
        f"(u{signed})saturated_bits(value, {info.min}, {info.max})",
        general=False,
        named=True,
        saturates=True,
    )


def _float8(name: str, token: str, load: str, dlpack: int) -> Element:
    dtype: DType = np.dtype(getattr(ml_dtypes, name))
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    store = f"float8_bits(narrowed(value), {info.nmant}, {1 - info.minexp}, {float(info.max)}f)"
    return Element(
        dtype, token, "float", "uchar", load, store, general=False, named=True, saturates=True, dlpack=dlpack
    )


_TABLE = (
    Element(FLOAT16, "f16", "float", "ushort", "(acc_t)widened_half(bits)", "half_bits(narrowed(value))"),
    Element(
        BFLOAT16,
        "bf16",
        "float",
        "ushort",
        "(acc_t)as_float((uint)(bits) << 16)",
        "bfloat_bits(narrowed(value))",
        dlpack=4,
    ),
    Element(FLOAT32, "f32", "float", "float", "(acc_t)(bits)", "(float)(value)"),
    Element(FLOAT64, "f64", "float", "double", "bits", "value"),
    _float8("float8_e4m3fn", "e4m3", "(acc_t)widened_e4m3(bits)", 10),
    _float8("float8_e5m2", "e5m2", "(acc_t)widened_half((ushort)((bits) << 8))", 12),
    _saturating(INT8),
    _saturating(UINT8),
    _saturating(INT16),
    _saturating(np.dtype(np.uint16)),
    _saturating(np.dtype(np.uint32)),
    Element(INT32, "i32", "int", "int", "WIDENED_INT(bits)", "(int)(value)", named=True),
    Element(INT64, "i64", "int", "long", "bits", "value", named=True),
    Element(BOOL, "b8", "bool", "uchar", "(bits) != 0", "(uchar)(value)"),
)
ELEMENTS = {element.dtype: element for element in _TABLE}
TOKENS = {element.dtype: element.token for element in _TABLE}
NAMED = {element.dtype.name: element for element in _TABLE if element.named}
SATURATING = tuple(element.dtype for element in _TABLE if element.saturates)

_GENERAL = {
    kind: tuple(element.dtype for element in _TABLE if element.general and element.kind == kind)
    for kind in ("float", "int", "bool")
}
FLOATS = _GENERAL["float"]  # what `dtype: float` takes


def is_float(dtype: DType) -> bool:
    return dtype in ELEMENTS and ELEMENTS[dtype].kind == "float"


def accepted(tensor: Tensor) -> tuple[DType, ...]:
    """What a tensor of a spec may be, as an input or as `out`."""
    return tuple(NAMED[name].dtype for name in tensor.widths) or _GENERAL[tensor.kind]


def narrow_bits(tensor: Tensor) -> int:
    """The most bits that its elements may have, if they are always narrow integers, and else 0."""
    options = [ELEMENTS[dtype] for dtype in accepted(tensor)]
    return max(8 * each.dtype.itemsize for each in options) if all(each.narrow for each in options) else 0


def usual(tensor: Tensor, acc: DType) -> DType:
    """The dtype of a tensor where no other decides it."""
    return accepted(tensor)[0] if tensor.widths else computed(tensor.kind, acc)


def widest(tensor: Tensor, options: Sequence[DType]) -> DType:
    """The narrowest dtype that an output may have and that holds all of these, or else its usual one."""
    common: DType = np.result_type(*options) if options[1:] else options[0]
    return common if common in accepted(tensor) else usual(tensor, FLOAT32)


def saturated(values: Array, dtype: DType) -> Array:
    """The values, in their own type, as they are once stored in a type that saturates."""
    ends = ELEMENTS[dtype].ends if dtype in ELEMENTS else None
    return np.asarray(np.clip(values, *ends)) if ends else values


def computed(kind: str, acc: DType) -> DType:
    """The type in which kernels hold a value of this kind."""
    return {"float": acc, "int": INT64, "bool": BOOL}[kind]
