"""What a user says about their function: what it takes, and how it rounds."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, get_args

from opsmith.core.dtypes import BFLOAT16, FLOAT16, TOKENS
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import Problem
from opsmith.verify.layouts import Layout
from opsmith.verify.radii import Rounding

TIMEOUT = 60.0
MIXED = "mixed"
_LONGEST_TIMEOUT = 86_400
_HALVES = {dtype.name: dtype for dtype in (FLOAT16, BFLOAT16)}
_ROUNDINGS = {
    "tensor-cores": "matrix products that truncate as they add",
    "tf32": "TF32 matrix products",
    "16-bit": "intermediates in a case's own 16-bit type",
    **{name: f"intermediates in {name}" for name in _HALVES},
}


@dataclass(frozen=True)
class Options:
    """An empty tuple narrows nothing."""

    torch: str | None = None  # the device of the tensors that it takes, or None for NumPy arrays
    dtypes: tuple[str, ...] = ()
    layouts: tuple[Layout, ...] = ()
    ranks: tuple[int, ...] = ()  # of the first input
    rounding: tuple[str, ...] = ()
    finite: bool = False
    gradient: bool = True
    timeout: float = TIMEOUT

    @staticmethod
    def of(
        torch: str | None,
        dtypes: Any = (),
        layouts: Any = (),
        ranks: Any = (),
        rounding: Any = (),
        finite: bool = False,
        gradient: bool = True,
        timeout: float | None = None,
    ) -> Options:
        """Checks options as they were typed: each is one value or several, and text may hold commas."""
        if torch is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", torch := str(torch)):
            raise ArgumentError(f"torch: expected cpu, cuda or cuda:N, got {torch!r}")
        timeout = TIMEOUT if timeout is None else timeout
        if not (isinstance(timeout, int | float) and 0 < timeout <= _LONGEST_TIMEOUT):
            raise ArgumentError(
                f"timeout: expected seconds, above 0 and up to {_LONGEST_TIMEOUT}, got {timeout!r}"
            )
        options = Options(
            torch,
            _among("dtype", dtypes, [*(dtype.name for dtype in TOKENS), MIXED]),
            _among("layout", layouts, get_args(Layout)),
            tuple(map(int, _among("rank", ranks, [str(rank) for rank in range(17)]))),
            _among("rounding", rounding, _ROUNDINGS),
            finite,
            gradient,
            timeout,
        )
        if torch and "flipped" in options.layouts:
            raise ArgumentError("layout: PyTorch has no negative strides, so its tensors cannot be flipped")
        if len({*options.rounding} & {"16-bit", *_HALVES}) > 1:
            raise ArgumentError("rounding: expected only one of 16-bit, float16 and bfloat16")
        return options

    @property
    def arrays(self) -> str:
        return f"PyTorch's {self.torch} tensors" if self.torch else "NumPy arrays"

    def replaying(self) -> list[str]:
        """The words of a command that runs a case under these options."""
        words = ["--torch", self.torch] if self.torch else []
        words += ["--rounding", ",".join(self.rounding)] if self.rounding else []
        return words + (["--timeout", f"{self.timeout:g}"] if self.timeout != TIMEOUT else [])

    def narrowing(self) -> list[str]:
        """The words of a command that draws the same cases."""
        lists = {"--dtype": self.dtypes, "--layout": self.layouts, "--rank": self.ranks}
        words = [w for flag, values in lists.items() if values for w in (flag, ",".join(map(str, values)))]
        return words + ["--finite"] * self.finite + ["--no-gradient"] * (not self.gradient)

    def allowances(self, *, gradient: bool = False) -> str:
        """What the radii allow, for reports."""
        stated = [_ROUNDINGS[name] for name in self.rounding]
        autograd = ["16-bit intermediates in 16-bit gradients"] if gradient else []
        return "; ".join(["sums in any order", *stated, *autograd])

    def rounding_of(self, problem: Problem, *, gradient: bool = False) -> Rounding:
        """Autograd hands on saved results and gradients in their tensors' types, whatever the kernels do."""
        halves = [_HALVES[name] for name in self.rounding if name in _HALVES]
        if gradient or "16-bit" in self.rounding:
            halves += [view.dtype for view in problem.views.values() if view.dtype in _HALVES.values()]
        tf32 = "tf32" in self.rounding
        return Rounding(
            tensor_cores=tf32 or "tensor-cores" in self.rounding,
            any_order=True,
            tf32=tf32,
            intermediates=next(iter(halves), None),
        )


def _among(option: str, given: Any, known: Collection[str]) -> tuple[Any, ...]:
    if given is None:
        return ()
    values = given if isinstance(given, Iterable) and not isinstance(given, str | type) else [given]
    texts = [getattr(value, "__name__", str(value)).removeprefix("torch.") for value in values]
    words = [word.strip() for text in texts for word in text.split(",")]
    for word in words:
        if word not in known:
            raise ArgumentError(f"{option}: expected one of {', '.join(known)}, got {word!r}")
    return tuple(dict.fromkeys(words))
