"""Lists where operators overflow or underflow in float32 although their results do not.

One float input at a time takes sizes from both ends of the range, while the others stay ordinary. That is
done with the params at their defaults, and with each param changed in turn.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from opsmith.backend.devices import current_device
from opsmith.core.dtypes import FLOAT32, TOKENS, accepted
from opsmith.core.expressions import CONSTANTS, evaluate, names_in
from opsmith.execute.generated import Generated
from opsmith.verify.cases import Case
from opsmith.verify.harness import trial
from opsmith.verify.report import Report
from opsmith.verify.sampling import draw_sizes
from opsmith_codegen.cli.packages import find_package, load_operator, select_operators

# Around where exponentials, cubes, squares and the numbers themselves leave the range.
SIZES = (1e-37, 1e-30, 1e-21, 1e-15, 50, 95, 200, 1e4, 1e10, 1e15, 1e18, 1e21, 1e30, 2e38)
MOST_ELEMENTS = 200


def calls(op: Generated) -> Iterator[tuple[str, Case]]:
    """Each with a word on how its params differ from the defaults."""
    signature = op.signature
    drawn = max(
        filter(None, (draw_sizes(signature, Random(seed), MOST_ELEMENTS) for seed in range(8))),
        key=lambda each: min(np.prod(each[0].get(dim.name, 2)) for dim in signature.dims),
    )
    floats = {
        param.name: float(evaluate(param.default, {}))
        for param in signature.params
        if param.type == "float" and param.default and CONSTANTS.keys() >= set(names_in(param.default))
    }
    tensors = {
        name: (TOKENS[FLOAT32 if FLOAT32 in accepted(tensor) else accepted(tensor)[0]], "packed")
        for name, tensor in signature.tensors.items()
    }
    base = Case({**drawn[0], **floats}, tensors, drawn[1], schedule="general")  # type: ignore[arg-type]
    options = [{p.name: option} for p in signature.params if p.type == "choice" for option in p.options]
    for chosen in options or [{}]:
        for changed in [{}, *({name: 10 * value or 0.5} for name, value in floats.items())]:
            label = " ".join(f"{value}" for value in chosen.values())
            yield label, replace(base, knobs={**base.knobs, **chosen, **changed})


def audit(op: Generated) -> Iterator[tuple[str, str, float, Report]]:
    """The reports that are no pass, each after the call's label, the input and its size."""
    rng = np.random.default_rng(0)
    for label, case in calls(op):
        if not (plan := case.plan(op, current_device())):
            continue
        ordinary = case.inputs(plan.problem)
        for name, array in ordinary.items():
            if array.dtype != FLOAT32:
                continue
            for size in SIZES:
                extreme = (np.sign(array) * size * rng.uniform(0.9, 1.1, array.shape)).astype(FLOAT32)
                report = trial(op, plan, ordinary | {name: extreme}, {})
                if report.verdict == "fail" or report.out_of_range:
                    yield label, name, size, report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*")
    parser.add_argument("--package", type=Path)
    options = parser.parse_args()
    package, failures = find_package(options.package), 0
    print("| Operator | Input | Sizes | What | Statement |\n|---|---|---|---|---|")
    for name in select_operators(package, options.operators):
        found: dict[tuple[str, ...], set[float]] = defaultdict(set)
        for label, tensor, size, report in audit(load_operator(package, name)):
            if report.verdict == "fail":
                failures += 1
                print(f"{tensor} of about {size:g}\n{report}", file=sys.stderr)
            for each in report.out_of_range:
                statement = each.statement.split(": ", 1)[1].partition("=")[0].partition("[")[0].strip()
                found[f"{name} {label}".strip(), tensor, each.how, statement].add(size)
        for (call, tensor, how, statement), sizes in found.items():
            listed = " ".join(f"{size:g}" for size in sorted(sizes))
            print(f"| {call} | {tensor} | {listed} | {how} | {statement} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
