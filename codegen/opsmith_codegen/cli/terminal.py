"""What the commands share for talking to a terminal."""

import dataclasses
import json
import math
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import typer

T = TypeVar("T")


def say(text: str, *, colour: str | None = None, err: bool = False) -> None:
    """Prints without wrapping, and escapes what the stream cannot encode."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    typer.secho(text, fg=None if os.environ.get("NO_COLOR") else colour, err=err)


def print_json(document: Mapping[str, Any]) -> None:
    typer.echo(json.dumps(_plain(document), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    """Data that strict JSON can hold. NaN and the infinities become strings."""
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], figures: Collection[str]) -> None:
    """The columns named in `figures` are set to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    watched = sys.stdout.isatty()
    ruled = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table = ruled if watched else Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right" if column in figures else "left", no_wrap=" " not in column)
    for row in rows:
        table.add_row(*row)
    if rows:
        Console(width=None if watched else 1000, markup=False, emoji=False).print(table)


def track(items: Sequence[T], description: str) -> Iterable[T]:
    """Goes through some work, with a progress bar if someone is watching."""
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(items, description, console=console.Console(stderr=True), transient=True)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def digits(value: float) -> str:
    """Three significant digits, and never a positive exponent."""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
