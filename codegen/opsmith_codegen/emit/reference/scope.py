"""The place in a reference's body at which code is being written."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .code import COORDINATE, Code, tuple_of


class Function:
    """The names and lines of the function being written."""

    def __init__(self, signature: Signature, own_names: Sequence[str], reserved: frozenset[str]) -> None:
        self.signature = signature
        self.names = ir.Names([*reserved, *own_names])
        self.spelling = {
            name: self.names.fresh(f"{name}_") if name in reserved else name for name in own_names
        }
        self.used: set[str] = set()
        self.lines: list[str] = []
        self.shared: set[ir.Expr] = set()  # nodes that are worth a variable

    def name(self, name: str) -> str:
        """The variable that holds a param, dim or tensor."""
        self.used.add(name)
        return self.spelling[name]

    def extent(self, dim: str) -> ir.Extent:
        return ir.Extent("int", self.signature.leader(dim) if self.signature.dim[dim].ranks else None, dim)

    def count(self, dim: str) -> str:
        return f"size({self.name(dim)})" if self.signature.dim[dim].ranks else self.name(dim)

    def share(self, *roots: ir.Expr) -> None:
        """Notes the nodes that these expressions use more than once."""
        seen: set[ir.Expr] = set()
        for node in (*roots, *(child for parent in ir.walk(*roots) for child in parent.children)):
            (self.shared if node in seen else seen).add(node)


@dataclass(frozen=True)
class Scope:
    function: Function
    indent: int
    loops: tuple[ir.Index, ...] = ()  # the indices that the spec runs over here
    blocks: Mapping[ir.Index, str] = field(default_factory=dict)  # the slice that an index is cut to
    guards: tuple[Code, ...] = ()  # where these hold, the spec really evaluates the code
    known: ChainMap[tuple[ir.Expr, tuple[Code, ...]], Code] = field(default_factory=ChainMap)

    def write(self, line: str) -> None:
        self.function.lines.append("    " * self.indent + line)

    def variable(self, code: Code, stem: str = "t") -> Code:
        if code.text.isidentifier():
            return code
        name = self.function.names.fresh(stem)
        self.write(f"{name} = {code.text}")
        return Code(name, code.axes)

    def guarded(self, test: Code) -> Scope:
        return replace(self, guards=(*self.guards, test))

    def recall(self, node: ir.Expr) -> Code | None:
        """The variable that holds a node, if its reads were checked wherever they are evaluated here."""
        keys = ((node, self.guards[:count]) for count in range(len(self.guards) + 1))
        return next((self.known[key] for key in keys if key in self.known), None)

    def remember(self, node: ir.Expr, code: Code) -> Code:
        stem = node.name if isinstance(node, ir.Inlined) else "t"
        variable = self.known[node, self.guards if node.can_fail else ()] = self.variable(code, stem)
        return variable

    def length(self, index: ir.Index) -> str:
        if block := self.blocks.get(index):
            return f"({block}.stop - {block}.start)"
        return self.function.count(index.dim)

    def volume(self, axes: Iterable[ir.Index]) -> str:
        return " * ".join(map(self.length, axes)) or "1"

    def shape(self, axes: Iterable[ir.Index], group: str | None = None) -> str:
        rank = f"len({self.function.name(group)})" if group else ""
        lengths = (rank if axis is COORDINATE else self.length(axis) for axis in axes)
        return tuple_of(length[1:-1] if length.startswith("(") else length for length in lengths)

    def spread(self, code: Code, axes: Sequence[ir.Index], group: str | None = None) -> Code:
        """The value with exactly these axes."""
        if len(code.axes) == len(axes):
            return code.ordered(axes)
        return Code(f"np.broadcast_to({code.aligned(axes).text}, {self.shape(axes, group)})", tuple(axes))

    def repeated(self, code: Code, axes: Iterable[ir.Index]) -> Code:
        """The value with at least these axes."""
        return self.spread(code, (*code.axes, *(axis for axis in axes if axis not in code.axes)))
