"""Plans that a recipe makes for other lengths: the same as planning gives, and right in every schedule."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

import opsmith_ops as ops
from opsmith.backend.devices import current_device
from opsmith.core.errors import DeviceError
from opsmith.plan import Policy
from opsmith.plan.marks import with_marks
from opsmith.plan.schedules import SCHEDULES
from opsmith.verify import knobs
from opsmith.verify.cases import Case
from opsmith.verify.coverage import draw_case

LENGTHS = (1, 2, 3, 4, 7, 8, 15, 16, 17, 32, 63, 64, 65)


def numbers(plan):
    return [(repr(step.arguments), step.launches, step.workspace, step.flops) for step in plan.steps]


def sources(plan):
    return [step.source for step in plan.steps]


@pytest.mark.slow
def test_derived_plans_equal_those_planned_from_the_start():
    device, compared = current_device(), set()
    for name in ops.__all__:
        op, rng = getattr(ops, name), Random(name)
        for schedule in dict.fromkeys(each for stage in op.definition.all_stages for each in stage.schedules):
            case = draw_case(op, device, rng, 1 << 14, whole=False, long=False)
            slots = list(knobs.slots(case.knobs, knobs.size_names(op.signature)))
            if not slots or (schedule in ("general", "split") and rng.random() < 0.7):
                continue
            slot, target = rng.choice(slots), rng.choice(SCHEDULES[schedule].targets)
            case = replace(case, schedule=schedule, target=target, literal=True, varying=((slot, 1),))
            plan = case.plan(op, device)
            for length in rng.sample(LENGTHS, 2) if plan and plan.recipe else ():
                problem = replace(case, knobs=knobs.turned(case.knobs, {slot: length})).problem(
                    op.signature, 1024
                )
                derived = problem and plan.recipe.plan_for(problem)
                if derived and sources(planned := op.plan(problem, device, plan.same_choices)) == sources(
                    plan
                ):
                    assert numbers(derived) == numbers(planned), case.encode()
                    compared |= {step.choice.schedule for step in plan.steps}
    assert compared >= SCHEDULES.keys() - {"tensor"}


def case_of(op, sizes, varying, schedule, target, dtype="f32", layout="packed"):
    tensors = {
        tensor.name: (dtype if tensor.kind == "float" else "i32", layout)
        for tensor in op.signature.tensors.values()
        if tensor.default is None
    }
    return op, Case(
        sizes,
        tensors,
        schedule=schedule,
        target=target,
        literal=True,
        varying=tuple((slot, 1) for slot in varying),
    )


ROWS = {"axis": 1, "O": (3,), "A": 67, "I": ()}
ACROSS = {"axis": 1, "O": (2,), "A": 5, "I": (67,)}
WINDOWS = {
    "N": 2,
    "C": 8,
    "K": 8,
    "groups": 1,
    "R": (3, 3),
    "H": (3, 67),
    "stride": (2, 2),
    "pad_left": (1, 1),
}
BATCHES = {"B": (2,), "N": 5, "P": 9, "M": 67}
TOKENS = {"T": (67,), "num_weights": 5, "D": 3}
CASES = {
    "map": case_of(ops.bias_forward, {"N": 2, "C": 3, "S": (67,)}, [("S", 0)], "map", "gpu", "f16"),
    "general": case_of(ops.softmax, ACROSS, [("I", 0)], "general", "cpu"),
    "row-cpu": case_of(ops.softmax, ROWS, [("A", None)], "row", "cpu"),
    "row-gpu": case_of(ops.softmax, ROWS, [("A", None)], "row", "gpu", "f16"),
    "split": case_of(ops.softmax, ROWS, [("A", None)], "split", "gpu"),
    "column": case_of(ops.softmax, ACROSS, [("I", 0)], "column", "gpu"),
    "scan": case_of(ops.cumsum, ROWS, [("A", None)], "scan", "gpu"),
    "scatter": case_of(ops.embedding_backward, TOKENS, [("T", 0)], "scatter", "cpu"),
    "direct-terms": case_of(ops.bmm, BATCHES, [("M", None)], "direct", "cpu"),
    "direct-taps": case_of(ops.conv_transpose, WINDOWS, [("H", 1)], "direct", "cpu"),
    "contraction": case_of(ops.conv_forward, WINDOWS, [("H", 1)], "contraction", "gpu"),
    "tensor-terms": case_of(ops.bmm, BATCHES, [("M", None)], "tensor", "gpu", "f16"),
}


@pytest.mark.parametrize("name", CASES)
def test_each_schedule_is_right_at_other_lengths(name):
    op, case = CASES[name]
    plan = case.plan(op, current_device())
    assert case.schedule in [step.choice.schedule for step in plan.steps]
    served = 0
    for length in LENGTHS:
        other = replace(case, knobs=knobs.turned(case.knobs, {slot: length for slot, _ in case.varying}))
        if derived := plan.recipe.plan_for(other.problem(op.signature, 1024)):
            served += 1
            report = other.run(op, derived)
            assert report.ok, f"{length}: {report}"
    # The bias is read in pairs, which takes runs as long as a vector.
    assert served == sum(length >= 8 or name != "map" for length in LENGTHS)


def test_a_recipe_declines_what_its_programs_cannot_do():
    op, case = CASES["row-gpu"]
    problem = with_marks(case.problem(op.signature, 0), {("A", None): 64})
    plan = op.plan(
        problem, current_device(), Policy("row", "gpu", True, varying=((("A", None), 8), (("O", 0), 1)))
    )
    assert "#define x_MODE ALIGNED" in plan.steps[0].source

    def takes(**marks):
        places = {"A": ("A", None), "O": ("O", 0), "offset": ("x", None), "step": ("x", 0)}
        return bool(plan.recipe.plan_for(with_marks(problem, {places[name]: n for name, n in marks.items()})))

    assert takes(A=8) and takes(A=56, O=1000)
    assert not (takes(A=0) or takes(O=0) or takes(A=60) or takes(A=4096) or takes(offset=1) or takes(step=65))
    assert takes(O=2**25 - 1) and not takes(O=2**25)


def test_a_division_by_an_argument_is_exact_for_all_32_bit_numbers():
    op, case = CASES["general"]
    recipe = case.plan(op, current_device()).recipe
    for divisor in *range(1, 70), 1023, 4097, 2**20 + 1, 2**27 - 1:
        plan = recipe.plan_for(with_marks(recipe.plan.problem, {("I", 0): divisor}))
        fields = plan.steps[0].arguments
        stem = next(name.removesuffix("factor") for name in fields if name.endswith("_factor"))
        factor, shift = (np.uint64(fields[stem + name]) for name in ("factor", "shift"))
        multiples = np.linspace(1, (2**32 - 1) // divisor, 300).astype(np.uint64) * divisor
        x = np.concatenate([multiples, multiples - 1, np.array([2**32 - 1], np.uint64)])
        np.testing.assert_array_equal((x * factor >> 32) + x >> shift, x // divisor)


def test_a_scan_whose_inner_length_of_1_varies():
    op, case = case_of(ops.cumsum, {"axis": 1, "O": (2,), "A": 2, "I": (1,)}, [("I", 0)], "scan", "gpu")
    assert case.run(op, case.plan(op, current_device())).ok


def test_a_stage_that_no_schedule_takes_is_an_error(monkeypatch):
    monkeypatch.setattr(SCHEDULES["scan"], "lay_out", lambda *_: None)
    op, case = case_of(ops.cumsum, ROWS, [], "scan", "gpu")
    with pytest.raises(DeviceError, match="cumsum: no schedule can run stage1"):
        case.plan(op, current_device())
