"""Turns a contraction's indices into the loops of a matrix product.

An equation such as `h == p * stride + r` has a solution only for some `r`, and which those are depends on
`h % stride`. So `h` is split into that *phase* and a row, and each phase lists its own *taps*, the values of
`r` that serve it. Where cols are few, the phases can be *merged* into them instead: all phases then read the
same elements of the left operand, and the right one has zeros where a phase lacks a tap. Merging only
the last phase wastes less, and lets a tile hold neighbours in the output's memory. In the same way, small
products of a batch can be *bundled* into one, whose right operand or whose result is block-diagonal.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.expressions import evaluate
from opsmith.core.model import Affine, Buffer
from opsmith.core.symbols import is_symbol, typical

from ...nest import Layout, Loop, Nest, count
from ...policy import Merging
from .forms import Check, Form

Variable = tuple[str, int]  # one axis of an index
Roles = dict[str, list[Loop]]  # batch, phase, row, col, tap and k

MAX_TABLE = 1 << 22
MAX_COORDINATE = 1 << 30


class Unsuitable(Exception):
    """The sizes or the choice rule this way of running a contraction out."""


@dataclass(frozen=True)
class Indexing:
    """How an operand is read."""

    buffer: Buffer
    axes: list[Check]  # the coordinate on each of its axes
    excluding: list[Check]  # where one fails, there is no term
    padding: list[Check]  # where one fails, the operand has its value outside

    def offset(self, layout: Layout | None) -> Form:
        if layout is None:
            return Form()
        steps = (step for along in layout.steps for step in along)
        return sum((axis.form * step for axis, step in zip(self.axes, steps)), Form())


@dataclass(frozen=True)
class Product:
    roles: Roles
    left: Indexing
    right: Indexing
    valid: Array  # for each phase and tap, whether the equations can hold
    overhang: list[Check]  # where one fails, there is no result
    lengthened: list[Check]  # the coordinate of a loop that was made longer than its axis
    flops: int
    window: tuple[str, ...]  # the indices that the epilogue reduces

    def count(self, role: str) -> int:
        return count(self.roles[role])

    @property
    def is_long(self) -> bool:
        return _is_long(self.roles)

    @property
    def tabled(self) -> bool:
        return self.valid.size > 1 or not self.valid.all()

    @property
    def terms(self) -> int:
        """Those of the longest sum."""
        return int(self.valid.sum(axis=1).max()) * self.count("k")

    @property
    def results(self) -> int:
        return math.prod(map(self.count, ("batch", "phase", "row", "col")))


_known: WeakKeyDictionary[Nest, dict[Hashable, Product]] = WeakKeyDictionary()


def analyse(nest: Nest, *, merged: Merging = False, bundle: int = 1, lengthen: Loop | None = None) -> Product:
    """`lengthen` stands in for the loop of the same axis."""
    known, key = _known.setdefault(nest, {}), (merged, bundle, lengthen)
    if key not in known:
        known[key] = _Analysis(nest, lengthen).product(merged, bundle)
    return known[key]


class _Analysis:
    def __init__(self, nest: Nest, lengthen: Loop | None) -> None:
        assert nest.stage.contraction
        self.nest = nest
        self.contraction = contraction = nest.stage.contraction
        self.sizes = nest.problem.sizes
        self.dims = {**nest.stage.indices, **contraction.summed}
        self.lengths = {
            (index, axis): length
            for index, dim in self.dims.items()
            for axis, length in enumerate(self.sizes.extents(dim))
        }
        if 0 in self.lengths.values() or count(nest.window) not in (1, 2, 4, 8, 16):  # It is one vector.
            raise Unsuitable
        self.equations = {
            variable: self._factors(contraction.equations[variable[0]], variable[1])
            for variable in self.lengths
            if variable[0] in contraction.equations
        }
        self.divisors = {solved: -factors.pop(solved, 0) for solved, (_, factors) in self.equations.items()}
        if not all(0 < abs(divisor) < MAX_COORDINATE for divisor in self.divisors.values()):
            raise Unsuitable
        self.lengthen = lengthen
        self.roles: Roles = {role: [] for role in ("batch", "phase", "row", "col", "tap", "k")}
        self.values: dict[Variable, Form] = dict.fromkeys(self.lengths, Form())

    def product(self, merged: Merging, bundle: int) -> Product:
        contraction = self.contraction
        self._make_loops()
        if any(escapes for affine, dim in contraction.pooled for _, escapes in self._position(affine, dim)):
            raise Unsuitable
        terms = math.prod(n for (index, _), n in self.lengths.items() if index not in contraction.equations)
        missing = self._merge_phases(self.phases[-1:] if merged == "last" else self.phases) if merged else []
        self._find_taps()
        valid, solutions = self._solve()

        crossed: list[Check] = []
        on_left = self._bundle(bundle, missing, crossed) if bundle > 1 else {}
        right = self._axes(contraction.right, [Affine("0", {i: "1"}) for i in contraction.right_indices])
        self.values |= on_left
        left = self._axes(contraction.left, contraction.left_indices)
        padding = [check for check, escapes in left if escapes]
        if padding and not contraction.padded:
            raise Unsuitable
        phases = map(_variable, self.phases)
        overhang = [check for variable in phases if (check := self._check(variable)).can_fail]
        lengthened = [self._check(_variable(self.lengthen))] if self.lengthen else []
        # A row past the end is computed and dropped, so it must read nothing out of range.
        strays = [
            check
            for phase in self.phases
            if any(phase.index in affine.factors for affine in contraction.left_indices)
            and (check := self._check(_variable(phase))).can_fail
        ]
        return Product(
            self.roles,
            Indexing(contraction.left, [check for check, _ in left], solutions + strays, padding),
            Indexing(contraction.right, [check for check, _ in right], missing, []),
            valid,
            overhang + crossed,
            [check for check in lengthened if check.can_fail],
            2 * terms // math.prod(map(abs, self.divisors.values())),
            contraction.window,
        )

    def _factors(self, affine: Affine, axis: int) -> tuple[int, dict[Variable, int]]:
        def value(text: str) -> int:
            result = evaluate(text, self.sizes.values)
            number: int = (result[axis] if isinstance(result, tuple) else result) + 0
            if not -MAX_COORDINATE < number < MAX_COORDINATE:
                raise Unsuitable
            return number

        factors = {}
        for index, text in affine.factors.items():
            is_group = isinstance(self.sizes.values[self.dims[index]], tuple)
            factors[index, axis if is_group else 0] = int(value(text))
        return value(affine.constant), factors

    def _form(self, constant: int, factors: dict[Variable, int]) -> Form:
        form = sum((self.values[variable] * factor for variable, factor in factors.items()), Form(constant))
        if len(form.steps) > 1 and not all(-MAX_COORDINATE < end < MAX_COORDINATE for end in form.bounds()):
            raise Unsuitable
        return form

    def _check(self, variable: Variable) -> Check:
        return Check(self.values[variable], self.lengths[variable])

    def _add(self, role: str, loop: Loop) -> None:
        if self.lengthen and _variable(loop) == _variable(self.lengthen):
            loop = self.lengthen
        self.roles[role].append(loop)
        self.values[_variable(loop)] += Form(0, {loop: loop.scale})

    def _make_loops(self) -> None:
        contraction = self.contraction
        for loop in self.nest.loops:
            if loop in self.nest.spread:
                self._add("k", loop)
                continue
            if loop.index in contraction.batch or loop.index in contraction.columns:
                self._add("batch" if loop.index in contraction.batch else "col", loop)
                continue
            periods = (
                abs(divisor) // math.gcd(divisor, self.equations[solved][1].get(_variable(loop), 0))
                for solved, divisor in self.divisors.items()
            )
            period = math.lcm(*periods)
            period = period if is_symbol(loop.length) else min(period, loop.length)
            if self.nest.pieces and self.nest.pieces.of_rows and loop.index not in self.nest.condensed:
                if period > 1:
                    raise Unsuitable
                self._add("batch", loop)  # A tile's rows then belong to one result of the reduction.
                continue
            if period > 1:
                self._add("phase", replace(loop, length=period))
            if period != loop.length:
                self._add("row", replace(loop, length=-(-loop.length // period), scale=period))
        self.phases = list(self.roles["phase"])
        looped = {i: dim for i, dim in contraction.summed.items() if i not in contraction.equations}
        for loop in self.nest.expand(looped):
            self._add("k", loop)

    def _merge_phases(self, phases: list[Loop]) -> list[Check]:
        """Has each tap's loop run over the shifts of the solution, and returns the checks on the taps."""
        roles, checks = self.roles, []
        if not phases:
            raise Unsuitable
        on_left = {index for affine in self.contraction.left_indices for index in affine.factors}
        for solved, divisor in self.divisors.items():
            form = self._form(*self.equations[solved])
            others = [phase for phase in self.phases if phase not in phases and form.step(phase)]
            if abs(divisor) == 1 or (others and not any(map(form.step, phases))):
                continue
            taps = [loop for loop in roles["k"] if form.step(loop)]
            if others or len(taps) != 1 or abs(form.step(taps[0])) != 1:
                raise Unsuitable
            (tap,) = taps
            uses = sum(_variable(tap) in factors for _, factors in self.equations.values())
            if uses > 1 or tap.index in on_left:
                raise Unsuitable
            within = form.without(roles["row"])
            low, high = within.bounds()
            first, last = -(-low // abs(divisor)), high // abs(divisor)
            if first > last:
                raise Unsuitable
            shift = replace(tap, length=last - first + 1)
            roles["k"][roles["k"].index(tap)] = shift
            target = Form(first, {shift: 1}) * abs(divisor)
            self.values[_variable(tap)] = (target + within.without([tap]) * -1) * form.step(tap)
            checks.append(self._check(_variable(tap)))
        if any(phase.index in on_left for phase in phases):
            raise Unsuitable
        order = list(map(_variable, self.nest.loops))
        roles["col"] = sorted(roles["col"] + phases, key=lambda loop: order.index(_variable(loop)))
        roles["phase"] = [phase for phase in self.phases if phase not in phases]
        return [check for check in checks if check.can_fail]

    def _bundle(self, size: int, of_terms: list[Check], of_results: list[Check]) -> dict[Variable, Form]:
        """Multiplies `size` neighbours of the batch as one. Returns what that loop is on the left.

        There it joins the terms or the rows, whichever are fewer. A check then drops the mixed pairs.
        """
        roles = self.roles
        if not roles["batch"] or roles["batch"][-1].length % size:
            raise Unsuitable
        whole = roles["batch"].pop()
        outer = Form()
        if whole.length > size:
            roles["batch"].append(replace(whole, length=whole.length // size, scale=size))
            outer = Form(0, {roles["batch"][-1]: size})
        col, term = replace(whole, length=size), replace(whole, length=size, scale=0)
        roles["col"].insert(0, col)
        as_rows = _is_long(roles)
        roles["row" if as_rows else "k"].append(term)
        (of_results if as_rows else of_terms).append(Check(Form(0, {col: 1, term: -1}), 1))
        self.values[_variable(whole)] = outer + Form(0, {col: 1})
        return {_variable(whole): outer + Form(0, {term: 1})}

    def _find_taps(self) -> None:
        """The summed loops that decide whether an equation has a whole solution."""
        forms = [(self._form(*self.equations[solved]), d) for solved, d in self.divisors.items()]
        roles = self.roles
        roles["tap"] = [loop for loop in roles["k"] if any(form.step(loop) % d for form, d in forms)]
        roles["k"] = [loop for loop in roles["k"] if loop not in roles["tap"]]
        if count(roles["phase"]) * count(roles["tap"]) > MAX_TABLE:
            raise Unsuitable

    def _solve(self) -> tuple[Array, list[Check]]:
        """Which taps serve which phase, and the solutions that can lie outside their dims."""
        phases, taps = self.roles["phase"], self.roles["tap"]
        forms = {solved: self._form(*equation) for solved, equation in self.equations.items()}
        shifts = {solved: form.constant + form.over(phases, taps) for solved, form in forms.items()}
        valid = np.ones((count(phases), count(taps)), bool)
        for solved, divisor in self.divisors.items():
            valid &= shifts[solved] % divisor == 0
        if not valid.any():
            raise Unsuitable
        for solved, divisor in self.divisors.items():
            whole = shifts[solved] // divisor
            first = int(whole[valid][0])
            steps = forms[solved].without(phases + taps).steps
            self.values[solved] = Form(
                first,
                {loop: step // divisor for loop, step in steps.items()},
                np.where(valid, whole - first, 0),
            )
        return valid, [check for check in map(self._check, self.equations) if check.can_fail]

    def _axes(self, buffer: Buffer, indices: tuple[Affine, ...] | list[Affine]) -> list[tuple[Check, bool]]:
        """Each coordinate of a read, and whether indices within their dims can take it out of range."""
        return [axis for each in zip(indices, self.nest.dims_of(buffer)) for axis in self._position(*each)]

    def _position(self, affine: Affine, dim: str) -> Iterator[tuple[Check, bool]]:
        for axis, length in enumerate(self.sizes.extents(dim)):
            constant, factors = self._factors(affine, axis)
            written = Form(constant, {Loop(*v, self.lengths[v]): f for v, f in factors.items()})
            yield Check(self._form(constant, factors), length), Check(written, length).can_fail


def _is_long(roles: Roles) -> bool:
    """Whether a product has more terms than rows, as a weight's gradient does."""
    return bool(typical(count(roles["row"])) < typical(count(roles["k"])))


def _variable(loop: Loop) -> Variable:
    return loop.index, loop.axis
