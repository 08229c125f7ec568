"""Counts how often the verifier, and two rules of other libraries, refuse kernels that have no planted fault.

The cases are those of the default suites, with seeds from 1 on. Run it again to go on where it stopped.
"""

from __future__ import annotations

import functools
import itertools
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from journal import Journal, common_arguments
from opsmith.verify import shrink
from opsmith.verify.suite import Suite, explain
from opsmith_codegen.cli.packages import find_package, load_operator, select_operators
from other_rules import RULES, refusals
from workers import ONE_THREAD, Failure, Workers

SECONDS_EACH = 600


class Task(NamedTuple):
    package: Path
    operator: str
    seed: int
    part: int

    @property
    def key(self) -> str:
        return f"{self.operator} seed {self.seed} part {self.part}"


@functools.lru_cache(8)
def suite_of(package: Path, operator: str, seed: int) -> Suite:
    return Suite(load_operator(package, operator), "default", seed)


def run(task: Task) -> dict[str, Any]:
    suite = suite_of(task.package, task.operator, task.seed)
    counts: Counter[str] = Counter()
    alarms, used = [], 0.0
    for anchor in suite.anchors(suite.parts[task.part]):
        for case, plan in suite.cases(anchor):
            report = case.run(suite.op, plan)
            counts[report.verdict] += 1
            if report.verdict == "fail":
                alarms.append(explain(suite.op, shrink.Failure(case, plan, report)))
            else:
                used = max([used, *(finding.used for finding in report.findings)])
            if (refused := refusals(suite.op, case, plan)) is not None:
                counts.update(["finite", *refused])
    return {"device": suite.device.name, "counts": counts, "alarms": alarms[:3], "used": used}


def tasks(package: Path, names: list[str], seed: int) -> Iterator[Task]:
    """One seed's tasks, with the operators taking turns."""
    each = [
        [
            Task(package, name, seed, n)
            for n, part in enumerate(suite_of(package, name, seed).parts)
            if part.kernels
        ]
        for name in names
    ]
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*each)))


def totals(journal: Journal) -> Counter[str]:
    return sum((Counter(record["counts"]) for record in journal.records.values()), Counter())


def judged(journal: Journal) -> int:
    return sum(totals(journal)[verdict] for verdict in ("pass", "fail", "inconclusive"))


def measure(
    journal: Journal, package: Path, names: list[str], cases: int, jobs: int, deadline: float
) -> None:
    with Workers(jobs, environment=ONE_THREAD) as workers:
        for seed in itertools.count(1):
            if judged(journal) >= cases or time.monotonic() >= deadline:
                return
            waiting = [task for task in tasks(package, names, seed) if task.key not in journal.records]
            for task, result in workers.map(run, waiting, SECONDS_EACH, deadline):
                if isinstance(result, Failure):
                    sys.exit(f"{task.key}: {result.message}\n{result.details}")
                journal.add(task.key, result)
                print(f"{judged(journal):,} cases, {totals(journal)['fail']} refused", file=sys.stderr)
                if judged(journal) >= cases:
                    return


def main() -> int:
    parser = common_arguments(__doc__, "false-alarms.jsonl")
    parser.add_argument("--cases", type=int, default=10_000)
    options = parser.parse_args()
    package = find_package(options.package)
    names = select_operators(package, options.operators)
    journal = Journal(options.journal)
    measure(journal, package, names, options.cases, options.jobs, time.monotonic() + options.seconds)

    records, counts = journal.records.values(), totals(journal)
    for record in records:
        print(*record["alarms"], sep="\n\n", end="\n\n" if record["alarms"] else "")
    print(f"Device: {', '.join(sorted({record['device'] for record in records}))}\n")
    print("| Rule | Clean cases | Refused |\n|---|---|---|")
    print(f"| opsmith | {judged(journal):,} | {counts['fail']:,} |")
    for rule in RULES:
        print(f"| {rule} | {counts['finite']:,} | {counts[rule]:,} |")
    used = max((record["used"] for record in records), default=0)
    print(f"\n{counts['inconclusive']:,} cases were inconclusive. Errors used up to {used:.0%} of a radius.")
    return 1 if counts["fail"] or not counts["pass"] else 0


if __name__ == "__main__":
    sys.exit(main())
