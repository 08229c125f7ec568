"""Inputs that broadcast, and outputs that are summed back to their shapes, against NumPy and PyTorch."""

import itertools

import numpy as np
import pytest
import torch

import opsmith
import opsmith_ops
from arranging import assert_matches, assert_results, normal
from opsmith.backend.devices import current_device
from opsmith.core.sizes import solve
from opsmith.execute.call import describe, make_call
from opsmith.plan.policy import Policy, forced
from opsmith.verify.examples import check_example
from opsmith.verify.suite import Suite

PRODUCT = """
    inputs:
      a: {shape: S..., broadcast: true}
      b: {shape: S..., broadcast: true}
    outputs:
      y: S...
    compute: y[s] = a[s] * b[s]
    examples:
      - {inputs: {a: [[1], [2]], b: [3, 4, 5]}, outputs: {y: [[3, 4, 5], [6, 8, 10]]}}
"""
PRODUCT_BACKWARD = """
    inputs:
      a: {shape: S..., broadcast: true}
      b: {shape: S..., broadcast: true, default: 1}
      dy: S...
    outputs:
      da: {shape: S..., sum_to: a}
      db: {shape: S..., sum_to: b}
    compute: |
      da[s] = dy[s] * b[s]
      db[s] = dy[s] * a[s]
    examples:
      - inputs: {a: [[1], [2]], b: [3, 4], dy: [[1, 2], [3, 4]]}
        outputs: {da: [[11], [25]], db: [7, 10]}
"""
MATMUL = """
    inputs:
      a: {shape: I... M K, broadcast: I}
      b: {shape: I... K N, broadcast: I}
      dy: {shape: I... M N, default: 0}
    outputs:
      y: I... M N
      db: {shape: I... K N, sum_to: b}
    compute: |
      y[i, m, n] = sum(a[i, m, k] * b[i, k, n] for k in K)
      db[i, k, n] = sum(a[i, m, k] * dy[i, m, n] for m in M)
"""
MASKED = """
    params: {groups: {type: int, default: 2, min: 1}}
    dims: {G: groups}
    inputs:
      x: N (G K) L
      keep: {shape: N (G K) L, dtype: bool, broadcast: true, default: true}
      shift: {shape: N (G K) L, broadcast: true, default: 0, outside: 0}
    outputs:
      total: N G
    compute: |
      total[n, g] = sum(x[n, g, k, l] + shift[n, g, k, l - 1] for k in K for l in L if keep[n, g, k, l])
"""


def plan_of(op, outputs=None, **inputs):
    problem = describe(op.signature, make_call(op.signature, inputs, {}, outputs, None))
    return op.plan(problem, current_device())


def test_shapes_meet_as_in_numpy(make_operator):
    signature = make_operator(PRODUCT).signature
    shapes = [shape for rank in range(4) for shape in itertools.product((0, 1, 2, 3), repeat=rank)]
    for a, b in itertools.product(shapes, shapes):
        try:
            expected = np.broadcast_shapes(a, b)
        except ValueError:
            with pytest.raises(opsmith.ArgumentError, match="or one that broadcasts to it"):
                solve(signature, {"a": a, "b": b}, {})
        else:
            sizes = solve(signature, {"a": a, "b": b}, {})
            assert [sizes.shape(tensor) for tensor in signature.tensors.values()] == [a, b, expected]


@pytest.mark.parametrize(
    ("a", "b"), [((3, 1, 5), (4, 1)), ((5,), (2, 3, 5)), ((), (7,)), ((), ()), ((1, 3), (0, 1))]
)
def test_either_input_may_be_the_smaller(run, a, b):
    a, b = normal(*a), normal(*b) + 1
    assert_results(run(PRODUCT, a, b), y=a.astype(float) * b)


@pytest.mark.parametrize(
    ("a", "b", "dy"),
    [
        ((6, 40), (40,), (6, 40)),
        ((3, 1, 5), (4, 1), (3, 4, 5)),
        ((), (1, 1, 9), (4, 9)),
        ((1, 3), (0, 1), (0, 3)),
    ],
)
def test_a_gradient_has_the_shape_of_its_input(run, a, b, dy):
    a, b, dy = normal(*a), normal(*b) + 1, normal(*dy) - 1
    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (a, b)]
    da, db = torch.autograd.grad((leaves[0] * leaves[1] * torch.tensor(dy)).sum(), leaves)
    assert_results(run(PRODUCT_BACKWARD, a, b, dy), da=da.numpy(), db=db.numpy())


def test_the_gradient_of_an_absent_input_has_the_full_shape(run):
    a, dy = normal(3), normal(2, 3)
    assert_results(run(PRODUCT_BACKWARD, a, None, dy, outputs="db"), db=dy.astype(float) * a)


