"""Reads the formulas in the tables of functions and reducers as typed expressions."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce

from opsmith.core.expressions import CONSTANTS, evaluate, names_in
from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import REDUCERS
from opsmith_codegen import ir

from .text import BINARY, COMPARE

_OPERATORS = {node: op for op, node in (BINARY | COMPARE).items()}


def is_number(node: ast.expr) -> bool:
    return CONSTANTS.keys() >= set(names_in(ast.unparse(node)))


def _with_own_loops(taken: tuple[ir.Index, ...], node: ir.Expr) -> ir.Expr:
    """A reduction within another over the same terms must not share its indices."""
    if not isinstance(node, ir.Reduce) or node.over != taken:
        return node
    own = {index: replace(index, name=f"{index.name}{node.depth}") for index in taken}
    children = tuple(ir.substitute(child, own) for child in node.children)
    return replace(node, over=tuple(own.values())).rebuilt(children)


class Formulas:
    """Nothing is checked or converted: a table's formula is of floats, unless it says `int(...)`."""

    def __init__(self, names: Mapping[str, ir.Expr], reduction: ir.Reduce | None = None) -> None:
        """In a formula of a reducer, `reduction` gives the terms."""
        self.names = {**names, "x": reduction.term} if reduction else dict(names)
        self.reduction = reduction

    def read(self, text: str) -> ir.Expr:
        return self.value(ast.parse(text, mode="eval").body)

    def value(self, node: ast.expr) -> ir.Expr:
        if is_number(node):
            return ir.const(float(evaluate(ast.unparse(node), {})))
        match node:
            case ast.Name("count") if self.reduction:
                return reduce(lambda a, b: ir.apply("*", a, b), self.counts(self.reduction))
            case ast.Name(name):
                return self.names[name]
            case ast.UnaryOp(ast.USub(), operand):
                return ir.apply("neg", self.value(operand))
            case ast.BinOp(left, op, right):
                return ir.apply(_OPERATORS[type(op)], self.value(left), self.value(right), type="float")
            case ast.Compare(left, [order], [right]):
                return ir.Apply("bool", None, _OPERATORS[type(order)], (self.value(left), self.value(right)))
            case ast.BoolOp(both, [left, right]):
                word = "and" if isinstance(both, ast.And) else "or"
                return ir.apply(word, self.value(left), self.value(right))
            case ast.IfExp(ast.Call(ast.Name("constant"), [operand]), then, otherwise):
                return self.value(then if self.value(operand).uniform else otherwise)
            case ast.IfExp(test, then, otherwise):
                return ir.apply("if", *map(self.value, (test, then, otherwise)))
            case ast.Call(ast.Name("int"), [operand]):
                return ir.apply("int", self.value(operand), type="int")
            case ast.Call(ast.Name(name), [term]) if self.reduction and name in REDUCERS:
                over = self.reduction.over
                inner = ir.rewrite(self.value(term), partial(_with_own_loops, over))
                return ir.reduction(name, over, inner, self.reduction.where)
            case ast.Call(ast.Name(name), operands) if name in FUNCTIONS:
                is_test = FUNCTIONS[name].types == "test"
                return ir.apply(name, *map(self.value, operands), type="bool" if is_test else None)
        raise AssertionError(f"not a formula of a table: {ast.unparse(node)}")

    def counts(self, reduction: ir.Reduce) -> list[ir.Expr]:
        """The factors of the number of terms."""
        if reduction.where:
            return [ir.reduction("sum", reduction.over, ir.const(1), reduction.where)]
        return [ir.Apply("int", None, "size", (ir.Extent("int", i.group, i.dim),)) for i in reduction.over]
