"""Prints a statement's value as scalar OpenCL C, with the loops of the reductions within it."""

from __future__ import annotations

from opsmith_codegen import ir
from opsmith_codegen.lower.equations import solve

from . import loops
from .expressions import ExpressionPrinter, reducer
from .syntax import Text


class Printer(ExpressionPrinter):
    def reduction(self, node: ir.Reduce) -> Text:
        nest = solve(node, self.symbols.signature)
        name, total = reducer(node), self.fresh_stem(f"{node.op}_of_terms")
        most = loops.most_terms(self, nest) if node.fold.blocked else None
        self.emit(f"START({name}, {total});")
        with loops.loops(self, nest):
            arguments = f"{name}, {total}, {self.state(node, name)}"
            add = "ADD_LATER" if node.reducer.beats and not nest.solved else "ADD"
            self.emit(f"ADD_ONE_OF({most}, {arguments});" if most else f"{add}({arguments});")
        self.emit(f"END({name}, {total});")
        return self.define(node, node.op, f"{name}_result({total}_state)")
