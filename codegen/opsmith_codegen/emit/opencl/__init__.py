"""Renders a stage as a file of its statements and one for each schedule, and describes it to the runtime."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from opsmith.core import model
from opsmith.core.functions import FUNCTIONS
from opsmith.core.model import Kernel
from opsmith.core.signature import Kind, Signature
from opsmith.plan.schedules import SCHEDULES
from opsmith_codegen import ir
from opsmith_codegen.lower import Stage, safety

from ..rendering import render
from . import ordered, patterns, products, recurrences, streams, syntax
from .pieces import Piece
from .symbols import Symbols


def render_stage(
    name: str,
    stage: Stage,
    signature: Signature,
    shared: Collection[str],
    optional: Mapping[str, Kind],
    banner: str,
    replaces: tuple[str, ...] = (),
) -> tuple[model.Stage, dict[str, str]]:
    """The stage's description and its files. `shared` holds the values that later stages read.

    `optional` holds those that a call may read without computing them.
    """
    symbols = Symbols(stage, signature, shared, optional)
    if stage.recurs:
        code = recurrences.stage_code(symbols)
    elif stage.stream:
        code = streams.stage_code(stage.stream, symbols)
    elif stage.product:
        code = products.stage_code(stage.product, symbols)
    else:
        code = ordered.stage_code(symbols) or patterns.plain(symbols)
    reads = ir.find(ir.Read, *(statement.value for statement in stage.statements))
    described = model.Stage(
        name,
        code.pattern,
        tuple(_describe_value(*pair, code.held) for pair in zip(stage.statements, code.values)),
        tuple(symbols.buffers),
        {},
        {symbols.indices[index]: index.dim for index in stage.rows},
        {symbols.indices[index]: index.dim for index in stage.cols},
        tuple(symbols.accesses),
        tuple(symbols.indexed),
        tuple(symbols.groups),
        tuple(symbols.scalars.values()),
        safety.checks(stage),
        code.contraction,
        replaces,
        inlines=stage.inlines,
        sums=stage.sums,
        serial=stage.serial,
        adds_only=stage.serial and not any(map(_is_costly, ir.walk(*(s.value for s in stage.statements)))),
        gathers=any(ir.find(ir.Read, *read.indices) for read in reads),
        magnitudes=tuple(symbols.magnitudes),
        sorting=code.sorting,
        update=code.update,
        recurrence=code.recurrence,
        stream=code.stream,
        sliced=stage.sliced,
    )
    context = {"stage": described, "banner": banner, "comment": syntax.comment, "copies": [], **code.context}
    context["functions"] = code.functions
    schedules = [schedule for schedule in SCHEDULES.values() if schedule.serves(described)]
    templates = dict.fromkeys(template for schedule in schedules for template in ("", *schedule.templates))
    files = {template: _File(template or "stage", described, context) for template in templates}
    kernels = {
        schedule.name: _in_order([files[template] for template in ("", *schedule.templates)])
        for schedule in schedules
    }
    texts = {described.file(template): file.text for template, file in files.items()}
    return replace(described, schedules=kernels), texts


class _File:
    """A rendered template, and the kernels that it declared on the way."""

    def __init__(self, template: str, stage: model.Stage, context: Mapping[str, Any]) -> None:
        self._stage = stage
        self.early: list[Kernel] = []
        self.late: list[Kernel] = []
        self.text = render(f"{template}.cl.j2", declare=self._declare, **context)

    def _declare(self, name: str, shape: str, pieces: Sequence[Piece] | None, late: bool) -> str:
        symbols = {piece.name for piece in pieces or ()}
        values = tuple(value.name for value in self._stage.values if not pieces or value.symbol in symbols)
        (self.late if late else self.early).append(Kernel(name, shape, values))
        return ""


def _in_order(files: Sequence[_File]) -> tuple[Kernel, ...]:
    """Kernels run in the order in which they are written, but for the late ones."""
    return (*(k for file in files for k in file.early), *(k for file in files for k in file.late))


def _is_costly(node: ir.Expr) -> bool:
    if isinstance(node, ir.Reduce):
        return node.op not in ("sum", "mean")
    if not isinstance(node, ir.Apply) or node.uniform:
        return False
    return node.op == "**" or (node.op in FUNCTIONS and FUNCTIONS[node.op].is_elementary)


def _describe_value(statement: ir.Statement, code: Piece, held: Collection[str]) -> model.Value:
    return model.Value(
        statement.name,
        code.name,
        statement.kind,
        code.level,
        statement.dims,
        tuple(name for name in statement.reads if name not in held),
        statement.output,
        code.state,
        statement.text,
        statement.line,
    )
