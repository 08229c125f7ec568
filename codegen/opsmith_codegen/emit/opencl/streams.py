"""A stream's pieces of code, and its description for the runtime."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from opsmith.core import model
from opsmith.core.functions import FUNCTIONS
from opsmith.core.model import Buffer
from opsmith.core.stems import stem
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import every, product
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower import prologues
from opsmith_codegen.lower.streams.bounds import Bounds, stand_in
from opsmith_codegen.lower.streams.passes import HELD, PEAK, Fold, Stream
from opsmith_codegen.lower.streams.space import Operand, dots_in, operands_of
from opsmith_codegen.lower.streams.terms import ONE, guarded

from . import reads, syntax
from .expressions import reducer
from .patterns import StageCode
from .pieces import Piece, Variable, hole, piece, piece_of
from .printer import Printer
from .symbols import Symbols

_SCALE = stand_in("scale")


@dataclass(frozen=True)
class Slope:
    """A peak's term as `factor` times a dot, under the conditions that its record has."""

    dot: str
    factor: str
    record: model.Peak


@dataclass(frozen=True)
class Helper:
    """A value that the kernel computes for the sake of some statements: its `users`."""

    name: str
    piece: Piece
    users: list[str] = field(default_factory=list)
    of_cols: bool = False
    slope: Slope | None = None  # of a peak


@dataclass(frozen=True)
class OperandCode:
    name: str
    of_cols: bool
    gather: Piece | None  # gives a line whose place is computed


@dataclass(frozen=True)
class FoldCode:
    name: str
    users: list[str]
    term: Piece | bool  # True where it is 1, and False for an extreme
    peak: str | None
    operand: str | None
    weight: Piece | None  # of a product, as the spec has it


def stage_code(stream: Stream, symbols: Symbols) -> StageCode:
    code = _Code(stream, symbols)
    values = [*code.rows, *(each for group in code.groups for each in group)]
    by_name = {each.name: each for each in values}
    ordered = [by_name[symbols.values[statement.name]] for statement in symbols.stage.statements]
    return StageCode("stream", ordered, code.functions, {"stream": code}, stream=code.description())


