"""`codegen devices`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from .options import Json
from .session import CHECK_FAILED, stop
from .terminal import print_json, say

if TYPE_CHECKING:
    from opsmith.backend.opencl.drivers import DeviceInfo


def devices(as_json: Json = False) -> None:
    """List the OpenCL devices, best first.

    Exit status 1 means that calls would find none.

    \b
    Examples:
      codegen devices
      OPSMITH_DEVICE=cpu codegen devices --json
    """
    from opsmith.backend.opencl import drivers
    from opsmith.core.errors import DeviceError

    found: Sequence[DeviceInfo] = ()
    chosen = failure = None
    try:
        found = drivers.list_devices()
        chosen = drivers.select(os.environ.get("OPSMITH_DEVICE", ""), among=found).handle
    except DeviceError as error:
        failure = str(error)

    listed = []
    for info in found:
        facts = {field.name: getattr(info, field.name) for field in fields(info) if field.name != "handle"}
        listed.append(facts | {"in_use": info.handle == chosen})
        if not as_json:
            _describe(info, in_use=info.handle == chosen)
    if failure:
        stop(failure, CHECK_FAILED, as_json=as_json, devices=listed)
    if as_json:
        print_json({"ok": True, "devices": listed})
    else:
        say("Calls run on the device marked *. OPSMITH_DEVICE picks another: gpu, cpu, or part of a name.")


def _describe(info: DeviceInfo, *, in_use: bool) -> None:
    say(f"{'*' if in_use else ' '} {info.name}", colour="green" if in_use else None)
    facts = [info.kind, f"{info.memory_bytes / 2**30:.1f} GiB", "float64" if info.float64 else "no float64"]
    say(f"    {', '.join(facts)}; {info.platform}, driver {info.driver_version}")
    if info.problem:
        say(f"    does not work: {info.problem}", colour="red")
