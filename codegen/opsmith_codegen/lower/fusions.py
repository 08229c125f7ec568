"""Alternatives to two stages that take fewer passes over memory. The runtime decides by the sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .equations import Factored
from .pools import pooled
from .separate import with_canonical_indices
from .stages import Stage


def fusions(stages: Sequence[Stage], position: int, signature: Signature) -> Iterator[tuple[int, int, Stage]]:
    """Those that run at this position, best first.

    Each comes after the positions of the stage whose loops it has, and of the other one that it replaces.
    """
    stage = stages[position]
    if stage.product:
        yield from _with_operand(stages, position)
    elif stage.serial:
        for at, source in enumerate(stages[:position]):
            others = [other for other in stages if other is not source and other is not stage]
            if source.product and (fusion := pooled(source, stage, others, signature)):
                yield at, position, fusion
    elif position:
        pairs = (position - 1, position), (position, position - 1)
        yield from ((*pair, fusion) for pair, fusion in zip(pairs, _crossing(stages[position - 1], stage)))


def _with_operand(stages: Sequence[Stage], position: int) -> Iterator[tuple[int, int, Stage]]:
    """For few rows: a plain sum, which computes each element of the right operand where it is used."""
    stage = stages[position]
    assert stage.product
    (total, *epilogue), read = stage.statements, stage.product.right.read
    if not isinstance(total.value, Factored) or total.value.solved:
        return
    members = [(at, member) for at, other in enumerate(stages) for member in other.statements]
    readers = Counter(name for _, member in members for name in member.reads)
    for at, part in members:
        if part.name == read.tensor and readers[part.name] == 1 and not (part.output or stages[at].serial):
            if stages[at].levels[part.name] != "element":
                return
            value = ir.substitute(part.value, dict(zip(part.indices, read.indices)))
            term = ir.substitute(total.value.term, {read: value})
            plain = ir.reduction("sum", total.value.over, term, total.value.where)
            total = with_canonical_indices(replace(total, value=plain))
            assert isinstance(total.value, ir.Reduce)
            fusion = Stage(total.indices, total.value.over, inlines=part.name)
            fusion.add(total, "reduction")
            for statement in epilogue:
                fusion.add(statement, "row")
            yield position, at, fusion
            return


def _crossing(first: Stage, second: Stage) -> Iterator[Stage]:
    """For stages that reduce the same elements in crossing directions."""
    crossing = set(first.rows) == set(second.cols) and set(first.cols) == set(second.rows)
    if second.sums or not (crossing and first.reduces and set(second.levels.values()) == {"reduction"}):
        return
    members = {statement.name: statement for statement in first.statements}
    for read in ir.find(ir.Read, *(statement.value for statement in second.statements)):
        if read.tensor in second.levels:
            return
        if read.tensor in members and (
            first.levels[read.tensor] == "element" or read.indices != members[read.tensor].indices
        ):
            return

    # Where rows stay in registers, each work-item also sums its own cols over the rows that it meets.
    one_pass = Stage(first.rows, first.cols, list(first.statements), dict(first.levels))
    for statement in second.statements:
        one_pass.add(statement, "cross")
    yield one_pass

    # Where they do not, the second stage's pass can at least produce the first one's elements.
    two_passes = Stage(second.rows, second.cols, list(second.statements), dict(second.levels))
    for statement in first.statements:
        if first.levels[statement.name] == "element":
            two_passes.add(statement, "element")
    if len(two_passes.statements) > len(second.statements):
        yield two_passes
