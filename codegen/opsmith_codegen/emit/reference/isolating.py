"""Gets an index alone on one side of a comparison, with no overflow that the spec itself does not have."""

from __future__ import annotations

from opsmith_codegen import ir

_ZERO = ir.const(0)
_SMALL = 1 << 20


def isolated(side: ir.Expr, other: ir.Expr, index: ir.Expr) -> tuple[ir.Expr, bool] | None:
    """What `index` is compared with, and whether that mirrors the comparison.

    `side` must only add or subtract the index. A value beyond int64 becomes its nearest end.
    """
    found = _at_zero(side, index)
    if not found:
        return None
    rest, negated = found
    a, b = (rest, other) if negated else (other, rest)
    if b is _ZERO:
        return a, negated
    return ir.apply("-" if is_small(a) and is_small(b) else "saturated_difference", a, b), negated


def is_small(node: ir.Expr) -> bool:
    """Whether no data, number param or large constant goes into an integer."""
    for part in ir.walk(node):
        match part:
            case (
                ir.Read()
                | ir.Reduce()
                | ir.Param(type="int")
                | ir.Expr(type="float")
                | ir.Apply(op="**" | "<<")
            ):
                return False
            case ir.Const(type="int", value=value) if abs(value) > _SMALL:
                return False
    return True


def _at_zero(side: ir.Expr, index: ir.Expr) -> tuple[ir.Expr, bool] | None:
    """The side where the index is 0, and whether it subtracts the index."""
    if side is index:
        return _ZERO, False
    match side:
        case ir.Apply(op="neg", args=(a,)) if found := _at_zero(a, index):
            return _combined("-", _ZERO, found[0]), not found[1]
        case ir.Apply(op="+" | "-" as op, args=(a, b)):
            if index.free.isdisjoint(b.free) and (found := _at_zero(a, index)):
                return _combined(op, found[0], b), found[1]
            if index.free.isdisjoint(a.free) and (found := _at_zero(b, index)):
                return _combined(op, a, found[0]), found[1] != (op == "-")
    return None


def _combined(op: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    if b is _ZERO:
        return a
    if a is _ZERO:
        return b if op == "+" else ir.apply("neg", b)
    return ir.apply(op, a, b)
