"""Turns a contraction's indices into the loops of a matrix product, and its equations into a table of taps.

An equation such as `h == p * stride + r` has a solution only for some `r`, and which those are depends on
`h % stride`. So `h` is split into that phase and a row, and each phase lists its own taps.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..dtypes import Array
from ..expressions import evaluate
from ..model import Affine, Contraction
from .nest import Loop, Nest, Walk, count

Variable = tuple[str, int]  # one axis of an index

MAX_TABLE = 1 << 22
MAX_COORDINATE = 1 << 30


@dataclass
class Form:
    """A linear function of the indices' axes."""

    constant: int
    factors: dict[Variable, int]


@dataclass
class Quantity:
    """A step for each loop outside the table, plus a shift for each phase and tap."""

    shifts: Array
    steps: dict[Loop, int] = field(default_factory=dict)

    def step(self, loop: Loop) -> int:
        return self.steps.get(loop, 0)


@dataclass
class Product:
    roles: dict[str, list[Loop]]  # batch, phase, row, col, tap and k
    left: Quantity  # the left operand's offset
    checks: list[tuple[Quantity, int]]  # coordinates that may be out of range, with their lengths
    excluding: int  # how many of them, the first ones, drop their term then
    valid: Array  # for each phase and tap, whether the equations can hold
    overhang: list[Loop]  # axes whose rows run past their end in the last phases

    def table(self) -> Array:
        """What `products.h` reads as `taps`."""
        phases, taps = np.nonzero(self.valid)
        starts = np.searchsorted(phases, np.arange(len(self.valid) + 1))
        columns = [taps, *(q.shifts[phases, taps] for q in (self.left, *(check for check, _ in self.checks)))]
        return np.concatenate([starts, np.stack(columns, axis=1).ravel()])


class Unsuitable(Exception):
    """The sizes call for the general schedule."""


