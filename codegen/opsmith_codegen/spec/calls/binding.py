"""One call of a spec: what its dims and params are in the caller, and what it demands of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opsmith.core.signature import Axis, Param, Tensor
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import applied
from opsmith_codegen.ir.positions import ONE

from ..checked import Spec
from ..diagnostics import Refusal
from ..namespace import Scope
from ..operators import convert
from ..syntax import parse_expression
from ..typecheck import Checker
from .agreeing import Agreement
from .arguments import Arguments
from .ranks import Kinds, Ranks
from .rebinding import Part, Rebinding, Values


class _Unknown(Exception):
    """A dim that nothing has bound yet."""


class Binding(Rebinding):
    def __init__(self, callee: Spec, arguments: Arguments, agreement: Agreement) -> None:
        super().__init__(agreement.names)
        self.callee, self.signature, self.arguments = callee, callee.signature, arguments
        self.agreement, self.classes = agreement, callee.declared.names.groups
        self.ranks = Ranks(self.signature, self.classes, arguments, agreement)
        self._bound: dict[tuple[str, int], Part] = {}
        self._solving: set[str] = set()
        self._settled = False
        for dim in self.signature.dims:
            if dim.rank in self.signature.param_names and self.classes[dim.name] == dim.name:
                given = self._given(self.signature.params[self.signature.param_names.index(dim.rank)])
                self.ranks.from_param(dim.name, given[0])
        self.ranks.solve()
        self._bind_inputs()

    def kinds(self, group: str | None) -> Kinds:
        own = self.classes[group] if group else None
        if own and own not in self.ranks.kinds:
            message = f"these arguments do not decide how many axes {group} of {self.signature.name} has"
            raise Refusal(message, "pass one integer for each axis")
        return self.ranks.kinds[own] if own else (None,)

    def parts(self, dim: str) -> list[Part]:
        return [self.part(dim, at) for at in range(len(self.kinds(dim)))]

    def param(self, node: ir.Param) -> Values:
        param = self.signature.params[self.signature.param_names.index(node.name)]
        values, kinds = self._given(param), self.kinds(node.group)
        if param.type == "axis" and isinstance(values[0], ir.Const) and values[0].value < 0:
            axes = [axis for run in self.ranks.cuts[param.of or ""] for axis in run if axis]
            if any(axis.group for axis in axes):
                raise Refusal(
                    f"{self._what(param.name)} must count from the front here", "pass one from 0 on"
                )
            return (ir.const(values[0].value + len(axes)),)
        if (
            len(values) == 1
            and not values[0].group
            and not isinstance(self.arguments.params.get(node.name), tuple)
        ):
            return values * len(kinds)
        if len(values) != len(kinds) or any(
            v.group and not (kind and self.agreement.rank(v.group, kind)) for v, kind in zip(values, kinds)
        ):
            raise Refusal(
                f"{self._what(param.name)} does not have one value for each axis", "pass one for all"
            )
        return values

    def bind(self, word: Axis, run: Sequence[Part | None], what: str) -> None:
        """Says which parts a word of one of the callee's shapes has. None says nothing."""
        message = f"{self.signature.name}: {what} must have the length of {' '.join(word.dims)}"
        for at, ours in enumerate(run):
            if ours is None:
                continue
            known = [self._known(dim, at, derive=len(word.dims) > 1) for dim in word.dims]
            if known.count(None) > 1:
                raise _Unknown
            if None not in known:
                self.agreement.parts(sum(filter(None, known), ()), ours, message)
                continue
            slot = known.index(None)
            before, after = (sum(filter(None, side), ()) for side in (known[:slot], known[slot + 1 :]))
            message = f"{self.signature.name}: {what} must split into ({' '.join(word.dims)})"
            self._bound[word.dims[slot], at] = self.agreement.remaining(
                ours, before, after, self._stem(word.dims[slot]), message
            )

    def widths(self, word: Axis) -> list[int]:
        """For each axis of a word, how many factors of the caller it has so far."""
        return [
            sum(len(self._bound.get((dim, at), "?")) for dim in word.dims) or 1
            for at in range(len(self.kinds(word.dims[0])))
        ]

    def settle(self) -> None:
        """Passes on what the callee demands of its dims and params. Its result must be bound first."""
        name = self.signature.name
        for dim in self.signature.dims:
            bound = [(at, part) for (own, at), part in self._bound.items() if own == dim.name]
            if dim.min or (dim.size and not bound and not self._is_harmless(dim.size)):
                bound = list(enumerate(self.parts(dim.name)))
            for at, part in bound:
                self.agreement.at_least(part, dim.min, f"{name}: {dim.name} must be at least {dim.min}")
                if dim.size:
                    size = self.spread(self._typed(dim.size), self.classes[dim.name])[at]
                    self.agreement.size(part, size, f"{name}: {dim.name} must be {dim.size}")
        if self._settled:
            return
        self._settled = True
        for param in self.signature.params:
            self._check_limits(param)
        for rule in self.signature.require:
            self.agreement.require(
                self.single(self._typed(rule.that)), f"{name}: {rule.message or f'expected {rule.that}'}"
            )

    def stretches(self, tensor: Tensor | None, word: Axis, ours: Part) -> bool:
        return bool(
            tensor and word.dims[0] in tensor.broadcast and all(self.names.length(d) == 1 for d in ours)
        )

    def _bind_inputs(self) -> None:
        waiting = []
        for name, cut in self.ranks.cuts.items():
            tensor, own = self.signature.tensors[name], self.arguments.tensors[name]
            for word, axes in zip(tensor.axes, cut):
                run = [
                    None if axis is None or self.stretches(tensor, word, axis.dims) else axis.dims
                    for axis in axes
                ]
                if (
                    None in axes
                    and word.dims[0] not in tensor.broadcast
                    and word.dims not in self.ranks.lacking
                ):
                    raise Refusal(
                        f"`{own}` lacks an axis for {word.dims[0]} of {self.signature.name}", "give it one"
                    )
                waiting.append((word, run, f"an axis of {own}"))
        self._bound |= {(dim, 0): () for dims in self.ranks.lacking for dim in dims}
        waiting.sort(key=lambda entry: len(entry[0].dims))
        stretched = [
            (dim, at)
            for word, run, _ in waiting
            for at, own in enumerate(run)
            if own is None
            for dim in word.dims
        ]
        while (left := [entry for entry in waiting if not self._try(*entry)]) != waiting:
            waiting = left
        for dim, at in stretched:  # An axis that every input stretches has length 1.
            if not self.signature.dim[dim].size:
                self._bound.setdefault((dim, at), ())
        if waiting:
            factors = " ".join(waiting[0][0].dims)
            message = f"these arguments do not decide the factors ({factors}) of {self.signature.name}"
            raise Refusal(message, "pass the inputs and params that do")

    def _try(self, word: Axis, run: Sequence[Part | None], what: str) -> bool:
        try:
            self.bind(word, run, what)
        except _Unknown:
            return False
        return True

    def _known(self, dim: str, at: int, *, derive: bool) -> Part | None:
        try:
            return self.part(dim, at) if derive else self._bound.get((dim, at))
        except _Unknown:
            return None

    def part(self, dim: str, at: int) -> Part:
        if (dim, at) not in self._bound:
            text = self.signature.dim[dim].size
            if not text or dim in self._solving:
                raise _Unknown
            self._solving.add(dim)
            try:
                size, kind = self.spread(self._typed(text), self.classes[dim])[at], self.kinds(dim)[at]
            finally:
                self._solving.remove(dim)
            if isinstance(size, ir.Const) and size.value < 0:
                raise Refusal(
                    f"{self.signature.name}: {dim} = {text} is negative", "change the call's arguments"
                )
            self._bound[dim, at] = (
                () if size is ONE and not kind else (self.names.dim_of(size, self._stem(dim), kind),)
            )
        return self._bound[dim, at]

    def _is_harmless(self, size: str) -> bool:
        """Whether a size can be neither negative nor a division by zero."""
        return isinstance(self._typed(size), ir.Const | ir.Extent)

    def _check_limits(self, param: Param) -> None:
        for op, limit, word in ((">=", param.min, "least"), ("<=", param.max, "most")):
            if limit is None or param.name not in self.arguments.params:
                continue
            for value in self.param(self.callee.declared.names.params[param.name]):
                own = next(
                    (
                        p
                        for p in self.agreement.params
                        if isinstance(value, ir.Param) and p.name == value.name
                    ),
                    None,
                )
                known = (own.min if op == ">=" else own.max) if own else None
                if known is None or (known < limit if op == ">=" else known > limit):
                    bound = ir.const(float(limit) if value.type == "float" else limit)
                    test = applied(op, convert(value, bound.type), bound)
                    self.agreement.require(test, f"{self._what(param.name)} must be at {word} {limit}")

    def _given(self, param: Param) -> Values:
        value = self.arguments.params.get(param.name)
        if value is None:
            default = self._typed(param.default or "")
            return self.values(default if param.type == "choice" else convert(default, self._type_of(param)))
        return value if isinstance(value, tuple) else (value,)

    def _type_of(self, param: Param) -> ir.Type:
        return self.callee.declared.names.params[param.name].type

    def _typed(self, text: str) -> ir.Expr:
        """An expression of the callee's params and dims."""
        source, node = parse_expression(text, ())
        return Checker(replace(self.callee.declared.names, helpers={}), source).expression(node, Scope())

    def _stem(self, dim: str) -> str:
        return f"{self.signature.name.capitalize()}_{dim}"

    def _what(self, param: str) -> str:
        return f"`{param}` of {self.signature.name}"
