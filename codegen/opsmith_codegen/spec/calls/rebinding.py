"""Restates expressions in other dims: each axis of an old dim becomes a *part*."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from opsmith_codegen import ir
from opsmith_codegen.ir.folding import TRUE, applied, every, joined, product
from opsmith_codegen.ir.positions import ZERO, flattened
from opsmith_codegen.ir.recurrences import clock

from ..diagnostics import Refusal
from ..namespace import Namespace
from .factors import divided

# The factors of one axis, of which one of length 1 may have none. Or else a whole group.
Part = tuple[str, ...]
Values = tuple[ir.Expr, ...]  # one for each part


class Rebinding(ABC):
    def __init__(self, names: Namespace) -> None:
        self.names = names
        self._loops: dict[ir.Index, list[tuple[ir.Index, ...]]] = {}
        self._done: dict[ir.Expr, Values] = {}

    @abstractmethod
    def kinds(self, group: str | None) -> tuple[str | None, ...]:
        """For each part of a value of this rank, the new group that it is, or None for one axis."""

    @abstractmethod
    def parts(self, dim: str) -> Sequence[Part]: ...

    @abstractmethod
    def param(self, node: ir.Param) -> Values: ...

    @abstractmethod
    def read(self, node: ir.Read) -> ir.Expr: ...

    def length(self, part: Part) -> ir.Expr:
        return product([self.names.extent(dim) for dim in part])

    def extents(self, dim: str) -> Values:
        return tuple(map(self.length, self.parts(dim)))

    def statement(self, old: ir.Statement) -> ir.Statement:
        indices = self.names.left_side(dim for each in old.dims for part in self.parts(each) for dim in part)
        new = iter(indices)
        self._loops = {i: [tuple(next(new) for _ in part) for part in self.parts(i.dim)] for i in old.indices}
        self._done = {}
        step = old.step
        if step:
            (own,) = self._loops[clock(old)]
            if len(own) != 1:
                raise Refusal(
                    f"the steps of a loop run over one dim, and {clock(old).dim} is none here",
                    "give that axis a dim of its own",
                )
            step = replace(step, slot=indices.index(own[0]))
        return replace(old, indices=indices, value=self.single(old.value), step=step)

    def single(self, node: ir.Expr) -> ir.Expr:
        return self.values(node)[0]

    def spread(self, node: ir.Expr, group: str | None) -> Values:
        """A single value repeats over a group."""
        return self.values(node) if node.group else self.values(node) * len(self.kinds(group))

    def values(self, node: ir.Expr) -> Values:
        if node not in self._done:
            self._done[node] = self._values(node)
        return self._done[node]

    def _values(self, node: ir.Expr) -> Values:
        match node:
            case ir.Param():
                return self.param(node)
            case ir.Extent():
                return self.extents(node.dim)
            case ir.Index():
                return tuple(
                    joined(own, [self.names.extent(i.dim) for i in own]) for own in self._loops[node]
                )
            case ir.Read():
                return (self.read(node),)
            case ir.Reduce():
                return (self._reduction(node),)
            case ir.Apply(op="if", args=(test, *sides)) if isinstance(known := self.single(test), ir.Const):
                return self.spread(sides[not known.value], node.group)
            case ir.Apply(op="size", args=(lengths,)):
                return (product([_size(each) for each in self._on_groups(lengths)]),)
            case ir.Apply(op="flat", args=(index, extent)):
                lengths_ = self._on_groups(extent)
                pairs = zip(self.spread(index, extent.group), lengths_)
                flats = [ir.Apply("int", None, "flat", (at, n)) if n.group else at for at, n in pairs]
                return (joined(flats, [_size(each) for each in lengths_]),)
            case ir.Apply(op=op, args=(a, b)) if op in ir.COMPARISONS:
                return (self._compared(op, a, b),)
            case ir.Apply(op=op, args=args):
                by_part = zip(*(self.spread(arg, node.group) for arg in args))
                if op in ("//", "%") and node.type == "int":
                    return tuple(divided(op, a, b, self.names) for a, b in by_part)
                return tuple(applied(op, *own, type=node.type) for own in by_part)
        return (node,)

    def _on_groups(self, node: ir.Expr) -> Values:
        """Its values, each with the rank of its part even where a literal stands for all the axes."""
        return tuple(
            ir.apply("+", value, ir.apply("*", ZERO, self.names.extent(kind)))
            if kind and not value.group and value.type == "int"
            else value
            for value, kind in zip(self.values(node), self.kinds(node.group))
        )

    def _compared(self, op: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        if a.type == "choice":
            holds = self._is_option(self.single(a), self.single(b))
            return holds if op == "==" else applied("not", holds)
        group = a.group or b.group
        if not group:
            return applied(op, self.single(a), self.single(b))
        pairs = zip(self.spread(a, group), self.spread(b, group))
        holds = every([applied("==" if op == "!=" else op, *pair) for pair in pairs])
        return applied("not", holds) if op == "!=" else holds

    def _is_option(self, choice: ir.Expr, option: ir.Expr) -> ir.Expr:
        assert isinstance(option, ir.Const)
        match choice:
            case ir.Apply(args=(test, *sides)):
                return applied("if", test, *(self._is_option(side, option) for side in sides))
            case ir.Param(name=name) if option.value in self.names.options[name]:
                return ir.Apply("bool", None, "==", (choice, option))
        return ir.const(choice is option)

    def _reduction(self, node: ir.Reduce) -> ir.Expr:
        for index in node.over:
            if index not in self._loops:
                self._loops[index] = [tuple(map(self.names.loop, part)) for part in self.parts(index.dim)]
        over = tuple(new for index in node.over for part in self._loops[index] for new in part)
        if node.rank:
            return ir.ranking(over, self.single(node.term), *map(self.single, node.rank)) if over else ZERO
        over = over or (self.names.loop(self.names.literal_dim(1)),)
        where = tuple(
            part for test in node.where for part in ir.conjuncts(self.single(test)) if part is not TRUE
        )
        term = self.single(node.term)
        return (
            self._position(node.op, over, term, where)
            if node.reducer.beats
            else ir.reduction(node.op, over, term, where)
        )

    def _position(self, op: str, over: tuple[ir.Index, ...], term: ir.Expr, where: Values) -> ir.Expr:
        """`argmax` takes one loop. So this finds the best of the first, and then searches the others."""
        first, rest = over[0], over[1:]
        if not rest:
            return ir.reduction(op, over, term, where)
        own = self.names.loop(first.dim)
        top = ir.substitute(ir.reduction(op.removeprefix("arg"), rest, term, where), {first: own})
        has_terms = ir.substitute(ir.reduction("any", rest, TRUE, where), {first: own})
        best = ir.reduction(op, (own,), top, (has_terms,))
        lengths = product([_size(self.names.extent(index.dim)) for index in rest])
        at = joined([flattened([first]), self._position(op, rest, term, where)], [lengths, lengths])
        found = ir.reduction("max", (first,), at, (applied("==", flattened([first]), best),))
        return ir.apply("max", found, ir.const(-1))


def _size(lengths: ir.Expr) -> ir.Expr:
    return ir.Apply("int", None, "size", (lengths,)) if lengths.group else lengths
