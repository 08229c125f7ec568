"""Races the shipped operators against PyTorch, on the device that OPSMITH_DEVICE names.

Both sides run in one process, on the same resident data, and are timed as a queue of back-to-back calls.
Tensors that would fit in the cache are rotated. The floor is the fewest bytes over the measured copy rate.
The exit status is 1 if a case fails, disagrees with the peer, or is not reached in time.
"""

from __future__ import annotations

import argparse
import functools
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import race_report as report
import race_tasks as tasks
from race_cases import SETS
from race_tasks import Entry
from workers import ONE_THREAD, Failure, Workers

# Our outputs come from a pool. On a CPU PyTorch's come from malloc, and unless glibc keeps freed memory too,
# the race measures PyTorch's page faults and not its kernels. Small cached chunks would block the reuse.
MALLOC = ("mmap_max=0", f"trim_threshold={16 << 30}", "tcache_count=0", "mxfast=0")
KEEP_FREED_MEMORY = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in MALLOC)}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sets", nargs="*", metavar="SET", help=f"{', '.join(SETS)} (default: core)")
    add("-k", action="append", default=[], type=re.compile, metavar="REGEX", help="names must match each")
    add("--part", choices=["all", "tuned", "held-out"], default="all")
    add("--shard", type=shard, default=(1, 1), metavar="I/N", help="every Nth case, from the Ith")
    add("--scale", type=float, default=1, help="multiplies each batch size")
    add("--list", action="store_true", help="print the cases, and run nothing")
    add("--no-peers", action="store_true", help="time our side alone, without PyTorch")
    add("--compile", action="store_true", help="race torch.compile too")
    add("-j", type=int, default=min(os.cpu_count() or 1, 16), help="processes that fill the caches; 0: none")
    add("--ms", type=float, default=30, help="of timing for each side of a case")
    add("--case-limit", type=float, default=120, metavar="SECONDS")
    add("--time-limit", type=float, default=float("inf"), metavar="SECONDS", help="then stop and report")
    add("--brief", action="store_true", help="print no plans")
    add("--json", type=Path, metavar="FILE", help="rewritten after each case")
    add("--markdown", type=Path, metavar="FILE")
    add("--merge", type=Path, nargs="+", metavar="JSON", help="report on earlier runs, and run nothing")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"no set is named {', '.join(sorted(unknown))}")
    if options.compile and options.no_peers:
        parser.error("--compile needs the peers")
    if not options.merge and not select(options):
        parser.error("no case matches")
    return options


def shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise ValueError(text)
    return index, count


def select(options: argparse.Namespace) -> list[Entry]:
    entries = [
        Entry(name, case.scaled(options.scale))
        for name in dict.fromkeys(options.sets or ["core"])
        for case in SETS[name]
        if all(pattern.search(case.name) for pattern in options.k)
        and options.part in ("all", "held-out" if case.held_out else "tuned")
    ]
    index, count = options.shard
    return entries[index - 1 :: count]


class Race:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.settings = tasks.Settings(not options.no_peers, options.compile, options.ms / 1000)
        self.results = report.Results()
        self.start = time.monotonic()
        self.deadline = self.start + options.time_limit

    def run(self, entries: list[Entry]) -> None:
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # Our own workers are the parallel ones.
        with Workers(1, functools.partial(tasks.prepare, self.settings), KEEP_FREED_MEMORY) as timer:
            for entry, failure in self.warm("our programs", tasks.warm_ours, entries):
                entries.remove(entry)
                self.record(entry, failure)
            if self.options.compile:
                compiled = [entry for entry in entries if tasks.compiles(entry.case)]
                self.warm("compiled peers", tasks.warm_compiled, compiled)

            [(_, track)] = timer.map(tasks.survey, [self.settings], self.options.case_limit)
            if isinstance(track, Failure):
                sys.exit(f"The race cannot start: {track.details or track.message}")
            self.results.runs.append(track.description)
            print(track.description, report.heading(), sep="\n", flush=True)
            race = functools.partial(tasks.race, self.settings, track)
            for entry, outcome in timer.map(race, entries, self.options.case_limit, self.deadline):
                self.record(entry, outcome)

    def warm(
        self, what: str, task: Callable[[Entry], None], entries: list[Entry]
    ) -> list[tuple[Entry, Failure]]:
        """Runs a task for each entry in parallel, in at most half of the time left. Returns the failures."""
        if not self.options.j or not entries:
            return []
        start = time.monotonic()
        with Workers(min(self.options.j, len(entries)), environment=ONE_THREAD) as workers:
            outcomes = list(workers.map(task, entries, self.options.case_limit, (start + self.deadline) / 2))
        failures = [(entry, outcome) for entry, outcome in outcomes if isinstance(outcome, Failure)]
        done = f"{len(outcomes) - len(failures)} of {len(entries)}"
        print(f"Warmed {what} for {done} cases in {time.monotonic() - start:.0f} s", flush=True)
        return failures

    def record(self, entry: Entry, outcome: report.Row | Failure) -> None:
        if isinstance(outcome, Failure):
            row = entry.row()
            row.error, row.details = outcome.message, outcome.details
        else:
            row = outcome
        self.results.rows.append(row)
        print(report.line(row, with_plan=not self.options.brief), flush=True)
        if self.options.json:
            self.options.json.write_text(self.results.json(), "utf-8")


def main() -> int:
    options = parse()
    missed = 0
    if options.merge:
        results = report.Results.load(options.merge)
    elif options.list:
        for entry in select(options):
            print(entry.set, entry.case.name + " *" * entry.case.held_out)
        return 0
    else:
        race = Race(options)
        race.run(select(options))
        results = race.results
        missed = len(select(options)) - len(results.rows)
        print(f"\nTook {time.monotonic() - race.start:.0f} s" + f"; {missed} not reached" * bool(missed))
    for path, text in (options.json, results.json()), (options.markdown, results.markdown()):
        if path:
            path.write_text(text, "utf-8")
    print(results.summary())
    return int(bool(missed) or any(row.error for row in results.rows))


if __name__ == "__main__":
    sys.exit(main())
