"""From typed statements to stages: inlining, hoisting of reductions, and fusion."""

from __future__ import annotations

from .. import ir
from ..spec import Spec
from .hoist import hoist
from .inline import inline
from .stages import Stage, fuse

__all__ = ["Stage", "lower"]


def lower(spec: Spec) -> list[Stage]:
    signature = spec.signature
    names = ir.Names([*signature.tensors, *(statement.name for statement in spec.statements)])
    statements = [
        part for statement in inline(spec.statements) for part in hoist(statement, signature, names)
    ]
    return fuse(statements, signature)
