"""`conv`: plain and transposed convolutions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from opsmith.core.errors import ArgumentError

from .direction import DTYPES, Direction, Ints, call, tensor
from .flags import NCHW, Flags, Table, per_axis

_FORWARD, _BACKWARD_DATA, _BACKWARD_WEIGHTS = 1, 2, 4

_TABLE = Table(
    "conv",
    problem={
        **NCHW,
        "forw": ("F", 0),
        "mode": ("m", "conv"),
        "bias": ("b", 0),
        "spatial_dim": ("_", 2),
        "in_d": ("!", 32),
        "out_channels": ("k", 32),
        "group_count": ("g", 1),
        "pad_mode": ("z", "default"),
        "in_layout": ("I", ""),
        "fil_layout": ("f", ""),
        "out_layout": ("O", ""),
        **per_axis("fil", "@yx", 3),
        **per_axis("pad", "$pq", 0),
        **per_axis("conv_stride", "#uv", 1),
        **per_axis("dilation", "^lj", 1),
        **per_axis("trans_output_pad", "%YX", 0),
    },
    fixed={
        "pad_val": ("r", 0),
        "tensor_vect": ("Z", 0),
        "vector_length": ("L", 1),
        "in_cast_type": ("U", -1),
        "out_cast_type": ("T", -1),
        "wei_cast_type": ("R", -1),
        "dump_output": ("o", 0),
        "in_data": ("d", ""),
        "weights": ("e", ""),
        "in_bias": ("a", ""),
        "dout_data": ("D", ""),
    },
    no_effect={
        "search": "s",
        "solution": "S",
        "printconv": "P",
        "gpualloc": "G",
        "verification_cache": "C",
        "math_type": "M",  # It allows TF32, and never demands it.
        "init_output_nan": "N",
        "tuning_policy": "&",
        "gpubuffer_check": "~",
        "use_hip_graph": "J",
    },
    aliases={"--conv_stride_0": "conv_stride_h", "--conv_stride_1": "conv_stride_w"},
)


def conv(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    return _Convolution(DTYPES[suffix], Flags(_TABLE, words)).directions()


class _Convolution:
    """The problem of one line. `x`, `w` and `y` are the driver's input, filter and output."""

    def __init__(self, dtype: str, flags: Flags) -> None:
        self.dtype, self.flags = dtype, flags
        self.transposed = flags.choice("mode", "conv", "trans") == "trans"
        self.axes = "dhw"[-int(flags.choice("spatial_dim", "2", "3")) :]
        if self.axes == "hw":
            flags.warn_of_depths(("in_d", "fil_d"), "--spatial_dim 3")
        self.groups = max(flags.integer("group_count", 0), 1)
        self.size, self.window = flags.along("in", self.axes), flags.along("fil", self.axes)
        self.stride, self.dilation = flags.along("conv_stride", self.axes), flags.along("dilation", self.axes)
        self.pad, self.extra = self._padding(), self._output_padding()
        self.out_size = tuple(map(self._out_length, range(len(self.axes))))

        batch, inward, outward = flags.integer("batchsize"), *map(self._channels, ("in", "out"))
        first, second = (inward, outward) if self.transposed else (outward, inward)
        self.x = self._tensor((batch, inward, *self.size), "in_layout")
        self.w = self._tensor((first, second // self.groups, *self.window), "fil_layout")
        self.y = self._tensor((batch, outward, *self.out_size), "out_layout")
        self.bias = tensor(dtype, (outward,)) if flags.integer("bias", 0) else None

    def directions(self) -> Iterator[Direction]:
        mask = int(self.flags.choice("forw", *"01234567")) or _FORWARD | _BACKWARD_DATA | _BACKWARD_WEIGHTS
        x, w, y = self.x, self.w, self.y
        if mask & _FORWARD:
            operator = "conv_transpose" if self.transposed else "conv_forward"
            extra = self.extra if self.transposed else None
            yield self._call("forward", operator, x=x, w=w, bias=self.bias, y=y, output_padding=extra)
        # The gradients of a transposed convolution are those of the plain one that runs from y to x.
        if mask & _BACKWARD_DATA and self.transposed:
            yield self._call("backward data", "conv_forward", x=y, w=w, y=x, pad_right=self._pad_of_y())
        elif mask & _BACKWARD_DATA:
            yield self._call("backward data", "conv_backward_data", dy=y, w=w, dx=x, size=self.size)
        if mask & _BACKWARD_WEIGHTS:
            dy, x, right = (x, y, self._pad_of_y()) if self.transposed else (y, x, None)
            operator = "conv_backward_weights"
            yield self._call(
                "backward weights", operator, dy=dy, x=x, dw=w, size=self.window, pad_right=right
            )
        if mask & (_BACKWARD_DATA | _BACKWARD_WEIGHTS) and self.bias:
            yield call("backward bias", "bias_backward", dy=y)

    def _call(self, name: str, operator: str, **arguments: str | Ints | None) -> Direction:
        window = {"stride": self.stride, "dilation": self.dilation, "pad_left": self.pad}
        return call(name, operator, **arguments, **window, groups=self.groups)

    def _channels(self, side: str) -> int:
        channels = self.flags.integer(f"{side}_channels")
        if channels % self.groups:
            groups = f"{self.flags.label('group_count')} {self.groups}"
            raise ArgumentError(
                f"{self.flags.label(f'{side}_channels')}: expected a multiple of {groups}, got {channels}"
            )
        return channels

    def _padding(self) -> Ints:
        """For `same`, the driver puts half of the padding, rounded down, on each side."""
        mode = self.flags.choice("pad_mode", "default", "same", "valid")
        given = self.flags.along("pad", self.axes, 0)
        if mode == "default" or (mode == "valid" and not any(given)):
            return given
        if self.transposed or (max(self.dilation) > 1 and max(self.window) > 1):
            raise self.flags.refusal(
                "pad_mode",
                "MIOpenDriver itself passes over it in a dilated or transposed convolution; "
                "leave it out, and give the pads",
            )
        if mode == "valid":
            return (0,) * len(given)
        sides = zip(self.size, self.window, self.stride)
        return tuple(max(window - (size % stride or stride), 0) // 2 for size, window, stride in sides)

    def _output_padding(self) -> Ints:
        extras = self.flags.along("trans_output_pad", self.axes, 0)
        for axis, extra, stride, dilation in zip(self.axes, extras, self.stride, self.dilation):
            if extra >= (max(stride, dilation) if self.transposed else 1):
                rule = (
                    "it must be less than the stride or dilation" if self.transposed else "it needs -m trans"
                )
                raise self.flags.refusal(f"trans_output_pad_{axis}", rule)
        return extras

    def _pad_of_y(self) -> Ints:
        """The padding after y that leaves one window for each element of x."""
        for axis, extra, pad, stride in zip(self.axes, self.extra, self.pad, self.stride):
            if extra - pad >= stride:
                rule = "to run backwards, it must be less than pad plus stride"
                raise self.flags.refusal(f"trans_output_pad_{axis}", rule)
        return tuple(max(pad - extra, 0) for pad, extra in zip(self.pad, self.extra))

    def _out_length(self, at: int) -> int:
        reach = self.dilation[at] * (self.window[at] - 1) + 1
        if self.transposed:
            length = (self.size[at] - 1) * self.stride[at] + reach - 2 * self.pad[at] + self.extra[at]
        else:
            length = (self.size[at] + 2 * self.pad[at] - reach) // self.stride[at] + 1
        if length < 1:
            names = (f"{stem}_{self.axes[at]}" for stem in ("in", "fil", "pad", "dilation"))
            raise ArgumentError(f"{self.flags.label(*names)}: these leave no output")
        return length

    def _tensor(self, shape: Ints, flag: str) -> str:
        return tensor(self.dtype, shape, self.flags.layout(flag, len(shape)))
