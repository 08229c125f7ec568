"""The indices of a stream, and the operands that it holds as tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opsmith_codegen import ir

Indices = tuple[ir.Index, ...]

# The serial of a dot's first index. No statement has one so high.
_INNER = 1 << 20


class NoStream(Exception):
    """Its message says why a statement needs the whole of a product in memory."""


@dataclass(frozen=True)
class Space:
    """A stream visits each *pair* of a row and a col, for each member of the batch."""

    batch: Indices
    rows: Indices
    cols: Indices

    def of_rows(self, node: ir.Expr) -> bool:
        """Whether it is the same in every col."""
        return node.free.isdisjoint(self.cols)

    def of_cols(self, node: ir.Expr) -> bool:
        return node.free.isdisjoint(self.rows) and not node.reduces

    def of_pairs(self, node: ir.Expr) -> bool:
        return not (self.of_rows(node) or self.of_cols(node))


@dataclass(frozen=True)
class Operand:
    """A read that has a *line* of elements, along `inner`, for each row or for each col."""

    read: ir.Read
    inner: Indices

    @classmethod
    def along(cls, read: ir.Read, indices: Sequence[ir.Index]) -> Operand:
        """With names that depend only on the dims, so that equal operands are one."""
        inner = inner_indices(indices)
        renamed = ir.substitute(read, dict(zip(indices, inner)))
        assert isinstance(renamed, ir.Read)
        return cls(renamed, inner)

    @property
    def gathers(self) -> bool:
        return not self.read.plain


def inner_indices(indices: Sequence[ir.Index]) -> Indices:
    return tuple(replace(each, name=each.dim.lower(), serial=_INNER + n) for n, each in enumerate(indices))


def dots_in(*roots: ir.Expr) -> list[ir.Reduce]:
    """The products that are computed tile by tile. Each is a sum of two reads' products."""
    return [node for node in ir.find(ir.Reduce, *roots) if node.over and node.over[0].serial == _INNER]


def operands_of(dot: ir.Reduce, cols: Indices) -> tuple[Operand, Operand]:
    """That of the rows, and that of the cols."""
    reads = [read for read in dot.term.children if isinstance(read, ir.Read)]
    of_rows, of_cols = sorted(reads, key=lambda read: not read.free.isdisjoint(cols))
    if not of_rows.free.isdisjoint(cols) or of_cols.free.isdisjoint(cols):
        raise NoStream("it reduces a product over an index that is not one operand's alone")
    return Operand(of_rows, dot.over), Operand(of_cols, dot.over)
