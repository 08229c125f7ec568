"""Each statement as a piece of scalar code: a function, which the loops of every schedule call."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from opsmith.core.model import Access, Buffer, Level
from opsmith.core.signature import Kind
from opsmith_codegen import ir
from opsmith_codegen.lower.stages import rest_of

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

    def read(self, macro: str) -> str:
        """`macro` is GET for one element, GET_FIRST or GET_LAST for a row's ends, or LANE in a vector."""
        element = f"{macro}{'' if self.buffer else '_INDEX'}({self.name})"
        return f"{self.name}_OR_DEFAULT({element})" if self.default else element

    def reading(self, macro: str) -> Variable:
        """The same, but always read by this macro."""
        return Variable(self.name, self.type, self.buffer, self.default, self.read(macro))


@dataclass(frozen=True)
class Variable(Operand):
    """An operand that is always read in one way, as one that the kernel has computed is."""

    code: str

    def read(self, macro: str) -> str:
        return self.code


@dataclass(frozen=True)
class Piece:
    name: str
    type: str
    level: Level
    comment: list[str]
    operands: list[Operand]
    indexed: list[Buffer]  # that it reads at computed indices
    lines: list[str]
    stores: list[Access]
    optional: bool  # whether a call may read it without computing it
    role: str = "value"  # ends the name of its function
    total: str = ""  # the type of the reduction's result that it takes as `total`
    reducer: str = ""
    result: str = ""  # of a reduction, from `<name>_state`
    state: tuple[Kind, ...] = ()
    partials: Buffer | None = None
    centre: str = ""  # the mean whose centre its terms are taken about, or whose rest it is

    def code(self, before: str, after: str = ";") -> str:
        """The lines, with the value (for a reduction, a term's state) between `before` and `after`."""
        opening, value, closing = "\n".join(self.lines).split(_HOLE)
        return opening + before + value + after + closing

    def function(self) -> str:
        """The piece as a function. A term that its conditions leave out gives the reducer's empty state."""
        parameters = [*self._context().values(), *[f"const {self.total} total"] * bool(self.total)]
        parameters += [f"const {operand.type} {operand.name}_" for operand in self.operands]
        is_term = self.role == "term"
        body = [self.code("return ")]
        if is_term and not self.lines[-1].endswith(_HOLE):
            body.append(f"return {self.reducer}_none();")
        head = f"HELPER {f'{self.reducer}_t' if is_term else self.type} {self.name}_{self.role}"
        return "\n".join([f"{head}({', '.join(parameters) or 'void'}) {{", *body, "}"])

    def call(self, read: str, known: Collection[str] = (), total: str = "") -> str:
        """A call of its function. The operands named in `known` are in variables already."""
        arguments = ["0" if name == "lane" and read != "LANE" else name for name in self._context()]
        arguments += [total] * bool(self.total)
        arguments += [f"{each.name}_" if each.name in known else each.read(read) for each in self.operands]
        return f"{self.name}_{self.role}({', '.join(arguments)})"

    def _context(self) -> dict[str, str]:
        """What it needs of its kernel's own variables, each with its declaration."""
        code = "\n".join(line for line in self.lines if not line.lstrip().startswith("//"))
        needed = {"args": "const args_t args"} if self.indexed or "_ARG" in code else {}
        if self.centre and not self.reducer:
            parts = (f"{self.centre}_{part}" for part in ("", "centre", "excess"))
            needed |= {name: f"const acc_t {name}" for name in parts}
        needed |= {buffer.name: f"INDEXED({buffer.name})" for buffer in self.indexed}
        needed |= (
            {"lane": "const int lane"}
            if re.search(r"\b(UNFLATTEN_LANE|FIRST_LANE|LANE_SHIFT|FLOORED)", code)
            else {}
        )
        needed |= {"last_draw": "draw_t *last_draw"} if "drawn_i(last_draw," in code else {}
        return needed | ({"faulted": "int *faulted"} if "OUT_OF_RANGE(" in code else {})


def hole(value: str) -> str:
    """The line that stands for a piece's value."""
    return _HOLE + value + _HOLE


def piece(statement: ir.Statement, symbols: Symbols, bound: Mapping[ir.Expr, str] | None = None) -> Piece:
    """A statement of the stage. `bound` names parts of it that the template computes."""
    value, level = statement.value, symbols.stage.levels[statement.name]
    printer = Printer(symbols, bound)
    if not (level in ("reduction", "cross") and isinstance(value, ir.Reduce)):
        printer.emit(hole(printer.text(value).code))
        return piece_of(statement, printer)
    counted = value.op == "mean" and not value.where  # the number of terms is known beforehand
    value = replace(value, op="sum") if counted else value
    name = reducer(value)
    with printer.conditions(value.where):
        printer.emit(hole(printer.state(value, name)))
    return _reduction(statement, printer, name, value.state, counted)


def centred_piece(statement: ir.Statement, symbols: Symbols) -> Piece:
    """As `piece`, in a stage that may have centred means."""
    if mean := rest_of(statement):
        name = symbols.values[mean]
        code = f"REST_OF({name}_, {name}_centre, {name}_excess)"
        quote = next(syntax.comment(each.text) for each in symbols.stage.statements if each.name == mean)
        return replace(piece(statement, symbols, {statement.value: code}), centre=name, comment=quote)
    plain = piece(statement, symbols)
    return replace(plain, centre=plain.name) if statement.name in symbols.stage.centred else plain


def epilogue(statement: ir.Statement, reduction: ir.Reduce, symbols: Symbols) -> Piece:
    """The statement, given the result of a reduction within it."""
    return replace(piece(statement, symbols, {reduction: "total"}), total=syntax.TYPES[reduction.type])


def term_piece(statement: ir.Statement, reduction: ir.Reduce, symbols: Symbols) -> Piece:
    """The state of one term of a reduction within the statement."""
    printer, name = Printer(symbols), reducer(reduction)
    with printer.conditions(reduction.where):
        printer.emit(hole(printer.state(reduction, name)))
    return _reduction(statement, printer, name, reduction.state, divide=False)


def state_piece(statement: ir.Statement, reduction: ir.Reduce, printer: Printer) -> Piece:
    """The printer's lines, which work on a reduction within the statement and have one `hole`."""
    name = reducer(reduction)
    return replace(piece_of(statement, printer), reducer=name, state=reduction.state)


def moments(statement: ir.Statement, mean: ir.Statement, symbols: Symbols) -> Piece:
    """A reduction of squared deviations from a mean. Its code gives the term of that mean."""
    assert isinstance(statement.value, ir.Reduce)
    printer = Printer(symbols)
    printer.emit(hole(printer.text(mean.value.children[-1]).code))
    code = _reduction(statement, printer, "moments_f", ("float",) * 3, statement.value.op == "mean")
    return replace(code, role="sample", centre=symbols.values[mean.name])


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
    code = piece_of(statement, printer)
    return replace(code, role="term", reducer=name, result=result, state=state, partials=partials)


def piece_of(statement: ir.Statement, printer: Printer) -> Piece:
    """The printer's lines, which have one `hole`."""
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
        list(printer.indexed),
        printer.lines,
        symbols.stores[statement.name],
        statement.name in symbols.optional,
    )
