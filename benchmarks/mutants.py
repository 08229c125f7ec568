"""Plants single faults in the kernels, and counts how many the default suites catch.

The survivors then go to Oclgrind. Run it again to go on where it stopped.
"""

from __future__ import annotations

import itertools
import re
import signal
import sys
import time
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from journal import Journal, common_arguments
from mutants_rules import RULES as FAULTS
from mutants_rules import Mutant, mutants_of
from mutants_trial import HEADERS, Task, try_mutant
from opsmith.backend.opencl import drivers
from opsmith.core import cache
from opsmith.kernels import header
from opsmith_codegen.cli.packages import find_package, load_operator, select_operators
from other_rules import RULES
from workers import ONE_THREAD, Failure, Workers

SECONDS_EACH = 900
EXPLAINED = Path(__file__).with_name("mutants_survivors.toml")


def in_turns(groups: Iterable[Iterable[Any]]) -> Iterator[Any]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups)))


def all_mutants(package: Path, names: list[str], seed: int = 0) -> list[Mutant]:
    """In a random order, in which the kinds of fault take turns, and within a kind the files.

    The runtime's headers are compiled into every program. A fault in one is planted for a single operator.
    """
    found = [
        m
        for name in names
        for p in (package / name).glob("*.cl")
        for m in mutants_of(name, p.name, p.read_text())
    ]
    for path in HEADERS.glob("*.h"):
        found += [mutant for name in names for mutant in mutants_of(name, path.name, header(path.name))]
    grouped: dict[str, dict[str, list[Mutant]]] = {rule: defaultdict(list) for rule in FAULTS}
    for mutant in sorted(found, key=lambda mutant: cache.key(f"{seed} {mutant.key}") if seed else mutant.key):
        place = mutant.file if mutant.file.endswith(".h") else f"{mutant.operator}/{mutant.file}"
        grouped[mutant.rule][place].append(mutant)
    return list(in_turns(in_turns(files.values()) for files in grouped.values()))


def stopped(how: str) -> dict[str, Any]:
    return {"outcome": "ran", "caught": dict.fromkeys(["opsmith", *RULES], how)}


def run_all(
    tasks: list[Any], workers: Workers, deadline: float, attempt: Callable[[Any], Any] = try_mutant
) -> Iterator[tuple[Mutant, dict[str, Any]]]:
    """A crash or a hang fails any test. Each must happen twice, as the first may have had another cause."""
    again: list[Any] = []
    for task, result in workers.map(attempt, tasks, SECONDS_EACH, deadline):
        if not isinstance(result, Failure):
            yield task.mutant, result
        elif result.message.startswith("no result in"):
            yield task.mutant, {"outcome": "ran", "caught": {}}
        elif result.message.endswith(f"status {-signal.SIGPROF}") and isinstance(task, Task):
            again.append(task._replace(patient=True))
        else:
            again.append(task)
    for task, result in workers.map(attempt, again, SECONDS_EACH, deadline):
        if not isinstance(result, Failure):
            yield task.mutant, result
        elif result.message.endswith(f"status {-signal.SIGPROF}"):
            yield task.mutant, stopped("hang")
        elif result.message.startswith(("its process ended", "DeviceError")):
            yield task.mutant, stopped("crash")
        else:
            sys.exit(f"{task.mutant}\n{result.message}\n{result.details}")


def measure(journal: Journal, tasks: list[Task], count: int, jobs: int, deadline: float) -> None:
    """Tries mutants until `count` of them have run."""
    waiting = (task for task in tasks if task.mutant.key not in journal.records)
    with Workers(jobs, environment=ONE_THREAD) as workers:
        while (missing := count - count_ran(journal)) > 0 and time.monotonic() < deadline:
            batch = list(itertools.islice(waiting, missing))
            if not batch:
                return
            for mutant, result in run_all(batch, workers, deadline):
                journal.add(mutant.key, {**result, "mutant": str(mutant)})
                print(f"{count_ran(journal)} of {count}: {mutant.key} {result}", file=sys.stderr)


def simplest_first(package: Path, names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: len(load_operator(package, name).definition.all_stages))


def widen(
    journal: Journal, package: Path, mutants: list[Mutant], jobs: int, deadline: float, names: list[str]
) -> None:
    """A header is shared, so a fault in one is also caught if another operator's suite fails."""
    with Workers(jobs, environment=ONE_THREAD) as workers:
        for name in names:
            tasks = [
                Task(package, mutant, name)
                for mutant in survivors(journal, mutants)
                if mutant.file.endswith(".h") and name not in _tried(journal, mutant)
            ]
            for mutant, result in run_all(tasks, workers, deadline):
                record = journal.records[mutant.key]
                caught = result.get("caught", {}) | record["caught"]
                journal.add(
                    mutant.key, {**record, "caught": caught, "tried": [*_tried(journal, mutant), name]}
                )


def _tried(journal: Journal, mutant: Mutant) -> list[str]:
    return list(journal.records[mutant.key].get("tried", [mutant.operator]))


