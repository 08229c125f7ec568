"""Races a float16 and a float32 call of every operator in specs/ against PyTorch, and prints the table.

The method is that of race.py. Worker processes first compile, verify and compare their calls side by side.
Each then times its own while the others are idle. The exit status is 1 if a call fails, disagrees with
PyTorch, is not reached in time, or is missing.
"""

from __future__ import annotations

import argparse
import functools
import os
import re
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import race_report as report
from catalogue_report import markdown
from race import KEEP_FREED_MEMORY
from race_report import Row
from workers import Failure, Workers

SPECS = Path(__file__).parents[1] / "specs"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-k", default="", type=re.compile, metavar="REGEX", help="of names such as 'softmax f16'")
    add("--scale", type=float, default=1, help="multiplies each batch size")
    add("--no-compile", action="store_true", help="leave torch.compile out")
    add("-j", type=int, default=min(os.cpu_count() or 1, 16), help="worker processes")
    add("--ms", type=float, default=15, help="of timing for each side of a call")
    add(
        "--case-limit",
        type=float,
        default=60,
        metavar="SECONDS",
        help="to prepare a call; a sixth to time it",
    )
    add("--time-limit", type=float, default=float("inf"), metavar="SECONDS", help="then stop and report")
    add("--plans", action="store_true", help="add each call's plan to the table")
    add("--json", type=Path, metavar="FILE")
    add("--markdown", type=Path, metavar="FILE")
    add("--merge", type=Path, nargs="+", metavar="JSON", help="report on earlier runs, and run nothing")
    return parser.parse_args()


def start_worker() -> None:
    import catalogue_tasks

    catalogue_tasks.start()


def run(options: argparse.Namespace) -> report.Results:
    start = time.monotonic()
    environment = KEEP_FREED_MEMORY | {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        lanes = [Workers(1, start_worker, environment) for _ in range(options.j)]
        stack.callback(_close, lanes)
        # Importing PyTorch takes seconds, which the workers spend on it too.
        import catalogue_cases as cases
        import catalogue_tasks as tasks

        settings = tasks.Settings(options.scale, not options.no_compile, options.ms / 1000)
        calls = list(cases.calls(options.scale))
        rows = {call.name: tasks.blank_row(call) for call in calls if options.k.search(call.name)}
        for row in rows.values():
            row.error = "not reached in time"
        waiting = deque(
            sorted(rows, key=lambda name: rows[name].set not in cases.COMPILED)
        )  # the slow ones first

        def prepare(lane: Workers) -> list[Row]:
            task, prepared = functools.partial(tasks.prepare, settings), []
            for name in _drained(waiting):
                for _, outcome in lane.map(
                    task, [name], options.case_limit, start + 0.7 * options.time_limit
                ):
                    _record(rows, name, outcome)
                    prepared += [outcome] if isinstance(outcome, Row) else []
            return prepared

        with ThreadPoolExecutor(len(lanes)) as threads:
            shares = list(threads.map(prepare, lanes))
        print(f"Prepared {sum(map(len, shares))} calls in {time.monotonic() - start:.0f} s", file=sys.stderr)

        [(_, track)] = lanes[0].map(tasks.survey, [settings], options.case_limit)
        if isinstance(track, Failure):
            sys.exit(f"The race cannot start: {track.details or track.message}")
        for lane, share in zip(lanes, shares):
            for row in share:
                # A worker that was replaced after a failure must start and load its programs again.
                limit = options.case_limit / (1 if lane.restarted else 6)
                task = functools.partial(tasks.time, settings)
                for _, outcome in lane.map(task, [row], limit, start + options.time_limit):
                    _record(rows, row.name, outcome)

    bounded = {call.name for call in calls if call.read_whole}
    for row in rows.values():
        row.floor = row.nbytes / track.copy_rate if row.name in bounded else 0
        row.error = row.error or ("" if row.ours else "not reached in time")
    raced = {call.op for call in calls}
    missing = (path.stem for path in sorted(SPECS.glob("*.yaml")) if path.stem not in raced)
    blanks = [Row("", op, "", "", False, False, error="it has no call to race") for op in missing]
    print(f"Took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return report.Results([track.description], [*rows.values(), *blanks])


def _close(lanes: Sequence[Workers]) -> None:
    with ThreadPoolExecutor(len(lanes)) as threads:
        list(threads.map(Workers.__exit__, lanes))


def _drained(waiting: deque[str]) -> Iterator[str]:
    """Takes from a queue that other threads take from too."""
    while True:
        try:
            yield waiting.popleft()
        except IndexError:
            return


def _record(rows: dict[str, Row], name: str, outcome: Row | Failure) -> None:
    if isinstance(outcome, Failure):
        rows[name].error, rows[name].details = outcome.message, outcome.details
    else:
        rows[name] = outcome


def main() -> int:
    options = parse()
    results = report.Results.load(options.merge) if options.merge else run(options)
    text = markdown(results, options.plans)
    for path, content in (options.json, results.json()), (options.markdown, text):
        if path:
            path.write_text(content, "utf-8")
    print(text, end="")
    return int(any(row.error for row in results.rows))


if __name__ == "__main__":
    sys.exit(main())
