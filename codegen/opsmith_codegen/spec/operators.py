"""Types the names, reads and operators of parsed expressions, and makes conversions explicit."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from opsmith.core.expressions import CONSTANTS
from opsmith_codegen import ir
from opsmith_codegen.ir.text import BINARY, BITWISE, COMPARE

from . import limits
from .diagnostics import Mistake, suggest
from .namespace import Namespace, Scope, is_literal
from .syntax import Source

_BINARY = {node: op for op, node in BINARY.items()}
_COMPARE = {node: op for op, node in COMPARE.items()}
_ORDER: tuple[ir.Type, ...] = ("bool", "int", "float")


def convert(value: ir.Expr, type: ir.Type) -> ir.Expr:
    """The value as a bool, an int or a float."""
    if value.type == type:
        return value
    if isinstance(value, ir.Const) and not (type == "int" and value.type == "float"):
        return ir.const({"bool": bool, "int": int, "float": float}[type](value.value))
    if type == "bool":
        return ir.Apply("bool", None, "!=", (value, convert(ir.const(0), value.type)))
    return ir.apply(type, value, type=type)


def widest(*types: ir.Type) -> ir.Type:
    return max(types, key=_ORDER.index)


def chosen(index: ir.Expr, values: Sequence[ir.Expr], start: int = 0) -> ir.Expr:
    """The value at this position, as a balanced tree of conditionals."""
    half = len(values) // 2
    if not half:
        return values[0]
    test = ir.Apply("bool", None, "<", (index, ir.const(start + half)))
    return ir.apply(
        "if", test, chosen(index, values[:half], start), chosen(index, values[half:], start + half)
    )


class Operators(ABC):
    def __init__(self, names: Namespace, source: Source) -> None:
        self.names = names
        self.source = source
        self.visits = 0
        self.depth = 0

    def fail(self, node: ast.AST, message: str, fix: str = "") -> Mistake:
        return self.source.mistake(node, message, fix)

    @abstractmethod
    def call(self, node: ast.Call, function: ast.Name, scope: Scope) -> ir.Expr: ...

    @abstractmethod
    def ranked(self, call: ast.Call, function: ast.Name, rank: ast.expr, scope: Scope) -> ir.Expr: ...

    def expression(self, node: ast.expr, scope: Scope) -> ir.Expr:
        self.visits += 1
        self.depth += 1
        value = None if _is_too_large(self.visits, self.depth) else self._expression(node, scope)
        self.depth -= 1
        if value is None or _is_too_large(value.weight, value.depth):
            raise self._too_large(node)
        if self.names.constants.overflows(value):
            raise self.fail(node, "this integer does not fit in 64 bits", "write it with floats, as in `2.0`")
        return value

    def _too_large(self, node: ast.expr) -> Mistake:
        limit = f"{limits.EXPRESSION_NODES} operations or {limits.EXPRESSION_DEPTH} levels"
        message = f"with its helpers inlined, this passes the limit of {limit}"
        return self.fail(node, message, "split it into statements")

    def _expression(self, node: ast.expr, scope: Scope) -> ir.Expr:
        match node:
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return ir.const(-value)
            case ast.Constant(int() | float() | str() as value):
                return ir.const(value)
            case ast.Name():
                return self.name(node, scope)
            case ast.Subscript(ast.Name() as tensor, index):
                return self._read(tensor, index.elts if isinstance(index, ast.Tuple) else [index], scope)
            case ast.Subscript(ast.Call(ast.Name("sort" | "argsort") as function) as call, rank):
                return self.ranked(call, function, rank, scope)
            case ast.Subscript(ast.List() | ast.Tuple() as table, index):
                return self._table(table, index, scope)
            case ast.UnaryOp(ast.Invert(), operand):
                return self._inverted(node, operand, scope)
            case ast.BinOp(left, op, right) if _BINARY.get(type(op)) in BITWISE:
                fix = "write `**` for a power" if isinstance(op, ast.BitXor) else "wrap it in `int(...)`"
                return ir.apply(_BINARY[type(op)], *self.integers(node, [left, right], scope, fix))
            case ast.UnaryOp(ast.Not(), operand):
                return ir.apply("not", self.condition(operand, scope))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                (number,) = self.numbers(node, [operand], scope)
                if isinstance(sign, ast.UAdd):
                    return number
                return ir.const(-number.value) if isinstance(number, ir.Const) else ir.apply("neg", number)
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return self._arithmetic(_BINARY[type(op)], *self.numbers(node, [left, right], scope))
            case ast.BoolOp(values=parts) | ast.Compare(comparators=parts) if _is_too_large(0, len(parts)):
                raise self._too_large(node)  # Each part will be a level.
            case ast.BoolOp(op, operands):
                word = "and" if isinstance(op, ast.And) else "or"
                return reduce(lambda a, b: ir.apply(word, a, b), (self.condition(x, scope) for x in operands))
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARE for op in ops):
                sides = [self.expression(side, scope) for side in (left, *rest)]
                tests = (
                    self.compare(node, _COMPARE[type(op)], *sides[i : i + 2]) for i, op in enumerate(ops)
                )
                return reduce(lambda a, b: ir.apply("and", a, b), tests)
            case ast.IfExp():
                return self._conditional(node, scope)
            case ast.Call(ast.Name() as function):
                return self.call(node, function, scope)
            case ast.GeneratorExp():
                raise self.fail(
                    node, "a `for` belongs directly inside a reduction", "write `sum(... for i in I)`"
                )
        fixes = {
            ast.Slice: "write an index for each dim, and reduce with `for`",
            ast.Attribute: "functions have bare names, such as `exp(x[i])`",
            ast.BinOp: "the operators are + - * / // % ** & | ^ ~ << >>, `and` and `or`",
            ast.List: "read a table with an index, as in `[1, 2, 4][i]`",
            ast.Call: "call a function by its bare name, with positional arguments",
            ast.ListComp: "drop the square brackets",
            ast.Compare: "compare with == != < <= > or >=",
        }
        shown = self.source.word(node)
        raise self.fail(
            node, f"`{shown}` is not part of the spec language", fixes.get(type(node), "remove it")
        )

    def number(self, node: ast.expr, scope: Scope) -> ir.Expr:
        value = self.expression(node, scope)
        if value.type == "choice":
            raise self.fail(
                node, f"`{self.source.word(node)}` is a choice, not a number", "compare it with `==`"
            )
        return value

    def condition(self, node: ast.expr, scope: Scope) -> ir.Expr:
        return convert(self.number(node, scope), "bool")

    def numbers(self, node: ast.AST, operands: list[ast.expr], scope: Scope) -> list[ir.Expr]:
        return self.unify(node, [self.number(operand, scope) for operand in operands], "int")

    def unify(self, node: ast.AST, values: list[ir.Expr], least: ir.Type) -> list[ir.Expr]:
        self._same_rank(node, *(value.group for value in values))
        type = widest(least, *(value.type for value in values))
        return [convert(value, type) for value in values]

    def integers(
        self, node: ast.AST, operands: list[ast.expr], scope: Scope, fix: str = "wrap it in `int(...)`"
    ) -> list[ir.Expr]:
        values = [self.number(operand, scope) for operand in operands]
        for operand, value in zip(operands, values):
            if value.type == "float":
                message = f"`{self.source.word(operand)}` is a float, where an integer must stand"
                raise self.fail(operand, message, fix)
        return self.unify(node, values, "int")

    def _inverted(self, node: ast.expr, operand: ast.expr, scope: Scope) -> ir.Expr:
        (value,) = self.integers(node, [operand], scope)
        of_bool = isinstance(value, ir.Apply) and value.op == "int" and value.args[0].type == "bool"
        if of_bool and not (isinstance(operand, ast.Call) and ast.unparse(operand.func) == "int"):
            raise self.fail(node, "`~` of a bool gives -1 or -2, which both count as true", "write `not`")
        return ir.const(~value.value) if isinstance(value, ir.Const) else ir.apply("^", value, ir.const(-1))

    def _table(self, table: ast.List | ast.Tuple, index: ast.expr, scope: Scope) -> ir.Expr:
        """It is a temporary, so a read of it is checked as any other is."""
        if not table.elts:
            raise self.fail(table, "this table is empty", "list its values, as in `[1, 2, 4][i]`")
        entries = []
        for node in table.elts:
            nested = isinstance(node, ast.List | ast.Tuple)
            if nested or not (entry := self.number(node, scope)).uniform or entry.group:
                fix = "list the rows one after another" if nested else "choose among other values with `if`"
                raise self.fail(node, "a table holds single numbers, of constants and params alone", fix)
            entries.append(entry)
        entries = self.unify(table, entries, "bool")
        dim = self.names.literal_dim(len(entries))
        position = self.index(index, dim, scope)
        if isinstance(position, ir.Const) and 0 <= position.value < len(entries):
            return entries[int(position.value)]
        (own,) = self.names.left_side([dim])
        name = self.names.state("table", (own,), chosen(own, entries), f"a table of {len(entries)} values")
        return self.names.read(name, [position])

    def _same_rank(self, node: ast.AST, *groups: str | None) -> None:
        distinct = sorted({group for group in groups if group})
        if len(distinct) > 1:
            a, b = distinct[:2]
            fix = f"declare `{b}: {{rank: {a}}}` under `dims`"
            raise self.fail(node, f"groups {a} and {b} may have different ranks", fix)

    def name(self, node: ast.Name, scope: Scope) -> ir.Expr:
        name, names = node.id, self.names
        if name in scope.local:
            return scope.local[name]
        if name in names.several:
            raise self.fail(node, f"`{name}` may name several axes, so it is no number", "use the dims at it")
        if name in names.params:
            return names.params[name]
        if name in names.groups and name not in names.later:
            return ir.Extent("int", names.groups[name], name)
        if name in names.tensors:
            return self._read(node, [], scope)
        if name in CONSTANTS and name not in names.later:
            return ir.const(CONSTANTS[name])
        raise self.unknown_name(node, scope)

    def unknown_name(self, node: ast.Name, scope: Scope) -> Mistake:
        name, names = node.id, self.names
        if name in names.later:
            why, fix = names.later[name]
            return self.fail(node, f"`{name}` {why}", fix)
        if any(name in options for options in names.options.values()):
            return self.fail(node, f"unknown name `{name}`", f'put an option in quotes: `"{name}"`')
        if dim := next((dim for dim in names.groups if dim.lower() == name), None):
            fix = f"put it on the left side, or reduce over it with `for {name} in {dim}`"
            return self.fail(
                node, f"free index `{name}`", f"pass it to `{scope.inside}`" if scope.inside else fix
            )
        known = [*scope.local, *names.params, *names.groups, *names.tensors, *CONSTANTS]
        return self.fail(node, f"unknown name `{name}`", suggest(name, known, "declare or assign it first"))

    def _read(self, node: ast.Name, index_nodes: list[ast.expr], scope: Scope) -> ir.Expr:
        name = node.id
        if name in scope.local or name in self.names.params or name in self.names.groups:
            raise self.fail(node, f"`{name}` is not a tensor, and takes no indices", "remove the brackets")
        literals = tuple(map(literal_position, index_nodes))
        if piece := self.names.pieces.get(name, {}).get(literals):
            others = zip(
                (each for each in index_nodes if literal_position(each) is None),
                self.names.tensors[piece].dims,
            )
            read = self.names.read(piece, [self.index(index, dim, scope) for index, dim in others])
            return replace(read, outside=self.names.outsides.get(name))
        if name not in self.names.tensors:
            raise self.unknown_name(node, scope)
        tensor = self.names.tensors[name]
        if len(index_nodes) != len(tensor.dims):
            raise wrong_count(self.source, node, tensor.dims, len(index_nodes))
        indices = tuple(self.index(index, dim, scope) for index, dim in zip(index_nodes, tensor.dims))
        inside = tuple(
            isinstance(index, ir.Index) and self.names.same_size(index.dim, dim)
            for index, dim in zip(indices, tensor.dims)
        )
        if tensor.formula:
            if not all(inside):
                message = f"`{name}` holds a group or a choice, so its indices must be bare"
                raise self.fail(node, message, "make it a helper")
            return ir.substitute(tensor.formula.value, dict(zip(tensor.formula.indices, indices)))
        return ir.Read(tensor.type, None, name, tensor.dims, indices, inside, tensor.outside)

    def index(self, node: ast.expr, dim: str, scope: Scope) -> ir.Expr:
        value = self.number(node, scope)
        if value.type == "float":
            raise self.fail(
                node, f"index `{self.source.word(node)}` is a float", "use `//`, or wrap it in `int(...)`"
            )
        if value.group and not self.names.groups[dim]:
            message = f"index `{self.source.word(node)}` is a group, but {dim} is one axis"
            raise self.fail(node, message, "check the order of the indices, or use `flat(...)`")
        self._same_rank(node, value.group, self.names.groups[dim])
        return convert(value, "int")

    def _arithmetic(self, op: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        if op == "/" or (op == "**" and isinstance(b, ir.Const) and b.value < 0):
            a, b = convert(a, "float"), convert(b, "float")
        return ir.apply(op, a, b)

    def compare(self, node: ast.AST, op: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        if "choice" not in (a.type, b.type):
            return ir.Apply("bool", None, op, tuple(self.unify(node, [a, b], "int")))
        a, b = (b, a) if isinstance(a, ir.Const) else (a, b)
        if op not in ("==", "!=") or a.type != b.type or not isinstance(b, ir.Const):
            raise self.fail(node, "a choice compares only with its own strings", 'write `param == "option"`')
        if isinstance(a, ir.Const):
            return ir.const((a.value == b.value) == (op == "=="))
        if isinstance(a, ir.Apply):  # a conditional between choices
            return ir.apply("if", a.args[0], *(self.compare(node, op, side, b) for side in a.args[1:]))
        assert isinstance(a, ir.Param)
        options = self.names.options[a.name]
        if b.value not in options:
            raise self.fail(node, f"`{b.value}` is not an option of `{a.name}`", suggest(b.value, options))
        return ir.Apply("bool", None, op, (a, b))

    def _conditional(self, node: ast.IfExp, scope: Scope) -> ir.Expr:
        test = self.condition(node.test, scope)
        sides = [self.expression(side, scope) for side in (node.body, node.orelse)]
        choices = sum(side.type == "choice" for side in sides)
        if choices == 1:
            raise self.fail(node, "one side is a choice and the other a number", "make both numbers")
        value = ir.apply("if", test, *(sides if choices else self.unify(node, sides, "bool")))
        tested = ir.walk(test, enter=lambda part: isinstance(part, ir.Apply) and part.type == "bool")
        if value.group and any(part.group for part in tested):
            message = "a conditional whose value is a group may not test one"
            raise self.fail(node, message, "use `min(a, b)` and `max(a, b)`, which work axis by axis")
        return value


def literal_position(node: ast.expr) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _is_too_large(operations: int, depth: int) -> bool:
    return limits.exceeds(operations, limits.EXPRESSION_NODES) or limits.exceeds(
        depth, limits.EXPRESSION_DEPTH
    )


def wrong_count(source: Source, node: ast.Name, dims: tuple[str, ...], count: int) -> Mistake:
    indices = ("0" if is_literal(dim) else dim.lower() for dim in dims)
    right = f"{node.id}[{', '.join(indices)}]" if dims else node.id
    message = f"`{node.id}` takes {len(dims)} {'index' if len(dims) == 1 else 'indices'}, got {count}"
    return source.mistake(node, message, f"write `{right}`")
