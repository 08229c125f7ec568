"""Decides conditions for a whole tile at once, from the least and the greatest of their integers."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import reduce

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import FALSE, TRUE, applied

from .space import Space

Ends = tuple[ir.Expr, ir.Expr]

_MIRRORED = {">": "<", ">=": "<="}


def stand_in(name: str, type: ir.Type = "float") -> ir.Read:
    """A node for a variable of the kernel's."""
    return ir.Read(type, None, f"<{name}>", (), (), (), None)


@dataclass
class Bounds:
    """`leaves` gathers the values whose ends a kernel must find: indices, and what has only rows or cols."""

    space: Space
    signature: Signature
    leaves: dict[ir.Expr, Ends] = field(default_factory=dict)
    absent: dict[str, ir.Expr] = field(default_factory=dict)  # optional input -> whether it is left out

    def of_all(self, tests: tuple[ir.Expr, ...]) -> Ends:
        """Whether the tests are sure to hold in all of a tile, and whether they may hold anywhere in it."""
        return self._truth(reduce(lambda a, b: ir.apply("and", a, b), tests)) if tests else (TRUE, TRUE)

    def _is_fixed(self, node: ir.Expr) -> bool:
        return node.free <= set(self.space.batch)

    def _truth(self, test: ir.Expr) -> Ends:
        if self._is_fixed(test):
            return test, test
        match test:
            case ir.Apply(op="not", args=(inner,)):
                sure, possible = self._truth(inner)
                return applied("not", possible), applied("not", sure)
            case ir.Apply(op="and" | "or" as op, args=sides):
                first, second = map(self._truth, sides)
                return applied(op, first[0], second[0]), applied(op, first[1], second[1])
            case ir.Apply(op=op, args=(a, b)) if op in ir.COMPARISONS and not (a.group or b.group):
                if a.type == "int" and (left := self._ends(a)) and (right := self._ends(b)):
                    return _compared(op, left, right)
            case ir.Read(tensor=name, plain=True) if self.space.of_pairs(test):
                tensor = self.signature.tensors.get(name)
                if tensor and str(tensor.default).lower() in ("true", "false"):
                    absent = self.absent.setdefault(name, stand_in(f"{name} is absent", "bool"))
                    holds = str(tensor.default).lower() == "true"
                    return (absent, TRUE) if holds else (FALSE, ir.apply("not", absent))
        if self.space.of_pairs(test):
            return FALSE, TRUE
        low, high = (applied("!=", end, ir.const(0)) for end in self._leaf(ir.apply("int", test, type="int")))
        return low, high

    def _ends(self, node: ir.Expr) -> Ends | None:
        if self._is_fixed(node):
            return node, node
        if isinstance(node, ir.Index):
            return self._leaf(node)
        needs_data = ir.find(ir.Read, node) and not self.space.of_pairs(node)
        if isinstance(node, ir.Apply) and not needs_data and _has_a_rule(node):
            ends = [found for arg in node.args if (found := self._ends(arg))]
            return _applied(node.op, *ends) if len(ends) == len(node.args) else None
        return None if self.space.of_pairs(node) else self._leaf(node)

    def _leaf(self, node: ir.Expr) -> Ends:
        number = len(self.leaves)
        return self.leaves.setdefault(
            node, (stand_in(f"low{number}", "int"), stand_in(f"high{number}", "int"))
        )


def _has_a_rule(node: ir.Apply) -> bool:
    if any(arg.group or arg.type != "int" for arg in node.args):
        return False
    return node.op in ("+", "-", "*", "neg", "abs", "max", "min") or (
        node.op == "//" and node.args[1].uniform
    )


def _applied(op: str, *ends: Ends) -> Ends:
    (low, high), (least, most) = ends[0], ends[-1]
    match op:
        case "neg":
            return ir.apply(op, high), ir.apply(op, low)
        case "abs":
            nearest = ir.apply("max", ir.apply("max", low, ir.apply("neg", high)), ir.const(0))
            return nearest, ir.apply("max", ir.apply("neg", low), high)
        case "-":
            return ir.apply(op, low, most), ir.apply(op, high, least)
        case "*" | "//":
            corners = list(dict.fromkeys(ir.apply(op, a, b) for a in ends[0] for b in ends[1]))
            first, last = (reduce(lambda a, b: ir.apply(pick, a, b), corners) for pick in ("min", "max"))
            return first, last
    return ir.apply(op, low, least), ir.apply(op, high, most)


def _compared(op: str, a: Ends, b: Ends) -> Ends:
    if op in _MIRRORED:
        return _compared(_MIRRORED[op], b, a)
    if op in ("<", "<="):
        return applied(op, a[1], b[0]), applied(op, a[0], b[1])
    sure, possible = (applied("and", *pair) for pair in zip(_compared("<=", a, b), _compared("<=", b, a)))
    return (sure, possible) if op == "==" else (applied("not", possible), applied("not", sure))
