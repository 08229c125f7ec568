"""Finds the *feeds* of a loop: the parts of its steps that read memory but no state, and so can run ahead."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import clock

# The tests that lead to a node, each with its outcome. None if they are not known before the step.
_Guards = tuple[tuple[ir.Expr, bool], ...] | None

_ZEROS = {"float": ir.const(0.0), "int": ir.const(0), "bool": ir.const(False)}
# For each operation that evaluates only some operands: the outcome of the first that leads to each other.
_OUTCOMES = {"if": (True, False), "and": (True,), "or": (False,)}


def without_feeds(loop: Sequence[ir.Statement], stand_in: Callable[[ir.Expr], ir.Expr]) -> list[ir.Statement]:
    """The statements, with a stand-in for each feed. A feed may be evaluated at every step."""
    members, index = {statement.name for statement in loop}, clock(loop[0])

    @functools.cache
    def waits(node: ir.Expr) -> bool:
        return (isinstance(node, ir.Read) and node.tensor in members) or any(map(waits, node.children))

    @functools.cache
    def streams(node: ir.Expr) -> bool:
        return (isinstance(node, ir.Read) and index in node.free) or any(map(streams, node.children))

    @functools.cache
    def visit(node: ir.Expr, guards: _Guards) -> ir.Expr:
        if guards != () and not (node.can_fail or node.reduces):
            return visit(node, ())
        if not streams(node):
            return node
        if guards is not None and not waits(node) and not node.group and node.type in _ZEROS:
            return stand_in(_guarded(node, guards))
        if isinstance(node, ir.Reduce):
            return node
        first, *rest = node.children
        outcomes = _OUTCOMES.get(node.op, ()) if isinstance(node, ir.Apply) else ()
        inner = [None if guards is None or waits(first) else (*guards, (first, each)) for each in outcomes]
        return node.rebuilt((visit(first, guards), *map(visit, rest, inner or [guards] * len(rest))))

    return [replace(statement, value=visit(statement.value, ())) for statement in loop]


def _guarded(node: ir.Expr, guards: Sequence[tuple[ir.Expr, bool]]) -> ir.Expr:
    zero = _ZEROS[node.type]
    for test, outcome in reversed(guards):
        node = ir.apply("if", test, *((node, zero) if outcome else (zero, node)))
    return node
