"""What `codegen verify` prints while its tests run, and after them."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from .terminal import count, say

if TYPE_CHECKING:
    from opsmith_codegen.reports.totals import Totals

    from .suites import Results

_SHOWN_FAILURES = 3  # for each operator


@contextlib.contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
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


def summarise(results: Results, seconds: float, remarks: Sequence[str], *, ours: bool) -> None:
    operators = dict(sorted(results.operators.items()))
    for error in results.errors:
        say(error)
    for totals in operators.values():
        for failure in totals.failures[:_SHOWN_FAILURES]:
            say(f"\nFAILED {failure.test}", colour="red")
            say(failure.explanation)
        for failure in totals.failures[_SHOWN_FAILURES:]:
            say(f"FAILED {failure.test}", colour="red")

    _print_table(operators, ours=ours)
    for line in remarks:
        say(line)

    failed = [name for name, totals in operators.items() if totals.failures]
    passed = sum(totals.passed for totals in operators.values())
    verified = count(sum(totals.passed > 0 for totals in operators.values()), "operator")
    if results.ok:
        say(f"Verified {verified}: {passed:,} cases passed in {seconds:.0f} s", colour="green")
    elif failed or results.errors:
        say(f"Failed: {', '.join(failed) or 'pytest could not run the suites'}", colour="red")
    else:
        say("Failed: nothing was verified", colour="red")


def _print_table(operators: Mapping[str, Totals], *, ours: bool) -> None:
    """Someone else's function has no programs of ours, and may skip cases."""
    width = max(map(len, ["operator", *operators]))
    if operators:
        first = "programs" if ours else " skipped"
        say(f"\n{'operator':{width}}  {first}  cases passed  inconclusive  out of range  seconds  result")
    for name, totals in operators.items():
        result = "FAILED" if totals.failures else "ok" if totals.passed else "nothing verified"
        number = len(totals.programs) if ours else totals.skips.total()
        cases = "  ".join(f"{n:12,}" for n in (totals.passed, totals.inconclusive, totals.out_of_range))
        figures = f"{number:8,}  {cases}  {totals.seconds:7.1f}"
        say(f"{name:{width}}  {figures}  {result}", colour=None if result == "ok" else "red")
