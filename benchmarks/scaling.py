"""Times the memory-bound core cases at their size and at ten times the batch, with the scratch of each."""

from __future__ import annotations

import argparse

import race_tasks as tasks
from race_cases import F32, SETS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the smaller batch size")
    scale = parser.parse_args().scale
    settings = tasks.Settings(peers=False, compile=False, seconds=0.05)
    track = tasks.survey(settings)
    print(track.description, "    ratio   scratch  case", sep="\n")
    for case in SETS["core"]:
        if case.dtype == F32:
            small = case.scaled(scale)
            one, ten = (
                tasks.race(settings, track, tasks.Entry("core", c)) for c in (small, small.scaled(10))
            )
            assert one.ours and ten.ours
            print(
                f"{ten.ours / one.ours:9.1f} {ten.scratch_bytes / ten.nbytes:9.1%}  {small.name}", flush=True
            )


if __name__ == "__main__":
    main()
