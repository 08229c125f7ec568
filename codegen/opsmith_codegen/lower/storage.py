"""Decides which values a call in 16 bits may store in that width, and which it need not store."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from opsmith.core.dtypes import accepted
from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .exactness import Sources, exact_sources
from .narrowing import FROM_SHORT
from .prologues import FALSE, TRUE, is_switch
from .stages import Stage


class Narrow(NamedTuple):
    when: ir.Expr  # a condition on `bool` and `choice` params
    sources: Sources


def narrow_values(stages: Sequence[Stage], signature: Signature) -> dict[str, Narrow]:
    """The `narrow` temporaries, and the operands of contractions that lose nothing. See `Value.narrow`."""
    products = [stage.product for stage in stages if stage.product]
    operands = {side.read.tensor for product in products for side in (product.left, product.right)}
    operands |= {each.read.tensor for stage in stages if stage.stream for each in stage.stream.operands}
    found = {}
    for statement in (each for stage in stages if not stage.recurs for each in stage.statements):
        if statement.name in signature.narrow:
            found[statement.name] = Narrow(TRUE, ())
        elif statement.name in operands and (exact := _exact(statement.value, signature)).when is not FALSE:
            found[statement.name] = exact
    return found


def _exact(value: ir.Expr, signature: Signature) -> Narrow:
    if (sources := exact_sources(value, signature)) is not None:
        return Narrow(TRUE, sources)
    match ir.bare(value):
        case ir.Apply(op="if", args=(test, *sides)) if is_switch(test, signature):
            then, otherwise = (_exact(side, signature) for side in sides)
            when = (
                then.when if then.when is otherwise.when else ir.apply("if", test, then.when, otherwise.when)
            )
            return Narrow(when, tuple(dict.fromkeys(then.sources + otherwise.sources)))
    return Narrow(FALSE, ())


def with_origins(stage: Stage, stages: Sequence[Stage], signature: Signature) -> Stage:
    """Tells a product how its own stored operands come about, so that a schedule may do without them."""
    if not stage.product:
        return stage
    sides = (stage.product.left, stage.product.right)
    left, right = (_own_part(side.read.tensor, stage, stages) for side in sides)
    sources = tuple(filter(None, (_byte_source(part, signature) for part in (left, right) if part)))
    of_inputs = right and set(right.reads) <= set(signature.input_names)
    return replace(stage, sources=sources if sources[1:] else (), part=right if of_inputs else None)


def _own_part(name: str, stage: Stage, stages: Sequence[Stage]) -> ir.Statement | None:
    """The elementwise statement of this name, if only the stage's product reads it."""
    statements = [each for other in stages for each in other.statements]
    if [each for each in statements if name in each.reads] != stage.statements[:1]:
        return None
    plain = (
        each
        for each in statements
        if not (each.output or each.step or each.value.reduces or each.value.can_fail)
    )
    return next((each for each in plain if each.name == name), None)


def _byte_source(part: ir.Statement, signature: Signature) -> str | None:
    """The input of one byte that a statement only converts."""
    read = ir.bare(part.value)
    read = ir.bare(read.args[0]) if isinstance(read, ir.Apply) and read.op in ("float", FROM_SHORT) else read
    if not (isinstance(read, ir.Read) and read.plain and read.indices == part.indices):
        return None
    tensor = signature.tensors.get(read.tensor) if read.tensor in signature.input_names else None
    return tensor.name if tensor and all(dtype.itemsize == 1 for dtype in accepted(tensor)) else None
