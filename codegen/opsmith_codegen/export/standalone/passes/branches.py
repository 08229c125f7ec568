"""Follows what is known through a function, and removes the branches and loops that this decides."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..c.bounds import EITHER, Bounds, Facts, between, exactly
from ..c.tree import (
    Assign,
    Binary,
    Block,
    Call,
    Cast,
    Comma,
    Comment,
    Declare,
    DoWhile,
    Evaluate,
    Expr,
    For,
    Function,
    If,
    Int,
    Node,
    Return,
    Select,
    Statement,
    Unary,
    Var,
    converted,
    declared_in,
    negated,
    root,
    substituted,
    uses,
)
from ..c.types import INT, SIZE, Integer, Pointer
from .folding import folded, folded_test
from .lanes import counted

# A loop that only picks between cases is written out, up to this many.
_MOST_CASES = 4
_MOST_TURNS = 64  # that are followed one by one


def fold(function: Function) -> Function:
    return replace(function, body=_block(function.body, facts_at_entry(function)))


def facts_at_entry(function: Function) -> Facts:
    known: dict[Expr, Bounds] = {}
    if function.is_kernel:
        for name, bounds in (
            ("get_local_id", between(0, function.group_size - 1)),
            ("get_group_id", between(0, function.groups - 1)),
            ("get_num_groups", exactly(function.groups)),
        ):
            known[Call(name, (Int(0),), SIZE)] = bounds
    return Facts(known, function.written)


def facts_in_loop(loop: For, facts: Facts) -> Facts:
    """The facts at a loop's test. A counter that only the loop's head changes is steady within a turn."""
    for counter in loop.counters:
        if step := _step_of(loop, counter):
            facts = replace(facts, changing=facts.changing - {counter.var})
            if bounds := _counter_bounds(loop, counter, step, facts):
                facts = facts.knowing(counter.var, bounds)
    return facts


def _block(block: Block, facts: Facts) -> Block:
    done: list[Statement] = []
    for at, statement in enumerate(block):
        results = _statement(statement, facts)
        if isinstance(statement, For | If | DoWhile):  # Unrolling makes new variables.
            facts = replace(facts, changing=facts.changing.union(*(each.written for each in results)))
        for each in results:
            if done and (joined := _joined(done[-1], each, facts)):
                done[-1] = joined
            elif done and _overwrites(each, done[-1]):
                done[-1] = each
            else:
                done.append(each)
            match each:
                case Declare(var, Int(start)) if each.var in facts.changing and isinstance(
                    statement, Declare
                ):
                    added = _most_added(block[at + 1 :], var, facts)
                    if added is not None and (counts := between(start, start + added)).fits(var.type):
                        facts = facts.knowing(var, counts)
                case Declare(var, Expr() as value):
                    facts = facts.defining(var, value)
                case If(test, [*_, Return()], []):
                    facts = facts.given(test, holds=False)
                case Return():
                    return tuple(done)
    while done and isinstance(done[-1], Comment):
        done.pop()
    return tuple(done)


def _statement(statement: Statement, facts: Facts) -> Block:
    match statement:
        case If():
            return _branch(statement, facts)
        case For():
            return _loop(statement, facts)
        case DoWhile(body, test):
            body, test = _block(body, facts), folded_test(test, facts)
            if facts.truth(test) is False:
                return (*body, *map(Evaluate, _effects(test)))
            return (replace(statement, body=body, test=test),)
        case Evaluate(value):
            return tuple(replace(statement, value=each) for each in _effects(folded(value, facts)))
        case Declare(_, Expr() as value) | Return(Expr() as value):
            return (replace(statement, value=folded(value, facts)),)
        case Declare():
            return (statement,)
    return (statement.map(lambda operand: replace(operand, value=folded(operand.value, facts))),)


def _effects(value: Expr) -> list[Expr]:
    match value:
        case Comma(items):
            return [each for item in items for each in _effects(item)]
        case Assign(target, source) if target == source and target.pure:
            return []
        case Assign(target, Assign(_, Int() as literal) | Cast(Assign(_, Int() as literal))) if target.pure:
            chained = value.value.operand if isinstance(value.value, Cast) else value.value
            return [chained, replace(value, value=converted(literal, target.type))]
        case Binary(op, left, right) if op not in ("&&", "||") or right.pure:
            return _effects(left) + _effects(right)
        case Cast(operand):
            return _effects(operand)
    return [] if value.pure else [value]


def _overwrites(second: Statement, first: Statement) -> bool:
    match first, second:
        case Evaluate(Assign(target, Int())), Evaluate(Assign(again, value)) if target == again:
            var = root(target)
            return (
                var is not None
                and not var.qualifiers
                and target.pure
                and value.pure
                and _is_unread(var, target, value)
            )
    return False


def _is_unread(var: Var, target: Expr, value: Expr) -> bool:
    """Whether an assignment cannot depend on the variable that it goes to."""
    private = (each.type for each in value.variables if isinstance(each.type, Pointer))
    return (
        uses(target, var) == 1
        and var not in value.variables
        and all("global" in each.qualifiers for each in private)
    )


def _most_added(nodes: Iterable[Node], var: Var, facts: Facts) -> int | None:
    """The most that a variable grows by, if all that changes it is adding literals in short loops."""
    total = 0
    for node in nodes:
        times, added = 1, 0
        match node:
            case _ if var not in node.written:
                continue
            case Assign(target, Binary("+", old, Int(number))) if target is old is var and number > 0:
                added = number
            case For([counter]) if step := _step_of(node, counter):
                times = len(_turns(node, counter, step, facts, _MOST_TURNS) or ())
            case For() | DoWhile():
                return None
        inner = _most_added(node.children, var, facts)
        if inner is None or not (times and added + inner) or (var in map(root, node.targets) and not added):
            return None
        total += times * (added + inner)
    return total


def _branch(branch: If, facts: Facts) -> Block:
    test = folded_test(branch.test, facts)
    if (taken := facts.truth(test)) is not None:
        effects = [Evaluate(each, origin=branch.origin) for each in _effects(test)]
        return (*effects, *_block(branch.then if taken else branch.otherwise, facts))
    then = _block(branch.then, facts.given(test))
    otherwise = _block(branch.otherwise, facts.given(test, holds=False))
    if not then:
        test, then, otherwise = folded_test(negated(test), facts), otherwise, ()
    match then, otherwise:
        case [], [] if test.pure:
            return ()
        case [If(inner, body, [])], []:
            test, then = Binary("&&", test, inner, INT), body
    return (replace(branch, test=test, then=then, otherwise=otherwise),)


def _joined(first: Statement, second: Statement, facts: Facts) -> Statement | None:
    """One branch for two in a row, whose tests are the same or opposites."""
    if not (isinstance(first, If) and isinstance(second, If) and facts.is_steady(first.test)):
        return None
    if second.test == first.test:
        return replace(first, then=first.then + second.then, otherwise=first.otherwise + second.otherwise)
    if second.test == folded_test(negated(first.test), facts):
        return replace(first, then=first.then + second.otherwise, otherwise=first.otherwise + second.then)
    return None


def _loop(loop: For, facts: Facts) -> Block:
    counters = tuple(replace(each, value=each.value and folded(each.value, facts)) for each in loop.counters)
    loop = replace(loop, counters=counters, test=folded_test(loop.test, facts))
    at_start = facts
    for counter in counters:
        at_start = at_start.knowing(counter.var, facts.of(counter.value)) if counter.value else at_start
    if at_start.truth(loop.test) is False and all(each.pure for each in (loop.test, *counters)):
        return ()
    turns = None
    if len(counters) == len(loop.steps) == 1 and (step := _step_of(loop, counters[0])):
        turns = _turns(loop, counters[0], step, facts, _MOST_CASES)
        if turns is not None and len(turns) <= 2:
            return _unrolled(loop, [counters[0].value] * (len(turns) - 1), facts)
    inside = facts_in_loop(loop, facts)
    test = folded_test(loop.test, inside)
    body = _block(loop.body, inside.given(test))
    loop = replace(loop, test=test, steps=tuple(folded(each, inside) for each in loop.steps), body=body)
    match counted(loop), body:
        case (var, _), [If(Binary("<" | ">=", tested, Int()) as only, then, [])] if tested is var:
            taken = inside.given(test).given(only).of(var)
            first = (replace(counters[0], value=Int(taken.low, var.type)),)
            if inside.given(test).truth(only) is None:
                test = Binary("<", var, Int(taken.high + 1, var.type), INT)
                return (replace(loop, counters=first, test=test, body=then),)
    if turns and not any(turn.step for turn in turns) and _picks_cases(loop, counters[0].var, inside):
        return _unrolled(loop, [Int(turn.low, counters[0].var.type) for turn in turns[:-1]], facts)
    own = {counter.var for counter in counters}
    idle = (
        test.pure
        and all(each.pure for each in counters)
        and all(_only_sets(each, own) for each in loop.steps)
    )
    return () if idle and not body else (loop,)


def _only_sets(step: Expr, counters: set[Var]) -> bool:
    return isinstance(step, Assign) and step.target in counters and step.value.pure


def _step_of(loop: For, counter: Declare) -> Expr | None:
    """The next value of an integer counter that nothing else changes."""
    var = counter.var
    changes = [each for each in (loop.test, *loop.steps, *loop.body) if var in each.written]
    if not (isinstance(var.type, Integer) and counter.value and counter.pure and loop.test.pure):
        return None
    match changes:
        case [Assign(_, value) as step] if step in loop.steps and _only_sets(step, {var}):
            return value
    return None


def _turns(loop: For, counter: Declare, step: Expr, facts: Facts, most: int) -> list[Bounds] | None:
    """The counter at each test, up to one that surely fails. None if that takes more turns than `most`."""
    assert counter.value
    turns = [facts.of(counter.value)]
    while len(turns) <= most + 1:
        now = facts.knowing(counter.var, turns[-1])
        if now.truth(loop.test) is False:
            return turns
        turns.append(now.of(step))
    return None


def _counter_bounds(loop: For, counter: Declare, step: Expr, facts: Facts) -> Bounds | None:
    """The values of a counter at the loop's test."""
    assert counter.value
    match step:
        case Binary("+", left, right) if left is counter.var:
            start, stride = facts.of(counter.value), facts.of(right)
            limits = [facts.of(limit).high + extra for limit, extra in _limits(loop.test, left, facts)]
            if limits and stride.low > 0:
                high = max(start.high, min(limits) + stride.high)
                found = between(start.low, high, math.gcd(start.step, stride.low, stride.step))
                return found if found.fits(left.type) else None
    turns = _turns(loop, counter, step, facts, _MOST_TURNS)
    return functools.reduce(operator.or_, turns) if turns else None


