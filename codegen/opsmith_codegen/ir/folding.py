"""Builds operations, and simplifies those that have constant operands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from opsmith.core.expressions import evaluate
from opsmith_codegen import ir

from .positions import ONE, ZERO
from .text import unparse

TRUE, FALSE = ir.const(True), ir.const(False)
_CONVERSIONS: dict[str, type] = {"float": float, "int": int, "bool": bool}
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "/": 1, "max": -math.inf, "min": math.inf}


def applied(op: str, *args: ir.Expr, type: ir.Type | None = None) -> ir.Expr:
    """As `ir.apply`, but a comparison gives a single bool."""
    first, last = args[0], args[-1]
    if op == "if" and isinstance(first, ir.Const):
        return args[1] if first.value else last
    if op in ("and", "or"):
        if isinstance(first, ir.Const):
            return last if first.value == (op == "and") else first
        if last is (TRUE if op == "and" else FALSE):
            return first
    node = ir.Apply("bool", None, op, args) if op in ir.COMPARISONS else ir.apply(op, *args, type=type)
    if node.uniform and node.type != "choice" and all(isinstance(arg, ir.Const) for arg in args):
        return ir.const(_CONVERSIONS[node.type](evaluate(unparse(node), {})))
    if _is(last, _NEUTRAL.get(op)) or (op == "//" and last is ONE):
        return first
    return last if op in ("+", "*", "max", "min") and _is(first, _NEUTRAL[op]) else node


def _is(node: ir.Expr, value: Any) -> bool:
    return isinstance(node, ir.Const) and node.value == value


def every(tests: Sequence[ir.Expr]) -> ir.Expr:
    return reduce(lambda a, b: applied("and", a, b), tests) if tests else TRUE


def product(factors: Sequence[ir.Expr]) -> ir.Expr:
    return reduce(lambda a, b: applied("*", a, b), factors) if factors else ONE


def joined(values: Sequence[ir.Expr], lengths: Sequence[ir.Expr]) -> ir.Expr:
    """The row-major position of these values."""
    total: ir.Expr = ZERO
    for value, length in zip(values, lengths):
        total = value if total is ZERO else applied("+", applied("*", total, length), value)
    return total
