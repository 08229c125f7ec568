"""Statements that depend on each other from step to step: finding them, and putting the rest around them."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from opsmith_codegen import ir


def clock(statement: ir.Statement) -> ir.Index:
    """The index of its loop."""
    assert statement.step
    return statement.indices[statement.step.slot]


def offset(value: ir.Expr, index: ir.Index) -> int | None:
    """The literal that an expression adds to an index, if that is all it does."""
    match ir.bare(value):
        case ir.Apply(op="+" | "-" as op, args=(inner, ir.Const(value=int(by)))):
            before = offset(inner, index)
            return None if before is None else before + (by if op == "+" else -by)
        case ir.Apply(op="+", args=(ir.Const() as literal, inner)):
            return offset(ir.apply("+", inner, literal), index)
    return 0 if ir.bare(value) is index else None


def lag(read: ir.Read, reader: ir.Statement, source: ir.Statement) -> int | None:
    """How many steps before the reader's own a read lies."""
    assert source.step
    by = offset(read.indices[source.step.slot], clock(reader)) if reader.step else None
    return None if by is None else by if source.step.reverse else -by


def lagged_reads(loop: Sequence[ir.Statement]) -> Iterator[tuple[ir.Statement, ir.Read, int]]:
    """Each read of the loop's own statements, with its reader and its lag."""
    members = {statement.name: statement for statement in loop}
    for reader in loop:
        for read in ir.find(ir.Read, reader.value):
            if read.tensor in members:
                yield reader, read, lag(read, reader, members[read.tensor]) or 0


def carried(statements: Iterable[ir.Statement]) -> set[str]:
    """The states: what a later step reads."""
    loops = (group for group in grouped(statements) if group[0].step)
    return {read.tensor for loop in loops for _, read, steps in lagged_reads(loop) if steps}


def grouped(statements: Iterable[ir.Statement]) -> Iterator[list[ir.Statement]]:
    """Each loop as one list, and each other statement alone."""
    for _, group in itertools.groupby(statements, lambda each: each.step.loop if each.step else each.name):
        yield list(group)


def needed(statements: Iterable[ir.Statement], names: Iterable[str]) -> set[str]:
    """These names, and all that their statements read, however indirectly."""
    reads = {statement.name: statement.reads for statement in statements}
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += reads.get(name, ())
    return found


def in_order(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """Only what lies on a cycle stays in a loop, and each cycle has its own. It needs just one `step`."""
    if not any(statement.step for statement in statements):
        return list(statements)
    result = []
    for group in _components(statements):
        if len(group) == 1 and group[0].name not in group[0].reads:
            result.append(replace(group[0], step=None))
            continue
        first, step = next((each.name, each.step) for each in group if each.step)
        slots = {each.name: each.step.slot for each in group if each.step}
        slots = (
            slots if len(slots) == len(group) else shared_index(group, first, step.slot, shifts=True) or {}
        )
        result += [
            replace(each, step=ir.Step(slots[each.name], step.reverse, group[0].name)) for each in group
        ]
    return result


def shared_index(
    loop: Collection[ir.Statement], first: str, slot: int, *, shifts: bool = False
) -> dict[str, int] | None:
    """Where each statement has an index of the first, if all their reads of each other pass it on."""
    members, slots, waiting = {statement.name: statement for statement in loop}, {first: slot}, [first]
    while waiting:
        reader = members[waiting.pop()]
        index = reader.indices[slots[reader.name]]
        for read in (read for read in ir.find(ir.Read, reader.value) if read.tensor in members):
            passed = [
                at
                for at, (own, inside) in enumerate(zip(read.indices, read.inside))
                if (offset(own, index) is not None if shifts else own is index and inside)
            ]
            if read.tensor not in slots and passed:
                slots[read.tensor] = passed[0]
                waiting.append(read.tensor)
            if slots.get(read.tensor) not in passed:
                return None
    return slots


def _components(statements: Sequence[ir.Statement]) -> Iterator[list[ir.Statement]]:
    """Those that are strongly connected, by Tarjan's method. Each comes after what it reads."""
    position = {statement.name: at for at, statement in enumerate(statements)}
    number: dict[int, int] = {}
    low: dict[int, int] = {}  # only of those on the stack
    stack: list[int] = []

    def entered(at: int) -> tuple[int, Iterator[int]]:
        number[at] = low[at] = len(number)
        stack.append(at)
        return at, iter(sorted(position[name] for name in statements[at].reads if name in position))

    for root in range(len(statements)):
        path = [] if root in number else [entered(root)]
        while path:
            at, reads = path[-1]
            if (other := next(reads, None)) is not None:
                if other not in number:
                    path.append(entered(other))
                elif other in low:
                    low[at] = min(low[at], number[other])
                continue
            path.pop()
            if path:
                low[path[-1][0]] = min(low[path[-1][0]], low[at])
            if low[at] == number[at]:
                group = [stack.pop()]
                while group[-1] != at:
                    group.append(stack.pop())
                for member in group:
                    del low[member]
                yield [statements[member] for member in sorted(group)]
