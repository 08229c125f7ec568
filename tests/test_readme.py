"""The README's spec builds, and its call runs."""

import re
import sys
from pathlib import Path

import numpy as np

from building import build_package, import_package

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


def test_the_example(tmp_path, monkeypatch):
    build_package(block("yaml"), tmp_path, "rms_norm")
    monkeypatch.setitem(sys.modules, "opsmith_ops", import_package(tmp_path / "ops"))
    names = {}
    exec(block("python"), names)
    x = names["x"].astype("float64")
    expected = x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6)
    np.testing.assert_allclose(names["y"], expected, rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(names["d"].numpy(), names["y"])
