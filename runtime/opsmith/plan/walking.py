"""Lays out the schedules that walk memory: map, row, split, column and general."""

from __future__ import annotations

from ..dtypes import DType
from ..model import Buffer, Value
from .grid import Grid, Limits, ceil_div, clip, define_accesses, lane_mode
from .nest import Loop, Nest, count, runs
from .policy import Choice
from .prelude import Prelude

HEADERS = ("memory.h", "functions.h", "reducers.h")
FINISH_GROUP = 128


def roles(nest: Nest, choice: Choice) -> dict[str, list[Loop]]:
    """The loops behind the kernels' flat `row` and `col`."""
    if choice.schedule == "general" and not nest.stage.reduces:
        return {"row": nest.cols, "col": []}
    kept = len(nest.cols) - choice.fold
    return {"row": nest.rows + nest.cols[kept:], "col": nest.cols[:kept]}


def can_peel(nest: Nest, lanes: int) -> bool:
    """Whether the lead's rows are contiguous, but do not all start at an aligned address."""
    single = len(runs(nest.cols, nest.lead.step)) == 1
    return single and lane_mode(nest.lead, nest.cols, nest.rows, lanes) == "CONTIGUOUS"


def is_legal(nest: Nest, choice: Choice, limits: Limits) -> bool:
    if choice.group > limits.max_group or (nest.reach >= 2**31 and not choice.wide):
        return False
    if choice.schedule == "general":
        return True
    if (
        not count(nest.loops)
        or choice.fold > len(nest.cols)
        or (choice.peel and not can_peel(nest, choice.lanes))
    ):
        return False
    if shared_bytes(nest, choice) > limits.local_bytes:
        return False
    capacity = choice.team * choice.lanes * choice.steps * choice.blocks
    return choice.schedule != "row" or count(nest.cols) + choice.peel * (choice.lanes - 1) <= capacity


def state_bytes(value: Value, acc: DType) -> int:
    return len(value.state) * (8 if "int" in value.state else acc.itemsize)


def shared_bytes(nest: Nest, choice: Choice) -> int:
    slots = choice.group * (choice.lanes if choice.schedule == "column" else 1) * (choice.team > 1)
    slots = max(slots, _finish_group(choice) * (choice.finishers > 1))
    return slots * max(state_bytes(value, nest.problem.acc) for value in nest.values)


def _finish_group(choice: Choice) -> int:
    return max(choice.finishers, min(choice.group, FINISH_GROUP) // choice.finishers * choice.finishers)


def _tallies(choice: Choice) -> int:
    """One for each lane where a CPU's vector or separate rows call for it; else few, to save registers."""
    if choice.target == "cpu" or choice.schedule == "column":
        return choice.lanes
    return min(choice.lanes, 4 if choice.schedule == "row" else 2)


def parts(nest: Nest, choice: Choice, limits: Limits) -> tuple[int, int, int]:
    """The work-groups across the rows, the parts of each row, and the blocks in each part."""
    loops = roles(nest, choice)
    rows, cols = count(loops["row"]), count(loops["col"]) + choice.peel * (choice.lanes - 1)
    down = choice.schedule == "column"
    strips = ceil_div(rows, choice.teams * (choice.lanes if down else 1))
    blocks = ceil_div(cols, choice.steps * choice.team * (1 if down else choice.lanes))
    # Longer parts mean fewer merges, as long as there are work-groups enough to keep the device busy.
    plenty = 1 if limits.smallest else limits.compute_units * 16
    pieces = ceil_div(blocks, clip(strips * blocks // plenty, 1, choice.blocks))
    return strips, pieces, ceil_div(blocks, pieces)


def grid(nest: Nest, choice: Choice, limits: Limits) -> Grid:
    prelude = Prelude(nest, choice)
    prelude.common(limits.effort(choice))
    loops = roles(nest, choice)
    rows, cols = count(loops["row"]), count(loops["col"])
    signature = nest.problem.signature
    fixed = choice.schedule == "row" and signature.outermost not in nest.stage.cols.values()
    prelude.define(
        ROWS=prelude.argument("rows", rows), COLS=(prelude.size if fixed else prelude.argument)("cols", cols)
    )

    own = {Buffer("scratch", value.name) for value in nest.values}
    stored = {buffer for buffer in own if buffer in nest.layouts}
    if choice.schedule not in ("split", "column"):
        stored = {buffer for buffer in stored if buffer.tensor in nest.exports}
    workspace = {b: nest.layouts[b].end * nest.layouts[b].dtype.itemsize for b in nest.layouts if b in stored}
    if choice.schedule == "general":
        define_accesses(prelude, loops, unused=own - stored)
        return Grid(prelude, HEADERS, {"main": (ceil_div(rows, choice.group), choice.group)}, workspace)

    along = "row" if choice.schedule == "column" else "col"
    define_accesses(prelude, loops, along, nest.lead if choice.peel else None, own - stored)
    prelude.vectors()
    ragged = choice.peel or not choice.literal or count(loops[along]) % choice.lanes != 0
    prelude.define(ALONG_ROWS=along == "row", RAGGED=ragged and choice.lanes > 1)
    shift = []
    if choice.peel:
        shift = [
            prelude.argument("shift", nest.lead.base),
            *prelude.terms("shift", {"row": nest.rows}, nest.lead.step),
        ]
    prelude.macro("SHIFT(row)", f"((index_t)({' + '.join(shift) or '0'}) % LANES)")
    result = Grid(prelude, (*HEADERS, "vectors.h"), {}, workspace)
    if choice.schedule == "map":
        prelude.define(BLOCKS=choice.blocks)
        chunk = choice.group * choice.lanes * choice.steps * choice.blocks
        result.shapes["main"] = (ceil_div(cols + choice.peel * (choice.lanes - 1), chunk), choice.group)
    else:
        _reductions(result, limits, rows)
    return result


def _reductions(result: Grid, limits: Limits, rows: int) -> None:
    prelude = result.prelude
    nest, choice = prelude.nest, prelude.choice
    finish_group = _finish_group(choice)
    whole_warps = choice.group % 32 == 0 and finish_group % 32 == 0
    result.headers += ("teams.h",)
    prelude.define(TALLIES=_tallies(choice), SHUFFLE=limits.shuffles and whole_warps)
    prelude.define(SHARED_WORDS=max(1, ceil_div(shared_bytes(nest, choice), 8)))
    if choice.schedule == "row":
        prelude.define(BLOCKS=choice.blocks)
        result.shapes["main"] = (ceil_div(rows, choice.teams), choice.group)
        return

    strips, pieces, blocks = parts(nest, choice, limits)
    kept = count(nest.rows)
    prelude.define(BLOCKS=prelude.argument("blocks", blocks), PARTS=prelude.argument("parts", pieces))
    prelude.define(STRIPS=prelude.argument("strips", strips), FINISH_ROWS=prelude.argument("kept", kept))
    prelude.define(
        FOLD=prelude.argument("fold", rows // kept), FINISHERS=choice.finishers, FINISH_GROUP=finish_group
    )
    groups = strips * pieces if choice.schedule == "column" else ceil_div(rows * pieces, choice.teams)
    result.shapes["main"] = (groups, choice.group)
    result.shapes["finish"] = (ceil_div(kept, finish_group // choice.finishers), finish_group)
    for value in nest.values:
        if value.level == "reduction":
            result.workspace[Buffer("partials", value.name)] = (
                rows * pieces * state_bytes(value, nest.problem.acc)
            )
