"""An operator's arguments as words on the command line."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arranging import BFLOAT16, normal
from opsmith import ArgumentError
from opsmith_codegen.cli.arguments import parse
from opsmith_ops import layer_norm

EVERY_TYPE = """
    params:
      scale: {type: float, default: 1}
      flip: {type: bool, default: false}
      shift: {type: ints, per: S, default: 0}
      mode: {type: choice, of: [up, down], default: up}
    inputs:
      x: N S...
      at: {shape: M, dtype: int, values: 0..N}
    outputs: {y: M S...}
    compute: y[m, s] = x[at[m], s] * scale
"""


def test_shapes_layouts_and_outputs():
    words = ["x=bfloat16[2, 3,300,400]:channels_last", "axis=1", "outputs=y,mean", "mean=float64[2]"]
    call = parse(layer_norm.signature, words)
    x = call["x"]
    assert (x.dtype, x.shape, x.strides) == (BFLOAT16, (2, 3, 300, 400), (720_000, 2, 2400, 6))
    assert 0.9 < x.astype(np.float32).std() < 1.1
    assert_array_equal(x, parse(layer_norm.signature, words)["x"])
    assert (call["axis"], call["outputs"], call["out"]["mean"].dtype) == (1, ["y", "mean"], np.float64)


@pytest.mark.parametrize(("text", "shift"), [("-2", -2), ("1,2", (1, 2)), ("[1, 2]", (1, 2))])
def test_params_take_their_declared_type_and_data_its_declared_range(make_operator, text, shift):
    words = ["x=float32[5,2,2]", "at=int32[400]", "scale=1e-3", "flip=True", f"shift={text}", "mode=down"]
    call = parse(make_operator(EVERY_TYPE).signature, words)
    assert [call[name] for name in ("scale", "flip", "shift", "mode")] == [1e-3, True, shift, "down"]
    assert set(call["at"]) == set(range(5))


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16])
def test_files(tmp_path, dtype):
    x, path = normal(2, 3, 4, dtype=dtype), tmp_path / "a=b:c.npy"
    np.save(path, x)
    for suffix, strides in ("", (24, 8, 2)), (":channels-last", (24, 2, 6)), (":transposed", (24, 2, 6)):
        loaded = parse(layer_norm.signature, [f"x={path}{suffix}"])["x"]
        assert (loaded.dtype, loaded.strides) == (dtype, strides)
        assert_array_equal(loaded, x)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("x", "NAME=VALUE"),
        ("axis=1", "x: expected DTYPE"),
        ("x=8,64", "x: expected DTYPE"),
        ("x=float8[4]", "float8"),
        ("x=float32[4,-1]", "sizes"),
        ("x=float32[4]:nhwc", "channels_last"),
        ("x=float32[4] x=float32[4]", "two"),
        ("x=float32[4] axes=0", "axis"),
        ("x=float32[4] axis=last", "axis: expected an axis"),
        ("x=float32[4] weight=float32[5]", "weight"),
        ("x=float32[99999999999,99999999999]", "memory"),
        ("x=absent.npy", "absent.npy"),
        ("x=text.npy", "not an array"),
        ("x=objects.npy", "not an array"),
    ],
)
def test_a_mistake_is_named(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.npy").write_text("1 2 3")
    np.save("objects.npy", np.array([{}]))
    with pytest.raises(ArgumentError, match=cause):
        parse(layer_norm.signature, words.split())
