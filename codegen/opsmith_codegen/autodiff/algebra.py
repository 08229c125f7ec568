"""Builds float expressions as a person would write them: no zeros, no ones, and common factors once."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

from opsmith_codegen import ir

ZERO, ONE = ir.const(0.0), ir.const(1.0)

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MODERATE = 1e6  # a constant within this factor of 1 may be folded into a coefficient


@dataclass(frozen=True)
class Product:
    """`coefficient * above[0] * above[1] ... / below[0] / below[1] ...`"""

    coefficient: float = 1.0
    above: tuple[ir.Expr, ...] = ()
    below: tuple[ir.Expr, ...] = ()

    @staticmethod
    def of(node: ir.Expr) -> Product:
        match node:
            case ir.Const(value=value) if 1 / _MODERATE <= abs(value) <= _MODERATE:
                return Product(value)
            case ir.Apply(op="neg", args=(a,)):
                return Product(-1.0) * Product.of(a)
            case ir.Apply(op="*", args=(a, b)):
                return Product.of(a) * Product.of(b)
            case ir.Apply(op="/", args=(a, b)):
                return Product.of(a) * Product(below=(b,))
        return Product(above=(node,))

    def __mul__(self, other: Product) -> Product:
        coefficient = self.coefficient * other.coefficient
        above, below = list(self.above + other.above), list(self.below + other.below)
        for factor in self.below + other.below:
            if factor.uniform and factor in above:
                above.remove(factor)
                below.remove(factor)
        return Product(coefficient, tuple(above), tuple(below))

    @property
    def factors(self) -> tuple[ir.Expr, ...]:
        return self.above + self.below

    def split(self, test: Callable[[ir.Expr], bool]) -> tuple[Product, Product]:
        """The coefficient with the factors that pass the test, and the other factors."""

        def part(coefficient: float, passing: bool) -> Product:
            above, below = (tuple(f for f in side if test(f) == passing) for side in (self.above, self.below))
            return Product(coefficient, above, below)

        return part(self.coefficient, True), part(1.0, False)

    def apart_from(self, loops: Collection[ir.Index]) -> tuple[Product, Product]:
        """What stays the same in these loops, and what does not."""
        return self.split(lambda factor: factor.free.isdisjoint(loops))

    def without(self, factor: ir.Expr) -> Product:
        at = self.above.index(factor)
        return Product(self.coefficient, self.above[:at] + self.above[at + 1 :], self.below)

    @property
    def expression(self) -> ir.Expr:
        """What the host can compute comes first, so that it is one number for a kernel."""
        if self.coefficient == 0 or ZERO in self.above:
            return ZERO
        uniform, rest = self.split(lambda factor: factor.uniform)
        if not uniform.factors or not rest.factors:
            return self._chain()
        return Product(1.0, (uniform._chain(), *rest.above), rest.below)._chain()

    def _chain(self) -> ir.Expr:
        above = list(self.above)
        if abs(self.coefficient) != 1 or not above:
            above.insert(0, ir.const(self.coefficient))
        elif self.coefficient < 0:
            above[0] = ir.apply("neg", above[0])
        top = reduce(lambda a, b: ir.apply("*", a, b), above)
        return reduce(lambda a, b: ir.apply("/", a, b), self.below, top)


def times(*factors: ir.Expr | float) -> ir.Expr:
    products = (Product.of(f) if isinstance(f, ir.Expr) else Product(float(f)) for f in factors)
    return reduce(Product.__mul__, products).expression


def over(top: ir.Expr, bottom: ir.Expr) -> ir.Expr:
    return (Product.of(top) * Product(below=(bottom,))).expression


def plus(terms: Iterable[ir.Expr]) -> ir.Expr:
    """The sum, with like terms joined and the factors that all terms have taken out."""
    like: dict[tuple[tuple[ir.Expr, ...], ...], float] = {}
    for product in (Product.of(term) for term in terms if term is not ZERO):
        key = (product.above, product.below)
        like[key] = like.get(key, 0.0) + product.coefficient
    products = [Product(coefficient, *key) for key, coefficient in like.items() if coefficient]
    if len(products) < 2:
        return products[0].expression if products else ZERO
    common = []
    for factor in products[0].above:
        if all(factor in product.above for product in products):
            common.append(factor)
            products = [product.without(factor) for product in products]
    first, *rest = sorted(products, key=lambda product: product.coefficient < 0)
    total = first.expression
    for product in rest:
        size = Product(abs(product.coefficient), product.above, product.below)
        total = ir.apply("-" if product.coefficient < 0 else "+", total, size.expression)
    return Product(1.0, (*common, total)).expression


def compare(op: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    return ir.Apply("bool", None, op, (a, b))


def negation(test: ir.Expr) -> ir.Expr:
    match test:
        case ir.Apply(op="not", args=(inner,)):
            return inner
        case ir.Apply(op="==" | "!=" as op, args=(a, b)):
            return compare(_OPPOSITES[op], a, b)
        case ir.Apply(op=op, args=(a, b)) if op in _OPPOSITES and a.type == "int":
            if not (a.group or b.group):
                return compare(_OPPOSITES[op], a, b)
    return ir.apply("not", test)


def choose(test: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Expr:
    if then is otherwise:
        return then
    if isinstance(test, ir.Apply) and test.op == "not":
        return choose(test.args[0], otherwise, then)
    return ir.apply("if", test, then, otherwise)


def provided(tests: Sequence[ir.Expr], value: ir.Expr, otherwise: ir.Expr = ZERO) -> ir.Expr:
    """The value where all the tests hold, in their order."""
    if not tests:
        return value
    return choose(reduce(lambda a, b: ir.apply("and", a, b), dict.fromkeys(tests)), value, otherwise)


def conditions_of(node: ir.Expr) -> tuple[list[ir.Expr], ir.Expr]:
    """The reverse of `provided`."""
    if isinstance(node, ir.Apply) and node.op == "if" and ZERO in node.args[1:]:
        test, then, otherwise = node.args
        more, value = conditions_of(then if otherwise is ZERO else otherwise)
        return [*ir.conjuncts(test if otherwise is ZERO else negation(test)), *more], value
    return [], node


def as_float(node: ir.Expr) -> ir.Expr:
    return ir.apply("float", node, type="float")


def extent(index: ir.Index) -> ir.Extent:
    return ir.Extent("int", index.group, index.dim)


def size(index: ir.Index) -> ir.Expr:
    """The number of values that an index takes."""
    return ir.Apply("int", None, "size", (extent(index),)) if index.group else extent(index)


def position(index: ir.Index) -> ir.Expr:
    """What `argmax` gives for this term."""
    return ir.Apply("int", None, "flat", (index, extent(index))) if index.group else index


def is_finite_constant(node: ir.Expr) -> bool:
    return isinstance(node, ir.Const) and math.isfinite(node.value)
