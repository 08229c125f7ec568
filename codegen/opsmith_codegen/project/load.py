"""Loads a spec file with all that follows from it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from opsmith_codegen.autodiff import with_gradient
from opsmith_codegen.autodiff.declarations import BANNER
from opsmith_codegen.spec import Spec, SpecError, limits, read_spec
from opsmith_codegen.spec.document import Document, read_text
from opsmith_codegen.spec.overloads import overlaid, text_of
from opsmith_codegen.spec.pasted import explained

_ORIGIN = re.compile(rb"(\w+)".join(re.escape(part.encode()) for part in BANNER.rstrip().split("{}")))


def load_spec(path: Path) -> Spec:
    if path.name == "spec.yaml" and derived_from(path.parent):
        with limits.lifted():
            return read_spec(Document(path))
    text = read_text(path)
    try:
        spec = read_spec(Document(path, text))
    except SpecError as error:
        raise explained(error, path, text) from None
    return _completed(spec)


def load_stored(folder: Path) -> Spec:
    """The spec of an operator in a generated package. One that was derived is derived again."""
    origin = derived_from(folder)
    derived = load_stored(folder.with_name(origin)).derived if origin else ()
    own = next((spec for spec in derived if spec.name == folder.name), None)
    return own or _completed(read_spec(Document(folder / "spec.yaml"), name=folder.name))


def derived_from(folder: Path) -> str | None:
    """The operator of a generated package whose `gradient:` or `overloads:` led to the one in this folder."""
    path = folder / "spec.yaml"
    found = _ORIGIN.match(path.read_bytes()) if path.is_file() else None
    if not found or not folder.name.startswith(f"{(origin := found[1].decode())}_"):
        return None
    return derived_from(folder.with_name(origin)) or origin


def _completed(spec: Spec) -> Spec:
    overloads = tuple(_overload(spec, key) for key in spec.declared.model.overloads)
    signature = replace(spec.signature, overloads=tuple(each.name for each in overloads))
    return with_gradient(replace(spec, signature=signature, overloads=overloads))


def _overload(spec: Spec, key: str) -> Spec:
    """Its lines are those of the text that its folder keeps, but its mistakes lie in the user's file."""
    placed = overlaid(spec.document, key, f"{spec.name}_{key}")
    try:
        return with_gradient(read_spec(Document(placed.path, BANNER.format(spec.name) + text_of(placed))))
    except SpecError:
        with _naming(key):
            with_gradient(read_spec(placed))
        raise


@contextmanager
def _naming(key: str) -> Iterator[None]:
    """A mistake may lie in a line that the overload only inherits."""
    try:
        yield
    except SpecError as error:
        named = (replace(each, message=f"in overload `{key}`: {each.message}") for each in error.diagnostics)
        raise SpecError(*named) from None
