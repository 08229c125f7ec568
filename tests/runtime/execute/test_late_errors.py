"""An index out of range on device arrays is raised by the results that come of it, and by nothing else."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith
from opsmith import to_device
from opsmith.backend.devices import current_device
from opsmith.backend.flags import BATCH
from opsmith.execute import doubts
from opsmith_ops import bias_forward, embedding

TABLE = np.arange(24, dtype=np.float32).reshape(6, 4)
BIAS = np.ones(4, np.float32)
GOOD, BAD = np.int64([5, 0, 2]), np.int64([5, 6, 2])
ROWS = TABLE[GOOD]


@pytest.fixture(params=["opencl", "cuda"])
def fake(request, monkeypatch):
    """Picks a back end, and gives CUDA's fake driver."""
    if request.param == "cuda":
        pytest.importorskip("cuda.bindings")
        import fake_cuda

        yield fake_cuda.install(monkeypatch)[0]
    else:
        monkeypatch.setenv("OPSMITH_BACKEND", "opencl")
        yield None
    opsmith.synchronize()  # Each test has had its errors raised.


pytestmark = pytest.mark.usefixtures("fake")
only_cuda = pytest.mark.parametrize("fake", ["cuda"], indirect=True)


def rows(indices, **options):
    return embedding(to_device(indices), to_device(TABLE), **options)


def elsewhere(work):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def assert_raises(read):
    with pytest.raises(IndexError, match="embedding: an index is out of range for weight"):
        read()


def test_a_bad_result_raises_each_time_that_it_is_read():
    y = rows(BAD)
    host = np.ones(y.shape, np.float32)
    reads = [y.numpy, lambda: np.asarray(y), lambda: y.read_into(host), lambda: bool(y[0, 0]), y[:0].numpy]
    reads += [lambda: np.from_dlpack(y, device="cpu"), lambda: elsewhere(y.numpy)]
    reads += [lambda: bias_forward.reference(y, BIAS), lambda: bias_forward.verify(y, BIAS)]
    for read in 2 * reads:
        assert_raises(read)
    assert host.all()


def assigned(y):
    target = opsmith.zeros((2, *y.shape))
    target[1] = y
    return target


def in_place(y):
    return bias_forward(y, to_device(BIAS), out=y)


DERIVED = {
    "view": lambda y: y.T[1:].reshape(3, 1, 3),
    "copy": lambda y: y.copy(),
    "astype": lambda y: y.astype(np.float16),
    "assignment": assigned,
    "call": lambda y: bias_forward(y, to_device(BIAS)),
    "second input": lambda y: bias_forward(to_device(ROWS), y[0]),
    "beside a host array": lambda y: bias_forward(y, BIAS),
    "out": lambda y: bias_forward(y, to_device(BIAS), out=opsmith.empty(y.shape)),
    "in place": in_place,
    "overlap": lambda y: bias_forward(y[1:], to_device(BIAS), out=y[:-1]),
    "gather": lambda y: embedding(to_device(np.int64([0])), y),
}


@pytest.mark.parametrize("known", [False, True], ids=["pending", "known"])
@pytest.mark.parametrize("derive", DERIVED.values(), ids=list(DERIVED))
def test_what_comes_of_a_bad_result_raises(derive, known):
    expected = derive(to_device(ROWS)).numpy()
    before, y, after = rows(GOOD), rows(BAD), rows(GOOD)
    if known:
        assert_raises(y.numpy)
    before, z, after = derive(before), derive(y), derive(after)
    assert_array_equal(before, expected)
    assert_raises(z.copy().numpy)
    assert_raises(z.numpy)
    assert_array_equal(after, expected)


@pytest.mark.parametrize("mode", ["first", "always"])
def test_a_host_out_is_left_as_it_was(monkeypatch, mode):
    y, out = rows(BAD), np.ones_like(ROWS)
    monkeypatch.setenv("OPSMITH_VERIFY", mode)
    assert_raises(lambda: bias_forward(y, BIAS, out=out))
    assert_array_equal(out, 1)


def test_nothing_else_raises_in_any_thread():
    def others():
        assert_array_equal(bias_forward(TABLE, BIAS), TABLE + 1)
        assert_array_equal(embedding(GOOD, TABLE), ROWS)
        assert_array_equal(rows(GOOD), ROWS)
        assert_array_equal(table, TABLE)
        assert embedding.verify(GOOD, TABLE).ok

    table = to_device(TABLE)
    for run in (others, lambda: elsewhere(others), lambda: elsewhere(opsmith.synchronize)):
        y = embedding(to_device(BAD), table)
        run()
        assert_raises(y.numpy)


def test_threads_that_share_a_plan_get_their_own_errors():
    def work(nth):
        for turn in range(30):
            bad = (nth + turn) % 3 == 0
            y = bias_forward(rows(BAD if bad else GOOD), to_device(BIAS))
            assert_raises(y.numpy) if bad else assert_array_equal(y, ROWS + 1)
            opsmith.synchronize()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


