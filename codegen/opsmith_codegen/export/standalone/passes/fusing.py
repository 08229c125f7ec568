"""Keeps each float product in or out of its sum, as it was.

A compiler may turn `a * b + c` into one fused multiply-add, which rounds once, but only within one
expression. Inlining `add(a * b, c)`, or deciding `(test ? a * b : d) + c`, would so change the bits. Before
all other passes, `mark` wraps each operand of a sum that cannot be fused in `Apart`. After them, `release`
unwraps those that still cannot be, and passes the rest through a function.
"""

from __future__ import annotations

from ..c.bounds import Facts
from ..c.tree import (
    Apart,
    Binary,
    Call,
    Comma,
    Declare,
    Expr,
    Function,
    Index,
    Node,
    Return,
    Select,
    Unary,
    Var,
    rewritten,
)
from ..c.types import Float, Type, Vector, is_floating

_COMMENT = ("// Keeps a product out of the expression around it, which a compiler could fuse it with.",)


def mark(function: Function) -> Function:
    constants = _Constants(function)

    def operand(value: Expr) -> Expr:
        product = constants.product_in(value)
        if product is None:
            return Apart(value, value.type)
        # A product of two constants is rounded by the compiler. This one must not become such a product.
        factor = product.right if constants.includes(product.left) else product.left
        return rewritten(value, lambda node: Apart(node, node.type) if node is factor else node)

    return rewritten(function, lambda node: node.map(operand) if _is_sum(node) else node)


def release(functions: list[Function]) -> list[Function]:
    needed: dict[Type, Function] = {}

    def through_function(value: Expr) -> Expr:
        assert isinstance(value.type, Float | Vector)
        param = Var("value", value.type)
        helper = Function(f"apart_{value.type.name}", value.type, (param,), (Return(param),), _COMMENT)
        return Call(needed.setdefault(value.type, helper).name, (value,), value.type)

    def released(function: Function) -> Function:
        constants = _Constants(function)

        def unwrap(parent: Node, child: Node) -> Node:
            if not isinstance(child, Apart):
                return child
            if _is_sum(parent):
                matters = constants.product_in(child.operand) is not None
            else:
                matters = _is_product(parent) and constants.includes(parent)
            return through_function(child.operand) if matters else child.operand

        return rewritten(function, lambda node: node.map(lambda child: unwrap(node, child)))

    functions = [released(function) for function in functions]
    return [*needed.values(), *functions]


def _is_sum(node: Node) -> bool:
    return isinstance(node, Binary) and node.op in ("+", "-") and is_floating(node.type)


def _is_product(node: Node) -> bool:
    return isinstance(node, Binary) and node.op == "*" and is_floating(node.type)


class _Constants:
    """What a compiler's front end can work out: literals, and `const` variables that follow from them."""

    def __init__(self, function: Function) -> None:
        self._variables: set[Var] = set()
        self._facts = Facts()
        for node in function.walk():
            match node:
                case Declare(var, Expr() as value) if "const" in var.qualifiers and self.includes(value):
                    self._variables.add(var)
                    self._facts = self._facts.defining(var, value)

    def includes(self, value: Node) -> bool:
        match value:
            case Var():
                return value in self._variables
            case Call() | Index():
                return False
            case Select(test, then, otherwise) if (taken := self._decided(test)) is not None:
                return self.includes(then if taken else otherwise)
            case Binary("&&" | "||" as op, left) if self._decided(left) == (op == "||"):
                return True
        return all(map(self.includes, value.children))

    def product_in(self, value: Expr) -> Binary | None:
        """The product that a sum with this operand would be fused with."""
        match value:
            case Binary() if _is_product(value) and not self.includes(value):
                return value
            case Unary("-" | "+", inner) | Comma([*_, inner]):
                return self.product_in(inner)
            case Select(test, then, otherwise) if (taken := self._decided(test)) is not None:
                return self.product_in(then if taken else otherwise)
        return None

    def _decided(self, test: Expr) -> bool | None:
        return self._facts.truth(test) if self.includes(test) else None
