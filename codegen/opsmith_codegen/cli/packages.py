"""Finds a generated package and imports its operators, for the commands that run them."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ..build import configured_folder
from ..spec.diagnostics import Diagnostic, SpecError, suggest
from ..writer import MANIFEST, Manifest

if TYPE_CHECKING:
    from opsmith.operator import Operator


def find_package(given: Path | None) -> Path:
    """The given package, else the one that `codegen build` writes in this project, else the shipped one."""
    here = Path.cwd()
    package = given or configured_folder(here)
    if package is None and (here / "generated" / MANIFEST).is_file():
        package = here / "generated"
    if package is None and (shipped := importlib.util.find_spec("opsmith_ops")) and shipped.origin:
        package = Path(shipped.origin).parent
    package = package or here / "generated"
    if not (package / MANIFEST).is_file():
        fix = "run `codegen build SPECS`, or name the folder that it wrote with `--package`"
        raise SpecError(Diagnostic(package, 0, "is not a package of operators", fix=fix))
    return Path(os.path.abspath(package))


def select_operators(package: Path, wanted: Sequence[str]) -> list[str]:
    """The wanted names, or with none all that the package has."""
    names = sorted(Manifest.read(package).operators)
    for name in wanted:
        if name not in names:
            fix = suggest(name, names, f"it has {', '.join(names) or 'none'}")
            raise SpecError(Diagnostic(package, 0, f"has no operator `{name}`", fix=fix))
    return list(dict.fromkeys(wanted)) or names


def load_operator(package: Path, name: str) -> Operator:
    operator: Operator = import_operator_package(package / name).operator
    return operator


def import_operator_package(folder: Path) -> ModuleType:
    """Imports one operator's folder, under a name that only this path has."""
    name = f"opsmith_operator_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
