"""Puts the derived statements in order, and gives names to just the parts that a reader wants named."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from opsmith_codegen import ir

from .normal import has_a_tensors_shape
from .program import Program
from .ranges import in_range

_WORTH_A_NAME = 4  # operations, in a part that is repeated


def tidy(program: Program, forward: Collection[str], results: Collection[str]) -> list[ir.Statement]:
    """The statements that the results need. Those that `forward` names come first."""
    for name, statement in list(program.statements.items()):
        if name not in forward:
            program.statements[name] = replace(statement, value=in_range(statement.value, program))
    statements = _ordered(program, forward, results)
    uses = Counter(read.tensor for statement in statements for read in _all_reads(statement.value))
    for statement in statements:
        statement = _absorb(statement, program, uses)
        program.statements[statement.name] = _name_repeats(statement, program)
    return _ordered(program, forward, results)


def _all_reads(node: ir.Expr) -> list[ir.Read]:
    """Each read, once for each distinct parent."""
    children = [node, *(child for part in ir.walk(node) for child in part.children)]
    return [child for child in children if isinstance(child, ir.Read)]


def _ordered(program: Program, forward: Collection[str], results: Collection[str]) -> list[ir.Statement]:
    """The largest result is finished first, so that the sums for the others can share its pass."""
    statements = program.statements
    largest_first = sorted(results, key=lambda name: -len(statements[name].indices))
    needed = _finished(program, largest_first)
    early = [name for name in needed if name not in results and _collapses_a_seed(statements[name], program)]
    order = _finished(program, [*early, *(name for name in forward if name in needed), *largest_first])
    return [statements[name] for name in order]


def _collapses_a_seed(statement: ir.Statement, program: Program) -> bool:
    """Whether it only sums the gradient of an output. Coming first, it parts none that share a pass."""
    seeds = program.forward.gradient.seeds.values() if program.forward.gradient else ()
    return isinstance(statement.value, ir.Reduce) and set(statement.reads) <= set(seeds)


def _finished(program: Program, names: Sequence[str]) -> dict[str, None]:
    """These statements, each after those that it reads."""
    done: dict[str, None] = {}
    stack = list(reversed(names))
    while stack:
        reads = program.statements[stack[-1]].reads
        waiting = [name for name in reads if name in program.statements and name not in done]
        if waiting:
            stack += reversed(waiting)
        else:
            done[stack.pop()] = None
    return done


def _absorb(statement: ir.Statement, program: Program, uses: Counter[str]) -> ir.Statement:
    """Takes back a reduction that only this statement reads, if that is its only one."""
    value = statement.value
    if value.reduces or any(node.op == "if" for node in ir.find(ir.Apply, value)):
        return statement
    own = [read for read in ir.find(ir.Read, value) if read.tensor in program.invented]
    if len(own) != 1 or uses[own[0].tensor] > 1 or own[0].free != set(statement.indices):
        return statement
    definition = program.definition(own[0])
    if definition is None or definition.can_fail:
        return statement
    return replace(statement, value=ir.substitute(value, {own[0]: definition}))


def _name_repeats(statement: ir.Statement, program: Program) -> ir.Statement:
    uses = Counter(child for node in ir.walk(statement.value) for child in node.children)
    loops = [*statement.indices, *(i for node in ir.find(ir.Reduce, statement.value) for i in node.over)]
    done: dict[ir.Expr, ir.Expr] = {}

    def visit(node: ir.Expr) -> ir.Expr:
        if node not in done:
            done[node] = new = node.rebuilt(tuple(map(visit, node.children)))
            movable = new.type == "float" and not (new.group or new.can_fail or new.reduces)
            long = len(ir.find(ir.Apply, new)) >= _WORTH_A_NAME
            if uses[node] > 1 and movable and long and has_a_tensors_shape(new):
                done[node] = program.named(f"{statement.name}_part", new, list(dict.fromkeys(loops)))
        return done[node]

    value = visit(statement.value)
    return statement if value is statement.read() else replace(statement, value=value)
