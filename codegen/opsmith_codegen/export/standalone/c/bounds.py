"""The values that an integer expression can take, in C's arithmetic."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from .tree import COMPARISONS, Assign, Binary, Call, Cast, Comma, Expr, Int, Select, Unary, Var, reads_memory
from .types import BOOL, Integer

OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_BITWISE: dict[str, Callable[[int, int], int]] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


@dataclass(frozen=True)
class Bounds:
    """The numbers from `low` to `high`, `step` apart. A single number has a step of 0."""

    low: int
    high: int
    step: int

    @property
    def value(self) -> int | None:
        return None if self.step else self.low

    def fits(self, type: object) -> bool:
        return isinstance(type, Integer) and type.least <= self.low and self.high <= type.most

    def wrapped(self, type: Integer) -> Bounds:
        if self.fits(type):
            return self
        step = math.gcd(self.step, 1 << type.bits)
        return between(type.least + (self.low - type.least) % step, type.most, step)

    def within(self, low: int, high: int) -> Bounds:
        """Where nothing is left, the code never runs, and any answer will do."""
        low, high = max(low, self.low), min(high, self.high)
        low += (self.low - low) % (self.step or 1)
        return between(low, high, self.step) if low <= high else self

    def __or__(self, other: Bounds) -> Bounds:
        step = math.gcd(self.step, other.step, self.low - other.low)
        return between(min(self.low, other.low), max(self.high, other.high), step)


def between(low: int, high: int, step: int = 1) -> Bounds:
    high -= (high - low) % (step or 1)
    return Bounds(low, high, step if high > low else 0)


def exactly(value: int) -> Bounds:
    return Bounds(int(value), int(value), 0)


EITHER = between(0, 1)
_ANY = between(-(2**64), 2**64)


def unwrapped(op: str, a: Bounds, b: Bounds, bits: int) -> Bounds:
    """The results of an operator, if its type had no ends."""
    if op in ("<<", ">>") and b.low >= 0 and b.high < bits and (op == "<<" or a.low >= 0):
        op, b = "*" if op == "<<" else "/", between(1 << b.low, 1 << b.high, 1 << b.low)
    if op == "%" and a.low >= 0 and a.high < b.low:
        return a
    if op == "+":
        return between(a.low + b.low, a.high + b.high, math.gcd(a.step, b.step))
    if op == "-":
        return between(a.low - b.high, a.high - b.low, math.gcd(a.step, b.step))
    if op == "*":
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return between(min(corners), max(corners), math.gcd(a.low * b.step, b.low * a.step, a.step * b.step))
    if op == "/" and b.value and b.low > 0:
        even = a.step % b.low == 0 and a.low >= 0
        return between(_quotient(a.low, b.low), _quotient(a.high, b.low), a.step // b.low if even else 1)
    if op == "%" and b.value and b.low > 0:
        passed = _quotient(a.low, b.low) * b.low
        if passed == _quotient(a.high, b.low) * b.low:
            return between(a.low - passed, a.high - passed, a.step)
        step = math.gcd(a.step, b.low)
        return between(a.low % step, b.low - 1, step) if a.low >= 0 else between(1 - b.low, b.low - 1)
    if op in _BITWISE and not (a.step or b.step):
        return exactly(_BITWISE[op](a.low, b.low))
    if op in _BITWISE and min(a.low, b.low) >= 0:
        return between(0, min(a.high, b.high) if op == "&" else (1 << max(a.high, b.high).bit_length()) - 1)
    return _ANY


def _quotient(a: int, b: int) -> int:
    return a // b if a >= 0 else -(-a // b)


def _compared(op: str, a: Bounds, b: Bounds) -> Bounds:
    if op in (">", "<="):
        return _compared("<" if op == ">" else ">=", b, a)
    if op in ("<", ">="):
        always, never = a.high < b.low, a.low >= b.high
    else:
        always = a == b and not a.step
        never = a.high < b.low or b.high < a.low or bool((a.low - b.low) % (math.gcd(a.step, b.step) or 1))
    return exactly(always == (op in ("<", "=="))) if always or never else EITHER


@dataclass(frozen=True)
class Facts:
    """What is known at one place in a function."""

    known: Mapping[Expr, Bounds] = field(default_factory=dict)
    changing: frozenset[Var] = frozenset()  # the variables that may not keep their values
    definitions: Mapping[Var, Expr] = field(default_factory=dict)
    _found: dict[Expr, Bounds] = field(default_factory=dict, init=False, compare=False)

    def is_steady(self, value: Expr) -> bool:
        """Whether it has the same value wherever it is in scope."""
        return value.pure and value.variables.isdisjoint(self.changing) and not reads_memory(value)

    def of(self, value: Expr) -> Bounds:
        if not isinstance(value.type, Integer):
            return _ANY
        if value not in self._found:
            found = self.unwrapped(value).wrapped(value.type)
            if known := self.known.get(value):
                found = known.within(found.low, found.high)
            self._found[value] = found
        return self._found[value]

    def value(self, value: Expr) -> int | None:
        return self.of(value).value

    def truth(self, test: Expr) -> bool | None:
        found = _compared("!=", self.of(test), exactly(0)).value
        return None if found is None else bool(found)

    def is_exact(self, value: Expr) -> bool:
        """Whether its last operation never wraps around."""
        return self.unwrapped(value).fits(value.type)

    def bare(self, value: Expr) -> Expr:
        """It without the casts that keep its value."""
        while isinstance(value, Cast) and self.of(value.operand).fits(value.type):
            value = value.operand
        return value

    def unwrapped(self, value: Expr) -> Bounds:
        match value:
            case Int(number):
                return exactly(number)
            case Cast(operand, type) if type == BOOL:
                return _compared("!=", self.of(operand), exactly(0))
            case Cast(operand) | Comma([*_, operand]) | Assign(_, operand):
                return self.of(operand)
            case Unary("!", operand):
                return _compared("==", self.of(operand), exactly(0))
            case Unary("-" | "~" as op, operand):
                return unwrapped("-", exactly(-(op == "~")), self.of(operand), 0)
            case Binary("&&" | "||" as op, left, right):
                sides = {self.truth(left), self.truth(right)}
                decisive = op == "||"
                return (
                    exactly(decisive)
                    if decisive in sides
                    else EITHER
                    if None in sides
                    else exactly(not decisive)
                )
            case Binary(op, left, right) if op in COMPARISONS:
                return _compared(op, self.of(left), self.of(right))
            case Binary(op, left, right, Integer(bits=bits)):
                return unwrapped(op, self.of(left), self.of(right), bits)
            case Select(test, then, otherwise):
                if (taken := self.truth(test)) is not None:
                    return self.of(then if taken else otherwise)
                return self.given(test).of(then) | self.given(test, holds=False).of(otherwise)
            case Call("min" | "max" as name, [first, second]):
                a, b, pick = self.of(first), self.of(second), min if name == "min" else max
                return (a | b).within(pick(a.low, b.low), pick(a.high, b.high))
        return _ANY

    def knowing(self, value: Expr, bounds: Bounds) -> Facts:
        return replace(self, known={**self.known, value: bounds})

    def defining(self, var: Var, value: Expr) -> Facts:
        """The facts after a declaration."""
        if var in self.changing or not isinstance(var.type, Integer):
            return self
        definitions = {**self.definitions, var: value} if self.is_steady(value) else self.definitions
        return replace(self, known={**self.known, var: self.of(value)}, definitions=definitions)

    def given(self, test: Expr, *, holds: bool = True) -> Facts:
        """The facts where a test has come out one way."""
        test, facts = self.bare(test), self
        match test:
            case Unary("!", operand):
                return self.given(operand, holds=not holds)
            case Binary("&&" | "||" as op, left, right) if holds == (op == "&&"):
                return self.given(left, holds=holds).given(right, holds=holds)
            case Binary(op, left, right) if op in COMPARISONS:
                facts = self._limiting(self.bare(left), op if holds else OPPOSITE[op], self.of(right))
        found = self.of(test)
        if self.is_steady(test) and found.low >= 0:
            return facts.knowing(test, found.within(1, found.high) if holds else exactly(0))
        return facts

    def _limiting(self, value: Expr, op: str, limit: Bounds) -> Facts:
        if not (isinstance(value.type, Integer) and self.is_steady(value)) or op == "!=":
            return self
        found = self.of(value)
        low = found.low if op in ("<", "<=") else limit.low + (op == ">")
        high = found.high if op in (">", ">=") else limit.high - (op == "<")
        return self.knowing(value, found.within(low, high))
