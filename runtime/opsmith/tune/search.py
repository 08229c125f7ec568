"""Which plan to try next. A search compiles and times nothing itself."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from opsmith.execute.generated import Generated
from opsmith.plan import Plan, Policy
from opsmith.plan.schedules import schedules_of

# A plan takes the lead from the one that it came from only by this factor. Less may be noise.
MARGIN = 1.02
# The neighbours of a plan that is this much slower than the best are not worth a try.
HOPELESS = 1.3
# The planner ranks a contraction's choices by estimates, and this many of them get a try.
RUNNERS_UP = 8


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    moves: int  # from a plan that the planner gave


@dataclass(frozen=True)
class _Branch:
    """The candidates that follow from one timed plan."""

    seconds: float
    moves: int
    untried: Iterator[Candidate]


class Search:
    """Tries the planner's other plans, and then always the neighbours of the best plan that has some left."""

    def __init__(self, op: Generated, default: Plan, seconds: float, known: Sequence[Plan] = ()) -> None:
        """`seconds` is the default's time. The `known` plans come first."""
        self._op = op
        self._default = default
        self._seen = {_identity(default)}
        self._timed: list[tuple[float, Plan]] = []
        self._branches = [_Branch(0, 0, self._starts(known))]
        self.record(Candidate(default, 0), seconds)

    def __iter__(self) -> Iterator[Candidate]:
        """Takes account of each time that is recorded meanwhile."""
        while self._branches:
            branch = min(self._branches, key=lambda branch: branch.seconds * MARGIN**branch.moves)
            hopeless = branch.seconds > HOPELESS * self.best_seconds
            candidate = None if hopeless else next(branch.untried, None)
            if candidate is None:
                self._branches.remove(branch)
            elif _identity(candidate.plan) not in self._seen:
                self._seen.add(_identity(candidate.plan))
                yield candidate

    @property
    def best_seconds(self) -> float:
        return self._timed[0][0]

    def record(self, candidate: Candidate, seconds: float) -> None:
        """Takes the time of a candidate that has passed the probe."""
        self._timed.append((seconds, candidate.plan))
        self._timed.sort(key=lambda timed: timed[0])
        self._branches.append(_Branch(seconds, candidate.moves, self._around(candidate)))

    def finalists(self, count: int) -> list[Plan]:
        """The fastest plans that beat the default."""
        plans = (plan for _, plan in self._timed[:count])
        return list(itertools.takewhile(lambda plan: plan is not self._default, plans))

    def _plan(self, policy: Policy) -> Plan:
        return self._op.plan(self._default.problem, self._default.device, policy)

    def _starts(self, known: Sequence[Plan]) -> Iterator[Candidate]:
        for plan in itertools.chain(known, map(self._plan, self._policies())):
            # The choices alone are stored, so they alone must give the plan.
            stored = self._plan(Policy(choices=plan.choices))
            if not (self._starves(stored) or stored.emulates):
                yield Candidate(stored, 0)

    def _policies(self) -> Iterator[Policy]:
        """Sizes compiled in, each schedule, the runners-up of estimates, and each fusion the other way."""
        definition = self._op.definition
        yield Policy(literal=True)
        for schedule in schedules_of(*definition.all_stages):
            yield Policy(schedule=schedule.name)
        if any(each.estimates for each in schedules_of(*(step.stage for step in self._default.steps))):
            yield from (Policy(literal=True, rank=rank) for rank in range(1, RUNNERS_UP))
        for fusion in definition.fusions:
            choices = dict(self._default.choices)
            first, second = fusion.replaces
            if fusion.name in choices:
                choices[second] = choices.pop(fusion.name)
            elif first in choices:
                choices[fusion.name] = choices[first]
            yield Policy(choices=tuple(choices.items()))

    def _starves(self, plan: Plan) -> bool:
        """Whether it would give a large call to a few work-items, and so spend the budget on one run."""
        default = self._default
        return any(
            not step.schedule.shares_rows
            and step.choice.literal
            and step.launches[0].groups < plan.device.compute_units
            and (step.stage.name, step.choice) not in default.choices
            for step in plan.steps
            if step.launches
        )

    def _around(self, centre: Candidate) -> Iterator[Candidate]:
        """One move in one stage. The stages take turns."""
        choices = dict(centre.plan.choices)
        by_stage = [
            [
                (step.stage.name, other)
                for other in dict.fromkeys(step.schedule.neighbours(step.choice))
                if other != step.choice
            ]
            for step in centre.plan.steps
        ]
        for name, other in filter(None, itertools.chain(*itertools.zip_longest(*by_stage))):
            wanted = tuple((choices | {name: other}).items())
            plan = self._plan(Policy(choices=wanted))
            if plan.choices == wanted:
                yield Candidate(plan, centre.moves + 1)


def _identity(plan: Plan) -> Hashable:
    """Equal for choices that come to the same work."""
    return tuple((step.source, step.launches, repr(step.arguments)) for step in plan.steps)
