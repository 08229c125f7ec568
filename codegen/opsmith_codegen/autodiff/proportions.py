"""Follows a matrix product's elements to the next product, which they weigh.

If `y` is a sum that is proportional to weights `w`, then `sum(dw * w)` equals `sum(dy * y)`. So the gradient
of a total that divides the weights needs no pass over them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from opsmith_codegen import ir
from opsmith_codegen.ir.products import is_product

from .algebra import Product, conditions_of
from .program import Indices
from .rules import smooth_reads

Statements = Mapping[str, ir.Statement]


def source_products(name: str, statements: Statements) -> Iterator[str]:
    """The matrix products that a statement is, or is an elementwise function of."""
    seen, waiting = {name}, [statements[name]]
    while waiting:
        statement = waiting.pop()
        if is_product(statement.value):
            yield statement.name
        elif not statement.value.reduces:
            reads = (
                read for read in ir.find(ir.Read, statement.value) if read.free == set(statement.indices)
            )
            new = [read.tensor for read in reads if read.plain and read.tensor in statements.keys() - seen]
            seen.update(new)
            waiting += map(statements.__getitem__, dict.fromkeys(new))


def has_as_factor(node: ir.Expr, read: ir.Read, *, below: bool = False) -> bool:
    """Whether the node is proportional to the read, or else to its reciprocal."""
    product = Product.of(conditions_of(node)[1])
    own = [factor for factor in product.factors if any(smooth_reads(factor, [read.tensor]))]
    return own == [read] and read in (product.below if below else product.above)


def weighed(
    weights: ir.Statement, kept: Indices, statements: Statements, outputs: Collection[str]
) -> ir.Statement | None:
    """The weights' one reader, if it is a matrix product that is linear in them and keeps these indices."""
    readers = [
        (each, read) for each in statements.values() for read in smooth_reads(each.value, [weights.name])
    ]
    if weights.name in outputs or len(readers) != 1:
        return None
    ((reader, read),) = readers
    total = reader.value
    if not isinstance(total, ir.Reduce):
        follows = reader.indices == read.indices == weights.indices and has_as_factor(total, read)
        return weighed(reader, kept, statements, outputs) if follows else None
    same = (at is own if own in kept else at in total.over for own, at in zip(weights.indices, read.indices))
    is_whole = (
        read.plain and all(same) and len(read.free) == len(weights.indices) == len(kept) + len(total.over)
    )
    return reader if is_whole and is_product(total) and has_as_factor(total.term, read) else None
