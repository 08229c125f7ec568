"""Picks a schedule for each stage of a problem, and puts its program together."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from opsmith.backend.base import Device
from opsmith.backend.nvidia import tensor_cores
from opsmith.core import dtypes
from opsmith.core.errors import DeviceError
from opsmith.core.model import Definition, Stage
from opsmith.core.problem import Problem
from opsmith.core.symbols import typical

from . import slices
from .grid import Grid, Limits
from .nest import Nest, Pieces, Slice, count
from .pieces import PiecedNest, pieces_for
from .plan import Launch, Plan, Step
from .policy import Choice, Policy
from .prelude import Prelude
from .recipe import TracedRecipe, open_problem
from .schedules import SCHEDULES, Schedule, schedules_of
from .schedules.products.base import ProductSchedule
from .shortcuts import summed_by_products, work_of
from .source import assemble, read_files

# From this many elements in one tensor, or 16 times as many products, compiling the sizes in pays.
LITERAL_FROM = 1 << 18
# Up to this many rows, computing an operand for each costs less than storing it.
FEW_ROWS = 4
_FORCED = -2  # the place of a forced schedule, before any preference


def make_plan(definition: Definition, folder: Path, problem: Problem, device: Device, policy: Policy) -> Plan:
    """The kernels that solve a problem. Nothing is allocated or compiled yet."""
    if problem.acc == dtypes.FLOAT64 and not device.float64:
        names = ", ".join(name for name, view in problem.views.items() if view.dtype == dtypes.FLOAT64)
        raise DeviceError(
            f"{device.name} has no float64, which {names} asks for. Use float32, or another device."
        )
    limits = Limits.of(device, policy)
    if policy.tensor_cores and any(stage.contraction for stage in definition.stages):
        limits = replace(limits, tensor_cores=tensor_cores.of(device))
    grids: list[Grid] = []
    for route in _routes(definition, problem, limits, policy):
        is_sliced = any(stage.sliced for stage in route.stages)
        varies = policy.varying and not is_sliced and open_problem(definition, problem, policy.varying)
        trace, opened = varies or (None, problem)
        if (
            grids := _in_slices(route, problem, limits, policy)
            if is_sliced
            else _cover(route, problem, opened, limits, policy)
        ):
            break
    plan = Plan(problem, device, tuple(_step(grid, folder) for grid in grids), policy)
    if trace:
        plan.recipe = TracedRecipe(plan, trace, [(grid, _launches(grid)) for grid in grids])
    return plan


def _routes(definition: Definition, problem: Problem, limits: Limits, policy: Policy) -> Iterator[Definition]:
    """Those that have the call's outputs and suit the policy, by their memory. The last always serves."""
    streams = bool(policy.schedule) and "stream" in SCHEDULES[policy.schedule or ""].patterns
    for route in () if problem.aliased or policy.keeps else definition.alternatives.values():
        if policy.choices:
            is_wanted = any(definition.route_of(name) is route for name, _ in policy.choices)
        elif route is definition.streaming:
            is_wanted = streams or (not policy.schedule and _spares_a_product(definition, route, problem))
        elif limits.smallest:  # Tests meet both of the other routes.
            is_wanted = (
                not streams and problem.sizes.count(*(s.sliced for s in route.stages if s.sliced)) % 2 == 0
            )
        else:
            runs = (run for run in slices.runs_of(route) if run[0].sliced)
            is_wanted = any(slices.needed_count(route, run, problem, limits) > 1 for run in runs)
        has = {route.values[name].output for name in route.writers(problem.outputs, problem.summed)}
        if is_wanted and has == set(problem.outputs):
            yield route
    yield definition


def _spares_a_product(definition: Definition, route: Definition, problem: Problem) -> bool:
    """A call's params may leave the product unread. Its streams would then compute that for nothing."""
    products = (value.name for stage in definition.stages if stage.contraction for value in stage.values)
    return bool(work_of(definition, problem).needed.intersection(products) - route.values.keys())


def _in_slices(definition: Definition, problem: Problem, limits: Limits, policy: Policy) -> list[Grid]:
    """The grids of each run of stages, once for each of its slices."""
    work, given, grids = work_of(definition, problem), dict(policy.choices), list[Grid]()
    for run in slices.runs_of(definition):
        parts: Sequence[Slice | None] = [None]
        count = 1
        if run[0].sliced:
            known = (given[stage.name].slices for stage in run if stage.name in given)
            count = next(known, 0) or slices.needed_count(definition, run, problem, limits)
            parts = slices.slices_of(definition, run, problem, count)
        own, first = policy, len(grids)
        for part in parts:
            for stage in run:
                nest = Nest(definition, stage, part.problem if part else problem, work, work.needed, part)
                if not nest.values:
                    continue
                if not (grid := next(_grids(nest, nest, limits, own, count), None)):
                    return []
                if not (part and part.start):
                    own = replace(own, choices=((stage.name, grid.prelude.choice), *own.choices))
                grids.append(grid)
        slices.share_memory(grids[first:])
    return grids


