"""Chooses the few programs that a suite builds, so that between them they cover what a spec allows.

Many cases are drawn and planned, which compiles nothing. Each has traits, such as a rank, a dtype or a
schedule. The cases that add the most traits for each program that they need are kept, as anchors.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import cast

from opsmith.backend.base import Device
from opsmith.core.dtypes import FLOAT32, FLOAT64, FLOATS, TOKENS, DType, accepted
from opsmith.core.expressions import evaluate
from opsmith.core.model import Signature, Tensor
from opsmith.core.problem import View
from opsmith.core.reference import run_reference
from opsmith.core.views import dense_steps
from opsmith.execute.generated import Generated
from opsmith.plan import Plan
from opsmith.plan.plan import Step
from opsmith.plan.policy import Target

from . import knobs
from .cases import Case
from .effort import Effort
from .layouts import ODD_FOR_INPUTS, ODD_FOR_OUTPUTS, Layout
from .resize import sources
from .sampling import draw_sizes

Trait = tuple[Hashable, ...]

# What a trait is worth. Those of `_NEEDED` and more are covered even past the budget of programs.
_VITAL, _NEEDED, _USEFUL, _EXTRA = 100.0, 10.0, 3.0, 0.5
_FEW_OPTIONS = 3  # the subsets of this many optional inputs, or outputs, are all covered
_BRANCH = re.compile(r"^#if ([A-Z]+)$", re.MULTILINE)
_COPIES = re.compile(r"^#if (\w+_ARRANGED)$", re.MULTILINE)
_SWITCH = re.compile(r"^#define (\w+) (\d+|[A-Z]+)$", re.MULTILINE)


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
    worth: dict[Trait, float]


def choose_anchors(
    op: Generated, device: Device, wanted: Sequence[Kernels], effort: Effort, seed: int
) -> dict[Kernels, list[Case]]:
    """The anchors for each of the wanted kernels. There are none where no plan was found to use them."""
    pool = [candidate for kernels in wanted for candidate in _candidates(op, device, kernels, effort, seed)]
    anchors: dict[Kernels, list[Case]] = {kernels: [] for kernels in wanted}
    built: set[str] = set()
    covered: set[Trait] = set()

    def gain(candidate: _Candidate, least: float = 0) -> float:
        worth = sum(w for trait, w in candidate.worth.items() if w >= least and trait not in covered)
        return worth / max(len(candidate.sources - built), 1)

    def keep_best(candidates: list[_Candidate]) -> bool:
        for candidate in sorted(candidates, key=gain, reverse=True):
            pool.remove(candidate)
            if _stays_in_range(op, device, candidate.case):
                anchors[candidate.kernels].append(candidate.case)
                built.update(candidate.sources)
                covered.update(candidate.worth)
                return True
        return False

    for kernels in wanted:
        keep_best([candidate for candidate in pool if candidate.kernels == kernels])
    while len(built) < effort.most_programs:
        least = 0 if len(built) < effort.programs else _NEEDED
        if not keep_best([candidate for candidate in pool if gain(candidate, least)]):
            break
    return anchors


def with_varying_sizes(
    op: Generated, device: Device, anchors: dict[Kernels, list[Case]], effort: Effort, seed: int
) -> list[Case]:
    """A few of the anchors, for different kernels, with some sizes as arguments and the rest as literals."""
    rng = Random(f"{seed} {op.name}")
    chosen = []
    for cases in rng.sample(list(anchors.values()), len(anchors)):
        for case in cases:
            slots = list(knobs.slots(case.knobs, knobs.size_names(op.signature)))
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
        plan = case.plan(op, device)
        if (
            plan
            and effort.affords(plan)
            and any(step.choice.schedule == kernels.schedule for step in plan.steps)
        ):
            yield _Candidate(case, kernels, frozenset(sources(plan)), _worth(case, plan, effort.pairs))
            found += 1
            if found == effort.candidates:
                return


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
    literal, smallest = rng.random() < (0.15 if whole else 0.5), rng.random() < 0.5
    case = Case(
        values, tensors, lacking, in_place, literal=literal, smallest=smallest, seed=rng.randrange(1000)
    )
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


def _worth(case: Case, plan: Plan, pairs: bool) -> dict[Trait, float]:
    """The traits of a case, alone and in pairs."""
    signature, views = plan.problem.signature, plan.problem.views
    if any(0 in view.shape for view in views.values()):
        return {("empty", name): _USEFUL for name, view in views.items() if 0 in view.shape} | {
            ("empty",): _NEEDED
        }
    traits = dict(_traits(case, plan))
    worth = dict(traits)
    for step in plan.steps:
        kernels = (step.stage.name, step.choice.schedule, case.target)
        worth[kernels] = _VITAL
        worth |= _lines(step, plan, kernels)
        switches = _switches(step)
        # These change only where elements lie, so any output and any dtype shows a fault in them.
        for name in ("peel", *_COPIES.findall(_kernel_text(step))):
            if switches.get(name):
                worth[step.stage.name, step.choice.schedule, name] = 3 * _NEEDED
        for switch in switches.items():
            worth[switch] = _USEFUL if "_" in switch[0] else _NEEDED  # a tensor's own, or the stage's
            worth[*kernels, *switch] = _NEEDED if pairs else 2 * _EXTRA
        for access in step.stage.accesses:
            if access.buffer and (view := views.get(access.buffer.tensor)):
                mode = switches.get(f"{access.name}_MODE")
                worth[case.target, mode, access.buffer.role] = _NEEDED
                worth[case.target, mode, access.buffer.role, view.dtype.name] = _USEFUL
        for trait in traits:
            declared = trait[0] == "layout" and trait[1] in signature.layouts
            worth[*kernels, *trait] = _NEEDED if pairs else _USEFUL if declared else _EXTRA
    if pairs:
        needed = [trait for trait, weight in traits.items() if weight >= _NEEDED]
        worth |= dict.fromkeys(itertools.combinations(needed, 2), _NEEDED)
    return worth


def _lines(step: Step, plan: Plan, kernels: Trait) -> dict[Trait, float]:
    """The parts of a kernel file in which this plan would show a small error.

    A narrow output's rounding hides one, and an input that is absent and reads as zero may hide all others.
    """
    signature, views = plan.problem.signature, plan.problem.views
    file, switches = (step.stage.name, step.choice.schedule), _switches(step)
    exact = {name for name, view in views.items() if view.dtype not in FLOATS or view.dtype == FLOAT32}
    absent = [tensor for tensor in signature.inputs if tensor.name not in views]
    worth: dict[Trait, float] = {}
    if len(absent) > 1 or not exact.issuperset(signature.output_names):
        return worth
    for value in step.stage.values:
        if not switches.get(f"{value.symbol}_NEED"):
            continue
        worth[*file, value.name, "without", *absent] = 3 * _NEEDED if absent else _VITAL
        if all(evaluate(tensor.default or "0", {}) for tensor in absent):
            # A program with its sizes compiled in runs few shapes, and so crosses few of its tiles' edges.
            if not step.choice.literal:
                worth[*kernels, value.name, "swept"] = _VITAL
            for name in _BRANCH.findall(_kernel_text(step)):
                worth[*file, value.name, name, bool(switches.get(name, True))] = 3 * _NEEDED
    return worth


def _kernel_text(step: Step) -> str:
    return "".join(file.text for file in step.files)


def _switches(step: Step) -> dict[str, int | str]:
    """What turns code on or off: a choice's settings, and the small numbers and words in its prelude."""
    found = _SWITCH.findall(step.source.partition("\n//")[0])
    switches = {name: min(int(text), 2) if text.isdigit() else text for name, text in found}
    return switches | {name: min(n, 2) for name, n in vars(step.choice).items() if isinstance(n, int)}


