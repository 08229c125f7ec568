"""Computes cheap statements where they are read, so that they need no memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import carried, needed

from .ranks import is_sort

# Past these a statement is stored, which bounds the size of the code.
MAX_WEIGHT = 300
MAX_DEPTH = 40


def inline(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """The statements that the outputs still need once the cheap ones are inlined."""
    cheap: dict[str, ir.Statement] = {}
    stored: dict[str, ir.Statement] = {}

    def expand(node: ir.Expr) -> ir.Expr:
        if isinstance(node, ir.Read) and node.plain and node.tensor in cheap:
            source = cheap[node.tensor]
            value = ir.substitute(source.value, dict(zip(source.indices, node.indices)))
            return ir.Inlined(node.type, None, source.name, source.text, value)
        return node

    broadcast = {name for each in statements for name in _broadcast(each.value, len(each.indices))}
    states, result = carried(statements), []
    for written in statements:
        statement = replace(written, value=ir.rewrite(written.value, expand))
        is_cheap = statement.name not in states and _is_cheap(statement, stored, statement.name in broadcast)
        (cheap if is_cheap else stored)[statement.name] = statement
        result.append(statement)
    wanted = needed(result, (statement.name for statement in result if statement.output))
    return [statement for statement in result if statement.name in wanted]


def _broadcast(node: ir.Expr, loops: int) -> Iterator[str]:
    """The tensors that are read inside more loops than they have indices."""
    if isinstance(node, ir.Read) and len(node.indices) < loops:
        yield node.tensor
    for child in node.children:
        yield from _broadcast(child, loops + len(node.over) if isinstance(node, ir.Reduce) else loops)


def _is_cheap(statement: ir.Statement, stored: dict[str, ir.Statement], is_broadcast: bool) -> bool:
    value = statement.value
    if (
        value.reduces
        or value.can_fail
        or is_sort(value)
        or value.weight > MAX_WEIGHT
        or value.depth > MAX_DEPTH
    ):
        return False
    # What follows from a reduction alone is computed once for each row, not for each element.
    follows = any(set(stored[name].dims) == set(statement.dims) for name in statement.reads if name in stored)
    return not (follows and is_broadcast)
