"""Derives the spec of `<name>_grad` from the typed statements of a spec that has `gradient:`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from opsmith.core.signature import Gradient, Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.printer import Printer
from opsmith_codegen.ir.recurrences import grouped, in_order, needed
from opsmith_codegen.spec import Spec
from opsmith_codegen.spec.backward import gradient_names
from opsmith_codegen.spec.diagnostics import Mistake, Mistakes, suggest

from .carries import cut_open, shifts_for
from .cutting import cut
from .declarations import spec_text
from .normal import normalise
from .program import Program, renamed
from .proportions import source_products
from .reverse import Reversal
from .rules import STEPS, smooth_reads
from .tidy import tidy


def check_gradient(listed: Sequence[str], forward: Signature, statements: Sequence[ir.Statement]) -> Gradient:
    """Checks the inputs that are listed, and names the gradient of each and of each float output."""
    outputs = [tensor.name for tensor in forward.outputs if tensor.kind == "float"]
    if not outputs:
        message = f"{forward.name} has no float output, so it has no gradient"
        raise Mistake(message, ("gradient",), fix="remove `gradient`")
    mistakes = Mistakes()
    for position in range(len(listed)):
        with mistakes.gather():
            _check_input(listed, position, forward, statements, outputs)
    mistakes.check()

    gradients = gradient_names(forward)
    results, seeds = ({name: gradients[name] for name in tensors} for tensors in (listed, outputs))
    return Gradient(f"{forward.name}_grad", results, seeds)


def _check_input(
    listed: Sequence[str],
    position: int,
    forward: Signature,
    statements: Sequence[ir.Statement],
    outputs: Sequence[str],
) -> None:
    name = listed[position]

    def refuse(message: str, fix: str = f"remove `{name}` from `gradient`") -> Mistake:
        return Mistake(f"`{name}` {message}", ("gradient", position), word=name, fix=fix)

    if name in forward.param_names:
        raise refuse("is a param, and only inputs have gradients", 'make it an input of shape `""`')
    if name not in forward.input_names:
        raise refuse("is not an input", suggest(name, varying_inputs(forward, statements), "name an input"))
    if name in listed[:position]:
        raise refuse("is listed twice", "remove one")
    if (kind := forward.tensors[name].kind) != "float":
        raise refuse(f"holds {kind}s, which have no gradient")
    if forward.tensors[name].widths:
        raise refuse("holds float8, which is too coarse for a gradient")
    smooth = _varying_with(name, statements)
    if name not in needed(statements, outputs):
        raise refuse("has no gradient: no float output depends on it")
    if smooth.isdisjoint(outputs):
        line, step = next((s.line, op) for s in statements for op in _steps(s.value, smooth))
        raise refuse(f"has no gradient: `{step}` on line {line} makes the outputs constant between jumps")


def _varying_with(name: str, statements: Sequence[ir.Statement]) -> set[str]:
    """An input, and the statements that vary smoothly with it."""
    smooth = {name}
    for group in grouped(statements):
        while found := [s.name for s in group if s.name not in smooth and any(smooth_reads(s.value, smooth))]:
            smooth.update(found)
    return smooth


def varying_inputs(forward: Signature, statements: Sequence[ir.Statement]) -> list[str]:
    """The inputs that `gradient` may list."""
    floats = [tensor.name for tensor in forward.inputs if tensor.kind == "float"]
    return [name for name in floats if _varying_with(name, statements).intersection(forward.output_names)]


def _steps(value: ir.Expr, smooth: set[str]) -> list[str]:
    """The operations that take a value which varies smoothly, and give one that does not."""
    nodes = [node for node in ir.walk(value) if isinstance(node, ir.Apply | ir.Reduce)]
    steps = [node for node in nodes if node.type != "float" or node.op in STEPS]
    return [node.op for node in steps if any(any(smooth_reads(part, smooth)) for part in node.children)]


def derive(spec: Spec) -> str:
    """The text of the gradient's spec."""
    forward, statements, groups = spec.signature, spec.statements, spec.declared.names.groups
    outsides = _outsides(spec)
    names = forward.gradient
    assert names
    own = {*names.seeds.values(), *names.results.values()}
    program = Program(forward, groups, [*forward.tensors, *own, *(each.name for each in statements)])
    moved = _making_way(statements, own, program)
    opened, carries = cut_open(moved, program)
    smooth = [carry for carry in carries if carry.earlier.kind == "float"]
    active = {*names.results, *(carry.earlier.name for carry in smooth)}
    normalise(opened, program, active, outsides)
    recomputed = list(program.statements)
    reversal = Reversal(program, names, active, smooth)
    reversal.run()
    cut(program)
    shifts = shifts_for(carries, program, names.results.values())
    results = dict.fromkeys([*names.results.values(), *(name for shift in shifts for name in shift.reads)])
    tidied = in_order([*shifts, *tidy(program, recomputed, results)])
    derived = [_respelt(each, program.better_names) for each in tidied]
    printer = Printer({*program.reserved, *(statement.name for statement in derived)})
    rounded = {new.name for old, new in zip(statements, moved) if old.name in forward.narrow}
    rounded = _rounded(rounded, reversal)
    narrow = [new.name for old, new in zip(tidied, derived) if old.name in rounded - results.keys()]
    texts = [printer.group(each) for each in grouped(derived)]
    return spec_text(spec, outsides, names, program.twins, narrow, texts)


def _rounded(listed: set[str], reversal: Reversal) -> set[str]:
    """What a gradient may round: the listed values, their gradients, and those of their source products.

    A product of listed weights that stands in for them has the precision of a 16-bit output.
    """
    forward = {statement.name: statement for statement in reversal.forward}
    sources = {source for name in listed & forward.keys() for source in source_products(name, forward)}
    adjoints = {adjoint for name, adjoint in reversal.adjoints.items() if name in listed | sources}
    return (
        listed | adjoints | {name for name in reversal.weighed if not listed.isdisjoint(forward[name].reads)}
    )


def _outsides(spec: Spec) -> dict[str, ir.Const | None]:
    """The `outside` of each input in the derived spec. All its reads, even callees', must share it."""
    reads = [read for read in ir.find(ir.Read, *(each.value for each in spec.statements)) if not read.plain]
    outsides = {}
    for name in spec.signature.input_names:
        used = {read.outside for read in reads if read.tensor == name} or {
            spec.declared.readable[name].outside
        }
        outsides[name] = used.pop() if len(used) == 1 else None
    return outsides


def _making_way(statements: Sequence[ir.Statement], own: set[str], program: Program) -> list[ir.Statement]:
    """The statements, with other names for the temporaries and indices that have a gradient's name."""
    names = {each.name: program.fresh(each.name) for each in statements if each.name in own}
    moved = []
    for statement in statements:
        indices = program.left_side(statement.dims)
        value = renamed(statement.value, dict(zip(statement.indices, indices)))
        moved.append(_respelt(replace(statement, indices=indices, value=value), names))
    return moved


def _respelt(statement: ir.Statement, names: Mapping[str, str]) -> ir.Statement:
    def rule(node: ir.Expr) -> ir.Expr:
        return (
            replace(node, tensor=names.get(node.tensor, node.tensor)) if isinstance(node, ir.Read) else node
        )

    name = names.get(statement.name, statement.name)
    return replace(statement, name=name, value=ir.rewrite(statement.value, rule))
