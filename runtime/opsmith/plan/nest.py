"""A stage's loops for one problem, and how each access moves through memory along them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opsmith.core.broadcasts import aligned
from opsmith.core.dtypes import DType
from opsmith.core.expressions import evaluate
from opsmith.core.model import Access, Buffer, Definition, Stage
from opsmith.core.problem import Problem
from opsmith.core.signature import Tensor
from opsmith.core.sizes import Sizes
from opsmith.core.symbols import larger, typical
from opsmith.core.views import Ints, dense_steps, span

from .scratch import scratch_view
from .shortcuts import Work


@dataclass(frozen=True)
class Slice:
    """A part of one dim of a problem. `slices.py` cuts them."""

    whole: Problem
    dim: str
    start: int
    length: int
    own: frozenset[str]  # the values that are stored for this slice alone
    carried: frozenset[str]  # those that it reads as the slice before left them. The first reads zeros

    @property
    def problem(self) -> Problem:
        """For the loops. Its views are still those of the whole."""
        sizes = self.whole.sizes
        return replace(self.whole, sizes=replace(sizes, values={**sizes.values, self.dim: self.length}))


@dataclass(frozen=True)
class Pieces:
    """What is stored of a value whose product reduces some of its dims. `pieces.py` lays them out."""

    value: str
    positions: tuple[int, ...]  # of those dims
    of_rows: bool  # whether they are rows of the product, or else its cols
    count: int = 1  # for each element of the other dims


@dataclass(frozen=True)
class Loop:
    """One axis of an index. Each turn moves its coordinate by `scale`."""

    index: str
    axis: int
    length: int
    scale: int = 1


@dataclass(frozen=True)
class Run:
    """Neighbouring loops that advance an offset as a single loop would."""

    start: int  # counted in loops, from the innermost
    stop: int
    divisor: int  # the turns of the loops inside it
    length: int
    step: int


def count(loops: Sequence[Loop]) -> int:
    return math.prod(loop.length for loop in loops)


def runs(loops: Sequence[Loop], step_of: Callable[[Loop], int]) -> list[Run]:
    """Merges loops, which are given outermost first, into runs, innermost first."""
    merged: list[Run] = []
    divisor = 1
    for position, loop in enumerate(reversed(loops)):
        step, length = step_of(loop), max(loop.length, 1)
        if merged and step == merged[-1].step * merged[-1].length:
            last = merged.pop()
            merged.append(Run(last.start, position + 1, last.divisor, last.length * length, last.step))
        else:
            merged.append(Run(position, position + 1, divisor, length, step))
        divisor *= length
    return merged


@dataclass(frozen=True)
class Layout:
    """Where the elements of a buffer lie: a step for each axis of each of its indices."""

    dtype: DType
    base: int
    steps: tuple[Ints, ...]
    end: int  # past the last element

    @property
    def nbytes(self) -> int:
        return self.end * self.dtype.itemsize


@dataclass(frozen=True)
class Walk:
    """The offset of an access, as a linear function of the loops' coordinates."""

    base: int
    steps: dict[tuple[str, int], int]
    itemsize: int = 0

    @classmethod
    def over(cls, layout: Layout, indices: Sequence[str]) -> Walk:
        steps: dict[tuple[str, int], int] = {}
        for index, along in zip(indices, layout.steps):
            for axis, step in enumerate(along):
                steps[index, axis] = steps.get((index, axis), 0) + step
        return cls(layout.base, steps, layout.dtype.itemsize)

    def step(self, loop: Loop) -> int:
        return self.steps.get((loop.index, loop.axis), 0) * loop.scale

    def distance(self, loop: Loop) -> int:
        """How far a turn of the loop moves it, for choices that bear only on speed."""
        return abs(int(typical(self.step(loop))))

    def covers(self, loops: Sequence[Loop]) -> int:
        """How many distinct elements it meets."""
        return math.prod(loop.length for loop in loops if self.step(loop))


