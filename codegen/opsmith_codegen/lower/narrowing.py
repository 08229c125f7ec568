"""Converts between floats and integers in 32 bits wherever that gives the same result as 64 would.

Many devices have no vector instruction for the wide conversions, on which quantised tensors would then wait.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from opsmith.core.dtypes import ELEMENTS, accepted, narrow_bits
from opsmith.core.expressions import evaluate
from opsmith.core.functions import SELECTING
from opsmith.core.signature import Signature
from opsmith_codegen import ir

# Their names in `functions.h`.
FROM_SHORT, TO_SHORT = "float_of_int32", "truncate_to_int32"

_ANY = (-math.inf, math.inf)
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def extremes(root: ir.Expr, signature: Signature) -> tuple[float, float]:
    """Bounds on an integer or a bool, whatever the sizes."""

    @cache
    def values(node: ir.Expr) -> Sequence[float]:
        """Some numbers between which it lies."""
        match node:
            case ir.Const(value=value):
                return [int(value)]
            case ir.Expr(type="bool"):
                return [0, 1]
            case ir.Read(tensor=name, outside=outside) if name in signature.input_names:
                tensor = signature.tensors[name]
                ends = [end for dtype in accepted(tensor) for end in ELEMENTS[dtype].ends or _ANY]
                return [*ends, evaluate(tensor.default or "0", {}), outside.value if outside else 0]
            case ir.Inlined(value=inner) | ir.Apply(op="int", args=(ir.Expr(type="bool") as inner,)):
                return values(inner)
            case ir.Apply(op=op, args=args) if all(arg.type != "float" for arg in args):
                return _combined(op, [(min(each), max(each)) for each in map(values, args)])
        return _ANY

    return min(values(root)), max(values(root))


def _combined(op: str, ranges: Sequence[tuple[float, float]]) -> Sequence[float]:
    ends = [end for own in ranges[op == "if" :] for end in own]
    match op:
        case "&" if limits := [high for low, high in ranges if low >= 0]:
            return [0, min(limits)]
        case "%":
            return [0, *ranges[1]]
        case ">>":
            return [0, *ranges[0]]
        case "if":
            return ends
        case "+" | "-" | "*" if all(abs(end) < 2**63 for end in ends):
            return [_ARITHMETIC[op](a, b) for a, b in itertools.product(*ranges)]
        case _ if op == "neg" or op in SELECTING:
            return [*ends, *(-end for end in ends)]
    return _ANY


def narrowed(statements: Sequence[ir.Statement], signature: Signature) -> list[ir.Statement]:
    """The statements, which must have been inlined, with narrow conversions."""
    narrow_inputs = any(map(narrow_bits, signature.inputs))

    def convert(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Apply(op="float", args=(ir.Expr(type="int", uniform=False) as value,)):
                fits = max(map(abs, extremes(value, signature))) < 2**31
                return replace(node, op=FROM_SHORT) if fits else node
        return node

    read = {name for statement in statements for name in statement.reads}
    result = []
    for statement in statements:
        value = ir.rewrite(statement.value, convert) if narrow_inputs else statement.value
        # Where the value is only stored, and saturates then, it may as well saturate earlier.
        if (
            statement.output
            and narrow_bits(signature.tensors[statement.output])
            and statement.name not in read
        ):
            match value:
                case ir.Apply(op="int", args=(ir.Expr(type="float", uniform=False),)):
                    value = replace(value, op=TO_SHORT)
        result.append(replace(statement, value=value))
    return result
