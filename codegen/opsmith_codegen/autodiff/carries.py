"""Cuts each recurrence open, so that one step is differentiated as any statements are.

A step takes the earlier states as if they were inputs, and the later steps' gradient as an output's.
Two shifts then close the loop and its reverse.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from opsmith_codegen import ir
from opsmith_codegen.ir.positions import extent
from opsmith_codegen.ir.recurrences import clock, lag, needed

from .algebra import ZERO, compare
from .program import Program

_ZEROS = {"float": ZERO, "int": ir.const(0), "bool": ir.const(False)}


@dataclass(frozen=True)
class Carry:
    state: str
    earlier: ir.Statement  # the state, some steps back
    gradient: str  # that of `earlier`
    later: ir.Statement  # that gradient, as many steps on


def cut_open(statements: Sequence[ir.Statement], program: Program) -> tuple[list[ir.Statement], list[Carry]]:
    carries: dict[tuple[str, int, ir.Const | None], Carry] = {}
    members = {statement.name: statement for statement in statements if statement.step}

    def opened(reader: ir.Statement, node: ir.Expr) -> ir.Expr:
        source = members.get(node.tensor) if isinstance(node, ir.Read) else None
        if not (isinstance(node, ir.Read) and source and source.step and reader.step):
            return node
        if source.step.loop != reader.step.loop or not (steps := lag(node, reader, source)):
            return node
        key = node.tensor, steps, node.outside
        if key not in carries:
            carries[key] = _carry(source, steps, node.outside, program)
        return _at_this_step(node, source, clock(reader), carries[key].earlier.name)

    result = [
        replace(each, value=ir.rewrite(each.value, partial(opened, each)), step=None) if each.step else each
        for each in statements
    ]
    return result, list(carries.values())


def shifts_for(carries: Sequence[Carry], program: Program, results: Iterable[str]) -> list[ir.Statement]:
    """Those that these results need."""
    shifts = [shift for carry in carries for shift in (carry.earlier, carry.later)]
    wanted = needed([*shifts, *program.statements.values()], results)
    return [shift for shift in shifts if shift.name in wanted]


def _at_this_step(read: ir.Read, source: ir.Statement, index: ir.Index, tensor: str) -> ir.Read:
    assert source.step
    indices, inside = list(read.indices), list(read.inside)
    indices[source.step.slot], inside[source.step.slot] = index, True
    return replace(
        read,
        tensor=tensor,
        indices=tuple(indices),
        inside=tuple(inside),
        outside=None if all(inside) else read.outside,
    )


def _carry(source: ir.Statement, steps: int, outside: ir.Const | None, program: Program) -> Carry:
    assert source.step
    before, gradient, after = map(
        program.fresh, (f"{source.name}_before", f"d{source.name}_before", f"d{source.name}_later")
    )
    earlier = _shifted(source, before, steps, outside or _ZEROS[source.kind])
    backwards = replace(source, name=gradient, step=replace(source.step, reverse=not source.step.reverse))
    return Carry(source.name, earlier, gradient, _shifted(backwards, after, steps, ZERO))


def _shifted(source: ir.Statement, name: str, steps: int, otherwise: ir.Expr) -> ir.Statement:
    assert source.step
    index, by = clock(source), ir.const(steps)
    at = ir.apply("+" if source.step.reverse else "-", index, by)
    exists = compare("<", at, extent(index)) if source.step.reverse else compare(">=", index, by)
    value = ir.apply("if", exists, ir.substitute(source.read(), {index: at}), otherwise)
    return ir.Statement(name, source.indices, value, "", step=source.step)
