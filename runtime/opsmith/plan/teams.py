"""Lays out reductions that work-items share: the teams, the parts of a row, and the finishing kernel."""

from __future__ import annotations

from opsmith.core.dtypes import DType
from opsmith.core.model import Buffer, Value
from opsmith.core.views import dense_steps

from .grid import UNIT_BYTES, Grid, Limits, ceil_div, clip, is_power_of_two
from .nest import Nest, count
from .policy import Choice
from .prelude import Prelude
from .roles import roles

# The verifier takes a sum to be at most this many additions deep.
MAX_DEPTH = 64
# From this many results on, neighbouring work-items of a finishing kernel take neighbouring ones.
SPACED_FROM = 512


def is_legal(nest: Nest, choice: Choice, limits: Limits) -> bool:
    if choice.schedule != "column" and not is_power_of_two(choice.team):
        return False
    if choice.finishers:
        most = limits.max_group if choice.target == "gpu" else 1
        if choice.finishers > most or not is_power_of_two(choice.finishers):
            return False
    elif choice.schedule == "row" or choice.fold > 1 or extent(nest, choice)[1] > choice.blocks:
        return False
    if choice.stowed:
        plain = (
            choice.schedule == "row" and choice.hold and not nest.crosses and choice.stowed <= choice.steps
        )
        if not plain or choice.stowed * held_bytes(nest, choice) * choice.group > stowage(
            nest, choice, limits
        ):
            return False
    if choice.schedule == "row" and (
        count(nest.cols) + choice.lead_in > choice.capacity or (choice.hold and choice.blocks > 1)
    ):
        return False
    return (
        _shared_bytes(nest, choice, limits) <= limits.local_bytes and depth(nest, choice, limits) <= MAX_DEPTH
    )


def held_bytes(nest: Nest, choice: Choice) -> int:
    """What one step holds of all the tensors that are read whole."""
    walks = (
        walk for access, walk in nest.walks.items() if access.buffer and access.buffer.tensor in nest.reads
    )
    return (
        sum(max(choice.lanes * walk.itemsize, UNIT_BYTES) for walk in walks if walk in nest.whole)
        or UNIT_BYTES
    )


def stowage(nest: Nest, choice: Choice, limits: Limits) -> int:
    """The local memory that merges leave for rows, less a little for alignment."""
    return limits.most_local_bytes - _shared_bytes(nest, choice, limits) - 1024


def extent(nest: Nest, choice: Choice) -> tuple[int, int]:
    """The work-groups that it takes to span the results, and the blocks that each result sums over.

    For the sums across the row schedule's rows, a turn counts as a block.
    """
    loops = roles(nest, choice)
    rows, cols = count(loops["row"]), count(loops["col"]) + choice.lead_in
    if choice.schedule == "row":
        return 1, ceil_div(rows, choice.teams)
    strips = ceil_div(rows, choice.teams * (choice.lanes if choice.schedule == "column" else 1))
    return strips, ceil_div(cols, choice.pitch * choice.steps)


