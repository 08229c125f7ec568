"""What a case would cover as an anchor of a suite, and how much each such *trait* is worth."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping

from opsmith.core.dtypes import FLOAT32, FLOATS
from opsmith.core.expressions import evaluate
from opsmith.core.model import Stage
from opsmith.core.problem import View
from opsmith.core.views import dense_steps
from opsmith.plan import Plan
from opsmith.plan.plan import Step

from .branches import compiled_parts
from .cases import Case
from .layouts import Layout

Trait = tuple[Hashable, ...]

# What a trait is worth. The first two are covered past the budget of programs, and the first furthest.
VITAL, NEEDED, _USEFUL, _EXTRA = 100.0, 10.0, 3.0, 0.5
_FEW_OPTIONS = 3  # the subsets of this many optional inputs, or outputs, are all covered
LONG_LOOP = 16  # a longer one crosses the widest vector, and a block of a matrix instruction
_COPIES = re.compile(r"^#if (\w+_ARRANGED)$", re.MULTILINE)
_SWITCH = re.compile(r"^#define (\w+) (\d+|[A-Z]+)$", re.MULTILINE)


def worth_of(case: Case, plan: Plan, pairs: bool, special: Iterable[tuple[str, float]]) -> dict[Trait, float]:
    """The traits of a case, alone and in pairs. A float param's `special` values have their own plans."""
    signature, views = plan.problem.signature, plan.problem.views
    if any(0 in view.shape for view in views.values()):
        return {("empty", name): _USEFUL for name, view in views.items() if 0 in view.shape} | {
            ("empty",): NEEDED
        }
    traits = dict(_traits(case, plan))
    worth = dict(traits)
    if special:
        worth["special", *(each for each in special if each in case.knobs.items())] = 3 * VITAL
    for step in plan.steps:
        kernels = (step.stage.name, step.choice.schedule, case.target)
        worth[kernels] = VITAL
        worth |= _lines(step, plan, kernels, case.smallest)
        worth |= dict.fromkeys(_variants(step, plan, case), _USEFUL)
        switches = _switches(step)
        # These change only where elements lie, so any output and any dtype shows a fault in them.
        for name in ("peel", *_COPIES.findall(_kernel_text(step))):
            if switches.get(name):
                worth[step.stage.name, step.choice.schedule, name] = 3 * NEEDED
        for switch in switches.items():
            worth[switch] = _USEFUL if "_" in switch[0] else NEEDED  # a tensor's own, or the stage's
            worth[*kernels, *switch] = NEEDED if pairs else 2 * _EXTRA
        for access in step.stage.accesses:
            if access.buffer and (view := views.get(access.buffer.tensor)):
                mode = switches.get(f"{access.name}_MODE")
                worth[case.target, mode, access.buffer.role] = NEEDED
                worth[case.target, mode, access.buffer.role, view.dtype.name] = _USEFUL
        for trait in traits:
            declared = trait[0] == "layout" and trait[1] in signature.layouts
            worth[*kernels, *trait] = NEEDED if pairs else _USEFUL if declared else _EXTRA
    if pairs:
        needed = [trait for trait, weight in traits.items() if weight >= NEEDED]
        worth |= dict.fromkeys(itertools.combinations(needed, 2), NEEDED)
    return worth


def _lines(step: Step, plan: Plan, kernels: Trait, smallest: bool) -> dict[Trait, float]:
    """The parts of a kernel file in which this plan would show an error.

    A narrow output's rounding hides a small one, and an input that is absent and reads as zero may hide any.
    """
    signature, views = plan.problem.signature, plan.problem.views
    file, switches = (step.stage.name, step.choice.schedule), _switches(step)
    exact = all(
        views[name].dtype not in FLOATS or views[name].dtype == FLOAT32 for name in plan.problem.outputs
    )
    absent = [tensor for tensor in signature.inputs if tensor.name not in views]
    needed = [value.name for value in step.stage.values if switches.get(f"{value.symbol}_NEED")]
    worth: dict[Trait, float] = {}
    if exact and len(absent) < 2 and len(plan.problem.outputs) == len(signature.outputs):
        worth |= {(*file, name, "without", *absent): 3 * NEEDED if absent else VITAL for name in needed}
    hides = not all(evaluate(tensor.default or "0", {}) for tensor in absent)
    ways = ["at all", *["swept"] * (not step.choice.literal), *["vectors"] * (switches.get("LANES") == 2)]
    # Where an output holds a value too, that hides a lost store of it.
    own = [each.name for each in step.stage.accesses if each.buffer in step.workspace]
    for sharp in {False, exact and not hides}:
        # A program runs few shapes if its sizes are compiled in, and has no loop for a length of 1.
        if not (step.choice.literal or hides):
            worth |= {(*kernels, name, sharp, "swept"): VITAL for name in needed}
            worth |= {(*kernels, "swept", n, sharp): VITAL for n in _long_loops(step, plan)}
            worth |= {(*kernels, "tail", n, sharp): VITAL for n in _odd_loops(step, plan)}
        for place, words in _parts(step, switches):
            used = (word for word in words if switches.get(f"{word}_MODE", "UNUSED") != "UNUSED")
            worth |= {(*place, word, sharp): NEEDED for word in used} | {(*place, sharp): VITAL}
            worth |= {(*place, word, "in scratch"): VITAL for word in own if word in words}
            if not sharp:
                named = (word for word in words if word.isupper() and switches.get(word) in (0, 1))
                worth |= {(*place, word, switches[word], way): VITAL for word in named for way in ways}
    worth |= {(*file, name): VITAL for name, value in switches.items() if name.isupper() and value == 1}
    if step.choice.literal and not smallest:  # These are the tiles of large calls.
        worth |= {(*kernels, "tiled", n): VITAL for n in _long_loops(step, plan)}
    return worth


