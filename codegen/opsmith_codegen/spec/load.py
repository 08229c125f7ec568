"""Loads spec files."""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from opsmith.model import Signature

from .. import ir
from . import limits
from .declarations import Declarations
from .diagnostics import Diagnostic, Mistake, Mistakes, SpecError
from .document import Document
from .examples import check_examples
from .schema import validate
from .statements import check_compute

SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Spec:
    """A spec that passed every check."""

    document: Document
    signature: Signature
    statements: tuple[ir.Statement, ...]
    doc: str
    docs: Mapping[str, str]  # of params and tensors

    @property
    def name(self) -> str:
        return self.signature.name


def find_specs(path: Path) -> list[Path]:
    """The spec files in a folder, or the one named."""
    if not path.exists():
        raise SpecError(Diagnostic(path, 0, "no such file or folder"))
    if not path.is_dir():
        return [path]
    files = sorted(p for p in path.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))
    if not files:
        raise SpecError(Diagnostic(path, 0, f"holds no specs ({', '.join(SUFFIXES)})"))
    return files


def load_spec(path: Path) -> Spec:
    document = Document(path)
    try:
        model = validate(document.data)
        declared = Declarations(model, _operator_name(model.name, path))
        statements = check_compute(model.compute, declared, document)
        examples = check_examples(model.examples, declared.signature, document)
    except (Mistake, Mistakes) as error:
        mistakes = error.found if isinstance(error, Mistakes) else [error]
        raise SpecError(
            *sorted(map(document.locate, mistakes[: limits.MISTAKES]), key=lambda found: found.line)
        ) from None
    docs = {name: param.doc for name, param in model.params.items()}
    docs |= {name: tensor.doc for name, tensor in (model.inputs | model.outputs).items()}
    return Spec(document, replace(declared.signature, examples=examples), statements, model.doc.strip(), docs)


def _operator_name(given: str | None, path: Path) -> str:
    name = path.stem if given is None else given
    if (
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
        and not keyword.iskeyword(name)
        and len(name) <= limits.NAME_LENGTH
    ):
        return name
    origin = " (taken from the file's name)" if given is None else ""
    fix = "set `name:` to ASCII letters, digits and underscores that start with a letter and are no keyword"
    raise Mistake(f"`{name}`{origin} cannot name an operator", ("name",), word=given or "", fix=fix)
