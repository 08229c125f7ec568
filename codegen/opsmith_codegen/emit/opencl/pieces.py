"""Each statement as a piece of scalar code, which a template places in its loops."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

from opsmith.core.model import Access, Buffer, Kind, Level
from opsmith_codegen import ir

from . import syntax
from .expressions import reducer
from .printer import Printer
from .symbols import Symbols

_HOLE = "\0"


@dataclass(frozen=True)
class Operand:
    """A value that a piece expects in the variable `<name>_`."""

    name: str
    type: str
    buffer: Buffer | None  # None for an index
    default: str | None


@dataclass(frozen=True)
class Piece:
    name: str
    type: str
    level: Level
    comment: list[str]
    operands: list[Operand]
    lines: list[str]
    stores: list[Access]
    optional: bool  # whether a call may read it without computing it
    reducer: str = ""
    result: str = ""  # of a reduction, from `<name>_state`
    state: tuple[Kind, ...] = ()
    partials: Buffer | None = None

    def code(self, before: str, after: str = ";") -> str:
        """The lines, with the value (for a reduction, a term's state) between `before` and `after`."""
        opening, value, closing = "\n".join(self.lines).split(_HOLE)
        return opening + before + value + after + closing


def hole(value: str) -> str:
    """The line that stands for a piece's value."""
    return _HOLE + value + _HOLE


def piece(statement: ir.Statement, symbols: Symbols, bound: Mapping[ir.Expr, str] | None = None) -> Piece:
    """A statement of the stage. `bound` names parts of it that the template computes."""
    value, level = statement.value, symbols.stage.levels[statement.name]
    printer = Printer(symbols, bound)
    if not (level in ("reduction", "cross") and isinstance(value, ir.Reduce)):
        printer.emit(hole(printer.text(value).code))
        return _piece(statement, printer)
    counted = value.op == "mean" and not value.where  # the number of terms is known beforehand
    value = replace(value, op="sum") if counted else value
    name = reducer(value)
    with printer.conditions(value.where):
        printer.emit(hole(printer.state(value, name)))
    return _reduction(statement, printer, name, value.state, counted)


def term_piece(statement: ir.Statement, reduction: ir.Reduce, symbols: Symbols) -> Piece:
    """The state of one term of a reduction within the statement."""
    printer, name = Printer(symbols), reducer(reduction)
    with printer.conditions(reduction.where):
        printer.emit(hole(printer.state(reduction, name)))
    return _reduction(statement, printer, name, reduction.state, divide=False)


def state_piece(statement: ir.Statement, reduction: ir.Reduce, printer: Printer) -> Piece:
    """The printer's lines, which work on a reduction within the statement and have one `hole`."""
    name = reducer(reduction)
    return replace(_piece(statement, printer), reducer=name, state=reduction.state)


def moments(statement: ir.Statement, term: ir.Expr, symbols: Symbols) -> Piece:
    """A reduction of squared deviations from the mean of `term`. Its code gives the term itself."""
    assert isinstance(statement.value, ir.Reduce)
    printer = Printer(symbols)
    printer.emit(hole(printer.text(term).code))
    return _reduction(statement, printer, "moments_f", ("float",) * 3, statement.value.op == "mean")


def _reduction(
    statement: ir.Statement, printer: Printer, name: str, state: tuple[Kind, ...], divide: bool
) -> Piece:
    symbols = printer.symbols
    result = f"{name}_result({symbols.values[statement.name]}_state)"
    if divide:
        assert isinstance(statement.value, ir.Reduce)
        sizes = (symbols.size(index.dim) for index in statement.value.over)
        terms = ir.apply("float", reduce(lambda a, b: ir.apply("*", a, b), sizes), type="float")
        result += f" / {symbols.scalar(terms)}"
    partials = Buffer("partials", statement.name)
    symbols.buffers[partials] = None
    return replace(_piece(statement, printer), reducer=name, result=result, state=state, partials=partials)


def _piece(statement: ir.Statement, printer: Printer) -> Piece:
    symbols = printer.symbols
    operands = []
    for access, type in printer.accesses.items():
        default = symbols.default(access.buffer.tensor) if access.buffer else None
        absent = symbols.constant(default).code if default else None
        operands.append(Operand(access.name, syntax.TYPES[type], access.buffer, absent))
    return Piece(
        symbols.values[statement.name],
        syntax.TYPES[statement.kind],
        symbols.stage.levels[statement.name],
        syntax.comment(statement.text),
        operands,
        printer.lines,
        symbols.stores[statement.name],
        statement.name in symbols.optional,
    )
