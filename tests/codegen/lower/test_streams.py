"""Specs that no shipped operator resembles: what streams, in how many passes, and with which results."""

import re

import numpy as np
import pytest

from opsmith.plan.policy import Policy, forced
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.reports import costs
from sampling import one_in

HEAD = """
inputs:
  q: B L E
  k: B S E
  x: B S V
{inputs}
outputs:
  y: B L V
{outputs}
gradient: [q, k, x]
compute: |
  dot[b, l, s] = sum(q[b, l, e] * k[b, s, e] for e in E)
"""
WEIGH = "y[b, l, v] = sum(w[b, l, s] * x[b, s, v] for s in S)"

# Each has its statements, and then its further inputs and outputs.
SPELLINGS = {
    "a call": ["w[b, l, s] = softmax(dot)", WEIGH],
    "the division after the sum": [
        "top[b, l] = max(dot[b, l, s] for s in S)",
        "u[b, l, s] = exp(dot[b, l, s] - top[b, l])",
        "y[b, l, v] = sum(u[b, l, s] * x[b, s, v] for s in S) / sum(u[b, l, s] for s in S)",
    ],
    "no shift": ["w[b, l, s] = exp(dot[b, l, s]) / sum(exp(dot[b, l, t]) for t in S)", WEIGH],
    "a logarithm": [
        "lse[b, l] = logsumexp(0.5 * dot[b, l, s] for s in S)",
        "w[b, l, s] = exp(0.5 * dot[b, l, s] - lse[b, l])",
        WEIGH,
        "-> lse: B L",
    ],
    "log_softmax": ["p[b, l, s] = log_softmax(dot)", "w[b, l, s] = exp(p[b, l, s])", WEIGH],
    "powers of two": [
        "top[b, l] = max(dot[b, l, s] for s in S)",
        "w[b, l, s] = exp2(dot[b, l, s] - top[b, l]) / sum(exp2(dot[b, l, t] - top[b, l]) for t in S)",
        WEIGH,
    ],
    "a temperature": [
        "top[b, l] = max(dot[b, l, s] for s in S)",
        "u[b, l, s] = exp((dot[b, l, s] - top[b, l]) / 3)",
        "w[b, l, s] = u[b, l, s] * (1 / sum(u[b, l, t] for t in S))",
        WEIGH,
    ],
    "a sink": [
        "top[b, l] = max(max(dot[b, l, s] for s in S), sink[b])",
        "total[b, l] = exp(sink[b] - top[b, l]) + sum(exp(dot[b, l, s] - top[b, l]) for s in S)",
        "w[b, l, s] = exp(dot[b, l, s] - top[b, l]) / total[b, l]",
        WEIGH,
        "<- sink: B",
    ],
    "scores of two sums": [
        "score[b, l, s] = dot[b, l, s] + sum(q2[b, l, r] * k2[s, r] for r in R)",
        "w[b, l, s] = softmax(score)",
        WEIGH,
        "<- q2: B L R",
        "<- k2: S R",
    ],
    "a difference of two": [
        "other[b, l, s] = sum(q2[b, l, r] * k2[b, s, r] for r in R)",
        "first[b, l, s] = softmax(dot)",
        "second[b, l, s] = softmax(other)",
        "w[b, l, s] = first[b, l, s] - 0.5 * second[b, l, s]",
        WEIGH,
        "<- q2: B L R",
        "<- k2: B S R",
    ],
    "sigmoids": ["w[b, l, s] = sigmoid(dot[b, l, s] - 2) if s <= l else 0", WEIGH],
    "squares over their total": [
        "u[b, l, s] = max(dot[b, l, s], 0) ** 2",
        "w[b, l, s] = u[b, l, s] / (1 + sum(u[b, l, t] for t in S))",
        WEIGH,
    ],
    "a decay": ["y[b, l, v] = sum(dot[b, l, s] * 0.9 ** (l - s) * x[b, s, v] for s in S if s <= l)"],
    "a mask that is added": [
        "score[b, l, s] = dot[b, l, s] + (0 if s <= l or s < prefix[b] else -inf)",
        "w[b, l, s] = softmax(score)",
        WEIGH,
        "<- prefix: {shape: B, dtype: int, values: 0..S}",
    ],
    "a table of distances": [
        "score[b, l, s] = dot[b, l, s] + bias[min(abs(l - s), R - 1)]",
        "w[b, l, s] = softmax(score)",
        WEIGH,
        "<- bias: R",
    ],
    "norms of the operands": [
        "qn[b, l] = rsqrt(1 + sum(q[b, l, e] ** 2 for e in E))",
        "kn[b, s] = rsqrt(1 + sum(k[b, s, e] ** 2 for e in E))",
        "score[b, l, s] = 5 * dot[b, l, s] * qn[b, l] * kn[b, s]",
        "w[b, l, s] = softmax(score)",
        WEIGH,
    ],
    "a softmax along the queries": ["w[b, l, s] = softmax(dot, axis=1)", WEIGH],
}
PASSES = dict.fromkeys(["powers of two", "a difference of two", "a softmax along the queries"], 2)
SIZES = {"B": 2, "L": 37, "S": 45, "E": 9, "V": 6, "R": 5}
PLANS = [Policy(), Policy("stream", "gpu", smallest=True), Policy("stream", "cpu", smallest=True)]