class Analysis:
    def __init__(self, nest: Nest, contraction: Contraction) -> None:
        self.nest = nest
        self.contraction = contraction
        self.sizes = nest.problem.sizes
        self.dims = {**nest.stage.indices, **contraction.summed}
        self.lengths = {
            (index, axis): length
            for index, dim in self.dims.items()
            for axis, length in enumerate(self.sizes.extents(dim))
        }
        if 0 in self.lengths.values():
            raise Unsuitable
        self.equations = {
            (index, axis): self._form(affine, axis)
            for index, affine in contraction.equations.items()
            for axis in range(len(self.sizes.extents(self.dims[index])))
        }
        self.divisors = {solved: -form.factors.pop(solved, 0) for solved, form in self.equations.items()}
        if not all(0 < abs(divisor) < MAX_COORDINATE for divisor in self.divisors.values()):
            raise Unsuitable

    def product(self) -> Product:
        nest, contraction = self.nest, self.contraction
        left = contraction.left
        owner = nest.problem.signature.tensors.get(left.tensor) or nest.definition.values[left.tensor]
        layout = nest.layouts.get(left)
        offset = Form(0, {})
        padding = []
        for slot, (affine, dim) in enumerate(zip(contraction.left_indices, owner.dims)):
            for axis, length in enumerate(self.sizes.extents(dim)):
                form, step = self._form(affine, axis), layout.steps[slot][axis] if layout else 0
                offset.constant += form.constant * step
                for variable, factor in form.factors.items():
                    offset.factors[variable] = offset.factors.get(variable, 0) + factor * step
                low, high = self._range(form)
                if low < 0 or high >= length:
                    padding.append((form, length))
        if padding and not contraction.padded:
            raise Unsuitable
        excluding = [
            (Form(0, {solved: 1}), self.lengths[solved]) for solved in self.equations if self._escapes(solved)
        ]

        roles = self._roles([*self.equations.values(), *(form for form, _ in padding)], offset)
        if count(roles["phase"]) * count(roles["tap"]) > MAX_TABLE:
            raise Unsuitable
        valid = np.ones((count(roles["phase"]), count(roles["tap"])), bool)
        solutions = {}
        for solved, form in self.equations.items():
            scaled, divisor = self._quantity(form, roles, {}), self.divisors[solved]
            valid &= scaled.shifts % divisor == 0
            solutions[solved] = Quantity(
                scaled.shifts // divisor, {k: v // divisor for k, v in scaled.steps.items()}
            )
        checks = [(self._quantity(form, roles, solutions), length) for form, length in excluding + padding]
        overhang = [
            replace(loop, length=self.lengths[loop.index, loop.axis])
            for loop in roles["phase"]
            if self.lengths[loop.index, loop.axis] % loop.length
        ]
        return Product(
            roles, self._quantity(offset, roles, solutions), checks, len(excluding), valid, overhang
        )

    def _form(self, affine: Affine, axis: int) -> Form:
        def value(text: str) -> int:
            result = evaluate(text, self.sizes.values)
            return int(result[axis] if isinstance(result, tuple) else result)

        factors = {}
        for index, text in affine.factors.items():
            is_group = isinstance(self.sizes.values[self.dims[index]], tuple)
            factors[index, axis if is_group else 0] = value(text)
        return Form(value(affine.constant), factors)

    def _range(self, form: Form) -> tuple[int, int]:
        reaches = [factor * (self.lengths[variable] - 1) for variable, factor in form.factors.items()]
        low, high = (form.constant + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        if max(-low, high, *map(abs, form.factors.values())) >= MAX_COORDINATE:
            raise Unsuitable
        return low, high

    def _escapes(self, solved: Variable) -> bool:
        """Whether a whole solution can lie outside its dim."""
        divisor = self.divisors[solved]
        low, high = sorted(end if divisor > 0 else -end for end in self._range(self.equations[solved]))
        return -(-low // abs(divisor)) < 0 or high // abs(divisor) >= self.lengths[solved]

    def _roles(self, shifted: Sequence[Form], offset: Form) -> dict[str, list[Loop]]:
        nest, contraction = self.nest, self.contraction
        roles: dict[str, list[Loop]] = {role: [] for role in ("batch", "phase", "row", "col", "tap", "k")}
        for loop in nest.loops:
            if loop.index in contraction.batch or loop.index in contraction.columns:
                roles["batch" if loop.index in contraction.batch else "col"].append(loop)
                continue
            periods = (
                abs(divisor)
                // math.gcd(divisor, self.equations[solved].factors.get((loop.index, loop.axis), 0))
                for solved, divisor in self.divisors.items()
            )
            period = min(math.lcm(*periods), loop.length)
            if period > 1:
                roles["phase"].append(replace(loop, length=period))
            if period < loop.length:
                roles["row"].append(replace(loop, length=-(-loop.length // period), scale=period))
        looped = {
            index: dim for index, dim in contraction.summed.items() if index not in contraction.equations
        }
        for loop in nest.expand(looped):
            is_tap = any(form.factors.get((loop.index, loop.axis)) for form in shifted)
            roles["tap" if is_tap else "k"].append(loop)
        roles["k"].sort(key=lambda loop: -abs(offset.factors.get((loop.index, loop.axis), 0)))
        return roles

    def _quantity(
        self, form: Form, roles: dict[str, list[Loop]], solutions: dict[Variable, Quantity]
    ) -> Quantity:
        walk = Walk(0, form.factors)
        phases, taps = (_offsets(roles[role], walk) for role in ("phase", "tap"))
        outside = roles["batch"] + roles["row"] + roles["k"]
        result = Quantity(form.constant + phases[:, None] + taps, {loop: walk.step(loop) for loop in outside})
        for solved, solution in solutions.items():
            factor = form.factors.get(solved, 0)
            result.shifts = result.shifts + factor * solution.shifts
            for loop in outside:
                result.steps[loop] += factor * solution.step(loop)
        return result


def _offsets(loops: Sequence[Loop], walk: Walk) -> Array:
    """The walk's offset at each flat position of these loops."""
    offsets = np.zeros(1, np.int64)
    for loop in loops:
        offsets = (offsets[:, None] + np.arange(loop.length) * walk.step(loop)).ravel()
    return offsets


def analyse(nest: Nest) -> Product | None:
    """The stage's contraction for these sizes, unless they rule the schedule out."""
    try:
        return Analysis(nest, nest.stage.contraction).product() if nest.stage.contraction else None
    except Unsuitable:
        return None
