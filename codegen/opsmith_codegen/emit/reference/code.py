"""Python expressions whose values are arrays with one axis for each index that they depend on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from opsmith_codegen import ir

Axes = tuple[ir.Index, ...]

LONGEST = 90  # characters of an operand, past which it gets a variable

# The value of a group has one more axis, always the last, along which its coordinates lie.
COORDINATE = ir.Index("int", None, "", "", -1)


class Level(IntEnum):
    """How tightly an expression binds."""

    CONDITIONAL = 0
    LOGIC = 1
    NOT = 2
    COMPARISON = 3
    BIT_OR = 4
    BIT_XOR = 5
    BIT_AND = 6
    SUM = 7
    PRODUCT = 8
    SIGN = 9
    POWER = 10
    ATOM = 11


_LEVELS = {
    **dict.fromkeys(("and", "or"), Level.LOGIC),
    **dict.fromkeys(ir.COMPARISONS, Level.COMPARISON),
    "|": Level.BIT_OR,
    "^": Level.BIT_XOR,
    "&": Level.BIT_AND,
    **dict.fromkeys("+-", Level.SUM),
    **dict.fromkeys(("*", "/", "//", "%"), Level.PRODUCT),
    "**": Level.POWER,
}


@dataclass(frozen=True)
class Code:
    """An expression. Its value has the full length on each of `axes`; with none it may be a Python number."""

    text: str
    axes: Axes = ()
    level: Level = Level.ATOM

    def within(self, level: int) -> str:
        """The text, as an operand that must bind at least this tightly."""
        return self.text if self.level >= level else f"({self.text})"

    def then(self, suffix: str, axes: Iterable[ir.Index]) -> Code:
        """With a subscript or a method call after it."""
        return Code(self.within(Level.ATOM) + suffix, tuple(axes))

    def ordered(self, axes: Sequence[ir.Index]) -> Code:
        """With its own axes in the order that they have in `axes`."""
        own = tuple(axis for axis in axes if axis in self.axes)
        if own == self.axes:
            return self
        order = ", ".join(str(self.axes.index(axis)) for axis in own)
        return self.then(".T" if len(own) == 2 else f".transpose({order})", own)

    def aligned(self, axes: Sequence[ir.Index]) -> Code:
        """Ready to broadcast against an array with these axes."""
        ordered = self.ordered(axes)
        first = axes.index(ordered.axes[0]) if ordered.axes else len(axes)
        keys = [":" if axis in self.axes else "None" for axis in axes[first:]]
        return ordered.then(subscript(keys), ordered.axes) if "None" in keys else ordered


def subscript(keys: Sequence[str]) -> str:
    """The brackets for these keys, without the whole slices at the end."""
    needed = list(keys)
    while needed and needed[-1] == ":":
        needed.pop()
    return f"[{', '.join(needed)}]" if needed else ""


def tuple_of(items: Iterable[object]) -> str:
    texts = list(map(str, items))
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def literal(value: object) -> Code:
    if isinstance(value, str):
        return Code(ascii(value) if '"' in value or "'" in value else f'"{ascii(value)[1:-1]}"')
    text = repr(value)
    if isinstance(value, float) and not math.isfinite(value):
        text = text.replace("inf", "np.inf").replace("nan", "np.nan")
    return Code(text, level=Level.SIGN if text.startswith("-") else Level.ATOM)


def joint_axes(*operands: Code) -> Axes:
    """The axes of an elementwise result, in an order that leaves the largest operand as it is."""
    largest_first = sorted(operands, key=lambda operand: -len(operand.axes))
    axes = dict.fromkeys(axis for operand in largest_first for axis in operand.axes)
    return tuple(sorted(axes, key=lambda axis: axis is COORDINATE))


def call(function: str, *operands: Code) -> Code:
    """An elementwise function."""
    axes = joint_axes(*operands)
    return Code(f"{function}({', '.join(operand.aligned(axes).text for operand in operands)})", axes)


def infix(op: str, left: Code, right: Code) -> Code:
    axes, level = joint_axes(left, right), _LEVELS[op]
    chains = level not in (Level.LOGIC, Level.COMPARISON, Level.POWER)
    first, second = left.aligned(axes).within(level + (not chains)), right.aligned(axes).within(level + 1)
    return Code(f"{first} {op} {second}", axes, level)


def negation(test: Code) -> Code:
    if test.axes:
        return Code(f"~{test.within(Level.POWER)}", test.axes, Level.SIGN)
    return call("np.logical_not", test)


def conjunction(tests: Sequence[Code]) -> Code:
    result = tests[0]
    for test in tests[1:]:
        result = infix("&", result, test)
    return result
