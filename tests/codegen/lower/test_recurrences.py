"""Loops whose steps read earlier ones: both halves, their gradients, their stages and their verdicts."""

import textwrap

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from arranging import normal
from building import build_operator
from interpreter import Call, spec_of
from opsmith.backend.devices import current_device
from opsmith.core.problem import Problem, View
from opsmith.core.sizes import solve
from opsmith.plan.policy import Policy, forced
from opsmith.verify.resize import Resizer, cost, schedules
from opsmith_codegen.lower import lower
from opsmith_codegen.lower.runs import Step

LINEAR = """
    inputs: {x: B T D, decay: B T D}
    outputs: {h: {shape: B T D, outside: 0}}
    gradient: [x, decay]
    compute: |
      for t in T:
          h[b, t, d] = decay[b, t, d] * h[b, t - 1, d] + x[b, t, d]
"""
MIXING = """
    inputs: {x: T B I, w: J I, u: J K, start: B J}
    dims: {K: J}
    outputs: {y: T B, first: B J}
    gradient: [x, w, u, start]
    compute: |
      def before(t, b, k): return h[t + 1, b, k] if t < T - 1 else start[b, k]
      for t in reversed(T):
          gate[t, b, j] = sigmoid(
              sum(x[t, b, i] * w[j, i] for i in I) + sum(before(t, b, k) * u[j, k] for k in K))
          h[t, b, j] = tanh(3 * gate[t, b, j] - 1) + (0.5 * gate[t + 2, b, j] if t + 2 < T else 0)
          y[t, b] = sum(h[t, b, j] for j in J)
      first[b, j] = h[0, b, j]
"""


def linear(x, decay):
    states = [torch.zeros_like(x[:, 0])]
    for t in range(x.shape[1]):
        states.append(decay[:, t] * states[-1] + x[:, t])
    return [torch.stack(states[1:], 1)]


def mixing(x, w, u, start):
    h, gates, sums = start, [0, 0], []
    for step in x.flip(0):
        gates.append((step @ w.T + h @ u.T).sigmoid())
        h = (3 * gates[-1] - 1).tanh() + 0.5 * gates[-3]
        sums.insert(0, h.sum(1))
    return [torch.stack(sums), h]


def mixing_inputs(steps, width=5):
    return [normal(steps, 2, 3), normal(width, 3), normal(width, width), normal(2, width)]


@pytest.mark.parametrize(
    ("text", "loop", "arrays"),
    [(LINEAR, linear, [normal(2, 7, 70), normal(2, 7, 70)[::-1]]), (MIXING, mixing, mixing_inputs(6))],
    ids=["linear", "mixing"],
)
def test_a_loop_and_its_gradient_are_those_of_a_plain_one(half, make_operator, text, loop, arrays):
    op, tensors = (
        make_operator(text),
        [torch.tensor(np.array(each, float), requires_grad=True) for each in arrays],
    )
    expected = loop(*tensors)
    for got, wanted in zip(half(op)(*arrays, outputs=op.signature.output_names), expected, strict=True):
        assert_allclose(got, wanted.detach(), rtol=1e-4, atol=1e-5)
    seeds = [normal(*each.shape) for each in expected]
    slopes = torch.autograd.grad(expected, tensors, [torch.tensor(seed) for seed in seeds])
    for got, wanted in zip(half(op.gradient)(*arrays, *seeds), slopes, strict=True):
        assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)


def test_only_what_depends_on_an_earlier_step_stays_in_the_loop():
    product, loop, *after = lower(spec_of(textwrap.dedent(MIXING)))
    assert product.product and not any(stage.recurs for stage in after)
    assert [statement.name for statement in loop.statements] == ["gate", "h"]
    assert [index.name for index in loop.indices] == ["b"]


