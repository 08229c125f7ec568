"""The ways to run a stage. `base.Schedule` says what each must answer."""

from __future__ import annotations

from opsmith.core.model import Stage

from .base import Schedule
from .general import General
from .lockstep import Lockstep
from .map import Map
from .products.bulk import Bulk
from .products.direct import Direct
from .products.tensor import TensorCores
from .products.tensor32 import Tensor32
from .products.thin import Thin
from .products.tiles import Tiles
from .row import Row
from .scan import Scan
from .scatter import Scatter
from .select import Select
from .sort import Sort
from .steps import Steps
from .streams.tiles import StreamTiles
from .streams.warps import StreamTensor, StreamTensor32
from .sweep import Column, Split
from .update import Update

__all__ = ["SCHEDULES", "Schedule", "schedules_of"]

_ALL = (
    Map,
    Row,
    Split,
    Column,
    Tiles,
    Direct,
    TensorCores,
    Bulk,
    Tensor32,
    Thin,
    Scan,
    Sort,
    Select,
    Scatter,
    Update,
    Steps,
    Lockstep,
    StreamTiles,
    StreamTensor,
    StreamTensor32,
    General,
)
SCHEDULES: dict[str, Schedule] = {kind.name: kind() for kind in _ALL}


def schedules_of(*stages: Stage) -> list[Schedule]:
    """Those that some of these stages have kernels for."""
    return [SCHEDULES[name] for name in dict.fromkeys(name for stage in stages for name in stage.schedules)]
