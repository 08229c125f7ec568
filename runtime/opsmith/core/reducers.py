"""The table of the reducers that a spec can use. A new reducer is one more record in `_TABLE`.

Formulas are in a spec's syntax. In them `x` is a term and `count` the number of terms, and a reducer that is
called on an expression of `x` runs over the same terms.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from .signature import Kind


@dataclass(frozen=True)
class Fold:
    """How a kernel reduces terms of one kind. The texts are OpenCL C, and may use what `reducers.h` has."""

    empty: float  # the result of no terms
    start: str = ""  # the state of no terms
    merge: str = ""  # the state of the terms of states `a` and `b`
    step: str = "term"  # the state of one `term`
    finish: str = "state"  # the result of a `state`
    state: str = ""  # its type, if that is not a term's
    fields: tuple[Kind, ...] = ()  # what that type holds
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

    def symbol(self, kind: Kind) -> str:
        """The stem of its names in OpenCL C, for terms of this kind."""
        return f"{self.name}_{kind[0]}"

    def fields(self, kind: Kind) -> tuple[Kind, ...]:
        """What its state holds. A bool is kept as an int."""
        return self.folds[kind].fields or ("float" if kind == "float" else "int",)


def _extreme(name: str, ufunc: str, ints: Fold, floats: Fold) -> Reducer:
    """The first extreme gets all of the gradient."""
    derivative = Derivative("g", "position == at", {"at": f"arg{name}(x)"})
    folds: dict[Kind, Fold] = {"int": ints, "float": floats}
    return Reducer(name, folds, derivative, ufunc=ufunc, picks=True, shifts=True, scales=True)


def _search(name: str, beats: str) -> Reducer:
    """Its steps are those of `POSITION_REDUCER`."""
    ints = Fold(-1, state="pair_i", fields=("int", "int"))
    floats = Fold(-1, state="pair_f", fields=("float", "int"))
    return Reducer(name, {"int": ints, "float": floats}, beats=beats)


_TABLE = (
    Reducer(
        "sum",
        {"int": Fold(0, "0", "a + b"), "float": Fold(0.0, "0", "a + b", blocked=True)},
        Derivative("g"),
        ufunc="add",
        scales=True,
    ),
    Reducer(
        "mean",
        {
            "float": Fold(
                math.nan,
                start="(mean_f_t){0, 0}",
                merge="(mean_f_t){a.integer + b.integer, a.value + b.value}",
                step="(mean_f_t){1, term}",
                finish="state.value / state.integer",
                state="pair_f",
                fields=("float", "int"),
                blocked=True,
            )
        },
        Derivative("g / count"),
        formula="sum(x) / count",
        shifts=True,
        scales=True,
    ),
    Reducer(
        "prod",
        {"int": Fold(1, "1", "a * b"), "float": Fold(1.0, "1", "a * b")},
        # The product of the other terms, also where some are zero.
        Derivative(
            "g * rest / (x if x != 0 else 1)",
            "zeros == int(x == 0)",
            {"zeros": "sum(int(x == 0))", "rest": "prod(x if x != 0 else 1)"},
        ),
        ufunc="multiply",
    ),
    _extreme(
        "max",
        "maximum",
        Fold(-(2**63), "LONG_MIN", "max_i(a, b)"),
        Fold(-math.inf, "-INFINITY", "larger(a, b)"),
    ),
    _extreme(
        "min",
        "minimum",
        Fold(2**63 - 1, "LONG_MAX", "min_i(a, b)"),
        Fold(math.inf, "INFINITY", "smaller(a, b)"),
    ),
    _search("argmax", ">"),
    _search("argmin", "<"),
    Reducer("any", {"bool": Fold(False, "0", "a | b")}, ufunc="maximum"),
    Reducer("all", {"bool": Fold(True, "1", "a & b")}, ufunc="minimum"),
)
REDUCERS = {reducer.name: reducer for reducer in _TABLE}

# Gives the position of the term of each rank. Its statement has its own stage, and so it needs no fold.
RANKING = Reducer("argsort", {})

# The type checker writes these out, over floats. Each name's formula may use those before it, and the last is
# the result.
COMPOSITES: Mapping[str, Mapping[str, str]] = {
    "var": {"centre": "mean(x)", "y": "mean((x - centre) ** 2)"},
    "logsumexp": {
        "top": "max(x)",
        "shift": "0 if isinf(top) else top",
        "y": "shift + log(sum(exp(x - shift)))",
    },
}