class _Code:
    """Its public attributes are what the template takes."""

    def __init__(self, stream: Stream, symbols: Symbols) -> None:
        self._stream, self._space, self._symbols = stream, stream.space, symbols
        self._first = stream.folds[0].consumer.statement
        self._everyone = [symbols.values[fold.consumer.statement.name] for fold in stream.folds]
        self._leaves: dict[ir.Expr, Helper] = {}
        self._peaks: dict[ir.Expr, Helper] = {}
        self._ranged: list[str] = []
        self.functions: list[Piece] = []
        self.surveyed: list[Helper] = []
        self.scales: list[Piece] = []  # what multiplies each product's sums of a row
        self._operands = {operand: self._operand(operand) for operand in stream.operands}
        self._dots = {dot: self._dot(dot) for dot in stream.dots}
        self._written: dict[ir.Expr, tuple[str, str]] = {
            dot: self._written_dot(dot, code.name) for dot, code in self._dots.items()
        }
        self.operands, self.dots = list(self._operands.values()), list(self._dots.values())

        self._shared: dict[ir.Expr, Helper] = {}
        self._share_calls()
        self.pair_values = list(self._shared.values())
        self._folds = {fold.consumer.statement.name: (fold, self._fold(fold)) for fold in stream.folds}
        self.folds, self.peaks = [code for _, code in self._folds.values()], list(self._peaks.values())
        sums = (fold.name for fold in self.folds if fold.term and not fold.operand)
        self._states = [*(peak.name for peak in self.peaks), *sums]
        self.visible, self.shown, self.verdict = self._conditions()
        self.row_values = [leaf for leaf in self._leaves.values() if not leaf.of_cols]
        self.col_values = [leaf for leaf in self._leaves.values() if leaf.of_cols]

        stage = symbols.stage
        pieces = {statement.name: self._results(statement) for statement in stage.statements}
        groups: dict[frozenset[ir.Index], list[tuple[Piece, Piece]]] = {}
        for statement in stage.statements:
            groups.setdefault(frozenset(statement.indices) - set(stage.rows), []).append(
                pieces[statement.name]
            )
        of_rows = groups.pop(frozenset(), [])
        self.rows, self.written_rows = ([pair[side] for pair in of_rows] for side in (0, 1))
        self.groups, self.written_groups = (
            [[pair[side] for pair in g] for g in groups.values()] for side in (0, 1)
        )
        symbols.buffers |= dict.fromkeys([Buffer("partials"), *[Buffer("ends")] * bool(self.surveyed)])

    def description(self) -> model.Stream:
        names = self._symbols.indices
        products = (
            model.Weighing(
                code.name, code.operand, tuple(names[i] for i in fold.consumer.width), fold.consumer.narrow
            )
            for fold, code in self._folds.values()
            if code.operand
        )
        return model.Stream(
            tuple(names[index] for index in self._space.batch),
            {names[index]: index.dim for index in self._stream.widths},
            tuple(self._lines(operand, code) for operand, code in self._operands.items()),
            tuple(self.dots),
            tuple(products),
            tuple(each.slope.record if each.slope else model.Peak(each.name) for each in self.peaks),
            len(self._states),
            len(self.col_values),
            tuple(self._ranged),
            len(self.surveyed),
        )

    def _lines(self, operand: Operand, code: OperandCode) -> model.Lines:
        inner = {index: str(number) for number, index in enumerate(operand.inner)}
        names = dict[ir.Expr, str](
            [*({} if operand.gathers else self._symbols.indices).items(), *inner.items()]
        )
        return model.Lines(
            code.name,
            self._symbols.source(operand.read.tensor),
            tuple(names.get(index, "") for index in operand.read.indices),
            {name: index.dim for index, name in inner.items()},
            code.of_cols,
        )

    def _fresh(self, name: str) -> str:
        return self._symbols.names.fresh(stem(name))

    def _function(
        self,
        name: str,
        role: str,
        value: ir.Expr,
        comment: str,
        bound: Mapping[ir.Expr, tuple[str, str]] | None = None,
        of: ir.Statement | None = None,
    ) -> Piece:
        """`bound` has the name of each node that the kernel computes, and the code that reads it there."""
        known = bound or {}
        printer = Printer(self._symbols, {node: f"{own}_" for node, (own, _) in known.items()})
        printer.emit(hole(printer.text(value).code))
        used = (node for node in ir.walk(value, enter=lambda node: node not in known) if node in known)
        variables = [
            Variable(known[node][0], syntax.TYPES[node.type], None, None, known[node][1]) for node in used
        ]
        plain = piece_of(of or self._first, printer)
        made = replace(
            plain, name=name, role=role, type=syntax.TYPES[value.type], operands=plain.operands + variables
        )
        self.functions.append(replace(made, comment=syntax.comment(comment)))
        return self.functions[-1]

    def _share_calls(self) -> None:
        """A function that the terms call twice is called once. Compilers do not merge those that branch."""
        terms = {name: fold.term for name, fold in zip(self._everyone, self._stream.folds) if fold.term}
        uses = Counter(child for node in ir.walk(*terms.values()) for child in node.children)
        calls = (each for each in ir.find(ir.Apply, *terms.values()) if each.op in FUNCTIONS)
        for node in sorted(calls, key=lambda node: node.weight):
            if uses[node] > 1 and node.type == "float" and self._space.of_pairs(node) and not node.can_fail:
                name = self._fresh(f"pair_{node.op}")
                users = [user for user, term in terms.items() if node in ir.walk(term)]
                own = self._of_pairs(name, "value", node, "Of each pair.", users, self._shared)
                self._shared[node] = Helper(name, own, users)

    def _of_pairs(
        self,
        name: str,
        role: str,
        value: ir.Expr,
        comment: str,
        users: Sequence[str],
        shared: Mapping[ir.Expr, Helper] = {},
    ) -> Piece:
        """What it takes from one row, or from one col, is computed once for that."""
        bound: dict[ir.Expr, tuple[str, str]] = {
            dot: (code.name, f"{code.name}_pairs[PAIR]")
            for dot, code in self._dots.items()
            if dot in dots_in(value)
        }
        bound |= {node: (each.name, f"{each.name}_") for node, each in shared.items()}
        for node in ir.walk(value, enter=lambda node: node not in shared and self._has_leaves(node)):
            if self._is_leaf(node):
                leaf = self._leaf(node, users)
                where = "_cols[SLOT_OF(turn)][OWN_COL(c)]" if leaf.of_cols else "_rows[r]"
                bound[node] = leaf.name, leaf.name + where
        return self._function(name, role, value, comment, bound)

    def _has_leaves(self, node: ir.Expr) -> bool:
        is_direct = isinstance(node, ir.Read) and self._symbols.is_direct(node)
        return not (is_direct or node in self._dots or self._is_leaf(node))

    def _is_leaf(self, node: ir.Expr) -> bool:
        if node.uniform or node.group or node.can_fail or node.reduces:
            return False
        return self._space.of_rows(node) or (self._space.of_cols(node) and bool(ir.find(ir.Read, node)))

    def _leaf(self, node: ir.Expr, users: Sequence[str]) -> Helper:
        if node not in self._leaves:
            of_cols = not self._space.of_rows(node)
            side = "col" if of_cols else "row"
            name = self._fresh(f"{side}_value")
            self._leaves[node] = Helper(
                name, self._function(name, "value", node, f"Of each {side}."), [], of_cols
            )
        _add(self._leaves[node].users, users)
        return self._leaves[node]

    def _operand(self, operand: Operand) -> OperandCode:
        read, name = operand.read, self._fresh(f"{operand.read.tensor}_lines")
        of_cols = not read.free.isdisjoint(self._space.cols)
        if not operand.gathers:
            return OperandCode(name, of_cols, None)
        printer = Printer(self._symbols)
        start = read.rebuilt(
            tuple(ir.const(0) if index in operand.inner else index for index in read.indices)
        )
        assert isinstance(start, ir.Read)
        printer.emit(
            hole(
                "(line_t){{{}, {}}}".format(*reads.offset(printer, self._symbols.source(read.tensor), start))
            )
        )
        comment = syntax.comment(f"Where a line of {read.tensor} lies.")
        plain = piece_of(self._first, printer)
        self.functions.append(replace(plain, name=name, role="gathered", type="line_t", comment=comment))
        return OperandCode(name, of_cols, self.functions[-1])

    def _dot(self, dot: ir.Reduce) -> model.Dot:
        of_rows, of_cols = (self._operands[operand].name for operand in operands_of(dot, self._space.cols))
        readers = (fold.consumer for fold in self._stream.folds if dot in dots_in(fold.consumer.reduction))
        return model.Dot(self._fresh("dot"), of_rows, of_cols, tuple(each.statement.name for each in readers))

    def _written_dot(self, dot: ir.Reduce, name: str) -> tuple[str, str]:
        """For a row that is computed again: one pair's dot, where that is visible."""
        sources = " and ".join(dict.fromkeys(read.tensor for read in ir.find(ir.Read, dot.term)))
        own = self._function(name, "sum", guarded(self._stream.visible, [dot]), f"One dot of {sources}.")
        return name, own.call("GET")

    def _peak(self, term: ir.Expr) -> Helper:
        name, symbols, slope = self._fresh("peak"), self._symbols, None
        users = [
            symbols.values[each.consumer.statement.name] for each in self._stream.folds if each.peak is term
        ]
        exponent = self._of_pairs(
            name, "exponent", term, f"The term whose running maximum serves {', '.join(users)}.", users
        )
        for dot in dots_in(term)[:1]:
            split = prologues.split(term, dot, symbols.signature)
            if split.bare is not prologues.FALSE:
                record = model.Peak(name, unparse(split.bare), unparse(split.factor))
                slope = Slope(self._dots[dot].name, symbols.scalar(split.factor), record)
        self._peaks[term] = Helper(name, exponent, users, slope=slope)
        return self._peaks[term]

    def _fold(self, fold: Fold) -> FoldCode:
        consumer = fold.consumer
        name, weight = self._symbols.values[consumer.statement.name], None
        peak = (self._peaks.get(fold.peak) or self._peak(fold.peak)).name if fold.peak else None
        term: Piece | bool = fold.term is ONE
        if fold.term and not term:
            comment = (
                f"The term of {consumer.statement.name}"
                + ", but for its peak's exponential" * bool(peak)
                + "."
            )
            term = self._of_pairs(name, "factor", fold.term, comment, [name], self._shared)
        if consumer.operand:
            written = guarded(consumer.reduction.where, [consumer.weight])
            weight = self._function(name, "weight", written, consumer.statement.text, self._written)
        operand = self._operands[consumer.operand].name if consumer.operand else None
        return FoldCode(name, [name], term, peak, operand, weight)

    def _conditions(self) -> tuple[Piece | None, Piece | None, Piece | None]:
        """Whether a pair is visible, whether any row may see a col, and the verdict on a tile."""
        tests = self._stream.visible
        if not tests:
            return None, None, None
        comment = "Whether a pair has any terms."
        visible = self._of_pairs(self._fresh("pair"), "visible", every(tests), comment, self._everyone)
        of_cols = [test for test in tests if self._space.of_cols(test)]
        comment = "Whether any row may see a col."
        shown = self._function(self._fresh("line"), "visible", every(of_cols), comment) if of_cols else None

        bounds = Bounds(self._space, self._symbols.signature)
        sure, possible = bounds.of_all(tests)
        bound: dict[ir.Expr, tuple[str, str]] = {}
        for tensor, node in bounds.absent.items():
            bound[node] = self._fresh("absent"), f"!{self._symbols.source(tensor).name}_GIVEN"
        for leaf, ends in bounds.leaves.items():
            names = self._fresh("least"), self._fresh("greatest")
            bound |= zip(ends, zip(names, self._ends(leaf)))
        verdict = ir.apply("if", sure, ir.const(2), ir.apply("int", possible, type="int"))
        comment = "Whether none, some or all of a tile's pairs may be visible."
        return visible, shown, self._function(self._fresh("tile"), "visible", verdict, comment, bound)

    def _ends(self, leaf: ir.Expr) -> tuple[str, str]:
        if isinstance(leaf, ir.Index):
            self._ranged.append(name := self._symbols.position(leaf).name)
            return f"LEAST({name})", f"GREATEST({name})"
        name, number, of_cols = self._fresh("surveyed"), len(self.surveyed), not self._space.of_rows(leaf)
        comment = f"A value of each {'col' if of_cols else 'row'} that decides what is hidden."
        self.surveyed.append(Helper(name, self._function(name, "value", leaf, comment), [], of_cols))
        macro = "END_IN_COLS" if of_cols else "END_IN_ROWS"
        return f"{macro}({number}, 0)", f"{macro}({number}, 1)"

    def _results(self, statement: ir.Statement) -> tuple[Piece, Piece]:
        """The statement from what the kernel holds, and as it is computed again."""
        if statement.name not in self._folds:
            self.functions.append(own := piece(statement, self._symbols))
            return own, own
        fold, code = self._folds[statement.name]
        held = f"{code.name}_sums[nth + lane]" if code.operand else self._state(code.name)
        bound: dict[ir.Expr, tuple[str, str]] = {HELD: (self._fresh("held"), held)}
        bound |= {PEAK: (code.peak, self._state(code.peak))} if code.peak else {}
        if code.operand:
            scale = self._function(code.name, "scale", fold.result, statement.text, bound, statement)
            self.scales.append(scale)
            bound[_SCALE] = self._fresh("scale"), f"{code.name}_scaling"
            result = self._function(
                code.name, "value", ir.apply("*", HELD, _SCALE), statement.text, bound, statement
            )
            scaled = product([HELD, *fold.consumer.outer])
            return result, self._function(code.name, "scaled", scaled, statement.text, bound, statement)
        value = ir.apply("*", HELD, fold.result) if fold.term else fold.result
        result = self._function(code.name, "value", value, statement.text, bound, statement)
        total = fold.consumer.reduction
        term = guarded(total.where, [total.term], ir.const(float(total.fold.empty)))
        written = self._function(code.name, "written", term, statement.text, self._written, statement)
        return result, replace(written, reducer=reducer(total), result=f"{code.name}_state")

    def _state(self, name: str) -> str:
        return f"states[{self._states.index(name)}]" if name in self._states else ""


def _add(known: list[str], names: Iterable[str]) -> None:
    known += [name for name in names if name not in known]
