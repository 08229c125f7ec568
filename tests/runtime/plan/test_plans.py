"""What the planner picks, and that each of its devices for speed gives right results."""

import dataclasses
import re

import numpy as np
import pyopencl as cl
import pytest

import opsmith
import opsmith_ops as ops
from opsmith.backend.devices import current_device
from opsmith.core.problem import Problem, View, default_view, layout_order
from opsmith.core.sizes import solve
from opsmith.plan.policy import Policy, forced
from opsmith.plan.schedules import SCHEDULES

SMALL_GPU = Policy(target="gpu", literal=True, max_group=256, local_bytes=32 << 10, tensor_cores=False)


def problem(op, dtype="float16", layout="packed", params=None, **shapes):
    """The first input's layout goes to every input of its rank."""
    sizes = solve(op.signature, shapes, params or {})
    rank = len(next(iter(shapes.values())))
    views = {
        name: View.dense(shape, np.dtype(dtype), layout_order(layout, rank) if len(shape) == rank else None)
        for name, shape in shapes.items()
    }
    outputs = {name: default_view(op.signature, sizes, views, name) for name in op.signature.output_names}
    return Problem(op.signature, sizes, views | outputs)


def backward(shape, **options):
    rows, cols = shape[:-1], shape[-1:]
    return problem(ops.layer_norm_backward, **options, dy=shape, x=shape, mean=rows, rstd=rows, weight=cols)


def grouped(shape, groups, **options):
    return problem(ops.group_norm, **options, params={"groups": groups}, x=shape, weight=shape[1:2])


def convolution(dy, w, size, dtype="float32", layout="packed", **params):
    return problem(ops.conv_backward_data, dtype, layout, {"size": size, **params}, dy=dy, w=w)


LARGE = {
    "short rows": (problem(ops.layer_norm, x=(1 << 20, 64)), ["row"]),
    "odd rows": (problem(ops.layer_norm, x=(65536, 1001)), ["row"]),
    "few long rows": (problem(ops.layer_norm, "float32", x=(4, 1 << 23)), ["split"]),
    "past 2**32 elements": (problem(ops.layer_norm, x=(4194305, 1024)), ["row"]),
    "sums across rows": (backward((65536, 1024)), ["row"]),
    "sums across a huge batch": (backward((1 << 24, 64), dtype="float32"), ["row"]),
    "sums across long rows": (backward((256, 1 << 18), dtype="float32"), ["split", "column"]),
    "groups that straddle vectors": (grouped((32, 320, 64, 64), 32, layout="channels_last"), ["column"]),
    "float64 moments": (grouped((8, 320, 64, 64), 32, dtype="float64", layout="channels_last"), ["column"]),
    "three channels": (problem(ops.bias_backward, layout="channels_last", dy=(256, 3, 224, 224)), ["column"]),
    "7x7 images": (problem(ops.bias_backward, dy=(512, 2048, 7, 7)), ["column"]),
    "one huge sum": (problem(ops.bias_backward, dy=(1 << 20, 1, 1 << 13)), ["split"]),
    "a bias": (problem(ops.bias_forward, x=(512, 2048, 7, 7), bias=(2048,)), ["map"]),
    "a convolution": (convolution((128, 256, 14, 14), (256, 256, 3, 3), 14, pad_left=1), ["contraction"]),
    "a stem": (
        convolution((32, 64, 112, 112), (64, 3, 7, 7), 224, stride=2, pad_left=3),
        ["direct|contraction"],
    ),
}


def plan_of(problem, policy):
    return getattr(ops, problem.signature.name).plan(problem, current_device(), policy)


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.usefixtures("through_opencl")
@pytest.mark.slow
def test_large_calls_get_fast_plans_within_a_small_devices_limits(name):
    call, schedules = LARGE[name]
    plan = plan_of(call, SMALL_GPU)
    assert re.fullmatch(" ".join(schedules), " ".join(step.choice.schedule for step in plan.steps))
    tensors = sum(np.prod(view.shape) * view.dtype.itemsize for view in call.views.values())
    assert plan.scratch_bytes < 0.05 * tensors
    for step in plan.steps:
        program = plan.device.program(step.source)
        for launch in step.launches:
            query = cl.kernel_work_group_info.LOCAL_MEM_SIZE
            assert launch.group_size <= 256
            assert (
                program.kernel(launch.kernel).handle.get_work_group_info(query, plan.device.queue.device)
                <= 32 << 10
            )


