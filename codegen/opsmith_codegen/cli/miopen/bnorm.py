"""`bnorm`: batch normalisation, in training, in inference and backwards."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from opsmith.core.errors import ArgumentError

from .direction import DTYPES, Direction, Ints, call, tensor
from .flags import NCHW, Flags, Table

# Under these suffixes the weight and bias have 16 bits too, and dy and dx have 32.
MIXED = {"fp16fp32": "float16", "bfp16fp32": "bfloat16"}

_EPS = 1e-3  # The driver has no flag for it.
_TABLE = Table(
    "bnorm",
    problem={
        **NCHW,
        "batchsize": ("n", 32),
        "in_d": ("D", 0),
        "forw": ("F", 0),
        "back": ("b", 0),
        "mode": ("m", 0),
        "layout": ("L", ""),
        "save": ("s", 0),
        "run": ("r", 0),
    },
    fixed={"alpha": ("A", 1), "beta": ("B", 0), "activ_mode": ("f", 0), "inverse_variance": ("I", 0)},
    no_effect={
        "printconv": "P",
        "tuning_policy": "&",
        "gpubuffer_check": "~",
        "use_hip_graph": "J",
        "ping_pong_buffers": "Q",
        # These count only with a fused activation, which is refused.
        "activ_alpha": "x",
        "activ_beta": "y",
        "activ_gamma": "z",
    },
)


def bnorm(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    flags = Flags(_TABLE, words)
    forw, back = flags.choice("forw", *"012"), flags.switch("back")
    if back and forw != "0":
        flags.warn("back", "counts only with --forw 0; only the forward pass runs, as in MIOpenDriver")
        back = False
    save, run = flags.switch("save"), flags.switch("run")
    stored = save or run  # Older versions of MIOpen log each of these two under the other's letter.
    shape, layout = _input(flags)
    channels = shape[1:2]
    dtype = MIXED.get(suffix) or DTYPES[suffix]
    wide = "float64" if dtype == "float64" else "float32"
    x, statistic = tensor(dtype, shape, layout), tensor(wide, channels)
    weight = tensor(MIXED.get(suffix, wide), channels)
    affine = {"weight": weight, "bias": weight}
    running = {"running_mean": statistic, "running_var": statistic}

    if forw == "2" and stored:
        yield call("inference", "batch_norm_inference", x=x, **running, **affine, eps=_EPS)
        return
    if math.prod(shape) == shape[1]:
        sizes = flags.label("batchsize", "in_h", "in_w") if flags.switch("mode") else flags.label("batchsize")
        raise ArgumentError(f"{sizes}: these leave one value for each mean, and a variance needs two")
    if back:
        dy = tensor(wide if suffix in MIXED else dtype, shape, layout)
        gradients = {"dx": dy, "dweight": statistic, "dbias": statistic}
        if stored:
            saved = {"mean": statistic, "rstd": statistic}
            yield call("backward", "batch_norm_backward", dy=dy, x=x, **saved, weight=weight, **gradients)
        else:
            yield call("backward", "batch_norm_grad", dy=dy, x=x, **affine, **gradients, eps=_EPS)
    elif forw == "2":  # With no stored statistics, the driver takes those of the batch.
        yield call("inference", "batch_norm", x=x, **affine, eps=_EPS, outputs="y")
    else:
        outputs = "y" + ",mean,rstd" * save + ",new_running_mean,new_running_var" * run
        yield call(
            "forward", "batch_norm", x=x, **(running if run else {}), **affine, eps=_EPS, outputs=outputs
        )


def _input(flags: Flags) -> tuple[Ints, str]:
    """In mode 0 each position has its own statistics, and so counts as a channel, in any layout."""
    axes = "dhw" if flags.integer("in_d", 0) else "hw"
    batch, *rest = (*flags.integers("batchsize", "in_channels"), *flags.along("in", axes))
    layout = flags.layout("layout", 1 + len(rest))
    return ((batch, *rest), layout) if flags.switch("mode") else ((batch, math.prod(rest)), "packed")