def test_a_state_that_nothing_else_reads_takes_no_memory(make_operator):
    op = make_operator("""
        inputs: {x: {shape: T, dtype: int, values: 0..9}}
        outputs: {y: {shape: T, dtype: int}}
        compute: |
          for i in T:
              fast[i] = y[i - 1] + y[i - 2] if i > 1 else 1
              odd[i] = fast[i] % 2 == 1
              y[i] = fast[i] + x[i] * odd[i]
    """)
    x = np.array([0, 0, 5, 5, 0, 0])
    for half in (op, op.reference):
        assert_array_equal(half(x), [1, 1, 2, 8, 10, 18])
    assert not op.definition.stages[0].recurrence.states
    assert not op.current_plan(*planned(op, x=x, y=x)).scratch_bytes


def planned(op, **arrays):
    sizes = solve(op.signature, {each.name: arrays[each.name].shape for each in op.signature.inputs}, {})
    return Problem(op.signature, sizes, {name: View.of(x) for name, x in arrays.items()}), current_device()


def test_a_read_before_the_first_step_is_out_of_range(half, make_operator):
    op = make_operator(
        "inputs: {x: T}\noutputs: {y: T}\ncompute: |\n  for t in T:\n    y[t] = y[t - 1] + x[t]"
    )
    with pytest.raises(IndexError):
        half(op)(normal(3))
    assert half(op)(normal(0)).shape == (0,)


def test_a_thousand_steps_get_a_verdict_and_a_small_fault_shows(tmp_path):
    op, arrays = build_operator(MIXING, tmp_path), mixing_inputs(1000, 8)
    report = op.verify(*arrays)
    assert report.verdict == "pass" and not any(finding.unbounded for finding in report.findings), str(report)
    path = op.folder / "stage2_steps.cl"
    path.write_text(path.read_text().replace("REAL(3.0)", "REAL(3.0003)"))
    assert op.verify(*arrays).verdict == "fail"


def test_radii_that_have_outgrown_the_values_vouch_for_nothing(make_operator):
    op, arrays = make_operator(MIXING), mixing_inputs(300, 16)
    report = op.verify(*arrays, against=lambda *_: (np.zeros((300, 2), np.float32), None))
    assert report.verdict == "fail"
    assert op.verify(*arrays, against=lambda *_: op(*arrays)).verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("smallest", [False, True])
def test_the_plans_of_a_gpu(make_operator, smallest):
    with forced(Policy(target="gpu", smallest=smallest)):
        assert make_operator(MIXING).verify(*mixing_inputs(9, 70)).verdict == "pass"
        assert make_operator(LINEAR).verify(normal(3, 9, 33), normal(3, 9, 33)).verdict == "pass"


TWO_PRODUCTS = """
    inputs: {x: T B J, u: J K, v: G J K, scale: B}
    dims: {K: J, G: 3}
    outputs: {y: {shape: T B J, outside: 1}}
    compute: |
      for t in T:
          gate[t, b, g, j] = sum(y[t - 1, b, k] * v[g, j, k] * scale[b] for k in K)
          pooled[t, b, j] = max(gate[t, b, g, j] for g in G) + x[t, b, j]
          level[t, b] = max(pooled[t, b, j] for j in J)
          y[t, b, j] = tanh(sum(u[k, j] * pooled[t, b, k] for k in K) - level[t, b])
"""


def test_a_run_ends_where_a_statement_reads_other_elements():
    spec = spec_of(textwrap.dedent(TWO_PRODUCTS))
    (stage,) = lower(spec)
    runs = Step(stage.statements, stage.indices, spec.signature).runs()
    assert [(run.waits, run.far) for run in runs] == [(True, True), (True, False), (True, True), (True, True)]
    (stage,) = lower(
        spec := spec_of(
            "inputs: {x: T L}\noutputs: {y: {shape: T L, outside: 0}}\ncompute: |\n  for t in T:\n"
            "    near[t, l] = sum(y[t - 1, l - j] for j in range(3))\n    y[t, l] = near[t, l] * x[t, l] + 1"
        )
    )
    (run,) = Step(stage.statements, stage.indices, spec.signature).runs()
    assert [read.tensor for read in run.own] == ["near"]


