"""The statements of a gradient operator as they are gathered, with the names and dims that they need."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from opsmith.core.expressions import CONSTANTS
from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.spec import limits
from opsmith_codegen.spec.schema import RESERVED

Indices = tuple[ir.Index, ...]


def loop_index(like: ir.Index, taken: Collection[ir.Expr]) -> ir.Index:
    """An index over the same dim. Where it can, it is the one that a left side would have."""
    index = ir.Index("int", like.group, like.dim.lower(), like.dim, 0)
    while index in taken:
        index = replace(index, serial=index.serial + 1)
    return index


def renamed(node: ir.Expr, mapping: Mapping[ir.Index, ir.Expr]) -> ir.Expr:
    """With each free index replaced, and the loops named so that equal reductions are one node."""
    done: dict[ir.Expr, ir.Expr] = dict(mapping.items())

    def visit(part: ir.Expr) -> ir.Expr:
        if part not in done:
            if isinstance(part, ir.Reduce):
                done[part] = _renamed_reduction(part, mapping)
            else:
                done[part] = part.rebuilt(tuple(map(visit, part.children)))
        return done[part]

    return visit(node)


def _renamed_reduction(node: ir.Reduce, mapping: Mapping[ir.Index, ir.Expr]) -> ir.Expr:
    taken = {index for value in mapping.values() for index in value.free}
    loops: dict[ir.Index, ir.Index] = {}
    for index in node.over:
        loops[index] = loop_index(index, {*taken, *loops.values()})
    children = tuple(renamed(child, {**mapping, **loops}) for child in node.children)
    return replace(node, over=tuple(loops.values())).rebuilt(children)


class Program:
    def __init__(self, forward: Signature, groups: Mapping[str, str | None], values: Iterable[str]) -> None:
        """`values` holds every name that stands for a tensor or a temporary."""
        self.forward = forward
        self.groups = dict(groups)
        self.twins: dict[str, str] = {}  # each added dim -> the dim whose size it has
        self.statements: dict[str, ir.Statement] = {}
        self.invented: set[str] = set()  # the statements whose names no reader knows
        self.better_names: dict[str, str] = {}  # of those that turned out to be a whole gradient
        self.reserved = {*values, *forward.param_names, *RESERVED, *keyword.kwlist}
        self._names = ir.Names([*self.reserved, *CONSTANTS, *(dim.lower() for dim in groups)])
        self._known: dict[tuple[Indices, ir.Expr], ir.Statement] = {}

    def fresh(self, stem: str) -> str:
        return self._names.fresh(stem[: limits.NAME_LENGTH - 8])

    def may_be_empty(self, index: ir.Index) -> bool:
        return not self.forward.dim[self.twins.get(index.dim, index.dim)].min

    def left_side(self, dims: Iterable[str]) -> Indices:
        """Indices over these dims. A dim that repeats, or whose index has a tensor's name, gets a twin."""
        chosen: list[str] = []
        for dim in dims:
            original = self.twins.get(dim, dim)
            options = [dim, *(twin for twin, of in self.twins.items() if of == original)]
            free = (name for name in options if name not in chosen and name.lower() not in self.reserved)
            chosen.append(next(free, None) or self._twin(original))
        return tuple(ir.Index("int", self.groups[dim], dim.lower(), dim, 0) for dim in chosen)

    def _twin(self, dim: str) -> str:
        number = 2
        while f"{dim.lower()}{number}" in self._names.taken:
            number += 1
        twin = f"{dim}{number}"
        self._names.taken.add(twin.lower())
        self.twins[twin], self.groups[twin] = dim, self.groups[dim]
        return twin

    def add(self, name: str, indices: Indices, value: ir.Expr) -> ir.Statement:
        statement = ir.Statement(name, indices, renamed(value, {index: index for index in indices}), "")
        self.statements[name] = statement
        self._known.setdefault((indices, statement.value), statement)
        return statement

    def named(
        self, stem: str, value: ir.Expr, loops: Sequence[ir.Index], *, repeated: bool = False
    ) -> ir.Read:
        """A read of a statement that holds this value. Its indices are among `loops`: all if `repeated`."""
        free = [index for index in loops if repeated or index in value.free]
        indices = self.left_side(index.dim for index in free)
        value = renamed(value, dict(zip(free, indices)))
        statement = self._known.get((indices, value))
        if statement is None:
            statement = self.add(self.fresh(stem), indices, value)
            self.invented.add(statement.name)
        return statement.read(free)

    def partial_sums(self, loops: Indices, term: ir.Expr) -> Iterator[tuple[ir.Reduce, ir.Read]]:
        """Each statement that sums over some of these loops, in the indices of `term`, and its read."""
        by_dim = {index.dim: index for index in term.free}
        for statement in self.statements.values():
            node = statement.value
            if not isinstance(node, ir.Reduce) or node.op != "sum" or node.where:
                continue
            own = (*statement.indices, *node.over)
            mapping = {index: by_dim[index.dim] for index in own if index.dim in by_dim}
            if len(set(mapping.values())) == len(own) and {mapping[i] for i in node.over} < set(loops):
                over = tuple(mapping[index] for index in node.over)
                read = statement.read([mapping[index] for index in statement.indices])
                yield replace(node, over=over, term=renamed(node.term, mapping)), read

    def definition(self, read: ir.Read) -> ir.Expr | None:
        """What a read by bare indices stands for, unless it is of an input."""
        statement = self.statements.get(read.tensor)
        if statement is None or not read.plain:
            return None
        return renamed(statement.value, dict(zip(statement.indices, read.indices)))
