"""Prints a statement's value as scalar OpenCL C, with the loops of the reductions within it."""

from __future__ import annotations

from opsmith_codegen import ir

from . import reads
from .expressions import ExpressionPrinter, reducer
from .loops import Loops
from .syntax import Text


class Printer(ExpressionPrinter):
    def computed_read(self, read: ir.Read) -> Text:
        return reads.element(self, read)

    def reduction(self, node: ir.Reduce) -> Text:
        total = self.fresh_stem(f"{node.op}_of_terms")
        Loops(self, node).print(total)
        return self.define(node, node.op, f"{reducer(node)}_result({total}_state)")
