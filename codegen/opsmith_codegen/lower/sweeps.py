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


def deviation(statement: ir.Statement, stage: Stage) -> ir.Expr | None:
    """`e`, if the statement reduces `(e - mean(e)) ** 2`. Moments give that without waiting for the mean."""
    reduction = statement.value
    if not isinstance(reduction, ir.Reduce) or reduction.op not in ("sum", "mean") or reduction.where:
        return None
    match _unnamed(reduction.term):
        case ir.Apply(op="**", args=(base, ir.Const(value=2))):
            pass
        case ir.Apply(op="*", args=(base, other)) if base is other:
            pass
        case _:
            return None
    match base:
        case ir.Apply(op="-", args=(term, ir.Read(tensor=name))):
            for member in stage.statements:
                mean = member.value
                is_mean = isinstance(mean, ir.Reduce) and mean.op == "mean" and not mean.where
                if member.name == name and is_mean and _unnamed(mean.children[-1]) is term:
                    return mean.children[-1]
    return None


def _unnamed(node: ir.Expr) -> ir.Expr:
    return ir.rewrite(node, ir.bare)


def sweeps(stage: Stage) -> list[Sweep]:
    result = [Sweep()]
    ready: dict[str, int] = {}  # the first sweep that can read each value
    for statement in stage.statements:
        level = stage.levels[statement.name]
        source = (level == "reduction" and deviation(statement, stage)) or statement.value
        first = max((ready.get(read.tensor, 0) for read in ir.find(ir.Read, source)), default=0)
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
