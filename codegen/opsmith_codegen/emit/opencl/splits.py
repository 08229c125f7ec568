"""Splits an index into what the lanes of a vector and the terms of a window share, and a constant for each.

A compiler finds no common loads among sums that differ only in their order. In this form it does, and a
kernel can load a whole vector where the shared part is aligned.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from opsmith.core.expressions import names_in
from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import ONE, ZERO
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower.equations import linear

# Operations on an index that changes from lane to lane: its value in the first lane, what this lane adds, and
# a number that the first is a multiple of. `FLOORED` takes a bound, and compares with it as the index does.
FIRST, SHIFT, MULTIPLE, FLOORED = OPERATIONS = "first_lane", "lane_shift", "lanes_multiple", "floored"


@dataclass(frozen=True)
class Split:
    """An index is the sum of the first three."""

    shared: ir.Expr = ZERO
    moving: ir.Expr = ZERO  # a constant, once the lanes and the window are unrolled
    constant: ir.Expr = ZERO
    multiple: ir.Expr = ZERO  # `shared` is a multiple of the lowest bit of this

    @classmethod
    def whole(cls, node: ir.Expr) -> Split:
        return cls(node, multiple=ONE)

    @property
    def own(self) -> ir.Expr:
        return _plus(self.moving, self.constant)

    def __add__(self, other: Split) -> Split:
        pairs = (self.shared, other.shared), (self.moving, other.moving), (self.constant, other.constant)
        shared, moving, constant = (_plus(*pair) for pair in pairs)
        return Split(shared, moving, constant, _either(self.multiple, other.multiple))

    def times(self, factor: ir.Expr) -> Split:
        return Split(*(part if part is ZERO else ir.apply("*", part, factor) for part in vars(self).values()))

    def negated(self) -> Split:
        parts = (self.shared, self.moving, self.constant)
        shared, moving, constant = (part if part is ZERO else ir.apply("neg", part) for part in parts)
        return Split(shared, moving, constant, self.multiple)


@dataclass(frozen=True)
class Splitter:
    signature: Signature
    lanes: Collection[ir.Index]  # the indices that change from lane to lane
    window: Collection[ir.Index]  # and those of the loops that may be unrolled

    def split(self, node: ir.Expr) -> Split:
        inner = ir.bare(node)
        if self._is_literal(inner):
            return Split(constant=inner)
        if inner in self.window:
            return Split(moving=inner)
        if inner in self.lanes:
            first, shift, multiple = (ir.apply(op, inner) for op in (FIRST, SHIFT, MULTIPLE))
            return Split(first, shift, multiple=multiple)
        found = self._of_operation(inner) if isinstance(inner, ir.Apply) and not inner.uniform else None
        return found or Split.whole(node)

    def _of_operation(self, node: ir.Apply) -> Split | None:
        match node.op, node.args:
            case "+", (a, b):
                return self.split(a) + self.split(b)
            case "-", (a, b):
                return self.split(a) + self.split(b).negated()
            case "neg", (a,):
                return self.split(a).negated()
            case "*", (a, b) if self._is_literal(a) or self._is_literal(b):
                return self.split(b).times(a) if self._is_literal(a) else self.split(a).times(b)
            case "if", (test, then, otherwise) if not node.can_fail:
                return self._of_choice(test, self.split(then), self.split(otherwise))
        return None

    def _of_choice(self, test: ir.Expr, a: Split, b: Split) -> Split | None:
        if a.moving is not b.moving or a.moving is ZERO:
            return None
        shared = ir.apply("if", test, _plus(a.shared, a.constant), _plus(b.shared, b.constant))
        multiple = _either(_either(a.multiple, b.multiple), _either(a.constant, b.constant))
        return Split(shared, a.moving, multiple=multiple)

    def alike_in_lanes(self, test: ir.Apply) -> ir.Apply:
        """A comparison, in a form that is the same for all the lanes wherever its outcome must be."""
        match test:
            case ir.Apply(op="<" | ">=", args=(index, bound)) if (
                index in self.lanes and not index.group and self._is_literal(bound)
            ):
                return replace(test, args=(ir.apply(FLOORED, index, bound), bound))
        return test

    def excess(self, value: ir.Expr, limit: ir.Expr) -> ir.Expr | None:
        """The most by which an integer exceeds another, if sizes decide that."""
        form = linear(ir.apply("-", value, limit), value.free | limit.free)
        if not form or not all(map(self._is_literal, (form.constant, *form.factors.values()))):
            return None
        most = form.constant
        for index, factor in form.factors.items():
            last = ir.apply("-", ir.Extent("int", index.group, index.dim), ONE)
            most = ir.apply("+", most, ir.apply("max", ir.apply("*", factor, last), ZERO))
        return most

    def _is_literal(self, node: ir.Expr) -> bool:
        """Whether a large call compiles it in."""
        known = self.signature.shaping | self.signature.switches
        return node.uniform and known.issuperset(names_in(unparse(ir.rewrite(node, ir.bare))))


def _plus(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    return b if a is ZERO else a if b is ZERO else ir.apply("+", a, b)


def _either(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    if ONE in (a, b):
        return ONE
    return b if a is ZERO else a if b is ZERO or a is b else ir.apply("|", a, b)