def test_synchronize_raises_once_what_nobody_has_read():
    rows(BAD)
    y = rows(BAD)
    assert_raises(opsmith.synchronize)
    opsmith.synchronize()
    assert_raises(y.numpy)


@pytest.mark.parametrize("known", [False, True], ids=["pending", "known"])
def test_only_the_part_that_was_written_raises_and_only_until_it_is_overwritten(known):
    cache = opsmith.zeros((3, 3, 4))
    early = cache[:, 1:]
    for position, indices in enumerate([GOOD, BAD, GOOD]):
        rows(indices, out=cache[:, position])
    if known:
        assert_raises(cache.numpy)
    copies = [cache[:, ::2].copy(), early.copy()]
    cache[0] = 7
    copies += [cache[0, 1:].copy(), cache[1:].copy()]
    cache[1, 1], cache[2, 1] = 8, 9
    copies.append(cache.copy())

    assert_array_equal(copies[0], np.stack([ROWS, ROWS], 1))
    assert_raises(copies[1].numpy)
    assert_array_equal(copies[2], 7)
    assert_raises(copies[3].numpy)
    assert_array_equal(copies[4][:, 1, 0], [7, 8, 9])


def test_a_result_that_is_overwritten_is_good_again(monkeypatch):
    y = rows(BAD)
    bad = y.copy()
    assert rows(GOOD, out=y) is y
    assert_array_equal(y, ROWS)
    assert not y.doubts

    monkeypatch.setattr(doubts, "_MOST_TRACKED", 0)
    y = rows(BAD)
    y[0] = 1
    y[1:] = to_device(ROWS[1:])
    first = y[0].copy()
    assert_array_equal(first, 1)
    assert_array_equal(y[1:], ROWS[1:])
    assert_array_equal(y[:, 0], [1, *ROWS[1:, 0]])
    y[0] = bad[0]
    assert_raises(y.numpy)
    assert_raises(opsmith.synchronize)  # for the result that was overwritten unread


def test_a_length_that_varies_fails_in_its_result_too(make_operator):
    shifted = make_operator("""
        params: {by: int}
        inputs: {x: N, like: M}
        outputs: {y: M}
        compute: y[m] = x[m + by] + like[m]
    """).vary("M")
    x = to_device(TABLE.ravel())
    results = [shifted(x, x[:length], by=by) for length, by in [(5, 1), (6, 20), (7, 2)]]
    assert_array_equal(results[2], 2 * np.arange(7) + 2)
    with pytest.raises(IndexError, match="out of range for x"):
        results[1].numpy()
    assert_array_equal(results[0], 2 * np.arange(5) + 1)


def test_a_long_loop_never_waits_and_loses_no_error(monkeypatch):
    table, good, bad, total = map(to_device, (TABLE, GOOD, BAD, BIAS))
    bias_forward(embedding(good, table), total)  # The probes wait.
    with monkeypatch.context() as patch:
        for name in ("finish", "read"):
            patch.setattr(type(current_device()), name, lambda *_: pytest.fail("the host waited"))
        totals = [total]
        for step in range(6 * BATCH):
            totals.append(bias_forward(embedding(bad if step == 100 else good, table), totals[-1])[0])
    assert_array_equal(totals[100], 100 * TABLE[5] + 1)
    assert_raises(totals[101].numpy)
    assert_raises(totals[-1].numpy)


def test_a_device_that_keeps_up_needs_few_flags():
    device = current_device()
    if type(device).read_later is opsmith.backend.base.Device.read_later:
        pytest.skip("this back end reads flags only at a wait")
    table, good, bad = map(to_device, (TABLE, GOOD, BAD))
    y = embedding(bad, table)
    for _ in range(6 * BATCH):
        last = embedding(good, table)
        device.finish()
        assert len(device.flags.pending) <= 2 * BATCH
    assert_array_equal(last, ROWS)
    assert_raises(y.numpy)


@only_cuda
def test_errors_pass_through_a_call_with_another_librarys_arrays():
    def foreign(array):
        return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__, owner=array)

    bias, out = foreign(to_device(BIAS)), opsmith.empty(ROWS.shape)
    assert_raises(bias_forward(rows(BAD), bias).numpy)
    assert_raises(bias_forward(rows(BAD), bias, out=out).numpy)
    assert_array_equal(bias_forward(rows(GOOD), bias, out=out), ROWS + 1)

    # Such an array cannot carry the error.
    y = rows(BAD)
    assert_raises(y.numpy)
    bias_forward(y, bias, out=foreign(out))
    assert_raises(lambda: elsewhere(opsmith.synchronize))
    assert_raises(y.__dlpack__)
    assert_raises(lambda: foreign(y))