def _cover(
    definition: Definition, problem: Problem, opened: Problem, limits: Limits, policy: Policy
) -> list[Grid]:
    """Grids that between them compute each needed value once, in an order that works.

    There are none if the route has streams, and the call needs none of them or one that has no tiles.
    Tiles are chosen for `problem`, and laid out for `opened`, in which what varies is a symbol.
    """
    forced = policy.schedule and not isinstance(SCHEDULES[policy.schedule], ProductSchedule)
    spread = frozenset() if forced or policy.varying else summed_by_products(definition, problem)
    work = work_of(definition, opened, spread, keeps=policy.keeps)
    needed = work.needed

    def best(stage: Stage, own: frozenset[str], policy: Policy = policy) -> Grid | None:
        nest = Nest(definition, stage, problem, work, own)
        laid_out = nest if opened is problem else Nest(definition, stage, opened, work, own)
        if not nest.values:
            return None
        grid = next(_grids(nest, laid_out, limits, policy), None)
        if not (grid or stage.replaces or stage.stream):
            raise DeviceError(f"{problem.signature.name}: no schedule can run {stage.name} on this device.")
        return grid

    streams = [s for s in definition.stages if s.stream and any(value.name in needed for value in s.values)]
    grids = {stage.name: best(stage, needed) for stage in streams}
    if any(stage.stream for stage in definition.stages) and not (streams and all(grids.values())):
        return []
    spared: set[str] = set()  # the values that their one reader does without
    for stage in reversed(definition.stages):
        grids[stage.name] = grid = grids.get(stage.name) or best(stage, needed - spared)
        if grid and stage.contraction:
            spared.update(buffer.tensor for buffer in grid.unread)
    grids = {stage.name: grids[stage.name] for stage in definition.stages}
    for fusion in definition.fusions:
        first, second = (grids[name] for name in fusion.replaces)
        if not (first and second and _wants(fusion, first.prelude, second.prelude, policy)):
            continue
        alike = replace(policy, schedule=first.prelude.choice.schedule) if fusion.contraction else policy
        fused = best(fusion, needed, alike)
        if fused and not (fusion.contraction and _is_worse(fused.prelude, first.prelude)):
            taken = {fusion.inlines, *(value.name for value in fusion.values)}
            rest = frozenset(value.name for value in first.prelude.nest.values) - taken
            grids |= zip(fusion.replaces, (best(first.prelude.nest.stage, rest), fused))
    for grid in list(grids.values()):
        if grid and opened is problem:
            grids |= _condensed(grid, filter(None, grids.values()), limits, policy)
    chosen = list(filter(None, grids.values()))
    for position, grid in enumerate(chosen):
        for buffer, shape in grid.optional.items():
            if all(
                buffer in later.unread or buffer not in later.prelude.nest.stage.buffers
                for later in chosen[position + 1 :]
            ):
                del grid.workspace[buffer], grid.shapes[shape]
    return chosen


def _condensed(grid: Grid, others: Iterable[Grid], limits: Limits, policy: Policy) -> dict[str, Grid]:
    """New grids for a product and for the reduction that follows, if the product had better condense."""
    nest, choice = grid.prelude.nest, grid.prelude.choice
    pieces = pieces_for(nest, any_length=limits.smallest or bool(policy.choices))
    if not pieces or pieces.value in nest.work.kept:
        return {}
    if policy.choices:
        is_wanted = any(name == nest.stage.name and given.condensed for name, given in policy.choices)
    else:  # Merged phases, bundles and split sums gain more.
        is_wanted = choice.literal and (choice.merged, choice.fold, choice.parts) == (False, 1, 1)
    reader = next(
        each.prelude.nest for each in others if pieces.value in each.prelude.nest.stage.outside_reads
    )
    if not is_wanted or nest.stage.replaces or reader.stage.replaces:
        return {}

    def best(nest: Nest, pieces: Pieces, policy: Policy) -> Grid | None:
        pieced = PiecedNest(nest, pieces)
        return next(_grids(pieced, pieced, limits, policy), None)

    trial = best(nest, pieces, replace(policy, schedule=choice.schedule))
    if not trial or (trial.prelude.choice.schedule != choice.schedule and not policy.choices):
        return {}
    pieces = replace(pieces, count=trial.pieces)
    first = best(nest, pieces, replace(policy, choices=((nest.stage.name, trial.prelude.choice),)))
    second = best(reader, pieces, policy)
    return {nest.stage.name: first, reader.stage.name: second} if first and second else {}


def _wants(fusion: Stage, first: Prelude, second: Prelude, policy: Policy) -> bool:
    if first.nest.stage.replaces or second.nest.stage.replaces:
        return False
    if {fusion.inlines, *(value.name for value in fusion.values)}.isdisjoint(
        v.name for v in first.nest.values
    ):
        return False
    if fusion.contraction and not first.nest.work.kept.isdisjoint(v.name for v in first.nest.values):
        return False
    if policy.choices:
        return fusion.name in dict(policy.choices)
    if fusion.contraction:  # Its window is compiled in, and small calls share their programs.
        return first.choice.literal and first.choice.schedule in fusion.schedules
    if fusion.inlines:
        return _has_few_rows(second.nest) if policy.schedule is None else policy.schedule in fusion.schedules
    # Rows in registers are read once wherever their elements are made, so then only one pass is a gain.
    one_pass = any(value.level == "cross" for value in fusion.values)
    schedule = SCHEDULES[first.choice.schedule]
    return schedule.holds_rows if one_pass else schedule.sweeps


