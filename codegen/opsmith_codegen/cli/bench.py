"""`codegen bench`."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from .options import DeviceName, Operators, Package
from .terminal import say, track

if TYPE_CHECKING:
    from opsmith.bench.measure import Measurement
    from opsmith.operator import Operator

_COLUMNS = ("operator", "shape", "dtype", "schedule", "time", "rate", "of copy")
_FIGURES = _COLUMNS[4:]


class FloatType(StrEnum):
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"


def bench(
    operators: Operators = None,
    package: Package = None,
    device: DeviceName = None,
    dtype: Annotated[
        list[FloatType] | None, typer.Option(help="Of the float inputs; may be repeated. Default: float32.")
    ] = None,
    layouts: Annotated[bool, typer.Option("--layouts", help="Also time each layout of the spec.")] = False,
    megabytes: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Of a call's tensors. Default: four times the device's cache."),
    ] = None,
) -> None:
    """Time the operators on resident data, at sizes that suit the device."""
    from opsmith.bench.timing import copy_rate
    from opsmith.device import current_device
    from opsmith.errors import ArgumentError, DeviceError

    from ..spec import SpecError
    from .packages import find_package, load_operator, select_operators
    from .suites import environment

    with environment({} if device is None else {"OPSMITH_DEVICE": device}):
        try:
            folder = find_package(package)
            ops = [load_operator(folder, name) for name in select_operators(folder, operators or ())]
            chosen = current_device()
            if chosen.is_simulator:
                raise ArgumentError(f"{chosen.name} is a simulator, so its times mean nothing")
            rate = copy_rate(chosen)
        except (SpecError, ArgumentError, DeviceError, ImportError, OSError) as error:
            say(str(error), err=True)
            raise typer.Exit(2) from None

        say(f"{chosen.name} copies {_digits(rate / 1e9)} GB/s, counting bytes read and written")
        jobs = [
            (op, float_type, layout)
            for op in ops
            for float_type in dict.fromkeys(dtype or [FloatType.FLOAT32])
            for layout in ("packed", *(op.signature.layouts if layouts else ()))
        ]
        rows, failures = _run(jobs, megabytes and megabytes << 20, rate)
    _print_table(rows)
    for failure in failures:
        say(failure, colour="red", err=True)
    raise typer.Exit(1 if failures else 0)


def _run(
    jobs: Sequence[tuple[Operator, FloatType, str]], nbytes: int | None, copy_rate: float
) -> tuple[list[list[str]], list[str]]:
    """A row for each job that ran, and a message for each that did not."""
    import numpy as np

    from opsmith.bench.measure import measure
    from opsmith.errors import ArgumentError, DeviceError, VerificationError

    rows, failures = [], []
    for op, float_type, layout in track(jobs, "Compiling, verifying and timing"):
        try:
            found = measure(op, np.dtype(float_type.value), layout, nbytes)
        except (ArgumentError, DeviceError, VerificationError, IndexError) as error:
            failures.append(f"{op.name} ({float_type}, {layout}) was not timed: {error}")
        else:
            rows.append([op.name, *_cells(found, layout, copy_rate)])
    return rows, failures


def _cells(found: Measurement, layout: str, copy_rate: float) -> list[str]:
    largest = max(found.problem.views.values(), key=lambda view: math.prod(view.shape))
    shape = "x".join(map(str, largest.shape)) or "scalar"
    byte_rate = found.nbytes / found.seconds
    flop_rate = found.flops / found.seconds
    return [
        shape if layout == "packed" else f"{shape} {layout}",
        largest.dtype.name,
        "+".join(found.schedules),
        _time(found.seconds),
        f"{_digits(flop_rate / 1e12)} TFLOP/s" if found.flops else f"{_digits(byte_rate / 1e9)} GB/s",
        f"{byte_rate / copy_rate:.0%}",
    ]


def _time(seconds: float) -> str:
    return f"{_digits(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{_digits(seconds * 1e6)} us"


def _digits(value: float) -> str:
    """Three significant digits, and never a positive exponent."""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    watched = sys.stdout.isatty()
    ruled = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table = ruled if watched else Table(box=None, pad_edge=False)
    for column in _COLUMNS:
        table.add_column(column, justify="right" if column in _FIGURES else "left", no_wrap=" " not in column)
    for row in rows:
        table.add_row(*row)
    if rows:
        Console(width=None if watched else 1000, markup=False).print(table)
