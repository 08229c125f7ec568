"""Checks `examples` against the signature. Their values are held to the operator by its suite."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from opsmith.core.errors import ArgumentError
from opsmith.core.examples import resolve
from opsmith.core.signature import Example, Kind, Signature

from .diagnostics import Key, Mistake, Mistakes, suggest
from .document import Document
from .schema import ExampleModel

_NON_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_DECIMAL = re.compile(r"(?:\+|(-))?([0-9]*)\.([0-9]*)([eE][+-]?[0-9]{1,3})?")
_EXPECTED = {"float": "a number, nan or inf", "int": "an integer of 64 bits", "bool": "true or false"}


def check_examples(
    models: tuple[ExampleModel, ...], signature: Signature, document: Document
) -> tuple[Example, ...]:
    mistakes = Mistakes()
    examples = []
    for position, model in enumerate(models):
        with mistakes.gather():
            examples.append(_example(("examples", position), model, signature, document))
    mistakes.check()
    return tuple(examples)


def _example(key: Key, model: ExampleModel, signature: Signature, document: Document) -> Example:
    params = {param.name: param for param in signature.params}
    _check_names((*key, "params"), model.params, params, "a param")
    _check_names((*key, "inputs"), model.inputs, [tensor.name for tensor in signature.inputs], "an input")
    _check_names((*key, "outputs"), model.outputs, [tensor.name for tensor in signature.outputs], "an output")
    for tensor in signature.inputs:
        if tensor.default is None and tensor.name not in model.inputs:
            message = f"this example lacks the required input `{tensor.name}`"
            raise Mistake(message, (*key, "inputs"), fix=f"add `{tensor.name}:` under its `inputs`")

    def tensors(section: str, values: Mapping[str, Any]) -> dict[str, str]:
        return {
            name: _nested(value, (*key, section, name), signature.tensors[name].kind, document)[0]
            for name, value in values.items()
        }

    example = Example(
        tensors("inputs", model.inputs),
        tensors("outputs", model.outputs),
        {name: json.dumps(_param(value, params[name].type)) for name, value in model.params.items()},
        document.locate(Mistake("", key)).line,
    )
    try:
        resolve(signature, example)
    except ArgumentError as error:
        name = str(error).partition(":")[0]
        sections = [part for part in ("params", "inputs", "outputs") if name in getattr(model, part)]
        where, word = ((*key, sections[0], name), name) if sections else (key, "")
        fix = "make the example a valid call, with outputs of the shapes that it gives"
        raise Mistake(f"in this example, {error}", where, word=word, fix=fix) from None
    return example


def _check_names(key: Key, given: Collection[str], known: Collection[str], what: str) -> None:
    for name in given:
        if name not in known:
            fix = suggest(name, known) or "remove it"
            raise Mistake(f"`{name}` is not {what}", (*key, name), word=name, fix=fix)


def _param(value: Any, type: str) -> Any:
    if type == "choice" and isinstance(value, int | float):
        return str(value)  # as the options were read
    return _non_finite(value) if type == "float" else value


def _non_finite(value: Any) -> Any:
    """Reads `nan` and `inf` as `compute` does. YAML's own spellings have a dot in front."""
    return float(value) if isinstance(value, str) and _NON_FINITE.fullmatch(value) else value


def _nested(value: Any, key: Key, kind: Kind, document: Document) -> tuple[str, tuple[int, ...]]:
    """A number or nested lists as JSON, and their shape."""
    if not isinstance(value, list):
        return _element(_non_finite(value), key, kind, document), ()
    items = [_nested(item, (*key, position), kind, document) for position, item in enumerate(value)]
    inner = items[0][1] if items else ()
    for position, (_, shape) in enumerate(items):
        if shape != inner:
            message = f"this row has shape {shape}, but the first has {inner}"
            raise Mistake(message, (*key, position), fix="give all rows one length")
    return f"[{', '.join(text for text, _ in items)}]", (len(items), *inner)


def _element(value: Any, key: Key, kind: Kind, document: Document) -> str:
    written = document.written(key)
    if kind == "bool" and isinstance(value, int) and value in (0, 1):
        return json.dumps(bool(value))
    if kind != "bool" and type(value) is int and -(2**63) <= value < 2**63:
        return json.dumps(value)
    if kind == "float" and isinstance(value, float):
        # The digits are kept, zeros at the end too: they say how precise an expected value is.
        if digits := _DECIMAL.fullmatch(written.replace("_", "")):
            sign, whole, decimals, exponent = digits.groups("")
            return f"{sign}{whole.lstrip('0') or 0}.{decimals or 0}{exponent}"
        return json.dumps(value)
    fix = "write a number, or nested lists of them such as `[[1, 2], [3, 4]]`"
    raise Mistake(f"expected {_EXPECTED[kind]}, got `{written or value}`", key, word=written, fix=fix)
