"""Lists a spec's loop nests, from which verification knows the cost of a call before it makes one."""

from __future__ import annotations

from collections.abc import Iterator

from .. import ir
from ..spec import Spec
from .equations import solve


def loop_nests(spec: Spec) -> tuple[tuple[str, ...], ...]:
    """The dims of each nest, each as often as it is looped over. A solved index has no loop."""

    def nests(node: ir.Expr, around: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        yield tuple(sorted(around))
        for inner in ir.walk(node, enter=lambda each: not isinstance(each, ir.Reduce)):
            if isinstance(inner, ir.Reduce):
                looped = tuple(index.dim for index in solve(inner, spec.signature).looped)
                for child in inner.children:
                    yield from nests(child, around + looped)

    found = {nest for statement in spec.statements for nest in nests(statement.value, statement.dims)}
    return tuple(sorted(found - {tuple(sorted(tensor.dims)) for tensor in spec.signature.tensors.values()}))
