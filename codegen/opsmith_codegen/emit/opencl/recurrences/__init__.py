"""What the templates of a recurrence need: the code of its statements for one step."""

from __future__ import annotations

from typing import Any

from opsmith_codegen.ir.positions import extent
from opsmith_codegen.ir.recurrences import clock, lagged_reads
from opsmith_codegen.lower.runs import Step

from ..patterns import StageCode
from ..symbols import Symbols
from .mixing import Mixing
from .queued import in_variables
from .values import variable

LONGEST_LAG = 8  # that variables bridge


def stage_code(symbols: Symbols) -> StageCode:
    loop, index = symbols.stage.statements, clock(symbols.stage.statements[0])
    now, step = variable(symbols, index.name), Step(loop, symbols.stage.indices, symbols.signature)
    context: dict[str, Any] = {
        "now": now,
        "count": symbols.scalar(extent(index)),
        "reverse": bool(loop[0].step and loop[0].step.reverse),
    }
    if not any(map(step.inner, loop)) and all(lag <= LONGEST_LAG for _, _, lag in lagged_reads(loop)):
        return in_variables(symbols, {index: now}, context)
    return Mixing(step, symbols, {index: now}).stage_code(context)
