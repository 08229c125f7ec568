"""The data, sizes and layouts that verification draws from a spec. No kernel runs here."""

import itertools
import textwrap
from random import Random
from typing import get_args

import numpy as np
import pytest

from opsmith.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOATS, INT32
from opsmith.core.sizes import solve
from opsmith.verify import knobs
from opsmith.verify.data import KINDS, draw_inputs
from opsmith.verify.layouts import ODD_FOR_OUTPUTS, Layout, lay_out
from opsmith.verify.sampling import draw_floats, draw_sizes
from opsmith_codegen.project.load import load_spec

RANGES = """
    inputs:
      x: N C
      p: {shape: N C, values: 0.5..2}
      positive: {shape: N C, values: 0..inf}
      label: {shape: N, dtype: int, values: [0..C, -100]}
      mask: {shape: N, dtype: bool}
    outputs: {y: N C}
    compute: y[n, c] = x[n, c] * p[n, c] + positive[n, c] + label[n] + mask[n]
"""


@pytest.fixture
def signature_of(tmp_path):
    def load(text):
        (tmp_path / "op.yaml").write_text(textwrap.dedent(text))
        return load_spec(tmp_path / "op.yaml").signature

    return load


@pytest.fixture
def draw(signature_of):
    signature = signature_of(RANGES)
    sizes = solve(signature, {"x": (400, 5)}, {})

    def draw(kind, dtype=FLOAT32, seed=0):
        dtypes = {"x": dtype, "p": dtype, "positive": dtype, "label": INT32, "mask": BOOL}
        return draw_inputs(signature, sizes, dtypes, kind, seed)

    return draw


@pytest.mark.parametrize(("kind", "dtype"), list(itertools.product(KINDS, FLOATS)), ids=str)
def test_data_keeps_to_values_after_rounding(draw, kind, dtype):
    data = draw(kind, dtype)
    assert data["p"].dtype == dtype
    assert 0.5 <= data["p"].min() <= data["p"].max() < 2
    assert 0 <= data["positive"].min() < data["positive"].max() < np.inf
    assert set(data["label"]) == {-100, 0, 1, 2, 3, 4}
    assert data["mask"].dtype == bool


def test_data_follows_its_seed(draw):
    np.testing.assert_array_equal(draw("centred")["x"], draw("centred")["x"])
    assert not np.array_equal(draw("centred")["x"], draw("centred", seed=1)["x"])


def test_each_kind_of_data_is_what_it_is_called(draw):
    assert abs(draw("centred")["x"].mean()) < 0.1
    assert set(draw("integers")["x"].flat) == set(range(-3, 4))
    assert draw("offset")["x"].mean() > 4 * draw("offset")["x"].std()
    large = draw("large", FLOAT16)["x"]
    assert np.isfinite(large).all() and large.max() > 2**14
    specials = np.concatenate([draw("special", seed=seed)["x"].ravel() for seed in range(20)])
    assert {"nan", "inf", "-inf", "0.0", "-0.0"} <= set(map(str, specials))


def test_drawn_sizes_meet_requirements(signature_of):
    signature = signature_of("""
        params:
          low: {type: float, min: 10, max: 11}
          window: {type: int, min: 2}
        dims: {S: {rank: 1..3}, P: C - window + 1}
        inputs: {x: N C H W S...}
        outputs: {y: N P}
        require: [H == W, C % 48 == 0]
        compute: y[n, p] = low + sum(x[n, p, h, w, s] for h in H for w in W for s in S)
    """)
    rng = Random(0)
    drawn = [draw_sizes(signature, rng, 1 << 14)[0] for _ in range(30)]
    for values in drawn:
        assert values["H"] == values["W"] and values["C"] % 48 == 0 and values["C"] > 0
        assert 10 <= values["low"] <= 11 and values["window"] >= 2
        assert knobs.realise(signature, values, (), ["x"]).values["P"] == values["C"] - values["window"] + 1
    assert {len(values["S"]) for values in drawn} == {1, 2, 3}


def test_examples_stand_in_where_chance_finds_no_call(signature_of):
    signature = signature_of("""
        inputs: {x: N}
        outputs: {y: ""}
        require: [N * N == 100 - 19]
        compute: y = sum(x[n] for n in N)
        examples:
          - {inputs: {x: [1, 1, 1, 1, 1, 1, 1, 1, 1]}, outputs: {y: 9}}
    """)
    assert draw_sizes(signature, Random(0), 1 << 14) == ({"N": 9}, ())


def test_float_params_differ_and_hide_no_term(signature_of):
    signature = signature_of("""
        params: {a: float, b: float, c: {type: float, min: 0, max: 1}}
        inputs: {x: N}
        outputs: {y: N}
        compute: y[n] = a * x[n] + b * c
    """)
    for seed, whole in itertools.product(range(20), (False, True)):
        values = draw_floats(signature, Random(seed), whole)
        assert len(set(values.values()) - {0, 1}) == 3 and 0 < values["c"] < 1


@pytest.mark.parametrize("layout", get_args(Layout))
@pytest.mark.parametrize("shape", [(), (5,), (2, 3), (2, 3, 4, 5)], ids=str)
def test_layouts_stay_past_the_guard_and_outputs_do_not_overlap(layout, shape):
    view = lay_out(layout, shape, FLOAT32, guard=64)
    places = [view.offset + np.dot(index, view.steps) for index in np.ndindex(shape)]
    assert 64 <= min(places) < 68
    if layout in ODD_FOR_OUTPUTS:
        assert len(set(places)) == len(places)