def parts(nest: Nest, choice: Choice, limits: Limits) -> tuple[int, int]:
    """How many partial results each result has, and how many blocks go into each.

    Long parts mean few merges, but a last wave of work-groups that leaves the device half empty costs a whole
    part's time. So the parts are as long as they can be while they fill whole waves.
    """
    strips, blocks = extent(nest, choice)
    if not choice.finishers:
        return 1, blocks
    fewest = ceil_div(blocks, choice.turns if choice.schedule == "row" else choice.blocks)
    wave = 1 if limits.smallest else limits.compute_units * choice.fill
    length = ceil_div(blocks, clip(ceil_div(strips * fewest, wave) * wave // strips, fewest, blocks))
    return ceil_div(blocks, length), length


def results(nest: Nest) -> int:
    """How many values the finishing kernel gives for each statement."""
    return count(nest.cols if nest.crosses else nest.rows)


def is_spaced(nest: Nest, choice: Choice, limits: Limits) -> bool:
    many = limits.smallest or (choice.literal and results(nest) >= SPACED_FROM)
    return many and choice.schedule != "split" and (nest.crosses or nest.loops[-1:] == nest.rows[-1:])


def define_teams(
    prelude: Prelude, limits: Limits, shared_bytes: int, interleaved: bool, other_group: int = 0
) -> None:
    """What `teams.h` needs to merge the states of members, also in a kernel with another group size."""
    whole_warps = prelude.choice.group % 32 == 0 and other_group % 32 == 0
    prelude.define(SHUFFLE=bool(limits.nvidia) and whole_warps, INTERLEAVED=interleaved)
    prelude.define(SHARED_WORDS=max(1, ceil_div(shared_bytes, 8)))


def lay_out(result: Grid, limits: Limits) -> None:
    prelude = result.prelude
    nest, choice = prelude.nest, prelude.choice
    result.headers += ("teams.h",)
    interleaved = choice.interleave or choice.schedule == "column"
    others = _finish_group(nest, choice, limits)
    define_teams(prelude, limits, _shared_bytes(nest, choice, limits), interleaved, others)
    prelude.define(TALLIES=_tallies(choice))
    strips, blocks = extent(nest, choice)
    pieces, length = parts(nest, choice, limits)
    if choice.schedule == "row":
        # A team without a row repeats the first one where that is harmless, which spares the others a test.
        harmless = not nest.problem.aliased and nest.stage.checks == "none"
        prelude.define(BLOCKS=choice.blocks, SPARE_TEAMS_RUN=harmless)
        result.shapes["main"] = (pieces if nest.crosses else blocks, choice.group)
        if nest.crosses:
            prelude.define(TURNS=prelude.argument("turns", length))
            _lay_out_finish(result, limits, pieces)
        return

    rows = roles(nest, choice)["row"]
    spans = ceil_div(blocks, choice.spread)
    prelude.define(BLOCKS="blocks", PART_BLOCKS=prelude.argument("blocks", length))
    prelude.define(ELEMENT_BLOCKS=choice.spread, ELEMENT_PARTS=prelude.argument("spans", spans))
    for shape, each in {"main": pieces, "elements": spans}.items():
        groups = strips * each if choice.schedule == "column" else ceil_div(count(rows) * each, choice.teams)
        result.shapes[shape] = (groups, choice.group)
    if choice.schedule == "column":
        places = dict(zip(rows, dense_steps(tuple(loop.length for loop in rows))))
        folded = [loop for loop in rows if loop not in nest.rows]
        prelude.offset("ROW_OF(result)", prelude.terms("place", {"result": nest.rows}, places.__getitem__))
        prelude.offset("FOLD_AT(folded)", prelude.terms("place", {"folded": folded}, places.__getitem__))
        prelude.define(STRIPS=prelude.argument("strips", strips))
    _lay_out_finish(result, limits, pieces)


def _lay_out_finish(result: Grid, limits: Limits, pieces: int) -> None:
    prelude = result.prelude
    nest, choice = prelude.nest, prelude.choice
    prelude.define(PARTS=prelude.argument("parts", pieces), FINISHERS=choice.finishers)
    if not choice.finishers:
        return
    group = _finish_group(nest, choice, limits)
    prelude.define(RESULT_COUNT=prelude.argument("results", results(nest)), FINISH_GROUP=group)
    prelude.define(SPACED=is_spaced(nest, choice, limits))
    prelude.define(FOLD=prelude.size("fold", choice.fold) if choice.fold > 1 else 1)
    result.shapes["finish"] = (ceil_div(results(nest), group // choice.finishers), group)
    for value in nest.values:
        if value.level == ("cross" if nest.crosses else "reduction"):
            states = results(nest) * choice.fold * pieces
            result.workspace[Buffer("partials", value.name)] = states * state_bytes(value, nest.problem.acc)


def state_bytes(value: Value, acc: DType) -> int:
    return len(value.state) * (8 if "int" in value.state else acc.itemsize)


def _shared_bytes(nest: Nest, choice: Choice, limits: Limits) -> int:
    layers = choice.team if choice.schedule == "column" else choice.teams if nest.crosses else 1
    slots = choice.group * (choice.lanes if layers > 1 else choice.team > 1)
    slots = max(slots, _finish_group(nest, choice, limits) * (choice.finishers > 1))
    return slots * max(state_bytes(value, nest.problem.acc) for value in nest.values)


def _finish_group(nest: Nest, choice: Choice, limits: Limits) -> int:
    if choice.target == "cpu" or limits.smallest:
        return choice.finishers * (2 if limits.smallest and choice.target == "gpu" else 1)
    size = max(128, choice.finishers * (8 if is_spaced(nest, choice, limits) else 1))
    return max(choice.finishers, min(size, limits.widest_group))


def _tallies(choice: Choice) -> int:
    """One for each lane where a CPU's vector or separate rows call for it; else few, to save registers."""
    if choice.target == "cpu" or choice.schedule == "column":
        return choice.lanes
    return min(choice.lanes, 4 if choice.schedule == "row" or choice.steps > 4 else 2)


def depth(nest: Nest, choice: Choice, limits: Limits) -> int:
    """The most additions that lie between a term and its sum."""

    def tree(leaves: int) -> int:
        return (leaves - 1).bit_length()

    def layers(number: int) -> int:
        return min(number - 1, 2 + ceil_div(number, 4))

    tallies = _tallies(choice)
    pieces, length = parts(nest, choice, limits)
    # A finisher adds runs of 8 one after another, and merges all else pairwise.
    finish = 7 + tree(pieces * choice.fold) if choice.finishers else 0
    block = choice.steps * choice.lanes // tallies - 1
    if choice.schedule == "column":
        return block + length - 1 + layers(choice.team) + finish
    along = block + tree(tallies) + tree(choice.team)
    if choice.schedule == "split":
        return along + length - 1 + finish
    return max(along + choice.blocks - 1, (length - 1 + layers(choice.teams) + finish) * nest.crosses)
