"""Prints the loops of a reduction that runs within one element."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from opsmith_codegen import ir
from opsmith_codegen.ir.positions import size
from opsmith_codegen.lower.equations import ONE, Solution, Stepping, flat_position, solve, stepping

from .expressions import ExpressionPrinter, reducer
from .splits import Split


class Loops:
    """The loops of one reduction.

    Where the planner finds that they have few turns, they are unrolled. Unless a read can fail, every term is
    then computed, and those that do not count are dropped afterwards. With no branch between the loads,
    neighbouring elements share them.
    """

    def __init__(self, printer: ExpressionPrinter, reduction: ir.Reduce) -> None:
        self._printer, self._reduction = printer, reduction
        self._symbols = symbols = printer.symbols
        self._nest = nest = solve(reduction, symbols.signature)
        self._name = reducer(reduction)
        self._blocks = ExitStack()
        self._is_term = ""  # the variable that says whether the conditions so far hold
        self._positions = {index: flat_position(index, nest) for index in nest.looped}
        self._steppings = {index: stepping(index, nest) for index in nest.looped}
        innermost = not any(child.reduces for child in reduction.children)
        self._loop = symbols.loop(self._all_turns()) if innermost and self._open() else "0"
        self._speculates = self._loop != "0" and symbols.shares_loads and not reduction.can_fail

    def print(self, total: str) -> None:
        """Leaves the state of all the terms in `<total>_state`."""
        printer, nest, name = self._printer, self._nest, self._name
        most = self._most_terms() if self._reduction.fold.blocked else None
        add = f"ADD_ONE_OF({most}, " if most else "ADD("
        printer.emit(f"START({name}, {total});")
        with self._blocks:
            self._blocks.enter_context(
                printer.scope(window=self._window() * (self._loop != "0"), loop=self._loop)
            )
            last = None if nest.solved else next(reversed(nest.looped), None)
            target = total
            for index in nest.looped:
                if position := self._positions[index]:
                    self._once(index, position)
                elif steps := self._steppings[index]:
                    self._stepped(index, steps)
                elif index is last and most:
                    target = printer.fresh_stem("some_terms")
                    nth = self._runs(index, target, f"{add}{name}, {total}, {target}_state);")
                    add = f"ADD_TO_RUN({nth}, "
                else:
                    self._runs(index)
            for solution in nest.solved:
                self._solutions(solution)
            for test in nest.where:
                self._only_if(printer.text(test).code)
            term = printer.state(self._reduction, name)
            if self._reduction.reducer.beats and not nest.solved:
                add = "ADD_LATER("
            if self._is_term:  # Within the choice, the term would get a branch.
                each = printer.fresh("term")
                printer.emit(f"const {name}_t {each} = {term};")
                term = f"{self._is_term} ? {each} : {name}_none()"
            printer.emit(f"{add}{name}, {target}, {term});")
        printer.emit(f"END({name}, {total});")

    def _open(self) -> list[ir.Index]:
        """The looped indices that take more than one value."""
        return [index for index, position in self._positions.items() if not position]

    def _window(self) -> list[ir.Index]:
        """The indices that take each value in turn."""
        return [index for index in self._open() if not self._steppings[index]]

    def _all_turns(self) -> ir.Expr:
        turns = size(self._window())
        for steps in filter(None, map(self._steppings.get, self._open())):
            turns = _times(turns, _volume(steps.count))
        return turns

    def _most_terms(self) -> str | None:
        """A bound on their number. An equation whose factor is zero holds for a whole axis."""
        most = size(self._nest.looped)
        for solution in self._nest.solved:
            if not solution.factor.uniform:
                return None
            if solution.factor is not ONE:
                is_open = ir.apply("-", ONE, ir.apply("abs", ir.apply("sign", solution.factor)))
                each = ir.apply("max", ir.apply("*", is_open, self._symbols.extent(solution.index.dim)), ONE)
                most = _times(most, _volume(each))
        return self._printer.text(most).code

    def _enter(self, head: str) -> None:
        self._blocks.enter_context(self._printer.block(head))

    def _only_if(self, test: str, *, guards: bool = False) -> None:
        """With `guards`, the test says whether an index lies in its dim, and so whether reads may be made."""
        if not self._speculates:
            self._enter(f"if ({test})")
            return
        earlier, self._is_term = self._is_term, self._printer.fresh("is_term")
        self._printer.emit(f"const bool {self._is_term} = {f'{earlier} & ({test})' if earlier else test};")
        self._enter(f"IF_WORTH_COMPUTING({self._loop}, {self._is_term})")
        if guards:
            self._blocks.enter_context(self._printer.scope(guard=self._is_term))

    def _runs(self, index: ir.Index, run: str = "", closing: str = "") -> str:
        """Gives a term's number in its run. With `run`, each run has a state of that name, for `closing`."""
        printer, symbols = self._printer, self._symbols
        name, turns = printer.fresh(index.name), symbols.scalar(symbols.size(index.dim))
        if not (index.group or run):
            self._enter(f"FOR_TERMS_UP_TO({self._loop}, {name}, {turns})")
            printer.take_flat(index, name)
            return name
        start, nth = printer.fresh("opening"), printer.fresh("tap")
        axes = (
            f"{symbols.rank(index.group)}, {symbols.scalar(symbols.extent(index.dim))}" if index.group else ""
        )
        line = f"LAST_AXIS({axes})" if axes else turns
        self._enter(f"FOR_RUNS({self._loop}, {start}, {turns}, {line})")
        if run:
            printer.emit(f"START_RUN({self._name}, {run}, {self._loop}, {line});")
            for last in (closing, f"END_RUN({self._name}, {run}, {self._loop});"):
                self._blocks.callback(printer.emit, last)
        self._enter(f"FOR_TERMS_OF_RUN({self._loop}, {nth}, {start}, {line})")
        printer.emit(f"const long {name} = {start} + {nth};")
        coordinates = printer.fresh(f"{index.name}_axes") if axes else ""
        if axes:
            printer.emit(f"UNFLATTEN_IN_RUN({coordinates}, {start}, {nth}, {axes});")
        printer.take_flat(index, name, coordinates)
        return nth

    def _once(self, index: ir.Index, position: ir.Expr) -> None:
        printer = self._printer
        name, turns = printer.fresh(index.name), self._symbols.scalar(self._symbols.size(index.dim))
        printer.emit(f"const long {name} = {printer.text(position).code};")
        self._enter(f"if (INSIDE({name}, {turns}))")
        printer.take_flat(index, name)

    def _stepped(self, index: ir.Index, steps: Stepping) -> None:
        printer, symbols = self._printer, self._symbols
        nth, axes = printer.fresh("nth"), printer.fresh(f"{index.name}_axes")
        self._enter(f"FOR_TERMS_UP_TO({self._loop}, {nth}, {symbols.scalar(_volume(steps.count))})")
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
        self._only_if(inside, guards=True)
        printer.take_axes(index, axes)

    def _solutions(self, solution: Solution) -> None:
        """Loops over the solutions: none or one, but every position on an axis whose factor is zero."""
        printer, symbols = self._printer, self._symbols
        index, extent = solution.index, symbols.extent(solution.index.dim)
        rank = symbols.rank(index.group) if index.group else "1"
        roots = printer.fresh(f"{index.name}_axes")
        short = symbols.are_short(solution.factor, solution.target)
        in_parts = short and self._speculates
        stepped = [each for each, steps in self._steppings.items() if steps]
        parts = (
            printer.splitter(*stepped).split(solution.target) if in_parts else Split.whole(solution.target)
        )
        printer.emit(f"EQUATION({roots}, {rank});")
        with printer.each_axis(index.group) as axis:
            numbers = (solution.factor, parts.shared, parts.own, parts.multiple, extent)
            sides = ", ".join(printer.text(part, axis).code for part in numbers)
            printer.emit(f"{'SHORT_' * short}SOLVE({roots}, {axis}, {sides});")
        self._only_if(f"{roots}_found", guards=not in_parts)  # Else each read checks its own range.
        self._enter(f"FOR_SOLUTIONS({roots})")
        printer.emit(f"NEXT_SOLUTION({roots}, {rank});")
        printer.take_axes(index, roots)
        if in_parts:
            printer.roots[index] = roots
            self._blocks.callback(printer.roots.pop, index)


def _volume(lengths: ir.Expr) -> ir.Expr:
    return ir.Apply("int", None, "size", (lengths,)) if lengths.group else lengths


def _times(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    return b if a is ONE else ir.apply("*", a, b)


def take_positions(printer: ExpressionPrinter, indices: Sequence[ir.Index], type: str, flat: str) -> None:
    """Gives indices their values at a row-major position, which is of this C type."""
    for nth, index in enumerate(indices):
        code = flat
        if inner := indices[nth + 1 :]:
            code += f" / ({type}){printer.symbols.scalar(size(inner))}"
        if nth:
            code += f" % ({type}){printer.symbols.scalar(size([index]))}"
        printer.take_flat(index, printer.define(index, index.name, code).code)
