"""Recognises a sum of products of two reads that can run as a matrix product."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from opsmith.core.model import Signature
from opsmith_codegen import ir

from .equations import ONE, Linear, linear, solve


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
    operands = _operands(reduction.term)
    if not operands:
        return None
    options = (_product(statement, reduction, *pair, signature) for pair in (operands, operands[::-1]))
    return next(filter(None, options), None)


def _operands(term: ir.Expr) -> tuple[Operand, Operand] | None:
    """Sorts the factors by the read that each is a function of. Uniform ones go with the second."""
    by_read: dict[ir.Read, list[ir.Expr]] = {}
    uniform = []
    for factor in ir.factors(term):
        parts = ir.walk(factor, enter=lambda node: not isinstance(node, ir.Read))
        varying = [node for node in parts if isinstance(node, ir.Read | ir.Index)]
        if not varying:
            uniform.append(factor)
        elif len(varying) == 1 and isinstance(varying[0], ir.Read):
            by_read.setdefault(varying[0], []).append(factor)
        else:
            return None
    if len(by_read) != 2:
        return None
    first, second = by_read
    by_read[second] += uniform
    return _operand(first, by_read[first]), _operand(second, by_read[second])


def _operand(read: ir.Read, factors: list[ir.Expr]) -> Operand:
    return Operand(reduce(lambda a, b: ir.apply("*", a, b), factors), read)


def _product(
    statement: ir.Statement, reduction: ir.Reduce, left: Operand, right: Operand, signature: Signature
) -> Product | None:
    nest = solve(reduction, signature)
    solved = {solution.index for solution in nest.solved}
    if nest.where or not right.read.plain or solved & right.read.free:
        return None
    indices = (*statement.indices, *reduction.over)
    left_indices = [form for index in left.read.indices if (form := _affine(index, indices))]
    equations = {}
    for solution in nest.solved:
        equation = solution.equation  # The planner refuses one with large numbers.
        target = _affine(equation.target, indices)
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
    if not columns or len(batch) + len(columns) == len(statement.indices) or in_equations & set(batch):
        return None
    return Product(reduction, left, tuple(left_indices), right, equations, batch, columns)


def _affine(node: ir.Expr, indices: tuple[ir.Index, ...]) -> Linear | None:
    form = linear(node, indices)
    return form if form and all(part.uniform for part in (form.constant, *form.factors.values())) else None
