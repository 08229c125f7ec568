"""Prints the loops of a reduction that runs within one element."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from opsmith_codegen import ir
from opsmith_codegen.ir.positions import size
from opsmith_codegen.lower.equations import ONE, Nest, Solution, Stepping, flat_position, stepping

from .expressions import ExpressionPrinter


def most_terms(printer: ExpressionPrinter, nest: Nest) -> str | None:
    """A bound on their number. An equation whose factor is zero holds for a whole axis."""
    most = size(nest.looped)
    for solution in nest.solved:
        if not solution.factor.uniform:
            return None
        if solution.factor is not ONE:
            is_open = ir.apply("-", ONE, ir.apply("abs", ir.apply("sign", solution.factor)))
            each = ir.apply("max", ir.apply("*", is_open, printer.symbols.extent(solution.index.dim)), ONE)
            most = ir.apply("*", most, ir.Apply("int", None, "size", (each,)) if each.group else each)
    return printer.text(most).code


@contextmanager
def loops(printer: ExpressionPrinter, nest: Nest) -> Iterator[None]:
    """The block that runs for each term."""
    with ExitStack() as blocks:
        for index in nest.looped:
            if position := flat_position(index, nest):
                blocks.enter_context(_once(printer, index, position))
            elif steps := stepping(index, nest):
                blocks.enter_context(_stepped_loop(printer, index, steps))
            else:
                blocks.enter_context(_loop(printer, index))
        for solution in nest.solved:
            blocks.enter_context(_solutions(printer, solution))
        with printer.conditions(nest.where):
            yield


@contextmanager
def _loop(printer: ExpressionPrinter, index: ir.Index) -> Iterator[None]:
    name, turns = printer.fresh(index.name), printer.symbols.scalar(printer.symbols.size(index.dim))
    with printer.block(f"for (long {name} = 0; {name} < {turns}; {name}++)"):
        printer.take_flat(index, name)
        yield


@contextmanager
def _once(printer: ExpressionPrinter, index: ir.Index, position: ir.Expr) -> Iterator[None]:
    name, turns = printer.fresh(index.name), printer.symbols.scalar(printer.symbols.size(index.dim))
    printer.emit(f"const long {name} = {printer.text(position).code};")
    with printer.block(f"if (INSIDE({name}, {turns}))"):
        printer.take_flat(index, name)
        yield


@contextmanager
def _stepped_loop(printer: ExpressionPrinter, index: ir.Index, steps: Stepping) -> Iterator[None]:
    symbols, nth, axes = printer.symbols, printer.fresh("nth"), printer.fresh(f"{index.name}_axes")
    turns = ir.Apply("int", None, "size", (steps.count,)) if index.group else steps.count
    with printer.block(f"for (long {nth} = 0; {nth} < {symbols.scalar(turns)}; {nth}++)"):
        if index.group:
            printer.emit(
                f"UNFLATTEN({axes}, {nth}, {symbols.rank(index.group)}, {symbols.scalar(steps.count)});"
            )
        else:
            printer.emit(f"long {axes}[] = {{{nth}}};")
        inside = printer.fresh(f"{index.name}_inside")
        printer.emit(f"bool {inside} = true;")
        with printer.each_axis(index.group) as axis:
            offset, period = (printer.text(part, axis).code for part in (steps.offset, steps.period))
            printer.emit(f"{axes}[{axis}] = stepped({offset}, {period}, {axes}[{axis}]);")
            printer.emit(
                f"{inside} &= {axes}[{axis}] < {printer.text(symbols.extent(index.dim), axis).code};"
            )
        with printer.block(f"if ({inside})"):
            printer.take_axes(index, axes)
            yield


@contextmanager
def _solutions(printer: ExpressionPrinter, solution: Solution) -> Iterator[None]:
    """Loops over the solutions: none or one, but every position on an axis whose factor is zero."""
    index, extent = solution.index, printer.symbols.extent(solution.index.dim)
    rank = printer.symbols.rank(index.group) if index.group else "1"
    roots = printer.fresh(f"{index.name}_axes")
    printer.emit(f"EQUATION({roots}, {rank});")
    with printer.each_axis(index.group) as axis:
        sides = ", ".join(
            printer.text(part, axis).code for part in (solution.factor, solution.target, extent)
        )
        short = "SHORT_" * printer.symbols.are_short(solution.factor, solution.target)
        printer.emit(f"{short}SOLVE({roots}, {axis}, {sides});")
    with printer.block(f"FOR_SOLUTIONS({roots})"):
        printer.emit(f"NEXT_SOLUTION({roots}, {rank});")
        printer.take_axes(index, roots)
        yield


def take_positions(printer: ExpressionPrinter, indices: Sequence[ir.Index], type: str, flat: str) -> None:
    """Gives indices their values at a row-major position, which is of this C type."""
    for nth, index in enumerate(indices):
        code = flat
        if inner := indices[nth + 1 :]:
            code += f" / ({type}){printer.symbols.scalar(size(inner))}"
        if nth:
            code += f" % ({type}){printer.symbols.scalar(size([index]))}"
        printer.take_flat(index, printer.define(index, index.name, code).code)
