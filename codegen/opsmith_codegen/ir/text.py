"""Prints typed expressions of params and dims in the spec's own syntax, for the runtime to evaluate."""

from __future__ import annotations

import ast
import math

from opsmith_codegen import ir

BITWISE: dict[str, type[ast.operator]] = {
    "&": ast.BitAnd,
    "|": ast.BitOr,
    "^": ast.BitXor,
    "<<": ast.LShift,
    ">>": ast.RShift,
}
BINARY: dict[str, type[ast.operator]] = {
    **BITWISE,
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "/": ast.Div,
    "//": ast.FloorDiv,
    "%": ast.Mod,
    "**": ast.Pow,
}
COMPARE: dict[str, type[ast.cmpop]] = {
    "==": ast.Eq,
    "!=": ast.NotEq,
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
}


def unparse(node: ir.Expr) -> str:
    return ast.unparse(_tree(node))


def _tree(node: ir.Expr) -> ast.expr:
    match node:
        case ir.Const(value=float(value)) if math.isnan(value):
            return ast.BinOp(ast.Constant(0.0), ast.Div(), ast.Constant(0.0))  # a param may be called nan
        case ir.Const(value=int(value)) if value == -(2**63):  # its magnitude is no int64
            return _tree(ir.apply("-", ir.const(value + 1), ir.const(1)))
        case ir.Const(value=value) if repr(value).startswith("-"):
            return ast.UnaryOp(ast.USub(), ast.Constant(-value))
        case ir.Const(value=value):
            return ast.Constant(value)
        case ir.Param(name=name) | ir.Extent(dim=name):
            return ast.Name(name)
        case ir.Inlined(value=value):
            return _tree(value)
        case ir.Apply(op=op, args=args):
            trees = [_tree(arg) for arg in args]
            if op in BINARY:
                return ast.BinOp(trees[0], BINARY[op](), trees[1])
            if op in COMPARE:
                return ast.Compare(trees[0], [COMPARE[op]()], [trees[1]])
            if op in ("and", "or"):
                return ast.BoolOp(ast.And() if op == "and" else ast.Or(), trees)
            if op in ("neg", "not"):
                return ast.UnaryOp(ast.USub() if op == "neg" else ast.Not(), trees[0])
            if op == "if":
                return ast.IfExp(*trees)
            return ast.Call(ast.Name(op), trees, [])
    raise AssertionError(f"not an expression of params and dims: {node}")
