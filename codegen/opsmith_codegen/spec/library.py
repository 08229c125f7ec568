"""Finds spec files: those of a folder, and that of an operator which another spec names."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import NamedTuple

from .diagnostics import Diagnostic, Refusal, SpecError, suggest
from .document import Document

SUFFIXES = (".yaml", ".yml", ".json")
SHIPPED = "opsmith_ops"


def is_spec(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_specs(path: Path) -> list[Path]:
    """The spec files in a folder, or the one named."""
    if not path.exists():
        raise SpecError(Diagnostic(path, 0, "no such file or folder"))
    if not path.is_dir():
        return [path]
    files = sorted(filter(is_spec, path.iterdir()))
    if not files:
        hidden = sorted(p for p in path.iterdir() if Path(p.stem).suffix.lower() in SUFFIXES)
        fix = f"rename {hidden[0].name} to {hidden[0].stem}" if hidden else ""
        raise SpecError(Diagnostic(path, 0, f"holds no specs ({', '.join(SUFFIXES)})", fix=fix))
    return files


class NotFound(Refusal):
    """No spec has the name."""


class Found(NamedTuple):
    path: Path
    shipped: bool


def in_folder(name: str, beside: Path) -> Path | None:
    paths = sorted(find_specs(beside.parent), key=lambda path: path.stem != name)
    return next((path for path in paths if path.name != beside.name and _name_in(path, name) == name), None)


def shipped(name: str, beside: Path) -> Path:
    package = importlib.util.find_spec(SHIPPED)
    folders = (package and package.submodule_search_locations) or []
    paths = {path.parent.name: path for folder in folders for path in Path(folder).glob("*/spec.yaml")}
    if name not in paths:
        others = (path.stem for path in find_specs(beside.parent) if path.name != beside.name)
        fix = suggest(name, [*others, *sorted(paths)], "put its spec in the same folder")
        raise NotFound(f"`{name}` is not an operator of this folder, nor a shipped one", fix)
    return paths[name]


def callee(name: str, beside: Path) -> Found:
    """In a generated package, it is the copy that the operator's folder keeps."""
    if beside.name == "spec.yaml" or beside.name.startswith(("called.", "shipped.")):
        for is_shipped in (True,) if beside.name.startswith("shipped.") else (False, True):
            if (path := beside.with_name(kept_as(name, is_shipped))).is_file():
                return Found(path, is_shipped)
    own = in_folder(name, beside)
    return Found(own, False) if own else Found(shipped(name, beside), True)


def kept_as(name: str, is_shipped: bool) -> str:
    return f"{'shipped' if is_shipped else 'called'}.{name}.yaml"


def _name_in(path: Path, wanted: str) -> object:
    """The name of a file's operator. A file that cannot hold the wanted one is not parsed."""
    try:
        if path.stem != wanted and wanted.encode() not in path.read_bytes().replace(b"\0", b""):
            return None
        data = Document(path).data
    except (OSError, SpecError):
        return path.stem
    return (isinstance(data, dict) and data.get("name")) or path.stem
