"""Renders a stage as one OpenCL file for each legal schedule, and describes it to the runtime."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from opsmith.core import model
from opsmith.core.model import Kernel, Signature
from opsmith_codegen import ir
from opsmith_codegen.lower import Stage, safety
from opsmith_codegen.lower.sweeps import deviation, sweeps

from ..rendering import render
from . import ordered, products, syntax
from .pieces import Piece, moments, piece
from .symbols import Symbols


def render_stage(
    name: str,
    stage: Stage,
    signature: Signature,
    shared: Collection[str],
    optional: Mapping[str, model.Kind],
    banner: str,
    replaces: tuple[str, ...] = (),
) -> tuple[model.Stage, dict[str, str]]:
    """The stage's description and its files. `shared` holds the values that later stages read.

    `optional` holds those that a call may read without computing them.
    """
    symbols = Symbols(stage, signature, shared, optional)
    own = ordered.rendering(symbols)
    pieces = {s.name: own.piece if own else piece(s, symbols) for s in stage.statements}
    swept = dict(pieces)
    names = tuple(pieces)
    schedules: dict[str, tuple[Kernel, ...]] = {}
    context: dict[str, Any] = {"pieces": list(pieces.values()), "reduces": stage.reduces}
    contraction = None
    context["copies"] = [] if stage.serial else symbols.declare_copies()
    arrange = (Kernel("arrange", "arrange", names),) if context["copies"] else ()
    crosses = tuple(name for name in names if stage.levels[name] == "cross")

    if own:
        context |= own.context
        schedules[own.schedule] = own.kernels
    elif stage.product:
        context["product"] = products.code(stage.statements[0], stage.product, symbols)
        contraction = products.describe(stage.statements[0], stage.product, symbols)
        schedules |= products.schedules(stage.product, names, symbols)
    elif crosses:
        schedules["row"] = (*arrange, Kernel("rows", "main", names), Kernel("finish", "finish", crosses))
    elif stage.reduces:
        for statement in stage.statements:
            if term := deviation(statement, stage):
                swept[statement.name] = moments(statement, term, symbols)
        context["sweeps"], kernels = _sweeps(stage, swept)
        schedules["row"] = (*arrange, Kernel("rows", "main", names))
        schedules["split"] = schedules["column"] = arrange + kernels
    else:
        schedules["map"] = (*arrange, Kernel("map", "main", names))
    if not (replaces or own):
        schedules["general"] = (Kernel("general", "main", names),)

    described = model.Stage(
        name,
        tuple(_describe_value(statement, swept[statement.name]) for statement in stage.statements),
        tuple(symbols.buffers),
        schedules,
        {symbols.indices[index]: index.dim for index in stage.rows},
        {symbols.indices[index]: index.dim for index in stage.cols},
        tuple(symbols.accesses),
        tuple(symbols.indexed),
        tuple(symbols.groups),
        tuple(symbols.scalars.values()),
        safety.checks(stage),
        contraction,
        replaces,
        sums=stage.sums,
        serial=stage.serial,
        magnitudes=tuple(symbols.magnitudes),
        sorting=own.sorting if own else None,
    )
    context |= {"stage": described, "banner": banner, "comment": syntax.comment}
    files = {described.file(schedule): render(f"{schedule}.cl.j2", **context) for schedule in schedules}
    return described, files


def _describe_value(statement: ir.Statement, code: Piece) -> model.Value:
    return model.Value(
        statement.name,
        code.name,
        statement.kind,
        code.level,
        statement.dims,
        statement.reads,
        statement.output,
        code.state,
        statement.text,
        statement.line,
    )


def _sweeps(stage: Stage, pieces: dict[str, Piece]) -> tuple[list[dict[str, Any]], tuple[Kernel, ...]]:
    contexts, kernels = [], []
    for number, sweep in enumerate(sweeps(stage), 1):
        parts = {"reductions": sweep.reductions, "elements": sweep.elements, "rows": sweep.rows}
        contexts.append({key: [pieces[s.name] for s in statements] for key, statements in parts.items()})
        names = tuple(s.name for s in sweep.reductions + sweep.elements)
        kernels.append(Kernel(f"sweep{number}", "main" if sweep.reductions else "elements", names))
        if sweep.reductions:
            kernels.append(
                Kernel(f"finish{number}", "finish", tuple(s.name for s in sweep.reductions + sweep.rows))
            )
    return contexts, tuple(kernels)
