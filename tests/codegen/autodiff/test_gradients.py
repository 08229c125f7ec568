"""What `gradient:` derives. The catalogue meets PyTorch's autograd in `test_oracle_gradients.py`."""

import re
import textwrap
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal

import opsmith_ops
from arranging import normal
from building import SPECS, build_operator, import_package
from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import REDUCERS
from opsmith.verify.derivative import DerivativeCheck
from opsmith.verify.suite import Suite
from opsmith_codegen.lower import lower
from opsmith_codegen.project.build import build
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import SpecError

INF, NAN = np.inf, np.nan


def spec(compute, inputs="x: N", outputs="y: N", gradient="x", more=""):
    lines = textwrap.indent(textwrap.dedent(compute).strip(), "  ")
    return (
        f"inputs: {{{inputs}}}\noutputs: {{{outputs}}}\ngradient: [{gradient}]\n{more}\ncompute: |\n{lines}\n"
    )


def floats(*values):
    return np.array(values, np.float32)


@pytest.fixture
def grad(half, make_operator):
    """`grad(text, **arguments)` calls one half of that spec's gradient."""
    return lambda text, /, **arguments: half(make_operator(text).gradient)(**arguments)


def in_torch(name):
    """With a factor, so that a step has a gradient too."""
    others = {"max": torch.maximum, "min": torch.minimum, "gelu_tanh": partial(F.gelu, approximate="tanh")}
    function = others.get(name) or getattr(torch, name, None) or getattr(F, name)
    count = len(FUNCTIONS[name].arguments)
    text = f"a * {name}({', '.join(['a', 'b', '2 * b'][:count])})"
    return text, lambda a, b: a * function(*[a, b, 2 * b][:count])


ELEMENTWISE = {
    **dict(map(in_torch, FUNCTIONS)),
    "a ** 3 - a ** -0.5 + a ** 1 + a ** 0": lambda a, b: a**3 - a**-0.5 + a + 1,
    "a ** b": torch.pow,
    "-a / b": lambda a, b: -a / b,
    "a % b": torch.remainder,
    "a * (a // b)": lambda a, b: a * torch.floor(a / b),
    "a * float(int(b))": lambda a, b: a * b.trunc(),
}


def test_each_function_has_autograds_derivative(tmp_path):
    names = [f"y{number}" for number in range(len(ELEMENTWISE))]
    compute = "".join(
        f"def f{n}(a, b): return {e}\n{n}[n] = f{n}(x[n], z[n])\n" for n, e in zip(names, ELEMENTWISE)
    )
    text = spec(compute, "x: N, z: N", ", ".join(f"{name}: N" for name in names), "x, z")
    backward = build_operator(text, tmp_path).gradient
    x, z, dy = np.array([0.3, 1.7, 2.5, 0.9]), np.array([1.3, 0.4, 2.5, 2.2]), np.array([1.0, -2.0, 0.5, 3.0])
    for name, (expression, function) in zip(names, ELEMENTWISE.items()):
        a, b = (torch.tensor(array, requires_grad=True) for array in (x, z))
        expected = torch.autograd.grad(function(a, b), (a, b), torch.tensor(dy), materialize_grads=True)
        for got, wanted in zip(backward.reference(x, z, **{f"d{name}": dy}), expected):
            assert_allclose(got, wanted, rtol=1e-12, atol=1e-15, err_msg=expression)


@pytest.mark.parametrize("test", ["", "if c != 1"])
@pytest.mark.parametrize("name", [name for name, each in REDUCERS.items() if each.derivative])
def test_each_reducer_has_autograds_derivative(make_operator, name, test):
    backward = make_operator(spec(f"y[n] = {name}(x[n, c] for c in C {test})", "x: N C")).gradient
    x, dy = normal(3, 4).astype(float), normal(3).astype(float)
    leaf = torch.tensor(x, requires_grad=True)
    y = getattr(torch, {"max": "amax", "min": "amin"}.get(name, name))(
        leaf[:, [0, 2, 3]] if test else leaf, 1
    )
    assert_allclose(backward.reference(x, dy), *torch.autograd.grad(y, leaf, torch.tensor(dy)), rtol=1e-12)


