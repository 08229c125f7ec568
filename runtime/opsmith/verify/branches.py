"""Finds the parts of a kernel file that its `#if` lines leave in a program."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from opsmith.core.expressions import evaluate

_WORD = re.compile(r"[A-Za-z_]\w*")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}


class _Part(NamedTuple):
    line: int
    tests: tuple[tuple[str, bool], ...]  # that lead to it, each with its outcome
    words: dict[str, None]


def compiled_parts(text: str, switches: Mapping[str, int | str]) -> Iterator[tuple[int, Mapping[str, None]]]:
    """The first line and the words of each. A macro that is no number among the switches counts as 1."""
    outcomes: dict[str, bool] = {}

    def holds(test: str) -> bool:
        if test not in outcomes:
            outcomes[test] = _holds(_WORD.sub(lambda word: str(_number(switches.get(word[0]))), test))
        return outcomes[test]

    for part in _parts(text):
        if all(holds(test) == outcome for test, outcome in part.tests):
            yield part.line, part.words


def _number(value: int | str | None) -> int:
    return int(value) if isinstance(value, int) else 1


@lru_cache(1024)
def _holds(test: str) -> bool:
    """A file that was edited by hand may have any test."""
    try:
        return bool(evaluate(re.sub(r"&&|\|\||!(?!=)", lambda sign: _OPERATORS[sign[0]], test).strip(), {}))
    except (SyntaxError, ValueError, ArithmeticError):
        return True


@lru_cache(256)
def _parts(text: str) -> list[_Part]:
    parts = [_Part(0, (), {})]
    for number, line in enumerate(text.splitlines(), 1):
        directive, _, test = line.strip().partition(" ")
        tests = parts[-1].tests
        if directive.startswith("#if"):
            parts.append(_Part(number, (*tests, (test if directive == "#if" else "1", True)), {}))
        elif directive == "#else" and tests:
            parts.append(_Part(number, (*tests[:-1], (tests[-1][0], False)), {}))
        elif directive == "#endif":
            parts.append(_Part(number, tests[:-1], {}))
        elif not directive.startswith("//"):
            parts[-1].words.update(dict.fromkeys(_WORD.findall(line)))
    return [part for part in parts if part.words]
