"""Runs an operator of an older format through its spec, which is the lasting part of a package."""

from __future__ import annotations

import atexit
import functools
import importlib.util
import os
import shutil
import sys
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

from opsmith.core.model import FORMAT

_warned: set[str] = set()


def regenerated(folder: Path, package: str, format: int) -> str:
    """Imports a fresh build of the operator in `folder`, and gives the name of that module."""
    points = metadata.entry_points(group="opsmith.migration")
    if not points:
        raise ImportError(
            f"{folder.parent} is in format {format}, and the generator that brings it up to date is not "
            "installed: install opsmith again with pip"
        )
    files: dict[str, str] = points["regenerate"].load()(folder)
    if package not in _warned:
        _warned.add(package)
        warnings.warn(
            f"{folder.parent} was generated in format {format}, so its own files are not what runs: its "
            f"operators are generated anew from their specs. Run `codegen build` for format {FORMAT}.",
            RuntimeWarning,
            stacklevel=4,
        )
    fresh = Path(tempfile.mkdtemp(prefix=f"{folder.name}_", dir=_scratch_folder()))
    for name, text in files.items():
        (fresh / name).write_bytes(text.encode())
    spec = importlib.util.spec_from_file_location(f"opsmith_regenerated_{fresh.name}", fresh / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return spec.name


@functools.cache
def _scratch_folder() -> str:
    """A folder that lasts as long as this process, so that no cleaning of the cache takes a file in use."""
    path, owner = tempfile.mkdtemp(prefix="opsmith-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)

    return path
