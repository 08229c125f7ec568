"""Turns a choice between two reads of a tensor into one read at a chosen position.

Neighbouring work-items that take different branches wait for each other. This way they run the same code.
"""

from __future__ import annotations

from dataclasses import replace

from opsmith_codegen import ir

# Each difference between the sides repeats the test.
_LONGEST_TEST = 20


def merged(statement: ir.Statement) -> ir.Statement:
    """Reductions are left alone, since their schedules follow from the form of their reads."""
    return (
        statement
        if statement.value.reduces
        else replace(statement, value=ir.rewrite(statement.value, _merge))
    )


def _merge(node: ir.Expr) -> ir.Expr:
    if not (isinstance(node, ir.Apply) and node.op == "if" and node.can_fail):
        return node
    test, then, otherwise = node.args
    if test.uniform or test.can_fail or test.weight > _LONGEST_TEST:
        return node
    return _common(test, then, otherwise) or node


def _common(test: ir.Expr, a: ir.Expr, b: ir.Expr) -> ir.Expr | None:
    """`a if test else b`, with no read that can fail under the test, if the two have the same form."""
    if a is b:
        return a
    if not (a.can_fail or b.can_fail):
        return ir.apply("if", test, a, b) if a.group == b.group else None
    match a, b:
        case ir.Read(), ir.Read() if a.tensor == b.tensor and a.outside is b.outside:
            inside = tuple(p and q and i is j for p, q, i, j in zip(a.inside, b.inside, a.indices, b.indices))
            form: ir.Expr = replace(a, inside=inside)
        case ir.Apply(), ir.Apply() if (a.op, a.type, len(a.args)) == (b.op, b.type, len(b.args)):
            if a.op in ("if", "and", "or") or any(p.type != q.type for p, q in zip(a.args, b.args)):
                return None
            form = a
        case _:
            return None
    children = [child for pair in zip(a.children, b.children) if (child := _common(test, *pair))]
    return form.rebuilt(tuple(children)) if len(children) == len(a.children) else None
