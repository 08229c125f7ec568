"""Cuts up the derived statements that are too deep or too large for what comes after to walk.

The chain rule multiplies a statement's depth, and repeats its parts. One within the limits stays whole.
"""

from __future__ import annotations

from dataclasses import replace

from opsmith_codegen import ir
from opsmith_codegen.spec import limits

from .algebra import ZERO, negation, provided
from .normal import Place
from .program import Program

# A part gets a statement from this depth or weight on.
_DEPTH = 32
_WEIGHT = 256


def cut(program: Program) -> None:
    for statement in list(program.statements.values()):
        value = statement.value
        if value.depth > limits.EXPRESSION_DEPTH or value.weight > limits.EXPRESSION_NODES:
            value = _Cutter(program, f"{statement.name}_part").parts(value, Place(statement.indices))
            program.statements[statement.name] = replace(statement, value=value)


class _Cutter:
    def __init__(self, program: Program, stem: str) -> None:
        self.program = program
        self.stem = stem
        self._done: dict[tuple[ir.Expr, Place], ir.Expr] = {}

    def parts(self, node: ir.Expr, place: Place) -> ir.Expr:
        """The node with its operands cut. Each is evaluated only where those before it allow."""
        if isinstance(node, ir.Reduce):
            place, children = replace(place, loops=(*place.loops, *node.over)), []
            for child in node.children:
                children.append(self._cut(child, place))
                place = place.under(children[-1])
            return node.rebuilt(tuple(children))
        if isinstance(node, ir.Apply) and node.op in ("if", "and", "or"):
            test = self._cut(node.args[0], place)
            holds = (negation(test),) if node.op == "or" else (test, negation(test))
            sides = (self._cut(side, place.under(guard)) for side, guard in zip(node.args[1:], holds))
            return node.rebuilt((test, *sides))
        return node.rebuilt(tuple(self._cut(child, place) for child in node.children))

    def _cut(self, node: ir.Expr, place: Place) -> ir.Expr:
        if not _is_large(node):
            return node
        # A statement also serves where more conditions hold than it was made under.
        wider = (Place(place.loops, place.guards[:count]) for count in range(len(place.guards) + 1))
        place = next((each for each in wider if (node, each) in self._done or not node.can_fail), place)
        if (node, place) not in self._done:
            value = self.parts(node, place)
            holds_a_number = value.type != "choice" and not value.group
            self._done[node, place] = (
                self._named(value, place) if holds_a_number and _is_large(value) else value
            )
        return self._done[node, place]

    def _named(self, value: ir.Expr, place: Place) -> ir.Expr:
        """What can read out of range takes along the loops and conditions under which it was evaluated."""
        if not value.can_fail:
            return self.program.named(self.stem, value, place.loops)
        zero = {"float": ZERO, "int": ir.const(0), "bool": ir.const(False)}[value.type]
        return self.program.named(self.stem, provided(place.guards, value, zero), place.loops, repeated=True)


def _is_large(node: ir.Expr) -> bool:
    return node.depth >= _DEPTH or node.weight >= _WEIGHT
