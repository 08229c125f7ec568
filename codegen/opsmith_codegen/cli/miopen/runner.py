"""Runs the directions of many driver lines, and sums up."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Any

from opsmith.backend.devices import current_device
from opsmith.core.errors import ArgumentError, DeviceError
from opsmith_codegen.cli.arguments import parse
from opsmith_codegen.cli.calls import verify_and_time
from opsmith_codegen.cli.packages import find_operator, find_package, shipped_package
from opsmith_codegen.cli.terminal import count, say

from .commands import directions
from .direction import Direction
from .text import commands_in_log, commands_in_text


def run_lines(
    package: Path | None, text: str | None, log: Path | None, seed: int, *, quiet: bool
) -> dict[str, Any]:
    """Goes on past a line that is refused or fails, and counts it."""
    distinct, refused = _read_lines(text, log)
    folder = find_package(package or shipped_package())
    if distinct:
        current_device()  # Without one, no line can run.
    lines = []
    for asked, (number, command) in distinct.items():
        say(f"line {number}: {command}" if log or len(distinct) > 1 else command, err=quiet)
        try:
            results = [_run_direction(folder, direction, seed, quiet=quiet) for direction in asked]
        except (ArgumentError, DeviceError, MemoryError) as error:
            refused.setdefault(str(error) or "the host has too little memory", []).append(number)
        else:
            ok = all(result["ok"] for result in results)
            lines.append({"ok": ok, "line": number, "command": command, "directions": results})

    for message, numbers in refused.items():
        where = f"{log}:{numbers[0]}" if log else "--miopen"
        say(
            f"{where}: {message}" + f" (and {count(len(numbers) - 1, 'more line')})" * (len(numbers) > 1),
            err=True,
        )
    failed = [line["line"] for line in lines if not line["ok"]]
    ok = not failed and not refused
    if not quiet and (log or lines):
        summary = f"{count(len(lines) - len(failed), 'distinct line')} verified"
        summary += f", {len(failed)} failed (line {', '.join(map(str, failed))})" * bool(failed)
        summary += f", {sum(map(len, refused.values()))} could not be run" * bool(refused)
        say(summary, colour="green" if ok else "red")
    errors = [{"error": message, "lines": numbers} for message, numbers in refused.items()]
    return {"ok": ok, "lines": lines, "failed": failed, "refused": errors}


def _read_lines(
    text: str | None, log: Path | None
) -> tuple[dict[tuple[Direction, ...], tuple[int, str]], dict[str, list[int]]]:
    """The first line that asks for each problem, and the lines that each error stands for."""
    if log is None:
        commands = commands_in_text(text or "")
    else:
        commands = list(commands_in_log(sys.stdin.buffer.read() if str(log) == "-" else log.read_bytes()))
    if not commands:
        raise ArgumentError(
            f"{log}: has no MIOpenDriver lines. MIOPEN_ENABLE_LOGGING_CMD=1 makes MIOpen log them."
        )
    first = {command: number for number, command in reversed(commands)}
    distinct: dict[tuple[Direction, ...], tuple[int, str]] = {}
    refused: dict[str, list[int]] = {}
    for command in sorted(first, key=first.__getitem__):
        try:
            distinct.setdefault(directions(command), (first[command], command))
        except ArgumentError as error:
            refused.setdefault(str(error), []).append(first[command])
    return distinct, refused


def _run_direction(package: Path, direction: Direction, seed: int, *, quiet: bool) -> dict[str, Any]:
    command = shlex.join(["codegen", "run", direction.operator, *direction.words])
    if not quiet:
        say(f"{direction.name}: {command}")
    op = find_operator(package, direction.operator)
    report = verify_and_time(op, parse(op.signature, direction.words, seed=seed), quiet=quiet)
    return {"direction": direction.name, "command": command} | report