def spec(lines):
    marked = {mark: "\n".join("  " + line[3:] for line in lines if line[:2] == mark) for mark in ("<-", "->")}
    statements = "".join(f"  {line}\n" for line in lines if line[:2] not in marked)
    return HEAD.format(inputs=marked["<-"], outputs=marked["->"]) + statements


def inputs_of(op):
    rng = np.random.default_rng(0)
    shapes = {tensor: [SIZES[dim] for dim in tensor.dims] for tensor in op.signature.inputs}
    return {
        tensor.name: rng.standard_normal(shape, np.float32)
        if tensor.kind == "float"
        else rng.integers(0, 30, shape)
        for tensor, shape in shapes.items()
    }


def passes(op):
    route = op.definition.streaming
    assert route
    assert not [name for name, value in route.values.items() if {"L", "S"} <= set(value.dims)]
    return sum(bool(stage.stream) for stage in route.stages)


@pytest.mark.parametrize("title", SPELLINGS)
def test_a_spelling_and_its_gradient_store_no_pair(make_operator, title):
    op = make_operator(spec(SPELLINGS[title]))
    assert passes(op) == PASSES.get(title, 1)
    assert passes(op.gradient) <= PASSES.get(title, 1) + 3


@pytest.mark.slow
@pytest.mark.parametrize("title", one_in(3, SPELLINGS, 1))
def test_a_spelling_and_its_gradient_are_right(make_operator, title):
    op = make_operator(spec(SPELLINGS[title]))
    for each, policy in (op, PLANS[len(title) % 3]), (op.gradient, PLANS[(len(title) + 1) % 3]):
        with forced(policy):
            report = each.verify(**inputs_of(each))
        assert report.verdict == "pass", str(report)
        assert "stream (" in report.plan


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (
            SPELLINGS["sigmoids"],
            "It streams: dot, w need not be stored.*skips hidden tiles.*list it under `narrow`",
        ),
        (["w[b, l, s] = sum(dot[b, l, t] for t in S if t <= s)", WEIGH], "no plain reduction of the product"),
        (["w[b, l, s] = dot[b, l, max(s - 1, 0)]", WEIGH], "reads `dot` at computed positions"),
    ],
)
def test_show_says_what_streams_or_why_not(make_operator, lines, said):
    notes = costs.streaming(load_spec(make_operator(spec(lines)).folder / "spec.yaml"))
    assert re.search(said, "\n".join(notes), re.DOTALL), notes


def test_projections_around_it_are_stored_and_the_scores_are_not(make_operator):
    op = make_operator("""
        dims: {S: L}
        inputs: {x: B L D, wq: E D, wk: E D, wv: V D, wo: D V}
        outputs: {y: B L D}
        gradient: [x, wq, wk, wv, wo]
        compute: |
          q[b, l, e] = sum(x[b, l, d] * wq[e, d] for d in D)
          k[b, s, e] = sum(x[b, s, d] * wk[e, d] for d in D)
          u[b, s, v] = sum(x[b, s, d] * wv[v, d] for d in D)
          dot[b, l, s] = sum(q[b, l, e] * k[b, s, e] for e in E)
          w[b, l, s] = softmax(dot)
          o[b, l, v] = sum(w[b, l, s] * u[b, s, v] for s in S)
          y[b, l, d] = sum(o[b, l, v] * wo[d, v] for v in V)
    """)
    assert (passes(op), passes(op.gradient)) == (1, 3)


def test_keys_may_run_over_the_dim_of_the_queries(make_operator):
    op = make_operator("""
        dims: {S: L}
        inputs: {q: L E, k: L E, x: L E}
        outputs: {y: L E}
        gradient: [q, k, x]
        compute: |
          dot[l, s] = sum(q[l, e] * k[s, e] for e in E)
          total[l] = sum(exp(dot[l, j]) for j in L)
          y[l, e] = sum(exp(dot[l, j]) / total[l] * x[j, e] for j in L)
    """)
    for each in op, op.gradient:
        stored = each.definition.streaming.values.values()
        assert all(len(set(value.dims) - {"E"}) == 1 for value in stored)


GROUPED = """
inputs: {q: B L E, k: R S E, x: R S V}
outputs: {y: B L V}
gradient: [q, k, x]
compute: |
  dot[b, l, s] = sum(q[b, l, e] * k[b * R // B, s, e] for e in E)
  w[b, l, s] = softmax(dot)
  y[b, l, v] = sum(w[b, l, s] * x[b * R // B, s, v] for s in S)
"""


@pytest.mark.slow
def test_heads_that_are_found_by_a_division_stream_before_their_scatter(make_operator):
    gradient = make_operator(GROUPED).gradient
    assert passes(gradient) == 3
    report = gradient.verify(**inputs_of(gradient))
    assert report.verdict == "pass" and "stream (" in report.plan and "scatter (" in report.plan, report
