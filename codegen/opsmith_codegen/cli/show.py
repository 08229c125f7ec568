"""`codegen show`."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .calls import problem_data
from .options import Arguments, DeviceName, Json, Package
from .session import environment, session
from .terminal import count, print_json, say

if TYPE_CHECKING:
    from opsmith.operator import Operator
    from opsmith.plan import Plan
    from opsmith.plan.plan import Step


def show(
    operator: Annotated[str | None, typer.Argument(metavar="OP", help="Default: list them all.")] = None,
    arguments: Arguments = None,
    package: Package = None,
    device: DeviceName = None,
    standalone: Annotated[
        bool,
        typer.Option("--standalone", help="Print only the call's kernels, as OpenCL C that compiles alone."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Print an operator's signature, stages and costs.

    With ARGs it also prints the plan for that call, and the exact source that is compiled. Nothing runs.

    \b
    Examples:
      codegen show
      codegen show my_op
      codegen show my_op_grad
      codegen show my_op x=float16[4096,1024] axis=1
      codegen show my_op x=float16[4096,1024] --standalone > kernel.cl
    """
    from .packages import find_operator

    with session(device, as_json=as_json):
        if standalone:
            _print_standalone(package, operator, arguments, as_json=as_json)
            return
        if operator is None:
            _list_operators(package, as_json=as_json)
            return
        op = find_operator(package, operator, arguments)
        report = _operator_data(op)
        if arguments:
            report["plan"] = _plan_data(op, arguments)
    if as_json:
        print_json({"ok": True, **report})
        return
    _print_operator(report)
    if arguments:
        _print_plan(report["plan"])


def _list_operators(package: Path | None, *, as_json: bool) -> None:
    from .packages import find_operators, load_operator

    folder, names = find_operators(package, ())
    docs = {name: inspect.getdoc(type(load_operator(folder, name))) or "" for name in names}
    summaries = {name: doc.partition("\n")[0] for name, doc in docs.items()}
    if as_json:
        print_json({"ok": True, "package": folder, "operators": summaries})
        return
    width = max(map(len, names), default=0)
    for name, summary in summaries.items():
        say(f"{name:{width}}  {summary}")


def _operator_data(op: Operator) -> dict[str, Any]:
    from opsmith_codegen.project.load import load_spec
    from opsmith_codegen.reports.costs import stage_costs, streaming, total_cost

    signature = op.signature
    spec = load_spec(op.folder / "spec.yaml")
    stages = stage_costs(spec)
    staged = {text for stage in stages for text in stage.statements}
    return {
        "operator": op.name,
        "folder": op.folder,
        "signature": _call_text(op),
        "doc": inspect.getdoc(type(op)),
        "inputs": signature.inputs,
        "params": signature.params,
        "outputs": signature.outputs,
        "dims": signature.dims,
        "require": signature.require,
        "gradient": signature.gradient and signature.gradient.operator,
        "derived_from": _derived_from(op),
        "inlined": [each.text for each in spec.statements if each.text not in staged],
        "stages": [vars(stage) | {"cost": stage.cost} for stage in stages],
        "cost": total_cost(stages),
        "streaming": streaming(spec),
        "spec": spec.document.text,
    }


def _call_text(op: Operator) -> str:
    signature = op.signature
    words = [tensor.name + ("" if tensor.default is None else "=None") for tensor in signature.inputs]
    words += ["*"] * bool(signature.params)
    words += [
        param.name + ("" if param.default is None else f"={param.default}") for param in signature.params
    ]
    return f"{op.name}({', '.join(words)}) -> {', '.join(signature.output_names)}"


def _derived_from(op: Operator) -> str | None:
    """The operator whose `gradient:` this one was made from."""
    from .packages import load_operator

    forward = op.signature.forward
    if forward is None or forward.package:
        return None
    gradient = load_operator(op.folder.parent, forward.operator).signature.gradient
    return forward.operator if gradient and gradient.operator == op.name else None


