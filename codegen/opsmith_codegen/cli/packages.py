"""Finds a generated package and imports its operators, for the commands that run them."""

from __future__ import annotations

import importlib.util
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from opsmith.execute.packages import import_operator_package
from opsmith_codegen.project.build import configured_folder
from opsmith_codegen.project.writer import MANIFEST, Manifest
from opsmith_codegen.spec.diagnostics import Diagnostic, SpecError, suggest

from .terminal import short

if TYPE_CHECKING:
    from opsmith.operator import Operator

SPECS = Path("specs")  # where a project keeps its specs, by custom


def find_package(given: Path | None, wanted: Sequence[str] = ()) -> Path:
    """The given package, else the one that `codegen build` writes in this project, else the shipped one.

    The shipped one also serves where it alone has the wanted operators.
    """
    here = Path.cwd()
    configured = given or configured_folder(here)
    package, shipped = configured or _nearest_built(here), shipped_package()
    if shipped and not given:
        in_project = configured or (package / MANIFEST).is_file() or SPECS.is_dir()
        only_shipped = _operators(shipped) - _operators(package)
        if not in_project or (wanted and only_shipped.issuperset(wanted)):
            package = shipped
    if not (package / MANIFEST).is_file():
        fix = "run `codegen build SPECS`, or name the folder that it wrote with `--package`"
        raise SpecError(Diagnostic(short(package), 0, "is not a package of operators", fix=fix))
    return Path(os.path.abspath(package))


def _nearest_built(here: Path) -> Path:
    """`generated` in this folder if that has specs, else the nearest above that a build wrote."""
    folders = [here] if SPECS.is_dir() else [here, *here.parents]
    built = (folder / "generated" for folder in folders if os.path.isfile(folder / "generated" / MANIFEST))
    return next(built, here / "generated")


def shipped_package() -> Path | None:
    found = importlib.util.find_spec("opsmith_ops")
    return Path(found.origin).parent if found and found.origin else None


def _operators(package: Path) -> set[str]:
    return set(Manifest.read(package).operators if (package / MANIFEST).is_file() else ())


def find_operators(given: Path | None, wanted: Sequence[str]) -> tuple[Path, list[str]]:
    """A package and the names of the wanted operators in it. Warns where their specs have moved on."""
    package = find_package(given, wanted)
    sources = [path for path in sorted(SPECS.glob("*.yaml")) if not wanted or path.stem in wanted]
    if sources and not given:
        built = [_lines(path) for path in package.glob("*/spec.yaml")]
        for source in sources:
            if source.is_file() and _lines(source) not in built:
                message = f"{source}, as it is now, is not built into {short(package)}"
                warnings.warn(f"{message}: run `codegen build {SPECS}/`", stacklevel=1)
    return package, select_operators(package, wanted)


def _lines(spec: Path) -> list[str]:
    return spec.read_text("utf-8-sig", errors="replace").splitlines()


def find_operator(given: Path | None, name: str, words: Sequence[str] | None = None) -> Operator:
    """With the words of a call, it may be an overload."""
    from .arguments import overload_for

    package, _ = find_operators(given, [name])
    return overload_for(load_operator(package, name), words or ())


def select_operators(package: Path, wanted: Sequence[str]) -> list[str]:
    """The wanted names, or with none all that the package has."""
    names = sorted(Manifest.read(package).operators)
    for name in wanted:
        if name not in names:
            listed = f"it has {', '.join(names) or 'none'}" if len(names) < 8 else "`codegen show` lists them"
            if Path(name).suffix:
                fix = "build the spec with `codegen build`, then give its operator's name"
            else:
                longer = [each for each in names if name in each.split("_")]
                fix = f"did you mean {' or '.join(longer)}?" if longer else suggest(name, names, listed)
            raise SpecError(Diagnostic(short(package), 0, f"has no operator `{name}`", fix=fix))
    return list(dict.fromkeys(wanted)) or names


def load_operator(package: Path, name: str) -> Operator:
    operator: Operator = import_operator_package(package / name).operator
    return operator
