"""Finds the verified plan for a call, and remembers what it found."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .backend.base import Device
from .core import environment
from .core.environment import Watch
from .core.errors import GroupTooLarge
from .core.problem import Problem
from .execute import capturing, records
from .execute.call import Call
from .execute.generated import Generated
from .execute.lengths import Lengths
from .execute.memo import Memo, problem_key
from .execute.prepared import Circumstances, Prepared
from .execute.problems import Problems
from .execute.staging import device_of, direct_problem
from .plan import Plan, policy
from .tune import entries, store
from .verify.probe import is_settled, verified

# A plan whose params have changed more often than this is not rehearsed for each new value.
_REHEARSED_REVISIONS = 12


class Settings(NamedTuple):
    """What the environment and the tuning file said when they were last looked at."""

    variables: Hashable
    mode: environment.Mode
    tuning: environment.File
    watch: Watch
    tuned: frozenset[entries.Shapes]
    records: bool


class Dispatcher:
    def __init__(self, op: Generated, verify: Callable[[Generated, Plan], Plan] = verified) -> None:
        """A warm-up has its own `verify`, to learn which plans calls would get."""
        self._op, self._verify = op, verify
        self.varied: dict[str, int] = {}  # each name that was declared, with its unit
        self._package = str(op.folder.parent)
        self._problems = Problems(op)
        self._plans: Memo[tuple[Plan, bool]] = Memo()  # with fixed sizes, and whether each was probed
        self._fixed: Memo[bool] = Memo()  # the views of those
        self._lengths = Lengths(op)
        self._last_settings: Settings | None = None

    def vary(self, names: Sequence[str], unit: int) -> bool:
        """Declares sizes that vary. Returns whether that is news, and so outdates what was prepared."""
        news = self._lengths.declare(names, unit)
        if news:
            self.varied = self.varied | dict.fromkeys(names, unit)
            self._plans, self._fixed = Memo(), Memo()
        return news

    def tuning_file(self) -> str:
        return store.location(self._package)

    def problem(self, call: Call, key: Hashable) -> Problem:
        """`key` is that of `memo.call_key`."""
        return self._problems.of(call, key)

    def current_plan(self, problem: Problem, device: Device) -> Plan:
        """The plan that a call would get. It need not have been verified, and no call is counted."""
        return self._found(problem, device, self._settings(), probes=False, remember=False)[0]

    def plan(
        self, problem: Problem, device: Device, *, may_defer: bool = False, settings: Settings | None = None
    ) -> tuple[Plan, Watch]:
        """The plan to run, and a watch on the files that it rests on. By default it has passed its probe.

        With `may_defer`, sizes that keep changing report a read out of range at the next wait.
        """
        settings = settings or self._settings()
        if settings.records:
            records.note(self._op, problem, self.varied)
        with capturing.paused():
            plan, watch = self._fitted(problem, device, settings)
        if may_defer and (plan.recipe or plan.revisions > _REHEARSED_REVISIONS):
            plan = plan.unrehearsed()
        return plan, watch

    def _fitted(self, problem: Problem, device: Device, settings: Settings) -> tuple[Plan, Watch]:
        """A kernel's own limit on its work-groups shows once it is built. The call is then planned anew."""
        probes = settings.mode == "first"
        try:
            plan, watch = self._found(problem, device, settings, probes=probes, remember=True)
            # A probe builds the kernels anyway, and NVIDIA's have no such limit.
            if not (probes or device.nvidia_generation) and self._verify is verified:
                plan.compile()
        except GroupTooLarge as error:
            rules = policy.current.get()
            if rules.max_group and rules.max_group <= error.most:
                raise
            with policy.forced(replace(rules, max_group=error.most)):
                return self._fitted(problem, device, settings)
        return plan, watch

    def _settings(self) -> Settings:
        settings, variables = self._last_settings, environment.variables()
        if settings is None or settings.variables != variables or not settings.watch.unchanged():
            mode, path = environment.verify_mode(), self.tuning_file()
            tuning = path, environment.stamp(path)
            tuned = entries.tuned_shapes(self._op, *tuning)
            self._last_settings = settings = Settings(
                variables,
                mode,
                tuning,
                environment.watch((tuning,)),
                tuned,
                bool(os.environ.get(records.VARIABLE)),
            )
        return settings

    def _found(
        self, problem: Problem, device: Device, settings: Settings, *, probes: bool, remember: bool
    ) -> tuple[Plan, Watch]:
        """A forced plan, else a tuned one, else one that it had before, one for many lengths, or its own."""
        op, rules = self._op, policy.current.get()
        verify = self._verified if probes else None
        places = tuple([(view.shape, view.steps, view.offset) for view in problem.views.values()])
        tuned = settings.tuned and frozenset(shape for shape, _, _ in places) in settings.tuned
        # This is the way of each new length, so it looks at no file.
        unclaimed = rules is policy.DEFAULT and not (tuned or self._fixed.get(places))
        if unclaimed and (found := self._lengths.plan(problem, device, settings.tuning, verify, remember)):
            return found

        path = self.tuning_file()
        tuning = path, environment.stamp(path)
        key: Any = device, rules, tuning, problem_key(problem, op.loose_params)
        known, probed = self._plans.get(key) or (None, False)
        plan = known.with_params(problem) if known and not known.is_stale() else None
        probed &= plan is not None
        if plan is None and (rules is policy.DEFAULT or rules is policy.CAPTURED):
            plan = entries.tuned_plan(op, problem, device, *tuning)
            if not (plan or unclaimed or rules is policy.CAPTURED) and (
                found := self._lengths.plan(problem, device, tuning, verify, remember)
            ):
                return found
        plan = plan or op.plan(problem, device, rules)
        if probes and not probed:
            plan = self._verify(op, plan)
        if remember:
            self._plans.put(key, (plan, probed or probes))
            self._fixed.put(places, True)
        return plan, environment.watch((*plan.files, tuning))

    def _verified(self, plan: Plan) -> tuple[Plan, bool]:
        plan = self._verify(self._op, plan)
        return plan, is_settled(self._op, plan)

    def prepare(self, call: Call, given: Sequence[str], key: Hashable) -> Prepared | None:
        """All that comes before a call's launches, unless it needs copies or a check of its own data.

        `given` names its arrays, in the order in which the result will take them. No array is read.
        """
        when, device, settings = Circumstances(), device_of(call), self._settings()
        if device is None or settings.mode == "always":
            return None
        problem = direct_problem(self._op.definition, call, self.problem(call, key))
        if problem is None:
            return None
        for name in call.wanted:
            if name not in call.out:
                device.check_size(problem.views[name].nbytes)
        plan, watch = self.plan(problem, device, may_defer=True, settings=settings)
        return Prepared(plan, call, given, when, watch)
