"""Computes cheap statements where they are read, so that they need no memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .. import ir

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

    result = []
    for written in statements:
        statement = replace(written, value=ir.rewrite(written.value, expand))
        (cheap if _is_cheap(statement, stored) else stored)[statement.name] = statement
        result.append(statement)
    return _needed(result)


def _is_cheap(statement: ir.Statement, stored: dict[str, ir.Statement]) -> bool:
    value = statement.value
    if value.reduces or value.can_fail or value.weight > MAX_WEIGHT or value.depth > MAX_DEPTH:
        return False
    # What follows from a reduction alone is computed once for each row, not for each element.
    return not any(
        set(stored[name].dims) == set(statement.dims) for name in statement.reads if name in stored
    )


def _needed(statements: list[ir.Statement]) -> list[ir.Statement]:
    read: set[str] = set()
    kept = []
    for statement in reversed(statements):
        if statement.output or statement.name in read:
            read.update(statement.reads)
            kept.append(statement)
    return kept[::-1]
