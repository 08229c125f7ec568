"""Row-major positions in the dims of several indices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from opsmith_codegen import ir

ZERO, ONE = ir.const(0), ir.const(1)


def extent(index: ir.Index) -> ir.Extent:
    return ir.Extent("int", index.group, index.dim)


def size(indices: Sequence[ir.Index]) -> ir.Expr:
    """How many values these indices take together."""
    sizes = [ir.Apply("int", None, "size", (extent(i),)) if i.group else extent(i) for i in indices]
    return reduce(lambda a, b: ir.apply("*", a, b), sizes) if sizes else ONE


def position(values: Sequence[ir.Expr], indices: Sequence[ir.Index]) -> ir.Expr:
    """The row-major position of these values in the dims of `indices`. A group's may be flat already."""
    total: ir.Expr = ZERO
    for value, index in zip(values, indices):
        flat = ir.Apply("int", None, "flat", (value, extent(index))) if value.group else value
        total = flat if total is ZERO else ir.apply("+", ir.apply("*", total, size([index])), flat)
    return total


def flattened(indices: Sequence[ir.Index]) -> ir.Expr:
    return position(indices, indices)


def digits(flat: ir.Expr, indices: Sequence[ir.Index]) -> list[ir.Expr]:
    """The values of these single indices at a position."""
    if len(indices) <= 1:
        return [flat] * len(indices)
    last = extent(indices[-1])
    return [*digits(ir.apply("//", flat, last), indices[:-1]), ir.apply("%", flat, last)]
