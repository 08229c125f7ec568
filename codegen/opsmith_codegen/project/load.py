"""Loads a spec file with all that follows from it."""

from __future__ import annotations

from pathlib import Path

from opsmith_codegen.autodiff import with_gradient
from opsmith_codegen.autodiff.declarations import BANNER
from opsmith_codegen.spec import Spec, SpecError, limits, read_spec
from opsmith_codegen.spec.document import Document, read_text
from opsmith_codegen.spec.pasted import explained


def load_spec(path: Path) -> Spec:
    if path.name == "spec.yaml" and derived_from(path.parent):
        with limits.lifted():
            return read_spec(Document(path))
    text = read_text(path)
    try:
        spec = read_spec(Document(path, text))
    except SpecError as error:
        raise explained(error, path, text) from None
    return with_gradient(spec)


def load_stored(folder: Path) -> Spec:
    """The spec of an operator in a generated package. A gradient is derived again from its origin's."""
    if origin := derived_from(folder):
        return load_stored(folder.with_name(origin)).gradient or _stored(folder)
    return _stored(folder)


def derived_from(folder: Path) -> str | None:
    """The operator of a generated package whose `gradient:` made the one in this folder."""
    origin, path = folder.name.removesuffix("_grad"), folder / "spec.yaml"
    derived = (
        origin != folder.name
        and path.is_file()
        and path.read_bytes().startswith(BANNER.format(origin).rstrip().encode())
    )
    return origin if derived else None


def _stored(folder: Path) -> Spec:
    return with_gradient(read_spec(Document(folder / "spec.yaml"), name=folder.name))
