"""For lines too long for a tile: each pass stores its pairs after all, for a slice of its rows at a time.

A pass that only adds up across the rows of the next one shares that one's slices, so that their product is
computed once. Each of its sums is then *carried*: a slice adds to what the slice before it left.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opsmith_codegen import ir

from .factoring import Factoring
from .hoist import hoist
from .separate import own_statement
from .stages import Stage, fuse


def sliced(stages: list[Stage], factoring: Factoring) -> list[Stage]:
    """The stages with ordinary ones for each stream, or none if that is not worth having.

    It is where weights without a batch are normalised, as logits are. Their product is then many times larger
    than its operands, and nothing else lets a call do without it.
    """
    streams = [stage.stream for stage in stages if stage.stream]
    has_peaks = any(fold.peak for stream in streams for fold in stream.folds)
    if any(stream.space.batch for stream in streams) or not has_peaks:
        return []
    runs, waiting = [], list(stages)
    while waiting:
        stage = waiting.pop(0)
        if waiting and _crosses(stage, waiting[0]):
            runs.append(_stored(waiting.pop(0), stage.statements, factoring))
        else:
            runs.append(_stored(stage, [], factoring) if stage.stream else [stage])
    return [stage for run in runs for stage in run] if all(runs) else []


def _crosses(stage: Stage, later: Stage) -> bool:
    if not (stage.stream and later.stream) or (stage.rows, stage.cols) != (later.cols, later.rows):
        return False
    sums = {fold.consumer.statement.name for fold in stage.stream.folds if fold.term and not fold.peak}
    reads = {name for each in (*stage.statements, *later.statements) for name in each.reads}
    return sums == stage.levels.keys() and sums.isdisjoint(reads) and stage.stream.dots == later.stream.dots


def _stored(stage: Stage, crossing: Sequence[ir.Statement], factoring: Factoring) -> list[Stage]:
    """There are none if the stages would need more than a slice."""
    assert stage.stream
    products, reads = [], dict[ir.Expr, ir.Expr]()
    for dot in stage.stream.dots:
        indices = [index for index in stage.indices if index in dot.free]
        inlined = ir.find(ir.Inlined, *(each.value for each in stage.statements))
        written = next((each for each in inlined if ir.bare(each) is dot), None) or stage.statements[0]
        source = replace(stage.statements[0], text=written.text)
        products.append(own_statement(factoring.names.fresh(f"{written.name}_slice"), dot, indices, source))
        reads[dot] = products[-1].read(indices)
    carried = [_carried(each, factoring) for each in crossing]
    before, adding, after = ([parts[at] for parts in carried] for at in range(3))
    own, added = (
        [
            part
            for each in group
            for part in hoist(replace(each, value=ir.substitute(each.value, reads)), factoring)
        ]
        for group in (stage.statements, adding)
    )
    statements = [*(part for each in products for part in hoist(each, factoring)), *own, *added]

    along, signature = stage.rows[-1], factoring.signature
    used = {index for each in statements for index in (*each.indices, *ir.find(ir.Index, each.value))}
    is_alone = not along.group and {index for index in used if index.dim == along.dim} == {along}
    if not (is_alone and all(along in each.indices for each in own)):
        return []
    run = [*fuse(before, signature), *fuse(statements, signature)]
    return [*(replace(each, sliced=along.dim) for each in run), *fuse(after, signature)]


def _carried(total: ir.Statement, factoring: Factoring) -> tuple[ir.Statement, ir.Statement, ir.Statement]:
    """The sum of the earlier slices, which reads the next as the last slice left it; that; and the result."""
    before, after = (
        own_statement(factoring.names.fresh(f"{total.name}_{role}"), total.value, total.indices, total)
        for role in ("before", "after")
    )
    so_far = after.read(after.indices)
    adding = replace(after, value=ir.apply("+", before.read(after.indices), after.value))
    return replace(before, value=so_far), adding, replace(total, value=after.read(total.indices))
