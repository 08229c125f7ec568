"""Small pieces of a contraction's prelude."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opsmith.core import dtypes
from opsmith.core.dtypes import DType

from ...policy import Choice
from ...prelude import Prelude
from .operands import Side


def vector_type(dtype: DType, lanes: int) -> str:
    return dtypes.ELEMENTS[dtype].storage + (str(lanes) if lanes > 1 else "")


def sum_of(terms: Sequence[str]) -> str:
    return f"(index_t)({' + '.join(terms) or '0'})"


def define_for(prelude: Prelude, stem: str, macros: Mapping[str, object]) -> None:
    prelude.define(**{f"{stem}_{suffix}": body for suffix, body in macros.items()})


def run_macros(side: Side, grain: int, choice: Choice) -> dict[str, object]:
    """The type in which `grain` elements move. A GPU keeps narrow ones in pairs: see `lanes.h`."""
    on_gpu, itemsize = choice.target == "gpu", side.dtype.itemsize
    paired = on_gpu and grain > 1 and itemsize == 2
    if paired:
        run = vector_type(side.dtype, grain // 2).replace("ushort", "uint")
    else:
        run = vector_type(side.dtype, grain) if grain > 1 else f"{dtypes.TOKENS[side.dtype]}_bits"
    alignment = itemsize * (grain if on_gpu else 1)
    return {"GRAIN": grain, "RUN": run, "ALIGNMENT": alignment, "LANE": "IN_PAIR" if paired else "IN_RUN"}
