"""Takes the term of a stream's reduction apart, and puts it together in the form that costs least.

The result is the spec's wherever it is finite. A row whose result is not finite is computed again as written.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from opsmith_codegen import ir
from opsmith_codegen.ir.folding import every

from .space import Space

ZERO, ONE, MINUS_ONE, LOWEST = (ir.const(value) for value in (0.0, 1.0, -1.0, -math.inf))

# Their names in `stream.h`.
EXP, RECIPROCAL = "swift_exp", "reciprocal"

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

Nodes = tuple[ir.Expr, ...]


@dataclass(frozen=True)
class Term:
    """A product of factors where all the tests hold, and else zero."""

    tests: Nodes = ()
    factors: Nodes = ()

    def __mul__(self, other: Term) -> Term:
        return Term(tuple(dict.fromkeys(self.tests + other.tests)), self.factors + other.factors)

    def without(self, other: Term) -> Term:
        factors = list(self.factors)
        for factor in other.factors:
            factors.remove(factor)
        return Term(tuple(test for test in self.tests if test not in other.tests), tuple(factors))

    def part(self, belongs: Callable[[ir.Expr], bool]) -> Term:
        return Term(tuple(filter(belongs, self.tests)), tuple(filter(belongs, self.factors)))


def conditions(*tests: ir.Expr) -> Nodes:
    """Their conjuncts, with each `not` moved inwards, so that equal conditions are one node."""
    return tuple(dict.fromkeys(part for test in tests for part in ir.conjuncts(_normal(test, True))))


def _normal(test: ir.Expr, holds: bool) -> ir.Expr:
    match test:
        case ir.Apply(op="not", args=(inner,)):
            return _normal(inner, not holds)
        case ir.Apply(op="and" | "or" as op, args=sides):
            return ir.apply("and" if (op == "and") == holds else "or", *(_normal(s, holds) for s in sides))
        case ir.Apply(op=op, args=(a, b)) if not holds and op in _OPPOSITES:
            if op in ("==", "!=") or (a.type == "int" and not (a.group or b.group)):
                return replace(test, op=_OPPOSITES[op])
    return test if holds else ir.apply("not", test)


def _guarded(node: ir.Expr, neutral: ir.Const) -> tuple[Nodes, ir.Expr] | None:
    """The conditions and the value of a conditional that is otherwise `neutral`."""
    if isinstance(node, ir.Apply) and node.op == "if":
        test, then, otherwise = node.args
        for kept, other, holds in ((then, otherwise, test), (otherwise, then, ir.apply("not", test))):
            if other is neutral or (neutral is ZERO and ir.is_zero(other)):
                return conditions(holds), kept
    return None


def exponent_of(node: ir.Expr) -> tuple[Nodes, ir.Expr]:
    """Tests, and a value that the node has where they hold. Elsewhere it is minus infinity."""
    if found := _guarded(node, LOWEST):
        tests, value = exponent_of(found[1])
        return conditions(*found[0], *tests), value
    match node:
        case ir.Apply(op="+", args=(a, b)):
            (first, a), (second, b) = exponent_of(a), exponent_of(b)
            return conditions(*first, *second), b if ir.is_zero(a) else a if ir.is_zero(b) else node.rebuilt(
                (a, b)
            )
        case ir.Apply(op="-", args=(a, b)):
            tests, a = exponent_of(a)
            return tests, node.rebuilt((a, b))
        case ir.Apply(op="*" | "/", args=(a, ir.Const(value=by) as b)) if by > 0:
            tests, a = exponent_of(a)
            return tests, node.rebuilt((a, b))
    return (), node


def addends(node: ir.Expr, is_late: Callable[[ir.Expr], bool]) -> tuple[ir.Expr, ir.Expr]:
    """The node as a sum of two: what is known early, and what depends on the stream's own results."""
    if not is_late(node):
        return node, ZERO
    match node:
        case ir.Apply(op="+" | "-" as op, args=sides):
            first, second = (addends(side, is_late) for side in sides)
            return _added(op, first[0], second[0]), _added(op, first[1], second[1])
        case ir.Apply(op="*", args=(by, inner)) if by.uniform:
            return addends(node.rebuilt((inner, by)), is_late)
        case ir.Apply(op="*" | "/" | "neg", args=(inner, *by)) if all(each.uniform for each in by):
            early, late = (
                part if part is ZERO else node.rebuilt((part, *by)) for part in addends(inner, is_late)
            )
            return early, late
    return ZERO, node


