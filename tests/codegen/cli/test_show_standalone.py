"""`codegen show --standalone`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from building import build_package, import_package
from launching import run_alone, stated
from opsmith.backend.devices import current_device
from opsmith.core.model import symbol
from opsmith_codegen.cli import app

pytestmark = pytest.mark.usefixtures("through_opencl")

# Its names are not ASCII, or are words of C, and its strings try to leave a comment.
AWKWARD = r"""
params:
  größe: {type: float, default: 0.5}
  mode: {type: choice, of: ["*/ ??/", "a\\", "b\n#error"], default: "b\n#error"}
inputs: {kernel: N M}
outputs: {合計: N}
compute: |
  合計[n] = sum((1 - größe) * kernel[n, m] for m in M) + (1 if mode == "*/ ??/" else 2)
"""


def show(*words, status=0):
    result = CliRunner().invoke(app, ["show", *map(str, words), "--standalone"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.slow
def test_json_holds_the_text_and_what_its_comment_says():
    words = ["cross_entropy", "x=float32[8,50]", "target=int64[8]"]
    text, data = show(*words).stdout, json.loads(show(*words, "--json").stdout)
    said = stated(text)
    assert data["ok"] and data["source"] == text
    assert (data["device"], data["options"]) == (current_device().name.strip(), said.options)
    assert [(each["name"], each["role"]) for each in data["buffers"]] == [
        (name, role) for name, (role, _) in said.buffers.items()
    ]
    assert (
        data["buffers"][0].items()
        >= {"tensor": "x", "shape": [8, 50], "strides": [50, 1], "bytes": 1600}.items()
    )
    assert len(data["launches"]) == len(said.launches) > 1
    for launch, (kernel, arguments, *sizes) in zip(data["launches"], said.launches):
        assert [launch["kernel"], launch["global_size"], launch["local_size"]] == [kernel, *sizes]
        assert [each.get("buffer", each["name"]) for each in launch["arguments"]] == [
            word.partition("=")[0] for word in arguments
        ]


@pytest.mark.parametrize("words", [[], ["softmax"]])
def test_it_needs_a_call(words):
    result = show(*words, status=2)
    assert "needs an operator and its arguments" in result.stderr and not result.stdout


def test_a_call_with_nothing_to_launch_says_so():
    text = show("softmax", "x=float32[0,8]").stdout
    assert "nothing to launch" in text and all(line.startswith("//") for line in text.splitlines())
    assert json.loads(show("softmax", "x=float32[0,8]", "--json").stdout)["launches"] == []


def test_users_names_and_text_stay_text(tmp_path):
    name = build_package(AWKWARD, tmp_path)
    text = show(name, "kernel=float32[3,21]", "--package", tmp_path / "ops").stdout
    assert text.isascii() and "??" not in text and "\\\n" not in text and "\n#error" not in text
    assert " is 1.0 - grU+00F6U+00DFe\n" in text
    x = np.random.default_rng(0).random((3, 21), np.float32)
    found = run_alone(text, current_device().queue.device, {"kernel_in": x})
    expected = getattr(import_package(tmp_path / "ops"), name)(x)
    assert found[f"{symbol('合計')}_out"].tobytes() == expected.tobytes()


def test_c_that_it_cannot_read_is_named(tmp_path):
    name = build_package("inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = x[n]", tmp_path)
    file = tmp_path / "ops" / name / "stage1_map.cl"
    file.write_text(file.read_text().rstrip().removesuffix("}") + "switch (1) {}\n}\n")
    result = show(name, "x=float32[64]", "--package", tmp_path / "ops", status=2)
    assert f"cannot read the kernels of stage1 of {name}: found C's Switch" in result.stderr


def test_only_this_option_imports_the_c_tools():
    script = """if True:
        import sys
        import opsmith_codegen.export
        from opsmith_codegen.cli import app
        app(["show", "softmax", "x=float32[2,8]"], standalone_mode=False)
        sys.exit(bool({"pcpp", "clang_format"} & sys.modules.keys()))
    """
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
