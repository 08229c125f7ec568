"""Turns spec text into operators, the way a user would."""

import importlib.util
import itertools
import sys
import textwrap
from pathlib import Path

from opsmith_codegen.project.build import build

ROOT = Path(__file__).parents[2]
SPECS = ROOT / "specs"
FORMATS = ROOT / "tests" / "formats"

_serials = itertools.count()


def import_package(folder):
    """A fresh import of a generated package, under a name that no other has."""
    name = f"built_package_{next(_serials)}"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def build_package(text, folder, name="op"):
    """Builds one spec into the package `folder / "ops"`, and returns its operator's name."""
    path = folder / f"{name}.yaml"
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return min(build(path, folder / "ops"), key=len)  # and not its gradient's


def build_operator(text, folder, name="op"):
    built = build_package(text, folder, name)
    return getattr(import_package(folder / "ops"), built)
