"""Gives `--json` its object for the errors that no command handles: those of usage, and our own faults."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import typer
from typer.core import TyperGroup

from .terminal import print_json

_AS_JSON = "opsmith.as_json"


class Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = itertools.takewhile("--".__ne__, args)
        ctx.meta[_AS_JSON] = any(word.partition("=")[0] == "--json" for word in options)
        with _reported(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _reported(ctx):
            return super().invoke(ctx)


@contextlib.contextmanager
def _reported(ctx: Any) -> Iterator[None]:
    """The error goes on, to standard error and the exit status."""
    try:
        yield
    except (typer.Exit, BrokenPipeError):
        raise
    except (Exception, KeyboardInterrupt) as error:
        if ctx.meta[_AS_JSON]:
            # Typer exports no class for all usage errors, but each has this method.
            describe = getattr(error, "format_message", error.__repr__)
            print_json({"ok": False, "error": describe()})
        raise
