"""Decides which values a call in 16 bits may store in that width."""

from __future__ import annotations

from collections.abc import Sequence

from opsmith.core.signature import Signature

from .exactness import Sources, exact_sources
from .stages import Stage


def narrow_values(stages: Sequence[Stage], signature: Signature) -> dict[str, Sources]:
    """The `narrow` temporaries, and the operands of contractions that lose nothing. See `Value.narrow`."""
    products = [stage.product for stage in stages if stage.product]
    operands = {side.read.tensor for product in products for side in (product.left, product.right)}
    operands |= {each.read.tensor for stage in stages if stage.stream for each in stage.stream.operands}
    found: dict[str, Sources] = {}
    for statement in (each for stage in stages if not stage.recurs for each in stage.statements):
        if statement.name in signature.narrow:
            found[statement.name] = ()
        elif (
            statement.name in operands and (sources := exact_sources(statement.value, signature)) is not None
        ):
            found[statement.name] = sources
    return found
