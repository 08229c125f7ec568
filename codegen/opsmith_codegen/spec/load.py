"""Loads spec files."""

from __future__ import annotations

import importlib.util
import keyword
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from opsmith.core.model import Signature
from opsmith_codegen import ir

from . import limits
from .backward import link
from .declarations import Declarations
from .diagnostics import Diagnostic, Mistake, Mistakes, SpecError, suggest
from .document import Document
from .examples import check_examples
from .schema import SpecModel, validate
from .statements import check_compute

SUFFIXES = (".yaml", ".yml", ".json")
SHIPPED = "opsmith_ops"


@dataclass(frozen=True)
class Spec:
    """A spec that passed every check."""

    document: Document
    signature: Signature
    statements: tuple[ir.Statement, ...]
    doc: str
    docs: Mapping[str, str]  # of params and tensors
    declared: Declarations
    differentiated: tuple[str, ...] = ()  # the inputs under `gradient:`
    forward_path: Path | None = None  # the spec beside it that `backward_of` names
    gradient: Spec | None = None  # the spec that was derived from it

    @property
    def name(self) -> str:
        return self.signature.name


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


def read_spec(document: Document, origin: Declarations | None = None, name: str | None = None) -> Spec:
    """The spec without its gradient.

    `origin` is of the spec that this one was derived from, and `name` stands in for that of the file.
    """
    with located(document):
        model, declared = _declare(document, name)
        statements = check_compute(model.compute, declared, document)
        signature = declared.signature
        signature = replace(signature, examples=check_examples(model.examples, signature, document))
        forward_path = None
        if model.backward_of:
            package = None
            if origin is None:
                origin, forward_path, package = _find_forward(model.backward_of.operator, document.path)
            signature = replace(signature, forward=link(model.backward_of, signature, origin, package))
    docs = {name: param.doc for name, param in model.params.items()}
    docs |= {name: tensor.doc for name, tensor in (model.inputs | model.outputs).items()}
    return Spec(
        document,
        signature,
        statements,
        model.doc.strip(),
        docs,
        declared,
        tuple(model.gradient or ()),
        forward_path,
    )


def _declare(document: Document, name: str | None = None) -> tuple[SpecModel, Declarations]:
    with located(document):
        model = validate(document.data)
        return model, Declarations(
            model, operator_name(name if model.name is None else model.name, document.path)
        )


@contextmanager
def located(document: Document) -> Iterator[None]:
    """Turns mistakes into a `SpecError` that gives their places in the document."""
    try:
        yield
    except (Mistake, Mistakes) as error:
        mistakes = error.found if isinstance(error, Mistakes) else [error]
        raise SpecError(
            *sorted(map(document.locate, mistakes[: limits.MISTAKES]), key=lambda found: found.line)
        ) from None


def _find_forward(name: str, backward: Path) -> tuple[Declarations, Path | None, str | None]:
    """An operator's declarations, its file if beside the backward spec, and its package if it is shipped."""
    others = [path for path in find_specs(backward.parent) if path.name != backward.name]
    for path in sorted(others, key=lambda path: path.stem != name):
        if _name_in(path, name) == name:
            return _declare(Document(path))[1], path, None
    built = backward.parent.parent / name / "spec.yaml"
    if backward.name == built.name and name.isidentifier() and built.is_file():
        return _declare(Document(built), name)[1], None, None
    package = importlib.util.find_spec(SHIPPED)
    folders = (package and package.submodule_search_locations) or []
    shipped = {path.parent.name: path for folder in folders for path in Path(folder).glob("*/spec.yaml")}
    if name in shipped:
        return _declare(Document(shipped[name]), name)[1], None, SHIPPED
    fix = suggest(
        name, [*(path.stem for path in others), *sorted(shipped)], "put its spec in the same folder"
    )
    message = f"`{name}` is not an operator of this folder, nor a shipped one"
    raise Mistake(message, ("backward_of",), word=name, fix=fix)


def _name_in(path: Path, wanted: str) -> object:
    """The name of a file's operator. A file that cannot hold the wanted one is not parsed."""
    try:
        if path.stem != wanted and wanted.encode() not in path.read_bytes().replace(b"\0", b""):
            return None
        data = Document(path).data
    except (OSError, SpecError):
        return path.stem
    return (isinstance(data, dict) and data.get("name")) or path.stem


def operator_name(given: str | None, path: Path) -> str:
    name = path.stem if given is None else given
    if (
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
        and not keyword.iskeyword(name)
        and not limits.exceeds(len(name), limits.NAME_LENGTH)
    ):
        return name
    origin = " (taken from the file's name)" if given is None else ""
    fix = "set `name:` to ASCII letters, digits and underscores that start with a letter and are no keyword"
    raise Mistake(f"`{name}`{origin} cannot name an operator", ("name",), word=given or "", fix=fix)
