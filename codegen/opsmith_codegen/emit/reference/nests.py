"""Decides how a reduction runs: which equations remove a loop, and what is a matrix product."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from opsmith_codegen import ir

from .isolating import isolated


def in_order(indices: Iterable[ir.Index]) -> tuple[ir.Index, ...]:
    return tuple(sorted(indices, key=lambda index: (index.serial, index.name)))


def inside(index: ir.Expr, extent: ir.Extent) -> ir.Expr:
    """Whether an index lies in a dim. A single value repeats over a group."""
    if extent.group and not index.group:
        index = _repeated(index, extent)
    if isinstance(index, ir.Const) and index.value >= 0:
        return ir.Apply("bool", None, ">", (extent, index))
    above = ir.Apply("bool", None, ">=", (index, ir.const(0)))
    return ir.apply("and", above, ir.Apply("bool", None, "<", (index, extent)))


def position(index: ir.Expr, extent: ir.Extent) -> ir.Expr:
    """Where an index lies along the one array axis of its dim."""
    return ir.Apply("int", None, "flat", (index, extent)) if extent.group else index


def _repeated(single: ir.Expr, extent: ir.Extent) -> ir.Expr:
    return ir.apply("+", single, ir.apply("*", ir.const(0), extent))


@dataclass(frozen=True)
class Nest:
    """The terms of a reduction, once its equations have given the values of some indices."""

    over: tuple[ir.Index, ...]
    where: tuple[ir.Expr, ...]
    term: ir.Expr
    targets: Mapping[ir.Index, ir.Expr]  # indices of the result -> where each term is sent

    @property
    def parts(self) -> tuple[ir.Expr, ...]:
        return (*self.targets.values(), *self.where, self.term)

    @property
    def kept(self) -> tuple[ir.Index, ...]:
        """The indices of the result that are still loops."""
        return in_order({index for part in self.parts for index in part.free} - set(self.over))

    @property
    def folded(self) -> tuple[ir.Index, ...]:
        """The loops whose terms all go to one place."""
        return tuple(i for i in self.over if not any(i in target.free for target in self.targets.values()))

    def covers(self, indices: Collection[ir.Index]) -> bool:
        """Whether an array with these axes is no larger than a tensor that is read."""
        reads = ir.find(ir.Read, *self.parts)
        return any(set(indices) <= {i for i, bare in zip(r.indices, r.inside) if bare} for r in reads)


def solved(node: ir.Reduce, targets: Collection[ir.Index]) -> Nest:
    """Uses each equation to drop one of the loops, or else to scatter along one of `targets`."""
    nest = Nest(node.over, node.where, node.term, {})
    for at in range(len(node.where)):
        test = nest.where[at]
        if test.can_fail:
            break
        if isinstance(test, ir.Apply) and test.op == "==" and test.free & set(nest.over):
            # In its forward form an equation has the long index alone, as in `h == p * stride + r`.
            company = {index: len(side.free) for side in test.args for index in side.free}
            candidates = [index for index in (*nest.over, *in_order(targets)) if index in company]
            solutions = ((i, _solution(test, i)) for i in sorted(candidates, key=company.__getitem__))
            if found := next(((i, value) for i, value in solutions if value is not None), None):
                nest = _without(nest, at, *found)
    return nest


def _without(nest: Nest, equation: int, index: ir.Index, value: ir.Expr) -> Nest:
    extent = ir.Extent("int", index.group, index.dim)
    if index.group and not value.group:
        value = _repeated(value, extent)
    named = ir.Inlined("int", index.group, index.name, "", value)

    def put(node: ir.Expr) -> ir.Expr:
        return ir.rewrite(node, lambda part: named if part is index else part)

    # A read by the bare index stays unchecked: where its value is outside, the range test drops the term.
    others = (*nest.where[:equation], *nest.where[equation + 1 :])
    flattened = isinstance(value, ir.Apply) and value.op == "unflat"  # which wraps what is out of range
    holds = inside(named, extent)
    where = (ir.apply("and", holds, put(nest.where[equation])) if flattened else holds, *map(put, others))
    targets = {target: put(place) for target, place in nest.targets.items()}
    if index in nest.over:
        return Nest(tuple(i for i in nest.over if i is not index), where, put(nest.term), targets)
    return replace(nest, where=where, term=put(nest.term), targets=targets | {index: named})


def _solution(test: ir.Apply, index: ir.Index) -> ir.Expr | None:
    """The value that an equation gives an index which it only adds, subtracts or flattens."""
    if test.args[0].type != "int":
        return None
    side, value = test.args if index in test.args[0].free else reversed(test.args)
    if index in value.free or (not index.group and (side.group or value.group)):
        return None
    extent = ir.Extent("int", index.group, index.dim)
    flat = ir.Apply("int", None, "flat", (index, extent))
    if found := isolated(side, value, index):
        value = found[0]
    elif (found := isolated(side, value, flat)) and not found[0].group:
        value = ir.apply("unflat", found[0], extent) if index.group else found[0]
    else:
        return None
    return None if value.uniform else value


@dataclass(frozen=True)
class Operand:
    value: ir.Expr
    indices: frozenset[ir.Index]  # with those that it is repeated over


def operands(nest: Nest) -> tuple[Operand, Operand] | None:
    """The two sides of a sum of products that is a matrix product over the folded loops.

    The first has the indices of the conditions that depend on those loops, so that it can be masked.
    """
    factors, over = ir.factors(nest.term), set(nest.over)
    widest = max((factor.free for factor in factors if factor.free & over), key=len, default=frozenset())
    left = [f for f in factors if f.free == widest or (f.free <= widest and not f.free & over)]
    right = [factor for factor in factors if factor not in left]
    if not left or not right or nest.covers({*nest.kept, *over}):
        return None
    summed = frozenset(nest.folded)
    masked = frozenset(index for test in nest.where if test.free & summed for index in test.free)
    sides = (reduce(lambda a, b: ir.apply("*", a, b), side) for side in (left, right))
    a, b = sorted(sides, key=lambda side: len(masked - side.free - summed))
    return Operand(a, a.free | summed | masked), Operand(b, b.free | summed)
