"""What most schedules share: the start of a grid, where values are kept, and what teams need."""

from __future__ import annotations

from collections.abc import Mapping

from opsmith.core.dtypes import DType
from opsmith.core.model import Buffer, Value

from ..grid import Grid, Homes, Limits, ceil_div
from ..nest import Loop, Nest, count
from ..policy import Choice
from ..prelude import Prelude

HEADERS = (
    "memory.h",
    "elementary.h",
    "elementary_wide.h",
    "functions.h",
    "reducers.h",
    "places.h",
    "loops.h",
)
VECTOR_HEADERS = ("lanes.h", "vectors.h")

# The work-items that keep a GPU's compute unit busy.
BUSY = 2048


def fits(nest: Nest, choice: Choice, limits: Limits) -> bool:
    """Whether the device takes its work-groups, and its offsets reach every element."""
    return choice.group <= limits.max_group and (choice.wide or nest.reach < 2**31)


def start(
    nest: Nest, choice: Choice, limits: Limits, roles: Mapping[str, list[Loop]], *, fixed_cols: bool = False
) -> Grid:
    """A grid that knows its numbers of rows and cols, and has no kernels yet."""
    prelude = Prelude(nest, choice)
    prelude.common(limits.effort(choice), limits.nvidia)
    rows, cols = count(roles["row"]), count(roles["col"])
    prelude.define(ROWS=prelude.argument("rows", rows))
    prelude.define(COLS=prelude.size("cols", cols) if fixed_cols else prelude.argument("cols", cols))
    return Grid(prelude, HEADERS, {})


def find_homes(result: Grid, *, sweeps: bool = False) -> Homes:
    """Decides which of the stage's values need memory, and finds it: an exact output serves, else scratch."""
    nest, choice = result.prelude.nest, result.prelude.choice
    finishes = [kernel.values for kernel in nest.stage.schedules[choice.schedule] if kernel.shape == "finish"]
    outputs = {a.buffer.tensor: a for a in nest.walks if a.buffer and a.buffer.role == "output"}
    homes: Homes = {}
    for value in nest.values:
        buffer = Buffer("scratch", value.name)
        access = next((access for access in nest.walks if access.buffer == buffer), None)
        if access is None:
            continue
        # Only sweeps pass values on through memory, and not within one finishing kernel.
        beside = next((names for names in finishes if value.name in names), ())
        passed = sweeps and any(
            value.name in reader.reads and reader.name not in beside for reader in nest.values
        )
        output = outputs.get(value.output or "")
        exact = output and output.buffer and nest.layouts[output.buffer].dtype == nest.layouts[buffer].dtype
        if value.name in nest.exports or (passed and not exact):
            result.workspace[buffer] = nest.layouts[buffer].nbytes
        else:
            homes[access] = (
                (output.buffer, nest.walks[output]) if passed and output and output.buffer else None
            )
    return homes


def define_teams(
    prelude: Prelude, limits: Limits, shared_bytes: int, interleaved: bool, other_group: int = 0
) -> None:
    """What `teams.h` needs to merge the states of members, also in a kernel with another group size."""
    whole_warps = prelude.choice.group % 32 == 0 and other_group % 32 == 0
    prelude.define(SHUFFLE=bool(limits.nvidia) and whole_warps, INTERLEAVED=interleaved)
    prelude.define(SHARED_WORDS=max(1, ceil_div(shared_bytes, 8)))


def state_bytes(value: Value, acc: DType) -> int:
    return len(value.state) * (8 if "int" in value.state else acc.itemsize)
