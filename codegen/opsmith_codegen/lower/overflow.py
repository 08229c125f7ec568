"""Integer arithmetic for rewrites, which must not overflow where the spec as written does not.

`j + a <= b` is sound for any `a` and `b` whose sum with `j` fits in int64, but `b - a` may not fit.
"""

from __future__ import annotations

from opsmith_codegen import ir

ZERO, ONE, MINUS_ONE = ir.const(0), ir.const(1), ir.const(-1)
HIGHEST = ir.const(2**63 - 1)

# A larger constant suggests a hash or a limit, and not a position.
LARGEST_CONSTANT = 1 << 20


def is_small(node: ir.Expr) -> bool:
    """Whether an integer follows from indices, sizes and flags alone, and so is far from overflow."""
    return not any(
        isinstance(part, ir.Read | ir.Reduce)
        or part.type == "float"
        or (isinstance(part, ir.Param) and part.type == "int")
        or (isinstance(part, ir.Const) and part.type == "int" and abs(part.value) > LARGEST_CONSTANT)
        or (isinstance(part, ir.Apply) and part.op in ("**", "<<"))
        for part in ir.walk(node)
    )


def difference(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """`a - b`, or the nearest int64. That compares with any position as the true difference does."""
    if b is ZERO:
        return a
    if not (is_small(a) and is_small(b)):
        lowest = ir.apply("-", ir.apply("-", ir.apply("max", b, ZERO), HIGHEST), ONE)
        a = clamped(a, lowest, ir.apply("+", ir.apply("min", b, ZERO), HIGHEST))
    return ir.apply("-", a, b)


def clamped(value: ir.Expr, low: ir.Expr, high: ir.Expr) -> ir.Expr:
    return ir.apply("min", ir.apply("max", value, low), high)


def reduced(factor: ir.Expr, start: ir.Expr, end: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
    """`start + factor * position == end` as `unit * position == target`, with a unit of -1, 0 or 1.

    It divides each side by the factor, since the difference of the two may not fit. Groups take no
    conditionals axis by axis, so flags of 0 and 1 make the choices.
    """
    if factor in (ONE, MINUS_ONE):
        return ONE, difference(end, start) if factor is ONE else difference(start, end)
    unit: ir.Expr = ONE
    divisor = factor
    if not (isinstance(factor, ir.Const) and abs(factor.value) > 1):
        near = clamped(factor, ir.const(-2), ir.const(2))
        divides = ir.apply("//", ir.apply("abs", near), ir.const(2))
        unit, divisor = _either(divides, ONE, near), _either(divides, factor, ONE)

    def divided(op: str) -> tuple[ir.Expr, ir.Expr]:
        return ir.apply(op, end, divisor), ZERO if start is ZERO else ir.apply(op, start, divisor)

    left_over = ir.apply("min", ir.apply("abs", ir.apply("-", *divided("%"))), ONE)
    # The lowest int64 would overflow in the division by a unit of -1.
    root = ir.apply("max", difference(*divided("//")), ir.const(-HIGHEST.value))
    return unit, _either(left_over, MINUS_ONE, root)


def _either(flag: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Expr:
    taken = flag if then is ONE else ir.apply("*", flag, then)
    others = ir.apply("-", ONE, flag)
    return ir.apply("+", taken, others if otherwise is ONE else ir.apply("*", others, otherwise))
