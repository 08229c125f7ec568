"""Orders a stage's statements into sweeps, for the schedules that split rows over work-groups."""

from __future__ import annotations

from dataclasses import dataclass, field

from opsmith_codegen import ir

from .stages import Stage, rest_of


@dataclass
class Sweep:
    reductions: list[ir.Statement] = field(default_factory=list)
    elements: list[ir.Statement] = field(default_factory=list)
    rows: list[ir.Statement] = field(default_factory=list)  # computed once the reductions are finished


def deviation(statement: ir.Statement, stage: Stage) -> ir.Statement | None:
    """The mean, if the statement reduces `(e - mean(e)) ** 2`. Moments give that without waiting for it."""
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
        case ir.Apply(op="-", args=(ir.Apply(op="-", args=(term, ir.Read(tensor=name))), ir.Read() as rest)):
            members = {member.name: member for member in stage.statements}
            if rest.tensor in members and rest_of(members[rest.tensor]) == name:
                return members[name] if _unnamed(members[name].value.children[-1]) is term else None
    return None


def _unnamed(node: ir.Expr) -> ir.Expr:
    return ir.rewrite(node, ir.bare)


def sweeps(stage: Stage) -> list[Sweep]:
    result = [Sweep()]
    ready: dict[str, int] = {}  # the first sweep that can read each value
    for statement in stage.statements:
        level = stage.levels[statement.name]
        source = (level == "reduction" and deviation(statement, stage)) or statement
        first = max((ready.get(name, 0) for name in source.reads), default=0)
        if level == "element":  # It may overwrite the terms that a centre is taken from.
            first = max([first, *(ready[mean] for mean in stage.centred)])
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
