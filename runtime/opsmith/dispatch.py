"""Finds the verified plan for a call, and remembers what it found."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from .backend.base import Device
from .core import environment
from .core.problem import Problem
from .execute.call import Call, describe
from .execute.generated import Generated
from .execute.memo import Memo, problem_key
from .execute.prepared import Circumstances, Prepared
from .execute.staging import device_of, direct_problem
from .plan import Plan, policy
from .tune import entries, store
from .verify.probe import verified


class Dispatcher:
    def __init__(self, op: Generated) -> None:
        self._op = op
        self._package = str(op.folder.parent)
        self._problems: Memo[Problem] = Memo()
        self._plans: Memo[Plan] = Memo()

    def tuning_file(self) -> str:
        return store.location(self._package)

    def problem(self, call: Call, key: Hashable) -> Problem:
        """`key` is that of `memo.call_key`."""
        return self._problems.get(key) or self._problems.put(key, describe(self._op.signature, call))

    def current_plan(self, problem: Problem, device: Device) -> Plan:
        """A forced plan, else a tuned one, else the default. It has not been verified."""
        rules, path = policy.current.get(), self.tuning_file()
        tuned = entries.tuned_plan(self._op, problem, device, path) if rules is policy.DEFAULT else None
        return tuned or self._op.plan(problem, device, rules)

    def plan(self, problem: Problem, device: Device) -> tuple[Plan, environment.Files]:
        """The plan to run, and the files that it rests on. By default it has passed its probe."""
        mode, path = environment.verify_mode(), self.tuning_file()
        tuning = path, environment.stamp(path)
        key: Any = device, policy.current.get(), mode, tuning, problem_key(problem, self._op.loose_params)
        known = self._plans.get(key)
        plan = known.with_params(problem) if known and not known.is_stale() else None
        if plan is None:
            plan = self.current_plan(problem, device)
            if mode == "first":
                plan = verified(self._op, plan)
        self._plans.put(key, plan)
        return plan, (*plan.files, tuning)

    def prepare(self, call: Call, given: Sequence[str], key: Hashable) -> Prepared | None:
        """All that comes before a call's launches, unless it needs copies or a check of its own data.

        `given` names its arrays, in the order in which the result will take them. No array is read.
        """
        when, device = Circumstances(), device_of(call)
        if device is None or environment.verify_mode() == "always":
            return None
        problem = direct_problem(self._op.definition, call, self.problem(call, key))
        if problem is None:
            return None
        for name in call.wanted:
            if name not in call.out:
                device.check_size(problem.views[name].nbytes)
        plan, files = self.plan(problem, device)
        return Prepared(plan, call, given, when, files)
