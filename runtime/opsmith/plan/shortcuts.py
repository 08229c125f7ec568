"""Finds the values that one call computes, and those for which an input stands in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from opsmith.core.expressions import evaluate
from opsmith.core.model import Definition, Shortcut
from opsmith.core.problem import Problem


@dataclass(frozen=True)
class Work:
    needed: frozenset[str]
    borrowed: Mapping[str, str]  # a value that is read but not computed -> the input that it equals
    spread: frozenset[str] = frozenset()  # the outputs with `sum_to` that their product sums itself
    kept: frozenset[str] = frozenset()  # the values that are stored for a gradient, if they are needed


def summed_by_products(definition: Definition, problem: Problem) -> frozenset[str]:
    """The summed outputs that are a plain product, which nothing else reads."""
    products = {
        stage.values[0].name: product
        for stage in definition.stages
        if (product := stage.contraction) and product.spreads and stage.values[0].output in problem.summed
    }
    if not products or not all(problem.sizes.count(dim.name) for dim in problem.signature.dims):
        return frozenset()
    facts = {
        **problem.sizes.values,
        **{name: name in problem.views for name in problem.signature.input_names},
    }
    read = {name for stage in definition.stages if not stage.sums for name in stage.outside_reads}
    plain = (name for name in products.keys() - read if evaluate(products[name].plain_result, facts))
    return frozenset(definition.values[name].output or "" for name in plain)


def work_of(
    definition: Definition, problem: Problem, spread: frozenset[str] = frozenset(), *, keeps: bool = False
) -> Work:
    signature = problem.signature
    facts = {name: problem.sizes.values[name] for name in signature.param_names}
    facts |= {name: name not in problem.views for name in signature.input_names}
    products = definition.keepable if keeps else ()
    writers = definition.writers(problem.outputs, problem.summed - spread).union(products)
    return Work(*needed_for(writers, definition, facts), spread, frozenset(definition.kept + products))


def needed_for(
    writers: frozenset[str], definition: Definition, facts: dict[str, Any]
) -> tuple[frozenset[str], dict[str, str]]:
    """The values that these take, and those that are borrowed. `facts` says which inputs are left out."""
    for name, shortcut in definition.shortcuts.items():
        if shortcut.zero:
            facts[name] = evaluate(shortcut.zero, facts)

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
    return frozenset(needed), borrowed
