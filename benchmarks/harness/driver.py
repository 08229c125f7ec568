"""Runs cases. Workers compile and probe them side by side, and then each is timed on an idle device."""

from __future__ import annotations

import math
import operator
import os
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from workers import ONE_THREAD, Failure, Workers

from . import side, tasks
from .queues import time_sides
from .report import Row
from .selection import Entry

JOBS = min(os.cpu_count() or 1, 16)

# Our outputs come from a pool. On a CPU PyTorch's come from malloc, and unless glibc keeps freed memory too,
# the race measures PyTorch's page faults and not its kernels. Small cached chunks would block the reuse.
MALLOC = ("mmap_max=0", f"trim_threshold={16 << 30}", "tcache_count=0", "mxfast=0")
KEEP_FREED_MEMORY = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in MALLOC)}

WARMING_SHARE = 0.6  # of the time left, after which the cases that are ready are timed
BASELINE_MEMORY_SHARE = 0.25  # of the device's, for the idle buffers of all workers that warm a baseline


@dataclass(frozen=True)
class Settings:
    peers: bool
    compile: bool
    seconds: float  # of timing for each side of a case
    jobs: int = JOBS
    baseline: Path | None = None
    case_limit: float = 120
    time_limit: float = math.inf


class Failed(Exception):
    """A task raised, hung or crashed. Its arguments are the message and the traceback."""


class Child(Workers):
    """One process, which stays alive between tasks, and is replaced if one of them takes it down."""

    def __init__(
        self, start: Callable[[], object] | None, environment: dict[str, str], limit: float, deadline: float
    ) -> None:
        # Our own workers are the parallel ones.
        threads = {"TORCHINDUCTOR_COMPILE_THREADS": os.environ.get("TORCHINDUCTOR_COMPILE_THREADS", "1")}
        super().__init__(1, start, environment | threads)
        self._limit, self._deadline = limit, deadline

    def ask(self, task: Callable[..., Any], *arguments: object) -> Any:
        """Raises `Failed`, or `TimeoutError` at the deadline."""
        for _, outcome in self.map(operator.call, [partial(task, *arguments)], self._limit, self._deadline):
            if isinstance(outcome, Failure):
                raise Failed(outcome.message, outcome.details)
            return outcome
        raise TimeoutError


