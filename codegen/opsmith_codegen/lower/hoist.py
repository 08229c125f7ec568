"""Gives each reduction that a fast schedule can take a statement of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.model import Signature
from opsmith_codegen import ir

from . import contraction
from .equations import solve
from .ranks import is_sort
from .separate import certain, ordered


def is_parallel(node: ir.Expr, signature: Signature) -> bool:
    """Whether this is a reduction that work-items can share: one that walks a tensor, with no inner loop."""
    if not isinstance(node, ir.Reduce) or any(child.reduces for child in node.children):
        return False
    walks = any(read.plain and not read.free.isdisjoint(node.over) for read in ir.find(ir.Read, node))
    return walks and not solve(node, signature).solved


def hoist(statement: ir.Statement, signature: Signature, names: ir.Names) -> Iterator[ir.Statement]:
    """The statement, after those that its reductions move into."""
    while reduction := next(_movable(statement, signature), None):
        indices = tuple(index for index in statement.indices if index in reduction.free)
        name = names.fresh(f"{statement.name}_{reduction.op}")
        part = replace(statement, name=name, indices=indices, value=reduction, output=None)
        yield from hoist(part, signature, names)
        read = ir.Read(reduction.type, None, name, part.dims, indices, (True,) * len(indices), None)
        statement = replace(statement, value=ir.substitute(statement.value, {reduction: read}))
    yield statement


def _movable(statement: ir.Statement, signature: Signature) -> Iterator[ir.Reduce]:
    if not is_sort(statement.value) and contraction.match(statement, signature):
        return
    indices = set(statement.indices)
    evaluated, kept = certain(statement.value), ordered(statement, signature)
    for reduction in reversed(ir.find(ir.Reduce, statement.value)):
        if reduction in (statement.value, kept) or not reduction.free <= indices:
            continue
        # A read that can fail must not be evaluated anywhere new.
        safe = not reduction.can_fail or (reduction in evaluated and reduction.free == indices)
        if safe and (reduction.free < indices or is_parallel(reduction, signature)):
            yield reduction
