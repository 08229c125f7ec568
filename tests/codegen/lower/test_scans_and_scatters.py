"""Prefix reductions and scatters: their results, their schedules and their costs."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from building import build_operator
from opsmith.plan.policy import Policy, forced
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.reports.costs import stage_costs, total_cost


@dataclass(frozen=True)
class Example:
    spec: str
    inputs: tuple
    expected: object  # from the inputs and params to the outputs
    schedules: str
    cost: str
    params: dict = field(default_factory=dict)


def whole(low, high, *shape, dtype=np.float32):
    """Small integers, whose sums are exact and which often tie."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def ids(low, high, *shape):
    return whole(low, high, *shape, dtype=np.int64)


def table(function, *shape):
    return np.array([function(*at) for at in np.ndindex(*shape)]).reshape(shape)


def first(pick, values, positions):
    return positions[pick(values[positions])] if len(positions) else -1


def flagged(x, reverse, exclusive):
    sums = np.flip(np.flip(x, 1).cumsum(1), 1) if reverse else x.cumsum(1)
    return (sums - x * exclusive,)


def reducers(x, keep):
    steps = np.arange(len(x))
    with np.errstate(invalid="ignore"):
        mean = np.where(keep, x, 0).cumsum() / keep.cumsum()
    return (
        mean,
        table(lambda i: first(np.argmax, x, steps[keep & (steps <= i)]), len(x)),
        table(lambda i: first(np.argmin, x, steps[steps > i]), len(x)),
        table(lambda i: (x[:i] > 2).any(), len(x)),
    )


def by_bucket(x, index):
    members = [np.flatnonzero(index == v) for v in range(9)]
    return (
        np.array([x[at].max(initial=-np.inf) for at in members]),
        np.array([np.sign(x[at] + 0.5).prod() for at in members]),
        np.array([first(np.argmax, x, at) for at in members]),
    )


def unpooled(dy, place, size):
    dx = np.zeros((len(dy), size[0] * size[1]))
    np.add.at(dx, (np.arange(len(dy))[:, None], place.reshape(len(dy), -1)), dy.reshape(len(dy), -1))
    return (dx.reshape(-1, *size),)


