"""Bounds the integers that follow from indices and sizes alone. Where offsets take 32 bits, so do these."""

from __future__ import annotations

from functools import reduce

from opsmith.core.functions import SELECTING
from opsmith.core.model import Signature
from opsmith_codegen import ir

# A larger constant suggests a hash or a limit, and not a position.
_LARGEST_CONSTANT = 1 << 20


def magnitude(node: ir.Expr, signature: Signature) -> ir.Expr | None:
    """A float expression of params and dims that the absolute value stays within, axis by axis."""
    if node.type != "int" or node.weight > 200:
        return None
    if node.uniform:
        # Other params change without a new plan.
        fixed = {param.name for param in ir.find(ir.Param, node)} <= signature.shaping | signature.switches
        constants = (each.value for each in ir.find(ir.Const, node) if each.type == "int")
        modest = all(abs(value) <= _LARGEST_CONSTANT for value in constants)
        return (
            _real(node if isinstance(node, ir.Extent) else ir.apply("abs", node))
            if fixed and modest
            else None
        )
    match node:
        case ir.Inlined(value=value):
            return magnitude(value, signature)
        case ir.Index(group=group, dim=dim):
            return _real(ir.Extent("int", group, dim))
        case ir.Apply(op="flat", args=(ir.Index(dim=dim), ir.Extent() as extent)) if dim == extent.dim:
            return _volume(_real(extent))
        case ir.Apply(op=op, args=args):
            parts = [magnitude(arg, signature) for arg in args[op == "if" :]]
            known = [part for part in parts if part]
            return _combined(op, known) if len(known) == len(parts) else None
    return None


def _combined(op: str, parts: list[ir.Expr]) -> ir.Expr | None:
    match op:
        case "neg" | "//":
            return parts[0]
        case "%":
            return parts[1]
        case "+" | "-":
            return ir.apply("+", *parts)
        case "*":
            return ir.apply("*", *parts)
        case _ if op == "if" or op in SELECTING:
            return reduce(lambda a, b: ir.apply("max", a, b), parts)
        case "size":
            return _volume(parts[0])
        case "flat":
            return _volume(ir.apply("+", parts[0], ir.apply("max", parts[1], ir.const(1.0))))
    return None


def _real(node: ir.Expr) -> ir.Expr:
    return ir.apply("float", node, type="float")


def _volume(lengths: ir.Expr) -> ir.Expr:
    return ir.Apply("float", None, "size", (lengths,)) if lengths.group else lengths
