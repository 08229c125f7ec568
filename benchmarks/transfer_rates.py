"""Upload and download rates between NumPy and the device: the driver's own, and through pinned chunks."""

from __future__ import annotations

import argparse
import functools
import timeit
from collections.abc import Callable

import numpy as np

import opsmith
from opsmith.backend import transfers
from opsmith.backend.devices import current_device


def rate(transfer: Callable[[], object], nbytes: int) -> float:
    """In GB/s, the median of five after a first."""
    transfer()
    return nbytes / sorted(timeit.repeat(transfer, number=1, repeat=5))[2] / 1e9


def rates(megabytes: int) -> list[float]:
    """Up, down into an array that exists, and down into a new one, whose pages the system must supply."""
    host = np.arange(megabytes << 18, dtype=np.int32)
    array, back = opsmith.to_device(host), np.ones_like(host)
    transfers = (lambda: opsmith.to_device(host), lambda: array.read_into(back), array.numpy)
    found = [rate(transfer, host.nbytes) for transfer in transfers]
    if not np.array_equal(back, host):
        raise SystemExit("The data did not come back as it went.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--megabytes", type=int, nargs="+", default=[1, 4, 16, 256], help="of the arrays")
    add("--chunks", type=int, nargs="+", default=[transfers.CHUNK_BYTES >> 20], help="MiB in a pinned chunk")
    add("--lanes", type=int, nargs="+", default=[transfers.LANES], help="chunks, each with a thread")
    options = parser.parse_args()

    device = current_device()
    if device.is_cpu:
        parser.error("only a GPU has transfers")
    on = (device.queue,) if device.backend == "opencl" else (device.context, device.stream)
    make = functools.partial(type(device.transfers), *on)
    ways = {"the driver's own": make(least_bytes=1 << 62)}
    for chunk in options.chunks:
        for lanes in options.lanes:
            ways[f"{lanes} chunks of {chunk} MiB"] = make(chunk_bytes=chunk << 20, lanes=lanes, least_bytes=1)
    print(f"{device.identity}\nGB/s: up, down, down into a new array")
    print(" " * 20, *(f"{megabytes:>15} MiB" for megabytes in options.megabytes))
    for name, way in ways.items():
        device.transfers = way
        cells = ("".join(f"{each:6.1f}" for each in rates(megabytes)) for megabytes in options.megabytes)
        print(f"{name:20}", *(f"{cell:>19}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
