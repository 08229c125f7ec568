"""Each form of shape, dim, tensor and param, in both halves, against values worked out on paper."""

import numpy as np
import pytest
from numpy import float32 as floats
from numpy import inf

from arranging import BFLOAT16, arranged, assert_results
from opsmith import ArgumentError


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def test_the_name_comes_from_the_spec_or_else_its_file(make_operator):
    body = "inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = x[n]\n"
    assert make_operator(body, "stem").name == "stem"
    assert make_operator("name: given\n" + body, "stem").name == "given"


def test_json_is_a_spec(run):
    spec = '{"inputs": {"x": "N"}, "outputs": {"y": "N"}, "compute": "y[n] = x[n] * 1e-1"}'
    assert_results(run(spec, floats([10, 25])), y=[1, 2.5])


def test_a_group_is_any_number_of_axes(run):
    spec = "{inputs: {x: N S...}, outputs: {y: N}, compute: 'y[n] = sum(x[n, s] for s in S) + size(S) / 10'}"
    assert_results(run(spec, counting(2)), y=[0.1, 1.1])
    assert_results(run(spec, counting(2, 2, 3)), y=[15.6, 51.6])
    assert_results(run(spec, counting(2, 1, 1, 1, 1, 1, 2)), y=[1.2, 5.2])
    with pytest.raises(ArgumentError, match="x"):
        run(spec, counting(2, *[2] * 7))


def test_the_first_factor_is_the_slower(run):
    spec = """
        params: {groups: int}
        dims: {G: groups}
        inputs: {x: (G K)}
        outputs: {y: (K G)}
        compute: y[k, g] = x[g, k]
    """
    assert_results(run(spec, counting(6), groups=2), y=[0, 3, 1, 4, 2, 5])
    with pytest.raises(ArgumentError, match="x"):
        run(spec, counting(6), groups=4)


def test_an_optional_axis_has_length_1_where_it_is_lacking(run):
    spec = "{inputs: {x: N C?}, outputs: {y: N C?}, compute: 'y[n, c] = x[n, c] + 10 * C + c'}"
    assert_results(run(spec, counting(2)), y=[10, 11])
    assert_results(run(spec, counting(1, 2)), y=[[20, 22]])


def test_scalars_are_bare_names(run):
    spec = """
        inputs: {x: N, by: ""}
        outputs: {total: "", y: N}
        compute: |
          total = by * sum(x[n] for n in N)
          y[n] = x[n] / total
    """
    assert_results(run(spec, floats([1, 3]), floats(2)), total=8, y=[0.125, 0.375])


def test_an_operator_without_inputs(run):
    spec = """
        params: {count: int, step: {type: float, default: 0.5}}
        dims: {N: count}
        inputs: {}
        outputs: {y: N}
        compute: y[n] = n * step
    """
    assert_results(run(spec, count=3), y=[0, 0.5, 1])


def test_ranks_from_an_axis_and_a_flag(run):
    spec = """
        params:
          axis: {type: axis, of: x, default: -1}
          keepdim: {type: bool, default: false}
        dims:
          O: {rank: axis}
          U: {rank: keepdim, size: 1}
        inputs: {x: O... A I...}
        outputs: {y: O... U... I...}
        compute: y[o, u, i] = sum(x[o, a, i] for a in A) + 100 * axis
    """
    x = counting(2, 3)
    assert_results(run(spec, x), y=[103, 112])
    assert_results(run(spec, x, keepdim=True), y=[[103], [112]])
    assert_results(run(spec, x, axis=-2, keepdim=True), y=[[3, 5, 7]])
    with pytest.raises(ArgumentError, match="axis"):
        run(spec, x, axis=2)


def test_sizes_axis_by_axis_and_params_for_each_axis(run):
    spec = """
        params:
          before: {type: ints, per: H, default: 0, min: 0}
          after: {type: ints, per: H, default: before, max: 3}
        dims:
          H: {rank: 1..2}
          P: {rank: H, size: H + before + after}
        inputs:
          x: {shape: H..., outside: -1}
        outputs: {y: P...}
        compute: y[p] = x[p - before]
    """
    assert_results(run(spec, floats([5]), before=2), y=[-1, -1, 5, -1, -1])
    assert_results(run(spec, floats([[5, 6]]), before=(1, 0)), y=[[-1, -1], [5, 6], [-1, -1]])
    assert_results(run(spec, floats([[5]]), after=1), y=[[5, -1], [-1, -1]])
    for name, wrong in (("before", -1), ("after", 4), ("before", (1, 1))):
        with pytest.raises(ArgumentError, match=name):
            run(spec, floats([5]), **{name: wrong})
    with pytest.raises(ArgumentError, match="x"):
        run(spec, counting(2, 2, 2))


def test_a_second_dim_of_the_same_size(run):
    spec = """
        dims: {D: C}
        inputs: {x: C, mask: C D}
        outputs: {y: C D}
        compute: y[c, d] = (x[c] - x[d]) * mask[d, c]
    """
    assert_results(run(spec, floats([1, 4]), counting(2, 2)), y=[[0, -6], [3, 0]])
    with pytest.raises(ArgumentError, match="mask"):
        run(spec, floats([1, 4]), counting(2, 3))


def test_least_sizes_and_requirements(run):
    spec = """
        params: {k: {type: int, default: 0}}
        dims: {N: {min: 2}}
        inputs: {x: N}
        outputs: {y: ""}
        require:
          - k < N
          - {that: N % 2 == 0, else: x must hold pairs}
        compute: y = x[k]
    """
    assert_results(run(spec, floats([7, 8]), k=1), y=8)
    for length, k, message in ((0, -1, "at least 2"), (2, 2, "k < N"), (3, 0, "x must hold pairs")):
        with pytest.raises(ArgumentError, match=message):
            run(spec, counting(length), k=k)


