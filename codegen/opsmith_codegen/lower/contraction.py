"""Recognises a sum of products of two reads that can run as a matrix product."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, reduce

from opsmith.core.functions import SELECTING
from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .equations import ONE, Factored, Linear, linear, solve

# An operand's function runs each time that a tile loads the element, so it may have only a few of these.
_LIGHT = frozenset({"+", "-", "*", "neg", "if", *ir.COMPARISONS, *SELECTING})
_MOST_OPERATIONS = 3


@dataclass(frozen=True)
class Operand:
    """An elementwise function of one read."""

    value: ir.Expr
    read: ir.Read


@dataclass(frozen=True)
class Product:
    reduction: ir.Reduce
    left: Operand  # may slide, be padded, and use solved indices
    left_indices: tuple[Linear, ...]
    right: Operand  # has bare indices
    equations: dict[ir.Index, Linear]
    batch: tuple[ir.Index, ...]
    columns: tuple[ir.Index, ...]
    outer: tuple[ir.Expr, ...]  # the factors that multiply each result, and so leave the sum
    masked: bool  # whether it has conditions that its operands stand in for


def match(statement: ir.Statement, signature: Signature) -> Product | None:
    """The statement as a matrix product with an elementwise epilogue, if it is one."""
    reductions = ir.find(ir.Reduce, statement.value)
    if len(reductions) != 1:
        return None
    (reduction,) = reductions
    if reduction.op != "sum" or reduction.type != "float" or reduction.free != set(statement.indices):
        return None
    if ir.substitute(statement.value, {reduction: ir.const(0.0)}).can_fail:
        return None
    by_reads: dict[tuple[ir.Expr, ...], list[ir.Expr]] = {}
    for factor in ir.factors(reduction.term, signature.narrow):
        if not leaves(factor, reduction):
            by_reads.setdefault(_variables(factor), []).append(factor)
    operands = [found for factors in by_reads.values() if (found := operand(factors, signature))]
    if not len(operands) == len(by_reads) == 2:
        return None
    # Where either may be the left one, it is that of the earlier index, which tends to be the batch.
    operands.sort(key=lambda each: [index not in each.read.free for index in statement.indices])
    first, second = operands
    options = (
        _product(statement, reduction, *pair, signature) for pair in ((first, second), (second, first))
    )
    return next(filter(None, options), None)


def leaves(factor: ir.Expr, reduction: ir.Reduce) -> bool:
    """Whether a factor is the same in every term, and may be evaluated where there is none."""
    return factor.free.isdisjoint(reduction.over) and not (factor.can_fail or factor.reduces)


def operand(factors: Sequence[ir.Expr], signature: Signature) -> Operand | None:
    """Their product, if it is a light function of one read of ordinary floats."""

    @cache
    def operations(node: ir.Expr) -> float:
        if node.uniform or isinstance(node, ir.Read):
            return 0
        if isinstance(node, ir.Inlined):
            return math.inf if node.name in signature.narrow else operations(node.value)
        if isinstance(node, ir.Apply) and node.op == "if" and node.args[0].uniform:
            return min(map(operations, node.args[1:]))
        is_light = isinstance(node, ir.Apply) and node.op in _LIGHT
        return 1 + sum(map(operations, node.children)) if is_light else math.inf

    value = _multiplied(factors)
    match _variables(value):
        case (ir.Read(type="float") as read,) if operations(value) <= _MOST_OPERATIONS:
            tensor = signature.tensors.get(read.tensor) if read.tensor in signature.input_names else None
            return None if tensor and tensor.widths else Operand(value, read)
    return None


def slides(read: ir.Read, indices: Collection[ir.Index]) -> bool:
    """Whether a left operand can have the read's positions."""
    return all(affine(index, indices) for index in read.indices)


def _variables(node: ir.Expr) -> tuple[ir.Expr, ...]:
    parts = ir.walk(node, enter=lambda part: not isinstance(part, ir.Read))
    return tuple(part for part in parts if isinstance(part, ir.Read | ir.Index))


def _multiplied(factors: Sequence[ir.Expr]) -> ir.Expr:
    return reduce(lambda a, b: ir.apply("*", a, b), factors)


def _product(
    statement: ir.Statement, reduction: ir.Reduce, left: Operand, right: Operand, signature: Signature
) -> Product | None:
    nest = solve(reduction, signature)
    solved = {solution.index for solution in nest.solved}
    if (
        (nest.where and not isinstance(reduction, Factored))
        or not right.read.plain
        or solved & right.read.free
    ):
        return None
    indices = (*statement.indices, *reduction.over)
    left_indices = [form for index in left.read.indices if (form := affine(index, indices))]
    equations = {}
    for solution in nest.solved:
        equation = solution.equation  # The planner refuses one with large numbers.
        target = affine(equation.target, indices)
        if target and equation.factor.uniform and solved.isdisjoint(target.factors):
            own = Linear(ir.const(0), {solution.index: ONE}).times(equation.factor)
            equations[solution.index] = own + target.times(ir.const(-1))
    if len(left_indices) < len(left.read.indices) or len(equations) < len(solved):
        return None

    in_equations = {index for equation in equations.values() for index in equation.factors}
    on_left = left.read.free | in_equations
    if not set(nest.looped) <= on_left & right.read.free:
        return None
    batch = tuple(index for index in statement.indices if index in on_left and index in right.read.free)
    columns = tuple(index for index in statement.indices if index not in on_left)
    # Without cols, an element of the left operand is used again only by the windows that overlap it.
    windows = equations or any(len(form.factors) > 1 for form in left_indices)
    if not (columns or windows) or len(batch) + len(columns) == len(statement.indices):
        return None
    if in_equations & set(batch):
        return None
    leaving = [factor for factor in ir.factors(reduction.term, signature.narrow) if leaves(factor, reduction)]
    right = Operand(_multiplied([right.value, *(factor for factor in leaving if factor.uniform)]), right.read)
    outer = tuple(factor for factor in leaving if not factor.uniform)
    return Product(
        reduction, left, tuple(left_indices), right, equations, batch, columns, outer, bool(nest.where)
    )


def affine(node: ir.Expr, indices: Collection[ir.Index]) -> Linear | None:
    """A position as a linear function of these indices, with params and dims for its numbers."""
    form = linear(node, indices)
    return form if form and all(part.uniform for part in (form.constant, *form.factors.values())) else None
