"""Times plans on one call's data, and leaves that data as it is."""

from __future__ import annotations

import functools
import statistics
import time
from collections.abc import Sequence

from opsmith.bench import timing
from opsmith.execute.staging import Staged
from opsmith.plan import Plan

from .search import MARGIN

FINALISTS = 3
ROUNDS = 3

# How long each plan is timed for.
_GPU_SECONDS = 0.009
_CPU_SECONDS = 0.045
# A plan that is this much slower than the best is run only once.
_OUTCLASSED = 3


class Stopwatch:
    def __init__(self, staged: Staged) -> None:
        self._device = device = staged.device
        self._seconds = _CPU_SECONDS if device.is_cpu else _GPU_SECONDS
        nbytes = sum(array.buffer.size for array in staged.arrays.values())
        # Copies take turns, so that a plan does not win by finding its tensors in the cache.
        more = timing.copies_needed(device, nbytes) - 1
        self._copies = [staged.stand_ins(staged.call.out)]
        self._copies += [staged.stand_ins(staged.arrays) for _ in range(more)]

    def time(self, plan: Plan, best_seconds: float | None = None) -> float:
        """The seconds that a call takes in a queue of calls."""
        calls = [functools.partial(plan.run, arrays) for arrays in self._copies]
        if best_seconds is not None:
            plan.compile()
            start = time.perf_counter()
            calls[0]()
            self._device.wait()
            once = time.perf_counter() - start
            if once > max(_OUTCLASSED * best_seconds, self._seconds):
                return once
        return timing.time_queue(calls, self._device.wait, self._seconds).seconds

    def final(self, default: Plan, finalists: Sequence[Plan]) -> tuple[Plan, float, float]:
        """Times the plans again, by turns. Gives the winner, its time, and the default's.

        The best of many noisy times is too good to be true, so no earlier time counts here.
        """
        plans = [default, *finalists]
        rounds = [[self.time(plan) for plan in plans] for _ in range(ROUNDS if finalists else 1)]
        seconds = [statistics.median(times) for times in zip(*rounds)]
        best = seconds.index(min(seconds))
        if seconds[best] * MARGIN > seconds[0]:
            best = 0
        return plans[best], seconds[best], seconds[0]
