"""Finds the reductions that are running results, such as `sum(x[j] for j in J if j <= i)`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .isolating import is_small, isolated

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Running:
    """The terms of `rest` for which `index op bound` holds."""

    rest: ir.Reduce
    index: ir.Index
    op: str
    bound: ir.Expr

    @property
    def backwards(self) -> bool:
        return ">" in self.op

    @property
    def count(self) -> ir.Expr:
        """How many positions pass, were the dim to go on past the end that the terms run towards."""
        count, length = self.bound, ir.Extent("int", None, self.index.dim)
        if not is_small(count):  # What follows must not overflow.
            count = ir.apply("min", ir.apply("max", count, ir.const(-1)), length)
        if self.backwards:
            count = ir.apply("-", length, count)
        step = {"<=": "+", ">": "-"}.get(self.op)
        return ir.apply(step, count, ir.const(1)) if step else count

    def in_step(self, signature: Signature) -> bool:
        """Whether the results are the running results themselves, each of them once."""
        if "=" not in self.op or not isinstance(self.bound, ir.Index):
            return False
        return signature.origin(self.bound.dim) == signature.origin(self.index.dim)


def simpler(node: ir.Reduce, signature: Signature) -> ir.Expr | None:
    """A running result in terms of plainer ones: for one value of a flag, or over one index."""
    for at, test in enumerate(node.where):
        if isinstance(test, ir.Apply) and test.op == "if" and test.args[0].uniform:
            wheres = ((*node.where[:at], side, *node.where[at + 1 :]) for side in test.args[1:])
            sides = [replace(node, where=where) for where in wheres]
            if all(running(side, signature) or simpler(side, signature) for side in sides):
                return ir.apply("if", test.args[0], *sides)
    found = running(node, signature)
    if not found or len(node.over) == 1:
        return None
    inner = replace(found.rest, over=tuple(index for index in node.over if index is not found.index))
    test = ir.apply(found.op, found.index, found.bound, type="bool")
    return replace(node, over=(found.index,), term=inner, where=(test,))


def running(node: ir.Reduce, signature: Signature) -> Running | None:
    equations = any(isinstance(test, ir.Apply) and test.op == "==" for test in node.where)
    if len(node.over) > 1 and (equations or node.can_fail):
        return None
    for test in node.where:
        rest = replace(node, where=tuple(other for other in node.where if other is not test))
        for index in node.over:
            if index.group or not (found := _isolated(test, index, rest)):
                continue
            moves = found.bound.free - rest.free and found.bound.free.isdisjoint(node.over)
            if moves and (not node.can_fail or found.in_step(signature)):
                return found
    return None


def _isolated(test: ir.Expr, index: ir.Index, rest: ir.Reduce) -> Running | None:
    """A comparison that only adds or subtracts the index, with that alone on its left."""
    if not isinstance(test, ir.Apply) or test.op not in _MIRRORED or test.args[0].type != "int":
        return None
    op, (side, bound) = test.op, test.args
    if index in bound.free:
        op, side, bound = _MIRRORED[op], bound, side
    if index in bound.free or side.group or bound.group:
        return None
    if not (found := isolated(side, bound, index)):
        return None
    bound, mirrors = found
    return Running(rest, index, _MIRRORED[op] if mirrors else op, bound)
