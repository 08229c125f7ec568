"""The code of steps that mix no elements."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, cast

from opsmith.core.model import Recurrence
from opsmith.core.signature import Kind
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import extent
from opsmith_codegen.ir.recurrences import clock, lagged_reads
from opsmith_codegen.lower.feeds import without_feeds

from ..patterns import StageCode
from ..pieces import hole, piece_of
from ..printer import Printer
from ..symbols import Symbols
from ..syntax import TYPES
from .values import stand_in, store, variable

_QUEUED = TYPES | {"bool": "int"}  # The size of a bool is up to the driver.


def in_variables(symbols: Symbols, bound: dict[ir.Expr, str], context: dict[str, Any]) -> StageCode:
    """Steps that mix no elements keep their states in variables. Feeds and results go through queues."""
    loop = symbols.stage.statements
    reads = list(lagged_reads(loop))
    variables: dict[str, list[str]] = {}  # of each statement: this step's value, and then the earlier ones
    for name in (statement.name for statement in loop):
        oldest = max((lag for _, read, lag in reads if read.tensor == name), default=0)
        ages = ["now", *(f"back{lag + 1}" for lag in range(oldest))]
        variables[name] = [variable(symbols, f"{name}_{age}") for age in ages]
    feeds: dict[str, ir.Expr] = {}

    @functools.cache
    def queued(feed: ir.Expr) -> ir.Expr:
        feeds[queue := variable(symbols, "feed")] = feed
        return stand_in(feed.type, f"QUEUED({queue})", bound)

    steps = without_feeds(loop, queued)
    stored = {variable(symbols, f"{s.name}_queue"): s for s in loop if symbols.targets[s.name]}

    loads = Printer(symbols, bound)
    for queue, feed in feeds.items():
        loads.emit(f"QUEUED({queue}) = {loads.text(feed).code};")
    pieces = []
    for statement in steps:
        value = _from_variables(statement, variables, bound, {read: lag for _, read, lag in reads})
        printer, own = Printer(symbols, bound), variables[statement.name][0]
        printer.emit(hole(f"{own} = {printer.text(value).code};"))
        for queue in (queue for queue, each in stored.items() if each.name == statement.name):
            printer.emit(f"QUEUED({queue}) = {own};")
        pieces.append(piece_of(statement, printer))
    stores = Printer(symbols, bound)
    for queue, statement in stored.items():
        store(statement, f"QUEUED({queue})", stores)

    queues = {queue: cast(Kind, feed.type) for queue, feed in feeds.items()}
    queues |= {queue: statement.kind for queue, statement in stored.items()}
    context |= {
        "steps": pieces,
        "ends": [piece_of(loop[0], printer) for printer in (loads, stores)],
        "queues": [(_QUEUED[kind], queue) for queue, kind in queues.items()],
        "variables": [(TYPES[each.kind], variables[each.name]) for each in loop],
        "carried": [(_QUEUED[each.kind], name) for each in loop for name in variables[each.name][1:]],
    }
    recurrence = Recurrence(clock(loop[0]).dim, queues=tuple(queues.values()))
    return StageCode("recurrence", pieces, [], context, recurrence=recurrence, held=tuple(variables))


def _from_variables(
    statement: ir.Statement,
    variables: Mapping[str, list[str]],
    bound: dict[ir.Expr, str],
    lags: Mapping[ir.Read, int],
) -> ir.Expr:
    """Its value, with a stand-in for each of these reads."""
    index, replaced = clock(statement), dict[ir.Expr, ir.Expr]()
    for read, lag in lags.items():
        replaced[read] = held = stand_in(read.type, variables[read.tensor][lag], bound)
        if lag:  # Before the first step the read is out of range, and touches no memory.
            is_late = ir.apply("<", ir.apply("+", index, ir.const(lag)), extent(index), type="bool")
            exists = (
                is_late
                if statement.step and statement.step.reverse
                else ir.apply(">=", index, ir.const(lag), type="bool")
            )
            replaced[read] = ir.apply("if", exists, held, read.outside or read)
    return ir.substitute(statement.value, replaced)
