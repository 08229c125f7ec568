"""`codegen devices`."""

import os

import typer

from .terminal import say


def devices() -> None:
    """List the OpenCL devices, best first. Exit status 1 means that calls would find none."""
    from opsmith import drivers
    from opsmith.errors import DeviceError

    chosen = failure = None
    try:
        found = drivers.list_devices()
    except DeviceError as error:
        say(str(error), err=True)
        raise typer.Exit(1) from None
    try:
        chosen = drivers.select(os.environ.get("OPSMITH_DEVICE", ""), among=found).handle
    except DeviceError as error:
        failure = error

    for info in found:
        in_use = info.handle == chosen
        say(f"{'*' if in_use else ' '} {info.name}", colour="green" if in_use else None)
        facts = [
            info.kind,
            f"{info.memory_bytes / 2**30:.1f} GiB",
            "float64" if info.float64 else "no float64",
        ]
        say(f"    {', '.join(facts)}; {info.platform}, driver {info.driver_version}")
        if info.problem:
            say(f"    does not work: {info.problem}", colour="red")
    if failure:
        say(str(failure), err=True)
        raise typer.Exit(1)
    say("Calls run on the device marked *. OPSMITH_DEVICE picks another: gpu, cpu, or part of a name.")