class Driver:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.start = time.monotonic()
        self.deadline = self.start + settings.time_limit
        self.runs: list[str] = []  # the device, peers and copy rate, once they are known

    def run(self, entries: Sequence[Entry]) -> Iterator[Row]:
        """A row for each case that is reached in time."""
        settings = self.settings
        start = partial(tasks.start, settings.peers, settings.compile)
        with (
            Child(start, KEEP_FREED_MEMORY, settings.case_limit, self.deadline) as self.timer,
            self._baseline(KEEP_FREED_MEMORY, self.deadline) as self.baseline,
            suppress(TimeoutError),
        ):
            # A checkout that does not work stops the race here, before anything is compiled.
            self.origin = self.baseline and _needed(self.baseline, side.origin)
            while entries:
                warmed = self._warm(entries) or dict.fromkeys(entries)
                track = self.track
                for entry in filter(warmed.__contains__, entries):
                    yield warmed[entry] or self._race(entry, track)
                entries = [entry for entry in entries if entry not in warmed]

    @cached_property
    def track(self) -> tasks.Track:
        track: tasks.Track = _needed(self.timer, tasks.survey, self.settings.peers)
        checkouts = f"; {side.origin()} against the baseline {self.origin}" if self.baseline else ""
        self.runs.append(track.description + checkouts)
        print(self.runs[-1], flush=True)
        return track

    def _baseline(self, environment: dict[str, str], deadline: float) -> AbstractContextManager[Child | None]:
        if not (checkout := self.settings.baseline):
            return nullcontext()
        return Child(partial(side.start, checkout), environment, self.settings.case_limit, deadline)

    def _warm(self, entries: Sequence[Entry]) -> dict[Entry, Row | None]:
        """The cases that were dealt with in time. One that failed has its row."""
        start, jobs = time.monotonic(), min(self.settings.jobs, len(entries))
        if jobs < 1:
            return {}
        waiting, warmed = deque(entries), {}
        deadline = start + WARMING_SHARE * (self.deadline - start)
        with ThreadPoolExecutor(jobs) as threads:
            try:
                for lane in [threads.submit(self._lane, waiting, warmed, deadline) for _ in range(jobs)]:
                    lane.result()
            finally:
                waiting.clear()
        done = sum(row is None for row in warmed.values())
        print(f"Warmed {done} of {len(entries)} cases in {time.monotonic() - start:.0f} s", flush=True)
        return warmed

    def _lane(self, waiting: deque[Entry], warmed: dict[Entry, Row | None], deadline: float) -> None:
        """One core's work. The baseline follows our side, so that a program they share is compiled once."""
        settings = self.settings
        with (
            Child(None, ONE_THREAD, settings.case_limit, deadline) as ours,
            self._baseline(ONE_THREAD, deadline) as baseline,
            suppress(TimeoutError),
        ):
            room = _needed(ours, tasks.memory_bytes) * BASELINE_MEMORY_SHARE / settings.jobs
            idle: Counter[int] = Counter()
            for entry in _drained(waiting):
                call = entry.case.call()
                try:
                    ours.ask(tasks.warm, call) if call else ours.ask(tasks.pytorch, "warm", entry, False)
                except Failed as failure:
                    warmed[entry] = _failed(_blank_row(entry), failure)
                    continue
                # A peer that fails here fails again when it is timed, and leaves its note then.
                if (settings.compile and entry.case.compiled) or (settings.peers and entry.case.compiles):
                    with suppress(Failed):
                        ours.ask(tasks.pytorch, "warm", entry, True)
                if baseline and call:
                    with suppress(Failed):
                        idle |= baseline.ask(side.warm, call)
                    if sum(idle.elements()) > room:
                        baseline.renew()  # No public call makes it give its idle buffers back.
                        idle.clear()
                warmed[entry] = None

    def _race(self, entry: Entry, track: tasks.Track) -> Row:
        settings, case, row, timer = self.settings, entry.case, _blank_row(entry), self.timer
        try:
            if call := case.call():
                row, copies = timer.ask(tasks.describe, call, row)
                sides = self._load(call, copies, row)
            else:
                row, copies = timer.ask(tasks.pytorch, "load", entry, row)
                sides = [timer]
            row.floor = row.nbytes / track.copy_rate if case.read_whole else 0
            queues = [partial(child.ask, side.queue) for child in sides]
            (row.ours, row.ours_host), *others = time_sides(queues, copies, settings.seconds)
            if not track.is_cpu and row.ours_host > 0.9 * row.ours:
                row.notes.append("bound by the host")
            if others:
                row.baseline = others[0].seconds
                pairs = zip(*(child.ask(side.samples) for child in sides))
                if disagreement := case.disagreement([_difference(*pair) for pair in pairs]):
                    row.error = f"outputs differ from the baseline's by {disagreement}"
            if settings.peers:
                row = timer.ask(tasks.pytorch, "race", entry, row, copies, settings.seconds, settings.compile)
        except Failed as failure:
            _failed(row, failure)
        return row

    def _load(self, call: side.Call, copies: int, row: Row) -> list[Child]:
        """The sides that are ready to be timed. A baseline may lack the operator."""
        with ThreadPoolExecutor(1) as thread:
            loading = self.baseline and thread.submit(self.baseline.ask, side.load, call, copies)
            row.notes += self.timer.ask(side.load, call, copies)
        if loading:
            try:
                row.notes += [f"the baseline: {note}" for note in loading.result()]
                return [self.timer, self.baseline]
            except Failed as failure:
                row.notes.append(f"the baseline failed: {failure.args[0]}")
        return [self.timer]


def _needed(child: Child, task: Callable[..., Any], *arguments: object) -> Any:
    try:
        return child.ask(task, *arguments)
    except Failed as failure:
        sys.exit(f"The race cannot start: {failure.args[1] or failure.args[0]}")


def _drained(waiting: deque[Entry]) -> Iterator[Entry]:
    """Takes from a queue that other threads take from too."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _blank_row(entry: Entry) -> Row:
    case = entry.case
    table = case.table or entry.set
    means = [table] if case.means is None else list(case.means)
    return Row(table, case.name, case.held_out, means, case.costly, case.shapes)


def _failed(row: Row, failure: Failed) -> Row:
    row.error, row.details = failure.args
    return row


def _difference(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, bool]:
    """As for PyTorch's results, but a sample may be all zeros."""
    got, expected = ours.astype(np.float64), theirs.astype(np.float64)
    largest = np.abs(got - expected).max() if got.shape == expected.shape else math.inf
    return float(largest / (np.abs(expected).max() or 1)), theirs.dtype.kind in "biu"
