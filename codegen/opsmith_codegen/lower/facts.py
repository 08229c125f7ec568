"""Says under which params and omitted inputs an expression is zero, ignores a value, or copies an input."""

from __future__ import annotations

import itertools
import math

from opsmith.core.expressions import evaluate
from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.text import unparse

from .conditions import ALWAYS, NEVER, Condition, Variable, all_of, any_of, either, flag

_MOST_CASES = 256  # of the params in one test


class Facts:
    """Each method gives a condition under which what it says is certain."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.zeros: dict[str, Condition] = {}
        self._switches = {
            param.name: Variable(param.name, param.options or (False, True))
            for param in signature.params
            if param.name in signature.switches
        }
        self._zero: dict[ir.Expr, Condition] = {}
        self._decided: dict[tuple[ir.Expr, bool], Condition] = {}

    def decided(self, test: ir.Expr, outcome: bool) -> Condition:
        """The test has this outcome."""
        if (test, outcome) not in self._decided:
            self._decided[test, outcome] = self._decide(ir.bare(test), outcome)
        return self._decided[test, outcome]

    def _decide(self, test: ir.Expr, outcome: bool) -> Condition:
        match test:
            case ir.Apply(op="not", args=(inner,)):
                return self.decided(inner, not outcome)
            case ir.Apply(op="and" | "or" as op, args=sides):
                join = all_of if (op == "and") == outcome else any_of
                return join(self.decided(side, outcome) for side in sides)
            case _ if test.uniform:
                return self._by_switches(test, outcome)
            case ir.Apply(op=op, args=(a, b)) if op in ir.COMPARISONS and not (a.group or b.group):
                (first, x), (second, y) = self._constant(a), self._constant(b)
                return first & second if evaluate(f"x {op} y", {"x": x, "y": y}) == outcome else NEVER
        condition, value = self._constant(test)
        return condition if bool(value) == outcome else NEVER

    def _by_switches(self, test: ir.Expr, outcome: bool) -> Condition:
        match test:
            case ir.Apply(op="==" | "!=" as op, args=(ir.Param(type="float") as param, value)):
                if not any(isinstance(node, ir.Param | ir.Extent) for node in ir.walk(value)):
                    number = float(evaluate(unparse(value), {}))
                    if math.isnan(number):
                        return NEVER
                    equal = Variable(f"({param.name} == {unparse(ir.const(number))})")
                    return either([{equal: frozenset([outcome == (op == "==")])}])
        names = [param.name for param in ir.find(ir.Param, test)]
        if ir.find(ir.Extent, test) or not self._switches.keys() >= set(names):
            return NEVER
        variables = [self._switches[name] for name in names]
        if math.prod(len(variable.options) for variable in variables) > _MOST_CASES:
            return NEVER
        text, cases = unparse(test), itertools.product(*(variable.options for variable in variables))
        return either(
            {variable: frozenset([option]) for variable, option in zip(variables, case)}
            for case in cases
            if bool(evaluate(text, dict(zip(names, case)))) == outcome
        )

    def _constant(self, node: ir.Expr) -> tuple[Condition, object]:
        """The node is a constant; and that constant."""
        node = ir.bare(node)
        if isinstance(node, ir.Const):
            return ALWAYS, node.value
        if isinstance(node, ir.Read) and node.plain and node.tensor in self.signature.input_names:
            default = self.signature.tensors[node.tensor].default
            return (NEVER, 0) if default is None else (flag(node.tensor), evaluate(default, {}))
        return self.zero(node), 0

    def zero(self, node: ir.Expr) -> Condition:
        """The node is zero, and not a negative one."""
        if node not in self._zero:
            self._zero[node] = NEVER if node.can_fail else self._find_zero(ir.bare(node))
        return self._zero[node]

    def _find_zero(self, node: ir.Expr) -> Condition:
        match node:
            case ir.Read(tensor=name) if name not in self.signature.input_names:
                return self.zeros.get(name, NEVER) if node.plain else NEVER
            case ir.Const() | ir.Read(plain=True):
                condition, value = self._constant(node)
                return condition if repr(value) in ("0", "0.0", "False") else NEVER
            case ir.Reduce(op="sum"):
                return self.zero(node.term) | any_of(self.decided(test, False) for test in node.where)
            case ir.Apply(op="+" | "-" | "float", args=args):
                return all_of(map(self.zero, args))
            case ir.Apply(op="*", args=(ir.Const(value=factor), other)) if 0 < factor < 1e30:
                return self.zero(other)
            case ir.Apply(op="if", args=(test, then, otherwise)):
                return self._on_each_side(test, self.zero(then), self.zero(otherwise))
        return NEVER

    def _on_each_side(self, test: ir.Expr, then: Condition, otherwise: Condition) -> Condition:
        """Something is so on each side of a branch that can be taken."""
        return (self.decided(test, False) | then) & (self.decided(test, True) | otherwise)

    def unread(self, root: ir.Expr, name: str) -> Condition:
        """The root stays the same if the value `name` reads as zero."""
        done: dict[ir.Expr, Condition] = {}

        def visit(node: ir.Expr) -> Condition:
            if node not in done:
                parts = [visit(child) for child in node.children]
                if isinstance(node, ir.Read) and node.tensor == name:
                    parts.append(NEVER)
                elif all(part == ALWAYS for part in parts):
                    parts = []
                elif isinstance(node, ir.Apply) and node.op == "if":
                    parts[1:] = [self._on_each_side(node.args[0], *parts[1:])]
                elif isinstance(node, ir.Apply) and node.op in ("and", "or"):
                    parts[1] |= self.decided(node.args[0], node.op == "or")
                done[node] = all_of(parts) | self.zero(node) if parts else ALWAYS
            return done[node]

        return visit(root)

    def copies(self, node: ir.Expr, statement: ir.Statement) -> dict[str, Condition]:
        """For some inputs: the statement is that input, element for element."""
        match ir.bare(node):
            case ir.Read(tensor=name, indices=indices, plain=True) if indices == statement.indices:
                return {name: ALWAYS} if name in self.signature.input_names else {}
            case ir.Apply(op="if", args=(test, *sides)):
                then, otherwise = (self.copies(side, statement) for side in sides)
                return {
                    name: self._on_each_side(test, then.get(name, NEVER), otherwise.get(name, NEVER))
                    for name in {**then, **otherwise}
                }
        return {}
