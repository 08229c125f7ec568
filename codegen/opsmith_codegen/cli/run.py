"""`codegen run`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from .calls import verify_and_time
from .options import Arguments, DeviceName, Json, Package
from .session import BAD_INPUT, CHECK_FAILED, environment, session
from .terminal import print_json, say


def run(
    operator: Annotated[str | None, typer.Argument(metavar="OP", help="The operator.")] = None,
    arguments: Arguments = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the outputs as .npz, or one output as .npy.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Draw other data.")] = 0,
    miopen: Annotated[
        str | None, typer.Option(metavar="LINE", help="Run what this MIOpenDriver line asks for.")
    ] = None,
    miopen_log: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Run each distinct MIOpenDriver line in a log; - is standard input."
        ),
    ] = None,
    package: Package = None,
    device: DeviceName = None,
    as_json: Json = False,
) -> None:
    """Run, verify and time one call.

    \b
    Examples:
      codegen run my_op x=input.npy axis=1 --out result.npz
      codegen run my_op x=float16[8,64]
      codegen run --miopen "MIOpenDriver convfp16 -n 2 -c 8 -k 16 -F 1"
      codegen run --miopen "MIOpenDriver pool --input 2x8x9x9,NHWC -m avg"
      codegen run --miopen-log training.log
    """
    if miopen is not None and operator is not None:  # The line was pasted without quotes.
        miopen, operator = " ".join([miopen, operator, *(arguments or ())]), None
    if sum(source is not None for source in (operator, miopen, miopen_log)) != 1:
        raise typer.BadParameter('give one of OP, --miopen "LINE" and --miopen-log FILE')
    if out and operator is None:
        raise typer.BadParameter("--out needs OP: each direction of a line prints the OP and ARGs to use")

    with session(device, as_json=as_json):
        if operator is not None:
            report = _run_operator(package, operator, arguments or (), out, seed, quiet=as_json)
            status = 0 if report["ok"] else CHECK_FAILED
        else:
            from .miopen import run_lines

            report = run_lines(package, miopen, miopen_log, seed, quiet=as_json)
            status = CHECK_FAILED if report["failed"] else BAD_INPUT if report["refused"] else 0
    if as_json:
        print_json(report)
    raise typer.Exit(status)


def _run_operator(
    package: Path | None, name: str, words: Sequence[str], out: Path | None, seed: int, *, quiet: bool
) -> dict[str, Any]:
    from .arguments import parse, problem_of_call
    from .files import check_target, save_arrays
    from .packages import find_operator

    op = find_operator(package, name, words)
    call = parse(op.signature, words, seed=seed)
    outputs = problem_of_call(op.signature, call).outputs
    if out:
        check_target(out, outputs)
    report = verify_and_time(op, call, quiet=quiet)
    if out:
        # Wrong results are saved too: they are what one wants to look at.
        with environment({"OPSMITH_VERIFY": "off"}):
            save_arrays(out, dict(zip(outputs, op(**call | {"outputs": outputs}))))
        say(f"Saved {', '.join(outputs)} in {out}", err=quiet)
    return report
