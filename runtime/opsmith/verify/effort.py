"""How much a suite does at each level."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from opsmith.core.errors import ArgumentError
from opsmith.plan import Plan


@dataclass(frozen=True)
class Effort:
    programs: int  # how many to build for an operator
    most_programs: int  # how many, while something that must be covered is not
    grows: bool  # whether that number grows with an operator's stages
    candidates: int  # cases that are planned for each schedule and target, to choose the anchors from
    shapes: int  # run on each anchor's programs
    anchor_cost: int = 1 << 15  # in elements
    shape_cost: int = 1 << 15
    work_items: int = 1 << 14  # of one kernel. A wide team on each of many short rows takes a CPU seconds.
    pairs: bool = False
    tests: int = 1  # over which the anchors of each schedule and target are spread
    differences: int = 24  # calls on which a backward operator is held to its forward one

    def affords(self, plan: Plan) -> bool:
        launches = (launch for step in plan.steps for launch in step.launches)
        return all(launch.groups * launch.group_size <= self.work_items for launch in launches)

    def with_loops(self) -> Effort:
        """For recurrences, whose reference takes as long for a step as another does for a call."""
        return replace(self, shapes=self.shapes // 6, differences=self.differences // 4)

    def simulated(self) -> Effort:
        """For a simulator, which is a thousand times slower."""
        return replace(
            self, shapes=max(self.shapes // 8, 1), anchor_cost=1 << 8, shape_cost=1 << 8, work_items=1 << 9
        )


LEVELS = {
    "quick": Effort(programs=4, most_programs=4, grows=False, candidates=24, shapes=48, differences=12),
    "default": Effort(programs=32, most_programs=52, grows=True, candidates=64, shapes=64),
    "deep": Effort(
        programs=64,
        most_programs=160,
        grows=True,
        candidates=160,
        shapes=128,
        shape_cost=1 << 17,
        work_items=1 << 16,
        pairs=True,
        tests=4,
        differences=120,
    ),
}


def level_and_seed(level: str | None, seed: int | None) -> tuple[str, int]:
    """What is not given comes from OPSMITH_SUITE and OPSMITH_SEED."""
    source, level = (
        ("level", level) if level else ("OPSMITH_SUITE", os.environ.get("OPSMITH_SUITE") or "default")
    )
    if level not in LEVELS:
        raise ArgumentError(f"{source}: expected one of {', '.join(LEVELS)}, got {level!r}")
    text = os.environ.get("OPSMITH_SEED") or "0"
    try:
        return level, int(text) if seed is None else seed
    except ValueError:
        raise ArgumentError(f"OPSMITH_SEED: expected an integer, got {text!r}") from None