def halved(x):
    y = np.zeros((3, 4))
    np.add.at(y, np.ix_(np.arange(6) // 2, np.arange(8) // 2), x[:6, :8])
    return (y,)


FLAGGED = """
    params: {reverse: bool, exclusive: bool}
    inputs: {x: O I K}
    outputs: {y: O I K}
    compute: |
      def before(j, i): return j < i if exclusive else j <= i
      y[o, i, k] = sum(x[o, j, k] for j in I if (before(i, j) if reverse else before(j, i)))
"""
ROWS = """
    params: {rows: {type: int, min: 0}}
    dims: {V: rows}
    inputs:
      dy: T... D
      index: {shape: T..., dtype: int, values: -1..V + 1}
    outputs: {dw: V D}
    compute: |
      dw[v, d] = sum(dy[t, d] for t in T if index[t] == v and v != 1)
"""

EXAMPLES = {
    **{
        f"{name}, reverse {reverse}, exclusive {exclusive}": Example(
            FLAGGED, (x,), flagged, "scan", "O*I*K", {"reverse": reverse, "exclusive": exclusive}
        )
        for name, x, reverse, exclusive in [
            ("along", whole(-3, 4, 3, 203, 1), False, False),
            ("along", whole(-3, 4, 3, 203, 1), True, True),
            ("across", whole(-3, 4, 2, 71, 6), True, False),
        ]
    },
    "other reducers": Example(
        """
        inputs: {x: I, keep: {shape: I, dtype: bool}}
        outputs:
          average: I
          best: {shape: I, dtype: int}
          worst: {shape: I, dtype: int}
          seen: {shape: I, dtype: bool}
        compute: |
          average[i] = mean(x[j] for j in I if keep[j] and i >= j)
          best[i] = argmax(x[j] for j in I if j <= i and keep[j])
          worst[i] = argmin(x[j] for j in I if j > i)
          seen[i] = any(x[j] > 2 for j in I if j < i)
        """,
        (whole(-3, 4, 99), whole(0, 3, 99) == 1),
        reducers,
        "scan scan scan scan",
        "I",
    ),
    "bounds from data": Example(
        """
        inputs: {x: N J, length: {shape: N Q, dtype: int, values: -2..J + 2}}
        outputs: {y: N Q}
        compute: |
          y[n, q] = 2 * max(x[n, j] for j in J if j + 1 < length[n, q])
        """,
        (whole(-9, 9, 3, 20), ids(-2, 24, 3, 7)),
        lambda x, n: (2 * table(lambda b, q: x[b, : max(n[b, q] - 1, 0)].max(initial=-np.inf), 3, 7),),
        "scan map",
        "N*J + N*Q",
    ),
    "two prefixes at once": Example(
        """
        inputs: {x: H W}
        outputs: {y: H W}
        compute: |
          y[h, w] = x[h, w] + sum(x[a, b] for a in H for b in W if a <= h and b <= w)
        """,
        (whole(-3, 4, 9, 11),),
        lambda x: (x + x.cumsum(0).cumsum(1),),
        "scan scan",
        "W*H",
    ),
    "rows by an index": Example(
        ROWS,
        (whole(-3, 4, 7, 31, 5), ids(-1, 12, 7, 31)),
        lambda dy, index, rows: (table(lambda v, d: dy[index == v, d].sum() * (v != 1), rows, 5),),
        "sort scatter",
        "V*D + D*T",
        {"rows": 11},
    ),
    "reducers that share a sort": Example(
        """
        dims: {V: 9}
        inputs: {x: T, index: {shape: T, dtype: int, values: 0..V}}
        outputs: {top: V, signs: V, best: {shape: V, dtype: int}}
        compute: |
          top[v] = max(x[t] for t in T if index[t] == v)
          signs[v] = prod(sign(x[t] + 0.5) for t in T if index[t] == v)
          best[v] = argmax(x[t] for t in T if v == index[t])
        """,
        (whole(-3, 4, 50), ids(1, 9, 50)),
        by_bucket,
        "sort scatter scatter scatter",
        "T + V",
    ),
    "saved positions": Example(
        """
        params: {size: {type: ints, per: H}}
        dims: {P: {rank: 1..2}, H: {rank: P, size: size}}
        inputs: {dy: N P..., place: {shape: N P..., dtype: int, values: 0..size(H)}}
        outputs: {dx: N H...}
        compute: |
          dx[n, h] = sum(dy[n, p] for p in P if place[n, p] == flat(h, H))
        """,
        (whole(-3, 4, 3, 4, 5), ids(0, 42, 3, 4, 5)),
        unpooled,
        "sort scatter",
        "N*P + N*H",
        {"size": (6, 7)},
    ),
    "computed places": Example(
        """
        dims: {H: 3, W: 4}
        inputs: {x: A B}
        outputs: {y: H W}
        compute: |
          y[h, w] = sum(x[a, b] for a in A for b in B if a // 2 == h and b // 2 + 1 == w + 1)
        """,
        (whole(-3, 4, 7, 11),),
        halved,
        "sort scatter",
        "A*B + H*W",
    ),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_results_schedules_and_costs(name, tmp_path):
    example = EXAMPLES[name]
    op = build_operator(example.spec, tmp_path)
    stages = stage_costs(load_spec(tmp_path / "op.yaml"))
    assert " ".join(stage.schedules[0] for stage in stages) == example.schedules
    assert total_cost(stages) == example.cost

    expected = example.expected(*example.inputs, **example.params)
    arguments = {**example.params, "outputs": list(op.signature.output_names)}
    with forced(Policy(target="gpu", smallest=True)):
        halves = op.reference(*example.inputs, **arguments), op(*example.inputs, **arguments)
    for results in halves:
        for got, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-6)


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize("shape", [(2, 300_001, 1), (1, 40_000, 8)])
def test_a_few_long_rows_are_scanned_in_parts(shape, target, tmp_path):
    op = build_operator(FLAGGED, tmp_path)
    x = whole(-3, 4, *shape)
    with forced(Policy(target=target)):
        assert np.array_equal(op(x, reverse=False, exclusive=False), x.cumsum(1))


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_a_large_scatter_is_verified_and_gives_the_same_bits_each_time(target, tmp_path):
    """Term by term, this would take 10**10 steps."""
    op = build_operator(ROWS, tmp_path)
    rng = np.random.default_rng(0)
    dy, index = rng.standard_normal((50_000, 2), np.float32), rng.zipf(1.3, 50_000) % 100_000
    with forced(Policy(target=target)):
        assert op.verify(dy, index, rows=100_000).ok
        assert len({op(dy, index, rows=100_000).tobytes() for _ in range(3)}) == 1


def test_reads_that_can_fail_are_made_only_where_the_spec_makes_them(tmp_path):
    op = build_operator(
        """
        params: {rows: {type: int, min: 0}}
        dims: {V: rows}
        inputs:
          index: {shape: T, dtype: int, values: -1..M}
          renamed: {shape: M, dtype: int, values: 0..V}
        outputs: {counts: {shape: V, dtype: int}}
        compute: |
          counts[v] = sum(1 for t in T if index[t] >= 0 and renamed[index[t]] == v)
        """,
        tmp_path,
    )
    assert "sort" in op.definition.stages[0].schedules
    for half in (op, op.reference):
        assert half([0, -1, 1, 1], [2, 0], rows=3).tolist() == [2, 0, 1]
        assert half([5], [2, 0], rows=0).size == 0
        with pytest.raises(IndexError, match="renamed"):
            half([5], [2, 0], rows=3)
