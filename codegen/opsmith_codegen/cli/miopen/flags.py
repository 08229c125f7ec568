"""Reads a command's flags by its table. Every error names the flag."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from opsmith.core.errors import ArgumentError
from opsmith_codegen.spec.diagnostics import suggest

from .direction import Ints

Entries = Mapping[str, tuple[str, float | str]]  # each flag's letter and default, by its long name

_TIMING = {"iter": "i", "time": "t", "verify": "V", "wall": "w"}
_INTEGER = re.compile("[0-9]{1,10}")
_LIMIT = 2**31  # The driver reads each integer as an int.


@dataclass(frozen=True)
class Table:
    """The flags of one command."""

    command: str
    problem: Entries
    # These can be honoured only at their defaults.
    fixed: Entries = field(default_factory=dict)
    # These say how the driver times, checks and picks its own kernels, and leave the problem as it is.
    no_effect: Mapping[str, str] = field(default_factory=dict)
    # What other versions of the driver call a flag.
    aliases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def letters(self) -> dict[str, str]:
        entries = {**self.problem, **self.fixed}
        return {name: letter for name, (letter, _) in entries.items()} | _TIMING | dict(self.no_effect)

    @cached_property
    def spellings(self) -> dict[str, str]:
        short = {f"-{letter}": name for name, letter in self.letters.items() if letter}
        return short | {f"--{name}": name for name in self.letters} | dict(self.aliases)


def per_axis(stem: str, letters: str, default: int) -> Entries:
    """Flags for depth, height and width, such as `pad_d`, `pad_h` and `pad_w`."""
    return {f"{stem}_{axis}": (letter, default) for axis, letter in zip("dhw", letters)}


# The size of the input, as most commands give it.
NCHW: Entries = {"batchsize": ("n", 100), "in_channels": ("c", 3), "in_h": ("H", 32), "in_w": ("W", 32)}


class Flags:
    """The flags of one line. The last of a repeated flag counts, as in the driver."""

    def __init__(self, table: Table, words: Sequence[str]) -> None:
        self.table = table
        self.given: dict[str, str] = {}
        rest = iter(words)
        for word in rest:
            flag, equals, value = word.partition("=")
            name = self._name(flag)
            value = value if equals else next(rest, "")
            if not value or value in table.spellings:
                raise ArgumentError(f"{self.label(name)}: expected a value, got none")
            self.given[name] = value
        for name, (_, default) in table.fixed.items():
            if name in self.given and default not in (self.given[name], _number(self.given[name])):
                raise self.refusal(name, f"only {default} can be run" if default != "" else "leave it out")

    def _name(self, flag: str) -> str:
        spellings = self.table.spellings
        if not flag.startswith("-"):
            raise ArgumentError(f"expected a flag, got {flag!r}")
        if flag not in spellings:
            advice = suggest(flag, spellings, "leave it out") if flag.startswith("--") else "leave it out"
            raise ArgumentError(
                f"cannot honour {flag}, which is not a known flag of {self.table.command}; {advice}"
            )
        return spellings[flag]

    def label(self, *names: str) -> str:
        letters = self.table.letters
        return ", ".join(f"-{letters[name]} (--{name})" if letters[name] else f"--{name}" for name in names)

    def refusal(self, name: str, reason: str) -> ArgumentError:
        default = "" if name in self.given else ", its default"
        return ArgumentError(f"cannot honour {self.label(name)} {self.text(name)}{default}: {reason}")

    def warn(self, name: str, remark: str) -> None:
        warnings.warn(f"{self.table.command} {self.label(name)} {remark}", stacklevel=1)

    def warn_of_depths(self, names: Sequence[str], needed: str) -> None:
        """For a problem in two dimensions. Tools that write every flag give these as 0 or 1."""
        for name in names:
            if name in self.given and self.integer(name, 0) not in (0, 1, self.table.problem[name][1]):
                self.warn(name, f"counts only with {needed}")

    def text(self, name: str) -> str:
        return self.given[name] if name in self.given else str(self.table.problem[name][1])

    def choice(self, name: str, *options: str) -> str:
        if self.text(name) not in options:
            raise self.refusal(name, f"expected {', '.join(options)}")
        return self.text(name)

    def switch(self, name: str) -> bool:
        return self.choice(name, "0", "1") == "1"

    def integer(self, name: str, least: int = 1) -> int:
        text = self.text(name)
        if not _INTEGER.fullmatch(text) or int(text) < least:
            raise ArgumentError(f"{self.label(name)}: expected an integer of at least {least}, got {text!r}")
        if int(text) >= _LIMIT:
            raise ArgumentError(f"{self.label(name)}: expected an integer below 2^31, got {text!r}")
        return int(text)

    def integers(self, *names: str, least: int = 1) -> Ints:
        return tuple(self.integer(name, least) for name in names)

    def along(self, stem: str, axes: str, least: int = 1) -> Ints:
        return self.integers(*(f"{stem}_{axis}" for axis in axes), least=least)

    def real(self, name: str, least: float = -math.inf) -> float:
        value = _number(self.text(name))
        if not math.isfinite(value) or value < least:
            bound = f" of at least {least}" * math.isfinite(least)
            raise ArgumentError(f"{self.label(name)}: expected a number{bound}, got {self.text(name)!r}")
        return value

    def passes(self) -> tuple[bool, bool]:
        """Whether `-F` asks for the forward pass, and for the backward one."""
        mask = int(self.choice("forw", *"0123")) or 3
        return bool(mask & 1), bool(mask & 2)

    def layout(self, name: str, rank: int) -> str:
        """Our name for the layout that a flag such as `--layout NHWC` gives."""
        layouts = layout_names(rank)
        text = self.text(name).upper()
        if text and text not in layouts:
            raise self.refusal(name, f"expected {' or '.join(layouts)} for {rank} axes")
        return layouts.get(text, "packed")


def layout_names(rank: int) -> dict[str, str]:
    """Our layouts by the driver's names."""
    if rank <= 2:
        return {"NW": "packed"}
    spatial = "DHW"[2 - rank :]
    return {f"NC{spatial}": "packed", f"N{spatial}C": "channels_last"}


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
