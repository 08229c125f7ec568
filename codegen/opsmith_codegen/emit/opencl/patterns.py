"""What the templates need for a stage of one pattern."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opsmith.core.model import Contraction, Pattern, Recurrence, Sorting, Stream, Update
from opsmith_codegen.lower.sweeps import deviation, sweeps

from .pieces import Piece, centred_piece, moments
from .symbols import Symbols


@dataclass(frozen=True)
class StageCode:
    pattern: Pattern
    values: Sequence[Piece]  # describes each statement to the runtime
    functions: Sequence[Piece]  # for the file of the statements
    context: dict[str, Any]
    contraction: Contraction | None = None
    sorting: Sorting | None = None
    update: Update | None = None
    recurrence: Recurrence | None = None
    stream: Stream | None = None
    held: tuple[str, ...] = ()  # the values that it reads from variables, and not from memory


def plain(symbols: Symbols) -> StageCode:
    """A stage of elements, or of rows and their reductions."""
    stage = symbols.stage
    pieces = {statement.name: centred_piece(statement, symbols) for statement in stage.statements}
    values = list(pieces.values())
    context: dict[str, Any] = {"pieces": values, "copies": [] if stage.serial else symbols.declare_copies()}
    if "cross" in stage.levels.values():
        return StageCode("crossing", values, values, context)
    if not stage.reduces:
        return StageCode("elements", values, values, context)

    # A sweep gets a variance from moments, beside its mean.
    samples = {s.name: moments(s, mean, symbols) for s in stage.statements if (mean := deviation(s, stage))}
    swept = pieces | samples
    context["sweeps"] = [
        {key: [swept[s.name] for s in getattr(sweep, key)] for key in ("reductions", "elements", "rows")}
        for sweep in sweeps(stage)
    ]
    functions = [each for name in pieces for each in (pieces[name], samples.get(name)) if each]
    return StageCode("rows", list(swept.values()), functions, context)
