"""Sums the outputs that have `sum_to` over the axes along which their input is broadcast.

Only a call knows those axes. So the reduction is over none of the statement's indices, and the planner
divides their loops into rows and cols. Where nothing is broadcast, the statement itself writes the output.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .stages import Stage


def sums(statements: Sequence[ir.Statement], signature: Signature, names: ir.Names) -> Iterator[ir.Statement]:
    for statement in statements:
        if statement.output and signature.tensors[statement.output].sum_to:
            total = ir.Reduce(statement.kind, None, "sum", (), statement.read(), ())
            yield replace(statement, name=names.fresh(f"{statement.name}_summed"), value=total, step=None)


def summing_stage(statement: ir.Statement) -> Stage:
    stage = Stage(statement.indices, (), sums=statement.output)
    stage.add(statement, "reduction")
    return stage
