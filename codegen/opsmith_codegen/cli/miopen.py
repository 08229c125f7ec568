"""Translates MIOpenDriver's convolution lines into calls of the shipped operators."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from opsmith.core.errors import ArgumentError
from opsmith_codegen.spec.diagnostics import suggest

Ints = tuple[int, ...]

_DTYPES = {"conv": "float32", "convfp16": "float16", "convbfp16": "bfloat16"}
_FORWARD, _BACKWARD_DATA, _BACKWARD_WEIGHTS = 1, 2, 4

# Each flag's letter and default, by its long name.
_PROBLEM: dict[str, tuple[str, int | str]] = {
    "forw": ("F", 0),
    "mode": ("m", "conv"),
    "bias": ("b", 0),
    "spatial_dim": ("_", 2),
    "batchsize": ("n", 100),
    "in_channels": ("c", 3),
    "out_channels": ("k", 32),
    "group_count": ("g", 1),
    "pad_mode": ("z", "default"),
    "in_layout": ("I", ""),
    "fil_layout": ("f", ""),
    "out_layout": ("O", ""),
}
_PROBLEM |= {
    f"{stem}_{axis}": (letter, default)
    for stem, letters, default in [
        ("in", "!HW", 32),
        ("fil", "@yx", 3),
        ("pad", "$pq", 0),
        ("conv_stride", "#uv", 1),
        ("dilation", "^lj", 1),
        ("trans_output_pad", "%YX", 0),
    ]
    for axis, letter in zip("dhw", letters)
}
# These can be honoured only at their defaults.
_FIXED = {
    "pad_val": ("r", "0"),
    "tensor_vect": ("Z", "0"),
    "vector_length": ("L", "1"),
    "in_cast_type": ("U", "-1"),
    "out_cast_type": ("T", "-1"),
    "wei_cast_type": ("R", "-1"),
    "dump_output": ("o", "0"),
    "in_data": ("d", ""),
    "weights": ("e", ""),
    "in_bias": ("a", ""),
    "dout_data": ("D", ""),
}
# These say how the driver times, checks and picks its own kernels, and leave the problem as it is.
_NO_EFFECT = {
    "time": "t",
    "wall": "w",
    "iter": "i",
    "verify": "V",
    "search": "s",
    "solution": "S",
    "printconv": "P",
    "gpualloc": "G",
    "verification_cache": "C",
}
_LETTERS = {name: letter for name, (letter, _) in {**_PROBLEM, **_FIXED}.items()} | _NO_EFFECT
_FLAGS = {spelling: name for name, letter in _LETTERS.items() for spelling in (f"-{letter}", f"--{name}")}

_PROGRAM = re.compile(r"""MIOpenDriver(?:\.exe)?["']?:?\s+(?=\w+\s+["']?-|conv\w*\s*$)""", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A line goes on after the mark of sh, cmd or PowerShell, or where the next starts with a flag or its number.
_CONTINUATION = re.compile(r"(?<=\s)[\\^`][ \t]*\r?\n|\n(?=[ \t]*(?:\d+ +)?--?[^\s-])")
_LINES = re.compile(rf"(?:{_CONTINUATION.pattern}|.)*\n?")  # a line, and those that continue it
_SHELL = re.compile(r"\s(?:#|\d?>)|[|;&`]")  # where a comment, a redirection or another command starts


@dataclass(frozen=True)
class Direction:
    """One computation that a line asks for, as the OP and ARGs of `codegen run`."""

    name: str
    operator: str
    words: tuple[str, ...]


def commands_in_log(log: bytes) -> Iterator[tuple[int, str]]:
    """The number of each line that calls the driver, and its text after the program."""
    text = _COLOUR.sub("", log.decode(json.detect_encoding(log), errors="replace"))
    number = 1
    for lines in _LINES.findall(re.sub(r"\r\n?", "\n", text)):
        line = _CONTINUATION.sub(" ", lines)
        if found := _PROGRAM.search(line):
            yield number, _command(line[found.end() :])
        number += lines.count("\n")


def commands_in_text(text: str) -> list[tuple[int, str]]:
    """As in a log, but a lone command may lack the program."""
    commands = list(commands_in_log(text.encode("utf-8", "replace")))
    return commands or [(1, _command(_CONTINUATION.sub(" ", text).strip().strip("`")))]


def _command(text: str) -> str:
    """Without the quotes and escapes that flags such as -# need in a shell."""
    return " ".join(re.sub(r"""["'\\]""", "", _SHELL.split(text)[0]).split())


def directions(command: str) -> tuple[Direction, ...]:
    """What a command such as `convfp16 -n 8 -F 1` computes."""
    kind, *words = command.split() or [""]
    if kind not in _DTYPES:
        raise ArgumentError(f"cannot honour {kind!r}: expected {', '.join(_DTYPES)} after MIOpenDriver")
    return tuple(_Convolution(_DTYPES[kind], _read_flags(words)).directions())


def _read_flags(words: Sequence[str]) -> dict[str, str]:
    """Values by long name. The last of a repeated flag counts, as in the driver."""
    values = {}
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if not flag.startswith("-"):
            raise ArgumentError(f"expected a flag, got {word!r}")
        if flag not in _FLAGS:
            advice = suggest(flag, _FLAGS, "leave it out") if flag.startswith("--") else "leave it out"
            raise ArgumentError(f"cannot honour {flag}, which is not a known flag of a convolution; {advice}")
        value = value if equals else next(rest, "")
        if not value or value in _FLAGS:
            raise ArgumentError(f"{_label(_FLAGS[flag])}: expected a value, got none")
        values[_FLAGS[flag]] = value
    for name, (_, default) in _FIXED.items():
        if values.get(name, default) != default:
            raise ArgumentError(f"cannot honour {_label(name)} {values[name]}; leave it out")
    return values


def _label(name: str) -> str:
    return f"-{_LETTERS[name]} (--{name})"


class _Convolution:
    """The problem of one line. `x`, `w` and `y` are the driver's input, filter and output."""

    def __init__(self, dtype: str, flags: Mapping[str, str]) -> None:
        self.dtype, self.flags = dtype, flags
        self.transposed = self._choice("mode", "conv", "trans") == "trans"
        self.axes = "dhw"[-int(self._choice("spatial_dim", "2", "3")) :]
        for name in ("in_d", "fil_d"):
            if self.axes == "hw" and name in flags and self._int(name, 0) not in (0, 1, _PROBLEM[name][1]):
                warnings.warn(f"{_label(name)} counts only with --spatial_dim 3", stacklevel=1)
        self.groups = max(self._int("group_count", 0), 1)
        self.size, self.window = self._ints("in", 1), self._ints("fil", 1)
        self.stride, self.dilation = self._ints("conv_stride", 1), self._ints("dilation", 1)
        self.pad, self.extra = self._padding(), self._output_padding()
        self.out_size = tuple(map(self._out_length, range(len(self.axes))))

        batch, inward, outward = self._int("batchsize", 1), *map(self._channels, ("in", "out"))
        first, second = (inward, outward) if self.transposed else (outward, inward)
        self.x = self._tensor((batch, inward, *self.size), "in_layout")
        self.w = self._tensor((first, second // self.groups, *self.window), "fil_layout")
        self.y = self._tensor((batch, outward, *self.out_size), "out_layout")
        self.bias = f"{dtype}[{outward}]" if self._int("bias", 0) else None

    def directions(self) -> Iterator[Direction]:
        mask = int(self._choice("forw", *"01234567")) or _FORWARD | _BACKWARD_DATA | _BACKWARD_WEIGHTS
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
            yield Direction("backward bias", "bias_backward", (f"dy={y}",))

    def _call(self, name: str, operator: str, **arguments: str | Ints | None) -> Direction:
        arguments |= {"stride": self.stride, "dilation": self.dilation, "pad_left": self.pad}
        words = [f"{key}={_text(value)}" for key, value in arguments.items() if value is not None]
        return Direction(name, operator, (*words, f"groups={self.groups}"))

    def _choice(self, name: str, *options: str) -> str:
        value = self.flags.get(name, str(_PROBLEM[name][1]) or options[0])
        if value not in options:
            raise ArgumentError(f"cannot honour {_label(name)} {value}: expected {', '.join(options)}")
        return value

    def _int(self, name: str, least: int) -> int:
        text = self.flags.get(name, str(_PROBLEM[name][1]))
        if not re.fullmatch("[0-9]{1,10}", text) or int(text) < least:
            raise ArgumentError(f"{_label(name)}: expected an integer of at least {least}, got {text!r}")
        return int(text)

    def _ints(self, stem: str, least: int) -> Ints:
        return tuple(self._int(f"{stem}_{axis}", least) for axis in self.axes)

    def _channels(self, side: str) -> int:
        channels = self._int(f"{side}_channels", 1)
        if channels % self.groups:
            groups = f"{_label('group_count')} {self.groups}"
            raise ArgumentError(
                f"{_label(f'{side}_channels')}: expected a multiple of {groups}, got {channels}"
            )
        return channels

    def _padding(self) -> Ints:
        """For `same`, the driver puts half of the padding, rounded down, on each side."""
        mode, given = self._choice("pad_mode", "default", "same", "valid"), self._ints("pad", 0)
        if mode == "default" or (mode == "valid" and not any(given)):
            return given
        if self.transposed or (max(self.dilation) > 1 and max(self.window) > 1):
            raise ArgumentError(
                f"cannot honour {_label('pad_mode')} {mode}, which MIOpenDriver itself passes over in a "
                "dilated or transposed convolution; leave it out, and give the pads"
            )
        if mode == "valid":
            return (0,) * len(given)
        sides = zip(self.size, self.window, self.stride)
        return tuple(max(window - (size % stride or stride), 0) // 2 for size, window, stride in sides)

    def _output_padding(self) -> Ints:
        extras = self._ints("trans_output_pad", 0)
        for axis, extra, stride, dilation in zip(self.axes, extras, self.stride, self.dilation):
            if extra >= (max(stride, dilation) if self.transposed else 1):
                rule = (
                    "it must be less than the stride or dilation" if self.transposed else "it needs -m trans"
                )
                raise ArgumentError(f"cannot honour {_label(f'trans_output_pad_{axis}')} {extra}: {rule}")
        return extras

    def _pad_of_y(self) -> Ints:
        """The padding after y that leaves one window for each element of x."""
        for axis, extra, pad, stride in zip(self.axes, self.extra, self.pad, self.stride):
            if extra - pad >= stride:
                flag = f"{_label(f'trans_output_pad_{axis}')} {extra}"
                raise ArgumentError(f"cannot honour {flag} backwards: it must be less than pad plus stride")
        return tuple(max(pad - extra, 0) for pad, extra in zip(self.pad, self.extra))

    def _out_length(self, at: int) -> int:
        reach = self.dilation[at] * (self.window[at] - 1) + 1
        if self.transposed:
            length = (self.size[at] - 1) * self.stride[at] + reach - 2 * self.pad[at] + self.extra[at]
        else:
            length = (self.size[at] + 2 * self.pad[at] - reach) // self.stride[at] + 1
        if length < 1:
            flags = ", ".join(_label(f"{stem}_{self.axes[at]}") for stem in ("in", "fil", "pad", "dilation"))
            raise ArgumentError(f"{flags}: these leave no output")
        return length

    def _tensor(self, shape: Ints, flag: str) -> str:
        packed, channels_last = f"NC{self.axes.upper()}", f"N{self.axes.upper()}C"
        suffix = "" if self._choice(flag, packed, channels_last) == packed else ":channels_last"
        return f"{self.dtype}[{_text(shape)}]{suffix}"


def _text(value: str | Ints) -> str:
    return value if isinstance(value, str) else ",".join(map(str, value))
