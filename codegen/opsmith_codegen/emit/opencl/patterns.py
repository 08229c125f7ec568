"""What the templates need for a stage of one pattern."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opsmith.core.model import Contraction, Pattern, Sorting
from opsmith_codegen.lower.stages import moment_in
from opsmith_codegen.lower.sweeps import sweeps

from .pieces import Piece, from_moments, moments, piece
from .symbols import Symbols


@dataclass(frozen=True)
class StageCode:
    pattern: Pattern
    values: Sequence[Piece]  # describes each statement to the runtime
    functions: Sequence[Piece]  # for the file of the statements
    context: dict[str, Any]
    contraction: Contraction | None = None
    sorting: Sorting | None = None


def plain(symbols: Symbols) -> StageCode:
    """A stage of elements, or of rows and their reductions."""
    stage = symbols.stage
    means = {moment[1] for statement in stage.statements if (moment := moment_in(statement))}
    pieces = {}
    for statement in stage.statements:
        if moment := moment_in(statement):
            pieces[statement.name] = from_moments(statement, *moment, symbols)
        else:
            pieces[statement.name] = (moments if statement.name in means else piece)(statement, symbols)
    values = list(pieces.values())
    context: dict[str, Any] = {"pieces": values, "copies": [] if stage.serial else symbols.declare_copies()}
    if "cross" in stage.levels.values():
        return StageCode("crossing", values, values, context)
    if not stage.reduces:
        return StageCode("elements", values, values, context)

    context["sweeps"] = [
        {key: [pieces[s.name] for s in getattr(sweep, key)] for key in ("reductions", "elements", "rows")}
        for sweep in sweeps(stage)
    ]
    return StageCode("rows", values, values, context)
