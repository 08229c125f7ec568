"""Simplifies the calls between a program's functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from ..c.expressions import acts
from ..c.tree import (
    Assign,
    Block,
    Call,
    Cast,
    Comment,
    Declare,
    Evaluate,
    Expr,
    Function,
    Int,
    Node,
    Return,
    Statement,
    Var,
    rewritten,
    substituted,
    uses,
    with_blocks,
)
from ..c.types import Array, Pointer, Vector

# A helper with more nodes than this is worth its name, if it is called twice.
_TRIVIAL_SIZE = 24


def calls_in(functions: Collection[Node]) -> list[Call]:
    return [node for function in functions for node in function.walk() if isinstance(node, Call)]


def drop_uncalled(functions: list[Function]) -> list[Function]:
    kept: list[Function] = []
    called: set[str] = set()
    for function in reversed(functions):
        if function.is_kernel or function.name in called:
            kept.append(function)
            called |= {call.name for call in calls_in([function])}
    return kept[::-1]


def inline_trivial(functions: list[Function], quotes: Collection[str]) -> list[Function]:
    """Inlines each helper that is one short expression, where that repeats no more than a variable."""
    counts = Counter(call.name for call in calls_in(functions))
    helpers: dict[str, Function] = {}
    bodies: dict[str, Expr] = {}
    moved: list[Statement] = []

    def inline(node: Node) -> Node:
        if not (isinstance(node, Call) and (helper := helpers.get(node.name))):
            return node
        if node.name not in bodies or not _can_inline(node, helper, bodies[node.name], counts[node.name]):
            return node if node.acts == acting[node.name] else replace(node, acts=acting[node.name])
        comments = [helper.comment, *(each.lines for each in helper.body if isinstance(each, Comment))]
        moved.extend(
            Comment(lines, quotes=True) for lines in comments if any(line in quotes for line in lines)
        )
        return substituted(
            bodies[node.name], dict(zip(helper.params, map(_passed, node.args, helper.params)))
        )

    def within(block: Block) -> Block:
        done: list[Statement] = []
        for statement in block:
            moved.clear()
            changed = statement.map(lambda part: rewritten(part, inline) if _is_head(part) else part)
            done += [*dict.fromkeys(moved), changed]
        return tuple(done)

    acting: dict[str, bool] = {}
    for function in functions:
        helpers[function.name] = function = with_blocks(function, within)
        acting[function.name] = acts(function)
        body = _sole_expression(function)
        if body and (body.size <= _TRIVIAL_SIZE or counts[function.name] == 1):
            bodies[function.name] = body
    return list(helpers.values())


def _is_head(part: Node) -> bool:
    """Whether a part of a statement is not in one of its blocks."""
    return not isinstance(part, Statement) or isinstance(part, Declare)


def _sole_expression(helper: Function) -> Expr | None:
    match [each for each in helper.body if not isinstance(each, Comment)]:
        case [Return(Expr(pure=True) as body)] if body.type == helper.returns:
            pass
        case [Evaluate(Assign(target, value) as body)] if target.pure and value.pure:
            pass
        case _:
            return None
    return None if body.written else body


def _can_inline(call: Call, helper: Function, body: Expr, calls: int) -> bool:
    once = body.value if isinstance(body, Assign) and _updates(body.value, body.target) else body
    return all(
        arg.pure
        and not isinstance(param.type, Array)
        and (uses(once, param) <= 1 or (isinstance(arg, Var) and calls == 1))
        for arg, param in zip(call.args, helper.params)
    )


def _updates(value: Expr, place: Expr) -> bool:
    """Whether an assignment of this value is one like `place += ...`."""
    return place in value.children[:1]


def _passed(arg: Expr, param: Var) -> Expr:
    """An argument, with the conversion that the call makes."""
    match arg.type, param.type:
        case Pointer(given), Pointer(wanted) if given != wanted:
            return Cast(arg, param.type)
        case given, Vector() if given != param.type:
            return Cast(arg, param.type)
    return arg


def drop_fixed_params(functions: list[Function]) -> list[Function]:
    """Removes the parameters that a helper does not use, and those that every call gives the same integer."""
    calls = calls_in(functions)
    kept: dict[str, list[int]] = {}

    def shorten(node: Node) -> Node:
        if isinstance(node, Call) and node.name in kept:
            return replace(node, args=tuple(node.args[at] for at in kept[node.name]))
        return node

    done = []
    for function in functions:
        function = rewritten(function, shorten) if kept else function
        used = frozenset[Var]().union(*(statement.variables for statement in function.body))
        positions, fixed = [], []
        for at, param in enumerate(function.params):
            given = list({call.args[at] for call in calls if call.name == function.name})
            if (
                param in used
                and len(given) == 1
                and isinstance(given[0], Int)
                and given[0].type == param.type
            ):
                fixed.append(Declare(param, given[0]))
            elif param in used or not all(arg.pure for arg in given):
                positions.append(at)
        if len(positions) < len(function.params):
            kept[function.name] = positions
            params = tuple(function.params[at] for at in positions)
            function = replace(function, params=params, body=(*fixed, *function.body))
        done.append(function)
    return done
