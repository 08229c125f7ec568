"""The part of the prelude that all schedules of a contraction share: terms, operands, copies and parts."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from opsmith.core import dtypes
from opsmith.core.dtypes import Array
from opsmith.core.model import Buffer
from opsmith.core.symbols import is_symbol, larger, linear, typical

from ...grid import Grid, Limits, ceil_div, power_of_two
from ...nest import Nest
from ...policy import Choice
from ...prelude import Prelude
from ..common import HEADERS, VECTOR_HEADERS
from . import copies
from .analysis import Unsuitable
from .forms import even_run
from .macros import define_for, run_macros, sum_of
from .operands import Operands, Side, holds
from .options import most_resident
from .profile import scratch_budget
from .sums import MAX_PARTS, stretch

# A probe runs a large call's choice on small tensors, with as many parts.
_HARMLESS_SCRATCH = 64 << 20
_CACHED_BYTES = 16 << 20  # of an operand, that a GPU keeps near while the other passes


class Frame:
    def __init__(self, nest: Nest, choice: Choice, limits: Limits, operands: Operands) -> None:
        self.nest, self.choice, self.limits, self.operands = nest, choice, limits, operands
        self.product = product = operands.product
        self.roles = product.roles
        self.prelude = prelude = Prelude(nest, choice)
        self.grid = Grid(prelude, (*HEADERS, *VECTOR_HEADERS, "products.h"), {})
        self.grid.flops = product.flops
        partials = product.results * choice.parts * (choice.parts > 1)
        scratch = operands.copied_bytes + partials * nest.problem.acc.itemsize
        reach = larger(nest.reach, operands.copied_bytes // 2, partials, product.terms)
        if scratch > larger(2 * scratch_budget(nest), _HARMLESS_SCRATCH):
            raise Unsuitable
        if reach >= 2**31 and not choice.wide:
            raise Unsuitable
        if choice.group > limits.max_group or not 1 <= choice.parts <= MAX_PARTS:
            raise Unsuitable

        prelude.common(limits.effort(choice), limits.nvidia)
        prelude.define(STEPS=choice.steps, TEAM=choice.team, TEAMS=choice.teams, HEIGHT=choice.height)
        prelude.define(WIDTH=choice.lanes, LOOPED_LANES=choice.looped, STOWED=0, SWEEPS=False)
        prelude.define(SPLIT=choice.parts > 1, BANKED=choice.banked, SMALLEST=limits.smallest)
        prelude.define(STRETCH=stretch(product.terms, limits) if choice.banked else 1)
        if limits.nvidia and choice.target == "gpu":
            if not 1 <= choice.fill <= most_resident(choice.group, 32):
                raise Unsuitable
            prelude.define(RESIDENT_GROUPS=choice.fill)
        self.argument("ROWS", product.count("row"))
        self.size("COLS", product.count("col"))
        self.size("PHASES", product.count("phase"))
        prelude.macro("PARTS", prelude.argument("parts", choice.parts) if choice.parts > 1 else 1)
        assert nest.stage.contraction
        summed = [*nest.stage.contraction.summed.values(), *(nest.stage.cols[n.index] for n in nest.spread)]
        sums_batch = nest.problem.signature.outermost in summed
        self.open_depth = sums_batch or is_symbol(product.count("k"))  # whether it is an argument
        (self.argument if self.open_depth else self.size)("DEPTH", product.count("k"))
        self._define_table()
        copies.define(self.grid, limits, operands)

    def argument(self, name: str, value: int) -> None:
        self.prelude.macro(name, self.prelude.argument(name.lower(), value))

    def size(self, name: str, value: int) -> None:
        self.prelude.macro(name, self.prelude.size(name.lower(), value))

    def units(self, rows: int, cols: int, **inner: int) -> dict[str, int]:
        """The loops over tiles, innermost first. Tiles that are neighbours in memory run at the same time."""
        product = self.product
        units = {"panel": ceil_div(product.count("col"), cols), **inner, "phase": product.count("phase")}
        if not inner and self._keeps_left_in_cache():
            units = {"strip": ceil_div(product.count("row"), rows), **units}
        outer = [("strip", ceil_div(product.count("row"), rows)), ("batch", product.count("batch"))]
        order = {loop.index: position for position, loop in enumerate(self.nest.loops)}
        last = [
            max((order[loop.index] for loop in self.roles[role]), default=-1) for role in ("row", "batch")
        ]
        return {**units, **dict(outer[::-1] if last[1] > last[0] else outer), "part": self.choice.parts}

    def _keeps_left_in_cache(self) -> bool:
        """Whether to go down all the rows first. A large right operand is then read from memory once."""
        left, right = (
            typical(self.product.count(side.role) * self.product.terms) * side.dtype.itemsize
            for side in self.operands.sides
        )
        return self.choice.target == "gpu" and right > max(left, _CACHED_BYTES)

    def number_units(self, lengths: Mapping[str, int]) -> int:
        """Lays the kernel's units out, given the turns of each of their loops, innermost first."""
        inside = "(unit)"
        for name, length in lengths.items():
            known = {"phase": "PHASES", "part": "PARTS", "down": "TEAMS"}.get(name)
            give = self.prelude.size if name == "panel" else self.prelude.argument
            if name == "batch" and not self.roles["batch"]:
                known = "1"
            text = known or give(f"{name}_count", length)
            self.prelude.macro(f"{name.upper()}_OF(unit)", f"({inside} % {text})")
            inside += f" / {text}"
        return math.prod(lengths.values())

    def define_side(self, side: Side, grain: int) -> None:
        """Quantity 0 of a side is its offset, and the others are the coordinates that it checks."""
        prelude, roles, name = self.prelude, self.roles, side.name
        of_place, of_k, inner = [], [], []
        for number, form in enumerate(side.forms):
            stem = f"{name}{number}"
            places = {"batch": roles["batch"], f"{name}_place": roles[side.role]}
            if side.role == "row":
                places["start"] = roles["col"]
            terms = prelude.terms(stem, places, form.step)
            if number == 0 and not side.copy:
                terms.append(prelude.argument(f"{name}_base", side.base + form.constant))
            elif form.constant or (number and not self.choice.literal):
                terms.append(prelude.size(f"{stem}_constant", form.constant))
            if side.copy and side.role == "col":
                terms.append("right_ACROSS(right_place)")
            of_place.append(sum_of(terms))
            of_k.append(sum_of(prelude.terms(stem, {"k": roles["k"]}, form.step)))
            step = form.step(roles["k"][-1]) if roles["k"] else 0
            inner.append(prelude.size(f"{stem}_inner", step) if step else "0")
        prelude.table(f"{name}_OF_PLACE(nth, {name}_place)", "nth", of_place)
        prelude.table(f"{name}_OF_K(nth, k)", "nth", of_k)
        prelude.table(f"{name}_INNER(nth)", "nth", inner)
        limits = [prelude.size(f"{name}_limit{n}", check.length) for n, check in enumerate(side.checks)]
        prelude.table(f"{name}_LIMIT(nth)", "nth", ["0", *limits])

        assert self.nest.stage.contraction
        prologue = self.nest.stage.contraction.prologues[side.role == "col"]
        given = bool(side.copy) or getattr(self.product, name).buffer in self.nest.layouts
        plain = bool(side.copy) or (given and holds(self.nest, prologue.identity))
        keeps_zero = plain and (prologue.zero_outside or not side.padding)
        macros: dict[str, object] = {
            "BUFFER": side.buffer,
            "TYPE": dtypes.TOKENS[side.dtype],
            "GIVEN": given,
            "CHECKS": len(side.checks),
            "EXCLUDING": len(side.excluding),
            "KEEPS_ZERO": keeps_zero,
            "RAW": keeps_zero and side.dtype == self.nest.problem.acc,
        }
        define_for(self.prelude, name, macros | run_macros(side, grain, self.choice))

    def define_loader(
        self, side: Side, places: int, grain: int, most_lanes: int, *, along_terms: bool = False
    ) -> None:
        """Spreads a slice over a work-group, whose neighbours take neighbours in memory, or else terms."""
        choice, along_terms = self.choice, along_terms or self.operands.lies_along_terms(side)
        extents = [choice.depth, places] if along_terms else [places, choice.depth]
        if extents[0] % grain:
            raise Unsuitable
        near = min(power_of_two(extents[0] // grain), most_lanes, choice.group & -choice.group)
        lanes = [near, choice.group // near]
        turns = [ceil_div(extents[0] // grain, lanes[0]), ceil_div(extents[1], lanes[1])]
        term, place = (0, 1) if along_terms else (1, 0)
        self.define_side(side, grain)
        define_for(self.prelude, side.name, {"SIZE": places, "ALONG_TERMS": along_terms})
        define_for(self.prelude, side.name, {"PLACE_LANES": lanes[place], "TERM_LANES": lanes[term]})
        define_for(self.prelude, side.name, {"PLACES": turns[place], "TERMS": turns[term]})

    def is_even(self, length: int) -> bool:
        """Whether offsets and coordinates move by constant steps within each slice of this many terms."""
        forms = [form for side in self.operands.sides for form in side.forms]
        return self.choice.literal and even_run(self.roles["k"], forms) % length == 0

    def _define_table(self) -> None:
        """Where each phase's entries begin, then for each entry what it adds to each quantity."""
        product = self.product
        forms = [form for side in self.operands.sides for form in side.forms]
        columns = []
        if product.tabled:
            phases, taps = np.nonzero(product.valid)
            starts = np.searchsorted(phases, np.arange(len(product.valid) + 1))
            columns = [form.over(self.roles["phase"], self.roles["tap"])[phases, taps] for form in forms]
            columns = self._with_columns_for_arguments(columns)
            table = np.concatenate([starts, np.stack(columns, axis=1).ravel()])
            self.grid.tables[Buffer("taps")] = table.astype(np.int64 if self.choice.wide else np.int32)
        self.prelude.define(TABLED=product.tabled, COLUMNS=len(columns or forms))
        self.prelude.define(left_COLUMN=0, right_COLUMN=len(self.operands.left.forms))

    def _with_columns_for_arguments(self, columns: list[Array]) -> list[Array]:
        """The table must serve every length, so it holds how often an entry takes each step that varies."""
        plain, more, sums = [], list[Array](), []
        for column in columns:
            constants, multiples = linear(column.tolist())
            plain.append(np.array(constants))
            terms = []
            for step, counts in multiples:
                place = len(columns) + len(more)
                terms.append(f"(entry)[{place}] * {self.prelude.argument(f'tap_step{place}', step)}")
                more.append(np.array(counts))
            sums.append(sum_of(terms))
        if more:
            self.prelude.table("MORE_OF_TAP(column, entry)", "column", sums)
            self.grid.headers += ("taps.h",)
        return plain + more