def simulate(journal: Journal, package: Path, survivors: list[Mutant], jobs: int, deadline: float) -> None:
    tasks = [Task(package, mutant) for mutant in survivors if "oclgrind" not in journal.records[mutant.key]]
    if not tasks or not any(info.kind == "simulator" for info in drivers.list_devices()):
        return
    with Workers(jobs, environment={**ONE_THREAD, "OPSMITH_DEVICE": "oclgrind"}) as workers:
        for mutant, result in run_all(tasks, workers, deadline):
            found = result.get("caught", {}).get("opsmith")
            journal.add(mutant.key, {**journal.records[mutant.key], "oclgrind": found})
            print(f"Oclgrind: {mutant.key} {found}", file=sys.stderr)


def count_ran(journal: Journal) -> int:
    return sum(record["outcome"] == "ran" for record in journal.records.values())


def that_ran(journal: Journal, mutants: list[Mutant]) -> list[Mutant]:
    return [mutant for mutant in mutants if journal.records.get(mutant.key, {}).get("outcome") == "ran"]


def survivors(journal: Journal, mutants: list[Mutant]) -> list[Mutant]:
    """Those that nothing has caught, and that are not known to be equivalent."""
    uncaught = [mutant for mutant in that_ran(journal, mutants) if not is_caught(journal.records[mutant.key])]
    return [mutant for mutant in uncaught if not explanation(journal, mutant).get("equivalent")]


def is_caught(record: dict[str, Any]) -> bool:
    return "opsmith" in record["caught"] or bool(record.get("oclgrind"))


def explanation(journal: Journal, mutant: Mutant) -> dict[str, Any]:
    """The entry of `EXPLAINED` whose pattern is found in the mutant's description."""
    if journal.records[mutant.key].get("dead"):
        return {
            "equivalent": True,
            "why": "No kernel reads this value from memory, so its store is compiled out.",
        }
    entries = tomllib.loads(EXPLAINED.read_text()).get("survivor", [])
    text = " ".join(str(mutant).split())
    return next((entry for entry in entries if re.search(entry["pattern"], text)), {})


def print_report(journal: Journal, mutants: list[Mutant], rules: tuple[str, ...]) -> None:
    columns = ["mutants", "equivalent", "opsmith", "with Oclgrind", *rules]
    table: dict[str, Counter[str]] = {rule: Counter() for rule in FAULTS}
    for mutant in that_ran(journal, mutants):
        record, row = journal.records[mutant.key], table[mutant.rule]
        row.update(["mutants", *record["caught"]])
        if is_caught(record):
            row["with Oclgrind"] += 1
            continue
        entry = explanation(journal, mutant)
        row["equivalent"] += entry.get("equivalent", False)
        untried = "" if "oclgrind" in record or entry.get("equivalent") else " (not tried on Oclgrind)"
        print(f"{mutant}\n  {entry.get('why', 'UNEXPLAINED')}{untried}\n")

    total = sum(table.values(), Counter())
    print(f"| Fault | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in {**table, "all": total}.items():
        print(f"| {name} | {' | '.join(str(row[column]) for column in columns)} |")
    faulty = max(total["mutants"] - total["equivalent"], 1)
    print(f"| share caught | | | {' | '.join(f'{total[column] / faulty:.1%}' for column in columns[2:])} |")
    records = [journal.records[mutant.key] for mutant in mutants if mutant.key in journal.records]
    outcomes = Counter(record["outcome"] for record in records)
    print(f"\nDevice: {', '.join({record['device'] for record in records if 'device' in record})}")
    print(
        f"Left out: {outcomes['does not build']} that do not build, {outcomes['not compiled']} never compiled"
    )


def main() -> None:
    parser = common_arguments(__doc__, "mutants.jsonl")
    parser.add_argument("--count", type=int, default=300, help="how many mutants are to run")
    parser.add_argument("--seed", type=int, default=0, help="plant other faults")
    parser.add_argument("--compare", action="store_true", help="also judge by the rules of other libraries")
    parser.add_argument("--files", default="", metavar="REGEX", help="plant only in files with such names")
    options = parser.parse_args()
    package = find_package(options.package)
    names = select_operators(package, options.operators)
    mutants = [
        each for each in all_mutants(package, names, options.seed) if re.search(options.files, each.file)
    ]
    journal, deadline = Journal(options.journal), time.monotonic() + options.seconds
    rules = tuple(RULES) if options.compare else ()
    tasks = [Task(package, mutant, rules=rules) for mutant in mutants[: 10 * options.count]]
    measure(journal, tasks, options.count, options.jobs, deadline)
    simulate(journal, package, survivors(journal, mutants), options.jobs, deadline)
    widen(
        journal, package, survivors(journal, mutants), options.jobs, deadline, simplest_first(package, names)
    )
    print_report(journal, mutants, rules)


if __name__ == "__main__":
    main()
