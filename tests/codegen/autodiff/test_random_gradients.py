"""Derived gradients of random specs. `--examples` and `--spec-seed` give more, and others."""

from collections import Counter
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from building import build_package, import_package
from interpreter import small_call
from opsmith.core.dtypes import FLOAT64
from opsmith.core.sizes import solve
from opsmith.verify.differences import Differences
from opsmith.verify.radii import enclose
from opsmith_codegen.autodiff import cutting, reverse
from opsmith_codegen.autodiff.derive import varying_inputs

EXAMPLES = 100
WITH_KERNELS = 10  # one spec in so many also runs its gradient's kernels


def outcome(number, folder):
    call, rng = small_call(Random(number)), np.random.default_rng(number)
    listed = varying_inputs(call.spec.signature, call.spec.statements)
    moving = [name for name in listed if name in call.inputs]
    if not moving:
        return "no gradient"
    text = f"{call.text}gradient: [{', '.join(listed)}]\n"
    build_package(text, folder)
    forward = import_package(folder / "ops").op
    backward, names = forward.gradient, forward.signature.gradient
    print(number, text, (backward.folder / "spec.yaml").read_text(), sep="\n")

    # Whole numbers would lie on the kinks.
    inputs = dict(call.inputs)
    for name in moving:
        inputs[name] = np.asarray(rng.standard_normal(inputs[name].shape), np.float32)
    try:
        near = Differences(forward, call.sizes, inputs, moving)
    except IndexError:
        return "out of range"
    near.draw_seeds([name for name in names.seeds if rng.random() < 0.8] or list(names.seeds), rng)
    given = inputs | {names.seeds[name]: seed for name, seed in near.seeds.items()}
    params = {name: call.sizes.values[name] for name in forward.signature.param_names}
    sizes = solve(backward.signature, {name: array.shape for name, array in given.items()}, params)
    results = [names.results[name] for name in moving]
    balls = enclose(
        backward.reference_function, backward.signature, sizes, given, results, FLOAT64, near.radii
    )
    sharp = False
    for name, result in zip(moving, results):
        slope = near.check(name, balls[result], rng)
        assert not slope.differs, (result, slope)
        sharp |= slope.is_sharp(balls[result])
    if number % WITH_KERNELS == 0:
        report = backward.verify(**given, **params)
        assert report.verdict != "fail", str(report)
    return "pass" if sharp else "inconclusive"


@pytest.mark.slow
def test_gradients_agree_with_central_differences(pytestconfig, tmp_path, capsys):
    count, outcomes = pytestconfig.getoption("--examples") or EXAMPLES, Counter()
    first = pytestconfig.getoption("--spec-seed") * count
    for number in range(first, first + count):
        (tmp_path / str(number)).mkdir()
        outcomes[outcome(number, tmp_path / str(number))] += 1
        capsys.readouterr()  # Only the specs of a failure are shown.
    print(outcomes)
    assert outcomes["pass"] >= count // 2, outcomes


@pytest.mark.slow
def test_gradients_that_are_cut_up_agree_too(pytestconfig, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cutting, "limits", SimpleNamespace(EXPRESSION_DEPTH=0))
    monkeypatch.setattr(cutting, "_DEPTH", 3)
    monkeypatch.setattr(reverse, "_MOST_ADDENDS", 2)
    count, passed = pytestconfig.getoption("--examples") or 15, 0
    for number in (number for number in range(count) if number % WITH_KERNELS):
        (tmp_path / str(number)).mkdir()
        passed += outcome(number, tmp_path / str(number)) == "pass"
        capsys.readouterr()
    assert passed >= count // 3
