"""What the template of a recurrence needs: the code of each statement for one step."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from opsmith.core.model import Buffer, Kind, Recurrence
from opsmith.core.stems import stem
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import extent, size
from opsmith_codegen.ir.recurrences import carried, clock, lagged_reads
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower.feeds import without_feeds
from opsmith_codegen.lower.runs import Run, Step

from .loops import take_positions
from .patterns import StageCode
from .pieces import Piece, hole, piece_of
from .printer import Printer
from .symbols import Symbols
from .syntax import TYPES, comment

LONGEST_LAG = 8  # that variables bridge
_QUEUED = TYPES | {"bool": "int"}  # The size of a bool is up to the driver.


@dataclass(frozen=True)
class Operands:
    """Of a product in a step. Each piece has the value of the term `term`."""

    number: int
    terms: str
    left: Piece
    right: Piece


@dataclass(frozen=True)
class RunCode:
    run: Run
    elements: str
    others: str  # the elements beside the last inner index
    width: str  # the length of that index
    piece: Piece  # for the element `nth`
    products: Sequence[Operands] = ()  # that are computed before it


def stage_code(symbols: Symbols) -> StageCode:
    loop, index = symbols.stage.statements, clock(symbols.stage.statements[0])
    now, step = _variable(symbols, index.name), Step(loop, symbols.stage.indices, symbols.signature)
    context: dict[str, Any] = {
        "now": now,
        "count": symbols.scalar(extent(index)),
        "reverse": bool(loop[0].step and loop[0].step.reverse),
    }
    if not any(map(step.inner, loop)) and all(lag <= LONGEST_LAG for _, _, lag in lagged_reads(loop)):
        return _in_variables(symbols, {index: now}, context)
    return _Mixing(step, symbols, {index: now}).stage_code(context)


class _Mixing:
    """Steps that mix elements pass their values on through memory, except within a run."""

    def __init__(self, step: Step, symbols: Symbols, bound: dict[ir.Expr, str]) -> None:
        self.step, self.symbols, self.bound = step, symbols, bound
        self.variables = {each.name: _variable(symbols, f"{each.name}_now") for each in step.loop}
        self.feeds: dict[ir.Expr, ir.Expr] = {}  # by their stand-ins
        self.values = {s.name: s.value for s in without_feeds(step.loop, functools.cache(self._fed))}
        self.products: list[tuple[str, str]] = []

    def stage_code(self, context: dict[str, Any]) -> StageCode:
        step, runs = self.step, self.step.runs()
        plain, phases = [self._run(run, {}) for run in runs], list[list[RunCode]]()
        for run in runs:
            phases += [[]] * (run.far or not phases)
            phases[-1].append(self._with_products(run))
        if self.products:
            self.symbols.buffers[Buffer("counters")] = None
        run_of = {statement.name: code for code in plain for statement in code.run.statements}
        pieces = [replace(run_of[s.name].piece, name=self.symbols.values[s.name]) for s in step.loop]
        loaded = {read.tensor for s, read, _ in lagged_reads(step.loop) if read not in run_of[s.name].run.own}
        inner = [step.inner(run.statements[0]) for run in runs]
        recurrence = Recurrence(
            clock(step.loop[0]).dim,
            tuple(unparse(size(own)) for own in inner),
            tuple(sorted(carried(step.loop))),
            lasts=tuple(unparse(size(own[-1:])) for own in inner if self.products),
            products=tuple(self.products),
        )
        context |= {"steps": pieces, "runs": plain, "phases": phases, "variables": []}
        held = tuple(name for name in self.variables if name not in loaded)
        return StageCode("recurrence", pieces, [], context, recurrence=recurrence, held=held)

    def _fed(self, feed: ir.Expr) -> ir.Expr:
        self.feeds[node := _stand_in(feed.type, _variable(self.symbols, "feed"), self.bound)] = feed
        return node

    def _with_products(self, run: Run) -> RunCode:
        totals, found = dict[ir.Expr, str](), []
        for statement in run.statements:
            inner = self.step.inner(statement)
            for product in (each for each in self.step.products(statement) if each.total not in totals):
                over, number = product.total.over, len(self.products)
                self.products.append((unparse(size(over)), unparse(size(inner[:-1]))))
                sides = (
                    self._operand(statement, value, over, own)
                    for value, own in ((product.left, []), (product.right, inner))
                )
                found.append(Operands(number, self._count(over), *sides))
                totals[product.total] = f"STEP_TOTAL({number})"
        return replace(self._run(run, totals), products=found)

    def _operand(
        self, statement: ir.Statement, value: ir.Expr, over: Sequence[ir.Index], inner: Sequence[ir.Index]
    ) -> Piece:
        printer = Printer(self.symbols, self.bound)
        take_positions(printer, inner, "index_t", "nth")
        take_positions(printer, over, "index_t", "term")
        printer.emit(hole(printer.text(value).code))
        return piece_of(statement, printer)

    def _run(self, run: Run, totals: Mapping[ir.Expr, str]) -> RunCode:
        """Its feeds come first and its stores last, so that its loads are under way together."""
        own: dict[ir.Expr, str] = {read: self.variables[read.tensor] for read in run.own}
        printer, values = Printer(self.symbols, {**self.bound, **own, **totals}), self.values
        for indices in dict.fromkeys(tuple(self.step.inner(statement)) for statement in run.statements):
            take_positions(printer, indices, "index_t", "nth")
        for node in ir.walk(*(values[statement.name] for statement in run.statements)):
            if node in self.feeds:
                code = printer.text(self.feeds[node]).code
                printer.emit(f"const {TYPES[node.type]} {self.bound[node]} = {code};")
        for statement in run.statements:
            for line in comment(statement.text):
                printer.emit(line)
            code = printer.text(values[statement.name]).code
            printer.emit(f"const {TYPES[statement.kind]} {self.variables[statement.name]} = {code};")
        for statement in run.statements:
            _store(statement, self.variables[statement.name], printer)
        inner = self.step.inner(run.statements[0])
        counts = map(self._count, (inner, inner[:-1], inner[-1:]))
        return RunCode(run, next(counts), next(counts), next(counts), piece_of(run.statements[0], printer))

    def _count(self, indices: Sequence[ir.Index]) -> str:
        return Printer(self.symbols).text(size(indices)).code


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
        "carried": [(_QUEUED[each.kind], name) for each in loop for name in variables[each.name][1:]],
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
