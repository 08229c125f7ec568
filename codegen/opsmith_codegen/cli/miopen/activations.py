"""`activ`, `prelu` and `softmax`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from .descriptors import descriptor
from .direction import DTYPES, Direction, call, tensor
from .flags import NCHW, Flags, Table

_ACTIV = Table(
    "activ",
    problem={
        **NCHW,
        "forw": ("F", 0),
        "mode": ("m", 3),
        "alpha": ("A", 1),
        "beta": ("B", 1),
        "gamma": ("G", 1),
    },
    no_effect={"use_hip_graph": "J"},
)
# MIOpen logs --weight, which the driver does not have.
_PRELU = Table(
    "prelu",
    problem={
        "forw": ("F", 1),
        "input": ("D", "256x4x1x1x8723"),
        "NumParameters": ("P", 1),
        "weight": ("", ""),
    },
)
_SOFTMAX = Table(
    "softmax",
    problem={**NCHW, "forw": ("F", 0), "algorithm": ("a", 1), "mode": ("m", 1), "layout": ("L", "")},
    fixed={"alpha": ("A", 1), "beta": ("B", 0)},
)


def activ(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    flags = Flags(_ACTIV, words)
    x, params = tensor(DTYPES[suffix], flags.integers(*NCHW)), _function(flags)
    forward, backward = flags.passes()
    if forward:
        yield call("forward", "activation", x=x, **params)
    if backward:
        yield call("backward", "activation_grad", x=x, dy=x, **params)


def _function(flags: Flags) -> Mapping[str, str | float]:
    """A mode passes over the constants that its formula lacks. MIOpen logs all three."""
    match int(flags.choice("mode", *map(str, range(11)))):
        case 0:  # x
            return {"function": "leaky_relu", "negative_slope": 1}
        case 1:
            return {"function": "sigmoid"}
        case 2:
            for name in ("alpha", "beta"):
                if flags.real(name) != 1:
                    raise flags.refusal(name, "mode 2 is beta * tanh(alpha * x), and only tanh(x) can be run")
            return {"function": "tanh"}
        case 3:
            return {"function": "relu"}
        case 4:  # MIOpen takes the slope as constant from 50 on.
            return {"function": "softplus", "threshold": 50}
        case 5:  # abs(x)
            return {"function": "leaky_relu", "negative_slope": -1}
        case 6:
            raise flags.refusal("mode", "no operator computes the power (alpha + beta * x) ** gamma")
        case 7:
            return {"function": "clipped_relu", "max_val": flags.real("alpha", 0)}
        case 8:
            return {"function": "leaky_relu", "negative_slope": flags.real("alpha")}
        case 9:
            return {"function": "elu", "alpha": flags.real("alpha")}
        case _:
            if flags.real("alpha") != 0:
                raise flags.refusal(
                    "alpha", "mode 10 clamps between alpha and beta, and can be run only from 0"
                )
            return {"function": "clipped_relu", "max_val": flags.real("beta", 0)}


def prelu(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    flags = Flags(_PRELU, words)
    shape, layout = descriptor(flags, "input", range(1, 6))
    name = "weight" if "weight" in flags.given else "NumParameters"
    slopes = math.prod(descriptor(flags, name, range(1, 6))[0]) if name == "weight" else flags.integer(name)
    if "NumParameters" in flags.given and flags.integer("NumParameters") != slopes:
        raise flags.refusal("NumParameters", f"--weight has {slopes}")
    if slopes not in (1, *shape[1:2]):
        raise flags.refusal(name, "expected one slope, or one for each channel")
    x, weight = tensor(DTYPES[suffix], shape, layout), tensor(DTYPES[suffix], (slopes,))
    forward, backward = flags.passes()
    if forward:
        yield call("forward", "prelu", x=x, weight=weight)
    if backward:
        yield call("backward", "prelu_backward", dy=x, x=x, weight=weight)


def softmax(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    flags = Flags(_SOFTMAX, words)
    shape, layout = flags.integers(*NCHW), flags.layout("layout", 4)
    if not flags.switch("mode"):  # over each whole sample, in any layout
        shape, layout = (shape[0], math.prod(shape[1:])), "packed"
    x = tensor(DTYPES[suffix], shape, layout)
    # Algorithm 0 is the function of 1, without the shift by the maximum.
    operator = "log_softmax" if flags.choice("algorithm", *"012") == "2" else "softmax"
    forward, backward = flags.passes()
    if forward:
        yield call("forward", operator, x=x, axis=1)
    if backward:
        yield call("backward", f"{operator}_backward", dy=x, y=x, axis=1)