@pytest.mark.parametrize("name", LARGE)
def test_large_calls_never_fall_back_on_a_cpu(name):
    assert "general" not in plan_of(LARGE[name][0], Policy(target="cpu")).describe()


def test_a_strided_transpose_multiplies_no_zeros():
    plan = plan_of(convolution((8, 32, 14, 14), (32, 16, 3, 3), 28, stride=2, pad_left=1), SMALL_GPU)
    assert plan.flops == 2 * 8 * 32 * 14 * 14 * 16 * 9


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


FEATURES = {
    "peel": (ops.layer_norm, [normal(40, 1001, dtype="float16"), normal(1001)], {}),
    "stowed": (ops.layer_norm, [normal(2, 24000)], {}),
    "interleave": (ops.layer_norm, [last(normal(3, 50, 70))], {}),
    "arrange": (ops.layer_norm, [last(normal(9, 64, 5)), normal(64, 5)], {"axis": 1}),
    "turns": (
        ops.layer_norm_backward,
        [normal(700, 96), normal(700, 96)[::-1], normal(700), normal(700)],
        {},
    ),
    "fold": (ops.group_norm, [last(normal(2, 3, 64, 96, dtype="float16"))], {"groups": 3}),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_of_gpu_plans_is_right_at_real_tile_sizes(feature):
    op, inputs, params = FEATURES[feature]
    with forced(dataclasses.replace(SMALL_GPU, schedule="column" if feature == "fold" else "row")):
        report = op.verify(*inputs, **params)
    assert feature in report.plan
    assert report.ok, report


def test_a_choice_that_cannot_hold_the_row_is_not_kept():
    call = LARGE["odd rows"][0]
    ((stage, choice),) = plan_of(call, SMALL_GPU).choices

    def kept(other):
        return (
            plan_of(call, dataclasses.replace(SMALL_GPU, choices=((stage, other),))).steps[0].choice == other
        )

    assert not kept(dataclasses.replace(choice, steps=1))
    assert any(map(kept, SCHEDULES[choice.schedule].neighbours(choice)))


@pytest.mark.parametrize(
    ("shape", "axis", "layout"),
    [
        ((4096, 4096), 1, "packed"),
        ((3, 8000), 1, "packed"),
        ((64, 1000, 56), 1, "packed"),
        ((64, 21, 7, 7), 1, "packed"),
        ((1024, 4096), 0, "packed"),
        ((8, 150, 32, 32), 1, "channels_last"),
        ((8, 150, 32, 32), 3, "channels_last"),
    ],
)
def test_rows_that_take_three_passes_are_read_once(shape, axis, layout):
    (step,) = plan_of(problem(ops.softmax, "float32", layout, {"axis": axis}, x=shape), SMALL_GPU).steps
    assert len(step.launches) == 1 and "#define x_KEEP HELD" in step.source


@pytest.mark.parametrize("smallest", [False, True])
@pytest.mark.parametrize("length", [3, 8, 14, 22, 39, 134])
def test_the_ends_of_unaligned_rows(length, smallest):
    """The rows start at every offset in a vector. Some have no whole vector, and some fill their steps."""
    pitch = length + 1 + length % 2
    x = opsmith.to_device(normal(9, pitch, dtype="float16"))[:, :length]
    with forced(Policy(schedule="row", target="gpu", smallest=smallest)):
        report = ops.softmax.verify(x)
    assert report.ok, report


@pytest.mark.parametrize(("length", "dealt"), [(8191, True), (8193, False)])
def test_only_a_long_row_keeps_partial_vectors(length, dealt):
    plan = plan_of(problem(ops.softmax, x=(512, length)), SMALL_GPU)
    assert ("END_STEPS" in plan.steps[0].source) == dealt
