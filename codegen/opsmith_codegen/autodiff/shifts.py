"""Finds the temporaries that no output depends on, although they are read.

A maximum that is subtracted before `exp`, to keep it in range, is one. The terms of its gradient would
cancel, at the price of several passes and their rounding. The proof follows what adding d to the temporary
does to each later value: nothing, or it adds a multiple of d, or it multiplies by a power of exp(d).
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from opsmith.core.functions import FUNCTIONS, Function
from opsmith_codegen import ir

from .program import Program, renamed


@dataclass(frozen=True)
class Change:
    how: Literal["none", "added", "scaled", "unknown"]
    amount: float = 0
    at: tuple[ir.Expr, ...] = ()  # the indices of d
    unit: tuple[tuple[str, ir.Expr], ...] = ()  # what d was multiplied and divided by


NONE, UNKNOWN = Change("none"), Change("unknown")


def cancels(name: str, program: Program, outputs: Collection[str]) -> bool:
    """Whether these outputs stay the same whatever is added to a statement."""
    changes = {name: Change("added", 1, program.statements[name].indices)}
    for statement in program.statements.values():
        if statement.name != name and not changes.keys().isdisjoint(statement.reads):
            changes[statement.name] = _change(statement.value, program, changes)
    return all(changes.get(output, NONE) == NONE for output in outputs)


def _change(root: ir.Expr, program: Program, changes: dict[str, Change]) -> Change:
    done: dict[ir.Expr, Change] = {}

    def visit(node: ir.Expr) -> Change:
        if node not in done:
            parts = [visit(child) for child in node.children]
            if isinstance(node, ir.Read):
                done[node] = _read(node, parts, program, changes)
            elif UNKNOWN in parts or all(part == NONE for part in parts):
                done[node] = UNKNOWN if UNKNOWN in parts else NONE
            elif isinstance(node, ir.Reduce):
                done[node] = _reduced(node, parts)
            else:
                assert isinstance(node, ir.Apply)
                done[node] = _applied(node, parts)
        return done[node]

    return visit(root)


def _read(node: ir.Read, indices: list[Change], program: Program, changes: dict[str, Change]) -> Change:
    if any(index != NONE for index in indices):
        return UNKNOWN
    change = changes.get(node.tensor, NONE)
    if not change.at:
        return change
    mapping = dict(zip(program.statements[node.tensor].indices, node.indices))
    return replace(change, at=tuple(renamed(index, mapping) for index in change.at))


def _reduced(node: ir.Reduce, parts: list[Change]) -> Change:
    *tests, term = parts
    if any(test != NONE for test in tests) or any(index.free & set(node.over) for index in term.at):
        return UNKNOWN
    passes = node.reducer.scales if term.how == "scaled" else node.reducer.shifts
    return term if passes else UNKNOWN


def _applied(node: ir.Apply, parts: list[Change]) -> Change:
    first, last = parts[0], parts[-1]
    match node.op:
        case "+" | "-" if "scaled" in (first.how, last.how):
            return _common(node.args, parts)
        case "+" | "-":
            return _combined("added", first, last, 1 if node.op == "+" else -1)
        case "*" | "/" if first.how == "added" and node.args[1].uniform:
            return replace(first, unit=(*first.unit, (node.op, node.args[1])))
        case "*" if last.how == "added" and node.args[0].uniform:
            return replace(last, unit=(*last.unit, ("*", node.args[0])))
        case "*" | "/":
            return _combined("scaled", first, last, 1 if node.op == "*" else -1)
        case "neg":
            return first if first.how == "scaled" else replace(first, amount=-first.amount)
        case "if" if first == NONE and _tests_infinity(node):
            return last
        case "if" if first == NONE:
            return _common(node.args[1:], parts[1:])
        case op if op in FUNCTIONS:
            return _called(FUNCTIONS[op], first)
        case op if op in ir.COMPARISONS and _common(node.args, parts) != UNKNOWN:
            return NONE
    return UNKNOWN


def _tests_infinity(node: ir.Apply) -> bool:
    """`0 if isinf(top) else top` is `top` wherever a gradient is finite."""
    test, then, otherwise = node.args
    return isinstance(then, ir.Const) and test is ir.apply("isinf", otherwise, type="bool")


def _called(function: Function, change: Change) -> Change:
    if function.power_of and change.how == "added":
        return replace(change, how="scaled", amount=change.amount * math.log(function.power_of))
    if function.log_of and change.how == "scaled":
        return replace(change, how="added", amount=change.amount / math.log(function.log_of))
    return NONE if function.types == "test" else UNKNOWN


def _combined(how: str, first: Change, second: Change, sign: int) -> Change:
    moving = [change for change in (first, second) if change != NONE]
    if {(change.how, change.at, change.unit) for change in moving} != {(how, moving[0].at, moving[0].unit)}:
        return UNKNOWN
    amount = first.amount + sign * second.amount
    return replace(moving[0], amount=amount) if amount else NONE


def _common(nodes: tuple[ir.Expr, ...], parts: list[Change]) -> Change:
    """The change that both sides have. An infinity takes any sum, and a zero any factor too."""
    change = next(part for part in parts if part != NONE)
    for node, part in zip(nodes, parts):
        absorbs = isinstance(node, ir.Const) and (
            not math.isfinite(node.value) or (node.value == 0 and change.how == "scaled")
        )
        if part != change and not absorbs:
            return UNKNOWN
    return change
