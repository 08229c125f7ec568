"""Specs that call specs, against the operators called one after another."""

import shutil
import textwrap
from random import Random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import opsmith_ops as ops
from arranging import normal
from building import import_package
from interpreter import Call, small_call
from opsmith import ArgumentError
from opsmith.core.reference import run_reference
from opsmith.core.sizes import solve
from opsmith_codegen.cli import app
from opsmith_codegen.emit.reference import render_reference
from opsmith_codegen.lower import lower
from opsmith_codegen.project.build import build
from opsmith_codegen.project.load import load_spec, load_stored
from opsmith_codegen.spec import SpecError, limits
from random_expressions import subscript

BLOCK = """
    inputs: {x: N C H W, w: K C R S, gain: K}
    outputs: {y: N K P Q}
    gradient: [x, w, gain]
    compute: |
      a[n, k, p, q] = conv_forward(x, w, pad_left=1)
      b[n, k, p, q] = group_norm(a, gain, groups=2).y
      y[n, k, p, q] = silu(b[n, k, p, q])
"""
PASTED = """
    dims: {G: 2, P: H + 3 - R, Q: W + 3 - S}
    inputs: {x: {shape: N C H W, outside: 0}, w: (G K) C R S, gain: (G K)}
    outputs: {y: N (G K) P Q}
    compute: |
      a[n, g, k, p, q] = sum(
          x[n, c, p + r - 1, q + s - 1] * w[g, k, c, r, s] for c in C for r in R for s in S)
      centre[n, g] = mean(a[n, g, k, p, q] for k in K for p in P for q in Q)
      spread[n, g] = mean((a[n, g, k, p, q] - centre[n, g]) ** 2 for k in K for p in P for q in Q)
      rstd[n, g] = rsqrt(spread[n, g] + 1e-5)
      y[n, g, k, p, q] = silu((a[n, g, k, p, q] - centre[n, g]) * rstd[n, g] * gain[g, k])
"""


def write(folder, **specs):
    folder.mkdir(exist_ok=True)
    for name, text in specs.items():
        (folder / f"{name}.yaml").write_text(textwrap.dedent(text))
    return folder / f"{next(iter(specs))}.yaml"


@pytest.mark.slow
def test_a_block_and_its_gradient_are_pytorchs(half, make_operator):
    op = make_operator(BLOCK)
    arrays, dy = [normal(2, 3, 5, 4), normal(6, 3, 3, 2), normal(6)], normal(2, 6, 5, 5)
    x, w, gain = (torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays)
    y = F.silu(F.group_norm(F.conv2d(x, w, padding=1), 2, gain))
    assert_allclose(half(op)(*arrays), y.detach(), atol=1e-5)
    for got, expected in zip(
        half(op.gradient)(*arrays, dy), torch.autograd.grad(y, [x, w, gain], torch.tensor(dy))
    ):
        assert_allclose(got, expected, atol=1e-4)
    with pytest.raises(ArgumentError, match="a multiple of 2"):
        half(op)(arrays[0], arrays[1][:5], arrays[2][:5])


def test_it_gets_the_stages_of_its_statements_pasted(tmp_path):
    def outline(text):
        stages = lower(load_spec(write(tmp_path, op=text)))
        reads_fail = [any(each.value.can_fail for each in stage.statements) for stage in stages]
        return [(bool(s.product), len(s.rows), len(s.cols), [*s.levels.values()]) for s in stages], reads_fail

    assert outline(BLOCK) == outline(PASTED)


