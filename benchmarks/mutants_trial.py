"""Runs an operator's default suite on kernels that have one planted fault."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import opsmith
from mutants_rules import Mutant
from opsmith.core import cache
from opsmith.kernels import header
from opsmith.plan import Plan
from opsmith.verify.cases import Case, decode
from opsmith.verify.suite import Suite, replay_command
from opsmith_codegen.cli.packages import load_operator
from other_rules import refusals

HEADERS = Path(opsmith.__file__).with_name("kernels")
CPU_SECONDS_FOR_A_CASE = 15
SLOWDOWN_OF_A_HANG = 10  # against the same case without the fault

_CALL = re.compile(r"\b(\w+) ?\(")
_STORE = re.compile(r"\b(?:PUT|STORE)\((\w+)")
_OF_STORES = ("skipped store", "write past the end")
_HELPER = re.compile(r"static inline \S+ \w+ (\w+)\([^{]*\{")


class Task(NamedTuple):
    package: Path
    mutant: Mutant
    operator: str = ""  # whose suite runs, if not that of the mutant's operator
    rules: tuple[str, ...] = ()  # of other libraries, which judge the same cases
    patient: bool = False  # whether each case is first timed without the fault

    @property
    def text(self) -> str:
        """Of the mutant's file. A header's includes the C that the tables add to it."""
        file = self.mutant.file
        return (
            header(file) if file.endswith(".h") else (self.package / self.mutant.operator / file).read_text()
        )


@functools.lru_cache(8)
def suite_of(package: Path, operator: str) -> Suite:
    return Suite(load_operator(package, operator), "default", seed=0)


@functools.lru_cache(8)
def _anchors(package: Path, operator: str) -> list[tuple[Case, Plan]]:
    """They are kept on disk, since faults often end the process that found them."""
    suite = suite_of(package, operator)
    code = [*sorted(HEADERS.parent.rglob("*.py")), package / operator / "__init__.py"]
    key = cache.key(suite.device.identity, *(path.read_bytes() for path in code))
    if stored := cache.load("anchors", key):
        anchors = [decode(text, suite.op.signature) for text in json.loads(stored)]
    else:
        # The first anchor of each schedule has every tensor, and so meets most faults soonest.
        in_turns = itertools.chain(*itertools.zip_longest(*map(suite.anchors, suite.parts)))
        anchors = list(filter(None, in_turns))
        cache.store("anchors", key, json.dumps([anchor.encode() for anchor in anchors]).encode())
    return [(anchor, plan) for anchor in anchors if (plan := anchor.plan(suite.op, suite.device))]


@functools.lru_cache(1024)
def _preprocessed(source: str) -> str:
    """The code that a program is made of. Without a preprocessor, all of its text counts."""
    if not shutil.which("cpp"):
        return source
    result = subprocess.run(["cpp", "-P", "-undef"], input=source, capture_output=True, text=True)
    if result.returncode:
        return source
    code = result.stdout
    uses = Counter(_CALL.findall(code))
    for found in reversed(list(_HELPER.finditer(code))):
        if uses[found[1]] == 1:
            end = _end_of_block(code, found.end())
            uses.subtract(_CALL.findall(code, found.end(), end))
            code = code[: found.start()] + code[end:]
    return code


def _end_of_block(code: str, start: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(code)


def gets_into(task: Task, plan: Plan) -> bool:
    text, mutated = task.text, task.mutant.apply(task.text)
    reached = (step.source for step in plan.steps if text in step.source)
    return any(_preprocessed(each) != _preprocessed(each.replace(text, mutated)) for each in reached)


def _is_switched_off(task: Task, plan: Plan) -> bool:
    """Whether the fault is in a store that the plan does not make, so that its cases need not run."""
    store = _STORE.search(task.mutant.before)
    steps = (step for step in plan.steps if task.text in step.source)
    return bool(store and all(f"#define {store[1]}_MODE UNUSED\n" in step.source for step in steps))


def is_in_a_dead_store(task: Task) -> bool:
    """Whether it is in the store of a value that nothing reads from memory. No plan makes that store."""
    store = _STORE.search(task.mutant.before)
    if not store or task.mutant.rule not in _OF_STORES:
        return False
    definition = load_operator(task.package, task.mutant.operator).definition
    owners = [each for each in definition.all_stages if re.match(rf"{each.name}[._]", task.mutant.file)]
    if not owners:
        return False
    stage = max(owners, key=lambda each: len(each.name))
    buffer = next((access.buffer for access in stage.accesses if access.name == store[1]), None)
    others = (each for each in definition.route_of(stage.name).stages if each.name not in stage.replaces)
    read = {name for each in others for name in each.outside_reads}.union(
        definition.kept, definition.keepable
    )
    if not buffer or buffer.role != "scratch":
        return False
    if task.mutant.file.endswith("_sweep.cl"):  # Its kernels also pass values to one another.
        finishes = (each.values for each in stage.schedules["split"] if each.shape == "finish")
        beside = next((names for names in finishes if buffer.tensor in names), ())
        read.update(name for value in stage.values if value.name not in beside for name in value.reads)
    return buffer.tensor not in read


def _cases(task: Task) -> Iterator[tuple[Suite, Case, Plan] | None]:
    """The cases of the programs that the fault gets into, or None for a program in which it cannot show."""
    operator = task.operator or task.mutant.operator
    suite = suite_of(task.package, operator)
    for anchor, plan in _anchors(task.package, operator):
        if not gets_into(task, plan):
            continue
        if task.mutant.rule in _OF_STORES and _is_switched_off(task, plan):
            yield None
            continue
        cases = itertools.chain(suite.cases(anchor), suite.edge_cases(anchor))
        yield from ((suite, *case) for case in cases)


@contextlib.contextmanager
def planted(task: Task, plan: Plan, seconds: float = CPU_SECONDS_FOR_A_CASE) -> Iterator[Plan | None]:
    """A copy of the plan with the fault, if that builds. If it hangs, a signal ends the process."""
    text, mutated, build = task.text, task.mutant.apply(task.text), plan.device.program
    with mock.patch.object(plan.device, "program", lambda source: build(source.replace(text, mutated))):
        faulty = Plan(plan.problem, plan.device, plan.steps, plan.policy)
        if not _builds(faulty):
            yield None
            return
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            yield faulty
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def _builds(plan: Plan) -> bool:
    try:
        for step in plan.steps:
            plan.device.program(step.source)
    except opsmith.DeviceError:
        return False
    return True


def _time_limit(task: Task, suite: Suite, case: Case, plan: Plan) -> float:
    """A simulator is slow enough to pass for a hang, so it has none."""
    if plan.device.is_simulator:
        return 0
    start = time.process_time()
    if task.patient:
        case.run(suite.op, plan)
    return CPU_SECONDS_FOR_A_CASE + SLOWDOWN_OF_A_HANG * (time.process_time() - start)


def try_mutant(task: Task) -> dict[str, Any]:
    """Which rules catch the fault. Each stops at the first case that it fails only because of the fault."""
    device = suite_of(task.package, task.mutant.operator).device
    others = set(task.rules)
    caught: dict[str, str] = {}
    cases = 0
    for found in _cases(task):
        cases += 1
        if found is None:
            continue
        suite, case, plan = found
        with planted(task, plan, _time_limit(task, suite, case, plan)) as faulty:
            if faulty is None:
                return {"outcome": "does not build"}
            report = None if "opsmith" in caught else case.run(suite.op, faulty)
            refused = (refusals(suite.op, case, faulty) or set()) if others - caught.keys() else set()
        if report is not None and report.verdict == "fail":
            if case.run(suite.op, plan).verdict == "fail":
                print(f"Fails without a fault: {replay_command(suite.op, case)}", file=sys.stderr)
            else:
                caught["opsmith"] = (report.faults or [f"values, {case.data}"])[0].splitlines()[0]
        if refused := refused - caught.keys():
            caught |= dict.fromkeys(
                refused - (refusals(suite.op, case, plan) or set()), f"values, {case.data}"
            )
        if caught.keys() >= {"opsmith", *others}:
            break
    outcome = "ran" if cases else "not compiled"
    return {"outcome": outcome, "caught": caught, "device": device.name, "dead": is_in_a_dead_store(task)}
