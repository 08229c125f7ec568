"""Turns a plan into an entry of the tuning file, and an entry back into its plan."""

from __future__ import annotations

import functools
import json
import re
import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from opsmith.backend.base import Device
from opsmith.core.environment import Stamp
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import Problem, View
from opsmith.execute.generated import Generated
from opsmith.plan import Choice, Plan, Policy

from . import store
from .store import Entry, Key

Shapes = frozenset[tuple[int, ...]]  # of a call's tensors
Choices = tuple[tuple[str, Choice], ...]  # by stage

# No choice has a larger number in it.
MOST_SETTING = 1 << 14

_SPEC = "spec "  # before the digest of a spec's statements
_SHAPE = re.compile(r"=\w+\[([0-9,]{0,999})\]")
_KINDS = {field.name: "str" if field.type == "Target" else field.type for field in fields(Choice)}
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
        "source": _SPEC + op.definition.digest,
        "stages": stages,
        "microseconds": round(seconds * 1e6, 1),
        "default_microseconds": round(default_seconds * 1e6, 1),
    }


def tuned_plan(op: Generated, problem: Problem, device: Device, path: str, stamp: Stamp) -> Plan | None:
    """The plan that a tuning file holds for a problem. An entry that cannot be used is reported once."""
    entry = stamp and _entry_for(op, problem, device, _entries(path, stamp))
    if not entry:
        return None
    try:
        return _plan_of(entry, op, problem, device)
    except _Unusable as cause:
        _report(f"{path}: the entry for {op.name} {entry['problem']} is not used: {cause}.")
        return None


def tuned_shapes(op: Generated, path: str, stamp: Stamp) -> frozenset[Shapes]:
    """The shapes in each entry for an operator. They rule most calls out at less cost than `tuned_plan`."""
    problems = (problem for name, _, problem in (_entries(path, stamp) if stamp else ()) if name == op.name)
    return frozenset(
        frozenset(tuple(map(int, filter(None, shape.split(",")))) for shape in _SHAPE.findall(problem))
        for problem in problems
    )


class _Unusable(Exception):
    pass


def _entry_for(op: Generated, problem: Problem, device: Device, entries: Mapping[Key, Entry]) -> Entry | None:
    """An entry that leaves a param out serves each value of it: no plan depended on it at the time."""
    words = problem_text(op, problem).split()
    params = {word for word in words if word.partition("=")[0] in op.signature.param_names}
    serving = (
        key
        for key in entries
        if key[:2] == (op.name, device.identity) and set(words) - params <= set(key[2].split()) <= set(words)
    )
    closest = max(serving, key=lambda key: len(key[2].split()), default=None)
    return entries[closest] if closest else None


def _plan_of(entry: Entry, op: Generated, problem: Problem, device: Device) -> Plan:
    # An entry without the mark names the programs that were timed. Any legal choice is right, so it serves.
    if entry["source"].startswith(_SPEC) and entry["source"] != _SPEC + op.definition.digest:
        raise _Unusable("the statements of the spec have changed")
    try:
        choices = tuple((each["stage"], _choice(each["choice"])) for each in entry["stages"])
    except (TypeError, KeyError, AttributeError):
        raise _Unusable('its "stages" are not choices that this opsmith knows') from None
    if any(choice.target != ("cpu" if device.is_cpu else "gpu") for _, choice in choices):
        raise _Unusable("its tiles are for another kind of device")
    plan = op.plan(problem, device, Policy(choices=choices))
    if len(plan.choices) != len(choices):
        plan = _renumbered(op, plan, choices)
    elif plan.choices != choices:
        raise _Unusable("its tiles are not legal for this call")
    if plan.emulates:
        raise _Unusable("it needs tensor cores, and those of the device do not work")
    return plan


def _renumbered(op: Generated, plan: Plan, stored: Choices) -> Plan:
    """An upgrade may merge a spec's stages, or add one. The others keep their choices, in their order."""
    names, choices = [name for name, _ in plan.choices], [choice for _, choice in stored]
    longer, shorter = (names, choices) if len(names) > len(choices) else (choices, names)
    paired: Choices = ()
    while names and choices:
        tried = (*paired, (names[0], choices[0]))
        moved = op.plan(plan.problem, plan.device, Policy(choices=tried))
        if set(tried) <= set(moved.choices):
            paired, plan = tried, moved
            del shorter[0]
        del longer[0]
    if shorter or not paired:
        raise _Unusable("the operator has other stages now, which its choices do not suit")
    return plan


def _choice(settings: Mapping[str, Any]) -> Choice:
    for name, value in settings.items():
        kind = _KINDS[name]
        if type(value).__name__ != kind or (kind == "int" and not _least(name) <= value <= MOST_SETTING):
            raise _Unusable(f'it has the impossible setting "{name}": {json.dumps(value)[:40]}')
    return Choice(**settings)


def _least(name: str) -> int:
    return 0 if name in ("stowed", "finishers") else 1


@functools.cache
def _report(message: str) -> None:
    warnings.warn(
        f"{message} Calls take the default plan until it is tuned again.", RuntimeWarning, stacklevel=1
    )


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
