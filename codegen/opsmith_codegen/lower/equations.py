"""Solves the equations in a reduction's conditions for its indices."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from opsmith.core.expressions import names_in
from opsmith.core.signature import Signature
from opsmith_codegen import ir

from . import overflow
from .magnitudes import magnitude, unsigned_params

ZERO, ONE, MINUS_ONE = ir.const(0), ir.const(1), ir.const(-1)


@dataclass(frozen=True, eq=False)
class Factored(ir.Reduce):
    """A sum of products in which an operand is zero wherever a condition other than an equation fails."""

    solved: tuple[ir.Index, ...]  # what its equations were solved for before its operands were stored


@dataclass(frozen=True)
class Linear:
    """`constant + sum(factor * index)`. The constant and the factors hold none of those indices."""

    constant: ir.Expr
    factors: dict[ir.Index, ir.Expr]

    def __add__(self, other: Linear) -> Linear:
        indices = {**self.factors, **other.factors}
        factors = {i: _plus(self.factors.get(i, ZERO), other.factors.get(i, ZERO)) for i in indices}
        return Linear(_plus(self.constant, other.constant), factors)

    def times(self, scale: ir.Expr) -> Linear:
        return Linear(_times(scale, self.constant), {i: _times(scale, f) for i, f in self.factors.items()})


def _plus(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    if isinstance(b, ir.Apply) and b.op == "neg":
        return ir.apply("-", a, b.args[0])
    return ir.apply("+", a, b)


def _times(scale: ir.Expr, value: ir.Expr) -> ir.Expr:
    if value is ZERO or value is ONE:
        return scale if value is ONE else ZERO
    if scale is ir.const(-1):
        return value.args[0] if isinstance(value, ir.Apply) and value.op == "neg" else ir.apply("neg", value)
    return ir.apply("*", scale, value)


def linear(node: ir.Expr, indices: Collection[ir.Index]) -> Linear | None:
    """An integer expression as a linear function of these indices, if it is one."""
    if node.free.isdisjoint(indices):
        return Linear(node, {})
    node = ir.bare(node)
    if isinstance(node, ir.Index):
        return Linear(ZERO, {node: ONE})
    if not isinstance(node, ir.Apply) or node.op not in ("+", "-", "*", "neg") or node.type != "int":
        return None
    parts = [part for arg in node.args if (part := linear(arg, indices))]
    if len(parts) < len(node.args):
        return None
    first, last = parts[0], parts[-1]
    if node.op == "*":
        if first.factors and last.factors:
            return None
        return first.times(last.constant) if first.factors else last.times(first.constant)
    negated = last.times(ir.const(-1))
    return negated if node.op == "neg" else first + (last if node.op == "+" else negated)


@dataclass(frozen=True)
class Equation:
    """`start + factor * index == end`. The spec itself computes `start` and `end`, where the index is 0."""

    factor: ir.Expr
    start: ir.Expr
    end: ir.Expr

    @property
    def target(self) -> ir.Expr:
        return _plus(self.end, _times(MINUS_ONE, self.start))


@dataclass(frozen=True)
class Solution:
    """An equation as `factor * index == target`, in terms that do not overflow."""

    index: ir.Index
    factor: ir.Expr
    target: ir.Expr
    equation: Equation

    @property
    def plain(self) -> bool:
        """Whether those terms are the equation's own."""
        return (self.factor, self.target) == (self.equation.factor, self.equation.target)


@dataclass(frozen=True)
class Nest:
    """The loops of a reduction, outermost first, and the conditions left to test in the innermost."""

    looped: tuple[ir.Index, ...]
    solved: tuple[Solution, ...]
    where: tuple[ir.Expr, ...]


def solve(reduction: ir.Reduce, signature: Signature) -> Nest:
    solved: list[Solution] = []
    where: list[ir.Expr] = []
    used: set[ir.Index] = set()  # an index that an earlier equation has is set before that one is solved
    candidates = reduction.solved if isinstance(reduction, Factored) else reduction.over
    for test in reduction.where:
        safe = not any(condition.can_fail for condition in (*where, test))
        open_indices = [index for index in candidates if index in test.free and index not in used]
        options = [found for index in open_indices if safe and (found := _solved_for(test, index, signature))]
        if options:
            solved.append(max(reversed(options), key=lambda o: _promise(o.index, reduction, signature)))
            used |= test.free
        else:
            where.append(test)
    looped = tuple(index for index in reduction.over if all(index is not s.index for s in solved))
    return Nest(looped, tuple(solved), tuple(where))


