"""Gives pycparser's expressions and declarators their types."""

from __future__ import annotations

import re
from collections import ChainMap
from dataclasses import replace
from typing import Any

from pycparser import c_ast

from .bounds import Facts
from .preprocess import ALIGNED
from .tree import (
    COMPARISONS,
    DECAY,
    Assign,
    Binary,
    Braces,
    Call,
    Cast,
    Comma,
    Expr,
    Function,
    Index,
    Int,
    Member,
    Postfix,
    Select,
    Unary,
    Var,
    Word,
    converted,
    root,
)
from .types import (
    BOOL,
    BUILT_IN,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    SIZE,
    UINT,
    ULONG,
    VOID,
    Array,
    Integer,
    Pointer,
    Record,
    Type,
    Vector,
    common,
    is_floating,
    plain,
    promoted,
    size_of,
)

_CONSTANTS: dict[str, Expr] = {
    "true": Int(1, BOOL),
    "false": Int(0, BOOL),
    "LONG_MIN": Int(LONG.least, LONG),
    "INT_MAX": Int(INT.most, INT),
    "LONG_MAX": Int(LONG.most, LONG),
    **{name: Word(name, FLOAT) for name in ("INFINITY", "NAN")},
    **{name: Word(name, UINT) for name in ("CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE")},
}

# The built-ins whose result is not of the type of their arguments, and those that do more than return it.
_RESULTS: dict[str, Type] = {
    **dict.fromkeys(("get_local_id", "get_group_id", "get_global_id", "get_num_groups"), SIZE),
    **dict.fromkeys(("isnan", "isinf", "isfinite", "signbit", "ilogb", "atomic_max"), INT),
    **dict.fromkeys(("barrier", "vstore_half_rte"), VOID),
    **dict.fromkeys(("atomic_inc", "atomic_add", "atomic_or", "atomic_xchg"), UINT),
    "vload_half": FLOAT,
}
_ACTING = ("atomic_inc", "atomic_add", "atomic_or", "atomic_xchg", "atomic_max", "barrier", "vstore_half_rte")


class ExpressionReader:
    def __init__(self) -> None:
        self.types: ChainMap[str, Type] = ChainMap(dict(BUILT_IN))
        self.values: ChainMap[str, Expr] = ChainMap(dict(_CONSTANTS))

    def function(self, name: str) -> Function | None:
        raise NotImplementedError

    def declarator(self, node: Any, name: str = "") -> Var:
        """What is declared. `name` is for a record that is defined there."""
        match node:
            case c_ast.TypeDecl():
                qualifiers = frozenset(node.quals or ())
                return Var(node.declname, self._base(node.type, name), qualifiers)
            case c_ast.PtrDecl():
                inner = self.declarator(node.type)
                return Var(inner.name, Pointer(inner.declared, inner.qualifiers), frozenset(node.quals))
            case c_ast.ArrayDecl(dim=c_ast.FuncCall(name=c_ast.ID() as mark)) if mark.name == ALIGNED:
                return replace(self.declarator(node.type, name), alignment=self.number(*node.dim.args))
            case c_ast.ArrayDecl():
                inner = self.declarator(node.type, name)
                return replace(
                    inner, declared=Array(inner.declared, self.number(node.dim) if node.dim else 0)
                )
        raise unknown(node)

    def _base(self, node: Any, name: str) -> Type:
        match node:
            case c_ast.IdentifierType(names=[word]) if word in self.types:
                return self.types[word]
            case c_ast.Struct(name=None) | c_ast.Union(name=None):
                fields = tuple((each.name, self.declarator(each.type).declared) for each in node.decls)
                return Record(name or "_or_".join(dict(fields)), type(node).__name__.lower(), fields)
        raise unknown(node)

    def number(self, node: Any) -> int:
        value = Facts().value(self.value(node))
        if value is None:
            raise unknown(node)
        return value

    def initialiser(self, node: Any, type: Type) -> Expr:
        if not isinstance(node, c_ast.InitList):
            return converted(self.value(node), type)
        match type:
            case Record():
                types = [field for _, field in type.fields]
            case Array() | Vector():
                types = [type.of] * len(node.exprs)
            case _:
                raise unknown(node)
        return Braces(tuple(self.initialiser(item, plain(to)) for item, to in zip(node.exprs, types)), type)

    def value(self, node: Any) -> Expr:
        found = self.place(node)
        if isinstance(found.type, Array):
            return Unary(DECAY, found, Pointer(found.type.of, _qualifiers(found)))
        return found

    def place(self, node: Any) -> Expr:
        """As `value`, but an array stays one."""
        match node:
            case c_ast.ID() if node.name in self.values:
                return self.values[node.name]
            case c_ast.Constant():
                return _constant(node)
            case c_ast.UnaryOp():
                return self._unary(node)
            case c_ast.BinaryOp():
                return binary(node.op, self.value(node.left), self.value(node.right))
            case c_ast.TernaryOp():
                a, b = self.value(node.iftrue), self.value(node.iffalse)
                type = common(a.type, b.type)
                return Select(self.value(node.cond), converted(a, type), converted(b, type), type)
            case c_ast.Assignment():
                return _assignment(node.op[:-1], self.place(node.lvalue), self.value(node.rvalue))
            case c_ast.Cast():
                to = self.declarator(node.to_type.type).type
                if isinstance(to, Vector) and isinstance(node.expr, c_ast.ExprList):
                    return Braces(tuple(converted(self.value(item), to.of) for item in node.expr), to)
                operand = self.value(node.expr)
                return operand if operand.type == to else Cast(operand, to)
            case c_ast.CompoundLiteral():
                return self.initialiser(node.init, self.declarator(node.type.type).type)
            case c_ast.ArrayRef():
                base = self.place(node.name)
                return Index(base, self.value(node.subscript), _element(base.type))
            case c_ast.StructRef():
                base = self.place(node.name)
                return _member(
                    Unary("*", base, _element(base.type)) if node.type == "->" else base, node.field
                )
            case c_ast.FuncCall(name=c_ast.ID()):
                return self._call(node)
            case c_ast.ExprList():
                items = tuple(map(self.value, node))
                return Comma(items, items[-1].type)
        raise unknown(node)

    def _unary(self, node: Any) -> Expr:
        if node.op == "sizeof":
            named = isinstance(node.expr, c_ast.Typename)
            return Int(
                size_of((self.declarator(node.expr.type) if named else self.place(node.expr)).type), SIZE
            )
        operand = self.place(node.expr) if node.op == "&" else self.value(node.expr)
        match node.op:
            case "&":
                declared = operand.declared if isinstance(operand, Var) else operand.type
                return Unary("&", operand, Pointer(declared, _qualifiers(operand)))
            case "*":
                return Unary("*", operand, _element(operand.type))
            case "!":
                return Unary("!", operand, INT)
            case "++" | "--":
                return _assignment(node.op[0], operand, Int(1))
            case "p++" | "p--":
                return Postfix(node.op[1:], operand, operand.type)
        type = promoted(operand.type)
        return Unary(node.op, converted(operand, type), type)

    def effect(self, node: Any) -> list[Expr]:
        """The parts of an expression whose value is not used."""
        if isinstance(node, c_ast.ExprList):
            return [part for item in node for part in self.effect(item)]
        value = self.value(node)
        return [_assignment(value.op[0], value.operand, Int(1)) if isinstance(value, Postfix) else value]

    def _call(self, node: Any) -> Expr:
        name, args = node.name.name, tuple(map(self.value, node.args or ()))
        if helper := self.function(name):
            args = tuple(converted(arg, param.type) for arg, param in zip(args, helper.params))
            return Call(name, args, helper.returns, acts(helper))
        if name in _RESULTS:
            return Call(name, args, _RESULTS[name], name in _ACTING)
        if (to := re.match(r"(?:as|convert)_([a-z]+\d*)", name)) and to[1] in BUILT_IN:
            return Call(name, args, BUILT_IN[to[1]])
        by_value = args and not any(isinstance(arg.type, Pointer) for arg in args)
        if by_value and (is_floating(args[0].type) or name in ("min", "max", "clz")):
            return Call(name, args, args[0].type)
        raise unknown(node.name)


