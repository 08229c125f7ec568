"""`overloads`: what is built, and which operator a call reaches by each way in."""

import json

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import opsmith
from building import import_package
from opsmith import ArgumentError
from opsmith.torch import wrap
from opsmith_codegen.cli import app
from opsmith_codegen.project.build import build
from opsmith_codegen.project.load import load_stored
from opsmith_codegen.spec import SpecError

SHIFT = """\
params:
  by: {type: float, default: 1}
inputs:
  x: N
  step: {shape: N, broadcast: true}
outputs:
  y: N
gradient: [x]
compute: |
  y[n] = x[n] + by * step[n]
"""
OVERLOADS = """\
overloads:
  int:
    doc: Exact.
    params: {by: {type: int}}
    inputs:
      x: &whole {dtype: int, values: 0..9}
      step: {<<: *whole}
    outputs: {y: {dtype: like x step}}
  scaled:
    params: {by: null, times: float}
    gradient: [x]
    compute: y[n] = times * (x[n] + step[n])
    examples:
      - inputs: {x: [1], step: [1]}
        params: {times: 0.50001}
        outputs: {y: [1.0000]}
"""
FLOATS, WHOLE = np.float32([1, 2]), np.int32([2**24, 2**24 + 2])


def built(folder, text):
    (folder / "shift.yaml").write_text(text)
    return build(folder / "shift.yaml", folder / "ops")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overloads")
    assert built(folder, SHIFT + OVERLOADS) == [
        "shift",
        "shift_grad",
        "shift_int",
        "shift_scaled",
        "shift_scaled_grad",
    ]
    return folder / "ops"


@pytest.fixture(scope="module")
def shift(folder):
    return import_package(folder).shift


def test_dtypes_and_params_choose(shift):
    assert shift(FLOATS, 2).tolist() == [3, 4]
    assert shift(FLOATS, FLOATS, times=2).tolist() == [4, 8]
    assert shift(FLOATS, FLOATS, by=None, times=2).tolist() == [4, 8]
    exact = shift(opsmith.to_device(WHOLE), 1)
    assert (exact.dtype, exact.numpy().tolist()) == (np.int32, [2**24 + 1, 2**24 + 3])
    assert shift.reference([1, 2], [3, 4]).dtype == np.int64
    report = shift.verify(WHOLE, WHOLE, against=np.add)
    assert (report.operator, report.ok) == ("shift_int", True)


def test_the_chosen_operator_explains_a_mistake(shift):
    with pytest.raises(ArgumentError, match=r"by: expected an integer, got 0\.5"):
        shift(WHOLE, WHOLE, by=0.5)
    with pytest.raises(ArgumentError, match="x: expected dtype float"):
        shift(WHOLE, FLOATS)
    with pytest.raises(ArgumentError, match=r"times: no overload of shift takes it with .* by, times"):
        shift(FLOATS, FLOATS, by=1, times=2)


def test_pytorch_chooses_alike_and_compiles(shift):
    def model(x, whole):
        return wrapped(x, 0.5, times=2.0), wrapped(whole, step=1)

    wrapped, x = wrap(shift), torch.ones(2, dtype=torch.float16, requires_grad=True)
    for function in (model, torch.compile(model, fullgraph=True, backend="aot_eager")):
        scaled, exact = function(x, torch.tensor(WHOLE))
        torch.testing.assert_close(scaled, torch.full_like(x, 3))
        torch.testing.assert_close(exact, torch.tensor(WHOLE + 1))
        assert torch.autograd.grad(scaled.sum(), x)[0].tolist() == [2, 2]


def test_the_command_line_chooses_alike(folder):
    words = ["show", "shift", "x=int32[4]", "step=int64[4]", "--package", str(folder), "--json"]
    assert json.loads(CliRunner().invoke(app, words).stdout)["operator"] == "shift_int"


def test_help_lists_them(shift):
    assert "shift_int: Exact." in shift.__doc__
    assert "times" in shift.__signature__.parameters


def test_a_stored_overload_is_a_spec_that_keeps_the_digits_of_its_examples(folder):
    assert "[1.0000]" in (folder / "shift_scaled" / "spec.yaml").read_text()
    assert load_stored(folder / "shift_scaled_grad").signature.forward.operator == "shift_scaled"


def test_they_go_with_their_key(tmp_path):
    built(tmp_path, SHIFT + OVERLOADS)
    built(tmp_path, SHIFT)
    assert sorted(path.parent.name for path in tmp_path.glob("ops/*/spec.yaml")) == ["shift", "shift_grad"]


def test_a_spec_may_not_have_the_name_of_one(tmp_path):
    (tmp_path / "shift.yaml").write_text(SHIFT + OVERLOADS)
    (tmp_path / "shift_int.yaml").write_text(SHIFT)
    with pytest.raises(SpecError, match="`shift_int` is already the name of an overload of"):
        build(tmp_path, tmp_path / "ops")
