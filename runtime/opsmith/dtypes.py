"""The element types that tensors can have."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)

FLOATS = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)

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
    INT32: "i32",
    INT64: "i64",
    BOOL: "b8",
}


def computed(kind: str, acc: DType) -> DType:
    """The type in which kernels hold a value of this kind."""
    return {"float": acc, "int": INT64, "bool": BOOL}[kind]
