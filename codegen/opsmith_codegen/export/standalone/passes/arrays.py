"""Simplifies the private arrays that hold a work-item's values."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..c.bounds import Facts
from ..c.tree import (
    Assign,
    Block,
    Braces,
    Cast,
    Declare,
    Evaluate,
    Expr,
    For,
    Function,
    Index,
    Int,
    Node,
    Statement,
    Var,
    rewritten,
    root,
    substituted,
    with_blocks,
    zero,
)
from ..c.types import Array, Float, Integer, Type, plain
from .lanes import counted
from .variables import ordinary


def _subscripted(function: Function) -> dict[Var, list[tuple[Expr, ...]]]:
    """The arrays of which only single elements are used, with the subscripts of each use."""
    found: dict[Var, list[tuple[Expr, ...]]] = {}
    mentions = Counter(node for node in function.walk() if isinstance(node, Var))
    for node in function.walk():
        if isinstance(node, Declare) and isinstance(node.var.type, Array) and not node.value:
            found[node.var] = []
        elif isinstance(node, Index) and not isinstance(node.type, Array):
            array, subscripts = _element(node)
            if array in found and isinstance(array, Var) and node.pure:
                found[array].append(subscripts)
    own = ordinary(function)
    return {var: uses for var, uses in found.items() if var in own and len(uses) == mentions[var] - 1}


def _element(node: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    if not (isinstance(node, Index) and isinstance(node.base.type, Array)):
        return node, ()
    array, subscripts = _element(node.base)
    return array, (*subscripts, node.index)


def _shape(type: Type) -> tuple[Type, tuple[int, ...]]:
    if not isinstance(type, Array):
        return type, ()
    of, lengths = _shape(type.of)
    return of, (type.length, *lengths)


def drop_single_dimensions(function: Function) -> Function:
    """Removes each dimension whose subscript is always the same."""
    changed: dict[Expr, tuple[Var, list[int]]] = {}
    for var, uses in _subscripted(function).items():
        type, lengths = _shape(var.declared)
        kept = [
            axis
            for axis, length in enumerate(lengths)
            if length > 1 and {use[axis] for use in uses} != {Int(0)}
        ]
        if len(kept) < len(lengths):
            for axis in reversed(kept):
                type = Array(type, lengths[axis])
            changed[var] = replace(var, declared=type), kept

    def rule(node: Node) -> Node:
        if isinstance(node, Declare) and node.var in changed:
            return replace(node, var=changed[node.var][0])
        if isinstance(node, Index) and not isinstance(node.type, Array):
            array, subscripts = _element(node)
            if array in changed:
                place: Expr = changed[array][0]
                for axis in changed[array][1]:
                    assert isinstance(place.type, Array)
                    place = Index(place, subscripts[axis], plain(place.type.of))
                return place
        return node

    return rewritten(function, rule) if changed else function


def split_into_scalars(function: Function) -> Function:
    """Gives each element a variable, in an array of integers whose subscripts are all literals."""
    scalars: dict[Expr, dict[tuple[int | None, ...], Var]] = {}
    for var, uses in _subscripted(function).items():
        type = _shape(var.declared)[0]
        if isinstance(type, Integer) and all(isinstance(each, Int) for use in uses for each in use):
            keys = dict.fromkeys(tuple(map(Facts().value, use)) for use in uses)
            scalars[var] = {key: Var(var.name + "_".join(map(str, key)), type) for key in keys}

    def rule(node: Node) -> Node:
        if isinstance(node, Index) and not isinstance(node.type, Array):
            array, subscripts = _element(node)
            if array in scalars:
                return scalars[array][tuple(map(Facts().value, subscripts))]
        return node

    def declare(block: Block) -> Block:
        done: list[Statement] = []
        for each in block:
            if isinstance(each, Declare) and each.var in scalars:
                done += [replace(each, var=var) for var in scalars[each.var].values()]
            else:
                done.append(each)
        return tuple(done)

    return with_blocks(rewritten(function, rule), declare) if scalars else function


def _filled(statement: Statement) -> tuple[Var, tuple[Expr, ...], Expr] | None:
    """The array, the counters and the value of loops that do nothing but set each element of an array."""
    counters: list[Expr] = []
    lengths: list[int] = []
    while True:
        match statement:
            case For(body=[body]) if head := counted(statement):
                counters, lengths, statement = [*counters, head[0]], [*lengths, head[1]], body
            case Evaluate(Assign(target, value)) if counters and (array := root(target)):
                whole = _element(target) == (array, tuple(counters)) and _shape(array.type)[1] == tuple(
                    lengths
                )
                return (array, tuple(counters), value) if whole else None
            case _:
                return None


def reuse_copied(function: Function) -> Function:
    """Where an array is copied into a fresh one and never used again, goes on with the first."""
    own = ordinary(function)

    def reuse(block: Block) -> Block:
        for at, statement in enumerate(block):
            if not (filled := _filled(statement)):
                continue
            (target, counters, value), before, after = filled, block[:at], block[at + 1 :]
            source, subscripts = _element(value)
            declared = {each.var for each in before if isinstance(each, Declare)} & own
            alike = subscripts == counters and source.type == target.type and source is not target
            if alike and {source, target} <= declared and all(source not in each.variables for each in after):
                return reuse((*before, *(substituted(each, {target: source}) for each in after)))
        return block

    return with_blocks(function, reuse)


def start_as_zeros(function: Function) -> Function:
    """Turns the loops that clear a fresh array of numbers into its initialiser."""
    own = ordinary(function)

    def initialise(block: Block) -> Block:
        done: list[Statement] = []
        for statement in block:
            match _filled(statement):
                case array, _, Int(0) | Cast(Int(0), Float()) if array in own:
                    earlier = [each for each in done if array in each.variables]
                    if earlier == [Declare(array)] and isinstance(_shape(array.type)[0], Integer | Float):
                        done.remove(earlier[0])
                        statement = Declare(array, _zeros(array.type), origin=statement.origin)
            done.append(statement)
        return tuple(done)

    return with_blocks(function, initialise)


def _zeros(type: Type) -> Expr:
    return Braces((_zeros(type.of),), type) if isinstance(type, Array) else zero(type)
