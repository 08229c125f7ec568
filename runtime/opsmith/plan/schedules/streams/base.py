"""The part of a stream's layout that is the same whatever multiplies."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from opsmith.core import dtypes
from opsmith.core.expressions import evaluate
from opsmith.core.model import Buffer, Peak
from opsmith.core.symbols import larger, smaller, typical

from ...grid import Grid, Limits, ceil_div, clip, define_accesses
from ...nest import Nest, count
from ...policy import Choice
from ...prelude import Prelude
from ..base import Schedule
from ..common import HEADERS, VECTOR_HEADERS, find_homes, fits
from ..products.macros import define_for, sum_of
from ..products.operands import holds
from ..products.options import most_resident
from .shape import Operand, Shape

_TILE_WORDS = 64  # each has a bit for 32 tiles of one part
_MOST_PARTS = 1024
_PART_RUN = 36  # the most parts whose records are loaded at once


@dataclass
class Tiles:
    """How a schedule keeps a stream's operands. The macros of each name come with it."""

    unit: int  # divides the results of a row that one work-group has
    headers: tuple[str, ...]
    macros: dict[str, object]
    nbytes: int = 0
    spare_bytes: int = 0  # of its other arrays in local memory
    takes_slopes: bool = False  # whether a peak that is a multiple of a dot is kept as that dot
    own: dict[str, dict[str, object]] = field(default_factory=dict)

    def reserve(self, nbytes: int) -> int:
        self.nbytes += nbytes
        return self.nbytes - nbytes


class StreamSchedule(Schedule):
    """A choice has `teams` of `team` work-items with `height` rows each, and tiles of `depth` cols."""

    patterns = ("stream",)
    templates = ("stream",)
    moves = (("teams", ""), ("depth", ""), ("teams", "depth"), ("parts", ""), ("fill", ""))

    @abstractmethod
    def shapes(self, shape: Shape, base: Choice, limits: Limits) -> Iterator[Choice]:
        """The tiles to try, best first."""

    @abstractmethod
    def tiles(self, shape: Shape, choice: Choice, limits: Limits) -> Tiles | None:
        """None if the choice is not legal."""

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """Tiles that leave few work-items on a compute unit come last, but before storing the pairs."""
        shape, crowding = Shape(nest), []
        for choice in self.shapes(shape, base, limits) if shape.suits and base.target in self.targets else ():
            if not (tiles := self.tiles(shape, choice, limits)):
                continue
            local_bytes = _local_bytes(shape, choice, tiles)
            if limits.nvidia and (limits.smallest or local_bytes <= limits.most_local_bytes):
                choice = replace(
                    choice, fill=min(choice.fill, most_resident(choice.group, 32, local_bytes, limits))
                )
            choice = replace(choice, parts=_parts(shape, choice, limits))
            if limits.smallest or (local_bytes <= limits.local_share(choice.group) and choice.group >= 64):
                yield 0, choice
            elif local_bytes <= limits.most_local_bytes:
                crowding.append((local_bytes / choice.group, choice))
        yield from sorted(crowding, key=lambda offer: offer[0])

    def edges(self, choice: Choice) -> set[int]:
        return {choice.teams * choice.height, choice.depth, choice.depth * choice.parts, 16}

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        shape = Shape(nest)
        legal = (
            shape.suits
            and choice.target in self.targets
            and fits(nest, choice, limits)
            and not limits.most_turns
        )
        tiles = self.tiles(shape, choice, limits) if legal and choice.parts <= _MOST_PARTS else None
        if not tiles or _local_bytes(shape, choice, tiles) > limits.most_local_bytes:
            return None
        if limits.nvidia and choice.fill > most_resident(choice.group, 32):
            return None
        fits_lines = (each.length <= each.padded(16) for each in shape.operands.values())
        if not all(fits_lines) or ceil_div(shape.cols, choice.depth * choice.parts) > 32 * _TILE_WORDS:
            return None

        prelude = Prelude(nest, choice)
        prelude.common(limits.effort(choice), limits.nvidia)
        grid = Grid(prelude, (*HEADERS, *VECTOR_HEADERS, "stream.h", *tiles.headers), {}, flops=shape.flops)
        prelude.define(TEAM=choice.team, TEAMS=choice.teams, HEIGHT=choice.height, STEPS=choice.steps)
        prelude.define(
            LOOPED_LANES=choice.target == "cpu", STOWED=0, SWEEPS=False, ALONG_ROWS=False, RAGGED=False
        )
        prelude.define(SMALLEST=limits.smallest, PANELS=choice.panels, CHECKS=nest.stage.checks != "none")
        prelude.define(SHARED_BYTES=tiles.nbytes, TILE_WORDS=_TILE_WORDS, **tiles.macros)
        if limits.nvidia and choice.target == "gpu":
            prelude.define(RESIDENT_GROUPS=choice.fill)
        _define_operands(prelude, shape, tiles)
        _define_accesses(grid, shape)
        _define_ends(prelude, shape)
        return grid if _define_units(grid, shape, tiles, limits) else None


