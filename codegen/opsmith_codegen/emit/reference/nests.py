"""Decides how a reduction runs: which equations remove a loop, and what is a matrix product."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from ... import ir


def in_order(indices: Iterable[ir.Index]) -> tuple[ir.Index, ...]:
    return tuple(sorted(indices, key=lambda index: (index.serial, index.name)))


def inside(index: ir.Expr, extent: ir.Extent) -> ir.Expr:
    """Whether an index lies in a dim. A single value repeats over a group."""
    if extent.group and not index.group:
        index = _repeated(index, extent)
    above = ir.Apply("bool", None, ">=", (index, ir.const(0)))
    return ir.apply("and", above, ir.Apply("bool", None, "<", (index, extent)))


def position(index: ir.Expr, extent: ir.Extent, *, bare: bool = False) -> ir.Expr:
    """Where an index lies along the one array axis of its dim. A bare index stands for its own position."""
    return ir.Apply("int", None, "flat", (index, extent)) if extent.group and not bare else index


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
    for equation in range(len(node.where)):
        tests = nest.where[len(nest.where) - len(node.where) + equation :]
        if node.where[equation].can_fail:
            break
        if tests[0].free & set(nest.over):
            candidates = (*reversed(nest.over), *in_order(targets))
            solutions = ((index, _solution(tests[0], index)) for index in candidates)
            if found := next(((i, value) for i, value in solutions if value is not None), None):
                nest = _without(nest, len(nest.where) - len(tests), *found)
    return nest


def _without(nest: Nest, equation: int, index: ir.Index, value: ir.Expr) -> Nest:
    extent = ir.Extent("int", index.group, index.dim)
    if index.group and not value.group:
        value = _repeated(value, extent)
    named = ir.Inlined("int", index.group, index.name, "", value)  # not bare, so reads of it are checked

    def put(node: ir.Expr) -> ir.Expr:
        return ir.substitute(node, {index: named})

    # The range test goes first: the conditions before the equation cannot fail, but may now read outside.
    others = (*nest.where[:equation], *nest.where[equation + 1 :])
    where = (inside(named, extent), *map(put, others))
    targets = {target: put(place) for target, place in nest.targets.items()}
    if index in nest.over:
        return Nest(tuple(i for i in nest.over if i is not index), where, put(nest.term), targets)
    return replace(nest, where=where, term=put(nest.term), targets=targets | {index: named})


def _solution(test: ir.Expr, index: ir.Index) -> ir.Expr | None:
    """The value that an equation gives an index which it only adds or subtracts."""
    if not isinstance(test, ir.Apply) or test.op != "==" or test.args[0].type != "int":
        return None
    side, value = test.args if index in test.args[0].free else reversed(test.args)
    if index in value.free or (not index.group and (side.group or value.group)):
        return None
    while side is not index:
        match side:
            case ir.Apply(op="neg", args=(a,)):
                side, value = a, ir.apply("neg", value)
            case ir.Apply(op="+" | "-" as op, args=(a, b)) if index not in b.free:
                side, value = a, ir.apply("-" if op == "+" else "+", value, b)
            case ir.Apply(op="+" | "-" as op, args=(a, b)) if index not in a.free:
                side, value = b, ir.apply("-", *((value, a) if op == "+" else (a, value)))
            case _:
                return None
    return None if value.uniform else value


def operands(nest: Nest) -> tuple[ir.Expr, ir.Expr] | None:
    """The two sides of a sum of products that is a matrix product over the folded loops."""
    summed = set(nest.folded)
    factors = ir.factors(nest.term)
    widest = max((factor.free for factor in factors if factor.free & summed), key=len, default=frozenset())
    left = [f for f in factors if f.free == widest or (f.free <= widest and not f.free & summed)]
    right = [factor for factor in factors if factor not in left]
    if not summed or not left or not right:
        return None
    if len(ir.find(ir.Read, nest.term)) > 2 and nest.covers(nest.term.free):
        return None
    a, b = (reduce(lambda a, b: ir.apply("*", a, b), side) for side in (left, right))
    if not summed <= a.free & b.free or any(test.free & summed for test in nest.where):
        return None
    return a, b
