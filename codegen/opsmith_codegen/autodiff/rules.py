"""The chain rule for each operator, function and reducer. At a kink it takes the side that PyTorch does."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import reduce

from opsmith.core.functions import FUNCTIONS, SELECTING, Function
from opsmith_codegen import ir
from opsmith_codegen.ir.formulas import Formulas, is_number

from .algebra import ONE, ZERO, as_float, choose, compare, over, plus, position, size, times
from .ranges import degree

# Gives a value a statement of its own, with this in its name, and returns a read of it.
Namer = Callable[[str, ir.Expr], ir.Expr]

# These give floats that are constant between their jumps.
STEPS = ("//", *(name for name, function in FUNCTIONS.items() if not function.derivative))


def _call(op: str, *args: ir.Expr) -> ir.Expr:
    return ir.apply(op, *args)


class Shares(Formulas):
    """Reads a table's derivative, and tidies its products."""

    def value(self, node: ast.expr) -> ir.Expr:
        match node:
            case ast.BinOp(op=ast.Mult()):
                return times(*map(self.value, _factors(node)))
            case ast.BinOp(top, ast.Div(), bottom) if not is_number(node):
                return over(self.value(top), self.value(bottom))
        return super().value(node)


class TermShares(Shares):
    def __init__(self, names: Mapping[str, ir.Expr], reduction: ir.Reduce, named: Namer) -> None:
        super().__init__(names, reduction)
        self.named = named

    def value(self, node: ast.expr) -> ir.Expr:
        match node:
            case ast.BinOp(top, ast.Div(), ast.Name("count")) if self.reduction:
                return reduce(over, self.counts(self.reduction), self.value(top))
        return super().value(node)

    def counts(self, reduction: ir.Reduce) -> list[ir.Expr]:
        if reduction.where:
            return [as_float(self.named("count", *super().counts(reduction)))]
        return [as_float(size(index)) for index in reduction.over]


def term_share(node: ir.Reduce, y: ir.Expr, g: ir.Expr, named: Namer) -> tuple[list[ir.Expr], ir.Expr]:
    """The further conditions for a term to have a gradient, and that gradient."""
    derivative = node.reducer.derivative
    assert derivative
    shares = TermShares({"g": g, "y": y, "position": position(node.over[0])}, node, named)
    for role, text in derivative.values.items():
        shares.names[role] = named(role, shares.read(text))
    tests = [shares.read(derivative.where)] if derivative.where else []
    return tests, shares.read(derivative.share)


def _factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return [*_factors(node.left), node.right]
    return [node]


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
    if function := FUNCTIONS.get(node.op):
        shares = Shares({"g": g, "y": node, **dict(zip(function.arguments, node.args))})
        return tuple(_unless_flat(function, node.args[0], shares.read(text)) for text in function.derivative)
    if node.op == "neg":
        return (times(-1, g),)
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
    raise AssertionError(f"no derivative for {node.op}")


def _unless_flat(function: Function, x: ir.Expr, share: ir.Expr) -> ir.Expr:
    """Where the function's slope is zero, that of a steep argument may overflow, and must not multiply it."""
    low, high = function.sloped
    if low == -math.inf or degree(x) <= 2:
        return share
    flat = compare(">", _call("abs", x), ir.const(high)) if low == -high else compare("<", x, ir.const(low))
    return choose(flat, ZERO, share)


def _power(g: ir.Expr, base: ir.Expr, exponent: ir.Expr) -> ir.Expr:
    """A negative power is divided by its base last, since a lower power would leave the range sooner.

    Nothing makes up for that after a function such as `abs`, so there a param does not cost the division.
    """
    selected = isinstance(base, ir.Apply) and base.op in SELECTING
    if exponent.uniform and not isinstance(exponent, ir.Const) and not selected:
        falls = compare("<", exponent, ZERO)
        power = _call("**", base, choose(falls, exponent, _call("-", exponent, ONE)))
        slope = over(times(g, exponent, power), choose(falls, base, ONE))
        return choose(compare("==", exponent, ZERO), ZERO, slope)
    if not isinstance(exponent, ir.Const):
        lowered = _call("**", base, _call("-", exponent, ONE))
        return choose(compare("==", exponent, ZERO), ZERO, times(g, exponent, lowered))
    n = exponent.value
    if n in (0, 1, 2):
        return times(n, g, *[base] * (n == 2))
    if n < 0:
        return over(times(exponent, g, _call("**", base, exponent)), base)
    return times(exponent, g, _call("**", base, ir.const(n - 1)))
