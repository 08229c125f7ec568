"""`codegen verify`."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import DeviceName, Html, Json, Operators, Package
from .session import CHECK_FAILED, environment, session
from .terminal import count, print_json, say, short

if TYPE_CHECKING:
    from .suites import Results

_MOST_DEFAULT_JOBS = 8  # each opens the device for itself
_SHOWN_FAILURES = 3  # for each operator


def verify(
    operators: Operators = None,
    package: Package = None,
    quick: Annotated[bool, typer.Option("--quick", help="About 4 programs an operator, not 20.")] = False,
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
) -> None:
    """Check the kernels against their references.

    \b
    Examples:
      codegen verify
      codegen verify my_op --deep --device gpu
      codegen verify --quick --shard 1/4 --junit results.xml
      codegen verify --html report.html
    """
    if quick and deep:
        raise typer.BadParameter("choose one of --quick and --deep")
    if oclgrind and device:
        raise typer.BadParameter("--oclgrind is a device: leave out --device")
    if replay is not None and len(operators or ()) != 1:
        raise typer.BadParameter("--replay needs exactly one operator")
    with session("oclgrind" if oclgrind else device, as_json=as_json):
        if html:
            from opsmith_codegen.reports.pages import check_target

            check_target(html)
        if operators and replay is not None:
            report = _replay(package, operators[0], replay, html, quiet=as_json)
        else:
            report = verify_package(
                package,
                operators or (),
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
    level: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    shard: tuple[int, int] = (1, 1),
    junit: Path | None = None,
    html: Path | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Runs a package's suites, prints what they found unless it is to be quiet, and returns that as data."""
    from opsmith import ArgumentError
    from opsmith.backend.opencl import drivers
    from opsmith.verify.effort import LEVELS

    from .packages import find_operators
    from .suites import Results, run_suites

    level = level or os.environ.get("OPSMITH_SUITE") or "default"
    if level not in LEVELS:
        raise ArgumentError(f"OPSMITH_SUITE: expected one of {', '.join(LEVELS)}, got {level!r}")
    folder, names = find_operators(package, operators)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(b"")
    device = drivers.select(os.environ.get("OPSMITH_DEVICE", "")).name
    say(f"Verifying {count(len(names), 'operator')} on {device} ({level} suites, seed {seed})", err=quiet)
    started = time.monotonic()
    with environment({"OPSMITH_SUITE": level, "OPSMITH_SEED": str(seed)}), _progress() as show:
        results = Results(show)
        if names:
            run_suites(folder, names, results, jobs=jobs or _default_jobs(), shard=shard, junit=junit)
    seconds = time.monotonic() - started
    if not quiet:
        _summarise(results, seconds)
    if html:
        from opsmith.verify.suite import verify_command
        from opsmith_codegen.reports.verification import save_verification

        options = [*([] if level == "default" else [f"--{level}"]), "--seed", str(seed)]
        suites = f"{level}, seed {seed}" + f", share {shard[0]} of {shard[1]}" * (shard[1] > 1)
        facts = {
            "Device": device,
            "Package": str(short(folder)),
            "Suites": suites,
            "Time": f"{seconds:.0f} s",
        }
        commands = {name: verify_command(folder / name, *options) for name in results.operators}
        save_verification(
            html, results.operators, ok=results.ok, facts=facts, commands=commands, errors=results.errors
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
    }


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise typer.BadParameter(f"expected I/N with 1 <= I <= N, got {text!r}", param_hint="--shard")
    return int(found[1]), int(found[2])


def _default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_JOBS)


def _replay(package: Path | None, name: str, text: str, html: Path | None, *, quiet: bool) -> dict[str, Any]:
    from opsmith.verify.suite import replay

    from .calls import report_data
    from .packages import find_operator

    op = find_operator(package, name)
    report, explanation = replay(op, text)
    if not quiet:
        say(explanation)
    if html:
        from opsmith_codegen.reports.verification import save_replay

        save_replay(html, op, text, report, explanation)
        say(f"Wrote {html}", err=quiet)
    return report_data(report) | {"explanation": explanation}


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and elsewhere a line for each quarter of the tests."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    stream = sys.stderr  # pytest replaces it while it runs
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=Console(file=stream), transient=True, disable=not stream.isatty()) as bar:
        task = bar.add_task("Tests", total=None)

        def show(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if bar.disable and 0 < done < total and 4 * done // total > 4 * (done - 1) // total:
                print(f"  {done} of {total} tests", file=stream, flush=True)

        yield show


def _summarise(results: Results, seconds: float) -> None:
    operators = dict(sorted(results.operators.items()))
    for error in results.errors:
        say(error)
    for totals in operators.values():
        for failure in totals.failures[:_SHOWN_FAILURES]:
            say(f"\nFAILED {failure.test}", colour="red")
            say(failure.explanation)
        for failure in totals.failures[_SHOWN_FAILURES:]:
            say(f"FAILED {failure.test}", colour="red")

    width = max(map(len, ["operator", *operators]))
    if operators:
        say(f"\n{'operator':{width}}  programs  cases passed  inconclusive  seconds  result")
    for name, totals in operators.items():
        result = "FAILED" if totals.failures else "ok" if totals.passed else "nothing verified"
        figures = (
            f"{len(totals.programs):8}  {totals.passed:12,}  {totals.inconclusive:12,}  {totals.seconds:7.1f}"
        )
        say(f"{name:{width}}  {figures}  {result}", colour=None if result == "ok" else "red")

    failed = [name for name, totals in operators.items() if totals.failures]
    passed = sum(totals.passed for totals in operators.values())
    verified = count(sum(totals.passed > 0 for totals in operators.values()), "operator")
    if results.ok:
        say(f"Verified {verified}: {passed:,} cases passed in {seconds:.0f} s", colour="green")
    elif failed or results.errors:
        say(f"Failed: {', '.join(failed) or 'pytest could not run the suites'}", colour="red")
    else:
        say("Failed: nothing was verified", colour="red")
