"""What one call needs of a stream, whatever its tiles."""

from __future__ import annotations

from dataclasses import dataclass

from opsmith.core.dtypes import DType
from opsmith.core.model import Lines
from opsmith.core.symbols import typical

from ...grid import ceil_div
from ...nest import Loop, Nest, Walk, count, runs

# A longer line would leave no room for a tile. Its products are then large enough to be worth storing.
MOST_INNER = 256


@dataclass(frozen=True)
class Operand:
    lines: Lines
    inner: list[Loop]
    walk: Walk | None  # None if the call leaves the tensor out
    dtype: DType | None
    other_steps: list[int]  # of the axes that no line runs along
    in_dots: bool
    in_products: bool

    @property
    def length(self) -> int:
        return count(self.inner)

    def padded(self, unit: int) -> int:
        return int(ceil_div(typical(self.length), unit) * unit)

    @property
    def dense(self) -> bool:
        """Whether the elements of a line are neighbours in memory."""
        return self.walk is not None and all(run.step == 1 for run in runs(self.inner, self.walk.step))

    def is_aligned(self, elements: int) -> bool:
        """Whether each line is whole vectors of so many elements."""
        if not (self.walk and self.dense):
            return False
        return not any(each % elements for each in (self.length, self.walk.base, *self.other_steps))


class Shape:
    def __init__(self, nest: Nest) -> None:
        stage, stream = nest.stage, nest.stage.stream
        assert stream
        self.nest, self.stream = nest, stream
        kept = nest.expand(stage.rows)
        self.roles = {
            "batch": [loop for loop in kept if loop.index in stream.batch],
            "row": [loop for loop in kept if loop.index not in stream.batch],
            "col": nest.expand(stage.cols),
        }
        self.batches, self.rows, self.cols = map(count, self.roles.values())
        self.dots = [dot for dot in stream.dots if any(value.name in dot.readers for value in nest.values)]
        self.products = [
            each for each in stream.products if any(v.symbol == each.symbol for v in nest.values)
        ]
        operands = map(self._operand, stream.operands)
        self.operands = {each.lines.name: each for each in operands if each.in_dots or each.in_products}

    def _operand(self, lines: Lines) -> Operand:
        nest, layout = self.nest, self.nest.layouts.get(lines.buffer)
        others = [
            step
            for index, dim, steps in zip(
                lines.indices, nest.dims_of(lines.buffer), layout.steps if layout else ()
            )
            for step, length in zip(steps, nest.problem.sizes.extents(dim))
            if index not in lines.inner and length != 1
        ]
        return Operand(
            lines,
            nest.expand(lines.inner),
            Walk.over(layout, lines.indices) if layout else None,
            layout.dtype if layout else None,
            others,
            any(lines.name in (dot.of_rows, dot.of_cols) for dot in self.dots),
            any(lines.name == each.operand for each in self.products),
        )

    @property
    def suits(self) -> bool:
        lengths = [operand.length for operand in self.operands.values()]
        short = all(typical(n) <= MOST_INNER for n in lengths) and self.held(1, 16) <= 2 * MOST_INNER
        return short and all(n > 0 for n in (self.batches, self.rows, self.cols, *lengths))

    @property
    def flops(self) -> int:
        """With hidden pairs too."""
        names = [*(dot.of_cols for dot in self.dots), *(each.operand for each in self.products)]
        return 2 * self.batches * self.rows * self.cols * sum(self.operands[name].length for name in names)

    def panel(self, operand: str, panels: int, unit: int) -> int:
        """How many results of a row one work-group has."""
        return ceil_div(self.operands[operand].padded(unit), panels * unit) * unit

    def held(self, panels: int, unit: int) -> int:
        """The sums of all the products of one row in a work-group."""
        return sum(self.panel(each.operand, panels, unit) for each in self.products)

    def padded(self, operand: Operand, panels: int, unit: int) -> int:
        """The length of its lines in a tile."""
        return (
            self.panel(operand.lines.name, panels, unit) * panels
            if operand.in_products
            else operand.padded(16)
        )
