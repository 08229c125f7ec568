"""The two operands of a contraction as its kernels read them: in place, or from a repacked copy."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from opsmith.core import dtypes
from opsmith.core.dtypes import DType
from opsmith.core.expressions import evaluate
from opsmith.core.symbols import is_symbol, typical

from ...grid import ceil_div
from ...nest import Layout, Loop, Nest, count
from ...policy import Merging
from .analysis import Indexing, Product, Roles, Unsuitable, analyse
from .forms import Check, Form, dense


@dataclass(frozen=True)
class Side:
    name: str  # left or right
    role: str  # of its places: row or col
    buffer: str
    dtype: DType
    base: int
    offset: Form
    excluding: list[Check]
    padding: list[Check]
    copy: Copy | None = None

    @property
    def checks(self) -> list[Check]:
        return self.excluding + self.padding

    @property
    def forms(self) -> list[Form]:
        return [self.offset, *(check.form for check in self.checks)]


@dataclass(frozen=True)
class Copy:
    """A transposition into *lines*, in which the `inner` loops are contiguous and padded with zeros."""

    source: Side
    lines: list[Loop]
    inner: list[Loop]
    target: Form  # where each line starts
    width: int  # of a line; longer rows are cut into panels, which lie one after the other
    panels: int
    grain: int  # divides the width

    @property
    def panel_size(self) -> int:
        return count(self.lines) * self.width


@dataclass(frozen=True)
class Operands:
    product: Product
    left: Side
    right: Side

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.left, self.right

    def grain(self, side: Side, role: str, most: int, *, aligned: bool = True) -> int:
        """How many neighbours along a role lie together in memory, and pass or fail their checks together."""
        product = self.product
        if side.copy and side.name == "right":
            return min(most, side.copy.grain) if role == "col" else 1
        loops, grain = product.roles[role], most if side.dtype in dtypes.FLOATS else 1
        while grain > 1:
            inside = next((loops[n:] for n in range(len(loops))[::-1] if count(loops[n:]) % grain == 0), [])
            together = inside and all(side.offset.step(loop) == dense(inside).step(loop) for loop in inside)
            if together and not any(check.form.step(loop) for check in side.checks for loop in inside):
                rest = side.offset.without(inside)
                gaps = [side.base + rest.constant, *rest.steps.values()]
                if not aligned or not (any(gap % grain for gap in gaps) or np.any(rest.shifts % grain)):
                    break
            grain //= 2
        return grain

    def lies_along_terms(self, side: Side) -> bool:
        """Whether neighbouring terms are closer in memory than neighbouring places."""
        if side.copy and side.name == "right":
            return False
        return nearest(side.offset, self.product.roles["k"]) < nearest(
            side.offset, self.product.roles[side.role]
        )

    def widest(self, side: Side, most: int) -> int:
        return self.grain(side, "k" if self.lies_along_terms(side) else side.role, most)

    @property
    def copied_bytes(self) -> int:
        return sum(s.copy.panels * s.copy.panel_size * s.dtype.itemsize for s in self.sides if s.copy)


def nearest(form: Form, loops: list[Loop]) -> float:
    """The distance that one turn of the innermost loop moves an offset."""
    return form.distance(loops[-1]) or np.inf if loops else np.inf


def holds(nest: Nest, condition: str) -> bool:
    """A condition of a `model.Prologue`, in which an input's name says whether it is given."""
    given = {name: name in nest.problem.views for name in nest.problem.signature.input_names}
    return bool(evaluate(condition, {**nest.problem.sizes.values, **given}))


def in_place(nest: Nest, *, merged: Merging = False, bundle: int = 1) -> Operands:
    product = analyse(nest, merged=merged, bundle=bundle)
    return _ordered(nest, product, _side(nest, product.left, "left", "row"))


def roles_of(product: Product, *, woven: bool = False) -> Roles:
    """The loops of the results as they leave. A `woven` phase or window moves from the cols to the rows."""
    roles = {role: product.roles[role] for role in ("batch", "phase", "row", "col")}
    if not woven:
        return roles
    rows, cols = roles["row"], roles["col"]
    moved = [loop for loop in cols if loop.index in product.window]
    if not product.window and rows:
        moved = [loop for loop in cols[-1:] if (loop.index, loop.axis) == (rows[-1].index, rows[-1].axis)]
    if count(moved) not in (2, 4, 8):  # A work-item of tensor cores has two of every eight cols.
        raise Unsuitable
    return roles | {"row": rows + moved, "col": cols[: -len(moved)]}


