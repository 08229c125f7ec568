"""Plans that only a call of known sizes gets: shared loads of windows, and rows that a cluster holds."""

import numpy as np
import pytest

import opsmith_ops as ops
from opsmith.backend.devices import current_device
from opsmith.plan.policy import Policy, forced


def data(*shape, dtype="float32"):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(("target", "dtype"), [("cpu", "float32"), ("gpu", "float16")])
@pytest.mark.parametrize("width", [32, 37])
@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
def test_windows_are_right_at_the_ends_of_whole_and_ragged_lines(name, width, target, dtype):
    x = data(2, 16, 9, width, dtype=dtype)
    with forced(Policy("map", target, literal=True)):
        report = getattr(ops, name).verify(x, kernel_size=(3, 3), stride=2, pad_left=1)
    assert report.ok and "map" in report.plan, report
    assert ("lines" in report.plan) == (target == "cpu" or width == 37), report.plan


@pytest.mark.parametrize("start", [0, 1, 4])
@pytest.mark.parametrize("length", [16, 18])
def test_vector_loads_respect_the_start_of_a_view_and_the_seam_of_two_inputs(start, length):
    x, other = data(3, 24, dtype="float16")[:, start : start + length], data(3, 32 - length, dtype="float16")
    with forced(Policy("map", "gpu", literal=True)):
        y = ops.cat(x, other, axis=1)
    assert np.array_equal(y, np.concatenate([x, other], axis=1))


@pytest.mark.gpu
def test_a_cluster_holds_a_row_that_one_work_group_cannot():
    if not hasattr(current_device(), "run_on"):
        pytest.skip("clusters need a CUDA launch")
    with forced(Policy(None, literal=True)):
        report = ops.softmax.verify(data(264, 200_000) + 100)
    assert report.ok and "cluster" in report.plan, report
