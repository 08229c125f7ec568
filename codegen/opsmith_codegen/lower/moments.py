"""Gives a mean whose deviations are reduced, as a variance does, together with its moments.

Such deviations are then often divided by their own spread, which magnifies the rounding of the mean without
limit. So the mean comes with its *rest*, which is what that rounding took, and a difference subtracts both.
The sum of squared deviations comes from the same moments, and needs no pass of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from opsmith.core.model import Signature
from opsmith.core.reducers import rest_text
from opsmith_codegen import ir

from .hoist import is_parallel
from .stages import MOMENTS, with_canonical_indices

_ZERO = ir.const(0.0)


def with_moments(
    statements: Sequence[ir.Statement], signature: Signature, names: ir.Names
) -> list[ir.Statement]:
    """The statements, in which each of `MOMENTS` is an operation on the read of its mean."""
    reductions = [with_canonical_indices(s) for s in statements if is_parallel(s.value, signature)]
    variances: dict[str, ir.Expr] = {}
    means = set()
    for mean in reductions:
        for other in reductions:
            if deviations := list(_deviations(other, mean)):
                means.add(mean.name)
                if variance := _variance(other, mean, deviations):
                    variances[other.name] = variance

    rests: dict[str, str] = {}
    result = []
    for written in statements:
        value = variances.get(written.name) or ir.rewrite(written.value, partial(_subtract_rest, rests))
        result.append(replace(written, value=value))
        if rest := _moment("rest", written) if written.name in means else _rest(value, rests):
            rests[written.name] = name = names.fresh(f"{written.name}_rest")
            result.append(replace(written, name=name, value=rest, text=rest_text(written.name), output=None))
    return _without_unread(result, {rest for name, rest in rests.items() if name not in means})


def _read(statement: ir.Statement) -> ir.Read:
    inside = (True,) * len(statement.indices)
    return ir.Read("float", None, statement.name, statement.dims, statement.indices, inside, None)


def _moment(which: str, mean: ir.Statement) -> ir.Expr:
    assert which in MOMENTS
    return ir.apply(which, _read(mean))


def _deviations(statement: ir.Statement, mean: ir.Statement) -> Iterator[ir.Expr]:
    """The differences between the mean and its own term that a reduction has, either way round."""
    own = mean.value
    if isinstance(own, ir.Reduce) and own.op == "mean" and not own.where and mean.name in statement.reads:
        sides = {ir.rewrite(own.term, ir.bare), _read(mean)}
        differences = ir.find(ir.Apply, ir.rewrite(statement.value, ir.bare))
        yield from (node for node in differences if node.op == "-" and set(node.args) == sides)


def _variance(statement: ir.Statement, mean: ir.Statement, deviations: list[ir.Expr]) -> ir.Expr | None:
    """The statement's value from the moments, if it adds up the squares of all the deviations."""
    own, theirs = ir.rewrite(statement.value, ir.bare), mean.value
    assert isinstance(own, ir.Reduce) and isinstance(theirs, ir.Reduce)
    same_loops = set(own.over) == set(theirs.over) and set(statement.indices) == set(mean.indices)
    if own.op not in ("sum", "mean") or own.where or not same_loops:
        return None
    match own.term:
        case ir.Apply(op="**", args=(base, ir.Const(value=2))) if base in deviations:
            pass
        case ir.Apply(op="*", args=(base, other)) if base is other and base in deviations:
            pass
        case _:
            return None
    if own.op == "sum":
        return _moment("squares", mean)
    extents = (ir.Extent("int", index.group, index.dim) for index in own.over)
    sizes = (ir.Apply("int", None, "size", (each,)) if each.group else each for each in extents)
    count = ir.apply("float", reduce(lambda a, b: ir.apply("*", a, b), sizes), type="float")
    return ir.apply("/", _moment("squares", mean), count)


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
