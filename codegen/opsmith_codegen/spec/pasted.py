"""Names what a web page, a chat or a word processor has done to a spec, where that is why it is refused."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .diagnostics import Diagnostic, SpecError
from .document import Document
from .load import read_spec

_TYPOGRAPHIC = {
    **dict.fromkeys("\u2018\u2019\u201a\u2032", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u2033\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u00d7\u00b7\u2217\u22c5", "*"),
    **{"\u00f7": "/", "\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u2026": "..."},
    **{"\u00b2": " ** 2", "\u00b3": " ** 3"},
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # the full-width forms of ASCII
}
_SPACES = "\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"
_INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"


@dataclass(frozen=True)
class _Damage:
    pattern: str
    cause: str  # `{found}` is the text, and `{character}` the name of its first character
    fix: str  # `{repaired}` is what replaces it
    repair: Callable[[str], str] = lambda found: ""
    from_the_top: bool = False  # whether it counts only if the file starts with it

    def repaired(self, found: re.Match[str]) -> str:
        return self.repair(found[0])


_DAMAGES = (
    _Damage(
        r"^ *(```|~~~).*",
        "this line is a Markdown fence",
        "keep only the lines between the fences",
        lambda found: re.sub(r"\S.*", "---", found),
    ),
    _Damage(r"(?s)\A\{\\rtf.*", "the file is rich text (RTF)", "save it as plain text"),
    _Damage(
        r"(?is)\A\s*<(!doctype html|html).*", "the file is a web page", "save the raw text that it shows"
    ),
    _Damage(
        r"^(<{7} |={7}$|>{7} ).*", "this line marks a merge conflict", "keep one side, without the marks"
    ),
    _Damage(r"^(> ?)+", "the lines start with the `>` of a quotation", "remove those", from_the_top=True),
    _Damage(
        r"^(\+|diff --git .*|--- a/.*|@@ .*)", "the text is a diff", "remove its marks", from_the_top=True
    ),
    _Damage(r"^ *\d+([:|]? |\t|$)", "the lines start with their numbers", "remove those", from_the_top=True),
    _Damage(
        f"[{_SPACES}]",
        "{character} stands for a space here",
        "replace each one in the file with a plain space",
        lambda found: " ",
    ),
    _Damage(f"[{_INVISIBLE}]", "an invisible {character} stands here", "remove each one in the file"),
    _Damage(
        f"[{''.join(_TYPOGRAPHIC)}]",
        "`{found}` is a typographic character, {character}",
        "write `{repaired}`",
        _TYPOGRAPHIC.__getitem__,
    ),
    _Damage(r"&(lt|gt|amp|quot|nbsp|#\d+|#x\w+);", "`{found}` is HTML", "write `{repaired}`", html.unescape),
)


def explained(error: SpecError, path: Path, text: str) -> SpecError:
    """The error, or else the damage to the text whose repair changes it."""
    found = list(_causes(error, path, text))
    return SpecError(*sorted(found, key=lambda each: each.line)) if found else error


def _causes(error: SpecError, path: Path, text: str) -> Iterator[Diagnostic]:
    before = _outcome(error)
    for damage in _DAMAGES:
        pattern = re.compile(damage.pattern, re.MULTILINE)
        if not (pattern.match(text.lstrip("\n")) if damage.from_the_top else pattern.search(text)):
            continue
        if _outcome(_refusal(path, pattern.sub(damage.repaired, text))) != before:
            yield _diagnostic(damage, _nearest(pattern, text, error.diagnostics[0].line), path)


def _refusal(path: Path, text: str) -> SpecError:
    try:
        read_spec(Document(path, text))
    except SpecError as error:
        return error
    return SpecError()


def _outcome(error: SpecError) -> list[tuple[int, str]]:
    return [(found.line, found.message) for found in error.diagnostics]


def _nearest(pattern: re.Pattern[str], text: str, line: int) -> re.Match[str]:
    """The first match on that line, else the last before it, else the first: a doc may have harmless ones."""
    lines = text.split("\n")
    start, end = (sum(len(each) + 1 for each in lines[:count]) for count in (max(line - 1, 0), line))
    found = list(pattern.finditer(text))
    on_it = [each for each in found if start <= each.start() < end]
    return (on_it or [each for each in found if each.start() < start][-1:] or found)[0]


def _diagnostic(damage: _Damage, found: re.Match[str], path: Path) -> Diagnostic:
    text, at = found.string, found.start()
    line, column = text.count("\n", 0, at), at - text.rfind("\n", 0, at) - 1
    first = found[0][:1] or " "
    character = f"{unicodedata.name(first, '').lower()} (U+{ord(first):04X})"
    cause = damage.cause.format(found=found[0], character=character)
    fix = damage.fix.format(repaired=damage.repair(found[0]).strip() or " ")
    return Diagnostic(
        path, line + 1, cause, text.split("\n")[line], column, len(found[0].split("\n")[0]), fix
    )