def _parts(step: Step, switches: Mapping[str, int | str]) -> Iterator[tuple[Trait, Mapping[str, None]]]:
    """The place and the words of each compiled part. A file that all schedules share counts once."""
    for file in step.files:
        owner = step.choice.schedule if file is step.files[-1] else ""
        yield from (((file.path, owner, line), words) for line, words in compiled_parts(file.text, switches))


def _variants(step: Step, plan: Plan, case: Case) -> Iterator[Trait]:
    """Each switch of the shared code, with each flat loop long."""
    long = _long_loops(step, plan)
    for name, value in _switches(step).items():
        if name.isupper() or name.startswith(("left_", "right_")):
            yield from ((step.choice.schedule, case.target, name, value, n) for n in long)


def _long_loops(step: Step, plan: Plan) -> list[int]:
    counts = (plan.problem.sizes.count(*dims) for dims in flat_loops(step.stage))
    return [n for n, count in enumerate(counts) if count > LONG_LOOP]


def _odd_loops(step: Step, plan: Plan) -> list[int]:
    """Those that leave a tail in every vector, team and tile."""
    counts = (plan.problem.sizes.count(*dims) for dims in flat_loops(step.stage))
    return [n for n, count in enumerate(counts) if count > 1 and count % 2]


def flat_loops(stage: Stage) -> list[list[str]]:
    """The dims of each loop that its kernels may run as one."""
    loops = [[*stage.rows.values()], [*stage.cols.values()], [*stage.indices.values()]]
    if product := stage.contraction:
        columns = [dim for index, dim in stage.cols.items() if index in product.columns]
        rows = [dim for index, dim in stage.cols.items() if index not in product.columns + product.batch]
        loops += [[*product.summed.values()], columns, rows]
    if stream := stage.stream:
        loops = [[dim for index, dim in stage.rows.items() if index not in stream.batch], loops[1]]
        loops += map(list, dict.fromkeys(tuple(operand.inner.values()) for operand in stream.operands))
    return loops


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
            yield ("rank", dim.name, len(sizes.extents(dim.name))), NEEDED
    yield ("lacking", *sorted(sizes.lacking)), NEEDED
    if any(map(sizes.order, signature.inputs)):
        yield ("axes apart",), NEEDED
    for name in sizes.stretches:
        stretched = sizes.stretched_axes(signature.tensors[name])
        yield ("broadcast", name, any(stretched)), NEEDED
        yield ("broadcast", "last axis", any(stretched[-1:])), NEEDED
        yield ("broadcast", "fewer axes", len(views[name].shape) < len(stretched)), NEEDED
    for param in signature.params:
        if param.type in ("bool", "choice"):
            yield ("param", param.name, sizes.values[param.name]), NEEDED

    floats = {view.dtype for name, view in views.items() if signature.tensors[name].any_float}
    yield ("dtype", floats.pop().name if len(floats) == 1 else "mixed"), NEEDED
    for name, view in views.items():
        yield ("dtype", name, view.dtype.name), _USEFUL if view.dtype in FLOATS else NEEDED

    odd = {layout for name, (_, layout) in case.tensors.items() if stands_out(layout, views[name])}
    for layout in sorted(odd) or ["packed"]:
        yield ("layout", layout), NEEDED
    yield from _subsets("inputs", [t.name for t in signature.inputs if t.default is not None], case)
    yield from _subsets("outputs", [t.name for t in signature.outputs], case)
    yield ("in place", *case.in_place.items()), NEEDED
    yield ("literal", case.literal), NEEDED
    yield ("smallest", case.smallest), NEEDED
    yield ("keeps", case.keeps), NEEDED


def stands_out(layout: Layout, view: View) -> bool:
    """Whether a tensor has the axes that it takes for its layout to differ from the packed one."""
    axes = zip(view.shape, view.steps, dense_steps(view.shape))
    return layout == "shifted" or any(length > 1 and step != packed for length, step, packed in axes)


def _subsets(what: str, optional: list[str], case: Case) -> Iterator[tuple[Trait, float]]:
    present = [name for name in optional if name in case.tensors]
    yield (what, *present), NEEDED if len(optional) <= _FEW_OPTIONS else _EXTRA
    for name in optional:
        yield (what, name, name in present), NEEDED
