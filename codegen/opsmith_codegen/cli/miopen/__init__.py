"""Translates MIOpenDriver's command lines into calls of the shipped operators, and runs them."""

from .commands import directions
from .runner import run_lines
from .text import commands_in_log, commands_in_text

__all__ = ["commands_in_log", "commands_in_text", "directions", "run_lines"]
