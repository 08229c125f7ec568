"""Where a loop's values are kept: in variables, or in memory."""

from __future__ import annotations

from opsmith.core.stems import stem
from opsmith_codegen import ir

from .. import reads
from ..printer import Printer
from ..symbols import Symbols


def variable(symbols: Symbols, name: str) -> str:
    return symbols.names.fresh(stem(name)) + "_"


def stand_in(type: ir.Type, code: str, bound: dict[ir.Expr, str]) -> ir.Expr:
    """A node that `bound` then prints as this code."""
    node = ir.Read(type, None, code, (), (), (), None)
    bound[node] = code
    return node


def store(statement: ir.Statement, value: str, printer: Printer) -> None:
    indices = statement.indices
    own = ir.Read(
        statement.value.type, None, statement.name, statement.dims, indices, (True,) * len(indices), None
    )
    for buffer in printer.symbols.targets[statement.name]:
        printer.emit(f"WRITE({buffer.name}, {reads.offset(printer, buffer, own)[0]}, {value});")