@pytest.mark.parametrize("name", [name for name, each in FUNCTIONS.items() if each.power_of])
def test_a_maximum_that_only_keeps_a_power_in_range_has_no_gradient(make_operator, name):
    compute = f"e[n] = {name}(x[n] - max(x[j] for j in N))\ny[n] = e[n] / sum(e[j] for j in N)"
    backward = make_operator(spec(compute)).gradient
    assert "argmax" not in (backward.folder / "spec.yaml").read_text()
    x, dy = normal(5).astype(float), np.arange(5.0)
    leaf = torch.tensor(x, requires_grad=True)
    power = getattr(torch, name)(leaf)
    assert_allclose(
        backward.reference(x, dy), *torch.autograd.grad(power / power.sum(), leaf, torch.tensor(dy))
    )


@pytest.mark.parametrize(
    "compute",
    [
        "y[n] = log(x[n]) if x[n] > 0 else 0",
        "t[n] = log(x[n])\ny[n] = t[n] if x[n] > 0 else 0",
        "t[n] = sqrt(x[n])\nu[n] = log(t[n])\ny[n] = 2 * u[n] if x[n] > 0 else 0",
        "def pick(c, v): return v if c else 0\ny[n] = pick(x[n] > 0, log(x[n]))",
        "t[n] = log(x[n])\ny[n] = sum(t[j] for j in N if j == n and x[j] > 0)",
        "t[n] = sum(log(x[j]) for j in N if j == n)\ny[n] = max(t[n], -99) if x[n] > 0 else 0",
    ],
)
def test_no_nan_leaks_from_a_branch_not_taken(grad, compute):
    assert_allclose(grad(spec(compute), x=floats(0, -1, 4, NAN), dy=floats(1, 1, 2, 1)), [0, 0, 0.5, 0], 1e-6)


def test_no_nan_leaks_from_an_element_that_is_not_read(grad):
    text = spec(
        "t[n] = 1 / x[n]\ny[k] = t[ids[k]]", "x: N, ids: {shape: K, dtype: int, values: 0..N}", "y: K"
    )
    assert_allclose(grad(text, x=floats(0, 2, 1), ids=np.array([1, 1]), dy=floats(1, 3)), [0, -1, 0], 1e-6)


def test_an_output_whose_gradient_is_left_out_adds_nothing(grad):
    text = spec(
        "total = sum(x[n] for n in N)\nlength = sqrt(sum(x[n] ** 2 for n in N))",
        outputs='total: "", length: ""',
    )
    assert_array_equal(grad(text, x=floats(0, 0), dtotal=np.float32(3)), [3, 3])
    assert_array_equal(grad(text, x=floats(0, 0)), [0, 0])
    assert_allclose(grad(text, x=floats(3, 4), dtotal=np.float32(1), dlength=np.float32(5)), [4, 5], 1e-6)


def test_an_extreme_sends_its_gradient_to_the_first(grad):
    text = spec(
        "high[n] = max(x[n, a, s] for a in A for s in S)\n"
        "low[n] = min(x[n, a, s] for s in S for a in A if keep[a])",
        "x: N A S..., keep: {shape: A, dtype: bool}",
        "high: N, low: N",
    )
    x = floats([[1, 7], [7, 1], [1, 7]], [[0, 0], [0, NAN], [NAN, 0]], [[INF] * 2] * 3)
    dx = grad(text, x=x, keep=np.array([False, True, True]), dhigh=floats(1, 1, 1), dlow=floats(10, 10, 10))
    assert_array_equal(dx, [[[0, 1], [0, 0], [10, 0]], [[0, 0], [0, 1], [10, 0]], [[1, 0], [10, 0], [0, 0]]])


