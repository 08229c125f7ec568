"""Plans for AMD's GPUs: that they keep to its limits, and give right results on this device.

`make portability` compiles them, and reads their registers from the assembly.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

import opsmith_ops as ops
from arranging import normal
from opsmith.backend.devices import current_device
from opsmith.core.problem import Problem, View, default_view
from opsmith.core.sizes import solve
from opsmith.plan.grid import Limits
from opsmith.plan.policy import DEFAULT, Policy, forced
from opsmith.plan.schedules.products.tiles import _AMD_SHAPES


def gpu(identity="AMD Accelerated Parallel Processing | gfx942", **changes):
    sizes = {"compute_units": 304, "max_group": 256, "local_bytes": 64 << 10, "most_local_bytes": 64 << 10}
    kinds = {"is_cpu": False, "is_simulator": False, "nvidia_generation": 0, "float64": True}
    return type("MadeUp", (), {"identity": identity, "vector_bytes": 4} | sizes | kinds | changes)()


def problem(op, dtype, params=None, **shapes):
    sizes = solve(op.signature, shapes, params or {})
    views = {name: View.dense(shape, np.dtype(dtype)) for name, shape in shapes.items()}
    outputs = {name: default_view(op.signature, sizes, views, name) for name in op.signature.output_names}
    return Problem(op.signature, sizes, views | outputs)


@pytest.mark.parametrize(
    ("device", "amd"),
    [
        (gpu(), True),
        (gpu("rusticl | AMD Radeon RX 7900 XTX (radeonsi, navi31) | 24.2"), True),
        (gpu("Portable Computing Language | pthread-AMD EPYC", is_cpu=True), False),
        (gpu("NVIDIA CUDA | NVIDIA H100"), False),
    ],
)
def test_only_amds_gpus_get_its_limits(device, amd):
    assert Limits.of(device, DEFAULT).amd == amd


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("rows", "cols"), [(4096, 4096), (1 << 16, 24), (32, 1 << 14)])
def test_a_products_tiles_leave_local_memory_for_512_work_items(dtype, rows, cols):
    call = problem(ops.bmm, dtype, x=(4, rows, 512), mat2=(4, 512, cols))
    (step,) = ops.bmm.plan(call, gpu()).steps
    assert step.choice.schedule == "contraction"
    local_bytes = int(re.search(r"#define SHARED_BYTES (\d+)", step.source)[1])
    assert (64 << 10) // local_bytes * step.choice.group >= 512


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(("cols", "schedule"), [(16384, "row"), (20000, "split")])
def test_a_work_item_holds_64_elements_of_a_row(dtype, cols, schedule):
    (step,) = ops.softmax.plan(problem(ops.softmax, dtype, x=(4096, cols)), gpu()).steps
    assert step.choice.schedule == schedule and not step.choice.stowed
    assert step.choice.steps * step.choice.lanes <= 64


def test_llvmpipe_gets_no_row_that_it_would_cut_short():
    device = gpu("rusticl | llvmpipe (LLVM 15.0.6, 256 bits)", is_cpu=True)
    plans = [
        ops.sum.plan(problem(ops.sum, "float32", x=(n,)), device, Policy("general")) for n in (999, 99999)
    ]
    assert [plan.steps[0].choice.schedule for plan in plans] == ["general", "split"]


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param(s, marks=pytest.mark.exhaustive if n else pytest.mark.slow)
        for n, s in enumerate(_AMD_SHAPES)
    ],
)
def test_its_tiles_give_right_products(shape):
    x, mat2 = normal(1, 270, 40), normal(1, 40, 132)
    call = problem(ops.bmm, "float32", x=x.shape, mat2=mat2.shape)
    (step,) = ops.bmm.plan(call, gpu(), Policy("contraction", literal=True)).steps
    choice = replace(step.choice, **dict(zip(("team", "teams", "steps", "height"), shape)), depth=8, fill=1)
    policy = Policy(target="gpu", choices=(("stage1", choice),))
    assert ops.bmm.plan(call, current_device(), policy).steps[0].choice == choice
    with forced(policy):
        assert ops.bmm.verify(x, mat2).verdict == "pass"


@pytest.mark.parametrize(
    ("dtype", "size"), [("float16", 64), ("float16", 128), ("float32", 256), ("float64", 256)]
)
@pytest.mark.parametrize(
    "device", [gpu(), gpu("Another make", local_bytes=48 << 10, most_local_bytes=48 << 10)]
)
def test_every_head_size_streams_in_little_local_memory(device, dtype, size):
    heads = dict.fromkeys(("query", "key", "value", "dy"), (4, 8, 2048, size))
    op = ops.softcap_attention_grad
    plan = op.plan(problem(op, dtype, **heads), device)
    assert plan.streams
    share = Limits.of(device, DEFAULT).local_share
    for step in (step for step in plan.steps if step.stage.stream):
        assert step.choice.group >= 64
        assert int(re.search(r"#define SHARED_BYTES (\d+)", step.source)[1]) < share(step.choice.group)
