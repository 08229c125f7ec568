"""Races the shipped operators against PyTorch or another checkout, on the device that OPSMITH_DEVICE names.

Every side runs on the same resident data, and is timed as a queue of back-to-back calls. Tensors that would
fit in the cache are rotated. The floor is the fewest bytes over the measured copy rate. The exit status is 1
if a case fails, disagrees with a peer, or is not reached in time.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Sequence
from pathlib import Path

from races import DEFAULTS

from . import report, selection
from .driver import JOBS, Driver, Settings


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    selection.add_arguments(parser, "core")
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--list", action="store_true", help="print the cases, and run nothing")
    add("--no-peers", action="store_true", help="leave PyTorch out")
    add("--compile", action=switch, default=False, help="race torch.compile too, as the catalogue does")
    add("--baseline", type=checkout, metavar="CHECKOUT", help="race the opsmith in this folder too")
    add("-j", type=int, default=JOBS, help="processes that fill the caches; 0: none")
    add("--ms", type=float, default=30, help="of timing for each side of a case (default: 30; catalogue: 15)")
    add("--case-limit", type=float, default=120, metavar="SECONDS", help="for each step of a case")
    add("--time-limit", type=float, default=math.inf, metavar="SECONDS", help="then stop and report")
    add("--plans", action=switch, default=True, help="show each plan, as all sets but the catalogue do")
    add("--brief", action="store_true", help="print no plans, but keep them in --markdown")
    add("--json", type=Path, metavar="FILE", help="rewritten after each case")
    add("--markdown", type=Path, metavar="FILE")
    add("--merge", type=Path, nargs="+", metavar="JSON", help="report on earlier runs, and run nothing")
    return parser


def checkout(text: str) -> Path:
    folder = Path(text).resolve()
    for package in "runtime/opsmith", "generated/opsmith_ops":
        if not (folder / package / "__init__.py").is_file():
            raise argparse.ArgumentTypeError(f"{text} is no checkout of opsmith: it lacks {package}")
    return folder


def race(options: argparse.Namespace, entries: Sequence[selection.Entry]) -> report.Results:
    peers = not options.no_peers
    compile = peers and options.compile
    limits = options.case_limit, options.time_limit
    driver = Driver(Settings(peers, compile, options.ms / 1000, options.j, options.baseline, *limits))
    results = report.Results(driver.runs)
    raced = {"eager": peers, "compiled": compile, "best": compile, "baseline": options.baseline}
    raced["rival"] = peers and any(entry.case.rival for entry in entries)
    columns = [title for title in report.COLUMNS if raced.get(title.removeprefix("vs "), True)]
    for row in driver.run(entries):
        if not results.rows:
            print(report.heading(columns))
        results.rows.append(row)
        print(report.line(row, columns, options.plans and not options.brief), flush=True)
        if options.json:
            options.json.write_text(results.json(), "utf-8")
    missed = len(entries) - len(results.rows)
    print(f"\nTook {time.monotonic() - driver.start:.0f} s" + f"; {missed} not reached" * bool(missed))
    return results


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if options.compile and options.no_peers:
        parser.error("--compile needs the peers")
    for name in options.sets:
        parser.set_defaults(**DEFAULTS.get(name, {}))
    options = parser.parse_args(arguments)
    entries = [] if options.merge else selection.select(parser, options)
    if options.list and entries:
        for entry in entries:
            print(entry.set, entry.case.name + " *" * entry.case.held_out)
        return 0
    results = report.Results.load(options.merge) if options.merge else race(options, entries)
    for path, text in (options.json, results.json()), (options.markdown, results.markdown(options.plans)):
        if path:
            path.write_text(text, "utf-8")
    print(results.summary())
    return int(len(results.rows) < len(entries) or any(row.error for row in results.rows))
