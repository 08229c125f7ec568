"""Splits an elementwise function of one value into a factor and a core that is exact in any float type.

Tensor cores take 16-bit operands, so they can be given the core, and the factor moves out of the sum. What
holds may depend on `bool` and `choice` params, so each fact is a condition on those.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

from opsmith.core.expressions import evaluate
from opsmith.core.functions import SELECTING
from opsmith.core.signature import Signature
from opsmith_codegen import ir

TRUE, FALSE, ONE = ir.const(True), ir.const(False), ir.const(1.0)


@dataclass(frozen=True)
class Split:
    core: ir.Expr  # zero for zero
    factor: ir.Expr = ONE  # of params and dims alone
    exact: ir.Expr = TRUE  # whether the function is `factor * core` at all
    bare: ir.Expr = TRUE  # and whether the core is the value itself
    unscaled: ir.Expr = TRUE  # and whether the factor is 1

    @property
    def identity(self) -> ir.Expr:
        return _both(self.bare, self.unscaled)


def split(node: ir.Expr, value: ir.Expr, signature: Signature) -> Split:
    """In a condition, the name of an optional input says whether it is given."""
    failed = Split(value, ONE, FALSE, FALSE, FALSE)
    done: dict[ir.Expr, Split] = {value: Split(value)}

    def visit(node: ir.Expr) -> Split:
        node = ir.bare(node)
        if node not in done:
            done[node] = (rule(node) if isinstance(node, ir.Apply) else None) or failed
        return done[node]

    def rule(node: ir.Apply) -> Split | None:
        if node.op == "if":
            test, then, otherwise = node.args
            return _either(test, visit(then), visit(otherwise)) if is_switch(test, signature) else None
        if node.op == "neg":
            return _scaled(visit(node.args[0]), "*", ir.const(-1.0))
        if node.op in SELECTING and len(node.args) == 1:
            return _within(node, visit(node.args[0]), 0)
        if len(node.args) != 2:
            return None
        for position, (inner, other) in enumerate((node.args, node.args[::-1])):
            if other.uniform and (node.op == "*" or (node.op == "/" and position == 0)):
                return _scaled(visit(inner), node.op, other)
            if node.op in SELECTING and ir.is_zero(other):
                return _within(node, visit(inner), position)
            if node.op == "+" and (absent := _absent_zero(other, signature)):
                found = visit(inner)
                return _where(absent, found)
        return None

    return visit(node)


def is_switch(test: ir.Expr, signature: Signature) -> bool:
    names = [node.name for node in ir.find(ir.Param, test)]
    return test.uniform and not ir.find(ir.Extent, test) and signature.switches.issuperset(names)


def _absent_zero(node: ir.Expr, signature: Signature) -> ir.Expr | None:
    """The condition on which a read is of an input that is left out, and reads as zero."""
    read = ir.bare(node)
    if not (isinstance(read, ir.Read) and read.plain and read.tensor in signature.input_names):
        return None
    default = signature.tensors[read.tensor].default
    if default is None or evaluate(default, {}) != 0:
        return None
    return ir.apply("not", ir.Param("bool", None, read.tensor))


def _both(first: ir.Expr, second: ir.Expr) -> ir.Expr:
    if FALSE in (first, second):
        return FALSE
    return second if first in (TRUE, second) else first if second is TRUE else ir.apply("and", first, second)


def _where(condition: ir.Expr, inner: Split) -> Split:
    facts = (_both(condition, fact) for fact in (inner.exact, inner.bare, inner.unscaled))
    return Split(inner.core, inner.factor, *facts)


def _either(test: ir.Expr, then: Split, otherwise: Split) -> Split:
    pairs = ((getattr(then, field.name), getattr(otherwise, field.name)) for field in fields(Split))
    return Split(*(a if a is b else ir.apply("if", test, a, b) for a, b in pairs))


def _scaled(inner: Split, op: str, by: ir.Expr) -> Split:
    factor = by if inner.factor is ONE and op == "*" else ir.apply(op, inner.factor, by, type="float")
    return replace(inner, factor=factor, unscaled=FALSE)


def _within(node: ir.Apply, inner: Split, position: int) -> Split:
    """An exact function of the core. A factor cannot pass through it."""
    args = (*node.args[:position], inner.core, *node.args[position + 1 :])
    return Split(node.rebuilt(args), ONE, inner.unscaled, FALSE, inner.unscaled)