def _print_operator(report: dict[str, Any]) -> None:
    say(report["signature"], colour="green")
    say(f"\n{report['doc']}")
    rules = [f"{dim.name} = {dim.size}" for dim in report["dims"] if dim.size]
    if rules := rules + [rule.that for rule in report["require"]]:
        say("\nSizes:\n" + _indented(rules))
    if report["inlined"]:
        say("\nComputed where they are read:\n" + _indented(report["inlined"]))
    for stage in report["stages"]:
        remark = ", more than the size of any input or output" * stage["superlinear"]
        say(f"\n{stage['name']} (schedules: {', '.join(stage['schedules'])}) costs {stage['cost']}{remark}")
        say(_indented(stage["statements"]))
        for cliff in stage["cliffs"]:
            say(f"  Line {cliff.line}. {cliff}\n    fix: {cliff.cure}", colour="yellow")
    if len(report["stages"]) > 1:
        say(f"\nAll stages cost {report['cost']}")
    if report["streaming"]:
        say("\nStreaming:\n" + _indented(report["streaming"]))
    if report["gradient"]:
        say(f"\nIts gradient: `codegen show {report['gradient']}`")
    if report["derived_from"]:
        say(f"\nThe spec that was derived from {report['derived_from']}:\n")
        say(report["spec"].rstrip())


def _indented(lines: Sequence[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def _plan(op: Operator, words: Sequence[str]) -> Plan:
    from opsmith.backend.devices import current_device

    from .arguments import parse_problem

    return op.current_plan(parse_problem(op.signature, words), current_device())


def _print_standalone(
    package: Path | None, operator: str | None, words: Sequence[str] | None, *, as_json: bool
) -> None:
    from opsmith.core.errors import ArgumentError
    from opsmith_codegen.export.standalone import standalone

    from .packages import find_operator

    if operator is None or not words:
        raise ArgumentError(
            "--standalone prints the kernels of one call, so it needs an operator and its arguments, "
            f"as in `codegen show {operator or 'my_op'} 'x=float32[8,64]' --standalone`"
        )
    with environment({"OPSMITH_BACKEND": "opencl"}):  # The text and its options are for that compiler.
        found = standalone(_plan(find_operator(package, operator, words), words))
    if as_json:
        print_json({"ok": True, **vars(found)})
    else:
        typer.echo(found.source, nl=False)


def _plan_data(op: Operator, words: Sequence[str]) -> dict[str, Any]:
    plan = _plan(op, words)
    problem, device = plan.problem, plan.device
    steps = [
        {
            "stage": step.stage.name,
            "schedule": step.choice.schedule,
            "choice": str(step.choice),
            "slow": _slowness(plan, step),
            "launches": step.launches,
            "arguments": {name: value.item() for name, value in step.arguments.items()},
            "file": step.files[-1].path,
            "files": [file.path for file in step.files],
            "source": step.source,
        }
        for step in plan.steps
    ]
    return problem_data(problem) | {
        "dims": {dim.name: problem.sizes.values[dim.name] for dim in op.signature.dims},
        "device": device.name,
        "options": device.options,
        "tuned": bool(plan.policy.choices),
        "scratch_bytes": plan.scratch_bytes,
        "steps": steps,
    }


def _slowness(plan: Plan, step: Step) -> str | None:
    """What this call's own sizes or dtypes cost a contraction."""
    contraction, problem = step.stage.contraction, plan.problem
    if not contraction or step.cores == "tensor" or any(0 in v.shape for v in problem.views.values()):
        return None
    if not step.schedule.shares_rows:
        return (
            "It gets no tiles: at these sizes a position may be out of range. Give its tensor an `outside`."
        )
    operands = [side.tensor for side in (contraction.left, contraction.right)]
    given = {name: problem.views[name].dtype for name in operands if name in problem.inputs}
    if len(set(given.values())) > 1 and problem.narrow:
        types = " and ".join(f"{name} is {dtype}" for name, dtype in given.items())
        return f"It loses the tensor cores: {types}. Pass both in one 16-bit type."
    return None


def _print_plan(plan: dict[str, Any]) -> None:
    say(f"\n{'Tuned plan' if plan['tuned'] else 'Plan'} on {plan['device']}:", colour="green")
    lines = [
        f"{name}: {view['dtype']}{list(view['shape'])}, strides {list(view['strides'])}"
        for name, view in (plan["inputs"] | plan["outputs"]).items()
    ]
    lines += [_settings(plan[key]) for key in ("dims", "params") if plan[key]]
    for step in plan["steps"]:
        lines.append(f"{step['stage']}: {step['choice']}")
        lines += [f"    {step['slow']}"] * bool(step["slow"])
        for launch in step["launches"]:
            lines.append(f"    {launch.kernel}: {count(launch.groups, 'work-group')} of {launch.group_size}")
    lines += [f"scratch memory: {plan['scratch_bytes']:,} bytes", f"compiler options: {plan['options']}"]
    say(_indented(lines))
    for step in plan["steps"]:
        say(
            f"\n// The source of {step['stage']}: a prelude, the headers, {', '.join(step['files'])}",
            colour="green",
        )
        say(step["source"])


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())
