"""Makes the caller's dims agree with what a call says of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from opsmith.core.signature import Param, Requirement
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import TRUE, applied, product
from opsmith_codegen.ir.text import unparse

from ..diagnostics import Refusal
from ..namespace import Namespace
from .rebinding import Part


@dataclass
class Agreement:
    names: Namespace
    params: tuple[Param, ...]
    factors: dict[str, Part] = field(default_factory=dict)  # of each dim that a callee takes as several

    def require(self, test: ir.Expr, message: str) -> None:
        if isinstance(test, ir.Const) and test is not TRUE:
            raise Refusal(message, "change the call's arguments")
        if test is not TRUE:
            self.names.require.append(Requirement(unparse(test), message))

    def at_least(self, part: Part, least: int, message: str) -> None:
        if least > 1 and len(part) != 1:
            self.require(applied(">=", self._length(part), ir.const(least)), message)
        for dim in part:
            own = self.names.dims[dim]
            self.names.dims[dim] = replace(own, min=max(own.min, least if len(part) == 1 else min(least, 1)))

    def size(self, part: Part, size: ir.Expr, message: str) -> None:
        """Where a dim has no size yet, it gets one. An input that has the dim must then agree."""
        names, length = self.names, self._length(part)
        if isinstance(size, ir.Extent) and len(part) == 1 and names.same_size(size.dim, part[0]):
            return
        if length is size or (len(part) == 1 and names.dims[part[0]].size == unparse(size)):
            return
        for own, other in ((length, size), (size, length)):
            if isinstance(own, ir.Extent) and (own.group or not other.group):
                root = next(
                    (d for d in names.dims.values() if not d.size and names.same_size(d.name, own.dim)), None
                )
                if root and root.name not in names.sources(each.dim for each in ir.find(ir.Extent, other)):
                    names.set_size(root.name, other)
                    return
        self.require(applied("==", self._known(length), self._known(size)), message)
        if isinstance(length, ir.Extent) and isinstance(size, ir.Extent) and length.group == size.group:
            names.make_twins(length.dim, size.dim)

    def parts(self, theirs: Part, ours: Part, message: str) -> None:
        """Two ways to write one axis."""
        if self.same(theirs, ours):
            return
        whole, factors = (ours, theirs) if len(ours) == 1 else (theirs, ours)
        if len(whole) == 1 and self.same(self.factors.get(whole[0], ("",)), factors):
            return
        self.size(whole, self._length(factors), message)
        if len(whole) == 1 and len(factors) > 1:
            self.factors.setdefault(whole[0], factors)

    def remaining(self, whole: Part, before: Part, after: Part, stem: str, message: str) -> Part:
        """The factor that stands between two others in an axis."""
        names = self.names
        while whole and before and names.same_size(whole[0], before[0]):
            whole, before = whole[1:], before[1:]
        while whole and after and names.same_size(whole[-1], after[-1]):
            whole, after = whole[:-1], after[:-1]
        if not before and not after:
            return whole
        total, known = self._length(whole), self._length(before + after)
        self.require(
            applied("==", applied("%", self._known(total), self._known(known)), ir.const(0)), message
        )
        rest = (names.dim_of(applied("//", total, known), stem),)
        if len(whole) == 1:
            self.factors.setdefault(whole[0], before + rest + after)
        return rest

    def same(self, a: Part, b: Part) -> bool:
        return len(a) == len(b) and all(map(self.names.same_size, a, b))

    def rank(self, group: str, kind: str) -> bool:
        """Whether a group has the rank of another. If nothing else decides its rank, it gets that one."""
        names, old = self.names, self.names.groups[group]
        if old == kind or not old:
            return old == kind
        members = [dim for dim in names.dims.values() if names.groups[dim.name] == old]
        leaders = [dim for dim in members if dim.rank not in names.dims]
        if any(dim.rank for dim in leaders):
            return False
        names.dims |= {dim.name: replace(dim, rank=kind) for dim in leaders}
        names.groups |= {dim.name: kind for dim in members}
        names.params |= {name: replace(p, group=kind) for name, p in names.params.items() if p.group == old}
        return True

    def _length(self, part: Part) -> ir.Expr:
        return product([self.names.extent(dim) for dim in part])

    def _known(self, size: ir.Expr) -> ir.Expr:
        length = self.names.length(size.dim) if isinstance(size, ir.Extent) else None
        return size if length is None else ir.const(length)
