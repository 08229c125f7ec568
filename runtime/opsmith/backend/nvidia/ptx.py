"""Edits to the PTX that NVIDIA's driver makes of a program, for what its OpenCL C cannot say.

A program that asks for any is built from source, edited, and built again from the result.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from opsmith.core.errors import DeviceError

# Before an instruction that only Hopper's own target takes. See opencl/ptx_wgmma.h.
HOPPER_MARK = "//@"

# How many work-groups of `multiply` should share a compute unit, which decides the registers that each gets.
# Left to itself the driver takes deeply nested code for hot, and can spill the real inner loop for its sake.
_RESIDENT = re.compile(r"^#define RESIDENT_GROUPS (\d+)$", re.MULTILINE)
_CLUSTER = re.compile(r"^#define CLUSTER ([2-9])$", re.MULTILINE)

# Only Hopper's own target takes static arrays of more than this.
_USUAL_LOCAL_BYTES = 48 << 10
_LOCAL_ARRAY = re.compile(rb"\.shared\s+\.align\s+\d+\s+\.[a-z](\d+)\s+\S+?\[(\d+)\]")

# OpenCL's launches pass the global offset, the first group and the number of groups in these registers.
_REGISTERS = {b"0": b"0", b"3": b"0", b"6": b"%nctaid.x"}

# A kernel may start before the earlier ones of its stream have ended, so it first waits for them. The
# assembler may move a load of read-only memory up past that wait, but not past an exit. No launch has the
# dynamic local memory to take it. `launch_dependents` would halve the rate at which work-groups start.
_KERNEL_START = re.compile(rb"\.entry\s[^{]*\{")
_AWAIT_EARLIER = b"""
{
.reg .pred never;
.reg .u32 bytes;
griddepcontrol.wait;
mov.u32 bytes, %dynamic_smem_size;
setp.ne.u32 never, bytes, 0;
@never exit;
}
"""


class Edit(NamedTuple):
    """Replaces the first `old` that follows `after`, or if that is empty, every `old`."""

    after: str
    old: str
    new: str


def edits(source: str) -> list[Edit]:
    found = []
    if resident := _RESIDENT.search(source):
        found.append(Edit(".entry multiply(", ".reqntid", f".minnctapersm {resident[1]}\n.reqntid"))
    if cluster := _CLUSTER.search(source):
        directive = f".reqnctapercluster {cluster[1]}, 1, 1\n.reqntid"
        found += [Edit(f".entry {kernel}(", ".reqntid", directive) for kernel in ("multiply", "rows")]
    if HOPPER_MARK in source:
        found += [Edit("", HOPPER_MARK, ""), Edit("", ".target sm_90", ".target sm_90a")]
    return found


def edited(ptx: bytes, changes: list[Edit]) -> bytes:
    for change in changes:
        after, old, new = (text.encode() for text in change)
        start = ptx.find(after)
        if start >= 0:
            ptx = ptx[:start] + ptx[start:].replace(old, new, 1 if after else -1)
    return ptx


def for_opencl(ptx: bytes, source: str) -> bytes:
    """The binary that OpenCL's driver launches."""
    ptx = edited(ptx, edits(source))
    local_bytes = sum(int(bits) // 8 * int(length) for bits, length in _LOCAL_ARRAY.findall(ptx))
    return _on_hoppers_target(ptx) if local_bytes > _USUAL_LOCAL_BYTES else ptx


def for_cuda(ptx: bytes, source: str) -> bytes:
    """The module that CUDA's driver launches. Left in, OpenCL's registers would give illegal addresses."""

    def replaced(register: re.Match[bytes]) -> bytes:
        if register[1] not in _REGISTERS:
            raise DeviceError(
                f"A kernel reads {register[0].decode()}, which only OpenCL's launches set: it asks for "
                "a second or third dimension, or the driver has changed. Set OPSMITH_BACKEND=opencl."
            )
        return _REGISTERS[register[1]]

    module = re.sub(rb"%envreg(\d+)", replaced, edited(ptx.rstrip(b"\0"), edits(source)))
    return _on_hoppers_target(
        _KERNEL_START.sub(rb"\g<0>" + _AWAIT_EARLIER, module) if starts_early(module) else module
    )


def starts_early(ptx: bytes) -> bool:
    """Whether `for_cuda` makes its kernels wait for earlier ones, so that they may start before those end."""
    target = re.search(rb"\.target sm_(\d+)", ptx)
    return bool(target and int(target[1]) >= 90)


def _on_hoppers_target(ptx: bytes) -> bytes:
    return re.sub(rb"\.target sm_90\b", b".target sm_90a", ptx)
