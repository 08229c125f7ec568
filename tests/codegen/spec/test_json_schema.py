"""`codegen schema` against the jsonschema library, the models that builds use, and real specs."""

import json
import textwrap

import jsonschema
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from building import SPECS
from opsmith_codegen.cli import app
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import find_specs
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
    jsonschema.Draft7Validator.check_schema(schema)

    def entries(node):
        inner = [*node.get("properties", {}).values(), node.get("additionalProperties")]
        for entry in filter(None, inner):
            yield entry
            yield from entries(entry)

    found = list(entries(schema))
    assert len(found) > 50 and all(entry["description"].endswith(".") for entry in found)


@pytest.mark.parametrize(
    ("key", "model"),
    [
        (None, models.SpecModel),
        ("params", models.ParamModel),
        ("dims", models.DimModel),
        ("inputs", models.InputModel),
        ("outputs", models.OutputModel),
        ("require", models.RequirementModel),
        ("affine", models.AffineModel),
        ("backward_of", models.BackwardModel),
        ("examples", models.ExampleModel),
    ],
)
def test_it_has_the_keys_that_a_build_takes(schema, key, model):
    node = schema["properties"][key] if key else schema
    node = node if "properties" in node else node["additionalProperties"]
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    assert node["properties"].keys() == fields.keys()
    assert set(node.get("required", ())) == {name for name, field in fields.items() if field.is_required()}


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
        ("D: M}", "d: M}", "d"),
        ("compute:", "computes:", "compute"),
    ],
)
def test_it_names_what_is_misspelt(schema, right, wrong, named):
    assert any(repr(named) in message for message in complaints(schema, SHORT_FORMS.replace(right, wrong)))
