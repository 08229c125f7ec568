"""Finds the means whose deviations are reduced, as in a variance, and gives each its rest.

Such deviations are then often divided by their own spread, which magnifies the rounding of the mean without
limit. So kernels sum that mean about a centre: see `FIND_CENTRE` in `reducers.h`. Its *rest* is what the
last rounding took from it, and a difference with the mean subtracts both.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from opsmith.core.model import rest_text
from opsmith.core.signature import Signature
from opsmith_codegen import ir

from . import contraction
from .hoist import is_parallel
from .separate import ordered, with_canonical_indices
from .stages import REST

_ZERO = ir.const(0.0)


def with_rests(
    statements: Sequence[ir.Statement], signature: Signature, names: ir.Names
) -> list[ir.Statement]:
    reductions = [with_canonical_indices(s) for s in statements if _is_shared(s, signature)]
    values = {each.name: ir.rewrite(each.value, ir.bare) for each in reductions}
    found = {values[mean.name] for mean in reductions if any(_deviates(other, mean) for other in reductions)}
    means = {name for name, value in values.items() if value in found}  # `var` has its own copy of a mean.
    rests: dict[str, str] = {}
    result = []
    for written in statements:
        value = ir.rewrite(written.value, partial(_subtract_rest, rests)) if rests else written.value
        result.append(replace(written, value=value))
        rest = ir.apply(REST, written.read()) if written.name in means else _rest(value, rests)
        if rest and not written.step:
            rests[written.name] = name = names.fresh(f"{written.name}_rest")
            result.append(replace(written, name=name, value=rest, text=rest_text(written.name), output=None))
    return _without_unread(result, {rest for name, rest in rests.items() if name not in means})


def _is_shared(statement: ir.Statement, signature: Signature) -> bool:
    """Whether it will be a reduction over the cols of its stage."""
    if statement.step or not is_parallel(statement.value, signature):
        return False
    return not (contraction.match(statement, signature) or ordered(statement, signature))


def _deviates(statement: ir.Statement, mean: ir.Statement) -> bool:
    """Whether it has a difference between the mean and the mean's own term, either way round."""
    own = mean.value
    if not (isinstance(own, ir.Reduce) and own.op == "mean" and mean.name in statement.reads) or own.where:
        return False
    sides = {ir.rewrite(own.term, ir.bare), mean.read()}
    differences = ir.find(ir.Apply, ir.rewrite(statement.value, ir.bare))
    return any(node.op == "-" and set(node.args) == sides for node in differences)


def _rest(node: ir.Expr, rests: Mapping[str, str]) -> ir.Expr | None:
    """That of a mean, or of a choice between one and something else."""
    match ir.bare(node):
        case ir.Read(tensor=name, outside=outside) as read if name in rests:
            return replace(read, tensor=rests[name], outside=outside and _ZERO)
        case ir.Apply(op="if", args=(test, *sides)):
            found = [_rest(side, rests) for side in sides]
            return ir.apply("if", test, *(rest or _ZERO for rest in found)) if any(found) else None
    return None


def _subtract_rest(rests: Mapping[str, str], node: ir.Expr) -> ir.Expr:
    if isinstance(node, ir.Apply) and node.op == "-":
        for op, rest in zip("+-", [_rest(side, rests) for side in node.args]):
            node = ir.apply(op, node, rest) if rest else node
    return node


def _without_unread(statements: list[ir.Statement], spare: set[str]) -> list[ir.Statement]:
    read: set[str] = set()
    kept = []
    for statement in reversed(statements):
        if statement.name not in spare or statement.name in read:
            read.update(statement.reads)
            kept.append(statement)
    return kept[::-1]
