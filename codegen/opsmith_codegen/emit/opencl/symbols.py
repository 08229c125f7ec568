"""Names what a stage's kernels take from the runtime: buffers, accesses and scalars.

A spec's name never stands alone in OpenCL C: see `opsmith.core.stems`.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from opsmith.core.expressions import evaluate
from opsmith.core.model import Access, Buffer, Scalar
from opsmith.core.signature import Kind, Signature
from opsmith.core.stems import stem, symbol
from opsmith_codegen import ir
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower import Stage
from opsmith_codegen.lower.magnitudes import magnitude

from . import syntax

_CONVERSIONS: dict[Kind, type] = {"float": float, "int": int, "bool": bool}


class Symbols:
    def __init__(
        self, stage: Stage, signature: Signature, shared: Collection[str], optional: Mapping[str, Kind]
    ) -> None:
        """`shared` holds the values that a later stage reads, and `optional` those that a call may skip."""
        self.optional = optional
        self.signature = signature
        self.stage = stage
        self.names = ir.Names()
        self.buffers: dict[Buffer, None] = {}
        self.indexed: dict[Buffer, None] = {}
        self.groups: dict[str, None] = {}
        self.scalars: dict[ir.Expr, Scalar] = {}
        self.accesses: dict[Access, None] = {}
        self.magnitudes: dict[str, None] = {}
        self._scalar_names = ir.Names()
        self._known: dict[tuple[Buffer, tuple[ir.Expr, ...]], Access] = {}
        self._inputs = {tensor.name: tensor for tensor in signature.inputs}

        indices = stage.indices + (stage.stream.widths if stage.stream else ())
        self.indices: dict[ir.Expr, str] = {index: self.names.fresh(stem(index.name)) for index in indices}
        self.values = {
            s.name: self._declare(Buffer("scratch", s.name), s.indices).name for s in stage.statements
        }
        reads = ir.find(ir.Read, *(statement.value for statement in stage.statements))
        self.declare(reads)

        self.stores: dict[str, list[Access]] = {}
        self.targets: dict[str, list[Buffer]] = {}
        read_here = {read.tensor for read in reads}
        for statement in stage.statements:
            targets = [Buffer("output", statement.output)] if statement.output else []
            if statement.name in shared or statement.name in read_here:
                targets.append(Buffer("scratch", statement.name))
            self.targets[statement.name] = targets
            direct = [] if stage.recurs else targets  # A loop works out its own offsets.
            self.stores[statement.name] = [self.use(self._declare(b, statement.indices)) for b in direct]

    def declare(self, reads: Iterable[ir.Read]) -> None:
        for read in reads:
            if self.is_direct(read):
                self._declare(self.source(read.tensor), read.indices)
            self.buffers[self.source(read.tensor)] = None

    def _declare(self, buffer: Buffer, indices: tuple[ir.Expr, ...]) -> Access:
        if (buffer, indices) not in self._known:
            name = self.names.fresh(stem(buffer.tensor + "_result" * (buffer.role == "output")))
            names = tuple(self.indices[index] for index in indices if index in self.indices)
            self._known[buffer, indices] = Access(name, buffer, names)
        return self._known[buffer, indices]

    def use(self, access: Access) -> Access:
        self.accesses[access] = None
        if access.buffer:
            self.buffers[access.buffer] = None
        return access

    def source(self, tensor: str) -> Buffer:
        return Buffer("input" if tensor in self._inputs else "scratch", tensor)

    @property
    def shares_loads(self) -> bool:
        """A recurrence reads what it writes, and a stream's schedule places its loads."""
        return not (self.stage.recurs or self.stage.stream)

    def is_direct(self, read: ir.Read) -> bool:
        """Whether the planner can work out the read's offsets."""
        return read.plain and all(index in self.indices for index in read.indices)

    def read(self, read: ir.Read) -> Access:
        return self.use(self._known[self.source(read.tensor), read.indices])

    def position(self, index: ir.Index) -> Access:
        return self.use(Access(self.indices[index], None, (self.indices[index],)))

    def declare_copies(self) -> list[Access]:
        """The inputs that a plan may copy into another order first: those of several axes that are reused."""
        stage, found = self.stage, []
        for access in self.accesses:
            indices = [index for index in stage.indices if self.indices[index] in access.indices]
            several = len(indices) > 1 or any(index.group for index in indices)
            reused = len(indices) < len(stage.indices) and not set(indices).isdisjoint(stage.cols)
            if access.buffer and access.buffer.role == "input" and several and reused:
                self.buffers[Buffer("copy", access.name)] = None
                found.append(access)
        return found

    def default(self, tensor: str) -> ir.Const | None:
        """What an input reads as when it is left out, or a value when it is skipped."""
        if tensor in self.optional:
            return ir.const(_CONVERSIONS[self.optional[tensor]](0))
        declared = self._inputs.get(tensor)
        if declared is None or declared.default is None:
            return None
        return ir.const(_CONVERSIONS[declared.kind](evaluate(declared.default, {})))

    def fault_code(self, buffer: Buffer) -> int:
        """What a kernel reports for a read outside this buffer: its position among the arguments, from 1."""
        self.buffers[Buffer("fault")] = None
        return list(self.buffers).index(buffer) + 1

    def rank(self, group: str) -> str:
        self.groups[group] = None
        return f"{symbol(group)}_RANK"

    def scalar(self, node: ir.Expr) -> str:
        """The macro of an expression of params and dims. That of a group takes the axis."""
        node = ir.rewrite(node, ir.bare)
        if node not in self.scalars:
            kind: Kind = "bool" if node.type == "choice" else node.type
            name = self._scalar_names.fresh(stem(_label(node)))
            self.scalars[node] = Scalar(name, kind, unparse(node), bool(node.group))
        return f"{self.scalars[node].name}_ARG"

    def loop(self, turns: ir.Expr) -> str:
        """The macro that says how to unroll loops with so many turns in all."""
        name = self.scalar(turns).removesuffix("_ARG")
        turns = ir.rewrite(turns, ir.bare)
        self.scalars[turns] = replace(self.scalars[turns], counts=True)
        return f"{name}_LOOP"

    def are_short(self, *nodes: ir.Expr) -> bool:
        """Whether these integers fit in `short_t`, which the planner then sees to."""
        bounds = [bound for node in nodes if (bound := magnitude(node, self.signature))]
        if len(bounds) < len(nodes):
            return False
        varying = (
            bound
            for bound, node in zip(bounds, nodes)
            if not isinstance(node, ir.Const | ir.Extent | ir.Index)
        )
        self.magnitudes |= dict.fromkeys(map(unparse, varying))
        return True

    def constant(self, node: ir.Const) -> syntax.Text:
        """NaN and the infinities are arguments: PoCL miscompiles some functions of a constant NaN."""
        return syntax.literal(node.value) if math.isfinite(node.value) else syntax.Text(self.scalar(node))

    def extent(self, dim: str) -> ir.Extent:
        return ir.Extent("int", self.signature.leader(dim) if self.signature.dim[dim].ranks else None, dim)

    def size(self, dim: str) -> ir.Expr:
        extent = self.extent(dim)
        return ir.Apply("int", None, "size", (extent,)) if extent.group else extent


def _label(node: ir.Expr) -> str:
    match node:
        case ir.Param(name=name) | ir.Extent(dim=name):
            return name
        case ir.Const(value=value) if str(value).lstrip("-").isidentifier():
            return str(value).replace("-", "minus_")
        case ir.Apply(op="size", args=(ir.Extent(dim=dim),)):
            return f"{dim}_size"
        case ir.Apply(op="==", args=(ir.Param(name=name), ir.Const(value=str(option)))) if (
            option.isidentifier()
        ):
            return f"{name}_is_{option}"
        case ir.Apply(
            op="float" | "neg" as op, args=(ir.Param() | ir.Extent() | ir.Apply(op="size") as inner,)
        ):
            return f"{op}_{_label(inner)}"
    return {"float": "number", "int": "integer"}.get(node.type, "condition")
