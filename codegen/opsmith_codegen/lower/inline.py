"""Computes statements where they are read, so that they need no memory and a name changes no schedule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import carried, needed

from . import scans, scatters
from .ranks import is_sort
from .separate import certain

# Past these a statement is stored, which bounds the size of the code.
MAX_WEIGHT = 300
MAX_DEPTH = 40


def inline(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """The statements that the outputs still need once the cheap ones are inlined."""
    cheap: dict[str, ir.Statement] = {}
    stored: dict[str, ir.Statement] = {}

    def expand(node: ir.Expr) -> ir.Expr:
        if isinstance(node, ir.Read) and node.plain and node.tensor in cheap:
            source = cheap[node.tensor]
            value = ir.substitute(source.value, dict(zip(source.indices, node.indices)))
            return ir.Inlined(node.type, None, source.name, source.text, value)
        return node

    broadcast = {name for each in statements for name in _broadcast(each.value, len(each.indices))}
    states, result = carried(statements), []
    for written in statements:
        statement = replace(written, value=ir.rewrite(written.value, expand))
        is_cheap = statement.name not in states and _is_cheap(statement, stored, statement.name in broadcast)
        (cheap if is_cheap else stored)[statement.name] = statement
        result.append(statement)
    wanted = needed(result, (statement.name for statement in result if statement.output))
    return [statement for statement in result if statement.name in wanted]


def absorbed(statements: Sequence[ir.Statement], signature: Signature) -> list[ir.Statement]:
    """Puts a statement into its only reader, if that has the same elements and takes each once."""
    readers = Counter(name for statement in statements for name in statement.reads)
    result: dict[str, ir.Statement] = {}
    for written in statements:
        statement = written
        for read in ir.walk(written.value, enter=lambda node: not isinstance(node, ir.Reduce)):
            if not (isinstance(read, ir.Read) and read.tensor in result and readers[read.tensor] == 1):
                continue
            source = result[read.tensor]
            if _may_move(source, signature) and _takes_once(statement, read, source):
                value = ir.substitute(source.value, dict(zip(source.indices, read.indices)))
                inlined = ir.Inlined(read.type, None, source.name, source.text, value)
                statement = replace(statement, value=ir.substitute(statement.value, {read: inlined}))
                del result[source.name]
        result[statement.name] = statement
    return list(result.values())


def _may_move(statement: ir.Statement, signature: Signature) -> bool:
    """Whether its reader could not join its stage: it is a scan, a scatter, or elements among reductions."""
    value = ir.bare(statement.value)
    if statement.output or statement.step or statement.name in signature.narrow or is_sort(value):
        return False
    if not value.reduces:
        return value.can_fail
    return any(
        each.free < set(statement.indices) or scans.match(each, signature) or scatters.match(each, signature)
        for each in ir.find(ir.Reduce, value)
    )


def _takes_once(reader: ir.Statement, read: ir.Read, source: ir.Statement) -> bool:
    reads = [each for each in ir.find(ir.Read, reader.value) if each.tensor == read.tensor]
    in_sums = any(read in ir.walk(each) for each in ir.find(ir.Reduce, reader.value))
    same = read.plain and len(read.indices) == len(reader.indices) and read.free == set(reader.indices)
    if reader.step or is_sort(reader.value) or reads[1:] or in_sums or not same:
        return False
    value = source.value
    fits = reader.value.weight + value.weight <= MAX_WEIGHT and reader.value.depth + value.depth <= MAX_DEPTH
    return fits and (not value.can_fail or read in certain(reader.value))


def _broadcast(node: ir.Expr, loops: int) -> Iterator[str]:
    """The tensors that are read inside more loops than they have indices."""
    if isinstance(node, ir.Read) and len(node.indices) < loops:
        yield node.tensor
    for child in node.children:
        yield from _broadcast(child, loops + len(node.over) if isinstance(node, ir.Reduce) else loops)


def _is_cheap(statement: ir.Statement, stored: dict[str, ir.Statement], is_broadcast: bool) -> bool:
    value = statement.value
    if (
        value.reduces
        or value.can_fail
        or is_sort(value)
        or value.weight > MAX_WEIGHT
        or value.depth > MAX_DEPTH
    ):
        return False
    # What follows from a reduction alone is computed once for each row, not for each element.
    follows = any(set(stored[name].dims) == set(statement.dims) for name in statement.reads if name in stored)
    return not (follows and is_broadcast)
