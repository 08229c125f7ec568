"""Finds the values that 16 bits hold, so that they can be stored in that width and go to tensor cores."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from opsmith.core.dtypes import BFLOAT16, FLOAT16
from opsmith.core.functions import SELECTING
from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .narrowing import FROM_SHORT, extremes

# Both 16-bit floats hold every integer up to this.
_LARGEST_INTEGER = 256

Sources = tuple[str, ...]


def exact_sources(value: ir.Expr, signature: Signature) -> Sources | None:
    """Tensors whose 16-bit type holds the value, if they have one. A `narrow` temporary counts as exact."""

    @cache
    def sources(node: ir.Expr) -> Sources | None:
        match node:
            case ir.Inlined(name=name, value=inner):
                return () if name in signature.narrow else sources(inner)
            case ir.Const(value=number):
                return () if _is_held(number) else None
            case ir.Read(tensor=name, outside=outside):
                return (name,) if outside is None or _is_held(outside.value) else None
            case ir.Apply(op=op, args=(inner,)) if op in ("float", FROM_SHORT):
                return () if max(map(abs, extremes(inner, signature))) <= _LARGEST_INTEGER else None
            case ir.Apply(op="if", args=(_, *sides)):
                return joined(sides)
            case ir.Apply(op=op, args=args) if op == "neg" or op in SELECTING:
                return joined(args)
            case ir.Apply(op="*", args=args) if any(map(is_sign, args)):
                return joined(args)
        return None

    def joined(nodes: Sequence[ir.Expr]) -> Sources | None:
        found = [own for node in nodes if (own := sources(node)) is not None]
        return tuple(dict.fromkeys(sum(found, ()))) if len(found) == len(nodes) else None

    def is_sign(node: ir.Expr) -> bool:
        """Whether it is -1, 0 or 1."""
        match ir.bare(node):
            case ir.Apply(op=op, args=(inner,)) if op in ("float", FROM_SHORT):
                return max(map(abs, extremes(inner, signature))) <= 1
            case ir.Const(value=number):
                return number in (-1, 0, 1)
        return False

    return sources(value) if value.type == "float" else None


def _is_held(number: float) -> bool:
    with np.errstate(over="ignore"):
        return all(float(np.asarray(float(number), dtype)) == number for dtype in (FLOAT16, BFLOAT16))
