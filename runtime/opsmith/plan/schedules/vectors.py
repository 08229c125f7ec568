"""What the schedules share whose kernels loop over vectors, with the macros of `vectors.h`."""

from __future__ import annotations

from dataclasses import replace

from ..grid import UNIT_BYTES, Grid, Homes, Limits, ceil_div, define_accesses, is_power_of_two, lane_mode
from ..nest import Loop, Nest, count, runs
from ..policy import Choice
from .base import Schedule
from .common import fits
from .folding import roles

# The converted elements that a work-item holds on AMD's GPUs. With its other values it takes up to three
# times their registers, and two waves on a SIMD leave it 256.
AMD_HELD_BYTES = 256

# How many elements ahead a CPU prefetches. Across memory, those are of a later work-item's strip.
_AHEAD_IN_ROW, _AHEAD_OF_STRIP = 2048, 64


class Vectorised(Schedule):
    def along_rows(self, choice: Choice) -> bool:
        """Whether its vectors lie along the rows, and not along the cols."""
        return False

    def along(self, nest: Nest, choice: Choice) -> list[Loop]:
        return roles(nest, choice)["row" if self.along_rows(choice) else "col"]

    def vector_count(self, nest: Nest, choice: Choice) -> int:
        """The vectors that it takes to span the loops that they lie along."""
        return ceil_div(count(self.along(nest, choice)) + choice.lead_in, choice.lanes)

    def pitch(self, choice: Choice) -> int:
        """The cols from one vector of a work-item to its next."""
        return choice.cluster * choice.team * (1 if self.along_rows(choice) else choice.lanes)

    def capacity(self, choice: Choice) -> int:
        """The most cols that a team takes."""
        return self.pitch(choice) * choice.steps * choice.blocks

    def rows_of_group(self, choice: Choice) -> int:
        return choice.teams * (choice.lanes if self.along_rows(choice) else 1)

    def edges(self, choice: Choice) -> set[int]:
        rows, pitch = self.rows_of_group(choice), self.pitch(choice)
        return {choice.lanes, rows, rows * choice.turns, pitch, pitch * choice.steps, self.capacity(choice)}

    def most_gpu_lanes(self, nest: Nest) -> int:
        """Only bytes need 16 lanes to fill an access."""
        return 16 if any(walk.itemsize == 1 for walk in nest.whole) else 8

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        """Whether the device takes its work-groups, and its target has such vectors."""
        if not (fits(nest, choice, limits) and is_power_of_two(choice.lanes)):
            return False
        if choice.cluster > 1 and not self.holds_rows:
            return False
        if choice.peel and (self.along_rows(choice) or not can_peel(nest, choice.lanes)):
            return False
        if choice.target == "gpu":
            return choice.lanes <= self.most_gpu_lanes(nest) and not choice.looped
        return choice.lanes <= 64 and choice.group == 1

    def with_gpu_lanes(self, nest: Nest, choice: Choice, lanes: int) -> Choice:
        """Neighbouring work-items should read neighbouring addresses, so a vector never straddles a gap."""
        stretches = runs(self.along(nest, choice), nest.lead.step)
        if not stretches or stretches[0].step != 1:
            lanes = 1
        elif len(stretches) > 1:
            lanes = min(lanes, stretches[0].length & -stretches[0].length)
        return replace(choice, lanes=lanes, peel=not self.along_rows(choice) and can_peel(nest, lanes))

    def define_vectors(self, result: Grid, homes: Homes, *, full_blocks: bool) -> None:
        prelude = result.prelude
        nest, choice = prelude.nest, prelude.choice
        loops, along = roles(nest, choice), "row" if self.along_rows(choice) else "col"
        define_accesses(prelude, loops, along, nest.lead if choice.peel else None, homes)
        prelude.vectors()
        ragged = choice.peel or not choice.literal or count(loops[along]) % choice.lanes != 0
        prelude.define(ALONG_ROWS=along == "row", RAGGED=ragged and choice.lanes > 1 and not choice.lines)
        prelude.define(SWEEPS=self.sweeps, FULL_BLOCKS=full_blocks)
        if choice.looped:
            prelude.define(AHEAD=_AHEAD_OF_STRIP if along == "row" else _AHEAD_IN_ROW)
        shift = ["0"]
        if choice.peel:
            shift = [
                prelude.argument("shift", nest.lead.base),
                *prelude.terms("shift", {"row": nest.rows}, nest.lead.step),
            ]
        prelude.macro("SHIFT(row)", f"((index_t)({' + '.join(shift)}) % LANES)")


def can_peel(nest: Nest, lanes: int) -> bool:
    """Whether the lead's rows are contiguous, but do not all start at an aligned address."""
    single = len(runs(nest.cols, nest.lead.step)) == 1
    wide = lanes * nest.lead.itemsize >= UNIT_BYTES
    return (
        single
        and wide
        and not nest.crosses
        and lane_mode(nest.lead, nest.cols, nest.rows, lanes) == "CONTIGUOUS"
    )


def narrowest(nest: Nest) -> int:
    """The bytes of the smallest elements among the tensors that are read or written whole."""
    return min(walk.itemsize for walk in nest.whole or [nest.lead])


def toggled(choice: Choice) -> list[Choice]:
    """The choice with each of its switches the other way, where that can be legal."""
    names = [name for name in ("peel", "arrange") if getattr(choice, name)]
    names.append("hold" if choice.target == "gpu" else "looped")
    return [replace(choice, **{name: not getattr(choice, name)}) for name in names]  # type: ignore[arg-type]


def held_bytes(nest: Nest, choice: Choice) -> int:
    """What one step holds of all the tensors that are read whole."""
    walks = (
        walk for access, walk in nest.walks.items() if access.buffer and access.buffer.tensor in nest.reads
    )
    return (
        sum(max(choice.lanes * walk.itemsize, UNIT_BYTES) for walk in walks if walk in nest.whole)
        or UNIT_BYTES
    )


def most_steps_on_amd(nest: Nest, choice: Choice) -> int:
    """Those that a work-item can hold.

    Narrow elements take more registers once converted. A read at a computed index takes an address, and so
    does any other where the sizes are arguments.
    """
    widening = max(nest.problem.acc.itemsize // nest.lead.itemsize, 1) * (4 if nest.stage.indexed else 1)
    widening *= 1 if choice.literal else 2
    return max(AMD_HELD_BYTES // (held_bytes(nest, choice) * widening), 1)
