"""Finds out which matrix instructions a device runs, by trying them."""

from __future__ import annotations

import re
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from opsmith.core import dtypes
from opsmith.core.errors import DeviceError
from opsmith.kernels import header

from ..base import Device

Instructions = Literal["mma", "wgmma"]

_PROBE_COLS = 16
_BULK_DRIVER = 560
_found: WeakKeyDictionary[Device, Instructions | None] = WeakKeyDictionary()


def of(device: Device) -> Instructions | None:
    """The best that the device's generation should have, and that give a known product."""
    if device not in _found:
        _found[device] = next((kind for kind in _expected(device) if works(device, kind)), None)
    return _found[device]


def copies_in_bulk(device: Device) -> bool:
    """Earlier drivers assemble `tensormap.replace` with another unit for the strides."""
    driver = re.search(r"\| (\d+)\.\d+", device.identity)
    return device.nvidia_generation == 9 and bool(driver and int(driver[1]) >= _BULK_DRIVER)


def withdraw(device: Device) -> None:
    """Keeps this process's later plans off the device's tensor cores."""
    _found[device] = None


def headers(*, warpgroups: bool, native: bool) -> tuple[str, ...]:
    return ("ptx_mma.h", *["ptx_wgmma.h"] * warpgroups) if native else ("ptx_emulated.h",)


def macros(
    cols: int, dtype: dtypes.DType, *other_cols: int, warpgroups: bool, native: bool
) -> dict[str, object]:
    """What those headers need, for a tile of `cols` and for instructions of `other_cols` too."""
    found: dict[str, object] = {"WARPGROUPS": int(warpgroups), "OPERAND": dtypes.TOKENS[dtype]}
    found |= {"TILE_COLS": cols, "NATIVE": int(native)}
    for width in dict.fromkeys([cols, *other_cols]) if warpgroups and native else ():
        sums = width // 2
        found[f"SUM_NAMES_{width}"] = '"{' + ",".join(f"%{n}" for n in range(sums)) + '}"'
        found[f"NEXT_NAMES_{width}(form)"] = "form(" + ", ".join(f'"%{sums + n}"' for n in range(6)) + ")"
        found[f"SUM_REGISTERS_{width}(as, sums)"] = ", ".join(f"as(sums[{n}])" for n in range(sums))
    return found


def works(device: Device, kind: Instructions, *, native: bool = True) -> bool:
    """Whether 16 terms of 3 times 3 add up to 144 in each of a warpgroup's sums."""
    warpgroups = kind == "wgmma"
    defined = macros(_PROBE_COLS, dtypes.FLOAT16, warpgroups=warpgroups, native=native)
    defined |= {"DOUBLE": 0, "GPU": 1, "EFFORT": 2}
    names = ("memory.h", *headers(warpgroups=warpgroups, native=native), "ptx_probe.h")
    prelude = "".join(f"#define {name} {body}\n" for name, body in defined.items())
    threes, sums = np.full(8, 3, np.float16), np.zeros((128, _PROBE_COLS // 2), np.float32)
    try:
        kernel = device.program("".join(["typedef float acc_t;\n", prelude, *map(header, names)])).kernel(
            "probe"
        )
    except DeviceError:
        return False
    source, target = device.allocate(threes.nbytes), device.allocate(sums.nbytes)
    device.write(source, threes)
    device.write(target, sums)
    with device.lock:
        device.wait()  # An error of earlier work is not the probe's to swallow.
        try:
            device.launch(kernel, 1, len(sums), [source, target])
            device.download(sums, target)
        except DeviceError:
            return False
    return bool((sums == 144).all())


def _expected(device: Device) -> list[Instructions]:
    generation = device.nvidia_generation
    return ["wgmma", "mma"] if generation == 9 else ["mma"] if generation >= 8 else []
