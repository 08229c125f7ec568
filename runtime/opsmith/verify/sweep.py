"""Finds the many cases that an anchor's programs can run: other sizes, params, layouts and data."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from opsmith.core.signature import Signature
from opsmith.execute.generated import Generated
from opsmith.plan import Plan

from . import knobs
from .cases import Case
from .coverage import draw_layouts
from .data import KINDS, Data
from .effort import Effort
from .harness import guard_elements
from .knobs import Slot
from .resize import sources
from .sampling import IN_TURN, SHORT, draw_integers, with_new_floats
from .traits import flat_loops

Span = tuple[Slot, ...]

_PATIENCE = 2
_ANY_TILES = (1, 2, 3, 7, 13, 32, 67, 257)


def sweep(op: Generated, anchor: Case, plan: Plan, effort: Effort) -> Iterator[tuple[Case, Plan]]:
    """Cases, with their plans, that need no program but those of `plan`, which is the anchor's."""
    signature, device = op.signature, plan.device
    rng = Random(anchor.encode())
    programs = set(sources(plan))
    seeds = itertools.count(anchor.seed)

    def planned(case: Case, data: Data) -> tuple[Case, Plan] | None:
        for values in (with_new_floats(signature, case.knobs, data, rng), case.knobs):
            case = replace(case, knobs=values, data=data, seed=next(seeds))
            if problem := case.problem(signature, guard_elements(device)):
                if knobs.cost(signature, problem.sizes) > effort.shape_cost:
                    return None
                found = op.replan(plan, problem)
                fits = programs >= set(sources(found)) and effort.affords(found)
                return (replace(case, like=anchor), found) if fits else None
        return None

    yield anchor, plan
    if device.is_simulator and plan.emulates:  # One such call takes it many seconds.
        return
    for data in KINDS[1:2] if device.is_simulator else KINDS[1:]:
        yield planned(anchor, data) or (replace(anchor, data=data), plan)

    kinds = itertools.cycle(IN_TURN)
    data = next(kinds)
    seen = {anchor.encode()}
    remaining = effort.shapes
    # Planning costs time, so a way to vary the anchor is given up once it keeps leading to other programs.
    credit: Counter[tuple[Span, str]] = Counter()
    for span, count in _targets(signature, anchor, plan, effort, rng):
        for way, case in _with_count(signature, anchor, span, count, rng):
            if credit[span, way] <= -_PATIENCE or (text := case.encode()) in seen:
                continue
            seen.add(text)
            found = planned(case, data)
            credit[span, way] += _PATIENCE if found else -1
            if found:
                yield found
                data = next(kinds)
                remaining -= 1
                break
        if not remaining:
            return


def _targets(
    signature: Signature, anchor: Case, plan: Plan, effort: Effort, rng: Random
) -> Iterator[tuple[Span, int]]:
    """Some knobs with the product that they are to have: whole loops most often, and also single knobs."""
    slots = list(knobs.slots(anchor.knobs, knobs.size_names(signature)))
    spans = dict.fromkeys(tuple(s for s in slots if s[0] in names) for names in _spans(signature, plan))
    tiles = sorted({tile for step in plan.steps for tile in step.schedule.edges(step.choice) if tile > 1})
    edges = [size for size in _edges(tiles) if size <= effort.shape_cost]

    whole = [(span, size) for span in spans if span for size in edges]
    trivial: list[tuple[Span, int]] = [((slot,), size) for slot in slots for size in (0, 1)]
    single: list[tuple[Span, int]] = [((slot,), size) for slot in slots for size in edges]
    for targets in (whole, trivial, single):
        rng.shuffle(targets)
    return filter(None, itertools.chain(*itertools.zip_longest(whole[::2], trivial, whole[1::2], single)))


def _edges(tiles: list[int]) -> list[int]:
    """Sizes below, at and above each tile and a multiple of it, by one element and by one vector."""
    sizes = set(_ANY_TILES)
    for tile in tiles:
        for unit in {1, tiles[0]}:
            sizes |= {tile - unit, tile, tile + unit, 2 * tile, 3 * tile - unit}
    return sorted(sizes - {0})


def _spans(signature: Signature, plan: Plan) -> list[frozenset[str]]:
    """The sets of knobs whose product is the length of one of the kernels' flat loops."""
    loops = (dims for step in plan.steps for dims in flat_loops(step.stage))
    return list(dict.fromkeys(frozenset(knobs.deciding(signature, dims)) for dims in loops))


def _with_count(
    signature: Signature, anchor: Case, span: Span, count: int, rng: Random
) -> Iterator[tuple[str, Case]]:
    """Cases whose knobs in `span` multiply to `count`, or nearly. Later ones stay nearer the anchor."""
    every = knobs.slots(anchor.knobs, knobs.size_names(signature))
    own = {slot: knobs.read(anchor.knobs, slot) for slot in every}
    longest = max(span, key=own.__getitem__)
    factored = dict.fromkeys(span, 1)
    for prime in _primes(count):
        factored[rng.choice([longest, rng.choice(span)])] *= prime
    # An axis of length 1 is not in the program at all, and an even length may be what allows its vectors.
    short = {slot: min(size, rng.choice(SHORT[1:])) or 2 for slot, size in own.items()}
    aligned = {slot: short[slot] if size % 4 else min(size & -size, 16) or 2 for slot, size in own.items()}

    fresh = {**anchor.knobs, **draw_integers(signature, rng, anchor.knobs)}
    if not anchor.in_place and rng.random() < 0.3:
        layouts = draw_layouts(signature, list(anchor.tensors), rng)
        tensors = {name: (token, layouts[name]) for name, (token, _) in anchor.tensors.items()}
        yield "layouts", replace(anchor, knobs=knobs.turned(fresh, short | factored), tensors=tensors)
    for name, others in {"short": short, "aligned": aligned, "own": own}.items():
        base = fresh if name == "short" else anchor.knobs
        yield name, replace(anchor, knobs=knobs.turned(base, others | factored))
        beside = math.prod(others[slot] for slot in span if slot != longest)
        if beside > 1:
            near = max(rng.choice([math.floor, math.ceil])(count / beside), 2)
            yield f"nearly, {name}", replace(anchor, knobs=knobs.turned(base, others | {longest: near}))


def _primes(number: int) -> Iterator[int]:
    """The factors of a number. Zero is its own."""
    prime = 2
    while prime * prime <= number:
        while number % prime == 0:
            yield prime
            number //= prime
        prime += 1
    if number != 1:
        yield number
