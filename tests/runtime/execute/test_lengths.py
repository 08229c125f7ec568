"""Which calls get programs for many lengths, how many they build, and that the results are right."""

import gc
import importlib
import tracemalloc
from random import Random

import numpy as np
import pytest

import opsmith_ops as ops
from arranging import assert_matches, normal
from building import ROOT, build_package, import_package
from opsmith import ArgumentError, DeviceArray, Operator, VerificationError, to_device
from opsmith.core import environment
from opsmith.core.views import dense_steps
from opsmith.plan import Plan
from opsmith.plan.policy import Policy, forced
from opsmith.tune import entries, store

PLACES = pytest.mark.parametrize("place", [np.asarray, to_device], ids=["host", "device"])


def fresh(op):
    """The operator as a new process has it."""
    return type(op)(op._data, str(op.folder / "__init__.py"))


@pytest.fixture
def planned(monkeypatch):
    """Grows with each problem that is planned from the start."""
    calls, original = [], Operator.plan
    monkeypatch.setattr(Operator, "plan", lambda *args: calls.append(args[1]) or original(*args))
    return calls


@pytest.fixture
def plan(monkeypatch):
    """`plan(op, *shapes, **params)` prepares a call on a made-up H100. A shape may come with its steps."""
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    device = importlib.import_module("record_plans").devices()[1]
    device.check_size = lambda nbytes: None

    def array(shape):
        shape, steps = shape if isinstance(shape[0], tuple) else (shape, dense_steps(shape))
        return DeviceArray(device, object(), shape, steps, 0, np.dtype(np.float16))

    return lambda op, *shapes, **params: op.prepare(op._sorted(list(map(array, shapes)), params)).plan


def programs(plans):
    return len({step.source for each in plans for step in each.steps})


def cache(length):
    return (2, 8, length, 128), dense_steps((2, 8, 8192, 128))


GROWING = {
    "attention": (
        ops.scaled_dot_product_attention,
        "S",
        lambda n: [(1, 32, 1, 128), *[(1, 8, n, 128)] * 2],
        {},
    ),
    "cache": (ops.scaled_dot_product_attention, "S", lambda n: [(2, 32, 1, 128), cache(n), cache(n)], {}),
    "linear": (ops.linear, "N", lambda n: [(n, 4096), (4096, 4096)], {}),
    "softmax": (ops.softmax, "A", lambda n: [(4096, n)], {}),
    "1-D": (ops.conv_forward, "H", lambda n: [(8, 128, n), (128, 128, 3)], {"pad_left": 1}),
    "2-D": (
        ops.conv_forward,
        "H[1]",
        lambda n: [(2, 64, 32, n), (64, 64, 3, 3)],
        {"pad_left": 1, "stride": 2},
    ),
}


@pytest.mark.parametrize("name", GROWING)
@pytest.mark.parametrize(
    ("lengths", "declared"),
    [
        (range(1, 1001), False),
        (range(4000, 5000), False),
        (range(1023, 23, -1), False),
        (range(1, 1001), True),
    ],
    ids=["from 1", "from 4000", "down", "declared"],
)
def test_successive_lengths_take_six_programs_and_plan_only_at_first(plan, planned, name, lengths, declared):
    op, dim, shapes, params = GROWING[name]
    op = fresh(op).vary(dim) if declared else fresh(op)
    plans = [plan(op, *shapes(length), **params) for length in lengths[:12]]
    planned.clear()
    plans += [plan(op, *shapes(length), **params) for length in lengths[12:]]
    assert not planned
    assert programs({each.recipe.plan if each.recipe else each for each in plans}) <= 6
    assert bool(plans[0].recipe) == declared
    assert plans[500].on_tensor_cores == (name != "softmax")


def test_only_what_varies_becomes_an_argument(plan):
    op = fresh(ops.scaled_dot_product_attention)
    *_, last = (plan(op, (2, 32, 1, 128), cache(n), cache(n)) for n in (500, 501, 502))
    source = last.steps[0].source
    assert "#define COLS args.cols" in source and "#define key_lines_INNER 128u" in source
    assert f"#define key_in_STEP1(axis) ({8192 * 128}u)" in source