def _limits(test: Expr, counter: Expr, facts: Facts) -> Iterator[tuple[Expr, int]]:
    """Pairs whose sum a counter is at most, where the test holds."""
    match facts.bare(test):
        case Binary("&&", left, right):
            yield from (*_limits(left, counter, facts), *_limits(right, counter, facts))
        case Binary("<" | "<=" as op, left, limit) if facts.bare(left) is counter:
            yield limit, -(op == "<")


def _picks_cases(loop: For, counter: Var, facts: Facts) -> bool:
    """Whether the body asks which turn it is."""

    def asked(node: Node) -> tuple[Expr, ...]:
        match node:
            case If(test) | Select(test) | Unary("!", test):
                return (test,)
            case Binary("&&" | "||", left, right):
                return left, right
            case Binary("==" | "!=", left, right):
                flags = facts.of(left) == facts.of(right) == EITHER
                return (left, right) if flags or isinstance(right, Int) else ()
        return ()

    nodes = (node for statement in loop.body for node in statement.walk())
    return any(facts.bare(each) is counter for node in nodes for each in asked(node))


def _unrolled(loop: For, values: list[Expr | None], facts: Facts) -> Block:
    counter, block = loop.counters[0].var, tuple[Statement, ...]()
    for value in reversed(values):
        copies = {var: replace(var) for var in (counter, *declared_in(loop.body))}
        changing = facts.changing | {copies[var] for var in copies.keys() & loop.written - {counter}}
        facts = replace(facts, changing=changing)
        turn = substituted(If(loop.test, loop.body, origin=loop.origin), copies)
        block = (Declare(copies[counter], value, origin=loop.origin), replace(turn, then=turn.then + block))
    return _block(block, facts)
