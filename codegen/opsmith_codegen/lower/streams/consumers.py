"""Writes the products of one space, and what follows from them element by element, into their readers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opsmith.core.expressions import evaluate
from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import product
from opsmith_codegen.ir.products import guarded

from .. import contraction
from ..exactness import exact_sources
from ..factoring import Factoring
from ..hoist import hoist
from ..scatters import Buckets
from ..separate import in_statement_order, ordered, own_statement, with_canonical_indices
from .space import Indices, NoStream, Operand, dots_in, inner_indices, operands_of

_MOST_OPERATIONS = 2000  # of a term that is written out
_FEWEST_COLS = 16
_REDUCERS = ("sum", "max", "min")


@dataclass(frozen=True)
class Consumer:
    """A reduction over the cols. With an `operand`, it is a matrix product with results along `width`."""

    statement: ir.Statement
    weight: ir.Expr  # its term, but for the operand and the factors that no col changes
    outer: tuple[ir.Expr, ...] = ()  # those factors
    operand: Operand | None = None
    width: Indices = ()
    narrow: bool = False  # whether the weight may be rounded to 16 bits

    @property
    def reduction(self) -> ir.Reduce:
        assert isinstance(self.statement.value, ir.Reduce)
        return self.statement.value


def seed_of(statement: ir.Statement, signature: Signature) -> contraction.Product | None:
    """Its product, if that is a plain one of two matrices."""
    found = None if statement.step else contraction.match(statement, signature)
    if not found or found.reduction.where or not (found.left.read.plain and found.columns):
        return None
    return found if set(found.reduction.over) <= found.left.read.free & found.right.read.free else None


def extents_of(statement: ir.Statement, signature: Signature) -> tuple[str, ...]:
    """Its dims in a fixed order. One that is declared equal to another counts as that."""

    def root(dim: str) -> str:
        size = signature.dim[dim].size or ""
        return root(size) if size in signature.dim else dim

    return tuple(sorted(map(root, statement.dims)))


class Rewriter:
    """Takes statements in order. A *virtual* one is stored nowhere, and a *lost* one needs one stored."""

    def __init__(self, extents: tuple[str, ...], factoring: Factoring) -> None:
        """The products with these extents are the dots."""
        self._extents, self._factoring, self._signature = extents, factoring, factoring.signature
        self._stored: dict[str, ir.Statement] = {}
        self.virtual: dict[str, ir.Statement] = {}
        self.lost: dict[
            str, tuple[ir.Statement, str]
        ] = {}  # each with its cause, unless it only follows another
        self.items: list[ir.Statement | Consumer] = []

    def add(self, statement: ir.Statement) -> None:
        if not self.lost.keys().isdisjoint(statement.reads):
            self.lost[statement.name] = statement, ""
            return
        try:
            self._take(self._with_dot(statement))
        except NoStream as cause:
            self.lost[statement.name] = statement, str(cause)

    def _fresh(self, statement: ir.Statement, role: str) -> str:
        return self._factoring.names.fresh(f"{statement.name}_{role}")

    def _keep(self, statement: ir.Statement) -> None:
        self._stored[statement.name] = statement
        self.items.append(statement)

    def _with_dot(self, statement: ir.Statement) -> ir.Statement:
        is_dot = extents_of(statement, self._signature) == self._extents
        found = seed_of(statement, self._signature) if is_dot else None
        if not found or not self.virtual.keys().isdisjoint((found.left.read.tensor, found.right.read.tensor)):
            return statement
        total = found.reduction
        factors = ir.factors(total.term, self._signature.narrow)
        outer = [factor for factor in factors if contraction.leaves(factor, total)]
        over = [
            index for index in found.right.read.indices if isinstance(index, ir.Index) and index in total.over
        ]
        sides = []
        for side in (found.left, found.right):
            own = [factor for factor in factors if factor not in outer and side.read in ir.walk(factor)]
            sides.append(self._operand(product(own), over, statement).read)
        dot = ir.reduction("sum", inner_indices(over), ir.apply("*", *sides), ())
        return replace(statement, value=ir.substitute(statement.value, {total: product([dot, *outer])}))

    def _operand(
        self, value: ir.Expr, inner: Sequence[ir.Index], reader: ir.Statement, where: Sequence[ir.Expr] = ()
    ) -> Operand:
        """A stored gather is read from its source again. Any other function of a read is stored.

        Zeros that stand in for the reader's conditions, `where`, need not be read.
        """
        read = ir.bare(value)
        if isinstance(read, ir.Read) and read.plain and (source := self._stored.get(read.tensor)):
            gathered = ir.substitute(ir.bare(source.value), dict(zip(source.indices, read.indices)))
            if (found := guarded(gathered)) and set(found[0]) <= {ir.bare(test) for test in where}:
                gathered = ir.bare(found[1])
            if not source.step and self._has_lines(gathered, inner):
                read = gathered
        if not self._has_lines(read, inner):
            indices = in_statement_order(value.free - set(inner), reader) + list(inner)
            self._keep(part := own_statement(self._fresh(reader, "operand"), value, indices, reader))
            read = part.read(indices)
        assert isinstance(read, ir.Read)
        return Operand.along(read, inner)

    def _has_lines(self, read: ir.Expr, inner: Sequence[ir.Index]) -> bool:
        """Whether these indices are bare in it, and it reads as zero wherever it has no element."""
        if not isinstance(read, ir.Read) or read.type != "float" or read.can_fail or read.reduces:
            return False
        tensor = self._signature.tensors.get(read.tensor)
        slots = [inside for at, inside in zip(read.indices, read.inside) if not at.free.isdisjoint(inner)]
        is_zero = (read.plain or ir.is_zero(read.outside)) and not (
            tensor and evaluate(tensor.default or "0", {})
        )
        return is_zero and all(slots) and len(slots) == len(inner)

    def _written_out(self, statement: ir.Statement) -> ir.Expr:
        def rule(node: ir.Expr) -> ir.Expr:
            source = self.virtual.get(node.tensor) if isinstance(node, ir.Read) else None
            if not (source and isinstance(node, ir.Read)):
                return node
            if node.outside and not node.plain:
                raise NoStream(f"it reads `{source.name}` outside its bounds")
            value = ir.substitute(source.value, dict(zip(source.indices, node.indices)))
            return ir.Inlined(node.type, None, source.name, source.text, value)

        return ir.rewrite(statement.value, rule)

    def _take(self, statement: ir.Statement) -> None:
        value = self._written_out(statement)
        dots = dots_in(value)
        if not dots:
            self._keep(statement)
            return
        if not statement.step and self._scatters(replace(statement, value=value)):
            return
        if statement.step or ordered(statement, self._signature) or value.weight > _MOST_OPERATIONS:
            raise NoStream("it is no plain reduction of the product, or it is too long")
        reads = [read for read in ir.find(ir.Read, statement.value) if read.tensor in self.virtual]
        few = [read for read in reads if len(read.free) < len(read.indices)]
        statement = replace(statement, value=value)
        others = [node for node in ir.find(ir.Reduce, value) if node not in dots and dots_in(node)]
        if few and few == reads:  # These few elements are computed where they are read.
            for part in hoist(_as_written(statement), self._factoring):
                self._keep(part)
        elif odd := few + [read for read in reads if not read.plain]:
            raise NoStream(f"it reads `{odd[0].tensor}` at computed positions")
        elif not others:
            if len(ir.find(ir.Reduce, value)) > len(dots):
                raise NoStream("it has another reduction for each element of the product")
            self.virtual[statement.name] = statement
        elif others[-1] is not value:
            self._in_two(statement, others[-1], others[-1])
        else:
            self._reduce(with_canonical_indices(statement))

    def _scatters(self, statement: ir.Statement) -> bool:
        """Takes a scatter whose tokens each have a sum of their own, which can then stream."""
        scatter = ordered(statement, self._signature)
        if not (scatter and scatter.op == "sum" and (buckets := Buckets.of(scatter))):
            return False
        _, tokens, rest = buckets.split(scatter)
        if not (rest.over and dots_in(rest)) or rest.can_fail or not rest.free.isdisjoint(buckets.targets):
            return False
        indices = [*tokens, *in_statement_order(rest.free - set(tokens), statement)]
        self._take(part := own_statement(self._fresh(statement, "sum"), rest, indices, statement))
        outer = replace(scatter, over=tuple(tokens), term=part.read(indices), where=scatter.where[:1])
        self._take(replace(statement, value=ir.substitute(statement.value, {scatter: outer})))
        return True

    def _in_two(self, statement: ir.Statement, old: ir.Reduce, new: ir.Reduce) -> None:
        """Gives `new` a statement. What `old` reduces beyond it stays here."""
        indices = in_statement_order(new.free, statement)
        part = own_statement(self._fresh(statement, new.op), new, indices, statement)
        self._take(part)
        rest = tuple(index for index in old.over if index not in new.over)
        read: ir.Expr = part.read(indices)
        value = ir.substitute(statement.value, {old: ir.reduction(old.op, rest, read, ()) if rest else read})
        self._take(replace(statement, value=value))

    def _reduce(self, statement: ir.Statement) -> None:
        total = statement.value
        assert isinstance(total, ir.Reduce)
        dots = dots_in(total)
        if total.op not in _REDUCERS or total.type != "float":
            raise NoStream(
                f"it is a `{total.op}` of {total.term_kind}s, and not a `sum`, `max` or `min` of floats"
            )
        if len(ir.find(ir.Reduce, total)) > 1 + len(dots):
            raise NoStream("it has another reduction for each element of the product")
        first, second = (read.free & set(total.over) for read in dots[0].term.children)
        cols = tuple(index for index in total.over if index in ((second - first) or (first - second)))
        if cols and cols != total.over:
            self._in_two(statement, total, replace(total, over=cols))
            return
        lengths = [self._signature.dim[index.dim].size or "" for index in total.over]
        if all(map(str.isdigit, lengths)) and math.prod(map(int, lengths)) < _FEWEST_COLS:
            raise NoStream
        for dot in dots:
            operands_of(dot, total.over)
        if total.op != "sum":
            self.items.append(Consumer(statement, total.term))
        else:
            self._sum(statement, total)

    def _sum(self, statement: ir.Statement, total: ir.Reduce) -> None:
        factors = ir.factors(total.term, self._signature.narrow)
        outer = tuple(factor for factor in factors if contraction.leaves(factor, total))
        paired = {index for part in (*total.where, *filter(dots_in, factors)) for index in part.free}
        spanned = {index for factor in factors if factor not in outer for index in factor.free}
        width = tuple(index for index in statement.indices if index in spanned - paired)
        lines = [factor for factor in factors if factor not in outer and not factor.free.isdisjoint(width)]
        weight = product([factor for factor in factors if factor not in (*outer, *lines)])
        if any(not factor.free <= paired for factor in outer):
            plain = replace(total, term=product([weight, *lines]))
            self._in_two(replace(statement, value=product([plain, *outer])), plain, plain)
            return
        if any(line.can_fail for line in lines):
            raise NoStream("a factor of its terms can be read out of range")
        operand = self._operand(product(lines), width, statement, total.where) if lines else None
        if operand:
            line = ir.substitute(operand.read, dict(zip(operand.inner, width)))
            statement = replace(statement, value=replace(total, term=product([weight, line, *outer])))
        narrow = exact_sources(weight, self._signature) == ()
        self.items.append(Consumer(statement, weight, outer, operand, width, narrow))


def _as_written(statement: ir.Statement) -> ir.Statement:
    """With its dots as ordinary sums."""

    def rule(node: ir.Expr) -> ir.Expr:
        if not (isinstance(node, ir.Reduce) and node in dots_in(node)):
            return node
        over = tuple(replace(index, serial=index.serial - 1) for index in node.over)
        return replace(node, over=over, term=ir.substitute(node.term, dict(zip(node.over, over))))

    return replace(statement, value=ir.rewrite(statement.value, rule))
