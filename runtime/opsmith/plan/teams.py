"""Lays out reductions that work-items share: the teams, the parts of a row, and the finishing kernel."""

from __future__ import annotations

from ..dtypes import DType
from ..model import Buffer, Value
from ..views import dense_steps
from .grid import Grid, Limits, ceil_div, clip, is_power_of_two
from .nest import Nest, count
from .policy import Choice
from .roles import roles

# The verifier takes a sum to be at most this many additions deep.
MAX_DEPTH = 64
# From this many results on, neighbouring work-items of a finishing kernel take neighbouring ones.
SPACED_FROM = 512


def is_legal(nest: Nest, choice: Choice, limits: Limits) -> bool:
    if not (is_power_of_two(choice.team) and is_power_of_two(choice.finishers)):
        return False
    most_finishers = limits.max_group if choice.target == "gpu" else 1
    if choice.finishers > most_finishers or (nest.crosses and not is_power_of_two(choice.teams)):
        return False
    if choice.schedule == "row" and (
        count(nest.cols) + choice.lead_in > choice.capacity or (choice.hold and choice.blocks > 1)
    ):
        return False
    return (
        _shared_bytes(nest, choice, limits) <= limits.local_bytes
        and _depth(nest, choice, limits) <= MAX_DEPTH
    )


def parts(nest: Nest, choice: Choice, limits: Limits) -> tuple[int, int]:
    """How many partial results each row has, and how many blocks go into each.

    For the reductions across the row schedule's rows: how many each col has, and the turns that go into each.
    """
    loops = roles(nest, choice)
    rows, cols = count(loops["row"]), count(loops["col"]) + choice.lead_in
    if choice.schedule == "row":
        strips, blocks, most = 1, ceil_div(rows, choice.teams), choice.turns
    else:
        strips, blocks, most = (
            _strips(rows, choice),
            ceil_div(cols, choice.capacity // choice.blocks),
            choice.blocks,
        )
    # Longer parts mean fewer merges, as long as there are work-groups enough to keep the device busy.
    plenty = 1 if limits.smallest else limits.compute_units * (2 if choice.schedule == "row" else 8)
    pieces = ceil_div(blocks, clip(strips * blocks // plenty, 1, most))
    return pieces, ceil_div(blocks, pieces)


def results(nest: Nest) -> int:
    """How many values the finishing kernel gives for each statement."""
    return count(nest.cols if nest.crosses else nest.rows)


def is_spaced(nest: Nest, choice: Choice, limits: Limits) -> bool:
    many = limits.smallest or (choice.literal and results(nest) >= SPACED_FROM)
    return many and choice.schedule != "split" and (nest.crosses or nest.loops[-1:] == nest.rows[-1:])


def lay_out(result: Grid, limits: Limits) -> None:
    prelude = result.prelude
    nest, choice = prelude.nest, prelude.choice
    loops = roles(nest, choice)
    rows = count(loops["row"])
    finish_group = _finish_group(nest, choice, limits)
    result.headers += ("teams.h",)
    whole_warps = choice.group % 32 == 0 and finish_group % 32 == 0
    prelude.define(TALLIES=_tallies(choice), SHUFFLE=limits.shuffles and whole_warps)
    prelude.define(SHARED_WORDS=max(1, ceil_div(_shared_bytes(nest, choice, limits), 8)))
    if choice.schedule == "row":
        prelude.define(BLOCKS=choice.blocks)
        result.shapes["main"] = (ceil_div(rows, choice.teams), choice.group)
        if not nest.crosses:
            return

    pieces, length = parts(nest, choice, limits)
    prelude.macro("TURNS" if nest.crosses else "BLOCKS", prelude.argument("length", length))
    prelude.define(
        PARTS=prelude.argument("parts", pieces), RESULT_COUNT=prelude.argument("results", results(nest))
    )
    prelude.define(
        FINISHERS=choice.finishers, FINISH_GROUP=finish_group, SPACED=is_spaced(nest, choice, limits)
    )
    prelude.define(FOLD=prelude.size("fold", choice.fold) if choice.fold > 1 else 1)
    if choice.schedule == "column":
        places = dict(zip(loops["row"], dense_steps(tuple(loop.length for loop in loops["row"]))))
        extra = [loop for loop in loops["row"] if loop not in nest.rows]
        prelude.offset("ROW_OF(result)", prelude.terms("place", {"result": nest.rows}, places.__getitem__))
        prelude.offset("FOLD_AT(folded)", prelude.terms("place", {"folded": extra}, places.__getitem__))
        prelude.define(STRIPS=prelude.argument("strips", _strips(rows, choice)))
    groups = {
        "row": pieces,
        "split": ceil_div(rows * pieces, choice.teams),
        "column": _strips(rows, choice) * pieces,
    }
    result.shapes["main"] = (groups[choice.schedule], choice.group)
    result.shapes["finish"] = (ceil_div(results(nest), finish_group // choice.finishers), finish_group)
    for value in nest.values:
        if value.level == ("cross" if nest.crosses else "reduction"):
            states = results(nest) * choice.fold * pieces
            result.workspace[Buffer("partials", value.name)] = states * _state_bytes(value, nest.problem.acc)


def _strips(rows: int, choice: Choice) -> int:
    return ceil_div(rows, choice.teams * (choice.lanes if choice.schedule == "column" else 1))


def _state_bytes(value: Value, acc: DType) -> int:
    return len(value.state) * (8 if "int" in value.state else acc.itemsize)


def _shared_bytes(nest: Nest, choice: Choice, limits: Limits) -> int:
    slots = choice.group * (choice.team > 1)
    if choice.schedule == "column" or (nest.crosses and choice.teams > 1):
        slots = choice.group * choice.lanes * (choice.group > 1)
    slots = max(slots, _finish_group(nest, choice, limits) * (choice.finishers > 1))
    return slots * max(_state_bytes(value, nest.problem.acc) for value in nest.values)


def _finish_group(nest: Nest, choice: Choice, limits: Limits) -> int:
    if choice.target == "cpu" or limits.smallest:
        return choice.finishers * (2 if limits.smallest and choice.target == "gpu" else 1)
    size = max(128, choice.finishers * (8 if is_spaced(nest, choice, limits) else 1))
    return max(choice.finishers, min(size, limits.widest_group))


def _tallies(choice: Choice) -> int:
    """One for each lane where a CPU's vector or separate rows call for it; else few, to save registers."""
    if choice.target == "cpu" or choice.schedule == "column":
        return choice.lanes
    return min(choice.lanes, 4 if choice.schedule == "row" else 2)


def _depth(nest: Nest, choice: Choice, limits: Limits) -> int:
    def tree(leaves: int) -> int:
        return (leaves - 1).bit_length()

    tallies = _tallies(choice)
    depth = choice.steps * choice.lanes // tallies + choice.blocks - 2 + tree(choice.team)
    depth += 0 if choice.schedule == "column" else tree(tallies)
    if choice.schedule == "row" and not nest.crosses:
        return depth
    # A finisher adds runs of 8 one after another, and merges all else pairwise.
    finish = 7 + tree(parts(nest, choice, limits)[0] * choice.fold)
    return max(depth, choice.turns + tree(choice.teams) + finish) if nest.crosses else depth + finish
