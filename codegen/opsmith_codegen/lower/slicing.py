"""For lines too long for a tile: each pass stores its pairs after all, for a slice of its rows at a time."""

from __future__ import annotations

from dataclasses import replace

from opsmith_codegen import ir

from .factoring import Factoring
from .hoist import hoist
from .separate import own_statement
from .stages import Stage, fuse
from .streams.passes import Stream


def sliced(stages: list[Stage], factoring: Factoring) -> list[Stage]:
    """The stages with ordinary ones for each stream, or none if that is not worth having.

    It is where weights without a batch are normalised, as logits are. Their product is then many times larger
    than its operands, and nothing else lets a call do without it.
    """
    streams = [stage.stream for stage in stages if stage.stream]
    if any(stream.space.batch for stream in streams) or not any(
        f.peak for each in streams for f in each.folds
    ):
        return []
    runs = [_stored(stage, stage.stream, factoring) if stage.stream else [stage] for stage in stages]
    return [stage for run in runs for stage in run] if all(runs) else []


def _stored(stage: Stage, stream: Stream, factoring: Factoring) -> list[Stage]:
    statements, reads = [], dict[ir.Expr, ir.Expr]()
    for dot in stream.dots:
        indices = [index for index in stage.indices if index in dot.free]
        named = (
            each for s in stage.statements for each in ir.find(ir.Inlined, s.value) if ir.bare(each) is dot
        )
        written = next(named, None) or stage.statements[0]
        source = replace(stage.statements[0], text=written.text)
        statements.append(own_statement(factoring.names.fresh(f"{written.name}_slice"), dot, indices, source))
        reads[dot] = statements[-1].read(indices)
    statements += [replace(each, value=ir.substitute(each.value, reads)) for each in stage.statements]
    run = fuse([part for each in statements for part in hoist(each, factoring)], factoring.signature)

    along = stream.space.rows[-1]
    used = {
        index for each in run for s in each.statements for index in (*s.indices, *ir.find(ir.Index, s.value))
    }
    is_alone = not along.group and {index for index in used if index.dim == along.dim} == {along}
    if not (is_alone and all(along in s.indices for each in run for s in each.statements)):
        return []
    return [replace(each, sliced=along.dim) for each in run]
