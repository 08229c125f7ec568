"""Finds the driver's commands in a log, a script or a bug report."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from .commands import OPERATIONS

# The program, where flags follow its first word, or that word is all and looks like a command.
_PROGRAM = re.compile(
    r"""MIOpenDriver(?:\.exe)?["']?:?\s+(?=[\w?]+\s+["']?-|"""
    rf"(?:{'|'.join(OPERATIONS)})(?:b?fp\d+|int\d+)*\s*(?:$|[|;&`]))",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# What word processors and trackers make of dashes and quotes, and the invisible marks that they add.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2013\u2212", "-")
    | {"\u2014": "--", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u200b": "", "\xa0": " "}
)
# A line goes on after the mark of sh, cmd or PowerShell, or where the next starts with a flag or its number.
# The next may start with `>`, a shell's second prompt or a quotation's mark.
_BREAK = r"\n(?:(?:> )+(?=[ \t]*[-\d]))?"
_CONTINUATION = re.compile(rf"(?<=\s)[\\^`][ \t]*{_BREAK}|{_BREAK}(?=[ \t]*(?:\d[\w.,]* +)?--?[^\s-])")
_LINES = re.compile(rf"(?:{_CONTINUATION.pattern}|.)*\n?")  # a line, and those that continue it
# Where a comment, a redirection or another command starts, or a string of JSON ends. -& is a flag.
_END = re.compile(r"""\s(?:#|\d?>)|[|;`]|(?<!\s-)(?<!-\\)(?<!['"]-)(?<!-['"])&|"\s*(?:[,}\]]|$)""")


def commands_in_log(log: bytes) -> Iterator[tuple[int, str]]:
    """The number of each line that calls the driver, and its text after the program."""
    number = 1
    for lines in _LINES.findall(_plain(log.decode(json.detect_encoding(log), errors="replace"))):
        for command in _PROGRAM.split(_CONTINUATION.sub(" ", lines))[1:]:
            yield number, _command(command)
        number += lines.count("\n")


def commands_in_text(text: str) -> list[tuple[int, str]]:
    """As in a log, but a lone command may lack the program."""
    commands = list(commands_in_log(text.encode("utf-8", "replace")))
    return commands or [(1, _command(_CONTINUATION.sub(" ", _plain(text)).strip().strip("`")))]


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", _COLOUR.sub("", text)).translate(_TYPOGRAPHY)


def _command(text: str) -> str:
    """Without the quotes and escapes that flags such as -# need in a shell."""
    return " ".join(re.sub(r"""["'\\]""", "", _END.split(text)[0]).split())
