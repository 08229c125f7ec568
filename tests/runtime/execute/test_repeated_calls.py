"""What a call remembers of earlier ones, and what makes it forget."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arranging import assert_matches, normal
from building import build_package, import_package
from opsmith import ArgumentError, DeviceError, Operator, VerificationError, to_device
from opsmith.backend.opencl import loader
from opsmith.core import environment
from opsmith.plan.policy import Policy, forced

SPEC = """
    params:
      by: {type: float, default: 1, max: 100}
      plus: {type: int, default: 0}
    inputs:
      a: N
      b: {shape: N, default: 0}
    outputs: {y: N, z: N}
    compute: |
      y[n] = a[n] * by * 3.25 - b[n] + plus
      z[n] = a[n] + int(2 * by)
"""
A, B = normal(50), normal(50, seed=1)


@pytest.fixture
def op(tmp_path, monkeypatch):
    monkeypatch.delenv("OPSMITH_VERIFY", raising=False)
    build_package(SPEC, tmp_path)
    return import_package(tmp_path / "ops").op


@pytest.fixture
def count(monkeypatch):
    """`count(name)` gives a list that grows with each later call of that method of an operator."""

    def watch(name):
        calls, original = [], getattr(Operator, name)
        monkeypatch.setattr(Operator, name, lambda *args: calls.append(args) or original(*args))
        return calls

    return watch


def assert_right(op, *args, **kwargs):
    expected = op.reference(*args, **kwargs)
    for got, values in zip(op(*args, **kwargs), expected, strict=True):
        assert_matches(got, values)


def break_kernels(op):
    for path in op.folder.glob("*.cl"):
        path.write_text(path.read_text().replace("3.25", "4.25"))


def test_a_repeated_call_takes_the_short_way_on_its_own_arrays(op, count):
    a, b = to_device(A), to_device(B)
    first = op(a, a)
    long_way = count("_call")
    assert_right(op, a, b)
    assert_right(op, b, a)
    assert not long_way
    assert_matches(first.y, 2.25 * A)


def test_the_order_of_names_does_not_mix_up_arrays(op):
    a, b, y, z = map(to_device, (A, B, A, A))
    for _ in range(2):
        assert_right(op, b=b, a=a)
        assert_right(op, a=b, b=a)
        assert_right(op, a, None)
        assert_right(op, out={"z": z, "y": y}, a=a)
        assert_right(op, a, out={"y": None, "z": y})
        assert op(a, b, out={"y": z, "z": y}).y is z
        assert op(a, outputs=["z", "y"])._fields == ("z", "y")


def test_the_same_views_may_overlap_in_one_call_and_not_in_the_next(op):
    for shared in (False, False, True, True, False):
        storage = to_device(np.append(A, A[:1]))
        out = (storage if shared else to_device(np.append(B, B[:1])))[1:]
        assert op(storage[:-1], out=out).y is out
        assert_matches(out, 3.25 * A)
    y, z = to_device(A), to_device(A)
    op(to_device(A), out={"y": y, "z": z})
    with pytest.raises(ArgumentError, match="overlap"):
        op(to_device(A), out={"y": y, "z": y})


def test_values_that_compare_equal_are_kept_apart(op):
    a = to_device(np.abs(A))
    op(a, plus=1)
    for wrong in (True, 1.0, np.float64(1)):
        with pytest.raises(ArgumentError, match="plus"):
            op(a, plus=wrong)


def test_a_negative_zero_reaches_the_kernel(make_operator):
    op = make_operator("{params: {by: float}, inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = x[n] / by'}")
    x = to_device(np.ones(4, np.float32))
    for by, expected in 2 * [(0.0, np.inf), (-0.0, -np.inf)]:
        assert_array_equal(op(x, by=by), expected)


@pytest.mark.parametrize("place", [np.asarray, to_device], ids=["host", "device"])
def test_a_new_param_value_is_checked_but_not_planned(op, count, place):
    a = place(A)
    op(a, by=2.0, plus=1)
    plans = count("plan")
    for by, plus in (0.5, 1), (-7.25, 2**40), (np.float32(3), np.int8(-1)), (2.0, 1):
        assert_right(op, a, by=by, plus=plus)
    assert not plans
    with pytest.raises(ArgumentError, match="at most 100"):
        op(a, by=101.0, plus=1)


def test_a_float_param_that_a_size_depends_on(make_operator):
    op = make_operator("""
        params: {share: float}
        dims: {M: int(N * share)}
        inputs: {x: N}
        outputs: {y: M}
        compute: y[m] = x[m] * share
    """)
    for share in 0.5, 0.51, 0.25:
        assert_matches(op(to_device(A), share=share), A[: int(50 * share)] * share)
    with pytest.raises(IndexError):
        op(to_device(A), share=2.0)


def test_a_changed_kernel_is_seen_once_the_interval_is_over(op, monkeypatch):
    now = [environment.perf_counter()]
    monkeypatch.setattr(environment, "perf_counter", lambda: now[0])
    a = to_device(A)
    op(a)
    break_kernels(op)
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda *args: pytest.fail("a file was looked at"))
        y = op(a).y
    assert_matches(y, 3.25 * A)
    now[0] += environment.LOOK_EVERY_SECONDS
    with pytest.raises(VerificationError):
        op(a)


def test_a_changed_variable_is_seen_at_once(op, monkeypatch):
    break_kernels(op)
    a = to_device(A)
    for mode in "first", "always":
        monkeypatch.setenv("OPSMITH_VERIFY", "off")
        for _ in range(2):
            assert_matches(op(a).y, 4.25 * A)
        monkeypatch.setenv("OPSMITH_VERIFY", mode)
        with pytest.raises(VerificationError):
            op(a)


def test_a_forced_policy_is_seen_at_once(op, count):
    a = to_device(A)
    op(a)
    plans = count("plan")
    with forced(Policy(schedule="general")):
        assert_right(op, a)
    assert plans[0][-1].schedule == "general"


def test_a_repeated_call_is_refused_after_a_fork(op, monkeypatch):
    a, y = to_device(A), to_device(A)
    op(a, outputs="y", out=y)
    monkeypatch.setattr(loader, "forked", True)
    with pytest.raises(DeviceError, match="spawn"):
        op(a, outputs="y", out=y)


@pytest.mark.parametrize("place", [np.array, to_device], ids=["host", "device"])
def test_a_check_of_the_callers_data_writes_nothing_until_it_passes(op, monkeypatch, place):
    monkeypatch.setenv("OPSMITH_VERIFY", "always")
    a = place(A)
    assert op.verify(a, outputs="y", out=a).ok
    assert_array_equal(a, A)
    assert_matches(op(a, outputs="y", out=a), 3.25 * A)
    break_kernels(op)
    a = place(A)
    with pytest.raises(VerificationError):
        op(a, outputs="y", out=a)
    assert_array_equal(a, A)
