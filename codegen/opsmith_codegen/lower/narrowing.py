"""Converts between floats and integers in 32 bits wherever that gives the same result as 64 would.

Many devices have no vector instruction for the wide conversions, on which quantised tensors would then wait.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from opsmith.core.dtypes import narrow_bits
from opsmith.core.expressions import evaluate
from opsmith.core.functions import SELECTING
from opsmith.core.model import Signature
from opsmith_codegen import ir

# Their names in `functions.h`.
FROM_SHORT, TO_SHORT = "float_of_int32", "truncate_to_int32"


def narrowed(statements: Sequence[ir.Statement], signature: Signature) -> list[ir.Statement]:
    """The statements, which must have been inlined, with narrow conversions."""
    narrow_inputs = {tensor.name: tensor for tensor in signature.inputs if narrow_bits(tensor)}

    @cache
    def magnitude(node: ir.Expr) -> float:
        """A bound on the absolute value of an integer."""
        match node:
            case ir.Const(value=value):
                return abs(int(value))
            case ir.Read(tensor=name, outside=outside) if name in narrow_inputs:
                largest: int = 2 ** narrow_bits(narrow_inputs[name]) - 1
                absent = evaluate(narrow_inputs[name].default or "0", {})
                return max(largest, abs(int(absent)), magnitude(outside) if outside else 0)
            case ir.Inlined(value=value):
                return magnitude(value)
            case ir.Apply(op=op, args=args) if op in ("+", "-", "neg", *SELECTING):
                return sum(map(magnitude, args))
            case ir.Apply(op="*", args=(a, b)):
                return magnitude(a) * magnitude(b)
            case ir.Apply(op="if", args=(_, a, b)):
                return max(magnitude(a), magnitude(b))
        return math.inf

    def convert(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Apply(op="float", args=(ir.Expr(type="int", uniform=False) as value,)):
                return replace(node, op=FROM_SHORT) if magnitude(value) < 2**31 else node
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