def _traits(case: Case, plan: Plan) -> Iterator[tuple[Trait, float]]:
    signature, sizes, views = plan.problem.signature, plan.problem.sizes, plan.problem.views
    for dim in signature.dims:
        if dim.ranks and signature.leader(dim.name) == dim.name:
            yield ("rank", dim.name, len(sizes.extents(dim.name))), _NEEDED
    yield ("lacking", *sorted(sizes.lacking)), _NEEDED
    if any(map(sizes.order, signature.inputs)):
        yield ("axes apart",), _NEEDED
    for name in sizes.stretches:
        stretched = sizes.stretched_axes(signature.tensors[name])
        yield ("broadcast", name, any(stretched)), _NEEDED
        yield ("broadcast", "last axis", any(stretched[-1:])), _NEEDED
        yield ("broadcast", "fewer axes", len(views[name].shape) < len(stretched)), _NEEDED
    for param in signature.params:
        if param.type in ("bool", "choice"):
            yield ("param", param.name, sizes.values[param.name]), _NEEDED

    floats = {view.dtype for name, view in views.items() if signature.tensors[name].any_float}
    yield ("dtype", floats.pop().name if len(floats) == 1 else "mixed"), _NEEDED
    for name, view in views.items():
        yield ("dtype", name, view.dtype.name), _USEFUL if view.dtype in FLOATS else _NEEDED

    odd = {layout for name, (_, layout) in case.tensors.items() if stands_out(layout, views[name])}
    for layout in sorted(odd) or ["packed"]:
        yield ("layout", layout), _NEEDED
    yield from _subsets("inputs", [t.name for t in signature.inputs if t.default is not None], case)
    yield from _subsets("outputs", [t.name for t in signature.outputs], case)
    yield ("in place", *case.in_place.items()), _NEEDED
    yield ("literal", case.literal), _NEEDED
    yield ("smallest", case.smallest), _NEEDED


def stands_out(layout: Layout, view: View) -> bool:
    """Whether a tensor has the axes that it takes for its layout to differ from the packed one."""
    axes = zip(view.shape, view.steps, dense_steps(view.shape))
    return layout == "shifted" or any(length > 1 and step != packed for length, step, packed in axes)


def _subsets(what: str, optional: list[str], case: Case) -> Iterator[tuple[Trait, float]]:
    present = [name for name in optional if name in case.tensors]
    yield (what, *present), _NEEDED if len(optional) <= _FEW_OPTIONS else _EXTRA
    for name in optional:
        yield (what, name, name in present), _NEEDED
