"""`pool`: max and average pooling."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .descriptors import descriptor
from .direction import DTYPES, Direction, Ints, call, tensor
from .flags import NCHW, Entries, Flags, Table, per_axis

_COMMON: Entries = {
    "forw": ("F", 0),
    "mode": ("m", "max"),
    "pad_mode": ("z", "default"),
    **per_axis("win", "Zyx", 3),
    **per_axis("pool_stride", "svu", 1),  # -v and -u are the other way round in conv.
    **per_axis("pad", "opq", 0),
}
_TENSORS = {"input": ("W", "100x3x32x32"), "dinput": ("D", ""), "output": ("O", ""), "doutput": ("H", "")}
_TABLE = Table(
    "pool",
    problem={**_COMMON, **_TENSORS},
    fixed={"pad_val": ("r", 0), "in_data": ("j", ""), "out_data": ("k", ""), "dump_root": ("l", "")},
    # -M and -I say how MIOpen keeps the places of the maxima between its two passes.
    no_effect={"index_position": "M", "index_type": "I", "print": "P", "mt": "U"},
)
# Here -W, -H and -D are single lengths.
_OLDER_TABLE = replace(
    _TABLE,
    problem={**_COMMON, **NCHW, "spatial_dim": ("d", 2), "in_d": ("D", 32)},
    aliases={"--pool_stride_1": "pool_stride_h", "--pool_stride_0": "pool_stride_w"},
)
_HAS_DESCRIPTOR = re.compile(r"(?:^| )(?:--d?(?:in|out)put\b|-O\b|-[WHD][ =]\d+x)")


def pool(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    dtype = DTYPES[suffix]
    flags = Flags(_TABLE if _HAS_DESCRIPTOR.search(" ".join(words)) else _OLDER_TABLE, words)
    shape, layout = _input(flags)
    size = shape[2:]
    axes = "dhw"[-len(size) :]
    if axes == "hw":
        flags.warn_of_depths(("win_d", "pool_stride_d", "pad_d"), "an input that has a depth")
    window, stride = flags.along("win", axes), flags.along("pool_stride", axes)
    left, out_size = zip(*(_padding_and_output(flags, *each) for each in zip(axes, size, window, stride)))
    out_shape, out_layout = (*shape[:2], *out_size), layout
    if "output" in flags.given:  # Caffe rounds the number of windows up, for one.
        out_shape, out_layout = descriptor(flags, "output", range(len(shape), len(shape) + 1), layout)
        if out_shape[:2] != shape[:2]:
            raise flags.refusal("output", "its batch and channels must be those of the input")
    right = tuple(_pad_after(flags, *each) for each in zip(axes, size, window, stride, left, out_shape[2:]))

    x, y = tensor(dtype, shape, layout), tensor(dtype, out_shape, out_layout)
    dx = tensor(dtype, shape, _layout_of_gradient(flags, "dinput", shape, layout))
    dy = tensor(dtype, out_shape, _layout_of_gradient(flags, "doutput", out_shape, out_layout))
    windows = {"kernel_size": window, "stride": stride, "pad_left": left}
    windows |= {} if right == left else {"pad_right": right}
    mode = flags.choice("mode", "max", "avg", "avg_in")
    forward, backward = flags.passes()
    if mode == "max":
        indices = tensor("int32", out_shape, out_layout)
        if forward and backward:
            yield call("forward", "max_pool", x=x, y=y, indices=indices, **windows)
        elif forward:
            yield call("forward", "max_pool", x=x, y=y, **windows, outputs="y")
        if backward:
            yield call("backward", "max_pool_backward", dy=dy, indices=indices, dx=dx, size=size, **windows)
        return
    counts = "true" if mode == "avg_in" else "false"
    if forward:
        yield call("forward", "avg_pool", x=x, y=y, **windows, count_include_pad=counts)
    if backward:
        yield call(
            "backward", "avg_pool_backward", dy=dy, dx=dx, size=size, **windows, count_include_pad=counts
        )


def _input(flags: Flags) -> tuple[Ints, str]:
    if flags.table is _TABLE:
        return descriptor(flags, "input", range(4, 6))
    axes = "dhw"[-int(flags.choice("spatial_dim", "2", "3")) :]
    if axes == "hw":
        flags.warn_of_depths(("in_d",), "--spatial_dim 3")
    return (*flags.integers("batchsize", "in_channels"), *flags.along("in", axes)), "packed"


def _padding_and_output(flags: Flags, axis: str, size: int, window: int, stride: int) -> tuple[int, int]:
    """The padding before one axis, and the number of windows along it."""
    mode = flags.choice("pad_mode", "default", "same", "valid")
    pad = flags.integer(f"pad_{axis}", 0)
    if mode == "same":
        return max(window - (size % stride or stride), 0) // 2, -(-size // stride)
    if mode == "valid":
        pad = 0
    if 2 * pad > window:
        raise flags.refusal(
            f"pad_{axis}", f"it must be at most half of {flags.label(f'win_{axis}')} {window}"
        )
    if window > size + 2 * pad:
        raise flags.refusal(f"win_{axis}", f"it leaves no output, as the padded input has {size + 2 * pad}")
    return pad, (size + 2 * pad - window) // stride + 1


def _pad_after(flags: Flags, axis: str, size: int, window: int, stride: int, pad: int, count: int) -> int:
    """The padding after one axis that leaves `count` windows. If the padding before it will do, that one."""
    for after in (pad, max((count - 1) * stride + window - size - pad, 0)):
        if 2 * after <= window and min(size + pad + after - window, size + pad - 1) // stride + 1 == count:
            return after
    raise flags.refusal("output", f"no padding of at most half a window gives {count} along {axis.upper()}")


def _layout_of_gradient(flags: Flags, name: str, shape: Ints, usual: str) -> str:
    if name not in flags.given:
        return usual
    lengths, layout = descriptor(flags, name, range(4, 6), usual)
    if lengths != shape:
        raise flags.refusal(name, f"expected the lengths {'x'.join(map(str, shape))}")
    return layout
