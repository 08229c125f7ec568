"""What the template of a recurrence needs: the code of each statement for one step."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from opsmith.core.model import Recurrence
from opsmith.core.stems import stem
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import extent, size
from opsmith_codegen.ir.recurrences import carried, clock, lagged_reads
from opsmith_codegen.ir.text import unparse

from .loops import take_positions
from .patterns import StageCode
from .pieces import Piece, hole, piece_of
from .printer import Printer
from .symbols import Symbols
from .syntax import TYPES

LONGEST_LAG = 8  # that variables bridge


def stage_code(symbols: Symbols) -> StageCode:
    """Where the steps mix no elements, a work-item keeps its last states in variables."""
    loop, index = symbols.stage.statements, clock(symbols.stage.statements[0])
    now = symbols.names.fresh(stem(index.name)) + "_"
    inner = {s.name: [i for i in s.indices if i is not index and i not in symbols.indices] for s in loop}
    reads = list(lagged_reads(loop))
    held = not any(inner.values()) and all(lag <= LONGEST_LAG for _, _, lag in reads)

    variables: dict[str, list[str]] = {}  # of each statement: this step's value, and then the earlier ones
    for statement in loop if held else ():
        oldest = max((lag for _, read, lag in reads if read.tensor == statement.name), default=0)
        stems = (stem(f"{statement.name}_{f'back{lag}' if lag else 'now'}") for lag in range(oldest + 1))
        variables[statement.name] = [symbols.names.fresh(each) + "_" for each in stems]
    pieces = []
    for statement in loop:
        bound: dict[ir.Expr, str] = {index: now}
        lags = {read: lag for reader, read, lag in reads if held and reader is statement}
        value = _from_variables(statement, lags, variables, bound)
        pieces.append(
            _step(replace(statement, value=value), inner[statement.name], Printer(symbols, bound), variables)
        )

    step = loop[0].step
    context: dict[str, Any] = {
        "steps": pieces,
        "now": now,
        "count": symbols.scalar(extent(index)),
        "reverse": bool(step and step.reverse),
        "variables": [(TYPES[each.kind], variables[each.name]) for each in loop if held],
    }
    widths = tuple(unparse(size(indices)) for indices in inner.values())
    recurrence = Recurrence() if held else Recurrence(widths, tuple(sorted(carried(loop))))
    return StageCode("recurrence", pieces, [], context, recurrence=recurrence, held=tuple(variables))


def _from_variables(
    statement: ir.Statement,
    lags: Mapping[ir.Read, int],
    variables: Mapping[str, list[str]],
    bound: dict[ir.Expr, str],
) -> ir.Expr:
    """Its value, with a stand-in for each of these reads, which `bound` then names."""
    index, replaced = clock(statement), dict[ir.Expr, ir.Expr]()
    for read, lag in lags.items():
        variable = variables[read.tensor][lag]
        replaced[read] = stand_in = ir.Read(read.type, None, variable, (), (), (), None)
        bound[stand_in] = variable
        if lag:  # Before the first step the read is out of range, and touches no memory.
            is_late = ir.apply("<", ir.apply("+", index, ir.const(lag)), extent(index), type="bool")
            exists = (
                is_late
                if statement.step and statement.step.reverse
                else ir.apply(">=", index, ir.const(lag), type="bool")
            )
            replaced[read] = ir.apply("if", exists, stand_in, read.outside or read)
    return ir.substitute(statement.value, replaced)


def _step(
    statement: ir.Statement, inner: list[ir.Index], printer: Printer, variables: Mapping[str, list[str]]
) -> Piece:
    symbols, indices = printer.symbols, statement.indices
    own = ir.Read(
        statement.value.type, None, statement.name, statement.dims, indices, (True,) * len(indices), None
    )
    with nullcontext() if variables else printer.block(f"FOR_ELEMENTS({printer.text(size(inner)).code})"):
        take_positions(printer, inner, "index_t", "nth")
        code = printer.text(statement.value).code
        name = variables[statement.name][0] if variables else printer.fresh(statement.name)
        printer.emit(hole(f"{'' if variables else f'const {TYPES[statement.kind]} '}{name} = {code};"))
        for buffer in symbols.targets[statement.name]:
            printer.emit(f"WRITE({buffer.name}, {printer.offset(buffer, own)[0]}, {name});")
    return piece_of(statement, printer)
