"""Takes a position in an axis apart into positions in its factors."""

from __future__ import annotations

from collections.abc import Sequence

from opsmith_codegen import ir
from opsmith_codegen.ir.folding import applied

from ..namespace import Namespace


def divided(op: str, value: ir.Expr, by: ir.Expr, names: Namespace) -> ir.Expr:
    """`//` or `%` of integers. It undoes `joined`."""
    match value, by:
        case (
            ir.Apply(
                op="+", args=(ir.Apply(op="*", args=(outer, ir.Extent() as length)), ir.Index() as inner)
            ),
            ir.Extent(group=None, dim=dim),
        ) if names.same_size(length.dim, dim) and names.same_size(inner.dim, dim):
            return outer if op == "//" else inner
    return applied(op, value, by)


def coordinates(value: ir.Expr, dims: Sequence[str], names: Namespace) -> list[ir.Expr]:
    """An index into each of these factors. One is out of range exactly if the value is."""
    if len(dims) <= 1:
        return [value] * len(dims)
    outer, inner = (divided(op, value, names.extent(dims[-1]), names) for op in ("//", "%"))
    return [*coordinates(outer, dims[:-1], names), inner]
