"""Expands a program's macros with pcpp, and spells its extensions so that a parser of plain C takes them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pcpp

# No name in a spec has a dollar sign, and pycparser takes one.
ALIGNED, ATTRIBUTE, ASM, COLON = "__aligned", "__attribute$", "__asm", "__colon"


@dataclass
class Expanded:
    """The text has no comments and no directives. The keys are numbers of its lines."""

    text: str = ""
    comments: dict[int, str] = field(default_factory=dict)
    macros: dict[int, str] = field(default_factory=dict)  # that lines begin with
    pragmas: list[str] = field(default_factory=list)  # those for the whole program
    numbers: dict[str, str] = field(default_factory=dict)  # the macros that are one


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.pragmas: list[str] = []
        self.define("__clang__ 1")

    def on_comment(self, tok: Any) -> bool:
        return True

    def on_directive_handle(self, directive: Any, toks: list[Any], *_: object) -> bool:
        toks[:] = self.tokenstrip([tok for tok in toks if tok.type not in self.t_COMMENT])
        return True

    def on_directive_unknown(self, directive: Any, toks: list[Any], *_: object) -> bool:
        text = f"#{directive.value} {''.join(tok.value for tok in toks)}"
        if text.startswith("#pragma OPENCL EXTENSION"):
            self.pragmas.append(text)
        elif directive.value != "line":
            raise NotImplementedError(text)
        return True

    def on_error(self, file: str, line: int, msg: str) -> None:
        raise NotImplementedError(msg)


def expand(source: str) -> Expanded:
    preprocessor = _Preprocessor()
    preprocessor.parse(source)
    found, line, starts = Expanded(pragmas=preprocessor.pragmas), 1, True
    words: list[str] = []
    for token in iter(preprocessor.token, None):
        word = token.value
        if token.type in preprocessor.t_COMMENT:
            if starts and word.startswith("//"):
                found.comments[line] = word
            word = " "
        elif starts and word.strip():
            starts = False
            if macros := getattr(token, "expanded_from", None):
                found.macros[line] = macros[-1]
        if "\n" in word:
            line, starts = line + word.count("\n"), True
        if words and word[:1] in ("+", "-", "&", "*") and words[-1] in ("+", "-", "&", "/"):
            words.append(" ")  # They came from two macros, and must not become one operator.
        words.append(word)
    found.text = "".join(_plain(iter(words)))
    bodies = {name: "".join(tok.value for tok in macro.value) for name, macro in preprocessor.macros.items()}
    found.numbers = {name: body.rstrip("ul") for name, body in bodies.items() if body.rstrip("ul").isdigit()}
    return found


def _plain(words: Iterator[str]) -> Iterator[str]:
    """An alignment becomes a last dimension of its declarator, other attributes words, and asm a call."""
    last, postponed = "", ""
    for word in words:
        if word == "__attribute__":
            inside = [each for each in _parenthesised(words)[1] if each.strip()][1:-1]
            if inside[0] != "aligned":
                word = " ".join(ATTRIBUTE + name for name, depth in _depths(inside) if _is_flag(name, depth))
            else:
                word = f"[{ALIGNED}{''.join(inside[1:])}]"
                if last == "}":
                    word, postponed = "", word
        elif word == "asm":
            before, inside = _parenthesised(words)
            parts: list[list[str]] = [[]]
            for each, depth in _depths(inside):
                parts.append([]) if (each, depth) == (":", 0) else parts[-1].append(each)
            listed = [item for part in parts for item in ("".join(part), COLON) if item.strip()]
            word = f"{ASM}({int('volatile' in before)}, {', '.join(listed)})"
        elif postponed and word.strip():
            word, postponed = word + postponed, ""
        last = word.strip() or last
        yield word


def _is_flag(word: str, depth: int) -> bool:
    """A kernel's work-group size is written again from its launch."""
    return not depth and word.isidentifier() and word != "reqd_work_group_size"


def _parenthesised(words: Iterator[str]) -> tuple[list[str], list[str]]:
    """Takes the words up to the next opening parenthesis, and those from there to its partner."""
    before, inside, depth = list(iter(words.__next__, "(")), [], 1
    while depth := depth + ((word := next(words)) == "(") - (word == ")"):
        inside.append(word)
    return before, inside


def _depths(words: list[str]) -> Iterator[tuple[str, int]]:
    depth = 0
    for word in words:
        depth += (word == "(") - (word == ")")
        yield word, depth