@dataclass(frozen=True)
class Stepping:
    """The values of a looped index that can give an equation a solution: `offset % period + period * nth`."""

    offset: ir.Expr
    period: ir.Expr
    count: ir.Expr  # of the values of `nth`. The last of them may lie outside the dim


def stepping(index: ir.Index, nest: Nest) -> Stepping | None:
    """In `h == p * stride + r`, once that is solved for `p`, only every `stride`th `r` counts."""
    own = {*nest.looped, *(solution.index for solution in nest.solved)}
    for solution in nest.solved:
        equation = solution.equation
        form = linear(equation.target, [index])
        if not form or index not in form.factors or not own.isdisjoint(form.constant.free):
            continue
        factor = form.factors[index]
        fixed = factor.uniform and equation.factor.uniform and index.group == solution.index.group
        if not fixed or equation.factor in (ONE, MINUS_ONE) or ir.find(ir.Read, form.constant):
            continue
        period = ir.apply("abs", equation.factor)
        if factor not in (ONE, MINUS_ONE):  # On an axis where it is neither, the period is 1.
            distance = ir.apply("abs", ir.apply("-", ir.apply("abs", factor), ONE))
            period = ir.apply("*", period, ir.apply("-", ONE, ir.apply("min", distance, ONE)))
        period = ir.apply("max", period, ONE)
        last = ir.apply("-", ir.Extent("int", index.group, index.dim), ONE)
        count = ir.apply("+", ir.apply("//", last, period), ONE)
        constant = form.constant
        if not solution.plain:
            sides = [linear(side, [index]) for side in (equation.end, equation.start)]
            constant = ir.apply("-", *(ir.apply("%", side.constant, period) for side in sides if side))
        offset = constant if factor is MINUS_ONE else _times(_times(MINUS_ONE, factor), constant)
        return Stepping(offset, period, count)
    return None


def flat_position(index: ir.Index, nest: Nest) -> ir.Expr | None:
    """The one value of a looped index that passes a condition such as `flat(r, R) == best[p]`."""
    own = {*nest.looped, *(solution.index for solution in nest.solved)}
    flat = ir.Apply("int", None, "flat", (index, ir.Extent("int", index.group, index.dim)))
    for test in nest.where:
        if test.can_fail:
            break
        if isinstance(test, ir.Apply) and test.op == "==" and flat in test.args:
            other = test.args[test.args[0] is flat]
            if not (other.group or other.reduces) and own.isdisjoint(other.free):
                return other
    return None


def _solved_for(test: ir.Expr, index: ir.Index, signature: Signature) -> Solution | None:
    test = ir.bare(test)
    if not isinstance(test, ir.Apply) or test.op != "==" or test.args[0].type != "int" or test.reduces:
        return None
    if next((side.group for side in test.args if side.group), None) != index.group:
        return None
    near, far = test.args if index in test.args[0].free else test.args[::-1]
    form = linear(ir.apply("-", near, far), [index])
    if not form:
        return None
    own, other = linear(near, [index]), linear(far, [index])
    assert own and other
    equation = Equation(form.factors[index], own.constant, other.constant)
    if all(_is_position(part, signature) for part in (equation.factor, equation.start, equation.end)):
        return Solution(index, equation.factor, equation.target, equation)
    return Solution(index, *overflow.reduced(equation.factor, equation.start, equation.end), equation)


def _is_position(node: ir.Expr, signature: Signature) -> bool:
    """Whether it is made of indices, sizes, and such params as a stride or a padding."""
    params = {param.name for param in ir.find(ir.Param, node)}
    return params <= unsigned_params(signature) and magnitude(node, signature) is not None


def _promise(index: ir.Index, reduction: ir.Reduce, signature: Signature) -> tuple[bool, int]:
    """Ranks the indices by how long their loops are likely to be: the longest is the one to solve for.

    Sizes are unknown here. But a window's size is given, while the sliding one follows from other dims, and
    data comes before weights among the inputs.
    """
    size = signature.dim[index.dim].size
    derived = bool(size) and any(name in signature.dim for name in names_in(size))
    readers = {read.tensor for read in ir.find(ir.Read, reduction) if index in read.free}
    positions = [position for position, tensor in enumerate(signature.inputs) if tensor.name in readers]
    return derived, -min(positions, default=len(signature.inputs) + (not readers))
