"""Gives a spec with calls the form that it would have if their statements had been written into it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from opsmith.core.signature import Signature, Tensor, shape_text
from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import clock

from ..declarations import Declarations
from ..diagnostics import Mistake
from ..dims import check_solvable
from ..namespace import Namespace
from .factors import coordinates
from .ranks import Kinds
from .rebinding import Part, Rebinding, Values


def with_factors(
    statements: Sequence[ir.Statement], declared: Declarations, factors: Mapping[str, Part]
) -> list[ir.Statement]:
    """Replaces each dim that a callee splits by its factors, so that the callee's reads have bare indices."""
    names, splits = declared.names, dict[str, Part]()
    clocks = {clock(statement).dim for statement in statements if statement.step}
    for dim, part in factors.items():
        twins = {other: part for other in names.dims if names.same_size(other, dim)}
        taken = {*clocks, *splits, *(factor for own in splits.values() for factor in own)}
        if taken.isdisjoint(twins) and splits.keys().isdisjoint(part) and twins.keys().isdisjoint(part):
            splits |= twins if _split_shapes(declared, twins, part) else {}
    return [*map(_Splitting(names, splits).statement, statements)] if splits else list(statements)


def _split_shapes(declared: Declarations, twins: Mapping[str, Part], part: Part) -> bool:
    """Changes the signature, unless a call could then no longer solve its dims."""
    names, signature = declared.names, declared.signature
    dims = dict(names.dims)
    if root := next((dim for dim in twins if not dims[dim].size), None):
        # The factor that was what the others leave is now solved from the inputs.
        loose = [factor for factor in part if root in names.sources([factor])]
        if len(loose) != 1 or loose[0] in declared.written.dim:
            return False
        dims[loose[0]] = replace(dims[loose[0]], size=None)
        dims[root] = replace(dims[root], size=" * ".join(part))

    def split(tensor: Tensor) -> Tensor:
        def parted(own: Sequence[str]) -> Part:
            return tuple(factor for dim in own for factor in twins.get(dim, (dim,)))

        axes = [replace(axis, dims=parted(axis.dims)) for axis in tensor.axes]
        return replace(tensor, shape=shape_text(axes), broadcast=parted(tensor.broadcast))

    inputs, outputs = (tuple(map(split, tensors)) for tensors in (signature.inputs, signature.outputs))
    changed: Signature = replace(signature, inputs=inputs, outputs=outputs, dims=tuple(dims.values()))
    try:
        check_solvable(declared.model, changed)
    except Mistake:
        return False
    names.dims, declared.signature = dims, changed
    return True


class _Splitting(Rebinding):
    def __init__(self, names: Namespace, splits: Mapping[str, Part]) -> None:
        super().__init__(names)
        self._splits = splits

    def kinds(self, group: str | None) -> Kinds:
        return (group,)

    def parts(self, dim: str) -> list[Part]:
        return [self._splits.get(dim, (dim,))]

    def extents(self, dim: str) -> Values:
        return (self.names.extent(dim),)

    def param(self, node: ir.Param) -> Values:
        return (node,)

    def read(self, node: ir.Read) -> ir.Expr:
        dims = tuple(factor for dim in node.dims for factor in self.parts(dim)[0])
        pairs = zip(map(self.single, node.indices), node.dims)
        at = tuple(i for value, dim in pairs for i in coordinates(value, self.parts(dim)[0], self.names))
        inside = tuple(
            isinstance(i, ir.Index) and self.names.same_size(i.dim, dim) for i, dim in zip(at, dims)
        )
        return replace(node, dims=dims, indices=at, inside=inside)


def without_copies(statements: Sequence[ir.Statement], inlined: Collection[str]) -> list[ir.Statement]:
    """A callee's statement takes the name of the one that only copies it."""
    heirs: dict[str, ir.Statement] = {}
    for statement in statements:
        read = statement.value
        if (
            isinstance(read, ir.Read)
            and read.plain
            and read.indices == statement.indices
            and read.tensor in inlined
            and statement.name not in inlined
        ):
            heirs.setdefault(read.tensor, statement)

    def renamed(node: ir.Expr) -> ir.Expr:
        if isinstance(node, ir.Read) and node.tensor in heirs:
            return replace(node, tensor=heirs[node.tensor].name, dims=heirs[node.tensor].dims)
        return node

    kept = []
    for statement in statements:
        value = ir.rewrite(statement.value, renamed)
        if heir := heirs.get(statement.name):
            value = ir.substitute(value, dict(zip(statement.indices, heir.indices)))
            kept.append(
                replace(
                    heir,
                    value=value,
                    step=statement.step,
                    text=f"{heir.text}, which is{statement.text.partition('=')[2]}",
                )
            )
        elif all(statement is not heir for heir in heirs.values()):
            kept.append(replace(statement, value=value))
    return kept
