"""Finds out whether a GPU gives a work-group more local memory than its driver reports, by trying it."""

from __future__ import annotations

import numpy as np

from opsmith.core import cache
from opsmith.core.errors import DeviceError

from ..base import Device

# Hopper reports 48 KB, but its own target, sm_90a, takes static arrays of this size.
HOPPER_BYTES = 224 << 10

_GROUP = 128
_SOURCE = """
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void probe(global uint *sums) {
    volatile local uint words[WORDS];
    const uint item = get_local_id(0);
    for (uint nth = item; nth < WORDS; nth += GROUP) words[nth] = nth;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0;
    for (uint nth = GROUP - 1 - item; nth < WORDS; nth += GROUP) sum += words[nth];
    sums[item] = sum;
}
"""


def most_bytes(device: Device) -> int:
    """For a work-group that has a compute unit to itself. Only a pass is cached."""
    if device.nvidia_generation != 9:
        return device.local_bytes
    key = cache.key(_SOURCE, str(HOPPER_BYTES), device.backend, device.identity)
    if cache.load("probes", key) is None:
        if not works(device, HOPPER_BYTES):
            return device.local_bytes
        cache.store("probes", key, b"works")
    return HOPPER_BYTES


def works(device: Device, nbytes: int) -> bool:
    """Whether work-items read what others wrote to each word of an array of this size."""
    words = nbytes // 4
    try:
        kernel = device.program(f"#define GROUP {_GROUP}\n#define WORDS {words}\n{_SOURCE}").kernel("probe")
    except DeviceError:
        return False
    sums = np.zeros(_GROUP, np.uint32)
    with device.lock:
        device.finish()  # An error of earlier work is not the probe's to swallow.
        target = device.allocate(sums.nbytes)
        try:
            device.launch(kernel, 1, _GROUP, [target])
            device.read(sums, target)
            device.finish()
        except DeviceError:
            return False
    return np.array_equal(sums[::-1], np.arange(words).reshape(-1, _GROUP).sum(axis=0))