def acts(helper: Function) -> bool:
    """Whether a call of it does more than return a value."""
    return any(
        getattr(node, "acts", False) or getattr(node, "volatile", False) or None in map(root, node.targets)
        for node in helper.walk()
    ) or any(isinstance(param.type, Array) and param in helper.written for param in helper.params)


def binary(op: str, left: Expr, right: Expr) -> Expr:
    if op in ("&&", "||"):
        return Binary(op, left, right, INT)
    if op in ("<<", ">>"):
        return Binary(op, converted(left, promoted(left.type)), right, promoted(left.type))
    type = common(left.type, right.type)
    result = INT if op in COMPARISONS else type
    if op == "-" and isinstance(right.type, Pointer):
        result = LONG
    return Binary(op, converted(left, type), converted(right, type), result)


def unknown(node: Any) -> NotImplementedError:
    return NotImplementedError(node.name if isinstance(node, c_ast.ID) else f"C's {type(node).__name__}")


def _assignment(op: str, target: Expr, value: Expr) -> Expr:
    if op and not target.pure:
        raise NotImplementedError(f"{op}= on a place that has effects")
    return Assign(target, converted(binary(op, target, value) if op else value, target.type), target.type)


def _constant(node: Any) -> Expr:
    text = node.value.lower()
    if node.type in ("float", "double"):
        return Word(node.value, FLOAT if node.type == "float" else DOUBLE)
    if not (found := re.fullmatch(r"(0x[0-9a-f]+|0|[1-9]\d*)([ul]*)", text)):
        raise NotImplementedError(node.value)
    value, hexadecimal = int(found[1], 0), text.startswith("0x")
    signs = [False] if "u" in found[2] else [True, False] if hexadecimal else [True]
    types: list[Integer] = [LONG, ULONG] if "l" in found[2] else [INT, UINT, LONG, ULONG]
    type = next((each for each in types if each.signed in signs and value <= each.most), ULONG)
    return Int(value, type, hexadecimal=hexadecimal)


def _element(type: Type) -> Type:
    if not isinstance(type, Pointer | Array):
        raise NotImplementedError("a subscript of what is neither a pointer nor an array")
    return plain(type.to if isinstance(type, Pointer) else type.of)


def _member(base: Expr, field: Any) -> Expr:
    match base.type:
        case Record(fields=fields) if field.name in dict(fields):
            return Member(base, field.name, plain(dict(fields)[field.name]))
        case Vector(of=of) if re.fullmatch("s[0-9a-f]|[xyzw]", field.name):
            return Member(base, field.name, of)
    raise unknown(field)


def _qualifiers(place: Expr) -> frozenset[str]:
    match place:
        case Unary("*", Expr(type=Pointer(_, qualifiers))) | Index(Expr(type=Pointer(_, qualifiers))):
            return qualifiers
        case Member(base) | Index(base):
            return _qualifiers(base)
    return place.qualifiers if isinstance(place, Var) else frozenset()
