"""`codegen bench`, and the sizes and data that it makes. No test here asserts a time."""

import textwrap

import numpy as np
import pytest
from typer.testing import CliRunner

from building import SPECS, build_package
from opsmith.backend.devices import current_device
from opsmith.bench import data
from opsmith.bench.shapes import WINDOW, largest_example
from opsmith.bench.timing import time_queue
from opsmith.core.errors import ArgumentError
from opsmith.core.sizes import solve
from opsmith_codegen.cli import app
from opsmith_codegen.project.load import load_spec

ELEMENTS = 1 << 24

POOL = """
    params:
      kernel: {type: ints, per: H, min: 1}
    dims:
      H: {rank: 1..3}
      R: {rank: H, size: kernel}
      P: {rank: H, size: H - R + 1}
    inputs: {x: N C H...}
    outputs: {y: N C P...}
    compute: y[n, c, p] = max(x[n, c, p + r] for r in R)
"""

GATHER = """
    inputs:
      ids: {shape: N, dtype: int, values: 0..V}
      table: V D
    outputs: {y: N D}
    compute: y[n, d] = table[ids[n], d]
"""

ROW_SUM = """
    inputs: {x: N M}
    outputs: {y: N}
    compute: y[n] = sum(x[n, m] for m in M)
"""


def elements(signature, sizes):
    return sum(sizes.count(*tensor.dims) for tensor in signature.tensors.values())


def grown(signature):
    return largest_example(signature, lambda sizes: elements(signature, sizes) <= ELEMENTS)


def signature_of(text, folder):
    path = folder / "op.yaml"
    path.write_text(textwrap.dedent(text))
    return load_spec(path).signature


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", *map(str, arguments)])


@pytest.mark.parametrize("path", sorted(SPECS.glob("*.yaml")), ids=lambda path: path.stem)
def test_sizes_are_legal_and_fill_the_budget(path):
    signature = load_spec(path).signature
    example = grown(signature)
    shapes = {tensor.name: example.sizes.shape(tensor) for tensor in signature.inputs}
    assert solve(signature, shapes, example.params) == example.sizes
    assert ELEMENTS / 4 < elements(signature, example.sizes) <= ELEMENTS


def test_windows_stay_small(tmp_path):
    example = grown(signature_of(POOL, tmp_path))
    assert example.params == {"kernel": (WINDOW, WINDOW)}
    assert min(example.sizes.values["H"]) >= 16


@pytest.mark.parametrize("rule", ["N == M", "M % 6 == 0", "M == 3"])
def test_sizes_grow_under_a_rule(rule, tmp_path):
    sizes = grown(signature_of(f"{ROW_SUM}    require: [{rule}]", tmp_path)).sizes
    assert sizes.count("N", "M") >= ELEMENTS / 4


def test_rules_that_nothing_meets_are_reported(tmp_path):
    with pytest.raises(ArgumentError, match="op: found no sizes"):
        grown(signature_of(f"{ROW_SUM}    require: [N < M, M < N]", tmp_path))


def test_a_block_is_repeated_in_memory_order():
    block = np.arange(7, dtype=np.float16)
    array = data.tiled(current_device(), block, (2, 3, 5), "channels_last")
    np.testing.assert_array_equal(array.numpy().transpose(0, 2, 1).ravel(), np.resize(block, 30))


def test_integers_fill_their_ranges_and_no_more():
    assert set(data.random_block(0, np.dtype(np.int64), [(-2, 1), (9, 9)])) == {-2, -1, 0, 9}


def test_calls_take_turns_and_are_waited_for():
    log = []
    time_queue([lambda: log.append("a"), lambda: log.append("b")], lambda: log.append("wait"), seconds=1e-4)
    calls = [entry for entry in log if entry != "wait"]
    assert set(calls[0::2]) == {"a"}
    assert set(calls[1::2]) == {"b"}
    assert log[-1] == "wait"


def test_a_users_operator_gets_a_plain_row(tmp_path):
    build_package(GATHER, tmp_path, "gather")
    result = bench("--package", tmp_path / "ops", "--megabytes", 1, "--dtype", "float16")
    assert result.exit_code == 0, result.output
    _, header, row = result.stdout.splitlines()
    assert header.split() == ["operator", "shape", "dtype", "schedule", "time", "rate", "of", "copy"]
    assert row.split()[0] == "gather"
    assert "float16" in row
    assert "GB/s" in row
    assert "\x1b" not in result.stdout


def test_a_contraction_is_rated_in_flops():
    result = bench("conv_backward_data", "--megabytes", 1)
    assert result.exit_code == 0, result.output
    assert "TFLOP/s" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["layer_nrom"], "layer_norm"), (["--device", "abacus"], "No OpenCL device matches 'abacus'")],
)
def test_bad_input(arguments, message):
    result = bench(*arguments)
    assert result.exit_code == 2
    assert message in result.output
