"""Turns each `argsort` into a sort of entries, whose low words are the positions that its readers want."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opsmith_codegen import ir
from opsmith_codegen.ir.folding import applied
from opsmith_codegen.ir.positions import ONE, ZERO, extent

_TOKEN = ir.const(2**32 - 1)


def with_sorts(statements: Sequence[ir.Statement], names: ir.Names) -> list[ir.Statement]:
    """A sort's value is `sort(key, the number of indices of the batch)`."""
    entries: dict[str, str] = {}

    def masked(node: ir.Expr) -> ir.Expr:
        if isinstance(node, ir.Read) and node.tensor in entries:
            return ir.apply("&", replace(node, tensor=entries[node.tensor]), _TOKEN)
        return node

    result = []
    for statement in statements:
        value = ir.rewrite(statement.value, masked) if entries else statement.value
        if not (isinstance(value, ir.Reduce) and value.rank):
            result.append(replace(statement, value=value))
            continue
        batch = len(statement.indices) - len(value.over)
        term = ir.substitute(value.term, dict(zip(value.over, statement.indices[batch:])))
        key = ir.Apply("int", None, ir.SORT_KEY, (term, value.rank[1]))
        name = entries[statement.name] = names.fresh(f"{statement.name}_entries")
        result.append(
            replace(
                statement, name=name, value=ir.Apply("int", None, "sort", (key, ir.const(batch))), output=None
            )
        )
        if statement.output:
            own = ir.Read(
                "int",
                None,
                statement.name,
                statement.dims,
                statement.indices,
                (True,) * len(statement.dims),
                None,
            )
            result.append(replace(statement, value=masked(own)))
    return result


def is_sort(value: ir.Expr) -> bool:
    return isinstance(value, ir.Apply) and value.op == "sort"


def few_ranks(sort: ir.Statement, statements: Sequence[ir.Statement]) -> tuple[ir.Expr, ir.Expr] | None:
    """The first rank that is read and how many, if that is a single one or those of a shorter dim."""
    _, batch = sort.value.children
    assert isinstance(batch, ir.Const)
    reads = [
        read for read in ir.find(ir.Read, *(each.value for each in statements)) if read.tensor == sort.name
    ]
    if len(sort.indices) != batch.value + 1 or any(read.inside[-1] for read in reads):
        return None
    ranks = list(dict.fromkeys(ir.rewrite(read.indices[-1], ir.bare) for read in reads))
    if len(ranks) == 1 and ranks[0].uniform:
        return ranks[0], ONE
    most: ir.Expr = ONE
    for rank in ranks:
        if not isinstance(rank, ir.Index | ir.Const):
            return None
        most = applied(
            "max", most, extent(rank) if isinstance(rank, ir.Index) else ir.const(min(rank.value, 2**32) + 1)
        )
    return ZERO, most
