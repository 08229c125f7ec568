"""The `thin` schedule: few rows, whose sums the work-items of a group share. `thin.h` explains it.

A tile has `height` rows and `steps` times 8 cols. A work-item loads `blocks` runs of `lanes` terms at once.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from opsmith.backend.nvidia import tensor_cores
from opsmith.core.model import Stage
from opsmith.core.symbols import typical

from ...grid import Grid, Limits, ceil_div
from ...nest import Nest
from ...policy import Choice
from ..base import Cores
from . import estimates, options, results, spans, sums, tensor
from .analysis import Unsuitable
from .base import ProductSchedule
from .frame import Frame
from .macros import define_for
from .operands import Operands, holds, in_place
from .profile import Profile, profile

WARP = 32
_MOST_ROWS = 64
_MOST_REGISTERS = 168

# In microseconds of an H100, as the other estimates are.
_LAUNCH, _MEMORY, _PARTS = 6.0, 0.33, 6.0  # `_MEMORY` is for a megabyte
_CACHED, _PRODUCTS = 20.0, 6.0  # a compute unit's time for a million bytes, or products on ordinary cores
_TURN = 0.8


class Thin(ProductSchedule):
    name = "thin"
    templates = ("products", "thin")
    moves = (("team", "blocks"), ("team", ""), ("steps", ""), ("height", ""), ("blocks", ""), ("parts", ""))
    targets = ("gpu",)
    condenses = False

    def cores(self, choice: Choice) -> Cores:
        return "tensor" if choice.matrices else "ordinary"

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 0 if base.literal else None

    def serves(self, stage: Stage) -> bool:
        return stage.contraction is not None and not stage.contraction.window

    def tiling(self, choice: Choice) -> estimates.Tiling:
        return estimates.Tiling(choice.height, 8 * choice.steps)

    def edges(self, choice: Choice) -> set[int]:
        return super().edges(choice) | {_depth(choice)}

    def time(self, profile: Profile, choice: Choice, limits: Limits) -> float:
        tiling, terms = self.tiling(choice), max(profile.terms) / choice.parts
        each = ceil_div(tiling.groups(profile) * choice.parts, limits.compute_units)
        loads = (tiling.rows + tiling.cols) * terms / choice.lanes
        products = 0 if choice.matrices else tiling.rows * tiling.cols * terms
        busy = each * (16 * loads * _CACHED + products * _PRODUCTS) / 1e6
        waiting = ceil_div(each, choice.fill) * (1 + ceil_div(int(terms), _depth(choice))) * _TURN
        moving = estimates.longer(_MEMORY * profile.moved_bytes / 1e6, estimates.longer(busy, waiting))
        # The others' estimates leave out what it costs to store their operand.
        return (_LAUNCH + moving + _PARTS * (choice.parts > 1)) / (
            2 + choice.blocks if choice.computes else 1
        )

    def timed_choices(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        if limits.target == "cpu":
            return
        operands = in_place(nest)
        rows, terms = (typical(each) for each in (operands.product.count("row"), operands.product.terms))
        base = replace(base, lanes=_grain(operands), team=WARP)
        if limits.smallest or not base.literal:
            parts = options.features_to_test(operands)[2] if limits.smallest else 1
            tiny = replace(base, team=2 * WARP, steps=2, blocks=2, parts=parts, finishers=2)
            if limits.smallest and terms % 3:
                yield -1, replace(tiny, height=8, blocks=1 + (terms % 16 == 0), matrices=True, computes=True)
            yield 0, replace(tiny, height=16, matrices=True)
            yield 1, replace(tiny, height=2, lanes=min(base.lanes, 2) if base.literal else 1)
            return
        if min(rows, operands.product.count("col")) > _MOST_ROWS or base.lanes < 2 or terms < 128:
            return
        found = profile(nest, operands, base.lanes)
        matrices = bool(limits.tensor_cores) and _suits_tensor_cores(nest, operands)
        unit, most = (8, 32) if matrices else (1, 8)
        base = replace(base, matrices=matrices, height=unit * ceil_div(rows, unit * ceil_div(rows, most)))
        loads = [
            (1, False),
            (2, False),
            *[(4, True), (2, True), (1, True)] * (matrices and spans.exists(nest)),
        ]
        for team, steps, (blocks, computes) in itertools.product((128, 256, 512), (1, 2, 4), loads):
            choice = replace(base, team=team, steps=steps, blocks=blocks, computes=computes)
            registers, local_bytes = _registers(nest, choice), _local_bytes(nest, choice)
            if registers <= min(_MOST_REGISTERS, 65536 // team) and local_bytes <= limits.local_share(team):
                choice = replace(choice, fill=options.most_resident(team, registers, local_bytes, limits))
                splits = self.timed_splits(found, choice, limits)
                yield from ((time, replace(each, banked=False)) for time, each in splits)

    def grid(self, nest: Nest, choice: Choice, limits: Limits) -> Grid:
        operands, tiling = in_place(nest), self.tiling(choice)
        each = ceil_div(operands.product.terms, _depth(choice) * choice.parts) * _depth(choice)
        if choice.matrices:
            suits = _suits_tensor_cores(nest, operands) and each <= tensor.MAX_TERMS * _sharers(choice)
            suits = suits and (choice.lanes, choice.height % 8, choice.steps % 2) == (8, 0, 0)
            suits = suits and _sharers(choice) + choice.parts <= sums.MAX_PARTS
        else:
            suits = each // _sharers(choice) + _sharers(choice) + choice.parts <= sums.MAX_DEPTH
        if not (
            suits
            and choice.matrices >= choice.computes
            and choice.team % WARP == 0
            and choice.teams == 1
            and _grain(operands) % choice.lanes == 0
            and _registers(nest, choice) <= 255
            and _local_bytes(nest, choice) <= limits.most_local_bytes
        ):
            raise Unsuitable

        layout = Frame(nest, choice, limits, operands)
        prelude = layout.prelude
        for side, places, lanes in zip(operands.sides, (tiling.rows, tiling.cols), (_left_lanes(choice), 8)):
            layout.define_side(side, choice.lanes)
            define_for(prelude, side.name, {"SIZE": places, "PLACE_LANES": lanes, "PLACES": places // lanes})
            define_for(prelude, side.name, {"ALONG_TERMS": True, "TERM_LANES": 4, "TERMS": choice.blocks})
        if choice.computes:
            spans.define(layout, choice.blocks * choice.lanes)
        results.define(layout, 1, 1, along_rows=False)
        prelude.define(TILE_ROWS=tiling.rows, TILE_DEPTH=_depth(choice), EVEN=layout.is_even(_depth(choice)))
        native = bool(limits.tensor_cores)
        prelude.define(
            **tensor_cores.macros(tiling.cols, operands.left.dtype, warpgroups=False, native=native)
        )
        prelude.define(MATRICES=choice.matrices, FRAGMENT_COUNT=choice.steps + choice.height // 8)
        units = layout.units(tiling.rows, tiling.cols)
        layout.grid.shapes["main"] = (layout.number_units(units), choice.group)
        primitives = tensor_cores.headers(warpgroups=False, native=native) if choice.matrices else ()
        layout.grid.headers += (*primitives, "thin.h")
        return layout.grid


def _grain(operands: Operands) -> int:
    most = min(16 // max(side.dtype.itemsize for side in operands.sides), 8)
    return min(operands.grain(side, "k", most) for side in operands.sides)


def _suits_tensor_cores(nest: Nest, operands: Operands) -> bool:
    """They multiply the runs as they come from memory."""
    assert nest.stage.contraction
    as_stored = all(holds(nest, prologue.identity) for prologue in nest.stage.contraction.prologues)
    return tensor.accepts(nest) and as_stored and not operands.left.padding and _grain(operands) == 8


def _depth(choice: Choice) -> int:
    """The terms that a work-group takes in one turn."""
    return choice.team // 8 * choice.blocks * choice.lanes


def _left_lanes(choice: Choice) -> int:
    return 8 if choice.matrices else 1


def _sharers(choice: Choice) -> int:
    return choice.team // (WARP if choice.matrices else 8)


def _registers(nest: Nest, choice: Choice) -> int:
    places = choice.height // _left_lanes(choice) + choice.steps
    totals = choice.height * choice.steps * nest.problem.acc.itemsize // (16 if choice.matrices else 4)
    return places * (4 * choice.blocks + 1) + totals + 24


def _local_bytes(nest: Nest, choice: Choice) -> int:
    return _sharers(choice) * choice.height * 8 * choice.steps * nest.problem.acc.itemsize
