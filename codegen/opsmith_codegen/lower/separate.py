"""Puts each scan and scatter into a statement that has just its indices, as their schedules need."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.positions import extent, size

from . import scans, scatters
from .ranks import is_sort
from .scatters import Buckets
from .updates import base_of


def ordered(statement: ir.Statement, signature: Signature) -> ir.Reduce | None:
    """The scan or scatter that the statement's stage is to be built around."""
    for reduction in ir.find(ir.Reduce, statement.value):
        if _stays(reduction, statement, signature):
            prefix = scans.match(reduction, signature)
            if Buckets.of(reduction) or (prefix and prefix.along(signature)):
                return reduction
    return None


def certain(value: ir.Expr) -> set[ir.Expr]:
    """The nodes that are evaluated whenever the value is."""
    return set(ir.walk(value, enter=lambda node: not _is_lazy(node)))


def can_move(node: ir.Expr, statement: ir.Statement) -> bool:
    """Whether a part may get a statement. A read that can fail must not be evaluated anywhere new."""
    indices = set(statement.indices)
    if not node.can_fail:
        return node.free <= indices
    return node.free == indices and node in certain(statement.value)


def _is_lazy(node: ir.Expr) -> bool:
    return isinstance(node, ir.Reduce) or (isinstance(node, ir.Apply) and node.op in ("if", "and", "or"))


def _stays(reduction: ir.Reduce, statement: ir.Statement, signature: Signature) -> bool:
    """Whether the rest of the statement is a function of each of the reduction's results.

    That of an update stays even if it is the same along some indices, since to store it would cost them all.
    """
    repeats = reduction.free < set(statement.indices) and not reduction.can_fail
    if is_sort(statement.value) and len(statement.value.children) == 2:  # It sorts the results.
        return False
    others = (other for other in ir.find(ir.Reduce, statement.value) if other is not reduction)
    return (
        (
            reduction.free == set(statement.indices)
            or (repeats and _is_update(reduction, statement, signature))
        )
        and not any(reduction in ir.walk(other) for other in others)
        and (not reduction.can_fail or reduction in certain(statement.value))
    )


def _is_update(reduction: ir.Reduce, statement: ir.Statement, signature: Signature) -> bool:
    return bool(Buckets.of(reduction) and base_of(statement, reduction, signature))