def with_left_copy(nest: Nest, operands: Operands, *, merged: Merging, bundle: int) -> Operands:
    """Reads the left operand from a copy, whose innermost axis is one that no window slides along."""
    product, source = operands.product, operands.left
    position, loop = _plain_axis(nest, product)
    grain = 4 if typical(loop.length) <= 4 else 8
    width = ceil_div(loop.length, grain) * grain
    longer = replace(loop, length=width)
    product = analyse(nest, merged=merged, bundle=bundle, lengthen=longer)

    layout = nest.layouts[product.left.buffer]
    axes = [Loop("axis", n, check.length) for n, check in enumerate(product.left.axes)]
    stored = Form(0, dict(zip(axes, (step for along in layout.steps for step in along))))
    lines = [axis for axis in axes if axis is not axes[position] and axis.length != 1]
    lines.sort(key=lambda axis: -stored.distance(axis))
    target = dense(lines, width)
    steps = tuple(1 if axis is axes[position] else target.step(axis) for axis in axes)
    whole = replace(source, offset=stored, excluding=[], padding=[])
    copy = Copy(whole, lines, [axes[position]], target, width, 1, grain)
    offset = product.left.offset(Layout(source.dtype, 0, (steps,), copy.panel_size))
    excluding = [check for check in product.left.excluding if not check.form.step(longer)]
    left = Side("left", "row", "left_packed", source.dtype, 0, offset, excluding, product.left.padding, copy)
    return _ordered(nest, product, left)


def with_right_copy(nest: Nest, operands: Operands, dtype: DType, grain: int, panel: int = 0) -> Operands:
    """Reads the right operand from a copy in which the cols are innermost, if asked in panels."""
    product, source = operands.product, operands.right
    roles, cols = product.roles, product.count("col")
    assert nest.stage.contraction
    dims = {**nest.stage.indices, **nest.stage.contraction.summed}
    batch = [loop for loop in roles["batch"] if loop.index in nest.stage.contraction.batch]
    # With the batch size outermost, no step depends on it.
    lines = batch + roles["tap"] + roles["k"]
    lines.sort(key=lambda loop: dims[loop.index] != nest.problem.signature.outermost)
    width = panel or ceil_div(cols, grain) * grain
    target = dense(lines, width)
    lines.sort(key=lambda loop: -source.offset.distance(loop))
    copy = Copy(source, lines, roles["col"], target, width, ceil_div(cols, panel) if panel else 1, grain)
    return replace(operands, right=Side("right", "col", "right_packed", dtype, 0, target, [], [], copy))


def with_batch_as_cols(operands: Operands) -> Operands:
    """Vectors can then run along the batch, where both operands change."""
    roles = operands.product.roles
    if roles["col"] or any(
        check.form.step(loop) for check in operands.left.checks for loop in roles["batch"]
    ):
        raise Unsuitable
    product = replace(operands.product, roles={**roles, "batch": [], "col": roles["batch"]})
    return replace(operands, product=product)


def _side(nest: Nest, indexing: Indexing, name: str, role: str) -> Side:
    layout = nest.layouts.get(indexing.buffer)
    dtype, base = (layout.dtype, layout.base) if layout else (nest.problem.acc, 0)
    offset = indexing.offset(layout)
    return Side(name, role, indexing.buffer.name, dtype, base, offset, indexing.excluding, indexing.padding)


def _plain_axis(nest: Nest, product: Product) -> tuple[int, Loop]:
    """The axis of the left operand that best fills vectors, of those that are one loop and nothing else."""
    assert nest.stage.contraction
    dims = {**nest.stage.indices, **nest.stage.contraction.summed}
    moved = [loop for form in _all_forms(product.left) for loop, step in form.steps.items() if step]
    found = []
    for position, axis in enumerate(product.left.axes):
        for loop in product.roles["k"] + product.roles["row"]:
            plain = axis.form.step(loop) == 1 == loop.scale and axis.form.bounds() == (0, loop.length - 1)
            if plain and moved.count(loop) == 1 and axis.length == loop.length:
                fixed = dims[loop.index] != nest.problem.signature.outermost and not is_symbol(loop.length)
                worth = fixed, min(typical(loop.length), 64), loop in product.roles["k"]
                found.append((worth, position, loop))
    if not found:
        raise Unsuitable
    return max(found, key=lambda entry: entry[0])[1:]


def _all_forms(indexing: Indexing) -> list[Form]:
    return [check.form for check in indexing.axes + indexing.excluding]


def _ordered(nest: Nest, product: Product, left: Side) -> Operands:
    """Puts the terms, and where it matters the rows, in the order in which the operands hold them."""
    roles = product.roles
    right = _side(nest, product.right, "right", "col")
    for check in product.lengthened:
        if any(map(check.form.step, roles["k"])):
            right = replace(right, excluding=[*right.excluding, check])
        else:
            product = replace(product, overhang=[*product.overhang, check])

    def is_window(loop: Loop) -> bool:
        shared = (axis.form for axis in product.left.axes if axis.form.step(loop))
        longer = [row for row in roles["row"] if typical(row.length) >= typical(loop.length)]
        return any(form.step(row) for form in shared for row in longer)

    # A window's loops go outside, so that the terms of one slice share their checks.
    others = [loop for loop in roles["k"] if not is_window(loop)]
    lead = next((s for s in (left, right) if any(s.offset.step(loop) == 1 for loop in others)), left)
    terms = sorted(roles["k"], key=lambda loop: (loop in others, -lead.offset.distance(loop)))
    rows = roles["row"]
    if nearest(left.offset, terms) > 2:
        rows = sorted(rows, key=lambda loop: -left.offset.distance(loop) or -np.inf)
        rows.sort(key=lambda loop: loop.index in product.window)
    return Operands(replace(product, roles={**roles, "k": terms, "row": rows}), left, right)
