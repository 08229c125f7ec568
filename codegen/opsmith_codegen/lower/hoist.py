"""Gives each reduction that a fast schedule can take a statement of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.model import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.products import is_product

from . import contraction
from .equations import solve
from .factoring import Factoring
from .ranks import is_sort
from .separate import can_move, ordered


def is_parallel(node: ir.Expr, signature: Signature) -> bool:
    """Whether this is a reduction that work-items can share: one that walks a tensor, with no inner loop."""
    if not isinstance(node, ir.Reduce) or any(child.reduces for child in node.children):
        return False
    walks = any(read.plain and not read.free.isdisjoint(node.over) for read in ir.find(ir.Read, node))
    return walks and not solve(node, signature).solved


def hoist(statement: ir.Statement, factoring: Factoring) -> Iterator[ir.Statement]:
    """The statement, after those that its reductions and the parts of its product move into."""
    while reduction := next(_movable(statement, factoring.signature), None):
        indices = tuple(index for index in statement.indices if index in reduction.free)
        name = factoring.names.fresh(f"{statement.name}_{reduction.op}")
        part = replace(statement, name=name, indices=indices, value=reduction, output=None)
        yield from hoist(part, factoring)
        statement = replace(statement, value=ir.substitute(statement.value, {reduction: part.read()}))
    *parts, statement = factoring.factored(statement)
    for part in parts:
        yield from hoist(part, factoring)
    yield statement


def _movable(statement: ir.Statement, signature: Signature) -> Iterator[ir.Reduce]:
    if not is_sort(statement.value) and contraction.match(statement, signature):
        return
    kept = ordered(statement, signature)
    for reduction in reversed(ir.find(ir.Reduce, statement.value)):
        if reduction is kept or not can_move(reduction, statement):
            continue
        repeats = reduction.free < set(statement.indices)
        if reduction is statement.value:
            if repeats and is_product(reduction):
                yield reduction
        elif repeats or is_parallel(reduction, signature) or is_product(reduction):
            yield reduction
