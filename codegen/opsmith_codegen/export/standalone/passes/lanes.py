"""Passes values straight from one loop over the lanes to the next, with no array between them."""

from __future__ import annotations

from dataclasses import replace

from ..c.tree import (
    Asm,
    Assign,
    Binary,
    Block,
    Call,
    Declare,
    Evaluate,
    Expr,
    For,
    Function,
    Index,
    Int,
    Member,
    Node,
    Return,
    Statement,
    Unary,
    Var,
    rewritten,
    root,
    substituted,
    uses,
    with_blocks,
)
from ..c.types import Array, Pointer, Record
from .variables import ordinary


def counted(loop: Statement) -> tuple[Var, int] | None:
    """The counter and the limit of `for (i = 0; i < n; i++)`."""
    match loop:
        case For(
            [Declare(var, Int(0))],
            Binary("<", tested, Int(limit)),
            [Assign(stepped, Binary("+", old, Int(1)))],
        ):
            if var is tested is stepped is old and all(var not in each.written for each in loop.body):
                return var, limit
    return None


def fuse_loops(function: Function) -> Function:
    """Joins a loop to the one before, if each turn takes only what the same turn of that one left."""
    own = ordinary(function)

    def fuse(block: Block) -> Block:
        done: list[Statement] = []
        for statement in block:
            while True:
                between = len(done)
                while (
                    between
                    and isinstance(last := done[between - 1], Declare)
                    and last.variables == {last.var}
                ):
                    between -= 1
                first = done[between - 1] if between and all(each.pure for each in done[between:]) else None
                if not (isinstance(first, For) and isinstance(statement, For)):
                    break
                if not (fused := _fused(first, statement, own)):
                    break
                statement = fused
                del done[between - 1]
            done.append(statement)
        return tuple(done)

    return with_blocks(function, fuse)


def _fused(first: For, second: For, own: set[Var]) -> For | None:
    a, b = counted(first), counted(second)
    if not (a and b and (a[0].type, a[1], first.pragma) == (b[0].type, b[1], second.pragma)):
        return None
    loop = replace(second, body=tuple(substituted(each, {a[0]: b[0]}) for each in first.body) + second.body)
    shared = (first.written & second.variables) | (second.written & first.variables)
    for var in shared:
        place = _sole_place(loop.body, var)
        if not (
            var in own and isinstance(place, Index) and place.index is b[0] and place.variables == {var, b[0]}
        ):
            return None
    return loop if shared and _are_independent(first, second) else None


def _are_independent(first: For, second: For) -> bool:
    """Whether the order of their accesses to memory is free. The first may only read."""
    nodes = (*first.walk(), *second.walk())
    if _stores(first) or any(
        isinstance(node, Asm | Return) or (isinstance(node, Call) and node.acts) for node in nodes
    ):
        return False
    read = {var for var in first.variables if isinstance(var.type, Pointer) or "local" in var.qualifiers}
    stored = {var for target in _stores(second) for var in target.variables if isinstance(var.type, Pointer)}
    apart = (
        bool(stored)
        and read.isdisjoint(stored)
        and all("restrict" in var.qualifiers for var in read | stored)
    )
    return apart or not (read and _stores(second))


def _stores(loop: For) -> list[Expr]:
    """The places that it writes, other than private variables."""
    targets = [target for node in loop.walk() for target in node.targets]
    return [target for target in targets if not (var := root(target)) or "local" in var.qualifiers]


def _sole_place(block: Block, var: Var) -> Expr | None:
    """The one number within a variable that these statements use, if they use nothing else of it."""
    nodes = [node for each in block if var in each.variables for node in each.walk()]
    places = [
        node
        for node in nodes
        if isinstance(node, Index | Member)
        and root(node) is var
        and not isinstance(node.type, Array | Record)
    ]
    addressed = any(
        isinstance(node, Unary) and node.op == "&" and root(node.operand) is var for node in nodes
    )
    whole = len(set(places)) == 1 and len(places) == sum(node is var for node in nodes)
    return places[0] if whole and places[0].pure and not addressed else None


def keep_one_element(function: Function) -> Function:
    """Makes a plain variable of an array, if a block sets one element and is alone in using it."""
    candidates = {var for var in ordinary(function) if isinstance(var.type, Array | Record)}

    def shrink(block: Block) -> Block:
        for at, statement in enumerate(block):
            match statement:
                case Evaluate(Assign(target, value)) if (var := root(target)) in candidates and var:
                    rest = block[at:]
                    alone = sum(uses(each, var) for each in rest) == uses(function, var) - 1
                    steady = all(each.written.isdisjoint(target.variables - {var}) for each in rest)
                    if alone and steady and var not in value.variables and _sole_place(rest, var) == target:
                        element = Var(var.name, target.type, temporary=True)
                        first = Declare(element, value, origin=statement.origin)
                        return (
                            *block[:at],
                            first,
                            *shrink(tuple(_with(each, target, element) for each in rest[1:])),
                        )
        return block

    return with_blocks(function, shrink)


def _with(statement: Statement, old: Expr, new: Expr) -> Statement:
    def rule(node: Node) -> Node:
        return new if node == old else node

    return rewritten(statement, rule)
