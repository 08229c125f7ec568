"""Recognises sparse updates: outputs that equal an input wherever a scatter has no terms."""

from __future__ import annotations

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import applied


def base_of(statement: ir.Statement, scatter: ir.Reduce, signature: Signature) -> ir.Read | None:
    """The read of that input. The statement reads it nowhere else, so the output may overwrite it."""

    def simplified(node: ir.Expr) -> ir.Expr:
        return applied(node.op, *node.args, type=node.type) if isinstance(node, ir.Apply) else ir.bare(node)

    if not statement.output:
        return None
    base = ir.rewrite(ir.substitute(statement.value, {scatter: ir.const(scatter.fold.empty)}), simplified)
    if not (isinstance(base, ir.Read) and base.plain and base.indices == statement.indices):
        return None
    tensor = signature.tensors.get(base.tensor)
    if (
        not tensor
        or tensor not in signature.inputs
        or tensor.axes != signature.tensors[statement.output].axes
    ):
        return None
    alone = [read for read in ir.find(ir.Read, statement.value) if read.tensor == base.tensor] == [base]
    return base if alone and base not in ir.walk(scatter) else None
