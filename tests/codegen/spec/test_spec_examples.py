"""How the `examples` of a spec are read. The suites hold operators to them."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from building import SPECS
from opsmith.backend.devices import current_device
from opsmith.core.examples import resolve
from opsmith.verify.examples import check_example
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import SpecError, find_specs

SPEC = """\
params:
  limit: {type: float, default: 0}
inputs:
  x: N S...
  shift: {shape: N, dtype: int, values: 0..9, default: 0}
outputs:
  y: N S...
  above: {shape: N, dtype: bool}
compute: |
  y[n, s] = x[n, s] + shift[n]
  above[n] = any(x[n, s] > limit for s in S)
examples:
"""


@pytest.fixture
def read(tmp_path):
    def read(example):
        (tmp_path / "op.yaml").write_text(f"{SPEC}  - {example}\n")
        signature = load_spec(tmp_path / "op.yaml").signature
        assert signature.examples[0].line == 13
        return resolve(signature, signature.examples[0])

    return read


@pytest.mark.parametrize(
    ("written", "value", "slack"),
    [
        ("2", 2, 0),
        ("2.", 2, 0),
        ("+.25", 0.25, 0),
        ("1e-5", 1e-5, 0),
        ("0.333", 0.333, 1e-3),
        ("1.0000", 1, 1e-4),
        ("-0.0000", 0, 1e-4),
        ("0.0000001", 1e-7, 1e-7),
        ("1.234e+03", 1234, 1),
        ("1_000.500", 1000.5, 1e-3),
        ("-inf", -np.inf, 0),
    ],
)
def test_three_decimals_or_more_mean_a_rounded_value(read, written, value, slack):
    example = read(f"{{inputs: {{x: [1]}}, outputs: {{y: [{written}]}}}}")
    assert (example.outputs["y"].tolist(), example.slack["y"].tolist()) == ([value], [slack])


def test_special_values_have_yamls_spelling_and_the_languages(read):
    values = "[nan, .NaN, inf, -.inf, -Infinity, -0.0]"
    example = read(f"{{inputs: {{x: {values}}}, params: {{limit: -inf}}, outputs: {{y: {values}}}}}")
    assert_array_equal(example.inputs["x"], [np.nan, np.nan, np.inf, -np.inf, -np.inf, 0])
    assert np.signbit(example.outputs["y"][-1])
    assert example.params == {"limit": -np.inf}


def test_arrays_get_the_type_and_shape_of_their_tensor(read):
    example = read("{inputs: {x: [[], []], shift: [[9007199254740993, 1]]}, outputs: {above: [false, 0]}}")
    assert (example.inputs["x"].shape, example.inputs["x"].dtype) == ((2, 0), np.float64)
    assert example.inputs["shift"].tolist() == [2**53 + 1, 1]
    assert (list(example.outputs), example.outputs["above"].dtype) == (["above"], np.bool_)


@pytest.mark.parametrize(
    ("example", "cause"),
    [
        ("{inputs: {x: [1], shift: [0.5]}, outputs: {y: [1]}}", "expected an integer"),
        ("{inputs: {x: [1]}, outputs: {above: [2]}}", "expected true or false"),
        ("{inputs: {x: [1]}, params: {limit: high}, outputs: {y: [1]}}", "limit: expected a number"),
        ("{inputs: {x: [1], shift: [1, 2]}, outputs: {y: [1]}}", "shift: expected shape"),
        ("{inputs: {x: [1]}, outputs: {}}", "is empty"),
    ],
)
def test_an_example_must_be_a_valid_call(read, example, cause):
    with pytest.raises(SpecError, match=f"op.yaml:13: .*{cause}"):
        read(example)


def test_every_shipped_spec_has_an_example():
    assert all(load_spec(path).signature.examples for path in find_specs(SPECS))


def test_the_specs_on_the_language_pages_work(make_operator):
    pages = (
        SPECS.parent / "docs" / name for name in ("language.md", "calls.md", "overloads.md", "recurrences.md")
    )
    page = "".join(path.read_text("utf-8") for path in pages)
    texts = re.findall(r"```yaml\n(name:.*?)```", page, re.DOTALL)
    operators = {op.name: op for op in map(make_operator, texts)}
    for op in operators.values():
        for example in op.signature.examples:
            assert check_example(op, example, current_device()).ok
    assert operators["histogram"](np.array([2, 0, 2]), bins=3).tolist() == [1, 0, 2]
