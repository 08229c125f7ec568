"""Computes once what a spec states several times, whatever the names and the order of the operands."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from opsmith_codegen import ir

from .separate import can_move

_COMMUTING = ("+", "*", "==", "!=")


@dataclass(frozen=True)
class Form:
    """`key` is one node for all expressions that are equal when their `indices` are."""

    key: ir.Expr
    indices: tuple[ir.Index, ...]  # the free ones

    def read(self, source: ir.Statement, its: Form) -> ir.Read:
        """This value, from a statement that holds an equal one."""
        own = dict(zip(its.indices, self.indices))
        return source.read([own[index] for index in source.indices])


def form_of(value: ir.Expr, narrow: Collection[str]) -> Form:
    """The `narrow` temporaries keep their names, since kernels may round those."""

    @cache
    def outline(node: ir.Expr) -> int:
        """The same whatever the indices are called."""
        own = (getattr(node, name, None) for name in ("op", "tensor", "dim"))
        return hash((node if node.uniform else tuple(own), *map(outline, node.children)))

    def ordered(node: ir.Expr) -> ir.Expr:
        if isinstance(node, ir.Inlined) and node.name not in narrow:
            return node.value
        commutes = isinstance(node, ir.Apply) and node.op in _COMMUTING
        return node.rebuilt(tuple(sorted(node.children, key=outline))) if commutes else node

    value = ir.rewrite(value, ordered)
    loops = (index for node in ir.find(ir.Reduce, value) for index in node.over)
    indices = dict.fromkeys([*ir.find(ir.Index, value), *loops])
    numbered = {index: replace(index, name="", serial=number) for number, index in enumerate(indices)}

    def renumbered(node: ir.Expr) -> ir.Expr:
        if isinstance(node, ir.Reduce):
            over = sorted((numbered[index] for index in node.over), key=lambda index: index.serial)
            return replace(node, over=tuple(over))
        return numbered[node] if isinstance(node, ir.Index) else node

    return Form(ir.rewrite(value, renumbered), tuple(index for index in indices if index in value.free))


def shared(
    statements: Sequence[ir.Statement], narrow: Collection[str], names: ir.Names
) -> list[ir.Statement]:
    """A statement that repeats another becomes a copy of it, and a repeated reduction gets a statement."""
    distinct = list(_without_repeats(statements, narrow))
    places: dict[ir.Expr, list[tuple[int, ir.Reduce, Form]]] = {}
    for position, statement in enumerate(distinct):
        repeats: set[ir.Expr] = set()  # What lies within these is not computed here.
        for node in ir.walk(statement.value, enter=lambda node, known=repeats: node not in known):  # type: ignore[misc]
            if isinstance(node, ir.Reduce) and _may_share(node, statement):
                form = form_of(node, narrow)
                repeats.update([node] * (form.key in places))
                places.setdefault(form.key, []).append((position, node, form))

    before: list[list[ir.Statement]] = [[] for _ in distinct]
    reads: list[dict[ir.Expr, ir.Expr]] = [{} for _ in distinct]
    for (position, node, form), *others in (found for found in places.values() if found[1:]):
        source = distinct[position]
        indices = tuple(index for index in source.indices if index in node.free)
        if (source.value, source.indices) != (node, indices) or source.name in narrow:
            name = names.fresh(f"{source.name}_{node.op}")
            source = replace(source, name=name, indices=indices, value=node, output=None)
            before[position].append(source)
            reads[position][node] = source.read()
        for position, node, other in others:
            reads[position][node] = other.read(source, form)

    result = []
    for statement, parts, known in zip(distinct, before, reads):
        # An inner reduction is the lighter, and so comes first.
        for part in sorted(parts, key=lambda part: part.value.weight):
            inner = {node: read for node, read in known.items() if node is not part.value}
            result.append(replace(part, value=ir.substitute(part.value, inner)))
        result.append(replace(statement, value=ir.substitute(statement.value, known)))
    return result


def _may_share(reduction: ir.Reduce, statement: ir.Statement) -> bool:
    return bool(reduction.over) and not (reduction.rank or statement.step) and can_move(reduction, statement)


def _without_repeats(statements: Sequence[ir.Statement], narrow: Collection[str]) -> Iterator[ir.Statement]:
    firsts: dict[object, ir.Statement] = {}
    same: dict[str, str] = {}

    def renamed(node: ir.Expr) -> ir.Expr:
        return replace(node, tensor=same.get(node.tensor, node.tensor)) if isinstance(node, ir.Read) else node

    for written in statements:
        statement = replace(written, value=ir.rewrite(written.value, renamed)) if same else written
        reductions = ir.find(ir.Reduce, statement.value)
        if reductions and not statement.step and all(each.over and not each.rank for each in reductions):
            form = form_of(statement.value, narrow)
            slots = tuple(map(statement.indices.index, form.indices))
            first = firsts.setdefault((form.key, slots, statement.dims, statement.name in narrow), statement)
            if first is not statement:
                same[statement.name] = first.name
                statement = replace(statement, value=first.read(statement.indices))
        yield statement
