"""Splits the forward statements, so that each is one reduction or has none.

A part that is shared, or that is repeated over a loop, gets a statement too. Its gradient is then summed
first and passed on once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opsmith_codegen import ir

from .algebra import Product, compare, negation, provided, size
from .program import Indices, Program, renamed
from .rules import smooth_reads

Outsides = Mapping[str, ir.Const | None]


@dataclass(frozen=True)
class Place:
    """Where a part is evaluated."""

    loops: Indices
    guards: tuple[ir.Expr, ...] = ()

    def under(self, *tests: ir.Expr) -> Place:
        """The rank that a sort gives stands among its conditions, but every term is evaluated."""
        guards = (test for test in tests if not (isinstance(test, ir.Apply) and test.op == "rank"))
        return replace(self, guards=(*self.guards, *guards))

    def encloses(self, other: Place) -> bool:
        return set(self.loops) <= set(other.loops) and set(self.guards) <= set(other.guards)


def normalise(
    statements: Sequence[ir.Statement], program: Program, active: set[str], outsides: Outsides
) -> None:
    """Adds the statements to the program, and to `active` those that vary smoothly with what is there."""
    for statement in statements:
        splitter = Splitter(statement, program, active, outsides)
        value = splitter.whole(Place(statement.indices))
        program.add(statement.name, statement.indices, value)
        splitter.note(statement.name, value)


def has_a_tensors_shape(node: ir.Expr) -> bool:
    """Whether a statement that held it would be no larger than something that it reads."""
    return any(read.plain and read.free == node.free for read in ir.find(ir.Read, node))


class Splitter:
    def __init__(
        self, statement: ir.Statement, program: Program, active: set[str], outsides: Outsides
    ) -> None:
        self.outsides = outsides
        self.name = statement.name
        self.program = program
        self.active = active
        padded = ir.rewrite(statement.value, self._explicit_padding)
        self.root = renamed(padded, {index: index for index in statement.indices})
        self.uses = Counter(child for node in ir.walk(self.root) for child in node.children)
        self._made: dict[ir.Expr, dict[Place, ir.Expr]] = {}

    def note(self, name: str, value: ir.Expr) -> None:
        if any(smooth_reads(value, self.active)):
            self.active.add(name)

    def _explicit_padding(self, node: ir.Expr) -> ir.Expr:
        """For a read whose `outside` the derived spec does not declare. A forward output has none there."""
        if not isinstance(node, ir.Read) or node.outside in (None, self.outsides.get(node.tensor)):
            return node
        assert node.outside
        tests = []
        for index, dim, inside in zip(node.indices, node.dims, node.inside):
            length = ir.Extent("int", self.program.groups[dim], dim)
            if length.group and not index.group:  # It repeats over the axes, of which there may be none.
                index = ir.apply("+", index, ir.apply("*", ir.const(0), length))
            tests += [] if inside else [compare("<=", ir.const(0), index), compare("<", index, length)]
        return provided(tests, replace(node, outside=None), node.outside)

    def whole(self, place: Place) -> ir.Expr:
        """A value that repeats along some of its indices is stated once, and copied."""
        value = self.split(self.root, place)
        repeats = value.free < set(place.loops) and any(smooth_reads(value, self.active))
        if repeats and not (value.can_fail or isinstance(value, ir.Read)):
            return self._named(f"{self.name}_once", value, place)
        return value

    def split(self, node: ir.Expr, place: Place) -> ir.Expr:
        if node.uniform:
            return node
        if isinstance(node, ir.Reduce):
            return self._reduction(node, place)
        if isinstance(node, ir.Apply) and node.op in ("if", "and", "or"):
            test = self._part(node.args[0], node.free, place)
            holds = (negation(test),) if node.op == "or" else (test, negation(test))
            sides = (
                self._part(side, node.free, place.under(*ir.conjuncts(guard)))
                for side, guard in zip(node.args[1:], holds)
            )
            return node.rebuilt((test, *sides))
        return node.rebuilt(tuple(self._part(child, node.free, place) for child in node.children))

    def _part(self, node: ir.Expr, around: frozenset[ir.Index], place: Place) -> ir.Expr:
        if isinstance(node, ir.Reduce):
            return self._stated(node, place)
        value = self.split(node, place)
        if not isinstance(value, ir.Apply) or value.can_fail or value.group or not has_a_tensors_shape(value):
            return value
        reads = list(smooth_reads(value, self.active))
        is_product = all(factor.uniform or factor in reads for factor in Product.of(value).factors)
        repeated = reads and value.free < around and not is_product
        if repeated or (self.uses[node] > 1 and len(reads) > 1):
            return self._named(f"{self.name}_part", value, place)
        return value

    def _stated(self, node: ir.Reduce, place: Place) -> ir.Expr:
        """A statement also serves within more loops and conditions than it was made under."""
        made = self._made.setdefault(renamed(node, {index: index for index in node.free}), {})
        if (wider := next((each for each in made if each.encloses(place)), None)) is None:
            made[wider := place] = self._hoisted(self._reduction(node, place), place)
        return made[wider]

    def _reduction(self, node: ir.Reduce, place: Place) -> ir.Reduce:
        is_extreme = node.reducer.picks and node.type == "float"
        if is_extreme and len(node.over) > 1:
            node = _nested(node)
        inner = Place((*place.loops, *node.over), place.guards)
        around = node.free | set(node.over)
        where = []
        for test in node.where:
            where.append(self._part(test, around, inner))
            inner = inner.under(where[-1])
        return replace(node, where=tuple(where), term=self._part(node.term, around, inner))

    def _hoisted(self, node: ir.Reduce, place: Place) -> ir.Expr:
        """One that can read out of range takes along the conditions under which it was evaluated."""
        if node.can_fail:
            needed = node.free.union(*(guard.free for guard in place.guards))
            dropped = [i for i in place.loops if i not in needed and self.program.may_be_empty(i)]
            runs = [compare(">", size(index), ir.const(0)) for index in dropped]
            node = replace(node, where=tuple(dict.fromkeys((*runs, *place.guards, *node.where))))
        return self._named(f"{self.name}_{node.op}", node, place)

    def _named(self, stem: str, value: ir.Expr, place: Place) -> ir.Expr:
        read = self.program.named(stem, value, place.loops)
        self.note(read.tensor, value)
        return read


def _nested(node: ir.Reduce) -> ir.Reduce:
    """An extreme over several loops as one of extremes, since `argmax` takes one loop."""
    first, *rest = node.over
    inner = replace(node, over=tuple(rest))
    if node.where:
        has_terms: ir.Expr = ir.Reduce("bool", None, "any", inner.over, ir.const(True), node.where)
        return replace(node, over=(first,), term=inner, where=(has_terms,))
    return replace(node, over=(first,), term=inner)