def _added(op: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    if b is ZERO:
        return a
    return ir.apply(op, a, b) if a is not ZERO else b if op == "+" else ir.apply("neg", b)


@dataclass(frozen=True)
class Algebra:
    space: Space

    def term_of(self, node: ir.Expr) -> Term:
        if not self.space.of_pairs(node):
            return Term((), (node,))
        if found := _guarded(node, ZERO):
            return self.provided(found[0], self.term_of(found[1]))
        match node:
            case ir.Apply(op="*", args=(a, b)):
                return self.term_of(a) * self.term_of(b)
            case ir.Apply(op="/", args=(a, b)) if not self.space.of_pairs(b):
                inverse = ir.apply("/", ONE, b) if b.uniform else ir.apply(RECIPROCAL, b)
                return self.term_of(a) * Term((), (inverse,))
            case ir.Apply(op="neg", args=(a,)):
                return self.term_of(a) * Term((), (MINUS_ONE,))
            case ir.Apply(op="float", args=(ir.Expr(type="bool") as test,)):
                return Term(conditions(test))
            case ir.Apply(op="exp", args=(argument,)):
                tests, value = exponent_of(argument)
                return Term(tests, (ir.apply(EXP, value),))
            case ir.Apply(op="+" | "-" as op, args=sides):
                return self._sum(op, *map(self.term_of, sides))
        return Term((), (node,))

    def provided(self, tests: Nodes, term: Term) -> Term:
        """A test that a factor is not zero changes no finite result, and so is left out."""
        return Term(tuple(test for test in tests if not self._is_idle(test, term))) * term

    def _is_idle(self, test: ir.Expr, term: Term) -> bool:
        match test:
            case ir.Apply(op="!=", args=(value, zero)) if value.type == "float" and ir.is_zero(zero):
                own = self.term_of(value)
                return set(own.factors) <= set(term.factors) and set(own.tests) <= set(term.tests)
        return False

    def _sum(self, op: str, a: Term, b: Term) -> Term:
        shared = dict.fromkeys(each for each in a.factors if each in b.factors)
        common = Term(tuple(test for test in a.tests if test in b.tests), tuple(shared))
        sides = (self.expression(side.without(common)) for side in (a, b))
        return common * Term((), (ir.apply(op, *sides),))

    def expression(self, term: Term, assumed: Collection[ir.Expr] = ()) -> ir.Expr:
        """What belongs to the rows, or to the cols, becomes one factor, and so is computed once for each."""
        term = Term(tuple(test for test in term.tests if test not in assumed), term.factors)
        of_pairs = term.part(self.space.of_pairs)
        rest = term.without(of_pairs)
        of_cols = rest.part(self.space.of_cols)
        sides = [side for side in (of_cols, rest.without(of_cols)) if side != Term()]
        factors = [self._shielded(factor, rest.tests) for factor in of_pairs.factors]
        return guarded(of_pairs.tests, [*factors, *(guarded(side.tests, side.factors) for side in sides)])

    def _shielded(self, factor: ir.Expr, tests: Nodes) -> ir.Expr:
        """A factor is still computed where these fail. What they test then reads as 0, and makes no NaN."""
        reads = {read: test for test in tests for read in ir.find(ir.Read, test) if read.type == "float"}
        return ir.substitute(factor, {read: ir.apply("if", test, read, ZERO) for read, test in reads.items()})


def guarded(tests: Sequence[ir.Expr], factors: Sequence[ir.Expr], otherwise: ir.Expr = ZERO) -> ir.Expr:
    value, *others = [factor for factor in factors if factor is not ONE] or [ONE]
    for factor in others:
        value = ir.apply("*", value, factor)
    return ir.apply("if", every(tests), value, otherwise) if tests else value
