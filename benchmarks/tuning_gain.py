"""How much tuning gains over the default plans, on the race's cases. It saves no tuning file.

The search is the tuner's own, but it goes in rounds: workers compile and probe a batch of candidates for
every case, and then this process times them while the device is otherwise idle.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import json
import os
import statistics
import sys
import time
from pathlib import Path

from harness import selection
from harness.cases import Case, Op
from harness.operators import find
from opsmith import Trial
from opsmith.backend.devices import current_device
from opsmith.bench import data
from opsmith.core.problem import Problem
from opsmith.execute.call import describe, make_call
from opsmith.execute.staging import Staged
from opsmith.plan import Plan, Policy
from opsmith.tune.search import Candidate, Search
from opsmith.tune.stopwatch import FINALISTS, ROUNDS, Stopwatch
from opsmith.tune.tuner import fault_of
from workers import ONE_THREAD, Failure, Workers

SECONDS_FOR_A_CANDIDATE = 60


def parse() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(description=__doc__)
    selection.add_arguments(parser, "memory")
    add = parser.add_argument
    add("-j", type=int, default=min(os.cpu_count() or 1, 16), help="processes that compile and probe")
    add("--batch", type=int, default=6, help="candidates for each case in a round")
    add("--time-limit", type=float, default=90, metavar="SECONDS")
    add("--brief", action="store_true", help="print no plans")
    add("--json", type=Path, metavar="FILE", help="gets every trial")
    options = parser.parse_args()
    cases = [entry.case for entry in selection.select(parser, options)]
    if functions := [case.name for case in cases if not isinstance(case.ours, Op)]:
        parser.error(f"{functions[0]} is no call of one operator, so it has no plan to tune")
    return options, cases


def screen(job: tuple[int, str, Problem, Policy]) -> str:
    """A worker's task. It leaves the programs in the disk cache."""
    _, specs, problem, policy = job
    op = find(problem.signature.name, specs)
    return fault_of(op, op.plan(problem, current_device(), policy))


class Contest:
    """The search of one case. Its data is made anew for each round, so that all cases fit the device."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.op = find(case.ours.name, case.ours.specs)
        self.default = self.op.plan(self.staged().problem, current_device())
        self.search: Search | None = None
        self.trials: list[Trial] = []

    def staged(self) -> Staged:
        inputs = {
            name: data.tiled(current_device(), each.block(seed), each.shape, each.layout)
            for seed, (name, each) in enumerate(self.case.inputs.items())
        }
        call = make_call(self.op.signature, inputs, self.case.ours.params, self.case.ours.outputs, None)
        return Staged(self.op.definition, call, describe(self.op.signature, call), Policy())

    def propose(self, count: int) -> list[Candidate]:
        if not self.trials:
            return [Candidate(self.default, 0)]
        return list(itertools.islice(self.search or (), count))

    def time(self, candidates: list[Candidate]) -> None:
        stopwatch = Stopwatch(self.staged())
        for candidate in candidates:
            seconds = stopwatch.time(candidate.plan, self.search and self.search.best_seconds)
            self.trials.append(Trial(candidate.plan.describe(), seconds))
            if self.search:
                self.search.record(candidate, seconds)
            else:
                self.search = Search(self.op, self.default, seconds)

    def final(self) -> tuple[Plan, float, float]:
        assert self.search
        return Stopwatch(self.staged()).final(self.default, self.search.finalists(FINALISTS))


def play_round(contests: list[Contest], workers: Workers, batch: int, deadline: float) -> int:
    """Returns the number of candidates that it dealt with."""
    batches = ([(contest, each) for each in contest.propose(batch)] for contest in contests)
    # The cases take turns, so that a round that is cut short is fair to all.
    entrants = list(filter(None, itertools.chain(*itertools.zip_longest(*batches))))
    jobs = [
        (number, contest.case.ours.specs, each.plan.problem, each.plan.same_choices)
        for number, (contest, each) in enumerate(entrants)
    ]
    outcomes = list(workers.map(screen, jobs, SECONDS_FOR_A_CANDIDATE, deadline))
    passed: dict[Contest, list[Candidate]] = {}
    for (number, *_), outcome in outcomes:
        contest, candidate = entrants[number]
        if fault := outcome.message if isinstance(outcome, Failure) else outcome:
            contest.trials.append(Trial(candidate.plan.describe(), fault=fault))
        else:
            passed.setdefault(contest, []).append(candidate)
    for contest, candidates in passed.items():
        contest.time(candidates)
    return len(outcomes)


def report(contests: list[Contest], options: argparse.Namespace) -> list[dict]:
    rows = []
    print(f"\n{'gain':>5}{'default':>9}{'tuned':>9}{'tried':>6}  case (µs; * is held out)")
    for contest in contests:
        case = contest.case
        row = {"case": case.name, "held_out": case.held_out, "gain": None}
        rows.append(row | {"trials": [dataclasses.asdict(trial) for trial in contest.trials]})
        if contest.search:
            winner, seconds, default_seconds = contest.final()
            gain = default_seconds / seconds
            rows[-1] |= {"gain": gain, "seconds": seconds, "plan": winner.describe()}
            figures = f"{gain:5.2f}{default_seconds * 1e6:9.1f}{seconds * 1e6:9.1f}{len(contest.trials):6}"
            print(f"{figures}  {case.name}{' *' * case.held_out}", flush=True)
            if winner is not contest.default and not options.brief:
                print(f"    from {contest.default.describe()}\n    to   {winner.describe()}")
        else:
            print(f"{'not timed':>29}  {case.name}")
        if skipped := [trial for trial in contest.trials if trial.fault]:
            print(f"    {len(skipped)} skipped, first {skipped[0].plan}: {skipped[0].fault[:200]!r}")
    return rows


def main() -> int:
    options, cases = parse()
    start = time.monotonic()
    with Workers(options.j, current_device, ONE_THREAD) as workers:
        print(current_device().identity, flush=True)
        contests = [Contest(case) for case in cases]
        # The final times each case's best plans again, at about 20 ms a time on a GPU.
        for_the_final = min(len(contests) * ROUNDS * (FINALISTS + 1) * 0.02, options.time_limit / 4)
        end = start + options.time_limit - for_the_final
        while (now := time.monotonic()) < end - 2:
            # Some of the time left is kept for timing what has been compiled by then.
            count = play_round(contests, workers, options.batch, now + (end - now) * 0.7)
            print(f"{time.monotonic() - start:4.0f} s: {count} candidates", flush=True)
            if not count:
                break
    rows = report(contests, options)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1), "utf-8")
    for label, parts in ("all", (False, True)), ("tuned on", (False,)), ("held out", (True,)):
        if gains := [row["gain"] for row in rows if row["gain"] and row["held_out"] in parts]:
            mean = statistics.geometric_mean(gains)
            print(f"{label}: {len(gains)} cases, geometric mean {mean:.3f}, most {max(gains):.2f}")
    return int(not all(row["gain"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
