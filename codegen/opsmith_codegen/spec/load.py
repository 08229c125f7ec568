"""Loads spec files."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from . import library, limits
from .backward import link
from .checked import Spec
from .declarations import Declarations
from .diagnostics import Mistake, Mistakes, Refusal, SpecError
from .document import Document
from .examples import check_examples
from .library import SHIPPED
from .schema import validate
from .statements import check_compute


def read_spec(document: Document, origin: Declarations | None = None, name: str | None = None) -> Spec:
    """The spec without its gradient.

    `origin` is of the spec that this one was derived from, and `name` stands in for that of the file.
    """
    with located(document):
        spec = Callees().read(document, name)
        model, signature = spec.declared.model, spec.signature
        signature = replace(signature, examples=check_examples(model.examples, signature, document))
        forward_path = None
        if model.backward_of:
            package = None
            if origin is None:
                origin, forward_path, package = _find_forward(model.backward_of.operator, document.path)
            signature = replace(signature, forward=link(model.backward_of, signature, origin, package))
    return replace(spec, signature=signature, forward_path=forward_path)


class Callees:
    """Reads a spec's statements, and each spec that those call, once."""

    def __init__(self) -> None:
        self._open: dict[Path, str] = {}  # the operators being read, outermost first
        self._read: dict[Path, Spec] = {}

    def read(self, document: Document, name: str | None) -> Spec:
        declared, called = _declare(document, name), dict[str, str]()
        model, depths = declared.model, [0]

        def find(wanted: str) -> Spec:
            spec, is_shipped = self._callee(wanted, document.path)
            called[library.kept_as(wanted, is_shipped)] = spec.document.text
            for file, text in spec.called.items():
                called[library.kept_as(file.split(".")[1], True) if is_shipped else file] = text
            depths.append(spec.depth + 1)
            return spec

        self._open[document.path] = declared.signature.name
        try:
            with located(document):
                statements = check_compute(model.compute, declared, document, find)
        finally:
            del self._open[document.path]
        docs = {name: param.doc for name, param in model.params.items()}
        docs |= {name: tensor.doc for name, tensor in (model.inputs | model.outputs).items()}
        head = document, declared.signature, statements, model.doc.strip(), docs, declared
        return Spec(*head, tuple(model.gradient or ()), called=called, depth=max(depths))

    def _callee(self, name: str, beside: Path) -> tuple[Spec, bool]:
        is_own = name == list(self._open.values())[-1]
        path, is_shipped = (beside, False) if is_own else library.callee(name, beside)
        if path in self._open:
            circle = [*list(self._open.values())[list(self._open).index(path) :], name]
            fix = "give this operator another name" if is_own else "write one of them out"
            raise Refusal(f"these calls go in a circle: {' -> '.join(circle)}", fix)
        depth = len(self._open) + (self._read[path].depth if path in self._read else 0)
        if depth > limits.CALL_DEPTH:
            raise Refusal(f"calls nest deeper than {limits.CALL_DEPTH} specs", "write one of them out")
        if path not in self._read:
            self._read[path] = self.read(Document(path), name)
        return self._read[path], is_shipped


def _declare(document: Document, name: str | None = None) -> Declarations:
    with located(document):
        model = validate(document.data)
        return Declarations(model, operator_name(name if model.name is None else model.name, document.path))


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

    def declared(path: Path) -> Declarations:
        document = Document(path)
        own = _declare(document, name)
        return Callees().read(document, name).declared if own.may_call else own

    if path := library.in_folder(name, backward):
        return declared(path), path, None
    built = backward.parent.parent / name / "spec.yaml"
    if backward.name == built.name and name.isidentifier() and built.is_file():
        return declared(built), None, None
    try:
        return declared(library.shipped(name, backward)), None, SHIPPED
    except Refusal as refusal:
        raise Mistake(str(refusal), ("backward_of",), word=name, fix=refusal.fix) from None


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
