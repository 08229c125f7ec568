"""Inlines calls of other specs."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from opsmith.core.dtypes import ELEMENTS, accepted
from opsmith.core.signature import Axis, Tensor
from opsmith_codegen import ir
from opsmith_codegen.ir.folding import joined
from opsmith_codegen.ir.positions import ZERO

from .. import limits
from ..checked import Spec
from ..declarations import Declarations
from ..diagnostics import Refusal, suggest
from ..left_sides import Left, index_nodes, left_side
from ..library import NotFound
from ..namespace import Readable, is_literal
from ..operators import convert
from ..syntax import spec_call
from ..typecheck import ARITY, REDUCTIONS, Checker
from .agreeing import Agreement
from .arguments import sort_arguments
from .factors import coordinates
from .frame import Frame
from .tidying import with_factors, without_copies

__all__ = ["Calls", "Find"]

Find = Callable[[str], Spec]


class Calls:
    def __init__(self, declared: Declarations, find: Find) -> None:
        self.declared, self._names, self._find = declared, declared.names, find
        self._agreement = Agreement(declared.names, declared.signature.params)
        self._frames: dict[str, Frame] = {}  # equal calls share their statements

    def result(
        self, checker: Checker, node: ast.Assign, target: ast.Name, *, in_loop: bool
    ) -> tuple[Left, ir.Expr] | None:
        """The left side and the value of a statement, if it calls a spec."""
        call, name = spec_call(node.value) or (None, None)
        if not call or not name or name.id in self._names.helpers:
            return None
        built_in = name.id in ARITY or name.id in REDUCTIONS
        first = call.args[0] if call.args else call.keywords[0].value
        is_tensor = isinstance(first, ast.Name) and first.id in self._names.tensors
        if not (checker.takes_whole(call) or (is_tensor and not built_in)):
            return None
        key = ast.dump(call)
        try:
            callee = self._find(name.id)
            if in_loop:
                raise Refusal(
                    "a spec takes whole tensors, so it cannot be called in a loop", "write its step out"
                )
            output = self._output(checker, node.value, name, callee)
            if key not in self._frames:
                self._frames[key] = Frame(
                    callee, sort_arguments(checker, call, callee.signature), self._agreement
                )
            return self._assigned(checker, node, target, self._frames[key], output)
        except Refusal as refusal:
            if isinstance(refusal, NotFound) and (built_in or not checker.takes_whole(call)):
                return None  # It is a function, and gets the message of one.
            raise checker.fail(name, str(refusal), refusal.fix) from None

    @property
    def narrow(self) -> set[str]:
        """The inlined statements that their own specs list under `narrow`."""
        frames = self._frames.values()
        return {own for f in frames for name, own in f.temporaries.items() if name in f.signature.narrow}

    def tidied(self, statements: Sequence[ir.Statement]) -> Sequence[ir.Statement]:
        if not self._frames:
            return statements
        statements = with_factors(statements, self.declared, self._agreement.factors)
        self.declared.complete()
        inlined = {name for frame in self._frames.values() for name in frame.temporaries.values()}
        return without_copies(statements, inlined)

    def _output(self, checker: Checker, node: ast.expr, name: ast.Name, callee: Spec) -> Tensor:
        outputs = callee.signature.output_names
        if isinstance(node, ast.Attribute) and node.attr not in outputs:
            raise checker.fail(
                name, f"{callee.name} has no output `{node.attr}`", suggest(node.attr, outputs)
            )
        if not isinstance(node, ast.Attribute) and len(outputs) > 1:
            fix = f"put one of {', '.join(f'.{each}' for each in outputs)} after the call"
            raise checker.fail(name, f"{callee.name} has several outputs", fix)
        return callee.signature.tensors[node.attr if isinstance(node, ast.Attribute) else outputs[0]]

    def _assigned(
        self, checker: Checker, node: ast.Assign, target: ast.Name, frame: Frame, result: Tensor
    ) -> tuple[Left, ir.Expr]:
        names, output = self._names, self.declared.outputs.get(target.id)
        words = [word for word in result.axes if not (word.optional and word.dims in frame.ranks.lacking)]
        kinds = [frame.kinds(word.dims[0]) for word in words]
        nodes = index_nodes(node.targets[0])
        flat_kinds = [kind for own in kinds for kind in own]
        widths = self._widths(frame, output, words, len(nodes))
        if len(widths) != len(flat_kinds) or (not output and sum(widths) != len(nodes)):
            raise self._misfit(frame, result, target, len(flat_kinds))
        each_kind = (kind for kind, width in zip(flat_kinds, widths) for _ in range(width))
        for slot, (index, kind) in enumerate(zip(nodes, each_kind)):
            self._declare(index, kind, output.dims[slot] if output else None)
        left = left_side(checker, node.targets[0], target, output)
        own_dims = iter(self._dim_at(left, slot, output) for slot in range(len(left)))
        ours = [tuple(next(own_dims) for _ in range(width)) for width in widths]
        for part, kind in zip(ours, flat_kinds):
            if not frame.ranks.fits(Axis(part, any(names.groups[dim] for dim in part)), kind):
                raise self._misfit(frame, result, target, len(flat_kinds))
        runs = iter(ours)
        for word, own in zip(words, kinds):
            frame.bind(word, [next(runs) for _ in own], f"an axis of {target.id}")
        frame.settle()
        if result.sum_to and any(None in run for run in frame.ranks.cuts.get(result.sum_to, [])):
            message = (
                f"`{result.name}` of {frame.signature.name} is summed where `{result.sum_to}` broadcasts"
            )
            raise Refusal(message, "pass that input at its full shape, and sum the result")

        left = left_side(checker, node.targets[0], target, output)  # Its groups may have got their ranks.
        values = iter(each if isinstance(each, ir.Index) else ZERO for each in left)
        indices: list[ir.Expr] = []
        theirs = [
            sum((frame.parts(dim)[at] for dim in word.dims), ())
            for word, own in zip(words, kinds)
            for at in range(len(own))
        ]
        for part, dims in zip(ours, theirs):
            digits = [next(values) for _ in part]
            same = self._agreement.same(part, dims)
            indices += (
                digits if same else coordinates(joined(digits, [*map(names.extent, part)]), dims, names)
            )
        read = names.read(frame.temporary(result.name), indices)
        if sum(len(each.temporaries) for each in self._frames.values()) > limits.INLINED_STATEMENTS:
            message = f"this call passes the limit of {limits.INLINED_STATEMENTS} inlined statements"
            raise Refusal(message, "split the operator")
        return left, self._saturated(read, frame, result, is_stored=bool(output))

    def _widths(self, frame: Frame, output: Readable | None, words: Sequence[Axis], count: int) -> list[int]:
        """How many indices of the left side each axis of the result has: one, or one for each factor."""
        if output:
            return [len(axis.dims) for axis in output.axes or ()]
        ones = [1 for word in words for _ in frame.kinds(word.dims[0])]
        return ones if len(ones) == count else [n for word in words for n in frame.widths(word)]

    def _declare(self, index: ast.expr, kind: str | None, stands_for: str | None) -> None:
        """An index whose dim stands in no shape declares it. In an output it stands for a literal length."""
        names = self._names
        if isinstance(index, ast.Name) and index.id not in {dim.lower() for dim in names.dims}:
            words = (
                node.id
                for line in self.declared.model.compute.body
                for node in ast.walk(line)
                if isinstance(node, ast.Name)
            )
            dim = next((w for w in words if w.lower() == index.id and w[0].isupper()), index.id.capitalize())
            if dim.lower() == index.id and dim[0].isupper() and (not stands_for or is_literal(stands_for)):
                names.add_dim(dim, kind)
                if stands_for:
                    names.set_size(dim, names.extent(stands_for))

    def _dim_at(self, left: Left, slot: int, output: Readable | None) -> str:
        index = left[slot]
        if isinstance(index, ir.Index):
            return index.dim
        if index or (output and self._names.length(output.dims[slot]) != 1):
            raise Refusal(
                "a call assigns all positions of its result at once", "assign it to a temporary first"
            )
        return self._names.literal_dim(1)

    def _misfit(self, frame: Frame, result: Tensor, target: ast.Name, axes: int) -> Refusal:
        message = f"the indices of `{target.id}` do not fit {frame.signature.name}'s [{result.shape}]"
        return Refusal(message, f"write one for each of its axes or groups, of which this call has {axes}")

    def _saturated(self, value: ir.Expr, frame: Frame, result: Tensor, *, is_stored: bool) -> ir.Expr:
        """What the callee's own store would leave of a value."""
        source = self.declared.signature.tensors.get(frame.arguments.tensors.get(result.like or "", ""))
        options = accepted(source) if source and result.widths else accepted(result)[:1]
        ends = {ELEMENTS[dtype].ends for dtype in options}
        if len(ends) > 1 and not is_stored:
            message = (
                f"`{result.name}` of {frame.signature.name} saturates as the dtype of `{result.like}` says"
            )
            raise Refusal(message, "give the tensor that is passed for it a single dtype")
        if len(ends) > 1 or not (limits := ends.pop()):
            return value
        return ir.apply("clamp", value, *(convert(ir.const(end), value.type) for end in limits))