@dataclass
class Separator:
    signature: Signature
    names: ir.Names
    _sorts: dict[tuple[ir.Expr, tuple[ir.Index, ...]], str] = field(default_factory=dict)

    def separate(self, statement: ir.Statement) -> Iterator[ir.Statement]:
        """The statement, after those that it now needs."""
        before: list[ir.Statement] = []
        while True:
            reductions = ir.find(ir.Reduce, statement.value)
            changes = ((old, self._improved(old, statement, before)) for old in reductions)
            change = next(((old, new) for old, new in changes if new is not old), None)
            if change is None:
                break
            statement = replace(statement, value=ir.substitute(statement.value, dict([change])))
        for part in before:
            yield from self.separate(part)
        yield statement

    def _improved(self, reduction: ir.Reduce, statement: ir.Statement, before: list[ir.Statement]) -> ir.Expr:
        """One step towards the form, or the reduction itself. New statements are added to `before`."""
        # A read that can fail must not be evaluated anywhere new.
        if reduction.can_fail and not _stays(reduction, statement, self.signature):
            return reduction
        if not Buckets.of(reduction):
            if scatter := scatters.match(reduction, self.signature):
                return self._sorted(scatter, statement, before)
            prefix = scans.match(reduction, self.signature)
            if not prefix:
                return reduction
            if len(reduction.over) > 1:
                return prefix.regrouped()
            if not prefix.along(self.signature):
                return self._looked_up(prefix, statement, before)
            for inner in ir.find(ir.Reduce, *prefix.reduction.children):
                if not inner.can_fail and inner.free <= {*reduction.free, prefix.index}:
                    read = self._stored(inner, in_statement_order(inner.free, statement), statement, before)
                    return ir.substitute(reduction, {inner: read})
        if reduction is ordered(statement, self.signature):
            return reduction
        return self._stored(reduction, in_statement_order(reduction.free, statement), statement, before)

    def _stored(
        self, value: ir.Reduce, indices: Sequence[ir.Index], source: ir.Statement, before: list[ir.Statement]
    ) -> ir.Read:
        name = self.names.fresh(f"{source.name}_{value.op}")
        before.append(own_statement(name, value, indices, source))
        return _read(name, value.type, indices)

    def _looked_up(self, prefix: scans.Prefix, source: ir.Statement, before: list[ir.Statement]) -> ir.Read:
        """Scans the terms, and reads the prefix that the bound selects."""
        end = replace(prefix.index, name=self.names.fresh("end"))
        moved = prefix.order.bound.free - prefix.reduction.free
        indices = in_statement_order(prefix.reduction.free | moved, source)
        slot = min(indices.index(index) for index in moved)
        indices = [index for index in indices if index not in moved]
        indices.insert(slot, end)
        read = self._stored(prefix.every_prefix(end), indices, source, before)
        selected = ir.substitute(read, {end: prefix.last_term()})
        assert isinstance(selected, ir.Read)
        return replace(selected, outside=prefix.of_no_terms())

    def _sorted(self, scatter: scatters.Scatter, source: ir.Statement, before: list[ir.Statement]) -> ir.Expr:
        """Gives the key a statement, which scatters by the same key share.

        Its value is `sort(key, the number of indices of the batch, the extent of each target)`.
        """
        key, indices = scatter.key, [*in_statement_order(scatter.batch, source), *scatter.tokens]
        if key.can_fail:  # It is not evaluated where there is no result, or no term.
            others = [index for index in (*source.indices, *scatter.reduction.over) if index not in indices]
            any_terms = ir.apply(">", size(others), ir.const(0), type="bool")
            key = ir.apply("if", any_terms, key, ir.const(-1))
        extents = (extent(index) for index in scatter.targets)
        value = ir.Apply("int", None, "sort", (key, ir.const(len(scatter.batch)), *extents))
        part = own_statement("", value, indices, source)
        known = part.value, part.indices
        if known not in self._sorts:
            self._sorts[known] = self.names.fresh(f"{source.name}_order")
            before.append(replace(part, name=self._sorts[known]))
        buckets = Buckets(_read(self._sorts[known], "int", indices), scatter.targets)
        return replace(scatter.reduction, where=(buckets.condition, *scatter.reduction.where))


def in_statement_order(indices: Collection[ir.Index], statement: ir.Statement) -> list[ir.Index]:
    """As the statement has them, with those of its reductions last."""
    inner = sorted(set(indices) - set(statement.indices), key=lambda index: (index.serial, index.name))
    return [index for index in statement.indices if index in indices] + inner


def own_statement(
    name: str, value: ir.Expr, indices: Sequence[ir.Index], source: ir.Statement
) -> ir.Statement:
    """Names the indices as a left side would."""
    renamed: dict[ir.Index, ir.Index] = {}
    for index in indices:
        earlier = sum(other.dim == index.dim for other in renamed)
        renamed[index] = ir.Index("int", index.group, index.dim.lower(), index.dim, -earlier)
    value = ir.substitute(value, renamed)
    return replace(source, name=name, indices=tuple(renamed.values()), value=value, output=None)


def _read(name: str, type: ir.Type, indices: Sequence[ir.Index]) -> ir.Read:
    dims = tuple(index.dim for index in indices)
    return ir.Read(type, None, name, dims, tuple(indices), (True,) * len(indices), None)


def with_canonical_indices(statement: ir.Statement) -> ir.Statement:
    """Names each reduced index as a left side would, so that statements over the same dims can meet."""
    reduction = statement.value
    assert isinstance(reduction, ir.Reduce)
    taken = list(statement.dims)
    renamed = {}
    for index in reduction.over:
        renamed[index] = ir.Index("int", index.group, index.dim.lower(), index.dim, -taken.count(index.dim))
        taken.append(index.dim)
    body = reduction.rebuilt(tuple(ir.substitute(child, renamed) for child in reduction.children))
    assert isinstance(body, ir.Reduce)
    return replace(statement, value=replace(body, over=tuple(renamed.values())))
