"""Generates an operator of an older format anew. The runtime finds this through an entry point."""

from __future__ import annotations

import functools
import json
from pathlib import Path

import opsmith
from opsmith.core import cache


def regenerate(folder: Path) -> dict[str, str]:
    """The files that today's generator gives for the `spec.yaml` in an operator's folder. They are cached."""
    try:
        # The description changes with the specs that this one refers to.
        stored = [(folder / name).read_bytes() for name in ("spec.yaml", "__init__.py")]
    except OSError as error:
        raise ImportError(
            f"cannot read {error.filename}: {error.strerror}. Run `codegen build` again."
        ) from None
    key = cache.key(_version(), folder.name, *stored)
    if found := cache.load("packages", key):
        return dict(json.loads(found))
    files = _generate(folder)
    cache.store("packages", key, json.dumps(files).encode())
    return files


def _generate(folder: Path) -> dict[str, str]:
    """The generator takes long to import, so only a miss in the cache does that."""
    from opsmith_codegen.emit.package import operator_files
    from opsmith_codegen.spec import SpecError

    from .load import load_stored

    try:
        return operator_files(load_stored(folder))
    except SpecError as error:
        raise ImportError(
            f"{folder.name} is in an older format, and its spec does not build:\n{error}"
        ) from None


@functools.cache
def _version() -> str:
    """Changes with the code and the templates that decide what is generated."""
    roots = Path(__file__).parents[1], Path(opsmith.__file__).parent
    paths = (path for root in roots for path in sorted(root.rglob("*")) if path.suffix in (".py", ".j2"))
    return cache.key(*(path.read_bytes() for path in paths))
