"""Takes out of a loop what depends on no earlier step, and finds the indices that its steps keep apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import clock, shared_index

from .separate import can_move


def lightened(loop: Sequence[ir.Statement], names: ir.Names) -> tuple[list[ir.Statement], list[ir.Statement]]:
    """Statements for the reductions that can run ahead of the loop, and the loop that reads those."""
    members, before, result = {statement.name for statement in loop}, [], []
    for statement in loop:
        moved: dict[ir.Expr, ir.Expr] = {}
        for reduction in _invariant(statement, members):
            indices = tuple(index for index in statement.indices if index in reduction.free)
            name = names.fresh(f"{statement.name}_{reduction.op}")
            before.append(
                replace(statement, name=name, indices=indices, value=reduction, output=None, step=None)
            )
            moved[reduction] = before[-1].read()
        result.append(replace(statement, value=ir.substitute(statement.value, moved)))
    return before, result


def _invariant(statement: ir.Statement, members: set[str]) -> Iterator[ir.Reduce]:
    def moves(node: ir.Expr) -> bool:
        if not (isinstance(node, ir.Reduce) and can_move(node, statement)):
            return False
        return members.isdisjoint(read.tensor for read in ir.find(ir.Read, node))

    for node in ir.walk(statement.value, enter=lambda node: not moves(node)):
        if isinstance(node, ir.Reduce) and moves(node):
            yield node


def with_batch(loop: Sequence[ir.Statement]) -> tuple[tuple[ir.Index, ...], list[ir.Statement]]:
    """The indices for each of whose values the loop runs by itself, and its statements in those indices."""
    first, batch = loop[0], []
    renamed = [{clock(statement): clock(first)} for statement in loop]
    for slot, index in enumerate(first.indices):
        slots = shared_index(loop, first.name, slot)
        own = [statement.indices[slots[statement.name]] for statement in loop] if slots else []
        if own and not any(each in mapping for each, mapping in zip(own, renamed)):
            batch.append(index)
            for each, mapping in zip(own, renamed):
                mapping[each] = index
    statements = []
    for statement, mapping in zip(loop, renamed):
        for index in statement.indices:  # Its other indices must not meet those.
            mapping.setdefault(index, replace(index, serial=-1) if index in (*batch, clock(first)) else index)
        indices = tuple(mapping[index] for index in statement.indices)
        statements.append(replace(statement, indices=indices, value=ir.substitute(statement.value, mapping)))
    return tuple(batch), statements
