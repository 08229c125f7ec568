"""The chain rule for each operator and function. At a kink it takes the side that PyTorch does."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator

from opsmith_codegen import ir

from .algebra import ONE, ZERO, choose, compare, over, plus, times

# These give floats that are constant between their jumps.
STEPS = ("floor", "ceil", "round", "sign", "//")


def _call(op: str, *args: ir.Expr) -> ir.Expr:
    return ir.apply(op, *args)


def _square(x: ir.Expr) -> ir.Expr:
    return _call("**", x, ir.const(2.0))


# From the gradient of the result, the operand and the result, to the gradient of the operand.
_FUNCTIONS: dict[str, Callable[[ir.Expr, ir.Expr, ir.Expr], ir.Expr]] = {
    "neg": lambda g, x, y: times(-1, g),
    "abs": lambda g, x, y: choose(compare("==", x, ZERO), ZERO, times(g, _call("sign", x))),
    "sqrt": lambda g, x, y: over(times(0.5, g), y),
    "rsqrt": lambda g, x, y: over(times(-0.5, g, y), x),
    "exp": lambda g, x, y: times(g, y),
    "expm1": lambda g, x, y: times(g, _call("exp", x)),
    "log": lambda g, x, y: over(g, x),
    "log1p": lambda g, x, y: over(g, _call("+", ONE, x)),
    "sin": lambda g, x, y: times(g, _call("cos", x)),
    "cos": lambda g, x, y: times(-1, g, _call("sin", x)),
    "tanh": lambda g, x, y: times(g, _call("-", ONE, _square(y))),
    "sigmoid": lambda g, x, y: times(g, y, _call("-", ONE, y)),
    "erf": lambda g, x, y: times(2 / math.sqrt(math.pi), g, _call("exp", _call("neg", _square(x)))),
}


def operands(node: ir.Expr) -> tuple[ir.Expr, ...]:
    """The children that a gradient passes to."""
    if node.type != "float" or isinstance(node, ir.Read):
        return ()
    if isinstance(node, ir.Reduce):
        return (node.term,)
    if isinstance(node, ir.Apply) and node.op in STEPS:
        return ()
    return tuple(child for child in node.children if child.type == "float")


def smooth_reads(node: ir.Expr, active: Collection[str]) -> Iterator[ir.Read]:
    """The reads of these tensors that a gradient reaches, each once."""
    seen, stack = set(), [node]
    while stack:
        part = stack.pop()
        if part not in seen:
            seen.add(part)
            if isinstance(part, ir.Read) and part.tensor in active:
                yield part
            stack += reversed(operands(part))


class Pullback:
    """Carries a gradient down an expression that has no reduction, to one of its reads.

    The gradient goes inside each branch, and is never multiplied by a zero that stands for one not taken.
    """

    def __init__(self, read: ir.Read, arrive: Callable[[ir.Expr], ir.Expr]) -> None:
        """`arrive` is applied to the gradient at each place where the read stands."""
        self.read = read
        self.arrive = arrive
        self._reaches: dict[ir.Expr, bool] = {read: True}

    def reaches(self, node: ir.Expr) -> bool:
        if node not in self._reaches:
            self._reaches[node] = any(map(self.reaches, operands(node)))
        return self._reaches[node]

    def __call__(self, node: ir.Expr, gradient: ir.Expr) -> ir.Expr:
        if gradient is ZERO or not self.reaches(node):
            return ZERO
        if node is self.read:
            return self.arrive(gradient)
        if isinstance(gradient, ir.Apply) and gradient.op == "if" and ZERO in gradient.args[1:]:
            test, then, otherwise = gradient.args
            return choose(test, self(node, then), self(node, otherwise))
        assert isinstance(node, ir.Apply)
        if node.op == "if":
            test, then, otherwise = node.args
            return choose(test, self(then, gradient), self(otherwise, gradient))
        return plus(self(arg, share) for arg, share in zip(node.args, _shares(node, gradient)))


def _shares(node: ir.Apply, g: ir.Expr) -> tuple[ir.Expr, ...]:
    """The gradient of each operand."""
    if node.op in _FUNCTIONS:
        return (_FUNCTIONS[node.op](g, node.args[0], node),)
    a, b = node.args
    match node.op:
        case "+":
            return g, g
        case "-":
            return g, times(-1, g)
        case "*":
            return times(g, b), times(g, a)
        case "/":
            return over(g, b), over(times(-1, g, node), b)
        case "%":
            return g, times(-1, g, _call("//", a, b))
        case "**":
            no_slope = _call("and", compare("==", a, ZERO), compare(">=", b, ZERO))
            return _power(g, a, b), choose(no_slope, ZERO, times(g, node, _call("log", a)))
        case "max" | "min":
            loses = "<" if node.op == "max" else ">"
            return _extreme(g, a, b, loses), _extreme(g, b, a, loses)
    raise AssertionError(f"no derivative for {node.op}")


def _power(g: ir.Expr, base: ir.Expr, exponent: ir.Expr) -> ir.Expr:
    if not isinstance(exponent, ir.Const):
        lowered = _call("**", base, _call("-", exponent, ONE))
        return choose(compare("==", exponent, ZERO), ZERO, times(g, exponent, lowered))
    n = exponent.value
    if n in (0, 1, 2):
        return times(n, g, *[base] * (n == 2))
    return times(exponent, g, _call("**", base, ir.const(n - 1)))


def _extreme(g: ir.Expr, own: ir.Expr, other: ir.Expr, loses: str) -> ir.Expr:
    """A tie with a bound gives nothing, and one with another tensor gives half."""
    if other.uniform:
        return choose(compare(f"{loses}=", own, other), ZERO, g)
    return choose(compare(loses, own, other), ZERO, times(g, choose(compare("==", own, other), _HALF, ONE)))


_HALF = ir.const(0.5)
