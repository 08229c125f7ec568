"""One call of a spec: its statements, as they stand in the caller and read its tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opsmith.core.expressions import evaluate
from opsmith.core.signature import Axis, Tensor
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import TRUE, applied, every, joined
from opsmith_codegen.ir.positions import ONE, ZERO
from opsmith_codegen.ir.recurrences import grouped, needed

from ..checked import Spec
from ..namespace import Readable
from ..operators import convert
from .agreeing import Agreement
from .arguments import Arguments
from .binding import Binding
from .factors import coordinates
from .rebinding import Part


class Frame(Binding):
    def __init__(self, callee: Spec, arguments: Arguments, agreement: Agreement) -> None:
        super().__init__(callee, arguments, agreement)
        self.temporaries: dict[str, str] = {}  # the callee's statements so far -> their names in the caller

    def temporary(self, name: str) -> str:
        """The caller's name for one of the callee's statements, which is inlined with all that it needs."""
        wanted, names, callee = needed(self.callee.statements, [name]), self.names, self.signature.name
        for group in grouped(self.callee.statements):
            if group[0].name not in wanted or group[0].name in self.temporaries:
                continue
            for old in group if group[0].step else ():  # They read each other, and so need their names first.
                own = self.temporaries[old.name] = names.fresh(f"{callee.lower()}_{old.name}")
                dims = names.left_side(dim for each in old.dims for part in self.parts(each) for dim in part)
                names.tensors[own] = Readable(old.value.type, tuple(index.dim for index in dims))
            for old in group:
                new, text = self.statement(old), f"{callee}'s {old.text}"
                if new.step:
                    own = self.temporaries[old.name]
                    names.before.append(replace(new, name=own, text=f"{own} = {text}", output=None))
                else:
                    self.temporaries[old.name] = names.state(
                        f"{callee.lower()}_{old.name}", new.indices, new.value, text
                    )
        return self.temporaries[name]

    def read(self, node: ir.Read) -> ir.Expr:
        values = [self.spread(index, self.classes[dim]) for index, dim in zip(node.indices, node.dims)]
        tests: list[ir.Expr] = []  # of the ranges that the caller's dims do not check

        def check(slot: int, at: int) -> None:
            if not node.inside[slot]:
                value, length = values[slot][at], self.extents(node.dims[slot])[at]
                tests.extend([applied(">=", value, ZERO), applied("<", value, length)])

        tensor = self.signature.tensors[node.tensor] if node.tensor in self.signature.input_names else None
        if tensor and tensor.name not in self.arguments.tensors:
            for slot, own in enumerate(values):
                for at in range(len(own)):
                    check(slot, at)
            return self._guarded(
                convert(ir.const(evaluate(tensor.default or "", {})), node.type), tests, node
            )

        indices: list[ir.Expr] = []
        slots = iter(range(len(node.dims)))
        for word, run in self._layout(node, tensor):
            own_slots = [next(slots) for _ in word.dims]
            for at, ours in enumerate(run):
                theirs = [self.part(dim, at) for dim in word.dims]
                stretched = ours is None or self.stretches(tensor, word, ours)
                matches = not stretched and self.agreement.same(sum(theirs, ()), ours or ())
                for slot, part in zip(own_slots, theirs):
                    if stretched or not (part if matches else len(own_slots) == 1 and ours):
                        check(slot, at)
                    if matches:
                        indices += coordinates(values[slot][at], part, self.names)
                if stretched:
                    indices += [ZERO] * len(ours or ())
                elif not matches:
                    flat = joined([values[slot][at] for slot in own_slots], [*map(self.length, theirs)])
                    indices += coordinates(flat, ours or (), self.names)
        name = self.arguments.tensors[node.tensor] if tensor else self.temporaries[node.tensor]
        read = self.names.read(name, indices)
        outside = None if node.outside is None or read.plain else node.outside
        if outside and read.type != node.type:  # The caller's type may not hold that value.
            pairs = zip(indices, map(self.names.extent, read.dims), read.inside)
            tests += [
                t for i, n, bare in pairs if not bare for t in (applied(">=", i, ZERO), applied("<", i, n))
            ]
            outside = None
        return self._guarded(convert(replace(read, outside=outside), node.type), tests, node)

    def _guarded(self, value: ir.Expr, tests: Sequence[ir.Expr], node: ir.Read) -> ir.Expr:
        if (inside := every(tests)) is TRUE:
            return value
        otherwise: ir.Expr | None = node.outside
        if otherwise is None:
            indices = self.names.left_side([self.names.literal_dim(1)])
            stem, zero = f"{self.signature.name.lower()}_{node.tensor}", convert(ZERO, node.type)
            otherwise = self.names.read(
                self.names.state(stem, indices, zero, "what a bad index reads"), [ONE]
            )
        return applied("if", inside, value, otherwise)

    def _layout(self, node: ir.Read, tensor: Tensor | None) -> list[tuple[Axis, Sequence[Part | None]]]:
        """Each word of the callee's shape, with the dims that the caller's tensor has for it."""
        if tensor is None:
            return [(Axis((dim,)), self.parts(dim)) for dim in node.dims]
        return [
            (word, [axis.dims if axis else None for axis in run])
            for word, run in zip(tensor.axes, self.ranks.cuts[tensor.name])
        ]
