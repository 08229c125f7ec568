"""A second way to run a spec, in which a matrix product that only reductions consume is never stored.

Each *stream* computes that product again, a tile at a time. See `docs/streaming.md`.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import needed

from .factoring import Factoring
from .slicing import sliced
from .stages import Stage, fuse
from .streams.consumers import Consumer, Rewriter, extents_of, seed_of
from .streams.passes import Pass, stream_of
from .streams.space import NoStream
from .summing import summing_stage

Unit = ir.Statement | Pass


@dataclass(frozen=True)
class Streamed:
    stages: list[Stage]  # for the outputs that can do without the product. Empty if none of them streams
    virtual: list[ir.Statement]  # what they never store
    obstacles: list[tuple[ir.Statement, str]]  # what needs the product in memory, and why
    sliced: list[Stage] = field(default_factory=list)  # in place of `stages`, where lines are too long


def streamed(
    statements: Sequence[ir.Statement], totals: Sequence[ir.Statement], factoring: Factoring
) -> Streamed | None:
    """None if no matrix product is reduced again. `totals` are the sums of the outputs with `sum_to`."""
    tried = (_attempt(each, statements, totals, factoring) for each in _spaces(statements, factoring))
    first = next(tried, None)
    return next((each for each in itertools.chain([first], tried) if each and each.stages), first)


def _spaces(statements: Sequence[ir.Statement], factoring: Factoring) -> list[tuple[str, ...]]:
    """The extents of the products that something reduces, the likeliest to be large first."""
    ranks: dict[tuple[str, ...], tuple[bool, bool, int]] = {}
    counts = [Counter(extents_of(statement, factoring.signature)) for statement in statements]
    for at, (seed, own) in enumerate(zip(statements, counts)):
        if not (product := seed_of(seed, factoring.signature)):
            continue
        following, readers = {seed.name}, []
        for later, theirs in zip(statements[at + 1 :], counts[at + 1 :]):
            if not following.isdisjoint(later.reads):
                if theirs >= own:
                    following.add(later.name)
                elif later.value.reduces:
                    readers.append(theirs)
        if readers:
            rank = bool(product.batch), any(each < own for each in readers), -at
            extents = tuple(own.elements())
            ranks[extents] = max(rank, ranks.get(extents, rank))
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _attempt(
    extents: tuple[str, ...],
    statements: Sequence[ir.Statement],
    totals: Sequence[ir.Statement],
    factoring: Factoring,
) -> Streamed:
    rewriter = Rewriter(extents, factoring)
    for statement in statements:
        rewriter.add(statement)
    summed = [total for total in totals if (rewriter.virtual | rewriter.lost).keys().isdisjoint(total.reads)]
    obstacles = [(statement, cause) for statement, cause in rewriter.lost.values() if cause]
    written = [item.statement if isinstance(item, Consumer) else item for item in rewriter.items]
    written += summed
    wanted = needed(written, (each.name for each in written if each.output))
    items = [item for item, each in zip(rewriter.items, written) if each.name in wanted]
    if refused := next(_refusals(items), None):
        return Streamed([], [], [*obstacles, refused])
    if not any(isinstance(item, Consumer) for item in items):
        return Streamed([], [], obstacles)

    stages: list[Stage] = []
    forward = factoring.signature.forward
    seeds = forward.seeds.keys() if forward else ()
    for are_passes, units in itertools.groupby(
        _in_order(_grouped(items, seeds)), lambda unit: isinstance(unit, Pass)
    ):
        own = list(units)
        passes, plain = [u for u in own if isinstance(u, Pass)], [u for u in own if not isinstance(u, Pass)]
        stages += map(_stage, passes) if are_passes else fuse(plain, factoring.signature)
    stages += map(summing_stage, summed)
    return Streamed(stages, list(rewriter.virtual.values()), obstacles, sliced(stages, factoring))


def _refusals(items: Sequence[ir.Statement | Consumer]) -> Iterator[tuple[ir.Statement, str]]:
    for item in items:
        if isinstance(item, Consumer):
            try:
                stream_of([item])
            except NoStream as cause:
                yield item.statement, str(cause)


def _statements(unit: Unit) -> list[ir.Statement]:
    return unit.statements if isinstance(unit, Pass) else [unit]


def _grouped(items: Sequence[ir.Statement | Consumer], seeds: Collection[str]) -> list[Unit]:
    """Each joins the first pass that takes it, unless what else it reads must wait for that pass.

    A gradient's passes of forward values take nothing that reads its `seeds`, so a call can leave them out.
    """
    units: list[Unit] = []
    seeded = set(seeds)
    for item in items:
        statement = item.statement if isinstance(item, Consumer) else item
        if not seeded.isdisjoint(statement.reads):
            seeded.add(statement.name)
        for unit in units:
            if not isinstance(unit, Pass) or (
                statement.name in seeded and item is statement and unit.statements[-1].name not in seeded
            ):
                continue
            if not _waits(statement, unit, units) and unit.takes(item):
                unit.members.append(item)
                break
        else:
            units.append(Pass([item]) if isinstance(item, Consumer) else item)
    return units


def _graph(units: Sequence[Unit]) -> dict[int, set[int]]:
    """The positions of the units that each reads. A loop's statements count as reading only earlier ones."""
    homes = {each.name: at for at, unit in enumerate(units) for each in _statements(unit)}
    graph = {}
    for at, unit in enumerate(units):
        read = {homes[name] for each in _statements(unit) for name in each.reads if name in homes} - {at}
        graph[at] = set(range(at)) if isinstance(unit, ir.Statement) and unit.step else read
    return graph


def _waits(statement: ir.Statement, target: Pass, units: Sequence[Unit]) -> bool:
    if any(isinstance(unit, ir.Statement) and unit.step for unit in units[units.index(target) :]):
        return True
    graph, goal = _graph([*units, statement]), units.index(target)
    found, waiting = set(), list(graph[len(units)] - {goal})
    while waiting:
        if (at := waiting.pop()) not in found:
            found.add(at)
            waiting += graph[at]
    return goal in found


def _in_order(units: Sequence[Unit]) -> Iterator[Unit]:
    """Each after what it reads. A pass comes late, so that it parts no statements that share a stage."""
    sorter = TopologicalSorter(_graph(units))
    sorter.prepare()
    ready: list[int] = []
    while ready := sorted([*ready, *sorter.get_ready()], key=lambda at: (isinstance(units[at], Pass), at)):
        sorter.done(ready[0])
        yield units[ready.pop(0)]


def _stage(group: Pass) -> Stage:
    stream = stream_of(group.members)
    space = stream.space
    stage = Stage(space.batch + space.rows, space.cols, stream=stream)
    for member, statement in zip(group.members, group.statements):
        if len(statement.indices) > len(stage.rows):
            stage.add(statement, "element")
        else:
            stage.add(statement, "reduction" if isinstance(member, Consumer) else "row")
    return stage
