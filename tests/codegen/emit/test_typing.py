"""What type checkers and editors see of a generated package, and what importing one costs."""

import importlib
import re
import subprocess
import sys

import mypy.api
import pytest

from building import build_package, import_package
from opsmith import Operator

SPEC = """
    params:
      self: {type: float, default: 1}
      mode: {type: choice, of: [up, down], default: up}
    inputs: {x: N M, weight: {shape: M, default: 1}}
    outputs: {y: N, index: {shape: N, dtype: int}}
    compute: |
      y[n] = sum(x[n, m] * weight[m] for m in M) * (self if mode == "up" else -self)
      index[n] = argmax(x[n, m] for m in M)
"""

# A line with a comment must get that error, and no other line any.
PROGRAM = """
import numpy as np
import opsmith
import ops
from ops import op
from opsmith_ops import layer_norm

x = np.ones((2, 3))
y, index = op(x, weight=[1, 2, 3], self=2, mode="down")
op(opsmith.to_device(x)).index.numpy()
op(x, outputs="y").shape
op.reference(x).y
assert op.verify(x).ok
layer_norm(x, axis=1).rstd
layer_norm(x).variance  # attr-defined
op.reference(x).z  # attr-defined
a, b, c = op(x)  # misc
op(x, wieght=x)  # call-overload
op(x, mode="left")  # call-overload
op.verify()  # call-arg
ops.other  # attr-defined
"""


@pytest.mark.slow
def test_mypy_knows_arguments_and_named_outputs(tmp_path, monkeypatch):
    build_package(SPEC, tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "program.py").write_text(PROGRAM)
    output, _, _ = mypy.api.run(["--strict", "--config-file=", "program.py"])
    found = set(re.findall(r"^(\S+):(\d+): error: .*\[([\w-]+)\]$", output, re.MULTILINE))
    lines = enumerate(PROGRAM.split("\n"), 1)
    assert found == {("program.py", str(n), line.split("# ")[1]) for n, line in lines if "#" in line}, output


def test_only_the_operators_in_use_are_imported():
    code = "from opsmith_ops import group_norm; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith("opsmith_ops.")] == ["opsmith_ops.group_norm"]
    assert not {"filelock", "pyopencl"} & set(modules)


def test_a_name_is_its_operator_however_it_was_imported(tmp_path):
    build_package(SPEC, tmp_path)
    package = import_package(tmp_path / "ops")
    assert "op" in dir(package)
    importlib.import_module(f"{package.__name__}.op.reference")
    assert isinstance(package.op, Operator)
    with pytest.raises(AttributeError, match="other"):
        _ = package.other
