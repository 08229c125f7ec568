"""What the commands share for talking to a terminal."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

import typer

T = TypeVar("T")


def say(text: str, *, colour: str | None = None, err: bool = False) -> None:
    """Prints without wrapping, and escapes what the stream cannot encode."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    typer.secho(text, fg=None if os.environ.get("NO_COLOR") else colour, err=err)


def track(items: Sequence[T], description: str) -> Iterable[T]:
    """Goes through some work, with a progress bar if someone is watching."""
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(items, description, console=console.Console(stderr=True), transient=True)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
