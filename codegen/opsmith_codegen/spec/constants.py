"""Follows arithmetic on integer literals, so that one past 64 bits is refused instead of wrapping."""

from __future__ import annotations

import operator
from collections.abc import Callable

from opsmith_codegen import ir

INT64 = range(-(2**63), 2**63)


def _power(base: int, exponent: int) -> int:
    if abs(base) <= 1:
        return int(base ** abs(exponent))
    # Every other base has overflowed by the 64th power.
    return int(base ** min(exponent, 64)) if exponent >= 0 else 0


_OPERATIONS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "**": _power,
    "neg": operator.neg,
    "abs": abs,
    "max": max,
    "min": min,
}


class Constants:
    """The exact value of each integer expression of literals that has been seen."""

    def __init__(self) -> None:
        self._values: dict[ir.Expr, int] = {}

    def overflows(self, node: ir.Expr) -> bool:
        """Takes each node after its operands."""
        if node.type != "int":
            return False
        if isinstance(node, ir.Const):
            return node.value not in INT64
        if not isinstance(node, ir.Apply) or node.op not in _OPERATIONS:
            return False
        operands = [arg.value if isinstance(arg, ir.Const) else self._values.get(arg) for arg in node.args]
        if None in operands:
            return False
        self._values[node] = _OPERATIONS[node.op](*operands)
        return self._values[node] not in INT64
