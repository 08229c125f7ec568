"""When programs are compiled, verified and reused."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arranging import assert_matches, normal
from building import build_package, import_package
from opsmith import DeviceError, VerificationError
from opsmith.backend.opencl.device import OpenCLDevice
from opsmith_ops import bias_backward, layer_norm

pytestmark = pytest.mark.usefixtures("through_opencl")

SCALE = "{inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = x[n] * 3.25'}"
X = normal(50)

COUNT_WORK = """
import json, numpy as np
from opsmith.backend.opencl.binaries import Compiler
from opsmith.backend.opencl.device import OpenCLDevice
from ops import op

counts = {"launch": 0, "_from_source": 0}

def count(owner, name):
    original = getattr(owner, name)
    def counted(*args):
        counts[name] += 1
        return original(*args)
    setattr(owner, name, counted)

count(OpenCLDevice, "launch")
count(Compiler, "_from_source")
print(json.dumps([op(np.ones(50, np.float32))[0].item(), counts["_from_source"], counts["launch"]]))
"""


@pytest.fixture(autouse=True)
def default_mode(monkeypatch):
    monkeypatch.delenv("OPSMITH_VERIFY", raising=False)


@pytest.fixture
def package(tmp_path):
    build_package(SCALE, tmp_path)
    return tmp_path / "ops"


def edit_kernels(package, old, new):
    texts = {path: path.read_text() for path in package.glob("op/*.cl")}
    assert any(old in text for text in texts.values())
    for path, text in texts.items():
        path.write_text(text.replace(old, new))


@pytest.fixture
def compiled(monkeypatch):
    """The sources that calls have asked the device for."""
    sources, original = set(), OpenCLDevice.program

    def program(device, source):
        sources.add(source)
        return original(device, source)

    monkeypatch.setattr(OpenCLDevice, "program", program)
    return sources


def test_a_changed_kernel_is_what_runs_next(package, monkeypatch):
    assert_matches(import_package(package).op(X), 3.25 * X)
    edit_kernels(package, "3.25", "4.25")
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    assert_matches(import_package(package).op(X), 4.25 * X)


@pytest.mark.parametrize("mode", [None, "first", "always"])
def test_an_error_of_one_part_in_ten_thousand_raises(package, monkeypatch, mode):
    assert_matches(import_package(package).op(X), 3.25 * X)
    edit_kernels(package, "3.25", "3.250325")
    if mode:
        monkeypatch.setenv("OPSMITH_VERIFY", mode)
    op = import_package(package).op
    for _ in range(2):
        with pytest.raises(VerificationError, match="y"):
            op(X)
    assert op.verify(X).verdict == "fail"


def test_a_call_without_verification_does_not_count_as_verified(package, monkeypatch):
    edit_kernels(package, "3.25", "4.25")
    op = import_package(package).op
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    op(X)
    monkeypatch.setenv("OPSMITH_VERIFY", "first")
    with pytest.raises(VerificationError):
        op(X)


def test_first_uses_probe_data_and_always_the_callers(package, monkeypatch):
    edit_kernels(package, "3.25", "4.25")
    op, zeros = import_package(package).op, np.zeros_like(X)
    out = np.ones_like(X)
    with pytest.raises(VerificationError):
        op(zeros, out=out)
    assert_array_equal(out, 1)
    monkeypatch.setenv("OPSMITH_VERIFY", "always")
    assert_array_equal(op(zeros), 0)
    with pytest.raises(VerificationError):
        op(X)


def test_always_checks_a_call_in_place(package, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "always")
    x = X.copy()
    import_package(package).op(x, out=x)
    assert_matches(x, 3.25 * X)


def test_an_unknown_mode_is_refused(package, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "sometimes")
    with pytest.raises(ValueError, match="OPSMITH_VERIFY"):
        import_package(package).op(X)


def test_verify_holds_the_users_function_to_the_reference(package):
    op = import_package(package).op
    assert op.verify(X, against=lambda x: x * 3.25).ok
    assert op.verify(X, against=lambda x: x * 3.2501).verdict == "fail"


def test_a_kernel_that_does_not_build_gives_the_log_and_the_next_call_works(package):
    edit_kernels(package, "3.25", "undeclared_name + 3.25")
    with pytest.raises(DeviceError, match="undeclared_name"):
        import_package(package).op(X)
    edit_kernels(package, "undeclared_name + ", "")
    assert_matches(import_package(package).op(X), 3.25 * X)


@pytest.mark.parametrize(("batches", "length"), [((40, 41, 57), 24), ((4096, 4097, 5000), 1024)])
def test_a_new_eps_or_batch_size_compiles_nothing(compiled, batches, length):
    op = import_package(layer_norm.folder.parent).layer_norm
    x = normal(max(batches), length)
    op(x[: batches[0]])
    first = set(compiled)
    for batch, eps in zip(batches, (0.5, 1e-3, 0)):
        assert_matches(op(x[:batch], eps=eps).rstd, (x[:batch].var(axis=1, dtype=np.float64) + eps) ** -0.5)
    assert first and compiled == first


def test_a_new_int_param_compiles_nothing(compiled, make_operator):
    op = make_operator(
        "{params: {step: int}, inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = x[n] / step'}"
    )
    for step in (1, 2, 2**40):
        assert_array_equal(op(X, step=step), X / step)
    assert len(compiled) == 1


def test_elementwise_statements_after_a_stored_one_share_a_program(compiled, make_operator):
    op = make_operator("""
        inputs: {x: N}
        outputs: {y: N}
        compute: |
          mirrored[n] = x[N - 1 - n]
          shifted[n] = mirrored[n] + 1
          squared[n] = shifted[n] * shifted[n]
          y[n] = squared[n] - shifted[n]
    """)
    assert_array_equal(op(np.float32([1, 2, 3])), [12, 6, 2])
    assert len(compiled) <= 2


def test_a_call_gives_the_same_bits_every_time():
    dy = normal(300, 3, 500)
    assert len({bias_backward(dy).tobytes() for _ in range(5)}) == 1


def test_a_second_process_neither_compiles_nor_verifies(package):
    def call_in_new_process():
        environment = os.environ | {"OPSMITH_CACHE": str(package.parent / "cache")}
        command = [sys.executable, "-c", COUNT_WORK]
        output = subprocess.check_output(command, cwd=package.parent, env=environment, timeout=300)
        return json.loads(output)

    value, builds, launches = call_in_new_process()
    assert (value, builds) == (3.25, 1) and launches > 1
    assert call_in_new_process() == [3.25, 0, 1]
