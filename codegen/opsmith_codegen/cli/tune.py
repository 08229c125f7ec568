"""`codegen tune`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import DeviceName, Package
from .terminal import say

if TYPE_CHECKING:
    from opsmith.operator import Operator

_ARGUMENTS_HELP = (
    "The call: x=float16[8,64], x=float16[8,64,7,7]:channels_last, x=input.npy, axis=1, outputs=y. "
    "Default: the float32 call that `codegen bench` times."
)


def tune(
    operator: Annotated[str, typer.Argument(metavar="OP", help="The operator.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="ARG", help=_ARGUMENTS_HELP)] = None,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="About how long to search.")] = 20,
    package: Package = None,
    device: DeviceName = None,
) -> None:
    """Find the fastest plan for one call, and save it for later calls like it."""
    from opsmith.call import own_keyword
    from opsmith.errors import ArgumentError, DeviceError, VerificationError

    from ..spec import SpecError
    from .arguments import parse
    from .packages import find_package, load_operator, select_operators
    from .suites import environment

    with environment({} if device is None else {"OPSMITH_DEVICE": device}):
        try:
            folder = find_package(package)
            op = load_operator(folder, *select_operators(folder, [operator]))
            call = parse(op.signature, arguments) if arguments else _usual_call(op)
            call[own_keyword(op.signature, "budget")] = budget
            call[own_keyword(op.signature, "progress")] = lambda trial: say(str(trial), err=True)
            tuning = op.tune(**call)
        except VerificationError as error:
            say(str(error), colour="red", err=True)
            raise typer.Exit(1) from None
        except (SpecError, ArgumentError, DeviceError, IndexError, ImportError, OSError) as error:
            say(str(error), err=True)
            raise typer.Exit(2) from None
    say(str(tuning))


def _usual_call(op: Operator) -> dict[str, Any]:
    from opsmith.bench.measure import measure
    from opsmith.dtypes import FLOAT32

    from .arguments import Sketch, filled

    problem = measure(op, FLOAT32).problem
    inputs = {name: Sketch(problem.views[name].dtype, problem.views[name].shape) for name in problem.inputs}
    params = {name: problem.sizes.values[name] for name in op.signature.param_names}
    return filled(op.signature, inputs | params)
