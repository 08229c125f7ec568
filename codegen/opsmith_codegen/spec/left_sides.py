"""Checks the left sides of statements, and joins a tensor whose literal positions each have their own."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Sequence

from opsmith_codegen import ir
from opsmith_codegen.ir.positions import flattened

from .declarations import Declarations
from .diagnostics import Mistake, suggest
from .namespace import Readable, Scope, is_literal
from .operators import chosen, convert, literal_position, widest, wrong_count
from .syntax import Compute
from .typecheck import Checker

Left = tuple[ir.Index | int, ...]


def index_nodes(left: ast.expr) -> list[ast.expr]:
    if not isinstance(left, ast.Subscript):
        return []
    return left.slice.elts if isinstance(left.slice, ast.Tuple) else [left.slice]


def _write_index(checker: Checker, dim: str) -> str:
    index, names = dim.lower(), checker.names
    if is_literal(dim):
        return "write a position, such as `0`, and give each position a statement"
    taken = index in names.tensors or index in names.later or index in names.params
    return f"write `{index}`" + ", and rename the tensor or param of that name" * taken


def left_side(
    checker: Checker, left: ast.expr, target: ast.Name, output: Readable | None, clock: ir.Index | None = None
) -> Left:
    """`clock` is the index of the loop that it stands in."""
    nodes, names = index_nodes(left), checker.names
    if output and len(nodes) != len(output.dims):
        raise wrong_count(checker.source, target, output.dims, len(nodes))
    dims = {dim.lower(): dim for dim in names.groups} | ({clock.name: clock.dim} if clock else {})
    found: list[ir.Index | int] = []
    for position, node in enumerate(nodes):
        if (literal := literal_position(node)) is not None:
            if output:
                _check_literal(checker, node, literal, target.id, output.dims[position])
            found.append(literal)
            continue
        if not isinstance(node, ast.Name):
            fix = "state a scatter as an equation: `sum(... if h == ...)`"
            raise checker.fail(node, "an index on the left side is the lower-case name of a dim", fix)
        if node.id not in dims:
            fix = _write_index(checker, output.dims[position]) if output else suggest(node.id, dims)
            raise checker.fail(node, f"index `{node.id}` is not the lower-case name of a dim", fix)
        dim = dims[node.id]
        index = ir.Index("int", names.groups[dim], node.id, dim, 0)
        if index in found:
            fix = f"declare a second dim of that size, such as `{dim}2: {dim}`"
            raise checker.fail(node, f"index `{node.id}` stands twice on the left side", fix)
        if output and not names.same_size(dim, output.dims[position]):
            message = f"index `{node.id}` stands where `{target.id}` has dim {output.dims[position]}"
            raise checker.fail(node, message, _write_index(checker, output.dims[position]))
        checker.claim(node, Scope(), "index")
        found.append(index)
    return tuple(found)


def _check_literal(checker: Checker, node: ast.expr, literal: int, tensor: str, dim: str) -> None:
    length = checker.names.length(dim)
    if length is None:
        message = f"position {literal} stands where `{tensor}` has dim {dim}, whose length is no literal"
        raise checker.fail(node, message, f"write `{dim.lower()}`, and test it on the right side")
    if literal >= length:
        message = f"position {literal} is outside an axis of length {length}"
        raise checker.fail(node, message, "count positions from 0")


class Pieces:
    def __init__(self, declared: Declarations, compute: Compute) -> None:
        self._declared, self._names, self._source = declared, declared.names, compute.source
        self.open: dict[str, tuple[ast.Name, Left]] = {}  # each unfinished tensor's first piece
        self._lengths: dict[tuple[str, int], int] = {}  # a temporary's, from its highest position
        for node in compute.assignments:
            match node:
                case ast.Assign([ast.Subscript(ast.Name(name)) as left]):
                    for slot, at in enumerate(map(literal_position, index_nodes(left))):
                        self._lengths[name, slot] = max(self._lengths.get((name, slot), 0), (at or 0) + 1)

    def add(
        self, checker: Checker, node: ast.Assign, target: ast.Name, left: Left, value: ir.Expr
    ) -> tuple[tuple[ir.Index, ...], ir.Expr] | None:
        """The indices and the value of the whole tensor, once this statement completes it."""
        name, names = target.id, self._names
        indices = tuple(index for index in left if isinstance(index, ir.Index))
        _, first = self.open.get(name, (target, left))
        if _pattern(first) != _pattern(left):
            message = f"the statements of `{name}` differ in more than their literal positions"
            raise checker.fail(target, message, "give them the same indices")
        if indices == left:
            return indices, value
        if value.group or value.type == "choice":
            raise checker.fail(node.value, "a position cannot hold a group or a choice", "make it a helper")
        key = tuple(None if isinstance(each, ir.Index) else each for each in left)
        pieces = names.pieces.setdefault(name, {})
        if key in pieces:
            raise checker.fail(target, f"this position of `{name}` is assigned twice", "assign each once")
        lengths = self._lengths_of(name, left)
        values = [value]
        if math.prod(lengths.values()) > 1:
            stem = "_".join([name, *(str(left[slot]) for slot in lengths)])
            pieces[key] = names.state(
                stem, indices, value, checker.source.text(node).partition("=")[2].strip()
            )
            self.open.setdefault(name, (target, left))
            names.later[name] = ("is read before all its positions are assigned", "read one that is")
            if len(pieces) < math.prod(lengths.values()):
                return None
            del self.open[name]
            in_order = sorted(pieces, key=lambda each: [at or 0 for at in each])
            values = [names.read(pieces[each], indices) for each in in_order]
        whole = names.left_side(self.dims(name, left))
        type = widest(*(each.type for each in values))
        value = chosen(flattened([whole[slot] for slot in lengths]), [convert(each, type) for each in values])
        return whole, ir.substitute(value, {a: b for a, b in zip(left, whole) if isinstance(a, ir.Index)})

    def dims(self, name: str, left: Left) -> tuple[str, ...]:
        output = self._declared.outputs.get(name)

        def of_literal(slot: int) -> str:
            return output.dims[slot] if output else self._names.literal_dim(self._lengths[name, slot])

        return tuple(
            each.dim if isinstance(each, ir.Index) else of_literal(slot) for slot, each in enumerate(left)
        )

    def check_complete(self) -> None:
        for name, (target, left) in self.open.items():
            raise self._missing(name, target, left)

    def _lengths_of(self, name: str, left: Left) -> dict[int, int]:
        output = self._declared.outputs.get(name)
        slots = (slot for slot, each in enumerate(left) if isinstance(each, int))
        return {
            s: (self._names.length(output.dims[s]) or 0) if output else self._lengths[name, s] for s in slots
        }

    def _missing(self, name: str, target: ast.Name, left: Left) -> Mistake:
        lengths, pieces = self._lengths_of(name, left), self._names.pieces[name]
        # Among one more position than there are statements, some is missing.
        ranges: list[Sequence[int | None]] = [
            range(min(lengths[slot], len(pieces) + 1)) if slot in lengths else [None]
            for slot in range(len(left))
        ]
        key = next(key for key in itertools.product(*ranges) if key not in pieces)
        shown = ", ".join(each.name if isinstance(each, ir.Index) else str(at) for each, at in zip(left, key))
        return self._source.mistake(
            target, f"`{name}[{shown}]` is never assigned", "give each position a statement"
        )


def _pattern(left: Left) -> list[ir.Index | None]:
    return [each if isinstance(each, ir.Index) else None for each in left]
