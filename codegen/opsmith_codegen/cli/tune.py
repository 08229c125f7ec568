"""`codegen tune`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Arguments, DeviceName, Json, OperatorName, Package
from .session import session
from .terminal import print_json, say

if TYPE_CHECKING:
    from opsmith.operator import Operator


def tune(
    operator: OperatorName,
    arguments: Arguments = None,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="About how long to search.")] = 20,
    package: Package = None,
    device: DeviceName = None,
    as_json: Json = False,
) -> None:
    """Find and save the fastest plan for one call.

    Later calls like it use that plan. With no ARG, it tunes the float32 call that `codegen bench` times.

    \b
    Examples:
      codegen tune my_op x=float16[4096,1024] axis=1
      codegen tune my_op x=input.npy --budget 60 --device gpu
    """
    from opsmith.execute.call import own_keyword

    from .arguments import parse
    from .packages import find_operator

    with session(device, as_json=as_json):
        op = find_operator(package, operator, arguments)
        call = parse(op.signature, arguments) if arguments else _usual_call(op)
        call[own_keyword(op.signature, "budget")] = budget
        call[own_keyword(op.signature, "progress")] = lambda trial: say(str(trial), err=True)
        tuning = op.tune(**call)
    if as_json:
        print_json({"ok": True, "speedup": tuning.speedup, **vars(tuning)})
    else:
        say(str(tuning))


def _usual_call(op: Operator) -> dict[str, Any]:
    from opsmith.bench.measure import measure
    from opsmith.core.dtypes import FLOAT32

    from .arguments import Sketch, filled

    problem = measure(op, FLOAT32).problem
    inputs = {name: Sketch(problem.views[name].dtype, problem.views[name].shape) for name in problem.inputs}
    params = {name: problem.sizes.values[name] for name in op.signature.param_names}
    return filled(op.signature, inputs | params)
