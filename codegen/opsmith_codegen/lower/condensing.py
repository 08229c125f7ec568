"""Prepares a product to reduce its results tile by tile, where one long reduction alone reads them.

The product's stage gets that reduction's term as its last statement. The runtime may then have it store one
*piece* for each run of terms, and have the reduction's stage merge those.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .stages import Stage, follows

_MERGES = {"sum": "sum", "mean": "sum", "max": "max", "min": "min"}


def mark_reductions(
    stages: Sequence[Stage], signature: Signature, names: ir.Names, whole: Collection[str]
) -> None:
    """The statements named in `whole` are stored in any case."""
    for at, source in enumerate(stages):
        if not source.product or any(each.output or each.name in whole for each in source.statements):
            continue
        later = [(stage, each) for stage in stages[at + 1 :] for each in stage.statements]
        match [pair for pair in later if not source.levels.keys().isdisjoint(pair[1].reads)]:
            case [(stage, reader)] if _is_alone(stage, reader):
                if {each.name for _, each in later}.isdisjoint(reader.reads):
                    _mark(source, stage, reader, signature, names)


def _is_alone(stage: Stage, statement: ir.Statement) -> bool:
    """Whether it is a plain reduction, and nothing else in its stage goes through the cols."""
    value = statement.value
    is_plain = isinstance(value, ir.Reduce) and value.op in _MERGES and not value.where
    looped = [name for name, level in stage.levels.items() if level != "row"]
    alone = looped == [statement.name] and stage.reduces and not (stage.centred or stage.sums)
    return is_plain and alone and statement.kind == "float"


def _mark(source: Stage, stage: Stage, reader: ir.Statement, signature: Signature, names: ir.Names) -> None:
    reduction, members = reader.value, {member.name: member for member in source.statements}
    assert isinstance(reduction, ir.Reduce)
    reads = [read for read in ir.find(ir.Read, reduction) if read.tensor in members]
    places = {frozenset(zip(read.indices, members[read.tensor].indices)) for read in reads}
    own = dict(places.pop())
    if places or not (
        reads[0].plain and own.keys() == set(stage.indices) and len(own) == len(source.indices)
    ):
        return
    value = ir.substitute(reduction.term, own)
    term = source.statements[-1]
    if ir.bare(value) is not term.read() or term.name in signature.narrow:
        term = replace(reader, name=f"{reader.name}_term", indices=term.indices, value=value, output=None)
        if not follows(source, term, signature):
            return
        source.add(term := replace(term, name=names.fresh(term.name)), "element")
    theirs = {index: its for its, index in own.items()}
    read = term.read([theirs[index] for index in term.indices])
    stage.statements[stage.statements.index(reader)] = replace(reader, value=replace(reduction, term=read))
    over = tuple(index for index in term.indices if theirs[index] in reduction.over)
    source.reduced = ir.reduction(_MERGES[reduction.op], over, term.read(), ())
