"""`codegen schema` against the jsonschema library and real specs."""

import json
import textwrap
from typing import Literal

import jsonschema
import pytest
from pydantic import Field
from ruamel.yaml import YAML
from typer.testing import CliRunner

from building import SPECS
from opsmith_codegen.cli import app
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import find_specs, json_schema, tensors
from opsmith_codegen.spec import schema as models

SHORT_FORMS = """
    doc: 2
    params:
      gain: float
      mode: {type: choice, of: [a, 1], default: a, doc: }
      axis: {type: axis, of: x}
      flip: {type: bool, default: true}
    dims: {O: {rank: axis}, I: {rank: 1}, M: 3, D: M}
    require: size(I) > 0
    inputs:
      x: O... I...
      größe: ""
      q: {shape: M, dtype: [int8, uint8], values: 0..M, broadcast: M, default: 0, outside: 1}
      w: {shape: M D, broadcast: [M, D], values: [0..1, 5], dtype: }
    outputs:
      y: {shape: O... I..., dtype: like x}
      dw: {shape: M D, sum_to: w}
    affine:
    layouts: {transposed: x}
    compute: |
      y[o, i] = x[o, i]
      dw[m, d] = 0
    examples: {inputs: {x: [nan], größe: 1, w: 1}, params: {gain: 1, axis: 0}, outputs: {dw: 0}}
"""


@pytest.fixture(scope="module")
def schema():
    result = CliRunner().invoke(app, ["schema"])
    assert result.exit_code == 0
    return json.loads(result.stdout)


def complaints(schema, text):
    validator = jsonschema.validators.validator_for(schema)(schema)
    return [error.message for error in validator.iter_errors(YAML(typ="safe", pure=True).load(text))]


def test_it_is_a_schema_with_a_description_on_every_key(schema):
    assert jsonschema.validators.validator_for(schema) is jsonschema.Draft7Validator
    jsonschema.Draft7Validator.check_schema(schema)
    assert "$ref" not in json.dumps(schema)  # Draft 7 ignores the description beside one.

    def entries(node):
        inner = [*node.get("properties", {}).values(), node.get("additionalProperties")]
        for entry in filter(None, inner):
            yield entry
            yield from entries(entry)

    found = list(entries(schema))
    assert len(found) > 50 and all(entry["description"].endswith(".") for entry in found)


def test_a_key_added_to_a_model_is_in_it(monkeypatch):
    class Extended(models.SpecModel):
        speed: Literal["fast", "exact"] | None = Field(None, description="A new key.")

    monkeypatch.setattr(json_schema, "SpecModel", Extended)
    schema = json_schema.json_schema()
    assert schema["properties"]["speed"]["description"] == "A new key."
    found = {value: complaints(schema, f"{SHORT_FORMS}    speed: {value}") for value in ("fast", "", "slow")}
    assert found == {"fast": [], "": [], "slow": ["'slow' is not one of ['fast', 'exact']"]}


def test_a_new_dtype_is_in_it(schema, monkeypatch):
    text = SHORT_FORMS.replace("[int8, uint8]", "[int8, int3]").replace("like x", "int3")
    assert len(complaints(schema, text)) == 2
    monkeypatch.setattr(tensors, "WIDTHS", (*tensors.WIDTHS, "int3"))
    assert complaints(json_schema.json_schema(), text) == []


def test_it_accepts_every_shipped_and_derived_spec(schema):
    for path in [*find_specs(SPECS), *SPECS.parent.glob("generated/*/*_grad/spec.yaml")]:
        assert complaints(schema, path.read_text("utf-8")) == [], path


def test_it_accepts_the_short_forms(schema, tmp_path):
    path = tmp_path / "op.yaml"
    path.write_text(textwrap.dedent(SHORT_FORMS), "utf-8")
    assert load_spec(path).name == "op"
    assert complaints(schema, SHORT_FORMS) == []


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("affine:", "afine:", "afine"),
        ("of: x", "from: x", "from"),
        ("{rank: 1}", "{ranks: 1}", "ranks"),
        ("outside:", "outsde:", "outsde"),
        ("sum_to: w", "default: 0", "default"),
        ("transposed", "transpose", "transpose"),
        ("size(I) > 0", "[{that: M > 0, otherwise: no}]", "otherwise"),
        ("params: {gain", "param: {gain", "param"),
        ("gain: float", "gain: flaot", "flaot"),
        ("like x", "float32", "float32"),
        ("[int8, uint8]", "like x", "like x"),
        ("D: M}", "d: M}", "d"),
        ("gain: float", "Gain: float", "Gain"),
        ("transposed: x", "transposed: [X]", "X"),
        ("{shape: M D, sum_to", "{sum_to", "shape"),
        ("compute:", "computes:", "compute"),
    ],
)
def test_it_names_what_is_misspelt(schema, right, wrong, named):
    assert any(repr(named) in message for message in complaints(schema, SHORT_FORMS.replace(right, wrong)))