class Nest:
    pieces: Pieces | None = None
    condensed: tuple[str, ...] = ()  # the indices that those stand for
    piece_step = 0

    def __init__(
        self,
        definition: Definition,
        stage: Stage,
        problem: Problem,
        work: Work,
        own: frozenset[str],
        slice: Slice | None = None,
    ) -> None:
        """Of the values that the call needs, this stage computes those that it has and `own` names.

        With a slice, `problem` has its length.
        """
        self.slice = slice
        self.work, needed = work, work.needed
        self.definition = definition
        self.stage = stage
        self.problem = problem
        self.values = [value for value in stage.values if value.name in needed & own]
        reads = {name for value in self.values for name in value.reads}
        if product := stage.contraction:  # A schedule may go back to what its operands come from.
            reads.update(
                [buffer.tensor for buffer in product.sources], product.part.reads if product.part else ()
            )
        self.borrowed = {name: source for name, source in work.borrowed.items() if name in reads}
        self.reads = reads - (definition.values.keys() - needed - self.borrowed.keys())
        if slice and not slice.start:
            self.reads -= slice.carried
        writers = definition.writers(problem.outputs, problem.summed - work.spread)
        self.writes = {value.output for value in self.values if value.name in writers}
        self._spread_output = next(iter(self.writes & work.spread), None)
        self.crosses = any(value.level == "cross" for value in self.values)
        names = {value.name for value in self.values}
        # Whether some elements must wait for a reduction of their row.
        self.reads_again = any(v.level == "element" and names.intersection(v.reads) for v in self.values)
        # Whether some reduction must wait for another. Moments, which have three fields, need not.
        reduced = {value.name for value in self.values if value.level in ("reduction", "row")}
        self.reduces_again = any(
            value.level == "reduction" and len(value.state) < 3 and reduced.intersection(value.reads)
            for value in self.values
        )
        later = {read for name in needed - names for read in definition.values[name].reads}
        self.exports = names & (later | work.kept)

    def layout(self, buffer: Buffer) -> Layout | None:
        """None for a tensor that this call does not touch."""
        if not self.slice or buffer.tensor in self.slice.own:
            return self._layout(buffer, self.problem.sizes)
        whole = self._layout(buffer, self.slice.whole.sizes)
        return whole and replace(whole, base=whole.base + self.skipped(buffer, whole))

    def dims_of(self, buffer: Buffer) -> tuple[str, ...]:
        return (
            self.problem.signature.tensors.get(buffer.tensor) or self.definition.values[buffer.tensor]
        ).dims

    def skipped(self, buffer: Buffer, layout: Layout) -> int:
        """How far the slices before this one move an offset."""
        part = self.slice
        along = (
            steps[0] for dim, steps in zip(self.dims_of(buffer), layout.steps) if part and dim == part.dim
        )
        return part.start * sum(along) if part else 0

    def _layout(self, buffer: Buffer, sizes: Sizes) -> Layout | None:
        name = buffer.tensor
        if buffer.role == "scratch" and name not in self.borrowed:
            if name not in self.reads and name not in self.exports:
                return None
            value = self.definition.values[name]
            in_registers = name not in self.exports and name not in self.stage.outside_reads
            scratch = scratch_view(self.definition, self.problem, value, sizes, row_major=in_registers)
            steps = iter(scratch.steps)
            by_index = tuple(tuple(next(steps) for _ in sizes.extents(dim)) for dim in value.dims)
            return Layout(scratch.dtype, 0, by_index, sizes.count(*value.dims))
        if name not in (self.writes if buffer.role == "output" else self.reads):
            return None
        name = self.borrowed.get(name, name)
        view = self.problem.views.get(name)
        if view is None:
            return None
        tensor = self.problem.signature.tensors[name]
        stretched = sizes.stretched_axes(tensor)
        own = aligned(view.steps, len(stretched), 0)
        by_index = self._by_index(
            tensor, [0 if is_one else step for step, is_one in zip(own, stretched)], sizes
        )
        before, length = span(view.shape, view.steps)
        return Layout(view.dtype, view.offset, by_index, view.offset - before + length)

    def _by_index(self, tensor: Tensor, steps: Sequence[int], sizes: Sizes) -> tuple[Ints, ...]:
        """Turns a step for each axis of a tensor's full shape into one for each axis of each index."""
        factors = sizes.factors(tensor)
        order = sizes.order(tensor) or range(len(factors))
        by_factor = iter(steps[axis] * inner for axis in order for inner in dense_steps(factors[axis]))
        return tuple(
            tuple(
                0 if axis.optional and axis.dims in sizes.lacking else next(by_factor)
                for _ in sizes.extents(dim)
            )
            for axis in tensor.axes
            for dim in axis.dims
        )

    @cached_property
    def layouts(self) -> dict[Buffer, Layout]:
        tensors = (buffer for buffer in self.stage.buffers if buffer.role in ("input", "output", "scratch"))
        return {buffer: layout for buffer in tensors if (layout := self.layout(buffer))}

    @cached_property
    def walks(self) -> dict[Access, Walk]:
        walks = {}
        for access in self.stage.accesses:
            if access.buffer is None:
                extents = self.problem.sizes.extents(self.stage.dim_of(access.name))
                walks[access] = Walk(
                    0, {(access.name, a): step for a, step in enumerate(dense_steps(extents))}
                )
            elif access.buffer in self.layouts:
                walks[access] = Walk.over(self.layouts[access.buffer], access.indices)
        return walks

    def expand(self, indices: Mapping[str, str]) -> list[Loop]:
        """A loop for each axis of these indices, but none for an axis of length 1."""
        extents = {index: self.problem.sizes.extents(dim) for index, dim in indices.items()}
        return [Loop(index, axis, n) for index in extents for axis, n in enumerate(extents[index]) if n != 1]

    @cached_property
    def ranked(self) -> list[Walk]:
        """The walks over memory, those that matter most to speed first."""
        loops = self.expand(self.stage.indices)
        preferred = "input" if self.stage.reduces else "output"
        walks = [(walk, access.buffer.role) for access, walk in self.walks.items() if access.buffer]
        walks.sort(key=lambda entry: (-typical(entry[0].covers(loops)), entry[1] != preferred))
        return [walk for walk, _ in walks]

    @property
    def target(self) -> Walk:
        """The walk over the first thing that the stage stores."""
        stored = self.writes | self.exports
        return next(walk for a, walk in self.walks.items() if a.buffer and a.buffer.tensor in stored)

    @property
    def lead(self) -> Walk:
        return self.ranked[0] if self.ranked else Walk(0, {}, self.problem.acc.itemsize)

    @cached_property
    def whole(self) -> list[Walk]:
        """The walks that meet as many elements as the lead does."""
        return [walk for walk in self.ranked if walk.covers(self.loops) == self.lead.covers(self.loops)]

    @cached_property
    def loops(self) -> list[Loop]:
        """All the loops in memory order, outermost first. Those of an epilogue's window come last."""
        loops = sorted(
            (loop for loop in self.expand(self.stage.indices) if loop not in self.window),
            key=lambda loop: [-walk.distance(loop) or -math.inf for walk in self.ranked],
        )
        return loops + self.window

    @cached_property
    def window(self) -> list[Loop]:
        indices = self.stage.contraction.window if self.stage.contraction else ()
        return self.expand({index: self.stage.cols[index] for index in indices})

    @cached_property
    def rows(self) -> list[Loop]:
        return [loop for loop in self.loops if loop not in self.cols]

    @cached_property
    def cols(self) -> list[Loop]:
        if not self.stage.sums:
            return [loop for loop in self.loops if loop.index in self.stage.cols]
        return self._summed_loops(self.stage.sums)

    @cached_property
    def spread(self) -> list[Loop]:
        """The loops of a product that its output is summed over. They count as terms."""
        return self._summed_loops(self._spread_output) if self._spread_output else []

    def _summed_loops(self, output: str) -> list[Loop]:
        tensor, sizes = self.problem.signature.tensors[output], self.problem.sizes
        summed = dict(zip(self.stage.indices, self._by_index(tensor, sizes.stretched_axes(tensor), sizes)))
        return [loop for loop in self.loops if summed[loop.index][loop.axis]]

    @cached_property
    def reach(self) -> int:
        """A bound on the offsets, loop counts and positions of its kernels."""
        sizes = self.problem.sizes
        dims = (sizes.count(dim.name) for dim in self.problem.signature.dims)
        ends = (layout.end for layout in self.layouts.values())
        groups = (evaluate(text, sizes.values) for text in self.stage.magnitudes)
        bounds = (bound for group in groups for bound in (group if isinstance(group, tuple) else [group]))
        # Only the width of offsets follows from these.
        positions = (0 if bound < 2**31 else 2**63 for bound in bounds)
        elements = count(self.cols if self.stage.stream else self.loops)  # No stream numbers its pairs.
        return larger(elements, count(self.rows), *dims, *ends, *positions, 1)
