"""Makes a contraction of any sum whose term splits into a left and a right part.

A part that is no light function of one read gets a statement, and so is computed once beforehand. A
condition joins the part that has its indices, as a zero.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import every, product
from opsmith_codegen.ir.positions import size
from opsmith_codegen.ir.products import guarded, is_product, widest

from . import contraction
from .equations import Factored, solve
from .exactness import exact_sources
from .separate import in_statement_order, ordered, own_statement
from .sharing import Form, form_of
from .windows import Windows

_ZERO = ir.const(0.0)


@dataclass(frozen=True)
class _Side:
    factors: tuple[ir.Expr, ...]
    tests: tuple[ir.Expr, ...]


@dataclass(frozen=True)
class _Part:
    """A side that is computed beforehand."""

    value: ir.Expr
    indices: tuple[ir.Index, ...]
    read: Callable[[ir.Read], ir.Read] = lambda read: read  # from a read by those indices to the term's
    repeats: bool = False  # whether it holds an element once for each window that has it


@dataclass
class Factoring:
    signature: Signature
    names: ir.Names
    _stored: dict[ir.Expr, tuple[ir.Statement, Form]] = field(default_factory=dict)

    def factored(self, statement: ir.Statement) -> list[ir.Statement]:
        """The statements of its parts, and then the statement. Only one that is just a sum changes."""
        total, signature = statement.value, self.signature
        if not (isinstance(total, ir.Reduce) and is_product(total)):
            return [statement]
        if contraction.match(statement, signature) or ordered(statement, signature):
            return [statement]
        splits = _Splits(statement, total, signature)
        best = min(splits.legal(), key=splits.cost, default=None)
        if best is None:
            return [statement]
        before: list[ir.Statement] = []
        left, right = (
            side.read(self._read(side, f"{statement.name}_{role}", statement, before))
            if isinstance(side, _Part)
            else side
            for role, side in zip(("left", "right"), best)
        )
        return [*before, splits.statement(left, right)]

    def _read(self, part: _Part, stem: str, source: ir.Statement, before: list[ir.Statement]) -> ir.Read:
        """Products that have a part in common share its statement."""
        form = form_of(part.value, self.signature.narrow)
        if form.key not in self._stored or set(form.indices) != set(part.indices):
            if isinstance(part.value, ir.Inlined):
                stem, source = f"{part.value.name}_stored", replace(source, text=part.value.text)
            before.append(own_statement(self.names.fresh(stem), part.value, part.indices, source))
            if set(form.indices) == set(part.indices):
                self._stored[form.key] = replace(before[-1], indices=part.indices), form
            return before[-1].read(part.indices)
        return form.read(*self._stored[form.key])


_Operands = tuple[ir.Expr | _Part, ir.Expr | _Part]


class _Splits:
    """The ways to divide the factors and conditions of one sum between two operands."""

    def __init__(self, statement: ir.Statement, total: ir.Reduce, signature: Signature) -> None:
        self._statement, self._total, self._signature = statement, total, signature
        nest = solve(total, signature)
        self._tests = nest.where
        self._equations = [test for test in total.where if test not in nest.where]
        self._solved = tuple(solution.index for solution in nest.solved)
        self._loops = (*statement.indices, *total.over)
        factors = ir.factors(total.term, signature.narrow)
        self._outer = [factor for factor in factors if contraction.leaves(factor, total)]
        self._factors = [factor for factor in factors if factor not in self._outer]

    def statement(self, left: ir.Expr, right: ir.Expr) -> ir.Statement:
        term, total = product([left, right, *self._outer]), self._total
        value = Factored("float", None, "sum", total.over, term, total.where, self._solved)
        return replace(self._statement, value=value)

    def legal(self) -> Iterator[_Operands]:
        for left, right in self._sides():
            if not (left.factors and right.factors):
                continue
            first, second = self._operand(left, right, slides=True), self._operand(right, left, slides=False)
            if first and second:
                trial = self.statement(_stand_in(first, "<left>"), _stand_in(second, "<right>"))
                if contraction.match(trial, self._signature):
                    yield first, second

    def cost(self, operands: _Operands) -> tuple[int, ...]:
        """A part that 16 bits do not hold costs the tensor cores. One of the first index is data."""
        parts = [each for each in operands if isinstance(each, _Part)]
        return (
            sum(part.repeats for part in parts),
            any(exact_sources(part.value, self._signature) is None for part in parts),
            len(parts),
            sum(len(part.indices) for part in parts),
            sum(self._loops[0] not in part.indices for part in parts),
        )

    def _sides(self) -> Iterator[tuple[_Side, _Side]]:
        parts, kept = [*self._factors, *self._tests], self._total.free
        sets = widest(part.free & kept for part in (*parts, *self._equations))
        for own in sorted(sets, key=lambda one: sorted(map(self._loops.index, one))):
            others = frozenset().union(*(other for other in sets if other != own))
            ours = {part for part in parts if part.free & (own - others)}
            common = {part for part in parts if not part.free & (own ^ others)}
            for chosen in (ours | common, ours):
                yield self._divided(chosen)
                yield self._divided(chosen)[::-1]
        yield self._divided({part for part in parts if Windows([part], self._signature).places})

    def _divided(self, chosen: set[ir.Expr]) -> tuple[_Side, _Side]:
        def side(wanted: bool) -> _Side:
            factors = tuple(factor for factor in self._factors if (factor in chosen) == wanted)
            return _Side(factors, tuple(test for test in self._tests if (test in chosen) == wanted))

        return side(True), side(False)

    def _operand(self, side: _Side, other: _Side, *, slides: bool) -> ir.Expr | _Part | None:
        """What the term can read in place, or else the part to store."""
        value, tests = self._joined(side.factors), side.tests
        own = contraction.operand(side.factors, self._signature)
        if own and not tests and (own.read.plain or (slides and contraction.slides(own.read, self._loops))):
            return value
        windows = Windows([*tests, value], self._signature)
        if slides and windows.places and (found := self._sliding(windows, value, tests)):
            return found
        value = _provided(tests, value)
        if value.can_fail:  # A read that can fail must not be evaluated anywhere new.
            if self._equations or other.tests:
                return None
            others = [index for index in self._loops if index not in value.free]
            value = _provided([ir.apply(">", size(others), ir.const(0), type="bool")], value)
        return _Part(value, self._in_order(value), repeats=bool(windows.places))

    def _sliding(self, windows: Windows, value: ir.Expr, tests: Sequence[ir.Expr]) -> ir.Expr | _Part | None:
        """The side as a function of the place in its tensors, so that windows share their elements."""
        if found := guarded(value):
            tests, value = (*tests, *found[0]), found[1]
        rest = windows.without_bounds(tests)
        if rest is None:
            value = _provided(tests, value)
            pads, outside = windows.padding(value)
        else:
            pads, outside, value = True, _ZERO, _provided(rest, value)
            padded = replace(read, outside=_ZERO) if isinstance(read := ir.bare(value), ir.Read) else None
            if padded and windows.cover(padded) and contraction.operand([padded], self._signature):
                return padded
        placed = windows.placed(value)
        if not (pads and placed) or placed.can_fail:
            return None
        return _Part(placed, self._in_order(placed), lambda read: windows.slid(read, outside))

    def _joined(self, factors: Sequence[ir.Expr]) -> ir.Expr:
        """Their product, as the spec names it if it does."""
        named = (each for each in ir.find(ir.Inlined, self._total.term) if len(factors) > 1)
        same = (each for each in named if ir.factors(each, self._signature.narrow) == list(factors))
        return next(same, None) or product(factors)

    def _in_order(self, value: ir.Expr) -> tuple[ir.Index, ...]:
        """As its widest read has them, so that the two lie alike in memory."""
        read = max(ir.find(ir.Read, value), key=lambda read: len(read.free & value.free), default=value)
        own = [index for index in ir.find(ir.Index, read) if index in value.free]
        return tuple(dict.fromkeys([*own, *in_statement_order(value.free, self._statement)]))


def _provided(tests: Sequence[ir.Expr], value: ir.Expr) -> ir.Expr:
    return ir.apply("if", every(tests), value, _ZERO) if tests else value


def _stand_in(operand: ir.Expr | _Part, name: str) -> ir.Expr:
    if not isinstance(operand, _Part):
        return operand
    return operand.read(ir.Statement(name, operand.indices, operand.value, "").read())
