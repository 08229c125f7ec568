"""States a function of sliding reads, such as `f(x[p + r])`, as one of the place that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opsmith.core.expressions import evaluate
from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import ZERO
from opsmith_codegen.ir.text import unparse

from .contraction import affine
from .magnitudes import unsigned_params
from .separate import certain

_MIRRORED = {">": "<", ">=": "<="}


class Windows:
    def __init__(self, parts: Sequence[ir.Expr], signature: Signature) -> None:
        self._signature = signature
        self.places: dict[ir.Expr, ir.Index] = {}  # each position of several indices -> one over its dim
        for read in ir.find(ir.Read, *(part for part in parts if not part.reduces)):
            for at, dim in zip(read.indices, read.dims):
                fits = bool(at.group) == bool(signature.dim[dim].ranks)
                if len(at.free) > 1 and fits and affine(at, at.free):
                    self.places.setdefault(at, ir.Index("int", at.group, "<place>", dim, len(self.places)))

    def cover(self, read: ir.Read) -> bool:
        """Whether it is in range just where every window's position is."""
        slots = [(at, dim) for at, dim, inside in zip(read.indices, read.dims, read.inside) if not inside]
        return {at for at, _ in slots} == self.places.keys() and all(self._fits(*slot) for slot in slots)

    def placed(self, value: ir.Expr) -> ir.Expr | None:
        """The value in terms of the places, if it then has none of the indices that slide."""

        def unchecked(node: ir.Expr) -> ir.Expr:
            if not isinstance(node, ir.Read):
                return node
            slots = zip(node.indices, node.dims, node.inside)
            inside = tuple(was or (at in own and self._same(own[at], dim)) for at, dim, was in slots)
            return replace(node, inside=inside, outside=None if all(inside) else node.outside)

        own: dict[ir.Expr, str] = {index: index.dim for index in self.places.values()}
        result = ir.rewrite(ir.substitute(value, self.places), unchecked)
        sliding = {index for at in self.places for index in at.free}
        return result if sliding.isdisjoint(result.free) and own.keys() <= result.free else None

    def slid(self, read: ir.Read, outside: ir.Const | None) -> ir.Read:
        """From a read by the places to one by the windows' positions."""
        moved = ir.substitute(read, {index: at for at, index in self.places.items()})
        assert isinstance(moved, ir.Read)
        return replace(moved, outside=outside)

    def without_bounds(self, tests: Sequence[ir.Expr]) -> list[ir.Expr] | None:
        """The other tests, if some of these keep every position in range."""
        bounds = {test: self._bound(test) for test in tests}
        needed = {(at, "<") for at in self.places} | {(at, "<=") for at in self.places if self._dips(at)}
        return [test for test in tests if not bounds[test]] if needed <= set(bounds.values()) else None

    def padding(self, value: ir.Expr) -> tuple[bool, ir.Const | None]:
        """Whether the value has one `outside` wherever a position is out of range, and that constant."""
        reads = [read for read in ir.find(ir.Read, value) if not self.places.keys().isdisjoint(read.indices)]
        if not all(map(self.cover, reads)):
            return False, None
        if any(read.outside is None and read in certain(value) for read in reads):
            return True, None
        outside = ir.rewrite(ir.substitute(value, {read: read.outside or read for read in reads}), ir.bare)
        if not all(isinstance(node, ir.Const | ir.Apply) for node in ir.walk(outside)) or not outside.uniform:
            return False, None
        return True, ir.const(float(evaluate(unparse(outside), {})))

    def _bound(self, test: ir.Expr) -> tuple[ir.Expr, str] | None:
        """The position of `0 <= position` or `position < length`, with that comparison."""
        test = ir.bare(test)
        if not (isinstance(test, ir.Apply) and test.op in ir.COMPARISONS):
            return None
        op, (low, high) = _MIRRORED.get(test.op, test.op), test.args[:: -1 if test.op in _MIRRORED else 1]
        if op == "<=" and low is ZERO and high in self.places:
            return high, op
        return (low, op) if op == "<" and isinstance(high, ir.Extent) and self._fits(low, high.dim) else None

    def _dips(self, node: ir.Expr) -> bool:
        """Whether it may be negative."""
        match ir.bare(node):
            case ir.Apply(op="+" | "*", args=args):
                return any(map(self._dips, args))
            case ir.Const(value=value):
                return bool(value < 0)
            case ir.Param(name=name):
                return name not in unsigned_params(self._signature)
        return not isinstance(ir.bare(node), ir.Index | ir.Extent)

    def _fits(self, at: ir.Expr, dim: str) -> bool:
        return at in self.places and self._same(self.places[at].dim, dim)

    def _same(self, first: str, second: str) -> bool:
        return self._signature.origin(first) == self._signature.origin(second)
