"""From typed statements to stages: inlining, hoisting of reductions, and fusion."""

from __future__ import annotations

from opsmith_codegen import ir
from opsmith_codegen.spec import Spec

from .branches import merged
from .hoist import hoist
from .inline import inline
from .narrowing import narrowed
from .separate import Separator
from .stages import Stage, fuse
from .summing import summing_stage, sums

__all__ = ["Stage", "lower"]


def lower(spec: Spec) -> list[Stage]:
    signature = spec.signature
    names = ir.Names([*signature.tensors, *(statement.name for statement in spec.statements)])
    totals = list(sums(spec.statements, signature, names))
    inlined = narrowed(inline([*spec.statements, *totals]), signature)
    first_total = len(inlined) - len(totals)
    separator = Separator(signature, names)
    separated = [
        part for statement in inlined[:first_total] for part in separator.separate(merged(statement))
    ]
    statements = [part for statement in separated for part in hoist(statement, signature, names)]
    return [*fuse(statements, signature), *map(summing_stage, inlined[first_total:])]
