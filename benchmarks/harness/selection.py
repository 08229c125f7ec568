"""Picks cases from the command line."""

from __future__ import annotations

import argparse
import functools
import pkgutil
import re
from dataclasses import dataclass

from races import SETS

from .cases import Case


@dataclass(frozen=True)
class Entry:
    """Names a case to another process, since peers cannot be pickled."""

    set: str
    source: str  # the function that gives the set's cases
    scale: float
    number: int

    @property
    def case(self) -> Case:
        return _cases(self.source, self.scale)[self.number]


@functools.cache
def _cases(source: str, scale: float) -> list[Case]:
    return list(pkgutil.resolve_name(source)(scale))


def entries(name: str, scale: float = 1) -> list[Entry]:
    return [Entry(name, SETS[name], scale, number) for number in range(len(_cases(SETS[name], scale)))]


def add_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    add = parser.add_argument
    add("sets", nargs="*", default=[default], metavar="SET", help=f"{', '.join(SETS)} (default: {default})")
    add("-k", action="append", default=[], type=re.compile, metavar="REGEX", help="names must match each")
    add("--part", choices=["all", "tuned", "held-out"], default="all")
    add("--shard", type=shard, default=(1, 1), metavar="I/N", help="every Nth case, from the Ith")
    add("--scale", type=float, default=1, help="multiplies each batch size")


def shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise ValueError(text)
    return index, count


def select(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Entry]:
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"no set is named {', '.join(sorted(unknown))}")
    matching = [
        entry
        for name in dict.fromkeys(options.sets)
        for entry in entries(name, options.scale)
        if all(pattern.search(entry.case.name) for pattern in options.k)
        and options.part in ("all", "held-out" if entry.case.held_out else "tuned")
    ]
    index, count = options.shard
    return matching[index - 1 :: count] or parser.error("no case matches")
