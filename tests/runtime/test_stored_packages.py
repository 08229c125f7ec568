"""Packages that earlier versions generated keep working. Those in `formats/` are never regenerated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsmith
from building import FORMATS, import_package
from opsmith.core.model import FORMAT
from opsmith.plan.policy import Policy, forced


@pytest.fixture(scope="module", params=range(1, FORMAT + 1))
def package(request):
    return import_package(FORMATS / f"package-{request.param}")


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize("schedule", ["row", "split", "column", "general"])
def test_reductions(package, schedule, target):
    x = np.arange(24, dtype="float32").reshape(2, 3, 4) ** 2
    weight = np.arange(12, dtype="float32").reshape(4, 3).T
    with forced(Policy(schedule, target, literal=True, smallest=True)):
        y, total, picked = package.centred(x, weight, np.array([1, 0]), scale=2)
    assert_allclose(y, (x - x.mean((1, 2), keepdims=True)) * weight * 2, rtol=1e-4)
    assert_array_equal(total, x.sum(0))
    assert_allclose(picked, x.var((1, 2))[::-1], rtol=1e-5)


@pytest.mark.parametrize("schedule", ["contraction", "tensor", "direct"])
def test_a_contraction(package, schedule):
    with forced(Policy(schedule, "gpu", smallest=True)):
        y = package.spread(np.float16([[1, 10]]), np.float16([[[1, 2, 3], [4, 5, 6]]]))
    assert y.tolist() == [[1, 2, 13, 20, 30, 0, 0], [4, 5, 46, 50, 60, 0, 0]]


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_a_scan_a_scatter_and_their_gradient(version, target):
    package = import_package(FORMATS / f"package-{version}")
    x, keys = np.float32([1, 2, 4]), np.array([1, 0, 1])
    with forced(Policy(None, target)):
        running, totals = package.tally(x, keys, bins=2)
        dx = package.tally_grad(x, keys, drunning=x, dtotals=np.float32([10, 20]), bins=2)
    assert (running.tolist(), totals.tolist(), dx.tolist()) == ([1, 3, 7], [2, 5], [27, 16, 24])


def test_a_newer_format_is_refused_with_advice():
    with pytest.raises(ImportError, match="upgrade opsmith"):
        opsmith.Operator({"format": FORMAT + 1}, __file__)
