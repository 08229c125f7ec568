"""Cuts a run of stages into slices of one dim, so that the values which only they read stay small."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from opsmith.core.model import Buffer, Definition, Stage
from opsmith.core.problem import Problem

from .grid import Grid, Limits, ceil_div
from .nest import Slice

# What the values of one slice may take. A GPU needs that much to keep its products efficient.
_BYTES = {"cpu": 32 << 20, "gpu": 512 << 20}
_UNIT = 256  # divides the start of each slice of a large call


def runs_of(definition: Definition) -> Iterator[list[Stage]]:
    """Its stages in order, with those that share their slices together."""
    for _, run in itertools.groupby(definition.stages, lambda stage: stage.sliced or (stage.name,)):
        yield list(run)


def own_values(definition: Definition, run: Sequence[Stage]) -> frozenset[str]:
    """Those that nothing reads once a slice is done."""
    values = {value.name for stage in run for value in stage.values if not value.output}
    later = (name for stage in definition.stages if stage not in run for name in stage.outside_reads)
    return frozenset(values - {*later, *definition.kept})


def needed_count(definition: Definition, run: Sequence[Stage], problem: Problem, limits: Limits) -> int:
    """How many slices keep a run within its memory. The smallest plans are for tests, and have a few."""
    if limits.smallest:
        return 3
    crossing = {name for stage in run for name in stage.outside_reads}
    nbytes = sum(
        problem.sizes.count(*definition.values[name].dims)
        * problem.stored_type(name, definition.values).itemsize
        for name in own_values(definition, run) & crossing
        if run[0].sliced in definition.values[name].dims
    )
    return max(ceil_div(nbytes, _BYTES[limits.target]), 1)


def slices_of(definition: Definition, run: Sequence[Stage], problem: Problem, count: int) -> list[Slice]:
    dim = run[0].sliced
    assert dim
    whole, own = problem.sizes.count(dim), own_values(definition, run)
    length = max(ceil_div(whole, count), 1)
    length = ceil_div(length, _UNIT) * _UNIT if length > _UNIT else length
    names = [value.name for stage in run for value in stage.values]
    carried = frozenset(
        read for at, name in enumerate(names) for read in definition.values[name].reads if read in names[at:]
    )
    starts = range(0, max(whole, 1), length)
    return [Slice(problem, dim, start, min(length, whole - start), own, carried) for start in starts]


def share_memory(grids: Sequence[Grid]) -> None:
    """The first grid of a run to need a buffer takes enough for all, since they run one after another."""
    owners: dict[Buffer, Grid] = {}
    for grid in grids:
        for buffer, nbytes in list(grid.workspace.items()):
            if (owner := owners.setdefault(buffer, grid)) is not grid:
                owner.workspace[buffer] = max(owner.workspace[buffer], nbytes)
                del grid.workspace[buffer]
