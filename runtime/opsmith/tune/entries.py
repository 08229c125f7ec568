"""Turns a plan into an entry of the tuning file, and an entry back into its plan."""

from __future__ import annotations

import functools
import json
import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from opsmith.backend.base import Device
from opsmith.core import cache, environment
from opsmith.core.environment import Stamp
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import Problem, View
from opsmith.execute.generated import Generated
from opsmith.plan import Choice, Plan, Policy

from . import store
from .store import Entry, Key

_ALIGNMENT = 64  # in elements; no plan looks further than this


def problem_text(op: Generated, problem: Problem) -> str:
    """What an entry is for. It leaves out what no plan depends on, such as the value of a float param."""
    signature, values = op.signature, problem.sizes.values
    words = [f"{name}={_view_text(problem.views[name])}" for name in (*problem.inputs, *problem.outputs)]
    for name in signature.param_names:
        if name not in op.loose_params:
            words.append(f"{name}={values[name]}".replace(" ", ""))
    return " ".join(words) + " in place" * problem.aliased


def entry_of(op: Generated, plan: Plan, seconds: float, default_seconds: float) -> Entry:
    stages = [{"stage": step.stage.name, "choice": _settings(step.choice)} for step in plan.steps]
    return {
        "operator": op.name,
        "device": plan.device.identity,
        "problem": problem_text(op, plan.problem),
        "source": _digest(plan, stages),
        "stages": stages,
        "microseconds": round(seconds * 1e6, 1),
        "default_microseconds": round(default_seconds * 1e6, 1),
    }


def tuned_plan(op: Generated, problem: Problem, device: Device, path: str) -> Plan | None:
    """The plan that a tuning file holds for a problem, if it still gives the programs that were timed."""
    stamp = environment.stamp(path)
    entries = _entries(path, stamp) if stamp else None
    entry = entries and entries.get((op.name, device.identity, problem_text(op, problem)))
    if not entry:
        return None
    try:
        choices = tuple((each["stage"], Choice(**each["choice"])) for each in entry["stages"])
        plan = op.plan(problem, device, Policy(choices=choices))
    except (TypeError, ValueError, LookupError, ArithmeticError):
        return None  # Another version wrote these choices, or a hand did.
    return plan if _digest(plan, entry["stages"]) == entry["source"] else None


@functools.lru_cache(8)
def _entries(path: str, stamp: Stamp) -> Mapping[Key, Entry]:
    """Reads each state of a file once, and so warns once."""
    try:
        return store.read(path)
    except ArgumentError as error:
        warnings.warn(f"{error} Calls use the default plans meanwhile.", RuntimeWarning, stacklevel=1)
        return {}


def _view_text(view: View) -> str:
    text = f"{view.dtype.name}[{','.join(map(str, view.shape))}]"
    dense = View.dense(view.shape, view.dtype).steps
    steps = [step if length > 1 else usual for length, step, usual in zip(view.shape, view.steps, dense)]
    if tuple(steps) != dense:
        text += f"*[{','.join(map(str, steps))}]"
    return f"{text}+{view.offset % _ALIGNMENT}" if view.offset % _ALIGNMENT else text


def _settings(choice: Choice) -> dict[str, Any]:
    values = ((field, getattr(choice, field.name)) for field in fields(choice))
    return {field.name: value for field, value in values if value != field.default}


def _digest(plan: Plan, stages: list[Any]) -> str:
    return cache.key(json.dumps(stages, sort_keys=True), *(step.source for step in plan.steps))[:32]