def test_defaults_and_the_affine_mode(run):
    spec = """
        inputs:
          x: N
          gain: N
          offset: N
          floor: {shape: N, default: -inf}
          times: {shape: N, dtype: int, values: [1..4, 9], default: 2}
          keep: {shape: N, dtype: bool, default: true}
        outputs: {y: N}
        affine: {scale: gain, shift: offset}
        compute: y[n] = max(x[n] * gain[n] + offset[n], floor[n]) * times[n] if keep[n] else inf
    """
    x, other = floats([1, -2]), floats([3, 5])
    assert_results(run(spec, x), y=[2, -4])
    assert_results(run(spec, x, None, other), y=[8, 6])
    assert_results(run(spec, x, other, None, -other, np.int32([3, 1]), np.array([False, True])), y=[inf, -5])


def test_params_of_each_type(run):
    spec = """
        params:
          scale: {type: float, default: rsqrt(D), max: 10}
          shift: {type: int, default: 3}
          twice: {type: float, default: 2 * shift}
          flip: {type: bool, default: false}
          mode: {type: choice, of: [low, high, both], default: low}
        inputs: {x: D}
        outputs: {y: D}
        compute: |
          offset = (shift if mode != "high" else 0) + twice * (mode == "both")
          y[d] = (-x[d] if flip else x[d]) * scale + offset
    """
    x = floats([2, 4, 6, 8])
    assert_results(run(spec, x), y=[4, 5, 6, 7])
    assert_results(run(spec, x, scale=2, flip=True, mode="high"), y=[-4, -8, -12, -16])
    assert_results(run(spec, x, shift=-1, mode="both"), y=[-2, -1, 0, 1])
    for name, wrong in (("scale", 11), ("shift", 1.5), ("flip", "yes"), ("mode", "middle")):
        with pytest.raises(ArgumentError, match=name):
            run(spec, x, **{name: wrong})


DTYPES = """
    inputs:
      count: {shape: N, dtype: int, values: 0..5}
      a: {shape: N, default: 1}
      b: {shape: N, default: 1}
    outputs:
      first: N
      wide: {shape: N, dtype: acc}
      second: {shape: N, dtype: like b}
      whole: {shape: N, dtype: int}
      flag: {shape: N, dtype: bool}
    compute: |
      first[n] = a[n] + b[n] / 4096
      wide[n] = first[n] - a[n]
      second[n] = b[n]
      whole[n] = count[n]
      flag[n] = count[n] > 2
"""


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (np.float16, BFLOAT16, (np.float16, np.float32, BFLOAT16)),
        (np.float16, np.float64, (np.float16, np.float64, np.float64)),
        (None, np.float16, (np.float16, np.float32, np.float16)),
        (np.float16, None, (np.float16, np.float32, np.float16)),
        (None, None, (np.float32, np.float32, np.float32)),
    ],
)
def test_output_dtypes(make_operator, a, b, expected):
    results = make_operator(DTYPES)(np.int32([3]), *(dtype and np.ones(1, dtype) for dtype in (a, b)))
    assert [result.dtype for result in results] == [*expected, np.int64, np.bool_]


def test_later_statements_see_an_output_unrounded(run):
    one = np.ones(1, np.float16)
    assert run(DTYPES, np.int32([3]), one, one.astype(BFLOAT16)).wide == 2.0**-12


def test_params_and_dims_alone_are_computed_in_float64(run):
    spec = """
        params: {beta: float}
        inputs: {x: N}
        outputs: {y: N}
        compute: y[n] = x[n] / (1 - beta ** N)
    """
    assert_results(run(spec, floats([1, 2]), beta=1 - 2.0**-30), y=[2.0**29, 2.0**30])


def test_outputs_take_the_layout_of_the_first_input_listed(make_operator):
    op = make_operator("""
        inputs: {x: S...}
        outputs: {y: S..., z: S...}
        layouts:
          channels_last: [x, y]
          transposed: [x, z]
        compute: |
          y[s] = x[s]
          z[s] = -x[s]
    """)
    packed = counting(2, 3, 4, 5)
    channels_last, transposed = arranged(packed, "channels_last"), counting(2, 3, 5, 4).swapaxes(2, 3)
    for x, models in ((channels_last, (channels_last, packed)), (transposed, (packed, transposed))):
        y, z = op(x)
        assert (y.strides, z.strides) == (models[0].strides, models[1].strides)
        assert (y == x).all() and (z == -x).all()


@pytest.mark.parametrize(
    "names",
    [
        ("half", "local", "kernel", "np", "row", "col"),
        ("acc", "int", "float", "constant", "self", "lane"),
        ("größe", "x_é", "λ", "合計", "y", "ж"),
        ("sum", "max", "size", "mean", "exp", "i0"),
        ("x", "x_AT", "x_", "_x", "x__", "tuple"),
        ("operator", "inputs", "params", "reference", "range", "len"),
    ],
    ids=lambda names: "-".join(names[:2]),
)
def test_awkward_names(run, names):
    a, b, param, temporary, output, index = names
    spec = f"""
        params: {{{param}: float}}
        inputs: {{{a}: N M, {b}: M}}
        outputs: {{{output}: N M}}
        compute: |
          {temporary}[n] = sum({a}[n, {index}] * {b}[{index}] for {index} in M)
          {output}[n, m] = max({a}[n, m], exp(0)) * {param} + {temporary}[n] + size(M) + int(0.5) + float(n)
    """
    results = run(spec, **{a: counting(2, 2), b: floats([1, 10]), param: 2})
    assert_results(results, y=[[14, 14], [39, 41]])
