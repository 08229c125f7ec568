"""Gives each reduction that a fast schedule can take a statement of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.products import is_product

from . import contraction
from .equations import solve
from .factoring import Factoring
from .ranks import is_sort
from .separate import can_move, in_statement_order, ordered, own_statement


def is_parallel(node: ir.Expr, signature: Signature) -> bool:
    """Whether this is a reduction that work-items can share: one that walks a tensor, with no inner loop."""
    if not isinstance(node, ir.Reduce) or any(child.reduces for child in node.children):
        return False
    return _walks(node) and not solve(node, signature).solved


def hoist(statement: ir.Statement, factoring: Factoring) -> Iterator[ir.Statement]:
    """The statement, after those that its reductions and the parts of its product move into."""
    while reduction := next(_movable(statement, factoring.signature), None):
        indices = tuple(in_statement_order(reduction.free, statement))
        name = factoring.names.fresh(f"{statement.name}_{reduction.op}")
        part = replace(statement, name=name, indices=indices, value=reduction, output=None)
        if not reduction.free <= set(statement.indices):
            part = own_statement(name, reduction, indices, statement)
        yield from hoist(part, factoring)
        statement = replace(statement, value=ir.substitute(statement.value, {reduction: part.read(indices)}))
    *parts, statement = factoring.factored(statement)
    for part in parts:
        yield from hoist(part, factoring)
    yield statement


def _movable(statement: ir.Statement, signature: Signature) -> Iterator[ir.Reduce]:
    value, kept = statement.value, ordered(statement, signature)
    if not is_sort(value) and contraction.match(statement, signature):
        return
    reductions = ir.find(ir.Reduce, value)
    nested = set(ir.find(ir.Reduce, *(child for each in reductions for child in each.children)))
    for reduction in reversed(reductions):
        if reduction is kept or not can_move(reduction, statement):
            continue
        lacked = set(statement.indices) - reduction.free
        if reduction is value:
            gains = any(signature.dim[i.dim].size != "1" or is_product(reduction) for i in lacked)
        else:
            gains = bool(lacked) or reduction in nested or _has_a_schedule(reduction, statement, signature)
        if gains:
            yield reduction
    for outer in _outermost(value):
        if outer is not kept and not is_sort(value) and not solve(outer, signature).solved:
            yield from _within(outer)


def _has_a_schedule(reduction: ir.Reduce, statement: ir.Statement, signature: Signature) -> bool:
    alone = replace(statement, value=reduction)
    return (
        is_parallel(reduction, signature)
        or is_product(reduction)
        or bool(contraction.match(alone, signature))
    )


def _within(outer: ir.Reduce) -> Iterator[ir.Reduce]:
    """The reductions in its terms that are stored first, so that work-items can share one or the other."""
    for inner in _outermost(*outer.children):
        varies = not inner.free.isdisjoint(outer.over)
        if varies and not inner.can_fail and (_walks(outer) or is_product(inner)):
            yield inner


def _outermost(*roots: ir.Expr) -> list[ir.Reduce]:
    nodes = ir.walk(*roots, enter=lambda node: not isinstance(node, ir.Reduce))
    return [node for node in nodes if isinstance(node, ir.Reduce)]


def _walks(reduction: ir.Reduce) -> bool:
    reads = ir.find(ir.Read, reduction)
    return any(read.plain and not read.free.isdisjoint(reduction.over) for read in reads)
