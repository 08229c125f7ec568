"""Mistakes in a spec, and how they are shown."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import limits

Key = tuple[str | int, ...]  # the way to a value in the YAML, such as ("inputs", "x", "shape")


class Mistake(Exception):
    """A mistake whose place is known by key. `offset` is a line and column within the key's text."""

    def __init__(
        self,
        message: str,
        key: Key = (),
        *,
        word: str = "",
        fix: str = "",
        offset: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.key, self.word, self.fix, self.offset = message, key, word, fix, offset


class Mistakes(Exception):
    """Gathers independent mistakes, so that one run reports them all."""

    def __init__(self) -> None:
        self.found: list[Mistake] = []

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            self.found.append(mistake)

    def check(self) -> None:
        if self.found:
            raise self


@dataclass(frozen=True)
class Diagnostic:
    path: Path
    line: int  # from 1; 0 for the file as a whole
    message: str
    text: str = ""
    column: int = 0
    width: int = 1
    fix: str = ""

    def __str__(self) -> str:
        lines = [f"{self.path}:{self.line}: {self.message}" if self.line else f"{self.path}: {self.message}"]
        if self.text.strip():
            start = max(self.column - 80, 0)
            shown = "".join(c if c.isprintable() else " " for c in self.text[start : start + 160])
            lines += [
                f"    {shown}",
                "    " + " " * (self.column - start) + "^" * min(max(self.width, 1), 60),
            ]
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(line if len(line) < 500 else line[:500] + "..." for line in lines)


class SpecError(Exception):
    """Everything that is wrong with one or more specs."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("\n".join(map(str, dict.fromkeys(diagnostics))))
        self.diagnostics = diagnostics


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A fix for a word that should be one of `known`."""
    known, word = list(known), word[: 2 * limits.NAME_LENGTH]
    same = [name for name in known if name.lower() == word.lower()]
    if close := same or difflib.get_close_matches(word, known, n=1):
        return f"did you mean `{close[0]}`?"
    return otherwise or ("use one of " + ", ".join(known) if known else "")