def test_only_what_is_broadcast_is_summed_and_no_full_tensor_is_stored(make_operator):
    op = make_operator(PRODUCT_BACKWARD)
    full, row, column = normal(512, 1024), normal(1024), normal(512, 1)

    def schedules(plan):
        assert all(buffer.role != "scratch" for step in plan.steps for buffer in step.workspace)
        return [step.choice.schedule for step in plan.steps]

    assert schedules(plan_of(op, a=full, b=full, dy=full)) == ["map"]
    assert schedules(plan_of(op, a=full, b=row, dy=full)) == ["map", "column"]
    assert schedules(plan_of(op, a=column, b=row, dy=full)) == ["row", "column"]
    assert schedules(plan_of(op, "db", a=full, b=normal(), dy=full)) == ["split"]


@pytest.mark.parametrize("runner", ["reference", "cpu", "gpu"])
def test_the_batch_of_a_matrix_product_broadcasts(make_operator, runner):
    op = make_operator(MATMUL)
    a, b, dy = normal(2, 1, 20, 9), normal(3, 9, 17), normal(2, 3, 20, 17)
    with forced(Policy(target=None if runner == "reference" else runner, schedule="contraction")):
        results = (op.reference if runner == "reference" else op)(a, b, dy)
    wide = a.astype(float)
    assert_results(results, y=wide @ b, db=(wide.swapaxes(-1, -2) @ dy).sum(0))


def test_factors_conditions_and_computed_reads_see_the_full_shape(run):
    x, keep, shift = normal(3, 6, 5), normal(6, 1) > 0, normal(3, 1, 1)
    shifted = np.broadcast_to(shift, x.shape) * (np.arange(5) > 0)
    expected = ((x.astype(float) + shifted) * keep).reshape(3, 2, -1).sum(-1)
    assert_results(run(MASKED, x, keep, shift), total=expected)


def test_out_may_be_the_input_that_is_not_broadcast_or_overlap_the_other(make_operator):
    op = make_operator(PRODUCT)
    for pick in (lambda x: normal(5), lambda x: x[0]):
        x = normal(4, 5).copy()
        b = pick(x)
        expected = x.astype(float) * b
        assert_matches(op(x, b, out=x), expected)


@pytest.mark.parametrize(
    ("spec", "shapes", "message"),
    [
        (
            PRODUCT,
            [(2, 3), (2,)],
            r"b: expected shape \[S...\] = \(2, 3\), or one that broadcasts to it, with",
        ),
        (PRODUCT, [(1,) * 6, (2,) * 7], r"b: expected shape .* got \(2, 2, 2, 2, 2, 2, 2\)"),
        (PRODUCT_BACKWARD, [(4, 3), (3,), (1, 3)], r"a: expected .* S = \(1, 3\) \(from dy\), got \(4, 3\)"),
        (MATMUL, [(2, 3), (1, 4)], r"b: expected .* broadcasts to it in I, .*K = 3 \(from a\)"),
        (MATMUL, [(3,), (3, 4)], r"a: expected .* got \(3,\)"),
    ],
)
def test_shapes_that_do_not_broadcast_are_named(make_operator, spec, shapes, message):
    with pytest.raises(opsmith.ArgumentError, match=message):
        make_operator(spec)(*(normal(*shape) for shape in shapes))


def test_a_suite_covers_each_schedule_of_a_sum_and_unequal_ranks(make_operator):
    op = make_operator(PRODUCT_BACKWARD)
    suite = Suite(op, "default", seed=0)
    plans = [case.plan(op, suite.device) for part in suite.parts for case in suite.anchors(part)]
    summing = {(step.stage.sums, step.choice.schedule) for plan in plans for step in plan.steps}
    assert summing >= set(itertools.product(("da", "db"), ("row", "split", "column", "general")))
    assert any(len(plan.problem.views["a"].shape) < len(plan.problem.views["dy"].shape) for plan in plans)


@pytest.mark.parametrize(
    ("schedule", "dtype"), [("direct", "f4"), ("contraction", "f4"), ("tensor32", "f4"), ("tensor", "f2")]
)
def test_a_product_sums_the_gradient_of_a_broadcast_operand_itself(schedule, dtype):
    x, mat2, dy = (normal(*shape).astype(dtype) for shape in [(3, 5, 8, 16), (5, 16, 8), (3, 5, 8, 8)])
    dy[1, 2, 3, 4] = np.inf  # Such a sum is done again, term by term.
    with forced(Policy(schedule, "gpu", literal=True, smallest=True)):
        report = opsmith_ops.bmm_grad.verify(x, mat2, dy, outputs="dmat2")
    assert report.ok, report
    assert f": {schedule} " in report.plan and ";" not in report.plan


def test_examples_are_checked(make_operator):
    op = make_operator(PRODUCT_BACKWARD)
    assert all(check_example(op, example, current_device()) for example in op.signature.examples)
