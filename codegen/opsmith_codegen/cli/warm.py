"""`codegen warm`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import Arguments, DeviceName, Json, Package
from .session import BAD_INPUT, CHECK_FAILED, session
from .terminal import count, print_json, say

if TYPE_CHECKING:
    from opsmith.warm import Warmed


def warm(
    what: Annotated[str, typer.Argument(metavar="FILE|OP", help="A record of calls, or an operator.")],
    arguments: Arguments = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, metavar="N", help="The most processes. Default: one for each core."
        ),
    ] = None,
    package: Package = None,
    device: DeviceName = None,
    as_json: Json = False,
) -> None:
    """Compile and probe calls ahead of time.

    A later process finds them in the cache. To record a program's calls, run it with OPSMITH_RECORD=FILE.

    \b
    Examples:
      codegen warm calls.jsonl
      codegen warm my_op x=float16[4096,1024] axis=1
    """
    from functools import partial

    from opsmith.backend.devices import current_device
    from opsmith.core.errors import ArgumentError, DeviceError, VerificationError
    from opsmith.warm import warm_up

    from .arguments import parse
    from .packages import find_operator

    results: list[Warmed] = []
    total = -1

    def show(result: Warmed, done: int, of: int) -> None:
        nonlocal total
        total = of
        results.append(result)
        bad = result.verdict in ("fail", "error")
        say(f"[{done}/{of}] {result}" + f"\n{result.message}" * bad, colour="red" if bad else None, err=True)

    with session(device, as_json=as_json):
        if arguments or (what.isidentifier() and not Path(what).is_file()):
            op = find_operator(package, what, arguments)
            calls = [partial(op, **parse(op.signature, arguments or (), seed=None))]
        elif package:
            raise ArgumentError(
                "--package goes with an operator's name: a record says where its operators are"
            )
        else:
            calls = None
        try:
            warm_up(calls or what, jobs, show)
        except (VerificationError, DeviceError):
            if len(results) != total:  # Else each has been shown.
                raise
        name = current_device().name

    verdicts = [result.verdict for result in results]
    status = CHECK_FAILED if "fail" in verdicts else BAD_INPUT if "error" in verdicts else 0
    if as_json:
        print_json({"ok": not status, "device": name, "results": results})
    else:
        tally = [f"{verdicts.count(each)} {each}" for each in dict.fromkeys(verdicts)]
        cached = f"{sum(result.cached for result in results)} cached before"
        say(f"{count(len(results), 'plan')} on {name}: {', '.join([*tally, cached])}")
    raise typer.Exit(status)
