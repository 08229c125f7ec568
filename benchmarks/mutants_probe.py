"""Plants single faults in the programs of large calls, and counts how many the probe alone catches.

To compare two versions of the probe, run it with each on the path, and give the second run `--against`.
"""

from __future__ import annotations

import functools
import itertools
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from journal import Journal, common_arguments
from mutants import all_mutants, in_turns, run_all, that_ran
from mutants_rules import Mutant
from mutants_trial import Task, gets_into, planted
from opsmith.backend.devices import current_device
from opsmith.operator import Operator
from opsmith.plan import Plan, Policy
from opsmith.verify.probe import probe
from opsmith_codegen.cli.arguments import parse, problem_of_call
from opsmith_codegen.cli.packages import find_package, load_operator
from workers import ONE_THREAD, Workers

CPU_SECONDS_FOR_A_PROBE = 40

# No smaller call shares their programs. Their sizes leave tails, and are modest enough to check in full.
CALLS = {
    "scaled_dot_product_attention": (
        "query=float32[2,333,24] key=float32[2,517,24] value=float32[2,517,24] is_causal=true"
    ),
    "conv_backward_data": "dy=float32[2,24,57,59] w=float32[24,20,3,3] size=113,117 stride=2 pad_left=1",
    "conv_backward_weights": "dy=float32[2,20,97,99] x=float32[2,18,97,99] size=3 pad_left=1",
    "linear": "x=float16[70,1100] weight=float16[530,1100] bias=float16[530]",
    "group_norm_backward": (
        "dy=float32[2,30,101,103]:channels_last x=float32[2,30,101,103]:channels_last "
        "mean=float32[2,3] rstd=float32[2,3] weight=float32[30] groups=3"
    ),
    "cross_entropy": "x=float32[12,70001] target=int64[12]",
    "embedding_grad": "indices=int64[3001] weight=float32[5003,72] dy=float32[3001,72]",
}


class ProbeTask(NamedTuple):
    task: Task
    target: str

    @property
    def mutant(self) -> Mutant:
        return self.task.mutant


@functools.cache
def planned(package: Path, operator: str, target: Any) -> tuple[Operator, Plan]:
    op = load_operator(package, operator)
    problem = problem_of_call(op.signature, parse(op.signature, CALLS[operator].split(), seed=None))
    return op, op.plan(problem, current_device(), Policy(target=target))


def try_probe(own: ProbeTask) -> dict[str, Any]:
    op, plan = planned(own.task.package, own.mutant.operator, own.target)
    if not gets_into(own.task, plan):
        return {"outcome": "not compiled"}
    with planted(own.task, plan, CPU_SECONDS_FOR_A_PROBE) as faulty:
        if faulty is None:
            return {"outcome": "does not build"}
        report = probe(op, faulty)
    how = report.faults[0].splitlines()[0] if report.faults else "values"
    return {"outcome": "ran", "caught": {"opsmith": how} if report.verdict == "fail" else {}}


def tasks_of(package: Path, operator: str, target: str) -> Iterator[ProbeTask]:
    """The faults in the files that this plan is made of."""
    sources = [step.source for step in planned(package, operator, target)[1].steps]
    used = functools.cache(lambda text: any(text in source for source in sources))
    for mutant in all_mutants(package, [operator]):
        task = Task(package, replace(mutant, key=f"{mutant.key}-{target}"))
        if used(task.text):
            yield ProbeTask(task, target)


def print_report(journal: Journal, other: Journal | None, mutants: list[Mutant]) -> None:
    journals = {"caught": journal} | ({"by the other": other} if other else {})
    for each in journals.values():
        mutants = that_ran(each, mutants)
    table: dict[str, Counter[str]] = defaultdict(Counter)
    for mutant in mutants:
        catching = [name for name, each in journals.items() if each.records[mutant.key]["caught"]]
        table[mutant.operator].update(["mutants", *catching])
        if len(catching) == 1 and other:
            print(f"Only {catching[0]}: {mutant}\n")
    columns = ["mutants", *journals]
    print(f"| Operator | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in {**table, "all": sum(table.values(), Counter())}.items():
        print(f"| {name} | {' | '.join(str(row[column]) for column in columns)} |")


def main() -> None:
    parser = common_arguments(__doc__, "mutants_probe.jsonl")
    parser.add_argument("--count", type=int, default=140, help="how many mutants are to run")
    parser.add_argument("--against", type=Path, help="the journal of another version's run")
    options = parser.parse_args()
    package, journal = find_package(options.package), Journal(options.journal)
    plans = list(itertools.product(options.operators or CALLS, ("cpu", "gpu")))
    for operator, target in plans:
        report = probe(*planned(package, operator, target))
        if not report.ok:
            sys.exit(f"It does not pass without a fault: {report}")

    # Each plan starts at another kind of fault.
    turns = (itertools.islice(tasks_of(package, *each), nth, None) for nth, each in enumerate(plans))
    tasks = list(itertools.islice(in_turns(turns), 20 * options.count))
    mutants, deadline = [task.mutant for task in tasks], time.monotonic() + options.seconds
    waiting = (task for task in tasks if task.mutant.key not in journal.records)
    with Workers(options.jobs, environment=ONE_THREAD) as workers:
        while (missing := options.count - len(that_ran(journal, mutants))) > 0:
            batch = list(itertools.islice(waiting, missing))
            if not batch or time.monotonic() > deadline:
                break
            for mutant, result in run_all(batch, workers, deadline, try_probe):
                journal.add(mutant.key, result)
                print(mutant.key, result, file=sys.stderr)
    print_report(journal, Journal(options.against) if options.against else None, mutants)


if __name__ == "__main__":
    main()
