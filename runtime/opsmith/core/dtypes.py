"""The element types that tensors can have."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .model import Tensor

Array = NDArray[Any]
DType = np.dtype[Any]

FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)

FLOATS = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
# A value outside the range of one of these is stored as the nearer end.
SATURATING = (INT8, UINT8)

# What each `dtype` of a spec accepts, as an input or as `out`.
ACCEPTED: dict[str, tuple[DType, ...]] = {
    "float": FLOATS,
    "acc": FLOATS,
    "int": (INT32, INT64),
    "bool": (BOOL,),
}

# The token that picks a type's load and store functions in `opencl/memory.h`.
TOKENS = {
    FLOAT16: "f16",
    BFLOAT16: "bf16",
    FLOAT32: "f32",
    FLOAT64: "f64",
    INT8: "i8",
    UINT8: "u8",
    INT32: "i32",
    INT64: "i64",
    BOOL: "b8",
}


def accepted(tensor: Tensor) -> tuple[DType, ...]:
    """What a tensor of a spec may be, as an input or as `out`."""
    return tuple(map(np.dtype, tensor.widths)) or ACCEPTED[tensor.dtype]


def usual(tensor: Tensor, acc: DType) -> DType:
    """The dtype of a tensor where no other decides it."""
    return np.dtype(tensor.widths[0]) if tensor.widths else computed(tensor.kind, acc)


def saturated(values: Array, dtype: DType) -> Array:
    """The values, in their own type, as they are once stored in a type that saturates."""
    if dtype not in SATURATING:
        return values
    return np.asarray(np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max))


def computed(kind: str, acc: DType) -> DType:
    """The type in which kernels hold a value of this kind."""
    return {"float": acc, "int": INT64, "bool": BOOL}[kind]
