"""`opsmith.capture` and its replays, through OpenCL and as a graph on a stand-in for CUDA's driver."""

import gc
import threading

import numpy as np
import pytest

import fake_cuda
import opsmith
from opsmith import to_device
from opsmith_ops import bias_forward, cache_update, cumsum, embedding

X = np.arange(12, dtype=np.float32).reshape(4, 3)
BIAS = np.float32([1, 2, 3])


@pytest.fixture(params=["usual", "cuda"])
def fake(request, monkeypatch):
    return fake_cuda.install(monkeypatch)[0] if request.param == "cuda" else None


@pytest.mark.parametrize("mode", ["first", "always"])
def test_a_replay_repeats_the_calls_on_what_the_arrays_hold_now(fake, mode, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", mode)
    x, bias = to_device(X), to_device(BIAS)
    with opsmith.capture() as step:
        y = cumsum(bias_forward(x, bias), axis=0)
        bias_forward(x, bias, out=x)
    assert (y.numpy() == (X + BIAS).cumsum(0)).all()

    bias[...] = 10
    filler = [
        opsmith.zeros((4, 3)) for _ in range(8)
    ]  # These would get any memory that the capture had freed.
    step.replay()
    step.replay()
    assert (y.numpy() == (X + BIAS + 20).cumsum(0)).all()
    assert (x.numpy() == X + BIAS + 20).all()
    assert not any(each.numpy().any() for each in filler)


def test_copies_fills_overlaps_and_scratch_memory_are_replayed(fake):
    x, bias, places = to_device(X), to_device(BIAS), to_device([[1]])
    with opsmith.capture() as step:
        total = opsmith.zeros((4, 3))
        bias_forward(total, bias, out=total)
        total[0] = 7
        cache = total.reshape(1, 1, 4, 3)
        cache_update(cache, x[:1].astype(np.float16).reshape(1, 1, 1, 3), places, out=cache)
        bias_forward(x[:-1], bias, out=x[1:])
    x[...], places[...] = 2 * X, 2
    step.replay()
    assert total.numpy().tolist() == [[7, 7, 7], [1, 2, 3], [0, 2, 4], [1, 2, 3]]
    assert (x.numpy()[1:] == 2 * X[:-1] + BIAS).all()


def test_an_index_out_of_range_in_a_replay_is_raised_once_by_the_next_wait(fake):
    index, table = to_device([1]), to_device(X)
    with opsmith.capture() as step:
        row = embedding(index, table)
    for value in 4, 2:
        index[...] = value
        step.replay()
    with pytest.raises(IndexError, match=r"embedding: .* for weight.*in a replay"):
        row.numpy()
    step.replay()
    assert (row.numpy() == X[2]).all()


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda x: x.numpy(), "read an array"),
        (lambda x: to_device(X), "send an array"),
        (lambda x: x.__setitem__(0, BIAS), "send an array"),
        (lambda x: bias_forward(x, BIAS), "send bias"),
        (lambda x: opsmith.capture().__enter__(), "another capture"),
    ],
)
def test_what_a_replay_could_not_do_is_refused(action, words):
    x = to_device(X)
    with pytest.raises(RuntimeError, match=words), opsmith.capture() as step:
        action(x)
    with pytest.raises(RuntimeError, match="has raised an error"):
        step.replay()
    assert (x.numpy() == X).all()


def test_other_threads_are_not_captured():
    x, bias = to_device(X), to_device(BIAS)
    with opsmith.capture() as step:
        thread = threading.Thread(target=lambda: bias_forward(x, bias, out=x))
        thread.start()
        thread.join()
    step.replay()
    assert (x.numpy() == X + BIAS).all()


def test_cuda_replays_one_graph_and_frees_it(monkeypatch):
    fake, _ = fake_cuda.install(monkeypatch)
    x, bias = to_device(X), to_device(BIAS)
    with opsmith.capture() as step:
        bias_forward(x, bias, out=x)
    launches = len(fake.launches)
    step.replay()
    assert (x.numpy() == X + 2 * BIAS).all()
    assert (len(fake.launches), len(fake.graphs)) == (launches, 1)
    del step
    gc.collect()
    assert not fake.graphs
