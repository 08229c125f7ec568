"""The OpenCL headers that go before kernel files."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from opsmith.core.dtypes import ELEMENTS, FLOAT64, Element
from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import REDUCERS


@cache
def header(name: str) -> str:
    """The file, and after it the C that a table has for it."""
    text = (Path(__file__).parent / name).read_text("utf-8")
    if name not in _FROM_TABLES:
        return text
    return "\n".join([text, *_FROM_TABLES[name](), ""])


def _each_dtype(lines: Callable[[Element], list[str]]) -> Iterator[str]:
    for element in ELEMENTS.values():
        yield from ["#if DOUBLE", *lines(element), "#endif"] if element.dtype == FLOAT64 else lines(element)


def _conversions(element: Element) -> list[str]:
    return [
        f"typedef {element.storage} {element.token}_bits;",
        f"#define {element.token}_unpack(bits) ({element.load})",
        f"#define {element.token}_pack(value) ({element.store})",
    ]


def _vector(element: Element) -> list[str]:
    plain, each = f"PLAIN_VECTOR({element.token}, {element.storage})", 4 // element.dtype.itemsize
    return (
        ["#if GPU", f"PACKED_VECTOR({element.token}, {each})", "#else", plain, "#endif"]
        if each > 1
        else [plain]
    )


def _functions() -> Iterator[str]:
    for function in FUNCTIONS.values():
        yield from function.opencl.values()


def _reducers() -> Iterator[str]:
    for reducer in REDUCERS.values():
        for kind, fold in reducer.folds.items():
            stem, term = reducer.symbol(kind), "acc_t" if kind == "float" else "long"
            if reducer.beats:
                macro = "FLOAT_POSITION_REDUCER" if kind == "float" else "POSITION_REDUCER"
                yield f"{macro}({stem}, {fold.state}, {term}, {reducer.beats})"
                continue
            yield f"typedef {fold.state or term} {stem}_t;"
            yield f"enum {{ {stem}_BLOCKED = {fold.blocked:d} }};"
            yield f"HELPER {stem}_t {stem}_none(void) {{ return {fold.start}; }}"
            yield f"HELPER {stem}_t {stem}_of({term} term) {{ return {fold.step}; }}"
            yield f"HELPER {stem}_t {stem}_merge({stem}_t a, {stem}_t b) {{ return {fold.merge}; }}"
            yield f"HELPER {term} {stem}_result({stem}_t state) {{ return {fold.finish}; }}"


_FROM_TABLES: dict[str, Callable[[], Iterator[str]]] = {
    "memory.h": partial(_each_dtype, _conversions),
    "places.h": partial(_each_dtype, lambda element: [f"READER({element.token})"]),
    "lanes.h": partial(_each_dtype, _vector),
    "functions.h": _functions,
    "reducers.h": _reducers,
}
