"""Checks a recurrence: the head of its `for`, and the steps at which its statements read each other."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import in_order, lag

from . import limits
from .diagnostics import Mistake
from .left_sides import Pieces, left_side
from .namespace import Readable, Scope
from .syntax import target_of
from .typecheck import Checker


class Loop:
    def __init__(self, checker: Checker, node: ast.For) -> None:
        self._checker, self._names, self.body = checker, checker.names, node.body
        self.reverse, over = False, node.iter
        match over:
            case ast.Call(ast.Name("reversed"), [inner], []):
                self.reverse, over = True, inner
        if not isinstance(node.target, ast.Name) or node.orelse:
            raise checker.fail(node.target, "a loop takes one name, and has no `else`", "write `for t in T:`")
        checker.claim(node.target, Scope(), "index")
        extent = checker.loop_extent(over, Scope())
        if extent.group:
            raise checker.fail(
                over, f"{extent.dim} is a group, but a loop runs over one axis", "give the steps a dim"
            )
        self.index = ir.Index("int", None, node.target.id, extent.dim, 0)
        for each in node.body:
            if isinstance(each, ast.For):
                raise checker.fail(each.target, "loops do not nest", "put the inner index on the left side")
            if not isinstance(each, ast.Assign) or not target_of(each):
                raise checker.fail(
                    each,
                    "a loop holds only assignments",
                    "define helpers above it, and test on the right side",
                )
        if limits.exceeds(len(node.body), limits.LOOP_STATEMENTS):
            message = f"a loop has more than {limits.LOOP_STATEMENTS} statements"
            raise checker.fail(node.target, message, "join some, with helpers")
        self._floats: set[str] = set()  # the temporaries that are known to hold them
        self._assumed: dict[str, Readable] = {}
        self._members: dict[str, ir.Statement] = {}  # a stand-in for each, until its statement is checked
        self._checked: dict[str, tuple[ir.Statement, ast.stmt]] = {}

    def declare(self, outputs: Mapping[str, Readable], pieces: Pieces) -> None:
        """Lets each statement read those below it."""
        self._assumed, self._members, self._checked = {}, {}, {}
        for node in self.body:
            target = target_of(node)
            assert target and isinstance(node, ast.Assign)
            left = left_side(self._checker, node.targets[0], target, outputs.get(target.id), self.index)
            if self.index not in left:
                message = f"`{target.id}` stands in a loop, but has no index `{self.index.name}`"
                raise self._checker.fail(target, message, "give it one, or move it out of the loop")
            if target.id in self._names.later and target.id not in self._assumed:
                own = Readable("float" if target.id in self._floats else "int", pieces.dims(target.id, left))
                self._assumed[target.id] = outputs.get(target.id) or own
                step = ir.Step(left.index(self.index), self.reverse)
                self._members[target.id] = ir.Statement(target.id, (), ir.const(0), "", step=step)
        self._names.tensors |= self._assumed

    def add(self, node: ast.stmt, statements: Sequence[ir.Statement]) -> None:
        for statement in statements:
            own = [index for index in statement.indices if index.dim == self.index.dim]
            if own:
                slot = statement.indices.index(self.index if self.index in own else own[0])
                statement = self._members[statement.name] = replace(
                    statement, step=ir.Step(slot, self.reverse)
                )
            for read in ir.find(ir.Read, statement.value):
                if read.tensor in self._members:
                    self._check_read(node, statement, read)
            self._checked[statement.name] = statement, node

    def widen(self) -> bool:
        """Whether some temporary is a float that was taken for an int."""
        floats = {name for name in self._assumed if self._names.tensors[name].type == "float"}
        wrong = {name for name in floats if self._assumed[name].type != "float"}
        self._floats |= floats
        reads = (
            read for statement, _ in self._checked.values() for read in ir.find(ir.Read, statement.value)
        )
        return any(read.tensor in wrong and read.type != "float" for read in reads)

    def finish(self) -> list[ir.Statement]:
        for statement, node in self._checked.values():
            if unstated := next(
                (n for n in statement.reads if n in self._assumed and n not in self._checked), None
            ):
                message = (
                    f"`{unstated}` is read at an earlier step, but holds no single number for each element"
                )
                raise self._fail(
                    node, unstated, message, "assign all its positions in the loop, and no group"
                )
        statements = [statement for statement, _ in self._checked.values()]
        for statement in in_order(statements):
            if statement.step and isinstance(statement.value, ir.Reduce) and statement.value.rank:
                message = "a sort cannot depend on an earlier step of its loop"
                raise self._fail(self._checked[statement.name][1], "sort", message, "use `max` or `argmax`")
        return statements

    def _check_read(self, node: ast.stmt, reader: ir.Statement, read: ir.Read) -> None:
        steps, t = lag(read, reader, self._members[read.tensor]), self.index.name
        earlier = f"`{t} {'+' if self.reverse else '-'} 1`"
        if steps is None or steps < 0:
            what = "a later step" if steps else f"a step that is no literal distance from `{t}`"
            raise self._fail(
                node,
                read.tensor,
                f"`{read.tensor}` is read at {what}",
                f"read it at {earlier}, or after the loop",
            )
        if steps == 0 and read.tensor not in self._checked:
            message = f"`{read.tensor}` is read at this step before it is assigned"
            raise self._fail(node, read.tensor, message, f"read it at {earlier}, or assign it higher up")

    def _fail(self, node: ast.stmt, word: str, message: str, fix: str) -> Mistake:
        assert isinstance(node, ast.Assign)
        uses = (
            each for each in ast.walk(node.value) if isinstance(each, ast.Name) and each.id.endswith(word)
        )
        return self._checker.fail(next(uses, node.value), message, fix)
