"""Prints a read at computed indices: its offset, its checks and its load."""

from __future__ import annotations

from opsmith.core.model import Buffer
from opsmith_codegen import ir

from .expressions import ExpressionPrinter
from .splits import Split
from .syntax import TYPES, Text


def offset(printer: ExpressionPrinter, buffer: Buffer, read: ir.Read) -> tuple[str, str]:
    """The variables that hold an element's offset, and whether it is in range if that is in doubt."""
    symbols = printer.symbols
    printer.takes(buffer)
    at, inside = printer.fresh(f"{read.tensor}_at"), printer.fresh(f"{read.tensor}_inside")
    printer.emit(f"index_t {at} = {buffer.name}_BASE;")
    if not read.plain:
        printer.emit(f"bool {inside} = true;")
    for slot, (index, dim, bare) in enumerate(zip(read.indices, read.dims, read.inside)):
        extent = symbols.extent(dim)
        with printer.each_axis(extent.group) as axis:
            coordinate = printer.text(index, axis).code
            if not bare:
                name = printer.fresh(dim.lower())
                printer.emit(f"const long {name} = {coordinate};")
                test = "SHORT_INSIDE" if symbols.are_short(index) else "INSIDE"
                printer.emit(f"{inside} &= {test}({name}, {printer.text(extent, axis).code});")
                coordinate = name
            printer.emit(f"{at} += (index_t){coordinate} * {buffer.name}_STEP{slot}({axis});")
    return at, inside


def element(printer: ExpressionPrinter, read: ir.Read) -> Text:
    symbols = printer.symbols
    buffer, default = symbols.source(read.tensor), symbols.default(read.tensor)
    if symbols.shares_loads:
        place = _located(printer, buffer, read)
        value, inside = f"READ_PLACE({place}, {buffer.name}, {printer.guard or 'true'})", f"{place}inside"
    else:
        at, inside = offset(printer, buffer, read)
        value = f"READ({buffer.name}, {at})"
    if default:
        value = f"({buffer.name}_GIVEN ? {value} : {printer.text(default).code})"
    has_zeros = read.outside is not None and repr(read.outside.value) in ("0", "0.0") and not default
    if read.plain or (symbols.shares_loads and has_zeros):
        return printer.define(read, read.tensor, value)
    if symbols.shares_loads:  # Under the choice below, the load would get a branch.
        loaded = printer.fresh(f"{read.tensor}_read")
        printer.emit(f"const {TYPES[read.type]} {loaded} = {value};")
        value = loaded
    if read.outside:
        return printer.define(read, read.tensor, f"{inside} ? {value} : {printer.text(read.outside).code}")
    harmless = f"({inside} | !{printer.guard})" if printer.guard else inside
    fault = f"OUT_OF_RANGE({symbols.fault_code(buffer)})"
    return printer.define(read, read.tensor, f"{harmless} ? {value} : {fault}")


def _located(printer: ExpressionPrinter, buffer: Buffer, read: ir.Read) -> str:
    """The stem of the variables that `places.h` keeps for the element."""
    symbols, splitter = printer.symbols, printer.splitter()
    printer.takes(buffer)
    place = printer.fresh(f"{read.tensor}_place")
    printer.emit(f"LOCATE({place}, {buffer.name}, {printer.unrolled});")
    for slot, (index, dim, bare) in enumerate(zip(read.indices, read.dims, read.inside)):
        extent = symbols.extent(dim)
        # The parts of a long index could overflow where it does not.
        is_short = bare or symbols.are_short(index)
        parts = splitter.split(index) if is_short else Split.whole(index)
        with printer.each_axis(extent.group) as axis:
            numbers = (printer.text(part, axis).code for part in (parts.shared, parts.own, parts.multiple))
            arguments = ", ".join([place, f"{buffer.name}_STEP{slot}({axis})", *numbers])
            if bare and index not in printer.roots:
                printer.emit(f"MOVE({arguments});")
            else:
                test = "SHORT_INSIDE" if is_short else "INSIDE"
                printer.emit(f"MOVE_WITHIN({arguments}, {test}, {printer.text(extent, axis).code});")
    return place
