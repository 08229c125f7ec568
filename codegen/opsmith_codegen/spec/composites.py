"""The built-ins that are written out in other operations, and so need no rules of their own."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple, cast

from opsmith.core.reducers import COMPOSITES
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import applied, every
from opsmith_codegen.ir.formulas import Formulas
from opsmith_codegen.ir.positions import ZERO, digits, flattened, size

from .namespace import Namespace
from .operators import convert


class Terms(NamedTuple):
    """What a generator holds."""

    over: tuple[ir.Index, ...]
    term: ir.Expr
    where: tuple[ir.Expr, ...]

    def again(self, names: Namespace) -> Terms:
        """With variables of its own, for a reduction that may stand within one over these terms."""
        own = {index: names.loop(index.dim, index.name) for index in self.over}
        term, *where = (ir.substitute(part, own) for part in (self.term, *self.where))
        return Terms(tuple(own.values()), term, tuple(where))


def written_out(op: str, terms: Terms, names: Namespace) -> ir.Expr:
    values: dict[str, ir.Expr] = {}
    for name, formula in COMPOSITES[op].items():
        values[name] = Formulas(values, ir.reduction("sum", *terms.again(names))).read(formula)
    return values["y"]


def last(terms: Terms, default: ir.Expr, names: Namespace) -> ir.Expr:
    """Finds the position of the last term that passes, and computes only that term."""
    over, _, where = terms.again(names)
    at = ir.reduction("max", over, flattened(over), where)
    return ir.apply("if", ir.Apply("bool", None, ">=", (at, ZERO)), term_at(terms, at), default)


def term_at(terms: Terms, at: ir.Expr) -> ir.Expr:
    """The term at a position that is known to be in range."""
    over, term = terms.over, terms.term
    if any(index.group for index in over):  # No expression gives a group's value at a position.
        picks = ir.Apply("bool", None, "==", (flattened(over), at))
        number = term if term.type != "bool" else convert(term, "int")
        return convert(ir.reduction("max", over, number, (picks,)), term.type)

    def unchecked(node: ir.Expr) -> ir.Expr:
        """With an `outside`, a read cannot fail, and so costs no check."""
        if isinstance(node, ir.Read) and node.plain and not node.outside and not node.free.isdisjoint(over):
            return replace(node, outside=cast(ir.Const, convert(ZERO, node.type)))
        return node

    return ir.substitute(ir.rewrite(term, unchecked), dict(zip(over, digits(at, over))))


def flat_dim(terms: Terms, names: Namespace) -> str:
    """One axis with a position for each term."""
    return names.dim_of(size(terms.over), "Terms")


def position_of_rank(terms: Terms, rank: ir.Expr, reverse: ir.Expr, names: Namespace) -> ir.Expr:
    """The positions of all ranks get a statement. A filter drops its terms after they are sorted."""
    free = ir.reduction("sum", *terms).free
    rows = sorted(free, key=lambda index: (index.serial, list(names.dims).index(index.dim)))
    dim = flat_dim(terms, names)
    *own_rows, own = indices = names.left_side([*(index.dim for index in rows), dim])
    term, *where = (ir.substitute(part, dict(zip(rows, own_rows))) for part in (terms.term, *terms.where))
    passes = every(where)
    key = term if term.type != "bool" else convert(term, "float")
    key = applied("if", passes, key, convert(ZERO, key.type))

    each = names.sorted_loop(dim)
    is_flat = len(terms.over) == 1 and terms.over[0].dim == dim
    key = ir.substitute(key, {terms.over[0]: each}) if is_flat else term_at(Terms(terms.over, key, ()), each)
    order = names.state("ranks", indices, ir.ranking((each,), key, own, reverse), "the position of each rank")
    if not where:
        return names.read(order, [*rows, rank])

    def at(name: str, index: ir.Index) -> ir.Expr:
        return names.read(name, [*own_rows, index])

    kept = names.state(
        "kept", indices, term_at(Terms(terms.over, passes, ()), at(order, own)), "whether it passes"
    )
    each, other = names.loop(dim), names.loop(dim)
    earlier = ir.reduction("sum", (each,), convert(at(kept, each), "int"), (applied("<", each, own),))
    before = names.state("kept_before", indices, earlier, "its rank among those that pass")
    moved = ir.reduction(
        "max", (other,), at(order, other), (applied("==", own, at(before, other)), at(kept, other))
    )
    order = names.state("kept_ranks", indices, moved, "the position of each of those ranks")
    exists = applied(">=", names.read(order, [*rows, rank]), ZERO)
    return names.read(order, [*rows, ir.apply("if", exists, rank, ir.const(-1))])


def uniform(seed: ir.Expr, position: ir.Expr) -> ir.Expr:
    return ir.Apply("float", None, ir.RANDOM, (seed, position))


def normal(seed: ir.Expr, position: ir.Expr) -> ir.Expr:
    """By the transform of Box and Muller."""
    even = ir.apply("*", ir.const(2), position)
    drawn = {"first": uniform(seed, even), "second": uniform(seed, ir.apply("+", even, ir.const(1)))}
    return Formulas(drawn).read(f"sqrt(-2 * log(1 - first)) * cos({2 * math.pi} * second)")
