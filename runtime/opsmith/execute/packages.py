"""Imports an operator by its folder, wherever that is."""

from __future__ import annotations

import hashlib
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

PREFIX = "opsmith_package_"


def import_operator_package(folder: Path) -> ModuleType:
    """Imports one operator's folder, in a package whose name only this path has."""
    package = PREFIX + hashlib.sha256(os.fsencode(folder.parent)).hexdigest()[:16]
    if package not in sys.modules:
        # The package's own `__init__` is not run: that of an older format imports every operator.
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(folder.parent)]
    importlib.invalidate_caches()
    return importlib.import_module(f"{package}.{folder.name}")
