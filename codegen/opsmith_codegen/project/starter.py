"""The first draft of a new spec."""

from __future__ import annotations

import io
import json
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from opsmith_codegen.spec.diagnostics import Diagnostic, Mistake, SpecError
from opsmith_codegen.spec.document import Document
from opsmith_codegen.spec.json_schema import json_schema
from opsmith_codegen.spec.library import SUFFIXES
from opsmith_codegen.spec.load import operator_name

SCHEMA_FILE = ".spec.schema.json"  # hidden, or it would be taken for a spec

_POINTER = "# yaml-language-server:"
_SECTION = re.compile(r"^(?=\w+:)", re.MULTILINE)


def write_starter(folder: Path, name: str, source: Path | None = None) -> Path:
    """Writes the spec `name`, and beside it the schema that editors check it with. No spec is replaced."""
    path = folder / f"{name}.yaml"
    try:
        operator_name(name, path)
    except Mistake as mistake:
        fix = "use ASCII letters, digits and underscores that start with a letter and are no keyword"
        raise SpecError(Diagnostic(folder, 0, mistake.message, fix=fix)) from None
    if taken := _spec_named(folder, name):
        raise SpecError(Diagnostic(taken, 0, "already exists", fix="pick another name, or remove it"))
    schema = json_schema()
    if source is None:
        text = Path(__file__).with_suffix(".yaml").read_text("utf-8")
    else:
        text = _commented(Document(source), schema["properties"])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SCHEMA_FILE).write_text(json.dumps(schema, indent=2) + "\n", "utf-8")
    with path.open("x", encoding="utf-8") as file:
        file.write(f"{_POINTER} $schema={SCHEMA_FILE}\n{text}")
    return path


def _spec_named(folder: Path, name: str) -> Path | None:
    names = {name.lower() + suffix for suffix in SUFFIXES}
    return next((path for path in folder.glob("*") if path.name.lower() in names), None)


def _commented(document: Document, keys: Mapping[str, Any]) -> str:
    """A spec without its name, and with what each of its keys means."""
    comments = {key: _comment(keys[key]["description"]) for key in document.data}
    text = _block_style(document)
    for comment in comments.values():
        text = text.replace(comment, "")  # The source may have begun as such a copy.
    sections = []
    for section in _SECTION.split(text)[1:]:
        key = section.partition(":")[0]
        if key != "name":
            sections.append(f"{comments[key]}{section.rstrip()}\n")
    return "\n".join(sections)


def _block_style(document: Document) -> str:
    """The text, with each key at the start of a line. A spec in JSON is written anew."""
    if len(_SECTION.findall(document.text)) == len(document.data):
        return document.text
    yaml, stream = YAML(), io.StringIO()
    yaml.dump(document.data, stream)
    return stream.getvalue()


def _comment(text: str) -> str:
    return textwrap.fill(text, 110, initial_indent="# ", subsequent_indent="# ") + "\n"
