"""Prints an expression as scalar OpenCL C, for one element."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from opsmith.core.model import Access, Buffer
from opsmith.core.stems import stem
from opsmith_codegen import ir

from . import syntax
from .symbols import Symbols
from .syntax import TYPES, Text

_LAZY = ("if", "and", "or")


def reducer(reduction: ir.Reduce) -> str:
    """The name of the reduction's state and functions in `reducers.h`."""
    return reduction.reducer.symbol(reduction.term_kind)


def certain_reductions(node: ir.Expr) -> list[ir.Reduce]:
    """The reductions that are evaluated whichever way the conditions fall."""
    if isinstance(node, ir.Reduce) or not node.reduces:
        return [node] if isinstance(node, ir.Reduce) else []
    first, *rest = map(certain_reductions, node.children)
    if isinstance(node, ir.Apply) and node.op in _LAZY:
        return first + [found for found in rest[0] if node.op == "if" and found in rest[1]]
    return first + [found for each in rest for found in each]


class ExpressionPrinter(ABC):
    """Collects the lines that an expression needs before it, and the accesses that it reads."""

    def __init__(self, symbols: Symbols, bound: Mapping[ir.Expr, str] | None = None) -> None:
        self.symbols = symbols
        self.accesses: dict[Access, ir.Type] = {}
        self.indexed: dict[Buffer, None] = {}
        self._names = ir.Names(symbols.names.taken)
        self._head: list[str] = []
        self._body: list[str] = []
        self._depth = 0
        self._variables: ChainMap[ir.Expr, str] = ChainMap(dict(bound or {}))
        self._coordinates: dict[ir.Index, str] = {}  # the array of each group index
        self._speculation = ""

    @property
    def lines(self) -> list[str]:
        return self._head + self._body

    def emit(self, line: str) -> None:
        self._body.append("    " * self._depth + line)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        if head == "else":
            self._body[-1] += " else {"
        else:
            self.emit(head + " {")
        self._depth += 1
        self._variables = self._variables.new_child()
        yield
        self._variables = self._variables.parents
        self._depth -= 1
        self.emit("}")

    def fresh_stem(self, name: str) -> str:
        return self._names.fresh(stem(name))

    def fresh(self, name: str) -> str:
        """A variable."""
        return self.fresh_stem(name) + "_"

    def text(self, node: ir.Expr, axis: str = "") -> Text:
        """The value, on the axis that the variable `axis` holds if it is a group."""
        if isinstance(node, ir.Index) and node.group:
            return Text(f"{self._axes_of(node)}[{axis}]")
        if node in self._variables:
            return Text(self._variables[node])
        match node:
            case ir.Const():
                return self.symbols.constant(node)
            case ir.Inlined():
                return self._inlined(node)
            case _ if node.uniform:
                return Text(self.symbols.scalar(node) + (f"({axis})" if node.group else ""))
            case ir.Index():
                return self._flat(node)
            case ir.Read() if self.symbols.is_direct(node):
                return self._expect(self.symbols.read(node), node.type)
            case ir.Read():
                return self._computed_read(node)
            case ir.Reduce():
                return self.reduction(node)
        assert isinstance(node, ir.Apply)
        if node.op == "size":
            return self._volume(*node.args)
        if node.op == "flat":
            return self._position(*node.args)
        if node.op in ir.COMPARISONS and any(arg.group for arg in node.args):
            return self._on_every_axis(node)
        if node.op in _LAZY and any(map(self._must_wait, node.args[1:])):
            for reduction in certain_reductions(node):
                self.text(reduction)
            if any(map(self._must_wait, node.args[1:])):
                return self._branches(node, axis)
        return self._operation(node, axis)

    @contextmanager
    def conditions(self, tests: tuple[ir.Expr, ...]) -> Iterator[None]:
        with ExitStack() as blocks:
            for test in tests:
                blocks.enter_context(self.block(f"if ({self.text(test).code})"))
            yield

    @contextmanager
    def speculating(self, loop: str) -> Iterator[None]:
        """If the loop with this macro has few turns, padded reads in this block take no branch."""
        self._speculation = loop
        yield
        self._speculation = ""

    def state(self, reduction: ir.Reduce, name: str) -> str:
        """The partial result of one term."""
        args = [self.text(reduction.term)]
        if reduction.reducer.beats:
            (index,) = reduction.over
            args.append(self._position(index, self.symbols.extent(index.dim)))
        return syntax.call(f"{name}_of", *args).code

    def take_flat(self, index: ir.Index, variable: str, coordinates: str = "") -> None:
        """Gives an index the row-major position that a variable holds, until the block ends."""
        self._variables[index] = variable
        if coordinates:
            self._coordinates[index] = coordinates
        elif index.group:
            self.emit(self._unflatten(index))

    def take_axes(self, index: ir.Index, array: str) -> None:
        """As `take_flat`, with an array of coordinates."""
        if index.group:
            self._coordinates[index] = array
        else:
            self._variables[index] = f"{array}[0]"

    def _operation(self, node: ir.Apply, axis: str) -> Text:
        short = node.op in syntax.SHORTENED and self.symbols.are_short(*node.args)
        operation = syntax.short_operation if short else syntax.operation
        return operation(node, [self.text(arg, axis) for arg in node.args])

    def _must_wait(self, node: ir.Expr) -> bool:
        """Whether evaluating it ahead of its condition could fail, or would cost a loop."""
        if node in self._variables or not (node.can_fail or node.reduces):
            return False
        return isinstance(node, ir.Read | ir.Reduce) or any(map(self._must_wait, node.children))

    def _expect(self, access: Access, type: ir.Type) -> Text:
        self.accesses[access] = type
        return Text(f"{access.name}_")

    def define(self, node: ir.Expr, name: str, code: str) -> Text:
        self._variables[node] = self.fresh(name)
        self.emit(f"const {TYPES[node.type]} {self._variables[node]} = {code};")
        return Text(self._variables[node])

    def _inlined(self, node: ir.Inlined) -> Text:
        code = self.text(node.value).code
        for line in syntax.comment(node.text):
            self.emit(line)
        return self.define(node, node.name, code)

    def _flat(self, index: ir.Index) -> Text:
        if index in self._variables:
            return Text(self._variables[index])
        return self._expect(self.symbols.position(index), "int")

    def _unflatten(self, index: ir.Index) -> str:
        self._coordinates[index] = self.fresh(f"{index.name}_axes")
        rank, lengths = (
            self.symbols.rank(index.group or ""),
            self.symbols.scalar(self.symbols.extent(index.dim)),
        )
        arguments = f"{self._coordinates[index]}, {self._flat(index).code}, {rank}, {lengths}"
        return f"UNFLATTEN{'' if index in self._variables else '_LANE'}({arguments});"

    def _axes_of(self, index: ir.Index) -> str:
        if index not in self._coordinates:
            self._head.append(self._unflatten(index))
        return self._coordinates[index]

    @contextmanager
    def each_axis(self, group: str | None) -> Iterator[str]:
        if not group:
            yield "0"
            return
        axis = self.fresh("axis")
        with self.block(f"FOR_AXES({axis}, {self.symbols.rank(group)})"):
            yield axis

    def _position(self, value: ir.Expr, extent: ir.Expr) -> Text:
        if not extent.group:
            return self.text(value)
        has_flat = value in self._variables or value in self.symbols.indices
        if isinstance(value, ir.Index) and has_flat and self.symbols.extent(value.dim) is extent:
            return self._flat(value)
        flat = self.fresh("flat")
        self.emit(f"long {flat} = 0;")
        with self.each_axis(extent.group) as axis:
            coordinate = self.text(value, axis).within(syntax.PRODUCT)
            self.emit(f"{flat} = {flat} * {self.text(extent, axis).code} + {coordinate};")
        return Text(flat)

    def _volume(self, lengths: ir.Expr) -> Text:
        volume = self.fresh("size")
        self.emit(f"long {volume} = 1;")
        with self.each_axis(lengths.group) as axis:
            self.emit(f"{volume} *= {self.text(lengths, axis).code};")
        return Text(volume)

    def _on_every_axis(self, node: ir.Apply) -> Text:
        test = ir.Apply("bool", None, "==" if node.op == "!=" else node.op, node.args)
        holds = self.fresh("holds")
        self.emit(f"bool {holds} = true;")
        with self.each_axis(next(arg.group for arg in node.args if arg.group)) as axis:
            self.emit(f"{holds} &= {self._operation(test, axis).code};")
        return Text(f"!{holds}", syntax.PREFIX) if node.op == "!=" else Text(holds)

    def _branches(self, node: ir.Apply, axis: str) -> Text:
        """Evaluates one side only."""
        test, second = self.text(node.args[0], axis), node.args[1]
        sides = {"and": (second, ir.const(False)), "or": (ir.const(True), second)}.get(node.op, node.args[1:])
        chosen = self.fresh("chosen")
        self.emit(f"{TYPES[node.type]} {chosen};")
        for head, side in zip((f"if ({test.code})", "else"), sides):
            with self.block(head):
                self.emit(f"{chosen} = {self.text(side, axis).code};")
        return Text(chosen)

    def offset(self, buffer: Buffer, read: ir.Read) -> tuple[str, str]:
        """The variables that hold an element's offset, and whether it is in range if that is in doubt."""
        symbols = self.symbols
        symbols.indexed[buffer] = symbols.buffers[buffer] = self.indexed[buffer] = None
        at, inside = self.fresh(f"{read.tensor}_at"), self.fresh(f"{read.tensor}_inside")
        self.emit(f"index_t {at} = {buffer.name}_BASE;")
        if not read.plain:
            self.emit(f"bool {inside} = true;")
        for slot, (index, dim, bare) in enumerate(zip(read.indices, read.dims, read.inside)):
            extent = symbols.extent(dim)
            with self.each_axis(extent.group) as axis:
                coordinate = self.text(index, axis).code
                if not bare:
                    name = self.fresh(dim.lower())
                    self.emit(f"const long {name} = {coordinate};")
                    test = "SHORT_INSIDE" if symbols.are_short(index) else "INSIDE"
                    self.emit(f"{inside} &= {test}({name}, {self.text(extent, axis).code});")
                    coordinate = name
                self.emit(f"{at} += (index_t){coordinate} * {buffer.name}_STEP{slot}({axis});")
        return at, inside

    def _computed_read(self, read: ir.Read) -> Text:
        symbols = self.symbols
        buffer = symbols.source(read.tensor)
        at, inside = self.offset(buffer, read)
        value = Text(f"READ({buffer.name}, {at})")
        if self._speculation and not read.plain:
            value = Text(f"READ_AHEAD({self._speculation}, {inside}, {buffer.name}, {at})")
        if default := symbols.default(read.tensor):
            value = Text(
                f"{buffer.name}_GIVEN ? {value.code} : {self.text(default).code}", syntax.CONDITIONAL
            )
        if read.plain:
            return self.define(read, read.tensor, value.code)
        if self._speculation:
            loaded = self.fresh(f"{read.tensor}_read")
            self.emit(f"const {TYPES[read.type]} {loaded} = {value.code};")
            value = Text(loaded)
        outside = (
            self.text(read.outside).code if read.outside else f"OUT_OF_RANGE({symbols.fault_code(buffer)})"
        )
        return self.define(read, read.tensor, f"{inside} ? {value.within(syntax.OR)} : {outside}")

    @abstractmethod
    def reduction(self, node: ir.Reduce) -> Text:
        """The value of a reduction that runs within the element."""
