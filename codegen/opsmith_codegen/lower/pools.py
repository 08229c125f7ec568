"""A product whose epilogue also reduces windows of its results, so that those are never stored.

The product is restated over the indices of the pool and of its window. Only the runtime knows whether the
windows are small, lie apart and stay in range.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from . import contraction
from .separate import with_canonical_indices
from .stages import Pool, Stage


def pooled(source: Stage, stage: Stage, others: Sequence[Stage], signature: Signature) -> Stage | None:
    """The fusion of a product's stage with the one that alone reads it, if that reads only windows."""
    members = {member.name: member for member in source.statements}
    statements = _with_one_window(stage)
    elsewhere = {name for other in others for statement in other.statements for name in statement.reads}
    if not statements or elsewhere & members.keys() or any(member.output for member in members.values()):
        return None
    reductions = ir.find(ir.Reduce, *(statement.value for statement in statements))
    reads = [read for read in ir.find(ir.Read, *(s.value for s in statements)) if read.tensor in members]
    places = {frozenset(zip(members[read.tensor].indices, read.indices)) for read in reads}
    if len(places) != 1 or reads[0].free != {*stage.indices, *reductions[0].over}:
        return None
    indices, moved = (*stage.indices, *reductions[0].over), dict(places.pop())
    positions = [(contraction.affine(moved[index], indices), index.dim) for index in source.indices]
    known = tuple((form, dim) for form, dim in positions if form)
    if len(known) < len(positions):
        return None

    restated = {name: replace(member, indices=indices).read() for name, member in members.items()}
    own = {read: restated[read.tensor] for read in (*reads, *(member.read() for member in members.values()))}
    fusion = Stage((), indices, serial=True, pool=Pool(reductions[0].over, known))
    for member in members.values():
        value = ir.substitute(member.value, {**moved, **own})
        fusion.add(replace(member, indices=indices, value=value), "element")
    for statement in statements:
        fusion.statements.append(replace(statement, value=ir.substitute(statement.value, own)))
        fusion.levels[statement.name] = "row"
    first, *rest = fusion.statements
    fusion.product = contraction.match(first, signature)
    return fusion if fusion.product and not any(each.value.can_fail for each in rest) else None


def _with_one_window(stage: Stage) -> list[ir.Statement]:
    """Its statements, if each has one reduction at most, and one loop can take all of those."""
    if not stage.serial or stage.product or stage.ordered or stage.sorts or stage.recurs:
        return []
    statements, windows = [], set()
    for statement in stage.statements:
        reductions = ir.find(ir.Reduce, statement.value)
        if len(reductions) > 1 or any(read.tensor in stage.levels for read in ir.find(ir.Read, *reductions)):
            return []
        for reduction in reductions:
            renamed = with_canonical_indices(replace(statement, value=reduction)).value
            assert isinstance(renamed, ir.Reduce)
            windows.add(renamed.over)
            statement = replace(statement, value=ir.substitute(statement.value, {reduction: renamed}))
        statements.append(statement)
    return statements if len(windows) == 1 else []
