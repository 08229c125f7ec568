"""Each KernelBench spec builds, and says what its PyTorch peer does."""

import numpy as np
import pytest

from harness.cases import F32
from harness.operators import SPECS


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.stem for path in (SPECS / "kernelbench").glob("*.yaml")))
def test_the_reference_agrees_with_the_peer(name):
    torch = pytest.importorskip("torch")
    from races.kernelbench import level1, level2

    cases = [*level1.cases(1, tiny=True), *level2.cases(1, tiny=True)]
    (case,) = (case for case in cases if case.ours.name == name and case.dtype == F32)
    call = case.call()
    inputs = {key: tensor.host() for key, tensor in call.inputs.items()}
    expected = case.peers[0](*map(torch.from_numpy, inputs.values())).numpy()
    got = call.operator.reference(**inputs, **call.keywords)
    assert got.shape == expected.shape and np.ptp(expected) > 0
    np.testing.assert_allclose(got, expected, rtol=0, atol=2e-5 * np.abs(expected).max())
