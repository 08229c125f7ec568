"""Both halves of every shipped operator against PyTorch in float64.

Each reference meets every call in the table, and the generated suites hold the kernels to the references.
Most kernels meet PyTorch itself in one call here, and with `--exhaustive` in all, since each builds programs.
"""

import numpy as np
import pytest

import opsmith
import opsmith_ops
from arranging import FLOATS, LAYOUTS, arranged, assert_matches, by_name, is_float, normal
from building import SPECS
from opsmith_codegen.spec import find_specs
from oracles import ORACLES

ALWAYS_EXHAUSTIVE = {
    "bias_backward",
    "bias_forward",
    "conv_backward_data",
    "group_norm",
    "layer_norm",
    "layer_norm_backward",
    "prelu_backward",
}
CALLS = [(name, title) for name in ORACLES for title in ORACLES[name].calls]


def costly(name, *more):
    return pytest.param(
        name, *more, marks=pytest.mark.slow if name in ALWAYS_EXHAUSTIVE else pytest.mark.exhaustive
    )


each_operator = pytest.mark.parametrize("name", [costly(name) for name in ORACLES])


def prepare(name, call):
    """The operator, its arguments, and what PyTorch gives for the outputs that the call wants."""
    op, inputs = getattr(opsmith_ops, name), call.inputs()
    expected = ORACLES[name].expected(inputs, call.params)
    arguments = dict.fromkeys(tensor.name for tensor in op.signature.inputs) | inputs | call.params
    if call.outputs:
        arguments["outputs"] = list(call.outputs)
    return op, arguments, {output: expected[output] for output in call.outputs or expected}


def check_reference(name, call):
    op, arguments, expected = prepare(name, call)
    for output, got in by_name(op.reference(**arguments), expected).items():
        assert got.dtype == np.float64 or not is_float(expected[output])
        assert_matches(got, expected[output], np.float64, output)


def check(name, call, out_layout=None):
    """Compares the kernel's results with the oracle's, and returns them."""
    op, arguments, expected = prepare(name, call)
    out = {
        output: arranged(
            np.full(y.shape, np.nan, call.dtypes.get(output, np.float32)), out_layout or "packed"
        )
        for output, y in expected.items()
        if is_float(y) and (out_layout or output in call.dtypes)
    }
    results = by_name(op(**arguments, out=out or None), expected)
    acc = np.float64 if np.float64 in call.dtypes.values() else np.float32
    for output, got in results.items():
        assert got is out.get(output, got)
        assert_matches(got, expected[output], acc, output)
    return results


def test_every_shipped_spec_has_an_oracle():
    assert sorted(ORACLES) == sorted(path.stem for path in find_specs(SPECS))


@pytest.mark.parametrize(("name", "title"), CALLS)
def test_reference(name, title):
    check_reference(name, ORACLES[name].calls[title])


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.slow
def test_typical(name):
    check_reference(name, ORACLES[name].typical)
    check(name, ORACLES[name].typical)


@pytest.mark.parametrize(("name", "title"), [costly(*call) for call in CALLS])
def test_call(name, title):
    check(name, ORACLES[name].calls[title])


@each_operator
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_dtype(name, dtype):
    typical = ORACLES[name].typical
    results = check(name, typical.but(dtypes=dict.fromkeys(typical.shapes, dtype)))
    for output, got in results.items():
        tensor = getattr(opsmith_ops, name).signature.tensors[output]
        if tensor.kind == "float":
            assert got.dtype == (np.float32 if tensor.dtype == "acc" and dtype != np.float64 else dtype)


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


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.slow
def test_the_verifier_agrees_with_the_oracle(name):
    oracle, op = ORACLES[name], getattr(opsmith_ops, name)
    inputs, params = oracle.typical.inputs(seed=1), oracle.typical.params
    against = oracle.expected(inputs, params)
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


@pytest.mark.parametrize(("name", "params"), [("adam", {"amsgrad": True}), ("batch_norm", {})])
def test_state_is_updated_in_place(name, params):
    op, arguments, expected = prepare(name, ORACLES[name].typical.but(**params))
    out = {key: opsmith.to_device(arguments[key[4:]]) for key in expected if key.startswith("new_")}
    op(**arguments | {key[4:]: array for key, array in out.items()}, out=out, outputs=list(out))
    for key, array in out.items():
        assert_matches(array, expected[key], name=key)
