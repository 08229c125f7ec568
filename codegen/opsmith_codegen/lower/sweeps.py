"""Orders a stage's statements into sweeps, for the schedules that split rows over work-groups."""

from __future__ import annotations

from dataclasses import dataclass, field

from opsmith_codegen import ir

from .stages import Stage


@dataclass
class Sweep:
    reductions: list[ir.Statement] = field(default_factory=list)
    elements: list[ir.Statement] = field(default_factory=list)
    rows: list[ir.Statement] = field(default_factory=list)  # computed once the reductions are finished


def sweeps(stage: Stage) -> list[Sweep]:
    result = [Sweep()]
    ready: dict[str, int] = {}  # the first sweep that can read each value
    for statement in stage.statements:
        level = stage.levels[statement.name]
        first = max((ready.get(name, 0) for name in statement.reads), default=0)
        if level == "row":
            result[first - 1].rows.append(statement)
            ready[statement.name] = first
            continue
        if first == len(result):
            result.append(Sweep())
        if level == "reduction":
            result[first].reductions.append(statement)
            ready[statement.name] = first + 1
        else:
            result[-1].elements.append(statement)
    for sweep in result[-2::-1]:
        result[-1].elements[:0] = sweep.elements
        sweep.elements = []
    return result
