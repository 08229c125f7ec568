"""Conditions on names that have few values, as alternatives that each restrict some of the names."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

Option = bool | str
MAX_ALTERNATIVES = 16  # Further ones are dropped, so a condition may fail where it could have held.


@dataclass(frozen=True)
class Variable:
    name: str
    options: tuple[Option, ...] = (False, True)


Alternative = dict[Variable, frozenset[Option]]  # the options that each variable may have


@dataclass(frozen=True)
class Condition:
    alternatives: tuple[Alternative, ...] = ()

    def __bool__(self) -> bool:
        """Whether it can hold."""
        return bool(self.alternatives)

    def __or__(self, other: Condition) -> Condition:
        return either([*self.alternatives, *other.alternatives])

    def __and__(self, other: Condition) -> Condition:
        pairs = itertools.product(self.alternatives, other.alternatives)
        return either({v: _allowed(a, v) & _allowed(b, v) for v in {**a, **b}} for a, b in pairs)

    def __str__(self) -> str:
        """In the spec's own syntax."""
        each = (" and ".join(itertools.starmap(_test, one.items())) or "True" for one in self.alternatives)
        return " or ".join(each) or "False"


NEVER, ALWAYS = Condition(), Condition(({},))


def flag(name: str) -> Condition:
    return Condition(({Variable(name): frozenset([True])},))


def all_of(conditions: Iterable[Condition]) -> Condition:
    return reduce(Condition.__and__, conditions, ALWAYS)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return reduce(Condition.__or__, conditions, NEVER)


def either(alternatives: Iterable[Alternative]) -> Condition:
    """Joins the alternatives that differ in one variable, and drops those that another includes."""
    kept: list[Alternative] = []
    waiting = [one for one in alternatives if all(one.values())]
    while waiting:
        new = {v: allowed for v, allowed in waiting.pop(0).items() if len(allowed) < len(v.options)}
        if any(_includes(old, new) for old in kept):
            continue
        kept = [old for old in kept if not _includes(new, old)]
        for old in kept:
            differing = [v for v in {**old, **new} if _allowed(old, v) != _allowed(new, v)]
            if len(differing) == 1:
                waiting.append(
                    {**old, differing[0]: _allowed(old, differing[0]) | _allowed(new, differing[0])}
                )
        kept.append(new)
    return Condition(tuple(sorted(kept, key=len)[:MAX_ALTERNATIVES]))


def _allowed(alternative: Alternative, variable: Variable) -> frozenset[Option]:
    return alternative.get(variable, frozenset(variable.options))


def _includes(wide: Alternative, narrow: Alternative) -> bool:
    return all(_allowed(narrow, variable) <= allowed for variable, allowed in wide.items())


def _test(variable: Variable, allowed: frozenset[Option]) -> str:
    if allowed <= {False, True}:
        return variable.name if True in allowed else f"not {variable.name}"
    if len(allowed) == 1:
        return f"{variable.name} == {next(iter(allowed))!r}"
    return " and ".join(
        f"{variable.name} != {option!r}" for option in variable.options if option not in allowed
    )
