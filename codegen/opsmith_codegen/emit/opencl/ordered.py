"""The kernels of the scan, sort and scatter schedules, and what their templates need."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from opsmith.model import MERGES, Buffer, Kernel, Schedule, Sorting

from ... import ir
from ...lower.equations import solve
from ...lower.scatters import Buckets, position, size
from . import syntax
from .pieces import Piece, piece, state_piece, term_piece
from .printer import Printer, reducer
from .symbols import Symbols


@dataclass(frozen=True)
class Rendering:
    schedule: Schedule
    kernels: tuple[Kernel, ...]
    piece: Piece  # describes the stage's value
    context: dict[str, Any]
    sorting: Sorting | None = None


def rendering(symbols: Symbols) -> Rendering | None:
    """None for a stage of another kind."""
    stage = symbols.stage
    if stage.sorts:
        return _sort(stage.statements[0], symbols)
    if stage.ordered is None:
        return None
    return (_scan if stage.order else _scatter)(stage.statements[0], stage.ordered, symbols)


def _scan(statement: ir.Statement, reduction: ir.Reduce, symbols: Symbols) -> Rendering:
    order, names = symbols.stage.order, (statement.name,)
    assert order
    term = term_piece(statement, reduction, symbols)
    flags = Printer(symbols)
    context = _with_epilogue(statement, reduction, term, symbols)
    context |= {"reverse": flags.text(order.reverse).code, "exclusive": flags.text(order.strict).code}
    return Rendering(
        "scan", (Kernel("totals", "totals", names), Kernel("scan", "main", names)), term, context
    )


def _scatter(statement: ir.Statement, reduction: ir.Reduce, symbols: Symbols) -> Rendering:
    buckets = Buckets.of(reduction)
    assert buckets
    printer, guards = _BucketPrinter(symbols), tuple(_guards(statement.value, reduction))
    term = state_piece(statement, reduction, printer, printer.bucket(reduction, buckets, guards))
    tokens = buckets.split(reduction)[1]
    sorting = Sorting(tuple(i.dim for i in tokens), tuple(i.dim for i in buckets.targets))
    kernels = (Kernel("buckets", "main", (statement.name,)),)
    return Rendering("scatter", kernels, term, _with_epilogue(statement, reduction, term, symbols), sorting)


def _guards(node: ir.Expr, reduction: ir.Reduce) -> Iterator[ir.Expr]:
    """Cheap conditions that hold wherever the node's value depends on the reduction."""
    users = [child for child in node.children if reduction in ir.walk(child)]
    if len(users) != 1:
        return
    if isinstance(node, ir.Apply) and node.op == "if":
        test, then, _ = node.args
        if not (test.reduces or test.can_fail):
            yield test if users[0] is then else ir.apply("not", test)
    yield from _guards(users[0], reduction)


class _BucketPrinter(Printer):
    def bucket(self, reduction: ir.Reduce, buckets: Buckets, guards: tuple[ir.Expr, ...]) -> str:
        """Reduces a member's share of a bucket, and gives the variable of its state."""
        batch, tokens, rest = buckets.split(reduction)
        tensor = buckets.sorted.tensor
        entries, starts = self.symbols.source(tensor), Buffer("starts", tensor)
        self.symbols.buffers[starts] = None
        targets, nest = buckets.targets, solve(rest, self.symbols.signature)
        place = (position(batch, batch), size(tokens), position(targets, targets), size(targets))
        # A result that takes no terms does not walk its bucket, which may be a long one.
        safe = not any(test.can_fail for test in nest.where)
        outer = tuple(test for test in nest.where if safe and test.free.isdisjoint(reduction.over))

        name, total, entry = reducer(reduction), self._names.fresh("bucket"), self.fresh("entry")
        self.emit(f"START({name}, {total});")
        with ExitStack() as blocks:
            blocks.enter_context(self.conditions(guards + outer))
            arguments = ", ".join(self.text(part).code for part in place)
            blocks.enter_context(
                self.block(f"FOR_BUCKET({entry}, {entries.name}, {starts.name}, {arguments})")
            )
            self._take_tokens(tokens, f"TOKEN({entry})")
            with self._loops(replace(nest, where=tuple(test for test in nest.where if test not in outer))):
                self.emit(f"ADD({name}, {total}, {self.state(reduction, name)});")
        self.emit(f"END({name}, {total});")
        return f"{total}_state"

    def _take_tokens(self, tokens: list[ir.Index], flat: str) -> None:
        for nth, index in enumerate(tokens):
            code = flat
            if inner := tokens[nth + 1 :]:
                code += f" / (uint){self.symbols.scalar(size(inner))}"
            if nth:
                code += f" % (uint){self.symbols.scalar(size([index]))}"
            self._define(index, index.name, code)
            if index.group:
                self.emit(self._unflatten(index))


def _with_epilogue(
    statement: ir.Statement, reduction: ir.Reduce, term: Piece, symbols: Symbols
) -> dict[str, Any]:
    epilogue = piece(statement, symbols, {reduction: "total"})
    return {"term": term, "epilogue": epilogue, "total_type": syntax.TYPES[reduction.type]}


def _sort(statement: ir.Statement, symbols: Symbols) -> Rendering:
    key, _, *extents = statement.value.children
    names, merges = (statement.name,), range(1, len(MERGES) + 1)
    entries, starts = Buffer("scratch", statement.name), Buffer("starts", statement.name)
    symbols.buffers |= {entries: None, starts: None}
    kernels = (
        Kernel("tiles", "main", names),
        *(Kernel(shape, shape, names) for shape in MERGES),
        Kernel("starts", "finish", names),
    )
    code = piece(replace(statement, value=key), symbols)
    targets = tuple(extent.dim for extent in extents if isinstance(extent, ir.Extent))
    sorting = Sorting(tuple(index.dim for index in symbols.stage.cols), targets)
    context = {"key": code, "sorted": entries, "starts": starts, "merges": merges}
    return Rendering("sort", kernels, code, context, sorting)
