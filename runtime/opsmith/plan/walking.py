"""Lays out the schedules that walk memory: map, row, split, column and general."""

from __future__ import annotations

from opsmith.core.model import Access, Buffer
from opsmith.core.views import dense_steps

from . import teams
from .grid import UNIT_BYTES, Grid, Homes, Limits, ceil_div, define_accesses, is_power_of_two, lane_mode
from .nest import Loop, Nest, Walk, count, runs
from .policy import Choice
from .prelude import Prelude
from .roles import folded, roles

HEADERS = ("memory.h", "functions.h", "reducers.h")
VECTOR_HEADERS = ("lanes.h", "vectors.h")


def can_peel(nest: Nest, lanes: int) -> bool:
    """Whether the lead's rows are contiguous, but do not all start at an aligned address."""
    single = len(runs(nest.cols, nest.lead.step)) == 1
    wide = lanes * nest.lead.itemsize >= UNIT_BYTES
    return (
        single
        and wide
        and not nest.crosses
        and lane_mode(nest.lead, nest.cols, nest.rows, lanes) == "CONTIGUOUS"
    )


def most_gpu_lanes(nest: Nest, choice: Choice) -> int:
    """Only bytes need 16 lanes to fill an access. In the column schedule each lane has states of its own."""
    return 16 if choice.schedule != "column" and any(walk.itemsize == 1 for walk in nest.whole) else 8


def fits(nest: Nest, choice: Choice, limits: Limits) -> bool:
    """Whether the device takes its work-groups, and its offsets reach every element."""
    return choice.group <= limits.max_group and (choice.wide or nest.reach < 2**31)


def has_vectors(nest: Nest, choice: Choice) -> bool:
    """Whether its target has such vectors."""
    if not is_power_of_two(choice.lanes):
        return False
    if choice.target == "gpu":
        return choice.lanes <= most_gpu_lanes(nest, choice) and not choice.looped
    return choice.lanes <= 64 and choice.group == 1


def is_legal(nest: Nest, choice: Choice, limits: Limits) -> bool:
    if not fits(nest, choice, limits):
        return False
    if choice.schedule == "general":
        return choice.fold == 1
    down = choice.schedule == "column"
    return (
        count(nest.loops) > 0
        and has_vectors(nest, choice)
        and (choice.fold == 1 or (down and folded(nest, choice.fold) is not None))
        and (not choice.peel or (not down and can_peel(nest, choice.lanes)))
        and (
            (choice.teams, choice.stowed) == (1, 0)
            if choice.schedule == "map"
            else teams.is_legal(nest, choice, limits)
        )
    )


def scattered(nest: Nest, choice: Choice) -> dict[Access, list[Loop]]:
    """The inputs, with their loops, that are reused often and lie in another order than the lead."""
    loops = roles(nest, choice)
    along = loops["row" if choice.schedule == "column" else "col"]
    found = {}
    for access, walk in nest.walks.items():
        own = [loop for loop in nest.loops if walk.step(loop)]
        walked = bool(along) and abs(walk.step(along[-1])) > 1 and any(map(walk.step, loops["col"]))
        if (
            walked
            and 4 * count(own) <= count(nest.loops)
            and Buffer("copy", access.name) in nest.stage.buffers
        ):
            found[access] = own
    return found


def grid(nest: Nest, choice: Choice, limits: Limits) -> Grid:
    result = start(nest, choice, limits)
    loops, homes = roles(nest, choice), find_homes(result)
    if choice.schedule == "general":
        define_accesses(result.prelude, loops, homes=homes)
        result.shapes["main"] = (ceil_div(count(loops["row"]), choice.group), choice.group)
        return result

    full_blocks = choice.steps > 1 and (choice.literal or choice.target == "gpu")
    lay_out_vectors(result, homes | _arrange(result, limits), full_blocks=full_blocks)
    result.headers += VECTOR_HEADERS
    if choice.schedule == "map":
        result.prelude.define(BLOCKS=choice.blocks)
        result.shapes["main"] = (
            ceil_div(count(loops["col"]) + choice.lead_in, choice.capacity),
            choice.group,
        )
    else:
        teams.lay_out(result, limits)
    return result


def start(nest: Nest, choice: Choice, limits: Limits) -> Grid:
    """A grid that knows its numbers of rows and cols, and has no kernels yet."""
    prelude = Prelude(nest, choice)
    prelude.common(limits.effort(choice), limits.nvidia)
    loops = roles(nest, choice)
    rows, cols = count(loops["row"]), count(loops["col"])
    fixed = choice.schedule == "row" and nest.problem.signature.outermost not in nest.stage.cols.values()
    prelude.define(ROWS=prelude.argument("rows", rows))
    prelude.define(COLS=prelude.size("cols", cols) if fixed else prelude.argument("cols", cols))
    return Grid(prelude, HEADERS, {})


def lay_out_vectors(result: Grid, homes: Homes, *, full_blocks: bool) -> None:
    """What `vectors.h` needs."""
    prelude = result.prelude
    nest, choice = prelude.nest, prelude.choice
    loops, along = roles(nest, choice), "row" if choice.along_rows else "col"
    define_accesses(prelude, loops, along, nest.lead if choice.peel else None, homes)
    prelude.vectors()
    ragged = choice.peel or not choice.literal or count(loops[along]) % choice.lanes != 0
    prelude.define(ALONG_ROWS=along == "row", RAGGED=ragged and choice.lanes > 1)
    prelude.define(SWEEPS=choice.schedule in ("split", "column"), FULL_BLOCKS=full_blocks)
    shift = ["0"]
    if choice.peel:
        shift = [
            prelude.argument("shift", nest.lead.base),
            *prelude.terms("shift", {"row": nest.rows}, nest.lead.step),
        ]
    prelude.macro("SHIFT(row)", f"((index_t)({' + '.join(shift)}) % LANES)")


def find_homes(result: Grid) -> Homes:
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
        passed = choice.schedule in ("split", "column") and any(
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


def _arrange(result: Grid, limits: Limits) -> Homes:
    """Plans copies of the scattered inputs in the lead's order, and returns the walks over them."""
    prelude = result.prelude
    nest = prelude.nest
    chosen = scattered(nest, prelude.choice) if prelude.choice.arrange else {}
    prelude.define(ARRANGES=bool(chosen))
    if not chosen:
        return {}
    walks: Homes = {}
    for access in nest.stage.accesses:
        name, loops = access.name, chosen.get(access)
        prelude.macro(f"{name}_ARRANGED", int(bool(loops)))
        if loops:
            source = nest.walks[access]
            terms = prelude.terms(f"{name}_source", {f"{name}_nth": loops}, source.step)
            prelude.offset(
                f"{name}_SOURCE({name}_nth)", [prelude.argument(f"{name}_start", source.base), *terms]
            )
            prelude.macro(f"{name}_COPIED", prelude.argument(f"{name}_copied", count(loops)))
            steps = dense_steps(tuple(loop.length for loop in loops))
            walk = Walk(0, {(loop.index, loop.axis): n for loop, n in zip(loops, steps)}, source.itemsize)
            walks[access] = Buffer("copy", name), walk
            result.workspace[Buffer("copy", name)] = count(loops) * source.itemsize
    group = min(limits.max_group, 4 if limits.smallest else 128)
    prelude.define(ARRANGE_GROUP=group)
    result.shapes["arrange"] = (ceil_div(max(map(count, chosen.values())), group), group)
    return walks
