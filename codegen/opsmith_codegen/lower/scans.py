"""Recognises prefix reductions, such as `sum(x[j] for j in J if j <= i)`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .equations import ONE, linear, solve
from .overflow import clamped, difference, is_small
from .scatters import Buckets

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Order:
    """`index <= bound`, or `>=` if `reverse`. Both flags are expressions of params."""

    bound: ir.Expr
    reverse: ir.Expr
    strict: ir.Expr


@dataclass(frozen=True)
class Prefix:
    """A reduction whose terms are the same for all values of some indices, which only move a bound."""

    reduction: ir.Reduce  # without the condition that `order` stands for
    index: ir.Index
    test: ir.Expr
    order: Order

    def along(self, signature: Signature) -> ir.Index | None:
        """The bound, if it is a bare index that goes in step with the only reduced one."""
        bound = ir.bare(self.order.bound)
        if not isinstance(bound, ir.Index) or len(self.reduction.over) > 1:
            return None
        same = signature.origin(bound.dim) == signature.origin(self.index.dim)
        return bound if same else None

    def in_step(self, along: ir.Index) -> ir.Reduce:
        """The reduction with each term at the position of the first result that can have it."""
        body = self.reduction.rebuilt(
            tuple(ir.substitute(child, {self.index: along}) for child in self.reduction.children)
        )
        assert isinstance(body, ir.Reduce)
        return replace(body, over=(along,))

    def regrouped(self) -> ir.Reduce:
        """A reduction over several indices, as a prefix reduction of reductions over the others."""
        others = tuple(index for index in self.reduction.over if index is not self.index)
        inner = replace(self.reduction, over=others)
        return replace(self.reduction, over=(self.index,), term=inner, where=(self.test,))

    def every_prefix(self, end: ir.Index) -> ir.Reduce:
        """The reduction with `end`, which runs over the reduced dim, as its inclusive bound."""
        up, down = (ir.apply(op, self.index, end, type="bool") for op in ("<=", ">="))
        test = _either(self.order.reverse, down, up)
        return replace(self.reduction, where=(test, *self.reduction.where))

    def last_term(self) -> ir.Expr:
        """The prefix that the bound selects. It lies outside the dim if that has no terms."""
        bound, step = self.order.bound, ir.apply("int", self.order.strict, type="int")
        length = ir.Extent("int", None, self.index.dim)
        if not (is_small(bound) or self.order.strict is ir.const(False)):
            bound = clamped(bound, ir.const(-1), length)  # The step must not overflow.
        last = ir.apply("-", length, ONE)
        up = ir.apply("min", ir.apply("-", bound, step), last)
        return _either(self.order.reverse, ir.apply("max", ir.apply("+", bound, step), ir.const(0)), up)

    def of_no_terms(self) -> ir.Const:
        return ir.const(self.reduction.fold.empty)


def match(reduction: ir.Reduce, signature: Signature) -> Prefix | None:
    if Buckets.of(reduction):
        return None
    if len(reduction.over) > 1 and (not reduction.reducer.ufunc or solve(reduction, signature).solved):
        return None
    for prefix in _candidates(reduction):
        # Every term is evaluated, which an inclusive prefix of each length does too.
        whole = prefix.along(signature) and prefix.order.strict is ir.const(False)
        if whole or not reduction.can_fail:
            return prefix
    return None


def _candidates(reduction: ir.Reduce) -> Iterator[Prefix]:
    for test in reduction.where:
        rest = replace(reduction, where=tuple(other for other in reduction.where if other is not test))
        for index in reduction.over:
            order = None if index.group else _order(test, index)
            if order and order.bound.free - rest.free and order.bound.free.isdisjoint(reduction.over):
                yield Prefix(rest, index, test, order)


def _order(test: ir.Expr, index: ir.Index) -> Order | None:
    match ir.bare(test):
        case ir.Apply(op="if", args=(flag, then, otherwise)) if flag.uniform:
            a, b = _order(then, index), _order(otherwise, index)
            if not (a and b):
                return None
            pairs = ((a.bound, b.bound), (a.reverse, b.reverse), (a.strict, b.strict))
            return Order(*(_either(flag, *pair) for pair in pairs))
        case ir.Apply(op=op, args=(near, far)) if op in _MIRRORED and near.type == "int":
            if index in far.free:
                op, near, far = _MIRRORED[op], far, near
            form = linear(near, [index])
            factor = form.factors.get(index) if form else None
            if not form or index in far.free or near.group or far.group:
                return None
            if factor is ONE:
                bound = difference(far, form.constant)
            elif factor is ir.const(-1):
                op, bound = _MIRRORED[op], difference(form.constant, far)
            else:
                return None
            return Order(bound, ir.const(">" in op), ir.const("=" not in op))
    return None


def _either(flag: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Expr:
    if isinstance(flag, ir.Const):
        return then if flag.value else otherwise
    if (then, otherwise) == (ir.const(True), ir.const(False)):
        return flag
    return then if then is otherwise else ir.apply("if", flag, then, otherwise)