@pytest.mark.parametrize(
    ("batch", "width", "smallest"), [(2, 2, True), (5, 11, True), (3, 19, True), (11, 70, False)]
)
def test_work_groups_in_lockstep(make_operator, batch, width, smallest):
    arrays = normal(4, batch, width), normal(width, width) / 4, normal(3, width, width) / 4, normal(batch)
    with forced(Policy("lockstep", "gpu", smallest=smallest)):
        report = make_operator(TWO_PRODUCTS).verify(*arrays)
    assert report.verdict == "pass" and "lockstep" in report.plan, str(report)


@pytest.mark.parametrize("along_memory", [False, True])
def test_helpers_carry_a_long_loop_across_its_rounds(make_operator, along_memory):
    op, shape = make_operator(LINEAR), (3, 421, 5)
    x, decay = normal(*shape).round(), np.sign(normal(*shape)[::-1])
    if along_memory:
        x, decay = (np.ascontiguousarray(each.swapaxes(1, 2)).swapaxes(1, 2) for each in (x, decay))
    with forced(Policy(target="gpu")):
        (step,) = op.current_plan(*planned(op, x=x, decay=decay, h=x)).steps
        assert step.choice.team > 1 and step.choice.interleave != along_memory
        assert_array_equal(op(x, decay), linear(torch.tensor(x), torch.tensor(decay))[0])


@pytest.mark.parametrize("policy", [Policy(), Policy(target="gpu", smallest=True)], ids=["alone", "helped"])
def test_a_read_that_runs_ahead_keeps_its_guard(make_operator, policy):
    op = make_operator("""
        inputs: {at: {shape: T, dtype: int, values: 0..1}, table: V}
        dims: {V: {min: 1}}
        outputs: {y: {shape: T, outside: 0}}
        compute: |
          for t in T:
              y[t] = ((y[t - 1] + table[at[t]] if at[t] >= 0 else y[t - 1])
                      + (table[at[t] + 2] if y[t - 1] == 0 else 0))
    """)
    assert op.definition.stages[0].recurrence.queues == ("bool", "float", "int", "float")
    table = np.float32([1, 10, 100])
    with forced(policy):
        assert op(np.array([0, -9, 1, 2, -1, 2]), table).tolist() == [101, 101, 111, 211, 211, 311]
        for at in ([0, 0, 0, 0, 3], [1]):
            with pytest.raises(IndexError, match="table"):
                op(np.array(at), table)


def test_a_loop_can_be_called_and_hold_literal_positions(tmp_path):
    (tmp_path / "turned.yaml").write_text(
        textwrap.dedent("""
            inputs: {x: B... T}
            outputs: {z: {shape: B... T 2, outside: 1}}
            compute: |
              for t in T:
                  z[b, t, 0] = z[b, t - 1, 1] * x[b, t]
                  z[b, t, 1] = z[b, t, 0] - z[b, t - 1, 0]
        """)
    )
    text = "inputs: {x: N C L}\noutputs: {y: N C L 2}\ngradient: [x]\ncompute: y[n, c, l, i] = turned(x)"
    op, x = build_operator(text, tmp_path), np.float32([[[2, 3, 4]]])
    assert op(x).tolist() == op.reference(x).tolist() == [[[[2, 1], [3, 1], [4, 1]]]]
    assert_array_equal(op.gradient(x, np.float32([[[[0, 0], [0, 0], [1, 0]]]])), [[[8, 4, 1]]])


def test_the_reference_is_the_interpreters():
    call = Call(textwrap.dedent(MIXING), dict(zip(["x", "w", "u", "start"], mixing_inputs(4))))
    for name, expected in call.interpreted().items():
        assert_allclose(call.reference()[name], expected, rtol=1e-12)


def test_the_stand_in_of_a_long_and_wide_loop_gets_small_in_both(make_operator):
    op, (steps, width) = make_operator(MIXING), (512, 256)
    arrays = dict(zip(["x", "w", "u", "start"], mixing_inputs(steps, width)))
    plan = op.current_plan(*planned(op, **arrays, y=normal(steps, 2)))
    assert cost(Resizer(op, plan, schedules).shrink(plan, 1 << 14)) <= 1 << 14
