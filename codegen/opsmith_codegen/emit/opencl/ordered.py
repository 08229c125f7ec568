"""What the templates of the scan, sort and scatter schedules need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from opsmith.core.model import MERGES, Buffer, Sorting, Update
from opsmith.core.signature import Kind
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import position, size
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower.scatters import Buckets

from .expressions import reducer
from .loops import Loops, take_positions
from .patterns import StageCode
from .pieces import Piece, epilogue, hole, piece, state_piece, term_piece
from .printer import Printer
from .symbols import Symbols


def stage_code(symbols: Symbols) -> StageCode | None:
    """None for a stage of another kind."""
    stage = symbols.stage
    if stage.sorts:
        return _sort(stage.statements[0], symbols)
    if stage.ordered is None:
        return None
    return (_scan if stage.order else _scatter)(stage.statements[0], stage.ordered, symbols)


def _scan(statement: ir.Statement, reduction: ir.Reduce, symbols: Symbols) -> StageCode:
    order = symbols.stage.order
    assert order
    term = term_piece(statement, reduction, symbols)
    flags = Printer(symbols)
    last = epilogue(statement, reduction, symbols)
    context = {"reverse": flags.text(order.reverse).code, "exclusive": flags.text(order.strict).code}
    prefix = _with_stem(term, "prefix", symbols)
    return StageCode("scan", [term], [prefix, last], {"term": prefix, "epilogue": last, **context})


def _with_stem(term: Piece, word: str, symbols: Symbols) -> Piece:
    """Macros pass this stem on, and so would expand one that a driver defines, as PoCL does `max`."""
    return replace(term, name=symbols.names.fresh(f"{term.name}_{word}"))


def _scatter(statement: ir.Statement, reduction: ir.Reduce, symbols: Symbols) -> StageCode:
    buckets = Buckets.of(reduction)
    assert buckets
    batch, tokens, rest = buckets.split(reduction)
    # A result that takes no terms does not walk its bucket, which may be a long one.
    safe = not any(test.can_fail for test in rest.where)
    outer = tuple(test for test in rest.where if safe and test.free.isdisjoint(reduction.over))
    rest = replace(rest, where=tuple(test for test in rest.where if test not in outer))

    starts, targets = Buffer("starts", buckets.sorted.tensor), buckets.targets
    symbols.buffers[starts] = None
    printer = Printer(symbols)
    with printer.conditions((*_guards(statement.value, reduction), *outer)):
        place = (position(batch, batch), size(tokens), position(targets, targets), size(targets))
        printer.emit(hole(", ".join([starts.name, *(printer.text(part).code for part in place)])))
    bucket = state_piece(statement, reduction, printer)

    printer = Printer(symbols)
    take_positions(printer, tokens, "uint", f"TOKEN({symbols.source(buckets.sorted.tensor).name})")
    _print_token(printer, reduction, rest)
    term = state_piece(statement, reduction, printer)

    last = epilogue(statement, reduction, symbols)
    context: dict[str, Any] = {
        "bucket": bucket,
        "term": _with_stem(term, "bucket", symbols),
        "epilogue": last,
    }
    sorting = Sorting(tuple(index.dim for index in tokens), tuple(index.dim for index in targets))
    update = None
    if base := symbols.stage.base:
        update = Update(base.tensor, *(tuple(symbols.indices[i] for i in own) for own in (batch, targets)))
        context["base"] = next(each for each in last.operands if each.name == symbols.read(base).name)
        context["sorted"] = symbols.source(buckets.sorted.tensor)
    return StageCode("scatter", [term], [last], context, sorting=sorting, update=update)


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


def _print_token(printer: Printer, reduction: ir.Reduce, rest: ir.Reduce) -> None:
    """The state of one token's terms. `rest` has the loops and conditions that remain for it."""
    name = reducer(reduction)
    if not rest.over:
        with printer.conditions(rest.where):
            printer.emit(hole(printer.state(reduction, name)))
        return
    total = printer.fresh_stem("token_terms")
    Loops(printer, rest).print(total)
    printer.emit(hole(f"{total}_state"))


def _sort(statement: ir.Statement, symbols: Symbols) -> StageCode:
    key, _, *extents = statement.value.children
    entries, starts = Buffer("scratch", statement.name), Buffer("starts", statement.name) if extents else None
    symbols.buffers |= dict.fromkeys(filter(None, (entries, starts)))
    code = replace(piece(replace(statement, value=key), symbols), role="key", type="long")
    targets = tuple(extent.dim for extent in extents if isinstance(extent, ir.Extent))
    sorting = Sorting(tuple(index.dim for index in symbols.stage.cols), targets)
    context: dict[str, Any] = {"key": code, "sorted": entries, "starts": starts, "merges": MERGES}
    if not extents:
        sorting = replace(sorting, by=cast(Kind, key.children[0].type))
    if symbols.stage.few:
        first, count = symbols.stage.few
        sorting = replace(sorting, few=unparse(count))
        context["first"] = Printer(symbols).text(first).code
    return StageCode("sort", [code], [code], context, sorting=sorting)
