"""Sparse updates: in place they touch only the elements that a token is sent to."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith
from arranging import normal
from opsmith.plan.policy import Policy, forced

HEAD = """
    inputs:
      keys: B S D
      values: B S D
      rows: B T D
      place: {shape: B T, dtype: int, values: -1..S}
    outputs: {new_keys: B S D, new_values: B S D}
    compute: |
      new_keys[b, s, d] = last((rows[b, t, d] for t in T if s == place[b, t]), default=keys[b, s, d])
      new_values[b, s, d] = values[b, s, d] + sum(rows[b, t, d] for t in T if s == place[b, t] and d != 1)
"""
ROWS, PLACE = normal(2, 4, 3).round(), np.array([[5, 0, 5, -1], [2, 99999, 1, 3]])


def expected(keys, values):
    keys, values = keys.copy(), values.copy()
    for b, t in np.argwhere((PLACE >= 0) & (keys.shape[1] > PLACE)):
        keys[b, PLACE[b, t]] = ROWS[b, t]
        values[b, PLACE[b, t], ::2] += ROWS[b, t, ::2]
    return keys, values


def launches(op, monkeypatch, length, outputs):
    """Updates caches of this length. Gives the work-groups of each launch, and the bytes of scratch."""
    host = normal(2, length, 3).round(), 1 + normal(2, length, 3).round()
    keys, values, rows, place = (opsmith.to_device(array) for array in (*host, ROWS, PLACE))
    out = {"new_keys": keys, "new_values": values}
    out |= {name: opsmith.to_device(np.zeros_like(host[0])) for name in out if name not in outputs}
    device, seen = keys.device, []
    launch, allocate = device.launch, device.allocate
    with monkeypatch.context() as patch:
        patch.setattr(device, "launch", lambda *args: (seen.append(args[1]), launch(*args))[1])
        patch.setattr(device, "allocate", lambda nbytes: (seen.append(nbytes), allocate(nbytes))[1])
        op(keys, values, rows, place, out=out)
    assert_array_equal([array.numpy() for array in out.values()], expected(*host))
    return seen


def test_the_work_in_place_does_not_grow_with_the_cache(make_operator, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    op = make_operator(HEAD)
    short, long = (launches(op, monkeypatch, length, op.signature.output_names) for length in (100, 10_000))
    assert short == long and len(short) == 4


def test_an_output_in_other_memory_is_whole_beside_one_in_place(make_operator, monkeypatch):
    assert max(launches(make_operator(HEAD), monkeypatch, 1000, ["new_keys"])) >= 2 * 1000 * 3 // 128


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize("schedule", ["scatter", "update"])
def test_each_schedule_passes(make_operator, schedule, target):
    op, caches = make_operator(HEAD), (normal(2, 7, 3), normal(2, 7, 3)[::-1])
    with forced(Policy(schedule, target=target, smallest=True)):
        report = op.verify(*caches, ROWS, PLACE)
    assert report.verdict == "pass" and report.plan.count(f": {schedule} ") == 2, str(report)
    assert_array_equal(
        op.reference(*(each.round() for each in caches), ROWS, PLACE), expected(*np.round(caches))
    )
