"""Makes one helper of the statements that a macro left in several places."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..c.tree import (
    DECAY,
    Block,
    Call,
    Declare,
    Evaluate,
    Expr,
    Function,
    Return,
    Statement,
    Unary,
    Var,
    declared_in,
    rewritten,
    substituted,
    with_blocks,
)
from ..c.types import VOID, Array, Pointer

# With fewer statements or more inputs, they read better where they are.
_LEAST_STATEMENTS, _MOST_INPUTS = 4, 5


@dataclass(frozen=True)
class _Run:
    """Statements that could be the body of a function."""

    body: Block
    variables: tuple[Var, ...]  # in the order of their first use
    inputs: tuple[Var, ...]
    result: Var | None

    def matches(self, other: _Run) -> bool:
        pairs = dict(zip(self.variables, other.variables))
        return (
            len(self.variables) == len(other.variables)
            and all((a.declared, a.qualifiers) == (b.declared, b.qualifiers) for a, b in pairs.items())
            and (self.result and pairs[self.result]) is other.result
            and tuple(substituted(each, pairs) for each in self.body) == other.body
        )


def outline(functions: list[Function]) -> list[Function]:
    names = {function.name for function in functions}
    done: list[Function] = []
    for function in functions:
        while function.is_kernel and (runs := _repeated(function)):
            assert runs[0].body[0].origin
            stem = runs[0].body[0].origin.macro.lower()
            name = next(
                each for n in itertools.count(1) if (each := f"{stem}{n if n > 1 else ''}") not in names
            )
            names.add(name)
            done.append(_helper(name, runs))
            for run in runs:
                function = _calling(function, run, name)
        done.append(function)
    return done


def _repeated(kernel: Function) -> list[_Run]:
    runs: list[_Run] = []

    def collect(block: Block) -> Block:
        runs.extend(_runs(block))
        return block

    with_blocks(kernel, collect)
    runs.sort(key=lambda run: -sum(each.size for each in run.body))
    groups = ([other for other in runs if run.matches(other)] for run in runs)
    return next((group for group in groups if len(group) > 1), [])


def _runs(block: Block) -> Iterator[_Run]:
    end = 0
    for origin, statements in itertools.groupby(block, lambda each: each.origin):
        body = tuple(statements)
        end += len(body)
        nodes = [node for each in body for node in each.walk()]
        origins = [node.origin for node in nodes if isinstance(node, Statement) and node.origin]
        if len(origins) < _LEAST_STATEMENTS or set(origins) != {origin}:
            continue
        own = declared_in(body)
        variables = tuple(dict.fromkeys(node for node in nodes if isinstance(node, Var)))
        inputs = tuple(var for var in variables if var not in own)
        results = [var for var in own if any(var in each.variables for each in block[end:])]
        changed = [var for var in inputs if any(var in each.written for each in body)]
        if (
            len(results) <= 1
            and len(inputs) <= _MOST_INPUTS
            and not any(isinstance(var.type, Array | Pointer) or Declare(var) in body for var in results)
            and all(isinstance(var.type, Array) for var in changed)
            and not any(isinstance(node, Return) for node in nodes)
            and not any("local" in var.qualifiers for var in own)
        ):
            yield _Run(body, variables, inputs, results[0] if results else None)


def _helper(name: str, runs: list[_Run]) -> Function:
    run = runs[0]
    renamed: dict[Var, Var] = {}
    for var, *others in zip(*(each.variables for each in runs)):
        # `mean_state` and `var_state` give `state`. No keyword is the suffix of a spec's name.
        same = all(each.name == var.name for each in others)
        plain = var.name if same else var.name.rpartition("_")[2] or "value"
        if var not in run.inputs:
            renamed[var] = replace(var, name=plain)
        elif isinstance(var.type, Array):
            renamed[var] = Var(plain, Pointer(var.type.of, var.qualifiers))
        else:
            renamed[var] = Var(plain, var.type, var.qualifiers & {"restrict"})

    def pointer_already(node: Expr) -> Expr:
        decayed = isinstance(node, Unary) and node.op == DECAY and isinstance(node.operand.type, Pointer)
        return node.operand if isinstance(node, Unary) and decayed else node

    statements = (*run.body, *([Return(run.result)] if run.result else []))
    body = tuple(rewritten(substituted(each, renamed), pointer_already) for each in statements)
    params = tuple(renamed[var] for var in run.inputs)
    return Function(name, run.result.type if run.result else VOID, params, body)


def _calling(kernel: Function, run: _Run, name: str) -> Function:
    args = tuple(
        Unary(DECAY, var, Pointer(var.type.of, var.qualifiers)) if isinstance(var.type, Array) else var
        for var in run.inputs
    )
    call = Call(name, args, run.result.type if run.result else VOID, acts=True)
    statement = Declare(run.result, call) if run.result else Evaluate(call)

    def change(block: Block) -> Block:
        for at in range(len(block)):
            if block[at : at + len(run.body)] == run.body:
                return (*block[:at], statement, *block[at + len(run.body) :])
        return block

    return with_blocks(kernel, change)
