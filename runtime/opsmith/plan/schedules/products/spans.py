"""Lays out the loads with which the thin schedule computes its right operand, a *span* of terms at a time."""

from __future__ import annotations

from dataclasses import replace

from opsmith.core.views import dense_steps

from ...nest import Loop, Nest, Walk, runs
from .analysis import Unsuitable
from .frame import Frame
from .macros import define_for


def exists(nest: Nest) -> bool:
    return bool(nest.stage.contraction and nest.stage.contraction.part)


def define(frame: Frame, span: int) -> None:
    nest, prelude, product = frame.nest, frame.prelude, frame.product
    contraction = nest.stage.contraction
    if not (contraction and contraction.part) or product.tabled or product.count("k") % span:
        raise Unsuitable
    names = contraction.part.terms
    terms = [replace(loop, index=names[loop.index]) for loop in product.roles["k"]]
    roles = {"batch": product.roles["batch"], "col": product.roles["col"], "term": terms}
    for access in contraction.part.accesses:
        layout = nest.layouts.get(access.buffer) if access.buffer else None
        if access.buffer:
            walk = Walk.over(layout, access.indices) if layout else Walk(0, {})
        else:
            extents = nest.problem.sizes.extents(
                next(d for i, d in contraction.summed.items() if names[i] == access.name)
            )
            walk = Walk(0, {(access.name, axis): step for axis, step in enumerate(dense_steps(extents))})
        offset = prelude.terms(access.name, roles, walk.step)
        if access.buffer:
            offset += [prelude.argument(f"{access.buffer.name}_base", walk.base)] if layout else []
            count = _in_a_span(walk, terms, roles["batch"] + roles["col"], span) if layout else 0
            macros = {"BUFFER": access.buffer.name, "TYPE": f"{access.buffer.name}_TYPE", "IN_A_SPAN": count}
            define_for(prelude, access.name, macros)
        else:
            define_for(prelude, access.name, {"ALIGNMENT": 1})
        prelude.offset(f"{access.name}_AT(row, col)", offset)
    prelude.define(COMPUTES=True)
    frame.grid.unread.add(contraction.right)


def _in_a_span(walk: Walk, terms: list[Loop], others: list[Loop], span: int) -> int:
    """How many elements a span meets, if each serves as many terms and they fill aligned words. Else 0."""
    first, *outer = runs(terms, walk.step)
    repeats = 1
    if first.step == 0:
        if first.length % span == 0:
            return 1
        if not outer or span % first.length:
            return 0
        repeats, first = int(first.length), outer.pop(0)
    count = span // repeats
    unit = (4 if count * walk.itemsize % 16 else 16) // walk.itemsize
    if first.step != 1 or first.length % count or walk.itemsize > 2 or count * walk.itemsize % 4:
        return 0
    gaps = [walk.base, *(run.step for run in outer), *map(walk.step, others)]
    return 0 if any(gap % unit for gap in gaps) else count
