"""Cuts a step that mixes elements into *runs*: statements that are computed together, for one element.

A statement's *inner* indices are those beside the loop's own and those that the steps keep apart.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.products import is_product
from opsmith_codegen.ir.recurrences import clock, lagged_reads

from .separate import certain


@dataclass
class Run:
    statements: list[ir.Statement] = field(default_factory=list)
    own: set[ir.Read] = field(default_factory=set)  # the reads of what it has just computed for this element
    waits: bool = False  # whether it reads what the loop computes for other elements
    far: bool = False  # whether one of those lies elsewhere along the last inner index


@dataclass(frozen=True)
class StepProduct:
    """A sum whose left operand has no inner index, and whose right one is the same for all rows and steps."""

    total: ir.Reduce
    left: ir.Expr
    right: ir.Expr


class Step:
    def __init__(self, loop: Sequence[ir.Statement], batch: Sequence[ir.Index], signature: Signature) -> None:
        self.loop = loop
        self._signature = signature
        self._outer = {clock(loop[0]), *batch}
        self._members = {statement.name: statement for statement in loop}

    def inner(self, statement: ir.Statement) -> list[ir.Index]:
        return [index for index in statement.indices if index not in self._outer]

    def runs(self) -> list[Run]:
        reads, found = list(lagged_reads(self.loop)), list[Run]()
        for statement in self.loop:
            lags = {read: lag for reader, read, lag in reads if reader is statement}
            inner = self.inner(statement)
            others = {read for read in lags if self._inner_of(read) != inner}
            members = found[-1].statements if found else []
            fresh = {read for read, lag in lags.items() if not lag and self._members[read.tensor] in members}
            if not members or fresh & others or not all(self._alike(inner, self.inner(s)) for s in members):
                found.append(Run())
                fresh = set()
            run = found[-1]
            run.statements.append(statement)
            run.own |= fresh
            run.waits |= bool(others)
            run.far |= any(self._inner_of(read)[-1:] != inner[-1:] for read in others)
        return found

    def products(self, statement: ir.Statement) -> Iterator[StepProduct]:
        inner, evaluated = set(self.inner(statement)), certain(statement.value)
        for total in ir.find(ir.Reduce, statement.value):
            if total not in evaluated or total.where or not is_product(total):
                continue
            factors = ir.factors(total.term)
            right = [factor for factor in factors if factor.free & inner]
            left = [factor for factor in factors if factor not in right]
            if left and right and not any(factor.free & self._outer for factor in right):
                yield StepProduct(total, *(reduce(partial(ir.apply, "*"), side) for side in (left, right)))

    def _inner_of(self, read: ir.Read) -> list[ir.Expr | None]:
        """What a read has for the inner indices of its statement, where that is a bare index."""
        slots = zip(self._members[read.tensor].indices, read.indices, read.inside)
        return [index if inside else None for own, index, inside in slots if own not in self._outer]

    def _alike(self, one: Sequence[ir.Index], other: Sequence[ir.Index]) -> bool:
        """Whether one position gives both their values."""
        origin = self._signature.origin
        return len(one) == len(other) and all(
            a is b or (origin(a.dim) == origin(b.dim) and a not in other and b not in one)
            for a, b in zip(one, other)
        )