FIXED = {
    "an MLP": (
        ops.linear,
        [([(64, i), (o, i)], {}) for i, o in [(784, 512), (512, 512), (512, 256), (256, 10)]],
    ),
    "a transformer": (
        ops.linear,
        [([(512, 4096), (o, 4096)], {}) for o in (1024, 4096, 6144, 11008, 14336, 12288, 32000)],
    ),
    "a ResNet": (
        ops.conv_forward,
        [
            ([(8, 64, h, h), (64, 64, r, r)], {"stride": s, "pad_left": r // 2})
            for h in (56, 28, 14, 7)
            for r in (1, 3)
            for s in (1, 2)
        ],
    ),
    "a DenseNet": (ops.conv_forward, [([(8, c, 14, 14), (128, c, 1, 1)], {}) for c in range(256, 1024, 32)]),
    "batch sizes": (ops.conv_forward, [([(1 << n, 64, 28, 28), (64, 64, 3, 3)], {}) for n in range(9)]),
    "a sweep": (ops.softmax, [([(rows, 1 << n)], {}) for rows in (64, 4096) for n in range(14)]),
    "aligned and odd": (ops.softmax, [([(4096, n)], {}) for n in (1024, 1025, 4096, 4097)]),
    "unrelated": (ops.softmax, [([tuple(Random(n).sample(range(1, 9000), 2))], {}) for n in range(24)]),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_few_fixed_shapes_keep_their_own_plans(plan, name):
    op, calls = FIXED[name]
    op = fresh(op)
    assert not any(plan(op, *shapes, **params).recipe for shapes, params in 2 * calls)


def test_a_length_that_varies_leaves_other_shapes_and_earlier_calls_alone(plan):
    op = fresh(ops.softmax)
    assert [bool(plan(op, (64, n)).recipe) for n in (300, 100, 101, 102, 301, 300)] == [0, 0, 0, 1, 1, 0]
    assert not plan(op, (4096, 103)).recipe and not plan(op, (64, 50257)).recipe
    assert plan(op, (63, 104)).recipe
    with forced(Policy(schedule="split")):
        assert not plan(op, (64, 105)).recipe


def test_random_lengths_are_seen_to_vary_and_round_ones_stay_aligned(plan):
    for unit, after in (1, 12), (8, 40):
        op = fresh(ops.softmax)
        plans = [plan(op, (4096, n * unit)) for n in Random(0).sample(range(100, 500), 60)]
        assert all(each.recipe for each in plans[after:])
        assert ("peel" in plans[-1].describe()) == (unit == 1)


def test_one_query_does_not_get_the_tiles_of_many(plan):
    op = fresh(ops.scaled_dot_product_attention).vary("L", "S")
    many, one = (plan(op, (1, 32, n, 128), (1, 8, 500, 128), (1, 8, 500, 128)) for n in (500, 1))
    assert many.choices != one.choices


def test_offsets_widen_only_for_the_lengths_that_need_it(plan):
    op = fresh(ops.softmax).vary("A")
    for length in range(3990, 4010):
        (step,) = plan(op, (2**31 // 4000 + 1, length)).steps
        assert step.choice.wide == (length >= 4000)
        assert step.arguments["cols"] == length


def test_a_tuned_entry_wins_at_its_own_length(plan, tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_TUNING", str(tmp_path / "tuning.json"))
    op = fresh(ops.softmax).vary("A")
    first = plan(op, (64, 300))
    tuned = op.plan(first.problem, first.device, Policy(schedule="split"))
    store.save(op.tuning_file(), entries.entry_of(op, tuned, 1, 2))
    environment.note_change()
    assert plan(op, (64, 299)).recipe and plan(op, (64, 301)).recipe
    assert plan(op, (64, 300)).steps[0].source == tuned.steps[0].source


def test_memory_stays_bounded(plan):
    op = fresh(ops.linear)

    def held(lengths):
        for length in lengths:
            plan(op, (length, 64), (64, 64))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held(range(100_000, 100_020))
    tracemalloc.start()
    try:
        assert -held(range(100_020, 100_400)) + held(range(100_400, 103_000)) < 50_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["HH"], {}, "no dim 'HH'; did you mean H"),
        (["P"], {}, "P follows from H, R, stride"),
        (["N[0]"], {}, "expected one of N, got"),
        (["H[3]"], {}, r"one of H, H\[0\], H\[1\], H\[2\]"),
        ([["H"]], {}, r"no dim \['H'\]"),
        (["H"], {"multiple_of": 0}, "multiple_of: expected a positive integer"),
    ],
)
def test_a_bad_declaration_is_refused(arguments, options, message):
    with pytest.raises(ArgumentError, match=message):
        fresh(ops.conv_forward).vary(*arguments, **options)


# ---- With real kernels.


def assert_right(op, *args, **kwargs):
    assert_matches(op(*args, **kwargs), op.reference(*args, **kwargs))


@PLACES
@pytest.mark.slow
def test_decoding_from_a_cache(place, planned):
    op = fresh(ops.scaled_dot_product_attention)
    query, keys, values = (
        place(normal(1, 4, 1, 8)),
        place(normal(1, 2, 40, 8)),
        place(normal(1, 2, 40, 8, seed=1)),
    )
    for length in [*range(1, 41), 0]:
        if length == 6:
            planned.clear()
        assert_right(op, query, keys[:, :, :length], values[:, :, :length])
        assert not planned or length < 6


@pytest.mark.parametrize("lengths", [range(1, 1001), range(1000, 0, -1)], ids=["up", "down"])
def test_a_host_cache_keeps_its_programs_whether_or_not_its_gaps_are_copied(lengths, planned):
    op = fresh(ops.sum)
    values = normal(2, 1000, 256)
    for length in [*lengths[:12], *lengths[12::97]]:
        if length == lengths[12]:
            planned.clear()
        assert_right(op, values[:, :length], axis=2)
    assert not planned


def test_gradients_follow_a_declaration(tmp_path, planned):
    spec = """
        inputs: {x: N L, w: L}
        outputs: {y: N}
        gradient: [x, w]
        compute: y[n] = sum(x[n, l] * x[n, l] * w[l] for l in L)
    """
    build_package(spec, tmp_path)
    gradient = import_package(tmp_path / "ops").op.vary("L").gradient
    for length in 7, 1, 16, 9:
        inputs = {"x": normal(3, length), "w": normal(length), "dy": normal(3)}
        for got, expected in zip(gradient(**inputs), gradient.reference(**inputs), strict=True):
            assert_matches(got, expected)
        assert not planned or length == 7
        planned.clear()


SHIFTED = """
    params: {position: {type: int, default: 0}}
    inputs: {x: B L, table: T}
    outputs: {y: B L}
    require: [{that: L != 13, else: not thirteen}]
    compute: y[b, l] = x[b, l] * 3.25 + table[position + l]
"""
TABLE = normal(40)


@pytest.fixture
def op(tmp_path, monkeypatch):
    monkeypatch.delenv("OPSMITH_VERIFY", raising=False)
    build_package(SHIFTED, tmp_path)
    return import_package(tmp_path / "ops").op


@pytest.fixture
def rehearsals(monkeypatch):
    calls, original = [], Plan._rehearse
    monkeypatch.setattr(Plan, "_rehearse", lambda *args: calls.append(1) or original(*args))
    return calls


def test_an_offset_and_a_position_that_move_need_no_planning_and_no_wait(op, planned, rehearsals):
    x, table, out = to_device(normal(3, 1)), to_device(TABLE), to_device(np.zeros((3, 40), np.float32))
    for position in range(40):
        if position == 12:
            del planned[:], rehearsals[:]
        op(x, table, position=position, out=out[:, position : position + 1])
    assert not planned and not rehearsals
    assert_matches(out, normal(3, 1) * 3.25 + TABLE)


def test_a_position_that_moves_alone_is_rehearsed_only_at_first(op, rehearsals):
    x, table = to_device(normal(3, 1)), to_device(TABLE)
    for position in range(40):
        if position == 14:
            rehearsals.clear()
        assert_right(op, x, table, position=position)
    assert not rehearsals
    with pytest.raises(IndexError, match="table"):
        op(x, table, position=40).numpy()


@PLACES
def test_a_bad_new_length_is_refused(op, place):
    table = place(TABLE)
    for length in range(1, 13):
        assert_right(op, place(normal(3, length)), table, position=length)
    with pytest.raises(ArgumentError, match="not thirteen"):
        op(place(normal(3, 13)), table)
    with pytest.raises(ArgumentError, match=r"expected shape \(3, 14\)"):
        op(place(normal(3, 14)), table, out=place(normal(3, 15)))
    with pytest.raises(IndexError, match="out of range for table"):
        np.asarray(op(place(normal(3, 15)), table, position=26))
    out = np.zeros((3, 16), np.float32)
    with pytest.raises(IndexError):
        op(place(normal(3, 16)), table, position=25, out=out)
    assert not out.any()
    assert_right(op, place(normal(3, 16)), table, position=24)


@pytest.mark.parametrize("wrong_at", [1, 511])
def test_the_probe_tries_the_shortest_and_the_longest_length_and_sees_an_edit(
    tmp_path, monkeypatch, wrong_at
):
    monkeypatch.delenv("OPSMITH_VERIFY", raising=False)
    build_package(
        "{params: {by: float}, inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = x[n] * 3.25 + by'}", tmp_path
    )
    op = import_package(tmp_path / "ops").op.vary("N")
    assert_right(op, normal(300), by=1.0)
    path = op.folder / "stage1.cl"
    path.write_text(path.read_text().replace("REAL(3.25)", f"(COLS == {wrong_at} ? 4 : REAL(3.25))"))
    environment.note_change()
    with pytest.raises(VerificationError):
        op(normal(301), by=1.0)


def test_a_varying_length_of_1_whose_step_ties_with_another(make_operator):
    op = make_operator("inputs: {x: N C H}\noutputs: {y: N C H}\ncompute: y[n, c, h] = 3 * x[n, c, h] + 1")
    for channels in (1, 2):
        x = np.arange(15 * channels, dtype=np.float32).reshape(5, 3, channels).transpose(0, 2, 1)
        np.testing.assert_array_equal(op.vary("C")(to_device(x)).numpy(), 3 * x + 1)
