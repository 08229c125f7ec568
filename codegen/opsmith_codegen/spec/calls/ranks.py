"""Finds which of the caller's axes and groups each word of a callee's shapes stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from opsmith.core.signature import Axis, Signature, Tensor, shape_text
from opsmith_codegen import ir

from ..diagnostics import Refusal
from ..namespace import Namespace, Readable
from .agreeing import Agreement
from .arguments import Arguments

Kinds = tuple[
    str | None, ...
]  # for each part of a group, the caller's group that it is, or None for one axis
Cut = list[list[Axis | None]]  # for each word of a shape, its axes. None is one that the tensor lacks


def axes_of(tensor: Readable, names: Namespace) -> tuple[Axis, ...]:
    return tensor.axes or tuple(Axis((dim,), bool(names.groups[dim])) for dim in tensor.dims)


class Ranks:
    def __init__(
        self, callee: Signature, classes: Mapping[str, str | None], arguments: Arguments, agreement: Agreement
    ) -> None:
        """`classes` gives for each of the callee's dims the group that stands for its rank."""
        self._callee, self._classes, self._arguments = callee, classes, arguments
        self._agreement, self._names = agreement, agreement.names
        self.kinds: dict[str, Kinds] = {}
        self.lacking: set[tuple[str, ...]] = set()
        self.cuts: dict[str, Cut] = {}

    def from_param(self, group: str, value: ir.Expr) -> None:
        """Takes the value of the param that decides a group's rank."""
        name, names = self._callee.dim[group].rank or "", self._names
        param = self._callee.params[self._callee.param_names.index(name)]
        match value:
            case ir.Apply(op="int", args=(ir.Param() as flag,)):
                self.from_param(group, flag)
            case ir.Param():
                own = next((dim.name for dim in names.dims.values() if dim.rank == value.name), None)
                if own is None:
                    own = names.add_dim(names.fresh(group), group)
                    names.dims[own], names.groups[own] = (
                        replace(names.dims[own], rank=value.name, size="1"),
                        own,
                    )
                self.kinds[group] = (names.groups[own],)
            case ir.Const() if param.type == "axis":
                self.kinds[group] = self._before(name, value.value, self._given(param.of or ""))
            case ir.Const() if 0 <= value.value <= 16:
                self.kinds[group] = (None,) * value.value
            case _:
                message = f"`{name}` of {self._callee.name} decides a number of axes"
                raise Refusal(message, "pass a small literal, or one of this spec's params")

    def solve(self) -> None:
        supplied = [self._callee.tensors[name] for name in self._arguments.tensors]
        # Inputs that broadcast decide only what nothing else does, and then the longest of them.
        waiting = sorted(
            supplied, key=lambda t: (bool(t.broadcast), -len(self._given(t.name)) * bool(t.broadcast))
        )
        while waiting:
            ready = next((tensor for tensor in waiting if len(self._open(tensor)) <= 1), None)
            if ready is None and not self._assume():
                raise self._misfit(waiting[0])
            if ready:
                waiting.remove(ready)
                self.cuts[ready.name] = self._cut(ready)
        while self._assume():
            pass

    def _assume(self) -> bool:
        """Gives one open group as many single axes as a param lists, or as its own fixed rank says."""
        lists = {
            self._classes[param.of or ""]: value
            for param in self._callee.params
            if param.type == "ints" and (value := self._arguments.params.get(param.name)) is not None
        }
        for group in dict.fromkeys(filter(None, self._classes.values())):
            low, high = self._callee.dim[group].ranks or (0, 0)
            if group not in self.kinds and (low == high or group in lists):
                value = lists.get(group)
                own = value if isinstance(value, tuple) else (value,) if value and value.group else None
                self.kinds[group] = (None,) * low if own is None else tuple(each.group for each in own)
                return True
        return False

    def _given(self, name: str) -> tuple[Axis, ...]:
        return axes_of(self._names.tensors[self._arguments.tensors[name]], self._names)

    def _kind(self, axis: Axis) -> str | None:
        return self._names.groups[axis.dims[0]]

    def _open(self, tensor: Tensor) -> set[str]:
        return {self._classes[axis.dims[0]] or "" for axis in tensor.axes if axis.group} - self.kinds.keys()

    def _before(self, name: str, axis: int, given: Sequence[Axis]) -> Kinds:
        counted = given[:axis] if axis >= 0 else given[axis:]
        if not -len(given) <= axis < len(given) or any(each.group for each in counted):
            message = f"`{name}={axis}` names no single axis of [{shape_text(given)}]"
            raise Refusal(message, "give that axis a dim of its own, as in `N... D`, and count from its side")
        return tuple(map(self._kind, given[:axis]))

    def _cut(self, tensor: Tensor) -> Cut:
        given: list[Axis | None] = list(self._given(tensor.name))
        group = next(iter(self._open(tensor)), None)
        low, high = (self._callee.dim[group].ranks or (0, 0)) if group else (0, 0)
        open_words = [axis for axis in tensor.axes if axis.group and self._classes[axis.dims[0]] == group]
        fixed = sum(len(self._kinds_of(axis)) for axis in tensor.axes if axis not in open_words)
        has_groups = any(axis and axis.group for axis in given)
        short = max(fixed + len(open_words) * (min(low, 1) if has_groups else low) - len(given), 0)
        optional = [axis.dims for axis in tensor.axes if axis.optional]
        if not tensor.broadcast and 0 < short <= len(optional):
            self.lacking.update(optional[-short:])
        lacks = [axis for axis in tensor.axes if axis.optional and axis.dims in self.lacking and short]
        if tensor.broadcast:
            given[:0] = [None] * max(short - len(lacks), 0)
        spare = len(given) + len(lacks) - fixed
        if spare < 0 or (spare % len(open_words) if open_words else spare):
            raise self._misfit(tensor)
        cut: Cut = []
        for axis in tensor.axes:
            width = spare // len(open_words) if axis in open_words else len(self._kinds_of(axis))
            run: list[Axis | None] = [None] if axis in lacks else [given.pop(0) for _ in range(width)]
            if group and axis in open_words and group not in self.kinds:
                self.kinds[group] = tuple(self._kind(own) if own else None for own in run)
                singles = self.kinds[group].count(None)
                if singles > high or (singles == len(run) and singles < low):
                    raise self._misfit(tensor)
            if not all(self.fits(own, kind) for own, kind in zip(run, self._kinds_of(axis)) if own):
                raise self._misfit(tensor)
            cut.append(run)
        return cut

    def fits(self, axis: Axis, kind: str | None) -> bool:
        return self._agreement.rank(axis.dims[0], kind) if kind else not axis.group

    def _kinds_of(self, axis: Axis) -> Kinds:
        return self.kinds[self._classes[axis.dims[0]] or ""] if axis.group else (None,)

    def _misfit(self, tensor: Tensor) -> Refusal:
        own, shape = self._arguments.tensors[tensor.name], shape_text(self._given(tensor.name))
        wanted = f"`{tensor.name}` of {self._callee.name}: [{tensor.shape}]"
        message = f"`{own}` has shape [{shape}], which does not fit {wanted}"
        return Refusal(
            message, "give it a dim for each single axis there, and as many axes as the call needs"
        )
