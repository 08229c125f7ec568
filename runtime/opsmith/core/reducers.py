"""The table of the reducers that a spec can use. A new reducer is one more record in `_TABLE`.

Formulas are in a spec's syntax. In them `x` is a term and `count` the number of terms, and a reducer that is
called on an expression of `x` runs over the same terms.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from .model import Kind


@dataclass(frozen=True)
class Fold:
    """How a kernel reduces terms of one kind."""

    empty: float  # the result of no terms
    fields: tuple[Kind, ...]  # of its state
    blocked: bool = False  # whether its error grows with the depth of its merges


@dataclass(frozen=True)
class Derivative:
    """What a term gets of the gradient `g` of the result `y`. `position` is the term's."""

    share: str
    where: str = ""  # the other terms get nothing
    values: Mapping[str, str] = field(default_factory=dict)  # that are computed once for each result


@dataclass(frozen=True)
class Reducer:
    name: str
    folds: Mapping[Kind, Fold]  # a term of another kind is converted to the first of these
    derivative: Derivative | None = None  # None if the result is never a float

    # A reference computes it in one of three ways, and its radius is that of the operations which that takes.
    ufunc: str = ""  # NumPy's, that combines two terms. Results can then be combined as terms are
    beats: str = ""  # the result is the position of the first term that no other beats by this comparison
    formula: str = ""  # of earlier reducers

    # What rewrites may rely on.
    picks: bool = False  # the result is one of the terms
    shifts: bool = False  # a number that is added to every term is added to the result
    scales: bool = False  # a positive factor of every term is one of the result


def _extreme(name: str, ufunc: str, sign: int) -> Reducer:
    """The first extreme gets all of the gradient."""
    worst = -(2**63) if sign > 0 else 2**63 - 1
    return Reducer(
        name,
        {"int": Fold(worst, ("int",)), "float": Fold(-sign * math.inf, ("float",))},
        Derivative("g", "position == at", {"at": f"arg{name}(x)"}),
        ufunc=ufunc,
        picks=True,
        shifts=True,
        scales=True,
    )


def _search(name: str, beats: str) -> Reducer:
    return Reducer(name, {"int": Fold(-1, ("int", "int")), "float": Fold(-1, ("float", "int"))}, beats=beats)


_TABLE = (
    Reducer(
        "sum",
        {"int": Fold(0, ("int",)), "float": Fold(0.0, ("float",), blocked=True)},
        Derivative("g"),
        ufunc="add",
        scales=True,
    ),
    Reducer(
        "mean",
        {"float": Fold(math.nan, ("float", "int"), blocked=True)},
        Derivative("g / count"),
        formula="sum(x) / count",
        shifts=True,
        scales=True,
    ),
    Reducer(
        "prod",
        {"int": Fold(1, ("int",)), "float": Fold(1.0, ("float",))},
        # The product of the other terms, also where some are zero.
        Derivative(
            "g * rest / (x if x != 0 else 1)",
            "zeros == int(x == 0)",
            {"zeros": "sum(int(x == 0))", "rest": "prod(x if x != 0 else 1)"},
        ),
        ufunc="multiply",
    ),
    _extreme("max", "maximum", 1),
    _extreme("min", "minimum", -1),
    _search("argmax", ">"),
    _search("argmin", "<"),
    Reducer("any", {"bool": Fold(False, ("int",))}, ufunc="maximum"),
    Reducer("all", {"bool": Fold(True, ("int",))}, ufunc="minimum"),
)
REDUCERS = {reducer.name: reducer for reducer in _TABLE}
