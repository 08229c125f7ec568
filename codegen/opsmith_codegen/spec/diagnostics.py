"""Mistakes in a spec, and how they are shown."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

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


class Refusal(Exception):
    """A mistake whose place only the caller knows."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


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


def suggest_function(word: str, helpers: Iterable[str], built_in: Sequence[str]) -> str:
    """Functions differ by a letter or two, as `sin` and `sinh` do, so only a slip gets a guess."""
    is_real = hasattr(math, word) or word in np.__all__
    slipped = [name for name in built_in if word.lower() in _slips(name) and not is_real]
    otherwise = f"define it first, with `def {word}(...): return ...`"
    if is_real:
        otherwise += f"; the language has only {', '.join(sorted({*built_in}))}"
    return suggest(word, [*helpers, *slipped], otherwise)


def _slips(name: str) -> Iterator[str]:
    """The name, and that with a letter dropped, doubled, or swapped with the next."""
    yield name
    for at, letter in enumerate(name):
        before, after = name[:at], name[at + 1 :]
        yield from (before + after, before + 2 * letter + after, before + after[:1] + letter + after[1:])