def test_a_product_with_zeros(grad):
    text = spec("y[n] = prod(x[n, c] for c in C)", "x: N C")
    dx = grad(text, x=floats([2, 3, 4], [2, 0, 4], [0, 3, 0]), dy=floats(1, 1, 1))
    assert_allclose(dx, [[12, 8, 6], [0, 8, 0], [0, 0, 0]], 1e-6)


def test_ties_of_two_values(grad):
    text = spec("y[n] = max(x[n], z[n]) + max(x[n], 1) + abs(z[n] - 1)", "x: N, z: N", gradient="x, z")
    assert_array_equal(grad(text, x=floats(1), z=floats(1), dy=floats(2)), [[1], [1]])


def test_a_sum_of_no_terms_has_no_nan(grad):
    text = spec("y[n, c] = (x[n, c] / mean(x[j, c] for j in N)) * w[c]", "x: N C, w: C", "y: N C", "w")
    assert_array_equal(grad(text, x=normal(0, 2), w=normal(2), dy=normal(0, 2)), [0, 0])


SMOOTH = {
    "a diagonal and a transpose": spec("y[n] = x[n, n] * sum(x[j, n] ** 2 for j in N)", "x: N N"),
    "padding": spec("y[n] = x[2 * n - 1] * x[n + 1]", "x: {shape: N, outside: 1.5}"),
    "a padded output": spec(
        "y[n] = exp(x[n])\nz[n] = y[n - 1] * y[n]", outputs="y: {shape: N, outside: 2}, z: N"
    ),
    "a guarded index tensor": spec(
        "y[k] = sin(x[ids[k + 1]]) if k + 1 < K else 0",
        "x: N, ids: {shape: K, dtype: int, values: 0..N}",
        "y: K",
    ),
    "a guarded sum": spec("y[n] = x[n] * sum(x[j + 1] for j in N if j < n + 1) if n + 1 < N else x[n]"),
    "a filtered mean": spec("y[n] = mean(x[j] ** 3 for j in N if j <= n and x[j] > -1) if x[0] > -1 else 0"),
    "nested sums": spec("y[n] = sum(tanh(sum(x[n, c] * x[j, c] for c in C)) for j in N)", "x: N C"),
    "jumps": spec("y[n] = x[n] * floor(4 * x[n]) + (1 if x[n] > 0.25 else 0)"),
    "a shift that matters": spec("top = max(x[n] for n in N)\ny[n] = exp(x[n] - top)"),
    "a shift of another row": spec(
        "m[n] = x[n] * x[n]\nt = sum(exp(x[n] - m[n]) for n in N)\ny[n] = exp(x[n] - m[n]) / t"
    ),
    "deviations from another mean": spec(
        "m = mean(2 * x[n] for n in N)\ny[n] = sum((x[j] - m) ** 2 for j in N)"
    ),
    "broadcasts": spec(
        "y[s] = x[s] * exp(z[s])",
        "x: {shape: S..., broadcast: true}, z: {shape: S..., broadcast: true}",
        "y: S...",
        "x, z",
    ),
    "an output that is summed": spec(
        "y[s] = x[s] * z[s] ** 2",
        "x: {shape: S..., broadcast: true}, z: S...",
        "y: {shape: S..., sum_to: x}",
        "x, z",
    ),
    "names in the way": spec(
        "dz[j] = x[j] * dy[j] * inf\ny[j] = dz[j] * z[j] * n + max(k[0], -1e999)",
        "x: J, dy: J, z: J, k: K, dx: N",
        "y: J",
        "x, dy, z, k",
        "params: {n: float, inf: float}\ndims: {K: {min: 1}}",
    ),
}


@pytest.mark.parametrize("title", SMOOTH)
def test_against_central_differences(title, tmp_path):
    outcome = DerivativeCheck(build_operator(SMOOTH[title], tmp_path).gradient, 0).run(12)
    assert outcome.failure is None, outcome.failure
    assert outcome.passed >= 12


