"""Prints an expression as scalar OpenCL C, for one element."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property

from opsmith.core.model import Access, Buffer
from opsmith.core.stems import stem
from opsmith_codegen import ir

from . import splits, syntax
from .symbols import Symbols
from .syntax import TYPES, Text

_LAZY = ("if", "and", "or")
_LIGHT = 200  # the operations of a conditional whose sides are both computed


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
        self._window: Sequence[ir.Index] = ()
        self.roots: dict[ir.Index, str] = {}  # the stem of each solved index that comes in parts
        self.unrolled = "true"  # whether the loops around the next line are
        self.guard = ""  # the variable that says whether the next line's value is used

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
                return self.computed_read(node)
            case ir.Reduce():
                return self.reduction(node)
        assert isinstance(node, ir.Apply)
        if node.op == "size":
            return self._volume(*node.args)
        if node.op in splits.OPERATIONS:
            return self._part_of_index(node, axis)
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
    def scope(self, *, guard: str = "", window: Sequence[ir.Index] = (), loop: str = "") -> Iterator[None]:
        """Reads in this block are made only under `guard`. `loop` tells if `window` is unrolled."""
        before = self.guard, self._window, self.unrolled, self._variables
        self.guard, self._window = guard or self.guard, window or self._window
        self.unrolled = f"{loop} == 2" if window else self.unrolled
        self._variables = self._variables.new_child()
        yield
        self.guard, self._window, self.unrolled, self._variables = before

    def splitter(self, *more: ir.Index) -> splits.Splitter:
        """`more` are indices that count as those of a window."""
        own = [index for index in self.symbols.stage.indices if index not in self._variables]
        return splits.Splitter(self.symbols.signature, [*own, *self.roots], [*self._window, *more])

    def takes(self, buffer: Buffer) -> None:
        """Notes that the code reads this buffer at computed indices."""
        self.symbols.indexed[buffer] = self.symbols.buffers[buffer] = self.indexed[buffer] = None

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
        if not (short and self.symbols.shares_loads):
            return operation(node, [self.text(arg, axis) for arg in node.args])
        if self._reads_by_lanes:
            node = self.splitter().alike_in_lanes(node)
        args = [self.text(arg, axis) for arg in node.args]
        if node.op == "min" and node.args[1].uniform and (excess := self.splitter().excess(*node.args)):
            # A limit that no position reaches leaves the compiler a plain sum, whose parts may cancel.
            test = f"{self.text(excess, axis).code} <= 0"
            return Text(
                f"{test} ? {args[0].within(syntax.OR)} : {operation(node, args).code}", syntax.CONDITIONAL
            )
        return operation(node, args)

    @cached_property
    def _reads_by_lanes(self) -> bool:
        stage = self.symbols.stage
        reads = ir.find(ir.Read, *(statement.value for statement in stage.statements))
        return not (stage.product or stage.ordered or all(map(self.symbols.is_direct, reads)))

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

    def _part_of_index(self, node: ir.Apply, axis: str) -> Text:
        index, *bound = node.args
        assert isinstance(index, ir.Index)
        if index in self.roots:
            if bound:
                return self.text(index, axis)
            return Text(f"{self.roots[index]}{node.op}[{axis if index.group else 0}]")
        macro, flat = node.op.upper(), self._flat(index)
        if not index.group:
            return syntax.call(macro, flat, *map(self.text, bound))
        axes, rank = self._axes_of(index), self.symbols.rank(index.group)
        return Text(
            f"{axes}first[{axis}]" if node.op == splits.FIRST else f"{macro}_ON({flat.code}, {axis}, {rank})"
        )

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
        """Only one side reads."""
        test, second = self.text(node.args[0], axis), node.args[1]
        sides = {"and": (second, ir.const(False)), "or": (ir.const(True), second)}.get(node.op, node.args[1:])
        is_light = not node.reduces and node.weight <= _LIGHT and not node.args[0].uniform
        if is_light and self.symbols.shares_loads and not node.group:
            return self._both_sides(test, sides)
        chosen = self.fresh("chosen")
        self.emit(f"{TYPES[node.type]} {chosen};")
        for head, side in zip((f"if ({test.code})", "else"), sides):
            with self.block(head):
                self.emit(f"{chosen} = {self.text(side, axis).code};")
        return Text(chosen)

    def _both_sides(self, test: Text, sides: Sequence[ir.Expr]) -> Text:
        """Without a branch, so that lanes can share loads. The side that is not taken reads nothing."""
        holds, values = self.fresh("holds"), []
        self.emit(f"const bool {holds} = {test.code};")
        for sign, side in zip(("", "!"), sides):
            guard = self.fresh("is_taken") if side.can_fail else ""
            if guard:
                self.emit(f"const bool {guard} = {f'{self.guard} & ' if self.guard else ''}{sign}{holds};")
            with self.scope(guard=guard):
                values.append(self.text(side))
        return Text(f"{holds} ? {values[0].within(syntax.OR)} : {values[1].code}", syntax.CONDITIONAL)

    @abstractmethod
    def computed_read(self, read: ir.Read) -> Text:
        """The value of a read whose offset the kernel works out."""

    @abstractmethod
    def reduction(self, node: ir.Reduce) -> Text:
        """The value of a reduction that runs within the element."""
