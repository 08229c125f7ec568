"""Gives the sums that are matrix products one form, however they are spelt: a chain of factors in one sum.

The reference and the kernels both start from it, so they agree on which sums those are.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from opsmith_codegen import ir

from .positions import size

_ONE, _MINUS_ONE = ir.const(1.0), ir.const(-1.0)
# Past this a temporary is not looked into, which bounds the size of a term.
_MOST_OPERATIONS = 300


def is_product(node: ir.Expr) -> bool:
    """Whether it is a sum of products in which no factor has every index that the result keeps."""
    if not (isinstance(node, ir.Reduce) and node.op == "sum" and node.type == "float"):
        return False
    factors = (factor for factor in ir.factors(node.term) if not factor.free.isdisjoint(node.over))
    return len(widest(factor.free & node.free for factor in factors)) > 1


def widest(sets: Iterable[frozenset[ir.Index]]) -> list[frozenset[ir.Index]]:
    """Those that are no part of another."""
    distinct = list(dict.fromkeys(sets))
    return [one for one in distinct if not any(one < other for other in distinct)]


def in_product_form(statements: Sequence[ir.Statement], narrow: Collection[str]) -> list[ir.Statement]:
    """The statements, with the temporaries in each matrix product written out, but for the `narrow` ones."""
    known, result = _Temporaries(), []
    for statement in statements:
        value = statement.value
        if value.reduces:
            statement = replace(statement, value=ir.rewrite(value, known.product_form))
        if value.type == "float" and not (value.can_fail or statement.step or statement.name in narrow):
            known.add(statement)
        result.append(statement)
    return result


def guarded(node: ir.Expr) -> tuple[tuple[ir.Expr, ...], ir.Expr] | None:
    """The conditions and the value of a conditional that is otherwise zero."""
    match ir.bare(node):
        case ir.Apply(op="if", args=(test, value, other)) if ir.is_zero(other):
            return tuple(ir.conjuncts(ir.bare(test))), value
        case ir.Apply(op="if", args=(test, other, value)) if ir.is_zero(other):
            return (ir.apply("not", test),), value
    return None


class _Temporaries:
    def __init__(self) -> None:
        self._statements: dict[str, ir.Statement] = {}

    def add(self, statement: ir.Statement) -> None:
        value = self._factored(statement.value)
        # A reduction is stated again only where the temporary would be larger than each of its factors.
        spans = len(widest(factor.free for factor in ir.factors(value))) > 1
        if value.weight <= _MOST_OPERATIONS and (spans or not value.reduces):
            self._statements[statement.name] = replace(statement, value=value)

    def product_form(self, node: ir.Expr) -> ir.Expr:
        if not (isinstance(node, ir.Reduce) and node.type == "float"):
            return node
        is_mean = node.op == "mean" and not node.where
        if not (is_mean or node.op == "sum"):
            return node
        total = self._peeled(replace(node, op="sum"))
        total = replace(total, term=self._factored(total.term))
        if not is_product(total):
            return node
        return ir.apply("/", total, ir.apply("float", size(node.over), type="float")) if is_mean else total

    def _peeled(self, total: ir.Reduce) -> ir.Reduce:
        """Takes in the loops and conditions that the whole term stands under."""
        term = ir.bare(self._definition(ir.bare(total.term)) or total.term)
        if isinstance(term, ir.Reduce) and term.op == "sum" and set(term.over).isdisjoint(total.over):
            if total.where and total.can_fail:  # They are tested even where the inner sum is empty.
                return total
            over, where = total.over + term.over, total.where + term.where
            return self._peeled(replace(total, over=over, where=where, term=term.term))
        if found := guarded(term):
            return self._peeled(replace(total, where=total.where + found[0], term=found[1]))
        return total

    def _definition(self, node: ir.Expr) -> ir.Inlined | None:
        source = self._statements.get(node.tensor) if isinstance(node, ir.Read) and node.plain else None
        if source is None:
            return None
        value = ir.substitute(source.value, dict(zip(source.indices, node.children)))
        return ir.Inlined("float", None, source.name, source.text, value)

    def _factored(self, node: ir.Expr) -> ir.Expr:
        """With signs, divisors and products of integers as factors of their own."""
        if node.uniform:
            return node
        match node:
            case ir.Inlined() | ir.Apply(op="*"):
                return node.rebuilt(tuple(map(self._factored, node.children)))
            case ir.Apply(op="neg", args=(value,)):
                return ir.apply("*", _MINUS_ONE, self._factored(value))
            case ir.Apply(op="/", args=(above, below)) if not above.uniform:
                factors = self._factored(above)
                if above.free != below.free or len(ir.factors(factors)) > 1:
                    return ir.apply("*", factors, ir.apply("/", _ONE, below))
            case ir.Apply(op="float", args=(ir.Apply(op="*", group=None, args=sides),)):
                return ir.apply("*", *(self._factored(node.rebuilt((side,))) for side in sides))
        written = self._definition(node)
        return written if written and len(ir.factors(written)) > 1 else node
