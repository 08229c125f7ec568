"""Types parsed expressions: resolves names, inlines helpers and makes conversions explicit."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from opsmith.core.expressions import CONSTANTS
from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import REDUCERS
from opsmith_codegen import ir
from opsmith_codegen.ir.text import BINARY, COMPARE

from . import limits
from .constants import Constants
from .diagnostics import Mistake, suggest, suggest_function
from .schema import name_problem
from .syntax import Source

_BINARY = {node: op for op, node in BINARY.items()}
_COMPARE = {node: op for op, node in COMPARE.items()}
ARITY = {name: len(function.arguments) for name, function in FUNCTIONS.items()}
ARITY |= {"float": 1, "int": 1, "size": 1, "flat": 2}
_ORDER: tuple[ir.Type, ...] = ("bool", "int", "float")


@dataclass(frozen=True)
class Readable:
    """A tensor or temporary that statements can read."""

    type: ir.Type
    dims: tuple[str, ...]
    outside: ir.Const | None = None
    formula: ir.Statement | None = None  # of a temporary that no buffer could hold: a group or a choice


@dataclass(frozen=True)
class Helper:
    arguments: tuple[str, ...]
    body: ast.expr
    position: int  # it sees only the helpers before it


@dataclass
class Namespace:
    """What the names of a spec mean so far."""

    groups: dict[str, str | None] = field(default_factory=dict)  # dim -> the group that stands for its rank
    twins: dict[str, str] = field(default_factory=dict)  # dim -> the dim that stands for its size
    params: dict[str, ir.Param] = field(default_factory=dict)
    options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    tensors: dict[str, Readable] = field(default_factory=dict)
    helpers: dict[str, Helper] = field(default_factory=dict)
    later: dict[str, tuple[str, str]] = field(default_factory=dict)  # not usable here -> why not, and a fix
    constants: Constants = field(default_factory=Constants)
    serials: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def same_size(self, a: str, b: str) -> bool:
        return self.twins.get(a, a) == self.twins.get(b, b)


@dataclass(frozen=True)
class Scope:
    local: Mapping[str, ir.Expr] = field(default_factory=dict)
    inside: str = ""  # the helper being inlined
    loops: int = 0


def convert(value: ir.Expr, type: ir.Type) -> ir.Expr:
    """The value as a bool, an int or a float."""
    if value.type == type:
        return value
    if isinstance(value, ir.Const) and not (type == "int" and value.type == "float"):
        return ir.const({"bool": bool, "int": int, "float": float}[type](value.value))
    if type == "bool":
        return ir.Apply("bool", None, "!=", (value, convert(ir.const(0), value.type)))
    return ir.apply(type, value, type=type)


class Checker:
    """Types the expressions of one statement or key."""

    def __init__(self, names: Namespace, source: Source) -> None:
        self.names = names
        self.source = source
        self.visits = 0
        self.depth = 0

    def fail(self, node: ast.AST, message: str, fix: str = "") -> Mistake:
        return self.source.mistake(node, message, fix)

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
                return self._name(node, scope)
            case ast.Subscript(ast.Name() as tensor, index):
                return self._read(tensor, index.elts if isinstance(index, ast.Tuple) else [index], scope)
            case ast.UnaryOp(ast.Not(), operand):
                return ir.apply("not", self.condition(operand, scope))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                (number,) = self._numbers(node, [operand], scope)
                if isinstance(sign, ast.UAdd):
                    return number
                return ir.const(-number.value) if isinstance(number, ir.Const) else ir.apply("neg", number)
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return self._arithmetic(_BINARY[type(op)], *self._numbers(node, [left, right], scope))
            case ast.BoolOp(values=parts) | ast.Compare(comparators=parts) if _is_too_large(0, len(parts)):
                raise self._too_large(node)  # Each part will be a level.
            case ast.BoolOp(op, operands):
                word = "and" if isinstance(op, ast.And) else "or"
                return reduce(lambda a, b: ir.apply(word, a, b), (self.condition(x, scope) for x in operands))
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARE for op in ops):
                sides = [self.expression(side, scope) for side in (left, *rest)]
                tests = (
                    self._compare(node, _COMPARE[type(op)], *sides[i : i + 2]) for i, op in enumerate(ops)
                )
                return reduce(lambda a, b: ir.apply("and", a, b), tests)
            case ast.IfExp():
                return self._conditional(node, scope)
            case ast.Call(ast.Name() as function, args, []):
                return self._call(node, function, args, scope)
            case ast.GeneratorExp():
                raise self.fail(
                    node, "a `for` belongs directly inside a reduction", "write `sum(... for i in I)`"
                )
        fixes = {
            ast.Slice: "write an index for each dim, and reduce with `for`",
            ast.Attribute: "functions have bare names, such as `exp(x[i])`",
            ast.BinOp: "the operators are + - * / // % **, `and` and `or`",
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

    def _numbers(self, node: ast.AST, operands: list[ast.expr], scope: Scope) -> list[ir.Expr]:
        return self._unify(node, [self.number(operand, scope) for operand in operands], "int")

    def _unify(self, node: ast.AST, values: list[ir.Expr], least: ir.Type) -> list[ir.Expr]:
        self._same_rank(node, *(value.group for value in values))
        widest = max((least, *(value.type for value in values)), key=_ORDER.index)
        return [convert(value, widest) for value in values]

    def _same_rank(self, node: ast.AST, *groups: str | None) -> None:
        distinct = sorted({group for group in groups if group})
        if len(distinct) > 1:
            a, b = distinct[:2]
            fix = f"declare `{b}: {{rank: {a}}}` under `dims`"
            raise self.fail(node, f"groups {a} and {b} may have different ranks", fix)

    def _name(self, node: ast.Name, scope: Scope) -> ir.Expr:
        name, names = node.id, self.names
        if name in scope.local:
            return scope.local[name]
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

    def _compare(self, node: ast.AST, op: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        if "choice" not in (a.type, b.type):
            return ir.Apply("bool", None, op, tuple(self._unify(node, [a, b], "int")))
        a, b = (b, a) if isinstance(a, ir.Const) else (a, b)
        if op not in ("==", "!=") or a.type != b.type or not isinstance(b, ir.Const):
            raise self.fail(node, "a choice compares only with its own strings", 'write `param == "option"`')
        if isinstance(a, ir.Const):
            return ir.const((a.value == b.value) == (op == "=="))
        if isinstance(a, ir.Apply):  # a conditional between choices
            return ir.apply("if", a.args[0], *(self._compare(node, op, side, b) for side in a.args[1:]))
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
        value = ir.apply("if", test, *(sides if choices else self._unify(node, sides, "bool")))
        tested = ir.walk(test, enter=lambda part: isinstance(part, ir.Apply) and part.type == "bool")
        if value.group and any(part.group for part in tested):
            message = "a conditional whose value is a group may not test one"
            raise self.fail(node, message, "use `min(a, b)` and `max(a, b)`, which work axis by axis")
        return value

    def _call(self, node: ast.Call, function: ast.Name, args: list[ast.expr], scope: Scope) -> ir.Expr:
        name = function.id
        helper = self._helper(name, scope)
        if not helper and name in REDUCERS and (len(args) == 1 or name not in ARITY):
            if len(args) != 1 or not isinstance(args[0], ast.GeneratorExp):
                raise self.fail(function, f"`{name}` takes a generator", f"write `{name}(... for i in I)`")
            return self._reduction(name, args[0], scope)
        if not helper and name not in ARITY:
            raise self.unknown_function(function)
        count = len(helper.arguments) if helper else ARITY[name]
        if len(args) != count:
            message = f"`{name}` takes {count} argument{'s' * (count != 1)}, got {len(args)}"
            raise self.fail(function, message, f"pass {count}")
        if helper:
            local = {argument: self.expression(arg, scope) for argument, arg in zip(helper.arguments, args)}
            return self.expression(helper.body, Scope(local, name, scope.loops))
        if name == "size":
            return ir.Apply("int", None, name, (self._lengths(args[0], scope),))
        if name == "flat":
            extent = self._dim(args[1], scope)
            return ir.Apply("int", None, name, (self.index(args[0], extent.dim, scope), extent))
        return self._function(name, self._numbers(node, args, scope))

    def _helper(self, name: str, scope: Scope) -> Helper | None:
        helper, caller = self.names.helpers.get(name), self.names.helpers.get(scope.inside)
        return None if helper and caller and helper.position >= caller.position else helper

    def unknown_function(self, node: ast.Name) -> Mistake:
        name = node.id
        fix = suggest_function(name, self.names.helpers, [*ARITY, *REDUCERS])
        if name in self.names.tensors:
            fix = f"read a tensor with square brackets: `{name}[...]`"
        return self.fail(node, f"unknown function `{name}`", fix)

    def _function(self, name: str, values: list[ir.Expr]) -> ir.Expr:
        if name in ("float", "int"):
            return convert(values[0], "float" if name == "float" else "int")
        types = FUNCTIONS[name].types
        if types != "number":
            values = [convert(value, "float") for value in values]
        if types == "test":
            test = ir.apply(name, *values, type="bool")
            return self._compare(ast.Pass(), "==", test, ir.const(1)) if test.group else test
        return ir.apply(name, *values)

    def _lengths(self, node: ast.expr, scope: Scope) -> ir.Expr:
        """What `size` multiplies: a dim, or an integer for each axis of a group."""
        if isinstance(node, ast.Name) and node.id not in {*scope.local, *self.names.params}:
            return self._dim(node, scope)
        value = self.number(node, scope)
        if isinstance(value, ir.Extent) or (value.group and value.type == "int"):
            return value
        message = f"`{self.source.word(node)}` is neither a dim nor an integer for each axis of a group"
        raise self.fail(node, message, "write `size(S)`, or compute with a group, as in `size(S - 1)`")

    def _dim(self, node: ast.expr, scope: Scope) -> ir.Extent:
        if isinstance(node, ast.Name):
            if node.id in self.names.groups or isinstance(scope.local.get(node.id), ir.Extent):
                extent = self._name(node, scope)
                assert isinstance(extent, ir.Extent)
                return extent
            fix = suggest(node.id, self.names.groups, "declare it under `dims`")
            raise self.fail(node, f"`{node.id}` is not a dim", fix)
        fix = "write a dim's bare name, as in `for c in C`; declare other sizes under `dims`"
        raise self.fail(node, f"`{self.source.word(node)}` is not a dim", fix)

    def claim(self, node: ast.Name, scope: Scope, what: str) -> None:
        """Refuses a new name that is invalid or already means something."""
        name, names = node.id, self.names
        if problem := name_problem(name):
            raise self.fail(node, *problem)
        for taken, meaning in ((scope.local, "an index or argument"), (names.params, "a param")):
            if name in taken:
                raise self.fail(node, f"{what} `{name}` has the name of {meaning}", "rename one of them")
        if name in names.tensors or name in names.later:
            raise self.fail(node, f"{what} `{name}` has the name of a tensor", "rename one of them")

    def _reduction(self, op: str, node: ast.GeneratorExp, scope: Scope) -> ir.Expr:
        over, where = [], []
        if REDUCERS[op].beats and len(node.generators) > 1:
            raise self.fail(node.generators[1].target, f"`{op}` takes one `for`", "reduce over a group")
        for loop in node.generators:
            if not isinstance(loop.target, ast.Name) or loop.is_async:
                raise self.fail(loop.target, "a `for` takes one name", "write one `for` for each dim")
            if limits.exceeds(scope.loops + 1, limits.NESTED_LOOPS):
                raise self.fail(loop.target, f"more than {limits.NESTED_LOOPS} nested `for`s", "use a group")
            self.claim(loop.target, scope, "index")
            extent = self._dim(loop.iter, scope)
            over.append(ir.Index("int", extent.group, loop.target.id, extent.dim, next(self.names.serials)))
            scope = replace(scope, local={**scope.local, loop.target.id: over[-1]}, loops=scope.loops + 1)
            where += [part for test in loop.ifs for part in _conjuncts(self.condition(test, scope))]
        term = self.number(node.elt, scope)
        if term.group:
            raise self.fail(node.elt, f"a term of `{op}` is a group", "make it one value with `flat(...)`")
        kinds = list(REDUCERS[op].folds)
        term = term if term.type in kinds else convert(term, kinds[0])
        return ir.reduction(op, tuple(over), term, tuple(where))


def _is_too_large(operations: int, depth: int) -> bool:
    return limits.exceeds(operations, limits.EXPRESSION_NODES) or limits.exceeds(
        depth, limits.EXPRESSION_DEPTH
    )


def _conjuncts(test: ir.Expr) -> list[ir.Expr]:
    if isinstance(test, ir.Apply) and test.op == "and":
        return [part for arg in test.args for part in _conjuncts(arg)]
    return [test]


def wrong_count(source: Source, node: ast.Name, dims: tuple[str, ...], count: int) -> Mistake:
    right = f"{node.id}[{', '.join(dim.lower() for dim in dims)}]" if dims else node.id
    message = f"`{node.id}` takes {len(dims)} {'index' if len(dims) == 1 else 'indices'}, got {count}"
    return source.mistake(node, message, f"write `{right}`")
