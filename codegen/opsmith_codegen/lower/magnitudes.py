"""Bounds the integers that follow from indices and sizes alone. Where offsets take 32 bits, so do these."""

from __future__ import annotations

from functools import reduce

from opsmith.core.functions import SELECTING
from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .overflow import HIGHEST, LARGEST_CONSTANT, is_small


def magnitude(node: ir.Expr, signature: Signature) -> ir.Expr | None:
    """A float expression of params and dims that the absolute value stays within, axis by axis."""
    if node.type != "int" or node.weight > 200:
        return None
    if node.uniform:
        # Other params change without a new plan.
        fixed = {param.name for param in ir.find(ir.Param, node)} <= signature.shaping | signature.switches
        constants = (each.value for each in ir.find(ir.Const, node) if each.type == "int")
        modest = all(abs(value) <= LARGEST_CONSTANT for value in constants)
        return _real(_absolute(node, signature)) if fixed and modest else None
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


def unsigned_params(signature: Signature) -> set[str]:
    """The params that cannot be negative, and the flags."""
    declared = {param.name for param in signature.params if param.min is not None and param.min >= 0}
    return declared | signature.switches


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


def _absolute(node: ir.Expr, signature: Signature) -> ir.Expr:
    if isinstance(node, ir.Extent):
        return node
    bounded = isinstance(node, ir.Param) and node.name in unsigned_params(signature)
    if not (bounded or is_small(node)):  # The absolute value of the lowest int64 would wrap around.
        node = ir.apply("max", node, ir.const(-HIGHEST.value))
    return ir.apply("abs", node)


def _real(node: ir.Expr) -> ir.Expr:
    return ir.apply("float", node, type="float")


def _volume(lengths: ir.Expr) -> ir.Expr:
    return ir.Apply("float", None, "size", (lengths,)) if lengths.group else lengths