def _is_worse(pooled: Prelude, product: Prelude) -> bool:
    """Whether a pool in its epilogue costs a product its schedule, or computes results twice."""
    overlaps = typical(count(pooled.nest.loops)) > typical(count(product.nest.loops))
    return overlaps or pooled.choice.schedule != product.choice.schedule


def _has_few_rows(nest: Nest) -> bool:
    assert nest.stage.contraction
    on_right = (*nest.stage.contraction.batch, *nest.stage.contraction.columns)
    return bool(typical(count([loop for loop in nest.loops if loop.index not in on_right])) <= FEW_ROWS)


def _grids(nest: Nest, laid_out: Nest, limits: Limits, policy: Policy, count: int = 1) -> Iterator[Grid]:
    """The legal ways to run a stage, best first. `count` is the number of its slices."""
    stage, condensed = nest.stage, bool(nest.pieces and nest.stage.contraction)
    given = (
        choice for name, choice in policy.choices if name == stage.name and choice.schedule in stage.schedules
    )
    for choice in itertools.chain(given, _choices(nest, limits, policy)):
        schedule = SCHEDULES[choice.schedule]
        if (nest.spread or condensed) and not isinstance(schedule, ProductSchedule):
            continue
        if grid := schedule.lay_out(laid_out, replace(choice, slices=count, condensed=condensed), limits):
            yield grid


def _choices(nest: Nest, limits: Limits, policy: Policy) -> Iterator[Choice]:
    """Those of a forced schedule, and then the others by preference and cost. Not all are legal."""
    literal = policy.literal
    if literal is None:
        elements = max(math.prod(view.shape) for view in nest.problem.views.values())
        elements = max(elements, count(nest.loops)) if nest.stage.inlines else elements
        # A CPU spends a millisecond on far fewer, and a range of lengths repays its program sooner.
        least = LITERAL_FROM // 16 if limits.target == "cpu" and limits.varying else LITERAL_FROM
        literal = max(elements, _multiplications(nest) // 16) >= least
    # A CPU's compiler follows computed offsets only if they cannot wrap around. Its smallest plans are for
    # tests, which so cover 64-bit offsets without huge tensors.
    computed = literal and nest.stage.indexed and not (nest.stage.contraction or nest.stage.stream)
    wide = nest.reach >= 2**31 or (limits.target == "cpu" and bool(limits.smallest or computed))
    decided = literal and bool(nest.stage.decisions) and not nest.stage.stream
    base = Choice("", limits.target, literal, wide, decided=decided)

    places: dict[int, list[Schedule]] = {}
    for schedule in schedules_of(nest.stage):
        if schedule.name == policy.schedule:
            places[_FORCED] = [schedule]
        if (place := schedule.preference(nest, base, limits)) is not None:
            places.setdefault(place, []).append(schedule)
    to_skip = policy.rank
    for place in sorted(places):
        offers = (each.candidates(nest, replace(base, schedule=each.name), limits) for each in places[place])
        for _, choice in heapq.merge(*offers, key=lambda offer: offer[0]):
            if to_skip and SCHEDULES[choice.schedule].estimates:
                to_skip -= 1
            else:
                yield choice


def _multiplications(nest: Nest) -> int:
    """Those of the stage's contraction or first dot, if it has one, were no equation to exclude any."""
    contraction, sizes = nest.stage.contraction, nest.problem.sizes
    if stream := nest.stage.stream:
        return sizes.count(*nest.stage.indices.values(), *stream.operands[0].inner.values())
    if not contraction:
        return 0
    looped = (dim for index, dim in contraction.summed.items() if index not in contraction.equations)
    return math.prod(map(sizes.count, (*nest.stage.indices.values(), *looped)))


def _launches(grid: Grid) -> list[Launch]:
    nest = grid.prelude.nest
    needed = {value.name for value in nest.values}
    return [
        Launch(kernel.name, *grid.shapes[kernel.shape])
        for kernel in nest.stage.schedules[grid.prelude.choice.schedule]
        if kernel.shape in grid.shapes and needed.intersection(kernel.values)
    ]


def _step(grid: Grid, folder: Path) -> Step:
    nest, choice = grid.prelude.nest, grid.prelude.choice
    stage = nest.stage
    files = read_files(folder, stage, SCHEDULES[choice.schedule])
    source = assemble(grid.prelude.text(), grid.headers, files)
    return Step(
        stage,
        choice,
        source,
        files,
        tuple(Launch(each.kernel, typical(each.groups), int(each.group_size)) for each in _launches(grid)),
        grid.prelude.arguments(),
        {buffer: typical(nbytes) for buffer, nbytes in grid.workspace.items()},
        grid.tables,
        typical(grid.flops),
        nest.borrowed,
        grid.copies,
    )
