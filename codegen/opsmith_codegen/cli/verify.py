"""`codegen verify`."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .against import (
    Against,
    Dtypes,
    Finite,
    Layouts,
    NoGradient,
    Ranks,
    Roundings,
    Timeout,
    Torch,
    check_usage,
)
from .options import DeviceName, Html, Json, Operators, Package
from .session import CHECK_FAILED, environment, session
from .summary import progress, summarise
from .terminal import count, print_json, say, short

if TYPE_CHECKING:
    from opsmith.against.function import Function

_MOST_DEFAULT_JOBS = 8  # each opens the device for itself


def verify(
    operators: Operators = None,
    package: Package = None,
    quick: Annotated[bool, typer.Option("--quick", help="About 4 programs an operator, not 32.")] = False,
    deep: Annotated[bool, typer.Option("--deep", help="Cover pairs of ranks, dtypes, layouts...")] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Draw other cases.")] = 0,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", metavar="N", min=1, help="Processes. Default: one for each core, up to 8."
        ),
    ] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run share I of N, counting from 1.")] = "1/1",
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML here.")] = None,
    html: Html = None,
    device: DeviceName = None,
    oclgrind: Annotated[
        bool,
        typer.Option(
            "--oclgrind",
            help="Run on the simulator, which finds races, stray accesses and uninitialised reads.",
        ),
    ] = False,
    replay: Annotated[
        str | None, typer.Option(metavar="CASE", help="Run one case, as a failure printed it.")
    ] = None,
    as_json: Json = False,
    against: Against = None,
    torch: Torch = None,
    dtypes: Dtypes = None,
    layouts: Layouts = None,
    ranks: Ranks = None,
    finite: Finite = False,
    no_gradient: NoGradient = False,
    rounding: Roundings = None,
    timeout: Timeout = None,
) -> None:
    """Check the kernels, or someone else's function, against the references.

    \b
    Examples:
      codegen verify
      codegen verify my_op --deep --device gpu
      codegen verify --quick --shard 1/4 --junit results.xml
      codegen verify --html report.html
      codegen verify my_op --against mine.py:my_op --torch cuda --dtype float16
    """
    if quick and deep:
        raise typer.BadParameter("choose one of --quick and --deep")
    if oclgrind and device:
        raise typer.BadParameter("--oclgrind is a device: leave out --device")
    if replay is not None and len(operators or ()) != 1:
        raise typer.BadParameter("--replay needs exactly one operator")
    if against is not None and (oclgrind or device):
        raise typer.BadParameter("--against runs no kernel of ours: leave out --device and --oclgrind")
    narrowing = {"--dtype": dtypes, "--layout": layouts, "--rank": ranks, "--finite": finite}
    described = {"--torch": torch, "--no-gradient": no_gradient, "--rounding": rounding, "--timeout": timeout}
    check_usage(against, operators or (), narrowing | described)
    with session("oclgrind" if oclgrind else device, as_json=as_json):
        function = None
        if against is not None:
            from opsmith.against.function import Function
            from opsmith.against.options import Options

            options = Options.of(torch, dtypes, layouts, ranks, rounding, finite, not no_gradient, timeout)
            function = Function(against, options)
        if html:
            from opsmith_codegen.reports.pages import check_target

            check_target(html)
        if operators and replay is not None:
            report = _replay(package, operators[0], replay, function, html, quiet=as_json)
        else:
            report = verify_package(
                package,
                operators or (),
                function=function,
                level="quick" if quick else "deep" if deep else None,
                seed=seed,
                jobs=jobs,
                shard=_parse_shard(shard),
                junit=junit,
                html=html,
                quiet=as_json,
            )
    if as_json:
        print_json(report)
    raise typer.Exit(0 if report["ok"] else CHECK_FAILED)


def verify_package(
    package: Path | None,
    operators: Sequence[str] = (),
    *,
    function: Function | None = None,
    level: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    shard: tuple[int, int] = (1, 1),
    junit: Path | None = None,
    html: Path | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Runs a package's suites, on its kernels or on a function. Prints and returns what they found."""
    from opsmith.against.suite import Suite
    from opsmith.backend.opencl import drivers
    from opsmith.verify.effort import level_and_seed
    from opsmith.verify.suite import verify_command
    from opsmith.verify.tally import limit_text, skips_text

    from .packages import find_operators, load_operator
    from .suites import Results, run_suites

    level, seed = level_and_seed(level, seed)
    folder, names = find_operators(package, operators)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(b"")
    theirs = function and Suite(load_operator(folder, names[0]), function, level, seed)
    if theirs:
        with theirs.function:  # What cannot be loaded is bad input, and no failed test.
            device, tests = theirs.options.arrays, len(theirs.tests)
        subject, jobs = f"{theirs.function.address} as {names[0]}", min(jobs or _default_jobs(), tests)
    else:
        subject = count(len(names), "operator")
        device = drivers.select(os.environ.get("OPSMITH_DEVICE", "")).name
    say(f"Verifying {subject} on {device} ({level} suites, seed {seed})", err=quiet)
    started = time.monotonic()
    with environment({"OPSMITH_SUITE": level, "OPSMITH_SEED": str(seed)}), progress() as show:
        results = Results(show)
        if names:
            run_suites(
                folder, names, results, function, jobs=jobs or _default_jobs(), shard=shard, junit=junit
            )
    seconds = time.monotonic() - started

    def command(name: str, *words: str) -> str:
        return theirs.command(*words) if theirs else verify_command(folder / name, *words)

    remarks = []
    for name, totals in sorted(results.operators.items()):
        for sentence, limit in sorted(totals.limits.items()):
            remarks.append(limit_text(sentence, limit.cases))
            remarks += [f"  replay: {command(name, '--replay', limit.case)}"] * (len(names) == 1)
        remarks += [*skips_text(totals.skips), *theirs.remarks(totals.returned)] if theirs else []
    if not quiet:
        summarise(results, seconds, remarks, ours=not theirs)
    if html:
        from opsmith_codegen.reports.verification import save_verification

        words = [*([] if level == "default" else [f"--{level}"]), "--seed", str(seed)]
        suites = f"{level}, seed {seed}" + f", share {shard[0]} of {shard[1]}" * (shard[1] > 1)
        facts = {"Function": str(theirs.function.address)} if theirs else {}
        facts |= {
            "Device": device,
            "Package": str(short(folder)),
            "Suites": suites,
            "Time": f"{seconds:.0f} s",
        }
        words += theirs.options.narrowing() if theirs else []
        commands = {name: command(name, *words) for name in results.operators}
        save_verification(
            html,
            results.operators,
            ok=results.ok,
            facts=facts,
            commands=commands,
            errors=results.errors,
            remarks=remarks,
        )
        say(f"Wrote {html}", err=quiet)
    return {
        "ok": results.ok,
        "device": device,
        "level": level,
        "seed": seed,
        "seconds": seconds,
        "operators": {name: totals.as_data() for name, totals in sorted(results.operators.items())},
        "errors": results.errors,
        "remarks": remarks,
        **({"against": {"function": theirs.function.address, **vars(theirs.options)}} if theirs else {}),
    }


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise typer.BadParameter(f"expected I/N with 1 <= I <= N, got {text!r}", param_hint="--shard")
    return int(found[1]), int(found[2])


def _default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_JOBS)


def _replay(
    package: Path | None, name: str, text: str, function: Function | None, html: Path | None, *, quiet: bool
) -> dict[str, Any]:
    from opsmith.against.suite import Suite
    from opsmith.verify.suite import replay

    from .calls import report_data
    from .packages import find_operator

    op = find_operator(package, name)
    if function:
        with function:
            report, tally, explanation = Suite(op, function).replay(text)
        facts = {"Function": str(function.address), "Device": function.options.arrays}
    else:
        from opsmith.backend.devices import current_device

        report, tally, explanation = replay(op, text)
        facts = {"Device": current_device().name}
    if not quiet:
        say(explanation)
    if html:
        from opsmith_codegen.reports.verification import save_replay

        save_replay(html, op, tally, None if report.ok else explanation, facts)
        say(f"Wrote {html}", err=quiet)
    return report_data(report) | {"explanation": explanation}
