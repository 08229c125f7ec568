"""Chooses the few programs that a suite builds, so that between them they cover what a spec allows.

Many cases are drawn and planned, which compiles nothing. Each has traits, such as a rank, a dtype or a
schedule. The cases that add the most traits for each program that they need are kept, as anchors.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import cast

from opsmith.backend.base import Device
from opsmith.core.dtypes import FLOAT32, FLOAT64, FLOATS, TOKENS, DType, accepted
from opsmith.core.reference import run_reference
from opsmith.core.signature import Signature, Tensor
from opsmith.execute.generated import Generated
from opsmith.plan.grid import ceil_div
from opsmith.plan.policy import Target

from . import knobs
from .cases import Case
from .effort import Effort
from .layouts import ODD_FOR_INPUTS, ODD_FOR_OUTPUTS, Layout
from .resize import sources
from .sampling import draw_sizes
from .traits import LONG_LOOP, NEEDED, VITAL, Trait, flat_loops, worth_of

_FEW_STAGES = 3
_LONG_LENGTHS = (17, 19, 24, 32, 35, 40)


@dataclass(frozen=True)
class Kernels:
    """One schedule, as it is planned for one kind of device."""

    schedule: str
    target: Target | None  # None for the kind of the device in use

    def __str__(self) -> str:
        return f"{self.schedule}-{self.target}" if self.target else self.schedule


@dataclass(frozen=True, eq=False)
class _Candidate:
    case: Case
    kernels: Kernels
    sources: frozenset[str]
    worth: dict[Trait, float]  # of the traits that no anchor has yet


def choose_anchors(
    op: Generated, device: Device, wanted: Sequence[Kernels], effort: Effort, seed: int
) -> dict[Kernels, list[Case]]:
    """The anchors for each of the wanted kernels. There are none where no plan was found to use them."""
    pool = [candidate for kernels in wanted for candidate in _candidates(op, device, kernels, effort, seed)]
    anchors: dict[Kernels, list[Case]] = {kernels: [] for kernels in wanted}
    built: set[str] = set()

    def gain(candidate: _Candidate, least: float = 0) -> float:
        worth = sum(w for w in candidate.worth.values() if w >= least)
        return worth / max(len(candidate.sources - built), 1)

    def keep_best(candidates: list[_Candidate]) -> bool:
        for candidate in sorted(candidates, key=gain, reverse=True):
            pool.remove(candidate)
            if _stays_in_range(op, device, candidate.case):
                anchors[candidate.kernels].append(candidate.case)
                built.update(candidate.sources)
                for other in pool:
                    for trait in other.worth.keys() & candidate.worth.keys():
                        del other.worth[trait]
                return True
        return False

    for kernels in wanted:
        keep_best([candidate for candidate in pool if candidate.kernels == kernels])
    growth = (
        max(len((op.definition.streaming or op.definition).stages) / _FEW_STAGES, 1) if effort.grows else 1
    )
    most = effort.most_programs * growth
    budgets = {0: min(effort.programs, most), NEEDED: most, VITAL: 3 * max(most, len(built)) * effort.grows}
    for least, budget in budgets.items():
        while len(built) < budget and keep_best([each for each in pool if gain(each, least)]):
            pass
    return anchors


def with_varying_sizes(
    op: Generated, device: Device, anchors: dict[Kernels, list[Case]], effort: Effort, seed: int
) -> list[Case]:
    """A few of the anchors, for different kernels, with some sizes as arguments and the rest as literals."""
    rng = Random(f"{seed} {op.name}")
    chosen = []
    for cases in rng.sample(list(anchors.values()), len(anchors)):
        for case in cases:
            # Where every input lacks a leading axis, the call has fewer than were drawn.
            problem, names = case.problem(op.signature, 0), knobs.size_names(op.signature)
            assert problem
            exist = set(knobs.slots(knobs.knobs_of(op.signature, problem.sizes), names))
            slots = [slot for slot in knobs.slots(case.knobs, names) if slot in exist]
            varying = tuple((slot, 1) for slot in rng.sample(slots, (len(slots) + 1) // 2))
            plan = (case := replace(case, varying=varying, literal=True)).plan(op, device)
            if plan and plan.recipe and effort.affords(plan):
                chosen.append(case)
                break
    return chosen[: max(effort.programs // 4, 1)]


def _stays_in_range(op: Generated, device: Device, case: Case) -> bool:
    """A spec may accept sizes that lead its reads out of range. Such a call has no results to compare."""
    plan = case.plan(op, device)
    assert plan
    if any(step.stage.checks != "none" for step in plan.steps):
        problem = plan.problem
        try:
            run_reference(
                op.reference_function, op.signature, problem.sizes, case.inputs(problem), problem.outputs
            )
        except IndexError:
            return False
    return True


def _candidates(
    op: Generated, device: Device, kernels: Kernels, effort: Effort, seed: int
) -> Iterator[_Candidate]:
    rng = Random(f"{seed} {kernels}")
    found = 0
    for attempt in range(4 * effort.candidates):
        case = draw_case(op, device, rng, effort.anchor_cost, whole=attempt % 3 == 0, long=attempt % 7 == 6)
        if case is None:
            if found or attempt < 3:
                continue
            return
        smallest = case.smallest or device.is_simulator
        case = replace(case, schedule=kernels.schedule, target=kernels.target, smallest=smallest)
        case = _with_long_loops(op, case, rng, effort.anchor_cost) if attempt % 2 else case
        case = _with_odd_sizes(op, case, effort.anchor_cost) if attempt % 12 in (0, 3) else case
        plan = case.plan(op, device)
        if (
            plan
            and effort.affords(plan)
            and any(step.choice.schedule == kernels.schedule for step in plan.steps)
        ):
            worth = worth_of(case, plan, effort.pairs, op.definition.special_values)
            yield _Candidate(case, kernels, frozenset(sources(plan)), worth)
            found += 1
            if found == effort.candidates:
                return


def _with_long_loops(op: Generated, case: Case, rng: Random, most: float) -> Case:
    """The case with each flat loop made long, as far as the spec and the cost allow."""
    signature, problem = op.signature, case.problem(op.signature, 0)
    slots = list(knobs.slots(case.knobs, knobs.size_names(signature)))
    streamed = [
        stage for stage in op.definition.all_stages if stage.stream and case.schedule in stage.schedules
    ]
    stages = streamed or op.definition.stages
    loops = list(dict.fromkeys(tuple(dims) for stage in stages for dims in flat_loops(stage)))
    for dims in rng.sample(loops, len(loops)):
        deciding = knobs.deciding(signature, dims)
        own = [slot for slot in slots if slot[0] in deciding]
        if problem and own and 0 < (count := problem.sizes.count(*dims)) <= LONG_LOOP:
            slot, length = rng.choice(own), rng.choice(_LONG_LENGTHS)
            size = ceil_div(length * knobs.read(case.knobs, slot), count)
            longer = replace(case, knobs=knobs.turned(case.knobs, {slot: size}))
            if (found := longer.problem(signature, 0)) and knobs.cost(signature, found.sizes) <= most:
                case, problem = longer, found
    return case


def _with_odd_sizes(op: Generated, case: Case, most: float) -> Case:
    """The case with as many odd sizes as the spec allows. Its programs then assume no alignment."""
    signature = op.signature
    for slot in knobs.slots(case.knobs, knobs.size_names(signature)):
        size = max(knobs.read(case.knobs, slot) | 1, 3)
        odd = replace(case, knobs=knobs.turned(case.knobs, {slot: size}), literal=False)
        if (found := odd.problem(signature, 0)) and knobs.cost(signature, found.sizes) <= most:
            case = odd
    return case


def draw_case(
    op: Generated, device: Device, rng: Random, most: float, *, whole: bool, long: bool
) -> Case | None:
    """A random case, or None if no legal call is found.

    A `whole` one has every output and lacks one input at most, in float32 and in an ordinary
    layout. A `long` one has a few long sums.
    """
    signature = op.signature
    summed = knobs.summed_names(signature, op.definition.stages) if long else set()
    drawn = draw_sizes(signature, rng, most, summed)
    if drawn is None:
        return None
    optional = [tensor for tensor in signature.inputs if tensor.default is not None]
    if whole:
        absent = [rng.choice(optional)] if optional and rng.random() < 0.6 else []
    else:
        absent = [tensor for tensor in optional if rng.random() < 0.4]
    inputs = [tensor for tensor in signature.inputs if tensor not in absent]
    outputs = [t for t in signature.outputs if whole or rng.random() < 0.6] or [rng.choice(signature.outputs)]
    dtypes = _draw_dtypes(inputs + outputs, device, rng, whole)
    layouts = draw_layouts(signature, list(dtypes), rng, odd=not whole)
    tensors = {name: (TOKENS[dtype], layouts[name]) for name, dtype in dtypes.items()}

    in_place = {}
    pairs = [pair for pair in op.definition.in_place if tensors.keys() >= set(pair)]
    if pairs and rng.random() < 0.25:
        output, source = rng.choice(pairs)
        if dtypes[source] in accepted(signature.tensors[output]):
            tensors[output] = tensors[source] = (tensors[source][0], layouts[output])
            in_place[output] = source
    values, lacking = drawn
    if (special := op.definition.special_values) and rng.random() < 0.7:
        values = {**values, **dict([rng.choice(special)])}
    literal, smallest = rng.random() < 0.4, rng.random() < 0.5
    case = Case(
        values, tensors, lacking, in_place, literal=literal, smallest=smallest, seed=rng.randrange(1000)
    )
    if op.definition.keepable and rng.random() < 0.3:
        case = replace(case, keeps=True)
    if not whole and rng.random() < 0.1 and (slots := list(knobs.slots(values, knobs.size_names(signature)))):
        return replace(case, knobs=knobs.turned(values, {rng.choice(slots): 0}))
    return case


def _draw_dtypes(tensors: list[Tensor], device: Device, rng: Random, whole: bool) -> dict[str, DType]:
    floats = [dtype for dtype in FLOATS if dtype != FLOAT64 or device.float64]
    common = FLOAT32 if whole else rng.choice(floats)
    mixed = not whole and rng.random() < 0.4
    dtypes = {}
    for tensor in tensors:
        if tensor.kind != "float" or tensor.widths:
            dtypes[tensor.name] = rng.choice(accepted(tensor))
        elif mixed:
            dtypes[tensor.name] = rng.choice(floats)
        else:
            dtypes[tensor.name] = FLOAT32 if tensor.dtype == "acc" and common != FLOAT64 else common
    return dtypes


def draw_layouts(
    signature: Signature, names: Sequence[str], rng: Random, odd: bool = True
) -> dict[str, Layout]:
    """A layout for each tensor: packed or as the spec declares, and at times odd for one or for all."""
    layouts: dict[str, Layout] = dict.fromkeys(names, "packed")
    if signature.layouts and rng.random() < 0.4:
        declared = rng.choice(list(signature.layouts))
        layouts |= {name: cast(Layout, declared) for name in signature.layouts[declared] if name in layouts}
    inputs = {tensor.name for tensor in signature.inputs}
    for name in rng.choice([[], [], [rng.choice(names)], names]) if odd else []:
        layouts[name] = rng.choice(ODD_FOR_INPUTS if name in inputs else ODD_FOR_OUTPUTS)
    return layouts
