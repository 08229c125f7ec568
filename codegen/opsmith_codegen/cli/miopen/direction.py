"""What a line turns into: calls, written as the words of `codegen run`."""

from __future__ import annotations

from dataclasses import dataclass

Ints = tuple[int, ...]

# By a command's suffix.
DTYPES = {"": "float32", "fp32": "float32", "fp16": "float16", "bfp16": "bfloat16", "fp64": "float64"}


@dataclass(frozen=True)
class Direction:
    """One computation that a line asks for, as the OP and ARGs of `codegen run`."""

    name: str
    operator: str
    words: tuple[str, ...]


def call(name: str, operator: str, /, **arguments: str | float | Ints | None) -> Direction:
    """An argument that is None is left out."""
    words = (f"{key}={_text(value)}" for key, value in arguments.items() if value is not None)
    return Direction(name, operator, tuple(words))


def tensor(dtype: str, shape: Ints, layout: str = "packed") -> str:
    return f"{dtype}[{_text(shape)}]" + f":{layout}" * (layout != "packed")


def _text(value: str | float | Ints) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
