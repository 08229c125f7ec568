"""Drops the casts and suffixes without which C computes the same values.

This comes after all folding, since the operands of an operator may then differ in type.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

from ..c.bounds import Facts
from ..c.tree import (
    COMPARISONS,
    Apart,
    Assign,
    Binary,
    Block,
    Braces,
    Call,
    Cast,
    Declare,
    DoWhile,
    Evaluate,
    Expr,
    For,
    Function,
    If,
    Index,
    Int,
    Return,
    Select,
    Statement,
    Unary,
    Word,
)
from ..c.types import BOOL, DOUBLE, FLOAT, INT, Float, Integer, Pointer, Type, Vector, common, promoted
from .branches import facts_at_entry, facts_in_loop

_OVERLOADED = ("min", "max", "as_", "convert_", "atomic_")


def drop_needless(function: Function) -> Function:
    return replace(function, body=_block(function.body, facts_at_entry(function)))


def _block(block: Block, facts: Facts) -> Block:
    done = []
    for statement in block:
        done.append(_statement(statement, facts))
        if isinstance(statement, Declare) and statement.value:
            facts = facts.defining(statement.var, statement.value)
    return tuple(done)


def _statement(statement: Any, facts: Facts) -> Statement:
    changed: dict[str, Any]
    match statement:
        case Declare(_, Expr() as value) | Return(Expr() as value) | Evaluate(value):
            changed = {"value": _assigned(value, facts)}
        case If(test, then, otherwise):
            changed = {"test": _loose(test, facts), "then": _block(then, facts)}
            changed["otherwise"] = _block(otherwise, facts)
        case For(counters, test, steps, body):
            inside = facts_in_loop(statement, facts)
            changed = {"counters": tuple(_statement(each, facts) for each in counters)}
            changed |= {"test": _loose(test, inside), "steps": tuple(_loose(each, inside) for each in steps)}
            changed["body"] = _block(body, inside.given(test))
        case DoWhile(body, test):
            changed = {"body": _block(body, facts), "test": _loose(test, facts)}
        case _:
            changed = {}
            if operands := getattr(statement, "operands", None):
                changed["operands"] = tuple(
                    replace(each, value=_exact(each.value, facts)) for each in operands
                )
    result: Statement = replace(statement, **changed)
    return result


def _assigned(value: Expr, facts: Facts) -> Expr:
    """The value where C converts it to its type anyway."""
    match value:
        case Cast(Expr(type=Integer()) as operand, Integer()) | Cast(Int() as operand, Float()):
            return _loose(operand, facts)
        case Int(0 | 1, type) if type == BOOL:
            return value
    return _loose(value, facts)


def _exact(value: Expr, facts: Facts) -> Expr:
    """The same value in the same type."""
    return _as(_loose(value, facts), value.type)


def _as(value: Expr, type: Type) -> Expr:
    if value.type == type:
        return value
    return (
        replace(value, type=type) if isinstance(value, Int) and type == promoted(type) else Cast(value, type)
    )


def _loose(value: Expr, facts: Facts) -> Expr:
    """The same value, in any type if it is an integer."""
    match value:
        case Int(number):
            return replace(value, type=INT) if INT.least < number <= INT.most else value
        case Cast(Int(number), type) if type in (FLOAT, DOUBLE) and abs(number) < 1 << 24:
            return Word(f"{number}.0{'f' * (type == FLOAT)}", type)
        case Cast(operand, type):
            inner = _loose(operand, facts)
            return inner if facts.of(operand).fits(type) or inner.type == type else Cast(inner, type)
        case Binary("&&" | "||") | Unary("!") | Index() | Binary(type=Pointer()):
            return value.map(lambda part: _loose(part, facts))
        case Binary("<<" | ">>", left, right, Integer()):
            return replace(value, left=_promotable(left, facts), right=_loose(right, facts))
        case Binary(_, Expr(type=Integer()), Expr(type=Integer())):
            return _arithmetic(value, facts)
        case Select(test, then, otherwise, Integer()):
            then, otherwise, type = _operands(then, otherwise, None, facts)
            return Select(_loose(test, facts), then, otherwise, type)
        case Select(test, then, otherwise):
            return Select(_loose(test, facts), _exact(then, facts), _exact(otherwise, facts), value.type)
        case Assign(target, source):
            return replace(value, target=_loose(target, facts), value=_assigned(source, facts))
        case Braces(type=type) if not isinstance(type, Vector):
            return value.map(lambda item: _assigned(item, facts))
        case Call(name) if not name.startswith(_OVERLOADED):
            return value.map(lambda arg: (_assigned if isinstance(arg.type, Integer) else _exact)(arg, facts))
        case Apart(operand):
            return replace(value, operand=_exact(operand, facts))
    return value.map(lambda part: _exact(part, facts))


def _promotable(value: Expr, facts: Facts) -> Expr:
    loose = _loose(value, facts)
    return loose if promoted(loose.type) == value.type else _as(loose, value.type)


def _arithmetic(value: Binary, facts: Facts) -> Expr:
    if isinstance(value.type, Integer) and not value.type.signed and value.op == "+":
        value = _written_as_sum(value, value.type)
    result = None if value.op in COMPARISONS else value
    left, right, type = _operands(value.left, value.right, result, facts)
    return Binary(value.op, left, right, type if result else INT)


def _written_as_sum(value: Binary, type: Integer) -> Binary:
    """Unsigned sums need no parentheses, and a step that wraps around is a difference."""
    match value.right:
        case Binary("+" | "-" as op, first, last):
            head = _written_as_sum(Binary("+", value.left, first, type), type)
            return (
                _written_as_sum(Binary(op, head, last, type), type)
                if op == "+"
                else Binary(op, head, last, type)
            )
        case Int(number) if number > type.most // 2 and not value.right.hexadecimal:
            return Binary("-", value.left, Int(type.most + 1 - number, type), type)
        case Binary("*", factor, Int(number)) if number > type.most // 2:
            term = (
                factor
                if number == type.most
                else Binary("*", factor, Int(type.most + 1 - number, type), type)
            )
            return Binary("-", value.left, term, type)
    return value


def _operands(a: Expr, b: Expr, result: Expr | None, facts: Facts) -> tuple[Expr, Expr, Type]:
    """The plainest two operands that meet in their own type, or in one that holds them and the result."""
    type = a.type
    values = [facts.of(a), facts.of(b), *([facts.unwrapped(result)] if result else [])]
    loose_a, loose_b = _loose(a, facts), _loose(b, facts)
    options = list(itertools.product((loose_a, _as(loose_a, type)), (loose_b, _as(loose_b, type))))
    if isinstance(a, Int):
        options[1:3] = options[2], options[1]
    for left, right in options:
        met = common(left.type, right.type)
        if met == type or all(each.fits(met) and each.fits(type) for each in values):
            return left, right, met
    return *options[-1], type
