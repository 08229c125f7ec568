"""Writes a gradient's products so that they do not overflow where their results would not."""

from __future__ import annotations

import math
from dataclasses import replace

from opsmith.core.functions import FUNCTIONS
from opsmith_codegen import ir

from .algebra import Product
from .program import Program

_PASSED_THROUGH = ("+", "-", "*", "/", "neg")
_DEEPEST = 3  # temporaries that are looked through, one within another
_LARGEST = 200  # operations, in a product whose temporaries are written out


def in_range(root: ir.Expr, program: Program) -> ir.Expr:
    """Conditions and the arguments of functions are kept, so that they round as the forward ones do."""
    done: dict[ir.Expr, ir.Expr] = {}

    def visit(node: ir.Expr) -> ir.Expr:
        if node not in done:
            done[node] = rewritten(node) if node.type == "float" and not node.uniform else node
        return done[node]

    def rewritten(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Reduce(op="sum"):
                return replace(node, term=visit(node.term))
            case ir.Apply(op="if", args=(test, *sides)):
                return node.rebuilt((test, *map(visit, sides)))
            case ir.Apply(op="*" | "/"):
                written = Product.of(node)
                product = _logistic_through(node, program) or written
                product = _bounded_first(replace(product, above=tuple(map(visit, product.above))))
                return node if product == written else product.expression
            case ir.Apply(op=op) if op in _PASSED_THROUGH:
                return node.rebuilt(tuple(map(visit, node.args)))
        return node

    return visit(root)


def _logistic_through(node: ir.Expr, program: Program) -> Product | None:
    """As `_logistic`, with as few temporaries written out as that takes."""

    def expand(part: ir.Expr) -> ir.Expr:
        value = program.definition(part) if isinstance(part, ir.Read) else None
        return part if value is None or value.reduces or value.can_fail or value.free != node.free else value

    for _ in range(_DEEPEST + 1):
        if found := _logistic(Product.of(node)):
            return found
        if (expanded := ir.rewrite(node, expand)) is node or expanded.weight > _LARGEST:
            break
        node = expanded
    return None


def _logistic(product: Product) -> Product | None:
    """The product with `exp(a) / (exp(a) + exp(b))` as `sigmoid(a - b)`, if it has that."""
    for at, divisor in enumerate(product.below):
        sides = divisor.args if isinstance(divisor, ir.Apply) and divisor.op == "+" else ()
        for own, other in zip(sides, sides[::-1]):
            a, b = _logarithm(own), _logarithm(other)
            if a and b and not own.uniform and own in product.above:
                gap = a if b is ir.const(0.0) else ir.apply("-", a, b)
                above = (*product.without(own).above, ir.apply("sigmoid", gap))
                rest = Product(product.coefficient, above, product.below[:at] + product.below[at + 1 :])
                return _logistic(rest) or rest
    return None


def _logarithm(node: ir.Expr) -> ir.Expr | None:
    """That of an exponential, or of a positive number."""
    if isinstance(node, ir.Const):
        return ir.const(math.log(node.value)) if 0 < node.value < math.inf else None
    if isinstance(node, ir.Apply) and node.op in FUNCTIONS and (base := FUNCTIONS[node.op].power_of):
        return node.args[0] if base == math.e else ir.apply("*", ir.const(math.log(base)), node.args[0])
    return None


def _bounded_first(product: Product) -> Product:
    """A factor that may be zero and is never large comes before two others can overflow."""
    bounded, others = product.split(lambda factor: not factor.uniform and degree(factor) == 0)
    if len(others.above) < 2 or not bounded.above:
        return product
    return replace(product, above=(others.above[0], *bounded.above, *others.above[1:]))


def degree(root: ir.Expr) -> float:
    """The power of its reads that a value grows like, at most."""
    found: dict[ir.Expr, float] = {}

    def visit(node: ir.Expr) -> float:
        if node not in found:
            found[node] = 0 if node.uniform or node.type == "bool" else grows(node)
        return found[node]

    def grows(node: ir.Expr) -> float:
        match node:
            case ir.Apply(op="*", args=(a, b)):
                return visit(a) + visit(b)
            case ir.Apply(op="**", args=(base, ir.Const(value=exponent))) if exponent > 0:
                return float(exponent * visit(base))
            case ir.Apply(op="**"):
                return math.inf
            case ir.Apply(op="/", args=(_, divisor)) if not divisor.uniform:
                return math.inf
            case ir.Apply(op=op) if op in FUNCTIONS and FUNCTIONS[op].bounded:
                return 0
            case ir.Apply(op=op) if op in FUNCTIONS and FUNCTIONS[op].power_of:
                return math.inf
            case ir.Apply():
                return max(map(visit, node.args))
        return 1

    return visit(root)