def _local_bytes(shape: Shape, choice: Choice, tiles: Tiles) -> int:
    own = tiles.nbytes + tiles.spare_bytes + 16 * shape.stream.col_values * choice.depth
    return 8 * _TILE_WORDS + own * (choice.target == "gpu")


def _parts(shape: Shape, choice: Choice, limits: Limits) -> int:
    """As many as fill the device, while each has a few tiles."""
    tiles = ceil_div(shape.cols, choice.depth)
    if limits.smallest:
        return max(3 if shape.cols % 2 else 1, ceil_div(tiles, 32 * _TILE_WORDS))
    units = shape.batches * ceil_div(shape.rows, choice.teams * choice.height) * choice.panels
    parts = clip(limits.compute_units * choice.fill // units, 1, min(max(tiles // 2, 1), 128))
    return max(parts, ceil_div(tiles, (16 if limits.varying else 32) * _TILE_WORDS))


def _define_operands(prelude: Prelude, shape: Shape, tiles: Tiles) -> None:
    for dot in shape.stream.dots:
        define_for(prelude, dot.name, {"NEED": dot in shape.dots})
    for peak in shape.stream.peaks:
        define_for(prelude, peak.name, {"LINEAR": tiles.takes_slopes and _is_linear(shape.nest, peak)})
    for dot in shape.dots:
        define_for(prelude, dot.name, {"DEPTH": shape.operands[dot.of_cols].padded(16)})
    for lines in shape.stream.operands:
        define_for(prelude, lines.name, {"NEED": lines.name in shape.operands})
    for name, operand in shape.operands.items():
        define_for(prelude, name, _line_macros(prelude, shape, operand))
    for name, macros in tiles.own.items():
        define_for(prelude, name, macros)


def _is_linear(nest: Nest, peak: Peak) -> bool:
    return holds(nest, peak.linear) and 2.0**-64 < evaluate(peak.slope, nest.problem.sizes.values) < 2.0**64


def _line_macros(prelude: Prelude, shape: Shape, operand: Operand) -> Mapping[str, object]:
    lines, walk = operand.lines, operand.walk
    start, along = [], []
    if walk:
        along = prelude.terms(lines.name, {"inner": operand.inner}, walk.step)
        if all(lines.indices):
            start = [prelude.argument(f"{lines.buffer.name}_base", walk.base)]
            start += prelude.terms(lines.name, shape.roles, walk.step)
    return {
        "BUFFER": lines.buffer.name,
        "TYPE": f"{lines.buffer.name}_TYPE",
        "GIVEN": walk is not None,
        "OF_COLS": lines.of_cols,
        "DENSE": operand.dense,
        "INNER": prelude.size(f"{lines.name}_inner", operand.length),
        "AT(row, col)": f"({sum_of(start)})",
        "ALONG(inner)": f"({sum_of(along)})",
    }


def _define_accesses(grid: Grid, shape: Shape) -> None:
    """Where a product's results are stored, `col` runs over its width."""
    prelude, nest, widths = grid.prelude, shape.nest, shape.stream.widths
    homes, rest = find_homes(grid), list(nest.stage.accesses)
    loops = {each.width: nest.expand({i: widths[i] for i in each.width}) for each in shape.stream.products}
    lanes = 2 if prelude.choice.literal and not any(count(each) % 2 for each in loops.values()) else 1
    prelude.define(LANES=lanes)
    for width, along in sorted(loops.items(), key=lambda entry: len(entry[0])):
        own = [each for each in rest if set() < widths.keys() & set(each.indices) <= set(width)]
        define_accesses(prelude, {**shape.roles, "col": along}, "col", homes=homes, lanes=lanes, accesses=own)
        rest = [each for each in rest if each not in own]
    define_accesses(prelude, shape.roles, homes=homes, lanes=lanes, accesses=rest)
    for access in rest:
        prelude.define(**{f"{access.name}_RUN": 1} if access.buffer else {})


def _define_ends(prelude: Prelude, shape: Shape) -> None:
    """An index rises through a block of rows or cols, unless one outside it changes."""
    for index in shape.stream.ranged:
        role, loops = next(
            (item for item in shape.roles.items() if any(each.index == index for each in item[1])), ("", [])
        )
        first = next((at for at, loop in enumerate(loops) if loop.index == index), 0)
        wraps = "0"
        if first:
            period = count(loops[first:])
            ends = (prelude.quotient(end, f"{index}_period", period) for end in (role, f"last_{role}"))
            wraps = f"({' != '.join(ends)})"
        last = shape.nest.problem.sizes.count(shape.nest.stage.indices[index]) - 1
        define_for(
            prelude, index, {"WRAPS": wraps, "LAST": f"(long){prelude.argument(f'{index}_last', last)}"}
        )


def _define_units(grid: Grid, shape: Shape, tiles: Tiles, limits: Limits) -> bool:
    """The launches and their scratch memory. False if offsets do not reach all of that."""
    prelude, choice, stream = grid.prelude, grid.prelude.choice, shape.stream
    strips, all_tiles = ceil_div(shape.rows, choice.teams * choice.height), ceil_div(shape.cols, choice.depth)
    parts = smaller(choice.parts, all_tiles)
    prelude.define(ROWS=prelude.argument("rows", shape.rows), COLS=prelude.size("cols", shape.cols))
    prelude.define(STRIPS=prelude.argument("strips", strips), ALL_TILES=prelude.size("all_tiles", all_tiles))
    prelude.define(SPLIT=choice.parts > 1, PARTS=prelude.argument("parts", parts) if choice.parts > 1 else 1)
    prelude.define(
        PART_RUN=2 if limits.smallest else ceil_div(choice.parts, ceil_div(choice.parts, _PART_RUN))
    )
    record = ceil_div(stream.states, 2) * 2
    for each in stream.products:
        needed = each in shape.products
        panel = shape.panel(each.operand, choice.panels, tiles.unit) if needed else tiles.unit
        width = shape.nest.problem.sizes.count(*(stream.widths[index] for index in each.width))
        macros = {"PANEL": panel, "SLOT": record, "WIDTH": prelude.size(f"{each.symbol}_width", width)}
        define_for(prelude, each.symbol, macros)
        record += panel * choice.panels * needed
    team = 1 if choice.target == "cpu" else min(limits.widest_group, 4 if limits.smallest else 64)
    prelude.define(STATES=stream.states, RECORD=record, FINISH_TEAM=team, SURVEYED=stream.surveyed)

    blocks, records = (
        shape.batches * (strips + all_tiles),
        shape.batches * shape.rows * parts * (choice.parts > 1),
    )
    if stream.surveyed:
        prelude.define(SURVEY_GROUP=team, BATCHES=prelude.argument("batches", shape.batches))
        grid.shapes["survey"] = (ceil_div(blocks, team), team)
        grid.workspace[Buffer("ends")] = blocks * stream.surveyed * 2 * dtypes.INT64.itemsize
    grid.shapes["main"] = (shape.batches * strips * parts * choice.panels, choice.group)
    if choice.parts > 1:
        grid.shapes["finish"] = (shape.batches * shape.rows, team)
        grid.workspace[Buffer("partials")] = records * record * shape.nest.problem.acc.itemsize
    return choice.wide or larger(records * record, 2 * blocks * stream.surveyed) < 2**31


def few_rows(shape: Shape, most: int) -> bool:
    return bool(typical(shape.rows) <= most)
