"""What the schedules share that go through their tensors in memory order: map, row, split and column.

Their default tiles for a GPU come from tuner runs on Hopper cards.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.model import Access, Buffer
from opsmith.core.symbols import larger, typical
from opsmith.core.views import dense_steps

from ..grid import Grid, Homes, Limits, ceil_div, clip
from ..nest import Loop, Nest, Walk, count
from ..policy import Choice
from .common import VECTOR_HEADERS, find_homes, start
from .folding import folded, roles
from .vectors import Vectorised, narrowest, toggled


class Traversal(Vectorised):
    @abstractmethod
    def gpu_tiles(self, nest: Nest, choice: Choice, limits: Limits) -> Choice: ...

    @abstractmethod
    def define_kernels(self, result: Grid, limits: Limits) -> None:
        """Adds the schedule's own macros, and the work-groups of its kernels."""

    def cpu_tiles(self, nest: Nest, choice: Choice) -> Choice:
        return replace(choice, steps=16, blocks=16, spread=16, fill=4)

    def smallest_tiles(self, nest: Nest, choice: Choice) -> Choice:
        choice = replace(choice, steps=2, blocks=2, spread=3, turns=2 if nest.crosses else 1)
        return replace(choice, team=2, teams=2, hold=True) if choice.target == "gpu" else choice

    def with_fold(self, nest: Nest, choice: Choice, lanes: int, limits: Limits) -> Choice:
        return choice

    def with_parts(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        return choice

    def usual_gpu_lanes(self, nest: Nest) -> int:
        # Beside bytes, 16 lanes of floats would take four accesses that each use a part of their lines.
        return self.most_gpu_lanes(nest) if all(walk.itemsize <= 2 for walk in nest.whole) else 8

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        if not count(nest.loops):
            return
        choice = self._with_vectors(nest, base, limits)
        yield 0, self._with_tiles(nest, choice, limits)
        if limits.varying and choice.fold > 1:  # The fold may not divide other lengths.
            yield 1, self._with_tiles(nest, self._with_vectors(nest, base, limits, folds=False), limits)

    def _with_tiles(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        if limits.smallest:
            choice = self.smallest_tiles(nest, choice)
        elif limits.target == "gpu":
            choice = self.gpu_tiles(nest, replace(choice, hold=True), limits)
        else:
            choice = self.cpu_tiles(nest, replace(choice, looped=choice.literal))
            if limits.most_turns and nest.stage.serial:  # Each element has loops of its own.
                choice = replace(choice, steps=1, blocks=1)
        choice = self.with_parts(nest, choice, limits)
        return replace(choice, arrange=choice.literal and self._worth_arranging(nest, choice, limits))

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        folds = choice.fold == 1 or (self.along_rows(choice) and folded(nest, choice.fold) is not None)
        if choice.lines and "elements" not in self.patterns:
            return False
        return count(nest.loops) > 0 and folds and super().is_legal(nest, choice, limits)

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        if not self.is_legal(nest, choice, limits):
            return None
        fixed = self.holds_rows and nest.problem.signature.outermost not in nest.stage.cols.values()
        result = start(nest, choice, limits, roles(nest, choice), fixed_cols=fixed or choice.lines)
        homes = find_homes(result, sweeps=self.sweeps) | self._arrange(result, limits)
        full_blocks = choice.steps > 1 and (choice.literal or choice.target == "gpu")
        self.define_vectors(result, homes, full_blocks=full_blocks)
        result.headers += VECTOR_HEADERS
        self.define_kernels(result, limits)
        return result

    def neighbours(self, choice: Choice) -> list[Choice]:
        return super().neighbours(choice) + toggled(choice)

    def _with_vectors(self, nest: Nest, choice: Choice, limits: Limits, *, folds: bool = True) -> Choice:
        if limits.target == "gpu":
            lanes = min(16 // narrowest(nest), 4 if limits.smallest else self.usual_gpu_lanes(nest))
        else:
            lanes = 4 if limits.smallest else clip(limits.vector_bytes // nest.problem.acc.itemsize, 4, 16)
        choice = self.with_fold(nest, choice, lanes, limits) if folds else choice
        return (
            self.with_gpu_lanes(nest, choice, lanes)
            if limits.target == "gpu"
            else replace(choice, lanes=lanes)
        )

    def _worth_arranging(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        """On a GPU the extra kernel pays only if the work-items of a warp would read many cache lines."""
        least = 1 if limits.target == "cpu" or limits.smallest or nest.crosses else 8 * choice.lanes
        return any(loops[-1].length >= least for loops in self._scattered(nest, choice).values())

    def _scattered(self, nest: Nest, choice: Choice) -> dict[Access, list[Loop]]:
        """The inputs, with their loops, that are reused often and lie in another order than the lead."""
        along, cols = self.along(nest, choice), roles(nest, choice)["col"]
        found = {}
        for access, walk in nest.walks.items():
            own = [loop for loop in nest.loops if walk.step(loop)]
            strided = bool(along) and walk.distance(along[-1]) > 1 and any(map(walk.step, cols))
            reused = 4 * typical(count(own)) <= typical(count(nest.loops))
            if strided and reused and Buffer("copy", access.name) in nest.stage.buffers:
                found[access] = own
        return found

    def _arrange(self, result: Grid, limits: Limits) -> Homes:
        """Plans copies of the scattered inputs in the lead's order, and returns the walks over them."""
        prelude = result.prelude
        nest = prelude.nest
        chosen = self._scattered(nest, prelude.choice) if prelude.choice.arrange else {}
        prelude.define(ARRANGES=bool(chosen))
        if not chosen:
            return {}
        walks: Homes = {}
        for access in nest.stage.accesses:
            name, loops = access.name, chosen.get(access)
            prelude.macro(f"{name}_ARRANGED", int(bool(loops)))
            if loops:
                source = nest.walks[access]
                terms = prelude.terms(f"{name}_source", {f"{name}_nth": loops}, source.step)
                first = prelude.argument(f"{name}_start", source.base)
                prelude.offset(f"{name}_SOURCE({name}_nth)", [first, *terms])
                prelude.macro(f"{name}_COPIED", prelude.argument(f"{name}_copied", count(loops)))
                steps = dense_steps(tuple(loop.length for loop in loops))
                walk = Walk(0, {(loop.index, loop.axis): n for loop, n in zip(loops, steps)}, source.itemsize)
                walks[access] = Buffer("copy", name), walk
                result.workspace[Buffer("copy", name)] = count(loops) * source.itemsize
        group = min(limits.max_group, 4 if limits.smallest else 128)
        prelude.define(ARRANGE_GROUP=group)
        result.shapes["arrange"] = (ceil_div(larger(0, *map(count, chosen.values())), group), group)
        return walks
