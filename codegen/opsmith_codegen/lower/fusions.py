"""Alternatives to two stages that reduce the same elements in crossing directions, with fewer passes."""

from __future__ import annotations

from collections.abc import Iterator

from opsmith_codegen import ir

from .stages import Stage


def fusions(first: Stage, second: Stage) -> Iterator[Stage]:
    """Stages that can take over from `first` and `second`, best first. The runtime decides by the sizes."""
    crossing = set(first.rows) == set(second.cols) and set(first.cols) == set(second.rows)
    if second.sums or not (crossing and first.reduces and set(second.levels.values()) == {"reduction"}):
        return
    members = {statement.name: statement for statement in first.statements}
    for read in ir.find(ir.Read, *(statement.value for statement in second.statements)):
        if read.tensor in second.levels:
            return
        if read.tensor in members and (
            first.levels[read.tensor] == "element" or read.indices != members[read.tensor].indices
        ):
            return

    # Where rows stay in registers, each work-item also sums its own cols over the rows that it meets.
    one_pass = Stage(first.rows, first.cols, list(first.statements), dict(first.levels))
    for statement in second.statements:
        one_pass.add(statement, "cross")
    yield one_pass

    # Where they do not, the second stage's pass can at least produce the first one's elements.
    two_passes = Stage(second.rows, second.cols, list(second.statements), dict(second.levels))
    for statement in first.statements:
        if first.levels[statement.name] == "element":
            two_passes.add(statement, "element")
    if len(two_passes.statements) > len(second.statements):
        yield two_passes
