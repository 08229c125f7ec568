"""`codegen bench`."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .against import Against, Timeout, Torch, check_usage
from .calls import measurement_data, rate_text, time_text
from .options import ARGUMENTS_HELP, DeviceName, Html, Json, Package
from .session import CHECK_FAILED, session
from .terminal import digits, print_json, print_table, say, track

if TYPE_CHECKING:
    from opsmith.against.function import Function
    from opsmith.bench.measure import Measurement
    from opsmith.core.problem import View
    from opsmith.operator import Operator

_COLUMNS = ("operator", "shape", "dtype", "schedule", "time", "rate", "of copy")
_BESIDE = ("theirs", "theirs / ours")
_FIGURES = _COLUMNS[4:] + _BESIDE


class FloatType(StrEnum):
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"


@dataclass(frozen=True)
class _Job:
    title: str
    layout: str  # empty where the command line gave each tensor its own
    measure: Callable[[], Measurement]
    arguments: Mapping[str, Any] = field(default_factory=dict)  # where the command line gave them


@dataclass(frozen=True)
class _Row:
    ours: Measurement
    layout: str
    theirs: float | None  # seconds


def bench(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="OP|ARG", help=f"The operators. Default: all. {ARGUMENTS_HELP}"),
    ] = None,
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
    html: Html = None,
    as_json: Json = False,
    against: Against = None,
    torch: Torch = None,
    timeout: Timeout = None,
) -> None:
    """Time operators on data that is already on the device.

    With ARGs it times that call of one operator. Without, it picks sizes that suit the device.

    \b
    Examples:
      codegen bench
      codegen bench my_op --dtype float16 --dtype float32 --layouts --html speed.html
      codegen bench my_op x=float16[4096,1024] axis=1 --json
      codegen bench my_op --against mine.py:my_op --torch cuda
    """
    arguments = [word for word in words or () if "=" in word]
    operators = [word for word in words or () if "=" not in word]
    if arguments and len(operators) != 1:
        raise typer.BadParameter(f"arguments such as {arguments[0]} need exactly one operator")
    if arguments and (dtype or layouts or megabytes):
        raise typer.BadParameter("the arguments fix the call: leave out --dtype, --layouts and --megabytes")
    check_usage(against, operators, {"--torch": torch, "--timeout": timeout})

    from opsmith.against.function import Function
    from opsmith.against.options import Options
    from opsmith.backend.devices import current_device
    from opsmith.bench.timing import copy_rate
    from opsmith.core.errors import ArgumentError
    from opsmith_codegen.reports.pages import check_target

    from .packages import find_operators, load_operator

    with session(device, as_json=as_json), contextlib.ExitStack() as stack:
        if html:
            check_target(html)
        folder, names = find_operators(package, operators)
        ops = [load_operator(folder, name) for name in names]
        if arguments:
            jobs = [_given_call(ops[0], arguments)]
        else:
            jobs = _usual_calls(ops, dtype or [FloatType.FLOAT32], layouts, megabytes and megabytes << 20)
        function = None
        if against is not None:
            function = stack.enter_context(Function(against, Options.of(torch, timeout=timeout)))
        chosen = current_device()
        if chosen.is_simulator:
            raise ArgumentError(f"{chosen.name} is a simulator, so its times mean nothing")
        rate = copy_rate(chosen)
        say(f"{chosen.name} copies {digits(rate / 1e9)} GB/s, counting bytes read and written", err=as_json)
        if function:
            say(
                f"Theirs is {against} on {function.options.arrays}. Its results are not checked here",
                err=as_json,
            )
        timed, failures = _run(jobs, function)
        columns = _COLUMNS + _BESIDE * bool(function)
        if html:
            _save_page(html, ops, columns, timed, failures, rate)

    if as_json:
        results = [
            measurement_data(row.ours) | ({"against_seconds": row.theirs} if function else {})
            for row in timed
        ]
        report = {"device": chosen.name, "copy_bytes_per_second": rate, "results": results}
        print_json({"ok": not failures, **report, "failures": failures})
    else:
        print_table(columns, [_cells(row, rate) for row in timed], _FIGURES)
    if html:
        say(f"Wrote {html}", err=as_json)
    for failure in failures:
        say(failure, colour="red", err=True)
    raise typer.Exit(CHECK_FAILED if failures else 0)


def _given_call(op: Operator, words: Sequence[str]) -> _Job:
    from opsmith.bench.measure import measure_call

    from .arguments import overload_for, parse, problem_of_call

    op = overload_for(op, words)
    call = parse(op.signature, words)
    problem_of_call(op.signature, call)  # A mistake in the words is bad input, not a failed job.
    return _Job(op.name, "", functools.partial(measure_call, op, call), call)


def _usual_calls(
    ops: Sequence[Operator], float_types: Sequence[FloatType], layouts: bool, nbytes: int | None
) -> list[_Job]:
    import numpy as np

    from opsmith.bench.measure import measure

    jobs = []
    for op in ops:
        for float_type in dict.fromkeys(float_types):
            for layout in ("packed", *(op.signature.layouts if layouts else ())):
                timer = functools.partial(measure, op, np.dtype(float_type.value), layout, nbytes)
                jobs.append(_Job(f"{op.name} ({float_type}, {layout})", layout, timer))
    return jobs


def _run(jobs: Sequence[_Job], function: Function | None) -> tuple[list[_Row], list[str]]:
    """A row for each job that ran, and a message for each that did not."""
    from opsmith.against.timing import time_function
    from opsmith.core.errors import ArgumentError, DeviceError, VerificationError

    timed, failures = [], []
    for job in track(jobs, "Compiling, verifying and timing"):
        try:
            ours = job.measure()
            theirs = time_function(function, ours.problem, job.arguments) if function else None
            timed.append(_Row(ours, job.layout, theirs))
        except (ArgumentError, DeviceError, VerificationError, IndexError) as error:
            failures.append(f"{job.title} was not timed: {error}")
    return timed, failures


def _save_page(
    path: Path,
    ops: Sequence[Operator],
    columns: Sequence[str],
    timed: Sequence[_Row],
    failures: Sequence[str],
    copy_rate: float,
) -> None:
    from opsmith.backend.devices import current_device
    from opsmith.bench.timing import arithmetic_rate
    from opsmith_codegen.reports.operations import operations
    from opsmith_codegen.reports.speed import save_speed
    from opsmith_codegen.reports.timed import Timed

    device, by_name = current_device(), {op.name: op for op in ops}
    roofs = {
        acc.name: arithmetic_rate(device, acc) for acc in dict.fromkeys(row.ours.problem.acc for row in timed)
    }
    for found in (row.ours for row in timed):  # No roof lies below a rate that a matrix product has reached.
        roofs[found.problem.acc.name] = max(roofs[found.problem.acc.name], found.flops / found.seconds)
    calls = [
        Timed(
            operator=row.ours.problem.signature.name,
            dtype=_largest(row.ours).dtype.name,
            layout="" if row.layout == "packed" else row.layout,
            cells=_cells(row, copy_rate),
            seconds=row.ours.seconds,
            nbytes=row.ours.nbytes,
            operations=operations(by_name[row.ours.problem.signature.name], row.ours),
            copy_rate=copy_rate,
            arithmetic_rate=roofs[row.ours.problem.acc.name],
        )
        for row in timed
    ]
    facts = {"Device": device.name, "Copy rate": f"{digits(copy_rate / 1e9)} GB/s"}
    facts |= {f"Multiply-adds in {name}": f"{digits(rate / 1e12)} TFLOP/s" for name, rate in roofs.items()}
    save_speed(path, calls, columns=columns, copy_rate=copy_rate, roofs=roofs, facts=facts, failures=failures)


def _largest(found: Measurement) -> View:
    return max(found.problem.views.values(), key=lambda view: math.prod(view.shape))


def _cells(row: _Row, copy_rate: float) -> list[str]:
    found, layout = row.ours, row.layout
    largest = _largest(found)
    shape = "x".join(map(str, largest.shape)) or "scalar"
    return [
        found.problem.signature.name,
        shape if layout in ("", "packed") else f"{shape} {layout}",
        largest.dtype.name,
        "+".join(found.schedules),
        time_text(found.seconds),
        rate_text(found),
        f"{found.nbytes / found.seconds / copy_rate:.0%}",
        *([time_text(row.theirs), f"{digits(row.theirs / found.seconds)}x"] if row.theirs else []),
    ]
