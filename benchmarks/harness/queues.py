"""How every side is timed. A baseline's process runs this too, so it takes nothing from `opsmith.bench`."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from statistics import median_low
from time import perf_counter
from typing import NamedTuple

ROUNDS = 3
ALTERNATING_ROUNDS = 6


class Timing(NamedTuple):
    """One call's share of a queue: until the device had finished, and until the host had queued it."""

    seconds: float
    host_seconds: float


class Queue:
    """The calls take turns. Each result is kept for one turn, so that the outputs rotate as the inputs do."""

    def __init__(self, calls: Sequence[Callable[[], object]], wait: Callable[[], None]) -> None:
        self._turns = itertools.cycle(calls)
        self._kept: deque[object] = deque(maxlen=len(calls))
        self._wait = wait

    def __call__(self, count: int) -> Timing:
        """Times this many calls, back to back."""
        start = perf_counter()
        for call in itertools.islice(self._turns, count):
            self._kept.append(call())
        queued = perf_counter()
        self._wait()
        return Timing((perf_counter() - start) / count, (queued - start) / count)


def time_sides(queues: Sequence[Callable[[int], Timing]], copies: int, seconds: float) -> list[Timing]:
    """For each side, the median of a few queues that take about `seconds` in all.

    The sides alternate, in an order that is reversed each round, so that drift reaches them alike.
    """
    alternating = len(queues) > 1
    rounds = ALTERNATING_ROUNDS if alternating else ROUNDS
    share = seconds / rounds
    estimates = []
    for queue in queues:
        queue(1)  # This one may compile.
        estimates.append(min(queue(1), queue(1)))
    if min(estimates).seconds > 10 * seconds:
        return estimates
    sides = []
    for queue, estimate in zip(queues, estimates):
        queue(copies)  # Every output buffer now exists.
        estimate = queue(min(8, math.ceil(share / estimate.seconds)))
        sides.append((queue, math.ceil(share / estimate.seconds), []))
    for number in range(rounds):
        for queue, count, timings in reversed(sides) if number % 2 else sides:
            if alternating:
                queue(1)  # This one pays for the device's switch from the other process.
            timings.append(queue(count))
    return [median_low(timings) for _, _, timings in sides]
