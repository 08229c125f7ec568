"""Prints the most memory that a long call and its gradient take.

`head` is one head of 16,384 queries and keys, with its probe, and counts this whole process on Linux.
`loss` is `linear_cross_entropy` on an NVIDIA GPU beside eager mode, and counts the device's memory.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

import numpy as np

import opsmith_ops


def head() -> None:
    query, key, value = np.random.default_rng(0).standard_normal((3, 1, 16384, 64), np.float32)
    op = opsmith_ops.scaled_dot_product_attention
    op.gradient(query, key, value, dy=op(query, key, value), outputs=["dquery", "dkey", "dvalue"])
    # `getrusage` would count the parent process too.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    print(int(peak[1]) * 1024 // 10**6, "MB")


def loss() -> None:
    """Inputs are left out, and their gradients count."""
    import torch

    from harness.pytorch import inputs_of
    from races import attention

    for case in attention.loss(1):
        inputs, peaks = inputs_of(case), []
        for side in (case.ours, *case.peers):
            side(*inputs)
            torch.cuda.empty_cache()
            before = torch.cuda.mem_get_info()[0]
            side(*inputs)
            peaks.append((before - torch.cuda.mem_get_info()[0]) / 1e6)
        print(f"{peaks[0]:.0f} MB against {peaks[1]:.0f} MB, {peaks[0] / peaks[1]:.0%}: {case.name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["head", "loss"])
    {"head": head, "loss": loss}[parser.parse_args().what]()
