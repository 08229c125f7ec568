"""`codegen export`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import ARGUMENTS_HELP, DeviceName, Json, OperatorName, Package
from .session import environment, session
from .terminal import print_json, say

if TYPE_CHECKING:
    from opsmith.operator import Operator
    from opsmith_codegen.export import Export

_ARGUMENTS_HELP = f"{ARGUMENTS_HELP} For any shape, give no tensors or only their dtypes: x=float16."


def export(
    operator: OperatorName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the header to.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="ARG", help=_ARGUMENTS_HELP)] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="Names the header and its functions. Default: OP."),
    ] = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="With shapes: let outputs be the inputs that they replace.")
    ] = False,
    package: Package = None,
    device: DeviceName = None,
    as_json: Json = False,
) -> None:
    """Write an operator as one header for C and C++.

    With shapes, the header holds the fast plan for them on this device. Without, it holds a plan that takes
    sizes and strides at run time, on any device. Either is verified first.

    \b
    Examples:
      codegen export my_op x=float16[4096,1024] axis=1 --out include/
      codegen export my_op x=float16 --name my_op_half --out include/
    """
    from opsmith_codegen.export import check_name, default_name, header

    from .arguments import has_shapes
    from .packages import find_operator

    with session(device, as_json=as_json):
        op, words = find_operator(package, operator, arguments), arguments or []
        name = default_name(op.name) if name is None else name
        check_name(name)
        path = out / f"{name}.h"
        _check_replaceable(path)
        fixed = has_shapes(op.signature, words)
        with environment({"OPSMITH_BACKEND": "opencl"}):  # The header cannot launch clusters.
            exported, verdict = _fixed(op, words, in_place) if fixed else _any_shape(op, words)
        _write(path, header(exported, name, verdict))
    if as_json:
        details = {
            "fixed_shapes": fixed,
            "device": exported.device,
            "plan": exported.plan,
            "verified": verdict,
        }
        print_json({"ok": True, "operator": op.name, "header": str(path), **details})
    else:
        say(f"wrote {path}, for {'these shapes' if fixed else 'any shape'}")
        say(f"  plan      {exported.plan}\n  verified  on {exported.device}: {verdict}")


def _fixed(op: Operator, words: Sequence[str], in_place: bool) -> tuple[Export, str]:
    from dataclasses import replace

    from opsmith.backend.devices import current_device
    from opsmith.core.errors import ArgumentError
    from opsmith_codegen.export import export_fixed, verify_fixed

    from .arguments import parse, problem_of_call

    problem = problem_of_call(op.signature, parse(op.signature, words, seed=None))
    plan = op.current_plan(replace(problem, aliased=in_place), current_device())
    if any(choice.decided for _, choice in plan.choices):  # The header takes every float param.
        choices = tuple((name, replace(choice, decided=False)) for name, choice in plan.choices)
        plan = op.plan(plan.problem, plan.device, replace(plan.policy, choices=choices))
    exported = export_fixed(op, plan)
    if in_place and not exported.in_place:
        raise ArgumentError(f"--in-place: no output of this call of {op.name} can take the place of an input")
    return exported, verify_fixed(op, plan)


def _any_shape(op: Operator, words: Sequence[str]) -> tuple[Export, str]:
    from opsmith.backend.devices import current_device
    from opsmith.execute.call import wanted_outputs
    from opsmith_codegen.export import export_any_shape, verify_any_shape

    from .arguments import parse_unshaped

    signature, values = op.signature, parse_unshaped(op.signature, words)
    dtypes = {name: value for name, value in values.items() if name in signature.tensors}
    outputs = wanted_outputs(signature, values.get("outputs", signature.output_names))
    exported = export_any_shape(op, current_device(), dtypes, values, outputs)
    return exported, verify_any_shape(op, exported, current_device())


def _check_replaceable(path: Path) -> None:
    from opsmith.core.errors import ArgumentError
    from opsmith_codegen.export import BANNER

    if path.exists() and not path.read_bytes().startswith(BANNER.encode()):
        raise ArgumentError(
            f"{path} exists, and `codegen export` did not write it: choose another --out or --name"
        )


def _write(path: Path, text: str) -> None:
    """In one step, so that a failure leaves the old header whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, "utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
