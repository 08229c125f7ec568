"""Sums a gradient over the loops that its tensor does not have, with as little in the loop as can be."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opsmith_codegen import ir

from .algebra import ZERO, Product, as_float, compare, conditions_of, extent, plus, provided, size, times
from .program import Indices, Program, renamed

_LARGEST_EXPANSION = 200  # in operations


@dataclass(frozen=True)
class Summer:
    program: Program
    stem: str  # of the names of its sums
    kept: Indices
    is_output: bool

    def total(self, loops: Indices, where: Sequence[ir.Expr], term: ir.Expr) -> ir.Expr:
        """`sum(term for loops if where)`."""
        more, term = conditions_of(term)
        where = list(dict.fromkeys([*where, *more]))
        if not loops or term is ZERO:
            return provided(where, term)
        if single := self._only_term(loops, where, term):
            return single
        if any(part.can_fail for part in (*where, term)):  # Nothing may be evaluated where it was not.
            return ir.Reduce("float", None, "sum", loops, term, tuple(where))
        outer = [test for test in where if test.free.isdisjoint(loops)]
        inner = tuple(test for test in where if test not in outer)
        terms = [term] if inner else self._without_deviations(term, loops)
        return provided(outer, plus(self._sum(loops, inner, each) for each in terms))

    def _only_term(self, loops: Indices, where: list[ir.Expr], term: ir.Expr) -> ir.Expr | None:
        """The sum as a read at a shifted index, if its first equation gives the value of its only loop."""
        index, test = loops[0], where[0] if where else term
        place = _solved(test, index) if where and len(loops) == 1 and not test.can_fail else None
        moved = [read for read in ir.find(ir.Read, *where, term) if index in read.free]
        if place is None or place.group != index.group or not all(map(self._is_given, moved)):
            return None

        def put(node: ir.Expr) -> ir.Expr:
            if isinstance(node, ir.Read):
                inside = tuple(was and at is not index for was, at in zip(node.inside, node.indices))
                return replace(node, inside=inside)
            return node

        *tests, term = (ir.substitute(ir.rewrite(part, put), {index: place}) for part in (*where[1:], term))
        within = [compare("<=", ir.const(0), place)] * (not isinstance(place, ir.Index))
        return provided([*within, compare("<", place, extent(index)), *tests], term)

    def _sum(self, loops: Indices, where: tuple[ir.Expr, ...], term: ir.Expr) -> ir.Expr:
        used = term.free.union(*(test.free for test in where))
        term = times(term, *(as_float(size(index)) for index in loops if index not in used))
        loops = tuple(index for index in loops if index in used)
        if not loops:
            return term
        if not where:
            loops, term = self._from_partial_sums(loops, term)
        outside, inside = Product.of(term).apart_from(loops)
        is_plain = all(factor.uniform for factor in outside.factors) and len(inside.factors) != 2
        if self.is_output and is_plain:  # A bare sum can share a pass with the other gradients.
            outside, inside = Product(), Product.of(term)
        reduction = ir.Reduce("float", None, "sum", loops, inside.expression, where)
        total = self.program.named(f"{self.stem}_sum", reduction, self.kept)
        scaled = (outside * Product(above=(total,))).expression

        # A factor may be infinite just where the sum has no terms.
        may_be_empty = where or (self.is_output and any(map(self.program.may_be_empty, loops)))
        if may_be_empty and (outside.below or not all(map(self._is_given, outside.above))):
            return provided([compare("!=", total, ZERO)], scaled)
        return scaled

    def _from_partial_sums(self, loops: Indices, term: ir.Expr) -> tuple[Indices, ir.Expr]:
        """The same sum, over fewer loops if a statement has already summed the rest."""
        for partial, read in self.program.partial_sums(loops, term):
            outside, inside = Product.of(term).apart_from(partial.over)
            if inside.expression is partial.term:
                rest = tuple(index for index in loops if index not in partial.over)
                value = times(outside.expression, read)
                # A factor may be infinite just where the partial sum has no terms.
                return rest, provided([compare("!=", read, ZERO)] * bool(outside.factors), value)
        return loops, term

    def _is_given(self, factor: ir.Expr) -> bool:
        if isinstance(factor, ir.Read):
            return factor.tensor not in self.program.statements
        return isinstance(factor, ir.Param)

    def _without_deviations(self, term: ir.Expr, loops: Indices) -> list[ir.Expr]:
        """The term, or its addends but those whose sum is zero since they are deviations from a mean."""
        addends = list(self._addends(term, loops))
        rest = [addend for addend in addends if not self._is_deviation(addend, loops)]
        return rest if len(rest) < len(addends) else [term]

    def _addends(self, term: ir.Expr, loops: Indices, depth: int = 4) -> Iterator[ir.Expr]:
        outside, inside = Product.of(term).apart_from(loops)
        if depth and len(inside.above) == 1 and not inside.below and not self._is_deviation(term, loops):
            factor = self._expanded(inside.above[0], 1)
            parts = [factor] if factor is not inside.above[0] else []
            if isinstance(factor, ir.Apply) and factor.op in ("+", "-"):
                parts = [factor.args[0], times(1 if factor.op == "+" else -1, factor.args[1])]
            for part in parts:
                yield from self._addends(times(outside.expression, part), loops, depth - 1)
            if parts:
                return
        yield term

    def _expanded(self, node: ir.Expr, depth: int) -> ir.Expr:
        """With the temporaries that are no reductions written out."""

        def expand(part: ir.Expr) -> ir.Expr:
            value = self.program.definition(part) if isinstance(part, ir.Read) else None
            if value is None or value.reduces or value.can_fail or value.weight > _LARGEST_EXPANSION:
                return part
            return value

        for _ in range(depth):
            node = ir.rewrite(node, expand) if node.weight <= _LARGEST_EXPANSION else node
        return node

    def _is_deviation(self, term: ir.Expr, loops: Indices) -> bool:
        _, inside = Product.of(self._expanded(term, 4)).apart_from(loops)
        match inside:
            case Product(above=(ir.Apply(op="-", args=(value, ir.Read() as centre)),), below=()):
                mean = self.program.definition(centre)
            case _:
                return False
        if not isinstance(mean, ir.Reduce) or mean.op != "mean" or mean.where or centre.free & set(loops):
            return False
        if sorted(index.dim for index in mean.over) != sorted(index.dim for index in loops):
            return False
        own, theirs = (sorted(indices, key=lambda index: index.dim) for indices in (loops, mean.over))
        mapping = {index: index for index in mean.free} | dict(zip(theirs, own))
        return self._expanded(renamed(mean.term, mapping), 4) is value


def _solved(test: ir.Expr, index: ir.Index) -> ir.Expr | None:
    """The value that an equation gives an index which it only adds or subtracts."""
    if not isinstance(test, ir.Apply) or test.op != "==" or test.args[0].type != "int":
        return None
    value, side = test.args
    while side is not index:
        match side:
            case ir.Apply(op="+" | "-" as op, args=(a, b)) if index not in b.free:
                side, value = a, ir.apply("-" if op == "+" else "+", value, b)
            case ir.Apply(op="+" | "-" as op, args=(a, b)) if index not in a.free:
                side, value = b, ir.apply("-", *((value, a) if op == "+" else (a, value)))
            case _:
                return None
    return None if index in value.free else value
