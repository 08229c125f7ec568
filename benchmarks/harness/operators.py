"""Finds an operator: a shipped one, or one that is built from a folder of specs.

A baseline's process runs this too, and so builds with its own generator.
"""

from __future__ import annotations

import atexit
import functools
import importlib
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

SPECS = Path(__file__).parents[1] / "specs"


@functools.cache
def find(name: str, specs: str = "") -> Any:
    """`specs` is a folder in `benchmarks/specs/`, or an absolute one. Without it the operator is shipped."""
    if not specs:
        return getattr(importlib.import_module("opsmith_ops"), name)
    from opsmith_codegen.project.build import build

    # A worker needs few of a folder's operators. One without a file, such as a gradient, takes them all.
    file = SPECS / specs / f"{name}.yaml"
    package = Path(tempfile.mkdtemp(prefix="race_ops_", dir=_packages()))
    build(file if file.is_file() else file.parent, package)
    importlib.invalidate_caches()
    return getattr(importlib.import_module(package.name), name)


@functools.cache
def _packages() -> str:
    """A folder on the import path, which lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="opsmith-race-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    sys.path.append(folder)
    return folder
