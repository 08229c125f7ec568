"""The code of steps that mix elements: their runs, and the operands of their products."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opsmith.core.model import Buffer, Recurrence
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import size
from opsmith_codegen.ir.recurrences import carried, clock, lagged_reads
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower.feeds import without_feeds
from opsmith_codegen.lower.runs import Run, Step

from ..loops import take_positions
from ..patterns import StageCode
from ..pieces import Piece, hole, piece_of
from ..printer import Printer
from ..symbols import Symbols
from ..syntax import TYPES, comment
from .values import stand_in, store, variable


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


class Mixing:
    """Steps that mix elements pass their values on through memory, except within a run."""

    def __init__(self, step: Step, symbols: Symbols, bound: dict[ir.Expr, str]) -> None:
        self.step, self.symbols, self.bound = step, symbols, bound
        self.variables = {each.name: variable(symbols, f"{each.name}_now") for each in step.loop}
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
        self.feeds[node := stand_in(feed.type, variable(self.symbols, "feed"), self.bound)] = feed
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
            store(statement, self.variables[statement.name], printer)
        inner = self.step.inner(run.statements[0])
        counts = map(self._count, (inner, inner[:-1], inner[-1:]))
        return RunCode(run, next(counts), next(counts), next(counts), piece_of(run.statements[0], printer))

    def _count(self, indices: Sequence[ir.Index]) -> str:
        return Printer(self.symbols).text(size(indices)).code
