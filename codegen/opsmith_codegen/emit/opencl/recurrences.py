"""What the template of a recurrence needs: the code of each statement for one step."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, cast

from opsmith.core.model import Kind, Recurrence
from opsmith.core.stems import stem
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import extent, size
from opsmith_codegen.ir.recurrences import carried, clock, lagged_reads
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower.feeds import without_feeds

from .loops import take_positions
from .patterns import StageCode
from .pieces import Piece, hole, piece_of
from .printer import Printer
from .symbols import Symbols
from .syntax import TYPES

LONGEST_LAG = 8  # that variables bridge
_QUEUED = TYPES | {"bool": "int"}  # The size of a bool is up to the driver.


def stage_code(symbols: Symbols) -> StageCode:
    loop, index = symbols.stage.statements, clock(symbols.stage.statements[0])
    now = _variable(symbols, index.name)
    inner = [[i for i in s.indices if i is not index and i not in symbols.indices] for s in loop]
    step = loop[0].step
    context: dict[str, Any] = {
        "now": now,
        "count": symbols.scalar(extent(index)),
        "reverse": bool(step and step.reverse),
    }
    if not any(inner) and all(lag <= LONGEST_LAG for _, _, lag in lagged_reads(loop)):
        return _in_variables(symbols, {index: now}, context)
    pieces = [_through_memory(each, own, Printer(symbols, {index: now})) for each, own in zip(loop, inner)]
    recurrence = Recurrence(
        index.dim, tuple(unparse(size(own)) for own in inner), tuple(sorted(carried(loop)))
    )
    context |= {"steps": pieces, "ends": [], "variables": []}
    return StageCode("recurrence", pieces, [], context, recurrence=recurrence)


def _through_memory(statement: ir.Statement, inner: list[ir.Index], printer: Printer) -> Piece:
    with printer.block(f"FOR_ELEMENTS({printer.text(size(inner)).code})"):
        take_positions(printer, inner, "index_t", "nth")
        code, name = printer.text(statement.value).code, printer.fresh(statement.name)
        printer.emit(hole(f"const {TYPES[statement.kind]} {name} = {code};"))
        _store(statement, name, printer)
    return piece_of(statement, printer)


def _in_variables(symbols: Symbols, bound: dict[ir.Expr, str], context: dict[str, Any]) -> StageCode:
    """Steps that mix no elements keep their states in variables. Feeds and results go through queues."""
    loop = symbols.stage.statements
    reads = list(lagged_reads(loop))
    variables: dict[str, list[str]] = {}  # of each statement: this step's value, and then the earlier ones
    for name in (statement.name for statement in loop):
        oldest = max((lag for _, read, lag in reads if read.tensor == name), default=0)
        ages = ["now", *(f"back{lag + 1}" for lag in range(oldest))]
        variables[name] = [_variable(symbols, f"{name}_{age}") for age in ages]
    feeds: dict[str, ir.Expr] = {}

    @functools.cache
    def queued(feed: ir.Expr) -> ir.Expr:
        feeds[queue := _variable(symbols, "feed")] = feed
        return _stand_in(feed.type, f"QUEUED({queue})", bound)

    steps = without_feeds(loop, queued)
    stored = {_variable(symbols, f"{s.name}_queue"): s for s in loop if symbols.targets[s.name]}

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
        _store(statement, f"QUEUED({queue})", stores)

    queues = {queue: cast(Kind, feed.type) for queue, feed in feeds.items()}
    queues |= {queue: statement.kind for queue, statement in stored.items()}
    context |= {
        "steps": pieces,
        "ends": [piece_of(loop[0], printer) for printer in (loads, stores)],
        "queues": [(_QUEUED[kind], queue) for queue, kind in queues.items()],
        "variables": [(TYPES[each.kind], variables[each.name]) for each in loop],
    }
    recurrence = Recurrence(clock(loop[0]).dim, queues=tuple(queues.values()))
    return StageCode("recurrence", pieces, [], context, recurrence=recurrence, held=tuple(variables))


def _variable(symbols: Symbols, name: str) -> str:
    return symbols.names.fresh(stem(name)) + "_"


def _stand_in(type: ir.Type, code: str, bound: dict[ir.Expr, str]) -> ir.Expr:
    """A node that `bound` then prints as this code."""
    node = ir.Read(type, None, code, (), (), (), None)
    bound[node] = code
    return node


def _from_variables(
    statement: ir.Statement,
    variables: Mapping[str, list[str]],
    bound: dict[ir.Expr, str],
    lags: Mapping[ir.Read, int],
) -> ir.Expr:
    """Its value, with a stand-in for each of these reads."""
    index, replaced = clock(statement), dict[ir.Expr, ir.Expr]()
    for read, lag in lags.items():
        replaced[read] = stand_in = _stand_in(read.type, variables[read.tensor][lag], bound)
        if lag:  # Before the first step the read is out of range, and touches no memory.
            is_late = ir.apply("<", ir.apply("+", index, ir.const(lag)), extent(index), type="bool")
            exists = (
                is_late
                if statement.step and statement.step.reverse
                else ir.apply(">=", index, ir.const(lag), type="bool")
            )
            replaced[read] = ir.apply("if", exists, stand_in, read.outside or read)
    return ir.substitute(statement.value, replaced)


def _store(statement: ir.Statement, value: str, printer: Printer) -> None:
    indices = statement.indices
    own = ir.Read(
        statement.value.type, None, statement.name, statement.dims, indices, (True,) * len(indices), None
    )
    for buffer in printer.symbols.targets[statement.name]:
        printer.emit(f"WRITE({buffer.name}, {printer.offset(buffer, own)[0]}, {value});")