def test_names_that_are_taken_get_underscores(make_operator):
    names = make_operator(SMOOTH["names in the way"]).signature.gradient
    assert (names.operator, names.seeds) == ("op_grad", {"y": "dy_"})
    assert names.results == {"x": "dx_", "dy": "ddy", "z": "dz", "k": "dk"}


def test_a_gradient_has_the_shape_dtype_and_layout_of_its_input():
    x = (
        np.asfortranarray(normal(4, 6, 5))
        .transpose(0, 2, 1)
        .copy()
        .transpose(0, 2, 1)
        .astype(np.float16, order="K")
    )
    dx, dweight, dbias = opsmith_ops.group_norm_grad(x, normal(6), None, x, groups=2)
    assert (dx.dtype, dx.strides) == (x.dtype, x.strides)
    assert (dweight.dtype, dweight.shape, dbias.shape) == (np.float32, (6,), (6,))


def stages(name):
    """The reductions of each stage of a shipped gradient."""
    return [
        list(stage.levels.values()).count("reduction")
        for stage in lower(load_spec(SPECS / f"{name}.yaml").gradient)
    ]


def test_no_pass_is_spent_on_terms_that_cancel():
    assert stages("layer_norm") == [4, 2]  # not the sum of deviations from the mean
    assert stages("softmax") == [3]  # not the gradient of the maximum that is subtracted
    assert opsmith_ops.layer_norm_grad.definition.fusions


def test_the_derived_spec_is_an_ordinary_one(tmp_path):
    (tmp_path / "specs").mkdir()
    derived = (opsmith_ops.rms_norm_grad.folder / "spec.yaml").read_text()
    (tmp_path / "specs" / "mine.yaml").write_text(derived.replace("name: rms_norm_grad\n", ""))
    assert build(tmp_path / "specs", tmp_path / "ops") == ["mine"]
    assert DerivativeCheck(import_package(tmp_path / "ops").mine, 0).run(4).failure is None


def test_the_forward_examples_give_the_suite_a_call_that_chance_does_not(tmp_path):
    more = "params: {key: int}\nrequire: key * key == 529\n"
    more += "examples: {inputs: {x: [3]}, params: {key: 23}, outputs: {y: [9]}}"
    suite = Suite(build_operator(spec("y[n] = x[n] ** 2", more=more), tmp_path).gradient, "quick")
    assert "example-1" not in map(str, suite.parts)
    assert any(suite.anchors(part) for part in suite.parts)


def test_the_page_shows_what_is_derived(tmp_path):
    page = (SPECS.parent / "docs" / "gradients.md").read_text("utf-8")
    for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)):
        (tmp_path / f"{number}.yaml").write_text(text)
    build(tmp_path, tmp_path / "ops")
    package = import_package(tmp_path / "ops")
    derived = (package.scale_rows_grad.folder / "spec.yaml").read_text()
    assert textwrap.dedent(derived.split("compute: |\n")[1]) in page
    assert DerivativeCheck(package.scale_rows_backward, 0).run(4).failure is None


def test_a_gradient_comes_and_goes_with_its_spec(tmp_path):
    path, text = tmp_path / "square.yaml", spec("y[n] = x[n] ** 2")
    path.write_text(text)
    assert build(path, tmp_path / "ops") == ["square", "square_grad"]
    path.write_text(text.replace("gradient: [x]", ""))
    build(path, tmp_path / "ops")
    assert import_package(tmp_path / "ops").__all__ == ["square"]


def test_a_written_operator_may_not_have_a_gradients_name(tmp_path):
    (tmp_path / "square.yaml").write_text(spec("y[n] = x[n] ** 2"))
    (tmp_path / "square_grad.yaml").write_text("inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = x[n]")
    with pytest.raises(
        SpecError, match=r"`square_grad` is already the name of the gradient of .*square\.yaml"
    ):
        build(tmp_path, tmp_path / "ops")
