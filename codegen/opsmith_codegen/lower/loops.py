"""Lists loop nests, from which the cost of a call is known before it is made."""

from __future__ import annotations

from collections.abc import Iterator

from opsmith.model import Signature

from .. import ir
from ..spec import Spec
from .equations import solve
from .stages import Stage

Dims = tuple[str, ...]


def loop_nests(spec: Spec) -> tuple[Dims, ...]:
    """The nests of a spec that no tensor has the shape of, for verification."""
    signature = spec.signature
    found = {
        tuple(sorted(nest))
        for statement in spec.statements
        for nest in _nests(statement.value, statement.dims, signature)
    }
    return tuple(sorted(found - {tuple(sorted(tensor.dims)) for tensor in signature.tensors.values()}))


def stage_nests(stage: Stage, signature: Signature) -> Iterator[Dims]:
    for statement in stage.statements:
        yield from _nests(statement.value, statement.dims, signature)


def _nests(node: ir.Expr, around: Dims, signature: Signature) -> Iterator[Dims]:
    """The dims of each nest, each as often as it is looped over. A solved index has no loop."""
    yield around
    for inner in ir.walk(node, enter=lambda each: not isinstance(each, ir.Reduce)):
        if isinstance(inner, ir.Reduce):
            looped = tuple(index.dim for index in solve(inner, signature).looped)
            for child in inner.children:
                yield from _nests(child, around + looped, signature)
