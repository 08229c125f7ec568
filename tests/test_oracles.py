"""Both halves of every shipped operator against PyTorch in float64."""

import numpy as np
import pytest

import opsmith
import opsmith_ops
from arranging import FLOATS, LAYOUTS, arranged, assert_matches, by_name, normal
from building import SPECS
from opsmith_codegen.build import load_all
from oracles import ORACLES

each_operator = pytest.mark.parametrize("name", ORACLES)


def check(name, call, out_layout=None):
    """Compares both halves with the oracle, and returns the kernel's results."""
    op, inputs = getattr(opsmith_ops, name), call.inputs()
    expected = ORACLES[name].expected(inputs, call.params)
    wanted = call.outputs or tuple(expected)
    arguments = {"dy": None} if name == "layer_norm_backward" else {}
    arguments |= inputs | call.params | ({"outputs": list(wanted)} if call.outputs else {})

    for output, got in by_name(op.reference(**arguments), wanted).items():
        assert got.dtype == np.float64
        assert_matches(got, expected[output], np.float64, f"reference {output}")

    out = {
        output: arranged(
            np.full(expected[output].shape, np.nan, call.dtypes.get(output, np.float32)),
            out_layout or "packed",
        )
        for output in wanted
        if out_layout or output in call.dtypes
    }
    results = by_name(op(**arguments, out=out or None), wanted)
    acc = np.float64 if np.float64 in call.dtypes.values() else np.float32
    for output, got in results.items():
        assert got is out.get(output, got)
        assert_matches(got, expected[output], acc, f"kernel {output}")
    return results


def test_every_shipped_spec_has_an_oracle():
    assert sorted(ORACLES) == [spec.name for spec in load_all(SPECS)]


@pytest.mark.parametrize(
    ("name", "title"), [(name, title) for name in ORACLES for title in ORACLES[name].calls]
)
def test_call(name, title):
    check(name, ORACLES[name].calls[title])


@each_operator
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_dtype(name, dtype):
    typical = ORACLES[name].typical
    results = check(name, typical.but(dtypes=dict.fromkeys(typical.shapes, dtype)))
    for output, got in results.items():
        is_acc = getattr(opsmith_ops, name).signature.tensors[output].dtype == "acc"
        assert got.dtype == (np.float32 if is_acc and dtype != np.float64 else dtype)


@each_operator
@pytest.mark.parametrize("layout", ["channels_last", "offset", "reversed", "repeat_first"])
def test_layout(name, layout):
    check(name, ORACLES[name].typical.but(layout=layout))


@each_operator
@pytest.mark.parametrize(("first", "out_layout"), [("padded", "reversed"), ("repeat_last", "stepped")])
def test_each_tensor_in_its_own_layout(name, first, out_layout):
    typical = ORACLES[name].typical
    layouts = dict(zip(typical.shapes, 2 * LAYOUTS[LAYOUTS.index(first) :] + LAYOUTS))
    check(name, typical.but(layouts=layouts), out_layout)


@each_operator
@pytest.mark.parametrize(("layout", "dtype"), [("packed", np.float32), ("channels_last", np.float16)])
def test_sizeable(name, layout, dtype):
    sizeable = ORACLES[name].sizeable
    check(name, sizeable.but(layout=layout, dtypes=dict.fromkeys(sizeable.shapes, dtype)))


@each_operator
def test_the_verifier_agrees_with_the_oracle(name):
    oracle, op = ORACLES[name], getattr(opsmith_ops, name)
    inputs, params = oracle.typical.inputs(seed=1), oracle.typical.params
    results = tuple(oracle.expected(inputs, params).values())
    against = results if len(results) > 1 else results[0]
    report = op.verify(**inputs, **params, against=lambda *args, **kwargs: against)
    assert report.ok, str(report)


@pytest.mark.parametrize("layout", ["packed", "channels_last"])
@pytest.mark.parametrize("place", [np.asarray, opsmith.to_device], ids=["host", "device"])
def test_bias_forward_in_place(layout, place):
    inputs = ORACLES["bias_forward"].typical.but(layout=layout).inputs()
    expected = ORACLES["bias_forward"].expected(inputs, {})["y"]
    x = place(inputs["x"])
    assert opsmith_ops.bias_forward(x, place(inputs["bias"]), out=x) is x
    assert_matches(x, expected)


def test_bias_backward_into_a_bias_with_extra_axes():
    dy, dbias = normal(3, 10, 5, 7), np.full((1, 10, 1, 1), np.nan, np.float32)
    opsmith_ops.bias_backward(dy, out=dbias)
    assert_matches(dbias.ravel(), ORACLES["bias_backward"].expected({"dy": dy}, {})["dbias"])
