"""Lists loop nests, from which the cost of a call is known before it is made."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.spec import Spec

from . import scans, scatters
from .equations import solve
from .scatters import Buckets
from .stages import Stage

Dims = tuple[str, ...]
Indices = tuple[ir.Index, ...]


def loop_nests(spec: Spec) -> tuple[Dims, ...]:
    """The nests of a spec's reference that no tensor has the shape of, for verification."""
    signature = spec.signature
    found = {
        tuple(sorted(nest))
        for statement in spec.statements
        for nest in _nests(statement.value, statement.indices, signature, reference=True)
    }
    return tuple(sorted(found - {tuple(sorted(tensor.dims)) for tensor in signature.tensors.values()}))


def stage_nests(stage: Stage, signature: Signature) -> Iterator[Dims]:
    for statement in stage.statements:
        value = statement.value
        if stage.order and stage.ordered:  # The terms of a scan go in step with its results.
            value = ir.substitute(value, {stage.ordered: replace(stage.ordered, over=())})
        yield from _nests(value, statement.indices, signature)
        if stage.sorts:
            targets = (node.dim for node in value.children[2:] if isinstance(node, ir.Extent))
            yield (*(index.dim for index in stage.rows), *targets)


def _nests(node: ir.Expr, around: Indices, signature: Signature, reference: bool = False) -> Iterator[Dims]:
    """The dims of each nest, each as often as it is looped over."""
    yield tuple(index.dim for index in around)
    for inner in ir.walk(node, enter=lambda each: not isinstance(each, ir.Reduce)):
        if isinstance(inner, ir.Reduce):
            given, looped = _loops(inner, signature, reference)
            inside = (*(index for index in around if index not in given), *looped)
            for child in inner.children:
                yield from _nests(child, inside, signature, reference)


def _loops(
    reduction: ir.Reduce, signature: Signature, reference: bool
) -> tuple[Collection[ir.Index], Indices]:
    """The indices of the result that the terms are not computed again for, and the reduction's own loops."""
    if buckets := Buckets.of(reduction):
        _, tokens, rest = buckets.split(reduction)
        return buckets.targets, (*tokens, *solve(rest, signature).looped)
    if reference and not reduction.reducer.beats and (scatter := scatters.match(reduction, signature)):
        rest = replace(scatter.reduction, over=tuple(i for i in reduction.over if i not in scatter.tokens))
        return scatter.targets, (*scatter.tokens, *solve(rest, signature).looped)
    if reference and (prefix := scans.match(reduction, signature)):
        return prefix.order.bound.free - prefix.reduction.free, reduction.over
    return (), solve(reduction, signature).looped
