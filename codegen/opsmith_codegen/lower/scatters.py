"""Recognises scatters: reductions with an equation that sends each term to a place, as `ids[t] == v` does.

No loop can be solved from such an equation. So the terms' positions, the *tokens*, are sorted by their
places, and each result then walks its own *bucket* of them in their original order.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import extent, position, size

from .equations import ONE, ZERO, linear, solve
from .overflow import difference


@dataclass(frozen=True)
class Scatter:
    reduction: ir.Reduce  # without the conditions that the key stands for
    tokens: tuple[ir.Index, ...]  # the reduced indices that the key depends on
    targets: tuple[ir.Index, ...]  # the indices of the result that it gives
    key: ir.Expr  # the row-major position in the targets' dims, or -1 for a token that goes nowhere

    @property
    def batch(self) -> frozenset[ir.Index]:
        """The indices for each of whose values there is a separate sort."""
        return self.key.free - set(self.tokens)


@dataclass(frozen=True)
class Buckets:
    """A scatter whose tokens are sorted. It stands in the reduction as its first condition."""

    sorted: ir.Read  # of the key's statement, by the batch and then the tokens
    targets: tuple[ir.Index, ...]

    @property
    def condition(self) -> ir.Expr:
        return ir.Apply("bool", None, "bucket", (self.sorted, *self.targets))

    @staticmethod
    def of(reduction: ir.Reduce) -> Buckets | None:
        match reduction.where:
            case (ir.Apply(op="bucket", args=(ir.Read() as read, *targets)), *_):
                return Buckets(read, tuple(index for index in targets if isinstance(index, ir.Index)))
        return None

    def split(self, reduction: ir.Reduce) -> tuple[list[ir.Index], list[ir.Index], ir.Reduce]:
        """The batch, the tokens, and what is left of the reduction for each token."""
        indices = [index for index in self.sorted.indices if isinstance(index, ir.Index)]
        tokens = [index for index in indices if index in reduction.over]
        others = tuple(index for index in reduction.over if index not in tokens)
        rest = replace(reduction, over=others, where=reduction.where[1:])
        return [index for index in indices if index not in tokens], tokens, rest


def match(reduction: ir.Reduce, signature: Signature) -> Scatter | None:
    places = _places(reduction, signature)
    if not places:
        return None
    targets = [index for index, _ in places.values()]
    known = frozenset(index for _, place in places.values() for index in place.free)

    # The key also takes the other conditions that it can. None may pass one whose reads can fail.
    tests: list[ir.Expr] = []
    rest: list[ir.Expr] = []
    for test in reduction.where:
        blocked = any(other.can_fail for other in rest) or (test.can_fail and bool(rest))
        if test in places:
            if blocked:
                return None
            tests.append(_inside(*places[test]))
        elif test.free <= known and not blocked:
            tests.append(test)
        else:
            rest.append(test)

    key = position([place for _, place in places.values()], targets)
    key = ir.apply("if", reduce(lambda a, b: ir.apply("and", a, b), tests), key, ir.const(-1))
    tokens = tuple(index for index in reduction.over if index in known)
    return Scatter(replace(reduction, where=tuple(rest)), tokens, tuple(targets), key)


def _places(reduction: ir.Reduce, signature: Signature) -> dict[ir.Expr, tuple[ir.Index, ir.Expr]]:
    """The equations that make up the key, each with the index of the result that it gives, and its value."""
    nest = solve(reduction, signature)
    places: dict[ir.Expr, tuple[ir.Index, ir.Expr]] = {}
    known: set[ir.Index] = set()
    for test in (*nest.where, *(test for test in reduction.where if test not in nest.where)):
        targets = {index for index, _ in places.values()}
        # An equation that can be solved joins only if it is about tokens that are sorted anyway.
        about = test.free & set(reduction.over)
        wanted = not about.isdisjoint(nest.looped) if test in nest.where else about and about <= known
        if wanted and test.free.isdisjoint(targets) and (found := _place(test, reduction.free - known)):
            places[test] = found
            known |= found[1].free
    return places


def _place(test: ir.Expr, candidates: frozenset[ir.Index]) -> tuple[ir.Index, ir.Expr] | None:
    """An index that the equation only adds or flattens, with the value that it gets."""
    test = ir.bare(test)
    if not isinstance(test, ir.Apply) or test.op != "==" or test.args[0].type != "int":
        return None
    for near, far in (test.args, test.args[::-1]):
        for index in ir.find(ir.Index, near):
            if index not in candidates or index in far.free:
                continue
            flattened = ir.Apply("int", None, "flat", (index, extent(index)))
            form = linear(ir.substitute(near, {flattened: index}), [index])
            if not form or form.factors[index] is not ONE:
                continue
            place = difference(far, form.constant)
            is_flat = flattened in ir.walk(near)
            if place.group == (None if is_flat else index.group):
                return index, place
    return None


def _inside(index: ir.Index, place: ir.Expr) -> ir.Expr:
    end = extent(index) if place.group else size([index])
    return ir.apply(
        "and", ir.Apply("bool", None, ">=", (place, ZERO)), ir.Apply("bool", None, "<", (place, end))
    )