X, W = normal(2, 4, 5, 6), normal(6, 2, 3, 2)
IMAGE = "inputs: {x: N C H W}\noutputs: {y: N C P Q}\ncompute: y[n, c, p, q] = "
CASES = {
    "groups from a param": (
        """
        params: {groups: {type: int, min: 1}, step: {type: int, default: 2}}
        inputs: {x: N C H W, w: K D R S}
        outputs: {y: N K P Q}
        compute: y[n, k, p, q] = conv_forward(x, w, groups=groups, stride=(step, 1), activation="relu")
        """,
        {"x": X, "w": W, "groups": 2},
        lambda: ops.conv_forward.reference(X, W, groups=2, stride=(2, 1), activation="relu"),
    ),
    "one group for each channel": (
        "inputs: {x: N C H W, w: C 1 R S}\noutputs: {y: N C P Q}\n"
        "compute: y[n, c, p, q] = conv_forward(x, w, groups=C)",
        {"x": X, "w": W[:4, :1]},
        lambda: ops.conv_forward.reference(X, W[:4, :1], groups=4),
    ),
    "the caller's groups": (
        """
        params: {pad: {type: ints, per: H}, mode: {type: choice, of: [relu, silu]}}
        dims: {G: 2}
        inputs: {x: N (G C) H..., w: (G K) C R...}
        outputs: {y: N (G K) P...}
        compute: y[n, g, k, p] = conv_forward(x=x, w=w, bias=None, groups=G, pad_left=pad, activation=mode)
        """,
        {"x": X, "w": W, "pad": (1, 0), "mode": "silu"},
        lambda: ops.conv_forward.reference(X, W, groups=2, pad_left=(1, 0), activation="silu"),
    ),
    "two ways to split one dim": (
        """
        inputs: {x: N C S...}
        outputs: {y: N C S...}
        compute: |
          t[n, c, s] = group_norm(x, groups=2).y
          y[n, c, s] = group_norm(t, groups=C // 3).y
        """,
        {"x": normal(2, 12, 3)},
        lambda: ops.group_norm.reference(ops.group_norm.reference(normal(2, 12, 3), groups=2).y, groups=4).y,
    ),
    "a position in several axes": (
        "inputs: {x: N C H W}\noutputs: {y: {shape: N C P Q, dtype: int}}\n"
        "compute: y[n, c, p, q] = max_pool(x, kernel_size=[3, 2], pad_left=1).indices",
        {"x": X.round()},
        lambda: ops.max_pool.reference(X.round(), kernel_size=[3, 2], pad_left=1).indices,
    ),
    "a literal for a whole group": (
        "dims: {H: {rank: 1..3}}\ninputs: {x: N C H...}\noutputs: {y: N C P...}\n"
        "compute: y[n, c, p] = avg_pool(x, kernel_size=2, pad_left=1)",
        {"x": X},
        lambda: ops.avg_pool.reference(X, kernel_size=2, pad_left=1),
    ),
    "sizes for each axis": (
        f"{IMAGE}upsample_bilinear(x, size=(2 * H, W + 1))",
        {"x": X},
        lambda: ops.upsample_bilinear.reference(X, size=(10, 7)),
    ),
    "dims that only a temporary has": (
        """
        inputs: {x: N C H W}
        outputs: {y: N C}
        compute: |
          t[n, c, p, q] = max_pool(x, kernel_size=2).y
          y[n, c] = sum(t[n, c, p, q] for p in P for q in Q)
        """,
        {"x": X},
        lambda: ops.max_pool.reference(X, kernel_size=2).y.sum((2, 3)),
    ),
    "an axis from the end": (
        "inputs: {x: B... D, gain: D}\noutputs: {y: B... D}\ncompute: y[b, d] = layer_norm(x, gain).y",
        {"x": X, "gain": normal(6)},
        lambda: ops.layer_norm.reference(X, normal(6)).y,
    ),
    "an axis that is a param": (
        """
        params: {dim: {type: axis, of: x}, keep: bool}
        dims: {A: {rank: dim}}
        inputs: {x: A... L B...}
        outputs: {y: A... U... B...}
        compute: y[a, u, b] = sum(x, axis=dim, keepdim=keep)
        """,
        {"x": X, "dim": -3, "keep": True},
        lambda: X.astype(float).sum(1, keepdims=True),
    ),
    "a kept axis": (
        "inputs: {x: N C H W}\noutputs: {y: N 1 H W}\n"
        "compute: y[n, 0, h, w] = max(x, axis=1, keepdim=True).values",
        {"x": X},
        lambda: X.max(1, keepdims=True),
    ),
    "a literal factor": (
        "inputs: {x: N C H W}\noutputs: {y: N K H W}\ncompute: y[n, k, h, w] = glu(x, axis=1)",
        {"x": X},
        lambda: ops.glu.reference(X, axis=1),
    ),
    "factors as one axis": (
        "dims: {G: 2}\ninputs: {x: N (G C) S...}\noutputs: {y: N (G C) S...}\n"
        "compute: y[n, g, c, s] = softmax(x, axis=1)",
        {"x": X},
        lambda: ops.softmax.reference(X, axis=1),
    ),
    "broadcasting": (
        "inputs: {x: N C H W, bias: C 1 1}\noutputs: {y: N C H W}\n"
        'compute: y[n, c, h, w] = binary(bias, x, function="sub", alpha=2)',
        {"x": X, "bias": normal(4, 1, 1)},
        lambda: normal(4, 1, 1).astype(float) - 2 * X,
    ),
    "a joined axis": (
        "inputs: {x: N C, z: M D}\noutputs: {y: L C}\ncompute: y[l, c] = cat(x, z)",
        {"x": normal(2, 3), "z": normal(4, 3)},
        lambda: np.concatenate([normal(2, 3), normal(4, 3)]),
    ),
    "an absent axis": (
        'inputs: {x: C, k: {shape: "", dtype: int, values: 0..C}}\noutputs: {y: ""}\n'
        "compute: y = cross_entropy(x, k).loss",
        {"x": normal(5), "k": np.array(3)},
        lambda: ops.cross_entropy.reference(normal(5), np.array(3)).loss,
    ),
    "a store that saturates": (
        'inputs: {x: N, step: ""}\noutputs: {y: N}\n'
        "compute: |\n  q[n] = quantize(x, step)\n  y[n] = q[n] * step",
        {"x": np.float32([-99, 1, 99]), "step": np.float32(0.5)},
        lambda: [-64, 1, 63.5],
    ),
    "attention": (
        "inputs: {q: B H L D, k: B H S D, v: B H S E}\noutputs: {y: B H L E}\n"
        "compute: y[b, h, l, e] = scaled_dot_product_attention(q, k, v, is_causal=True)",
        {"q": X, "k": X[:, :, :3], "v": X[:, :, :3, :2]},
        lambda: ops.scaled_dot_product_attention.reference(X, X[:, :, :3], X[:, :, :3, :2], is_causal=True),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_call_gives_what_the_callee_does(name):
    text, arguments, expected = CASES[name]
    call = Call(textwrap.dedent(text), arguments)
    assert_allclose(call.reference()["y"], expected(), rtol=1e-9, atol=1e-12)
    assert_allclose(call.interpreted()["y"], expected(), rtol=1e-9, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_its_kernels_and_its_gradients_pass(make_operator, name):
    text, arguments, expected = CASES[name]
    first = next(iter(arguments))
    smooth = name not in ("a position in several axes", "a store that saturates")
    op = make_operator(f"gradient: [{first}]\n" * smooth + textwrap.dedent(text))
    assert op.verify(**arguments).verdict == "pass"
    if smooth:
        rng = np.random.default_rng(5)
        dy, step = rng.normal(size=np.shape(expected())), rng.normal(size=arguments[first].shape) * 1e-6
        assert op.gradient.verify(**arguments, dy=dy).verdict == "pass"
        above, below = (op.reference(**arguments | {first: arguments[first] + own}) for own in (step, -step))
        slope = (op.gradient.reference(**arguments, dy=dy) * step).sum()
        assert_allclose(slope, ((above - below) * dy).sum() / 2, rtol=1e-5)


INNER = """
    params: {by: {type: float, min: 0}}
    inputs: {x: N}
    outputs: {y: N, total: ""}
    require: {that: N > 1, else: needs two elements}
    compute: |
      t[n] = softmax(x)
      total = sum(x[n] for n in N)
      y[n] = by * t[n] / total
"""
OUTER = """
    params: {by: {type: float, default: 2}}
    inputs: {x: M}
    outputs: {y: M}
    compute: |
      t[m] = inner(x, by=by).y
      total = inner(x, by=by).total
      y[m] = t[m] * total
"""


def test_a_callees_conditions_hold_and_equal_calls_share_their_work(tmp_path):
    path = write(tmp_path / "specs", outer=OUTER, inner=INNER)
    assert sum(each.text.endswith("sum(x[n] for n in N)") for each in load_spec(path).statements) == 1
    assert build(path, tmp_path / "ops") == ["outer"]
    op = import_package(tmp_path / "ops").outer
    assert_array_equal(op.reference(np.float32([4, 4])), [1, 1])
    with pytest.raises(ArgumentError, match="inner: needs two elements; got M = 1"):
        op(np.float32([4]))
    with pytest.raises(ArgumentError, match="`by` of inner must be at least 0"):
        op(np.float32([4, 4]), by=-1)


def test_a_package_keeps_its_callees_and_check_notices_a_change(tmp_path):
    path = write(tmp_path / "specs", outer=OUTER, inner=INNER)
    check = ["build", str(path), "--out", str(tmp_path / "ops"), "--check"]
    before = [each.value for each in load_spec(path).statements]
    build(path, tmp_path / "ops")
    assert CliRunner().invoke(app, check).exit_code == 0
    write(tmp_path / "specs", inner=INNER.replace("by * t", "by + t"))
    assert CliRunner().invoke(app, check).exit_code == 1
    shutil.rmtree(tmp_path / "specs")
    kept = sorted(each.name for each in (tmp_path / "ops/outer").glob("*.yaml"))
    assert kept == ["called.inner.yaml", "shipped.softmax.yaml", "spec.yaml"]
    assert [each.value for each in load_stored(tmp_path / "ops/outer").statements] == before


def calling(name, times=1):
    lines = "".join(f"  t{nth + 1}[n] = {name}(t{nth})\n" for nth in range(times))
    return f"inputs: {{t0: N}}\noutputs: {{y: N}}\ncompute: |\n{lines}  y[n] = t{times}[n] + 1"


def test_the_order_of_lookup(tmp_path):
    own = "inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = 7"
    assert load_spec(write(tmp_path, op=calling("softmax"), softmax=own)).called == {
        "called.softmax.yaml": own
    }
    helper = 'inputs: {x: ""}\noutputs: {y: ""}\ncompute: |\n  def softmax(v): return v\n  y = softmax(x)'
    assert not load_spec(write(tmp_path, op=helper)).called
    assert not load_spec(
        write(tmp_path, op='inputs: {x: ""}\noutputs: {y: ""}\ncompute: y = exp(x)', exp=own)
    ).called


def test_circles_and_limits(tmp_path):
    with pytest.raises(SpecError, match=r"c.yaml:4: these calls go in a circle: a -> b -> c -> a"):
        load_spec(write(tmp_path, a=calling("b"), b=calling("c"), c=calling("a")))
    last = "inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = sin(x[n])"
    write(tmp_path, s0=last, **{f"s{nth + 1}": calling(f"s{nth}") for nth in range(limits.CALL_DEPTH + 1)})
    assert load_spec(tmp_path / f"s{limits.CALL_DEPTH}.yaml").depth == limits.CALL_DEPTH
    with pytest.raises(SpecError, match="calls nest deeper than 8 specs"):
        load_spec(tmp_path / f"s{limits.CALL_DEPTH + 1}.yaml")
    write(tmp_path, **{f"s{nth + 1}": calling(f"s{nth}", 40) for nth in range(6)})
    with pytest.raises(SpecError, match="passes the limit of 2000 inlined statements"):
        load_spec(tmp_path / "s6.yaml")


def passing_on(call):
    """A spec with the declarations of a random one, which only calls that."""
    signature, names = call.spec.signature, [*call.inputs, *call.spec.signature.param_names]
    arguments = ", ".join(f"{name}={name}" for name in names)
    lines = [
        f"  {subscript(tensor.name, [dim.lower() for dim in tensor.dims])} = inner({arguments}).{tensor.name}"
        for tensor in signature.outputs
    ]
    return "\n".join([call.text.partition("narrow: ")[0] + "compute: |", *lines])


@pytest.mark.slow
def test_a_random_spec_gives_the_same_when_it_is_called(tmp_path):
    compared = 0
    for seed in range(150):
        call = small_call(Random(seed))
        if not any(call.spec.signature.tensors[name].dims for name in list(call.inputs)[:1]):
            continue
        spec = load_spec(write(tmp_path, outer=passing_on(call), inner=call.text))
        names = {}
        exec(render_reference(spec, "A test."), names)
        sizes = solve(spec.signature, {name: x.shape for name, x in call.inputs.items()}, call.arguments)
        try:
            expected = call.reference()
        except IndexError:
            continue
        for name, got in run_reference(
            names["reference"], spec.signature, sizes, call.inputs, call.outputs
        ).items():
            assert_allclose(got, expected[name], rtol=1e-9, atol=1e-12, err_msg=f"{seed}:\n{call.text}")
        compared += 1
    assert compared > 80
