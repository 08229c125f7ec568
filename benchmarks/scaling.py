"""Times the memory-bound core cases at their size and at ten times the batch, with the scratch of each."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace

from harness.cases import F32, batch
from harness.driver import Driver, Settings
from harness.selection import entries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the smaller batch size")
    scale = parser.parse_args().scale
    pairs = []
    for entry in entries("core"):
        if entry.case.dtype == F32:
            size = next(iter(entry.case.inputs.values())).shape[0]
            pairs += [replace(entry, scale=times * batch(size, scale) / size) for times in (1, 10)]
    rows = list(Driver(Settings(peers=False, compile=False, seconds=0.05)).run(pairs))
    print("    ratio   scratch  case")
    for one, ten in zip(rows[::2], rows[1::2]):
        if error := one.error or ten.error:
            sys.exit(f"{one.name}: {error}")
        print(f"{ten.ours / one.ours:9.1f} {ten.scratch_bytes / ten.nbytes:9.1%}  {one.name}")


if __name__ == "__main__":
    main()
