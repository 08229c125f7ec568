"""Finds the values that one call computes, and those for which an input stands in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from opsmith.core.expressions import evaluate
from opsmith.core.model import Definition, Shortcut
from opsmith.core.problem import Problem


@dataclass(frozen=True)
class Work:
    needed: frozenset[str]
    borrowed: Mapping[str, str]  # a value that is read but not computed -> the input that it equals


def work_of(definition: Definition, problem: Problem) -> Work:
    signature = problem.signature
    facts = {name: problem.sizes.values[name] for name in signature.param_names}
    facts |= {name: name not in problem.views for name in signature.input_names}
    for name, shortcut in definition.shortcuts.items():
        if shortcut.zero:
            facts[name] = evaluate(shortcut.zero, facts)

    writers = definition.writers(problem.outputs, problem.summed)
    read, needed, borrowed = set(writers), set(), {}
    for value in reversed(definition.values.values()):
        if not read.isdisjoint(cycle := definition.cycles.get(value.name, ())):
            read.update(cycle)
        if value.name not in read:
            continue
        shortcut = definition.shortcuts.get(value.name, Shortcut())
        equal = [name for name, test in shortcut.copies.items() if not facts[name] and evaluate(test, facts)]
        if equal and value.name not in writers:
            borrowed[value.name] = equal[0]
            continue
        needed.add(value.name)
        read.update(
            set(value.reads) - {name for name, test in shortcut.unread.items() if evaluate(test, facts)}
        )
    return Work(frozenset(needed), borrowed)
