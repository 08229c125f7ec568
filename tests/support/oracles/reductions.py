"""Reductions, scans and selections along an axis."""

import numpy as np
import torch

from oracles.records import SPECIAL, TIES, Call, Oracle, sprinkled, uniform


def reduction(function, output="y"):
    return lambda x, axis=-1, keepdim=False: {output: function(x, axis, keepdim)}


def extreme(function):
    return lambda x, axis=-1, keepdim=False: dict(zip(("values", "indices"), function(x, axis, keepdim)))


def vector_norm(x, *, axis=-1, keepdim=False, ord=2):
    return {"y": torch.linalg.vector_norm(x, ord, axis, keepdim)}


def cumsum(x, *, axis=-1):
    return {"y": x.cumsum(axis)}


def kthvalue(x, *, k, axis=-1, keepdim=False):
    """PyTorch's kthvalue gives any one of equal values, and its stable sort the one that the spec does."""
    indices = x.argsort(dim=axis, stable=True).narrow(axis, k - 1, 1)
    values = x.gather(axis, indices)
    torch.testing.assert_close(values, x.kthvalue(k, axis, True).values, rtol=0, atol=0, equal_nan=True)
    results = {"values": values, "indices": indices}
    return results if keepdim else {name: result.squeeze(axis) for name, result in results.items()}


def along(*shape, **params):
    return Call({"x": shape}, params)


TYPICAL = along(3, 13, 4, 5, axis=1)
SIZEABLE = along(7, 40, 33, 36, axis=1)
AXES = {
    "the first axis": along(6, 5, 3, axis=0),
    "the last axis": along(3, 5, 37),
    "a vector": along(131),
    "ties": TYPICAL.but(draws={"x": TIES}),
    "special values": along(40, 5).but(draws={"x": SPECIAL}),
    "no rows": along(0, 5),
}
KEPT = AXES | {"keepdim": TYPICAL.but(keepdim=True)}
SUMS = KEPT | {"no terms": along(3, 0)}
NEAR_ONE = {"x": uniform(0.8, 1.2)}


def row(function, calls, outputs=("y",), **changes):
    return Oracle(function, TYPICAL.but(**changes), SIZEABLE.but(**changes), ("x", *outputs), calls)


ORACLES = {
    "sum": row(reduction(torch.sum), SUMS),
    "prod": row(
        reduction(torch.prod),
        SUMS
        | {
            "a vector": along(131).but(draws=NEAR_ONE),
            "special values": along(40, 5).but(draws={"x": sprinkled(np.nan, np.inf, -np.inf)}),
            "zero times infinity": Call({}).holding(x=[0.0, np.inf, 2.0]),
            "zeros": along(40, 5).but(draws={"x": sprinkled(0.0)}),
        },
        draws=NEAR_ONE,
    ),
    "mean": row(reduction(torch.mean), SUMS),
    "max": row(extreme(torch.max), KEPT, ("values", "indices")),
    "min": row(extreme(torch.min), KEPT, ("values", "indices")),
    "argmax": row(reduction(torch.argmax, "indices"), KEPT, ("indices",)),
    "argmin": row(reduction(torch.argmin, "indices"), KEPT, ("indices",)),
    "vector_norm": row(
        vector_norm,
        {
            **SUMS,
            **{f"order {order}": TYPICAL.but(ord=order) for order in (1, 3, 0.5, -1, np.inf, -np.inf)},
            **{
                f"order {order}, special values": AXES["special values"].but(ord=order)
                for order in (0, 1, 3, -2, np.inf, -np.inf)
            },
            "rows of zeros": Call({}).holding(x=[[0.0, 0.0], [0.0, 3.0]]),
        },
    ),
    "cumsum": row(cumsum, AXES | {"no terms": along(3, 0)}),
    "kthvalue": row(
        kthvalue,
        {
            **{title: call.but(k=4) for title, call in KEPT.items()},
            "the smallest": TYPICAL.but(k=1),
            "the largest, which may be NaN": AXES["special values"].but(k=5),
        },
        ("values", "indices"),
        k=6,
    ),
}
