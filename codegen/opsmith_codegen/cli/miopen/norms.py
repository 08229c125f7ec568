"""`layernorm`, `groupnorm` and `lrn`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from opsmith.core.errors import ArgumentError

from .descriptors import descriptor
from .direction import DTYPES, Direction, Ints, call, tensor
from .flags import NCHW, Flags, Table, per_axis

_SIZES = ("batchsize", "in_channels", "in_d", "in_h", "in_w")
_NORM = {"eps": ("e", 1e-5), "mode": ("m", 0)}

# The driver has taken the size as -n -c, then as --input, and now as -N -C. MIOpen logs the first.
_LAYERNORM = Table(
    "layernorm",
    problem={
        **NCHW,
        **_NORM,
        "forw": ("F", 0),
        "in_d": ("D", 0),
        "input": ("X", ""),
        "layout": ("L", ""),
        "normalized_dim": ("o", 3),
    },
    no_effect={"mt": "u"},
    aliases={
        **dict.fromkeys(("-N", "--in_n"), "batchsize"),
        **dict.fromkeys(("-C", "--in_c"), "in_channels"),
        "--nomalized_dim": "normalized_dim",
    },
)
_GROUPNORM = Table(
    "groupnorm",
    problem={
        **_NORM,
        "forw": ("F", 1),
        "batchsize": ("n", 32),
        "in_channels": ("c", 32),
        **per_axis("in", "DHW", 14),
        "num_groups": ("g", 4),
    },
    no_effect={"mt": "u"},
)
_LRN = Table(
    "lrn",
    problem={
        **NCHW,
        "forw": ("F", 0),
        "mode": ("m", "within"),
        "lrnN": ("N", 5),
        "alpha": ("A", 0.001),
        "beta": ("B", 0.75),
        "lrnK": ("K", 1),
    },
    no_effect={"printconv": "P"},
)


def layernorm(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    flags = Flags(_LAYERNORM, words)
    if "input" not in flags.given:
        shape, layout = _shape(flags, _is_logged(flags, words)), "packed"
    elif others := [name for name in _SIZES if name in flags.given]:
        raise ArgumentError(f"{flags.label('input', *others)}: expected the size once, got it twice")
    else:
        shape, layout = descriptor(flags, "input", range(1, 6))
    if "layout" in flags.given:
        layout = flags.layout("layout", len(shape))
    axis = flags.integer("normalized_dim", 0)
    if axis >= len(shape):
        if "normalized_dim" in flags.given:
            raise flags.refusal("normalized_dim", f"the input has {len(shape)} axes")
        flags.warn("normalized_dim", "is missing and its default is past the last axis, which is taken")
        axis = len(shape) - 1
    shapes = shape[axis:], shape[:axis]
    return _norm(
        "layer_norm", flags, DTYPES[suffix], tensor(DTYPES[suffix], shape, layout), *shapes, axis=axis
    )


def groupnorm(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    flags = Flags(_GROUPNORM, words)
    logged = _is_logged(flags, words, "num_groups")
    if not logged and "in_d" not in flags.given and {"in_h", "in_w"} & set(flags.given):
        flags.warn("in_d", "is missing, so the depth is 14 as in MIOpenDriver; -D 0 gives none")
    shape, (channels, groups) = _shape(flags, logged), flags.integers("in_channels", "num_groups")
    if channels % groups:
        raise flags.refusal("num_groups", f"it must divide {flags.label('in_channels')} {channels}")
    shapes = (channels,), (shape[0], groups)
    return _norm("group_norm", flags, DTYPES[suffix], tensor(DTYPES[suffix], shape), *shapes, groups=groups)


def _is_logged(flags: Flags, words: Sequence[str], *others: str) -> bool:
    """Whether the line has just the flags that MIOpen logs for a norm. Those that time it do not count."""
    always = {"batchsize", "in_channels", "forw", "mode", *others}
    given = flags.given.keys() & flags.table.problem.keys()
    forms = (always.union(_SIZES[first:]) for first in range(2, 6))  # with D H W, H W, W or none
    return "-n" in words and given in forms


def _shape(flags: Flags, logged: bool) -> Ints:
    """MIOpen's log leaves out the axes that a tensor lacks. The driver takes them as lengths of 0."""
    middle = [name for name in _SIZES[1:-1] if (name in flags.given or not logged) and flags.integer(name, 0)]
    last = [] if logged and "in_w" not in flags.given else ["in_w"]
    return flags.integers("batchsize", *middle, *last)


def _norm(
    operator: str, flags: Flags, dtype: str, x: str, of_weight: Ints, of_mean: Ints, **params: int
) -> Iterator[Direction]:
    """Mode 0, which MIOpen calls elementwise affine, has no weight and no bias."""
    weight = tensor(dtype, of_weight) if flags.switch("mode") else None
    mean, eps = tensor(dtype, of_mean), flags.real("eps", 0)
    forward, backward = flags.passes()
    if forward:
        yield call(
            "forward", operator, x=x, weight=weight, bias=weight, mean=mean, rstd=mean, eps=eps, **params
        )
    if backward:
        yield call(
            "backward", f"{operator}_backward", dy=x, x=x, mean=mean, rstd=mean, weight=weight, **params
        )


def lrn(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    flags = Flags(_LRN, words)
    if flags.choice("mode", "within", "cross", "0", "1") in ("within", "0"):  # MIOpen logs the numbers.
        raise flags.refusal("mode", "no operator normalises within a channel; -m cross can be run")
    size = flags.integer("lrnN")
    if size % 2 == 0:
        raise flags.refusal("lrnN", "MIOpen's even windows reach further ahead, and ours further back")
    x = tensor(DTYPES[suffix], flags.integers(*NCHW))
    params = {
        "size": size,
        "alpha": flags.real("alpha", 0),
        "beta": flags.real("beta"),
        "k": flags.real("lrnK", 0),
    }
    forward, backward = flags.passes()
    if forward:
        yield call("forward", "local_response_norm", x=x, **params)
    if backward:
        yield call("backward", "local_response_norm_grad", x=x, dy=x, **params)
