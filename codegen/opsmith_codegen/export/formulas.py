"""Prints expressions of params and dims as calls of the functions in `c/values.h`."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping, Sequence
from typing import Any

from opsmith.core.expressions import CONSTANTS
from opsmith.core.functions import FUNCTIONS, Function

_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "q",
    ast.Mod: "%",
    ast.Pow: "p",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "l",
    ast.RShift: "r",
}
_ORDERS = {ast.Eq: "=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}

_NO, _YES = "opsmith_int(0)", "opsmith_int(1)"
_CALLS = {
    **{name: function.exported for name, function in FUNCTIONS.items() if function.exported},
    "float": "opsmith_binary({0}, '*', opsmith_real(1))",
    "int": "opsmith_truncate({0})",
    "size": "opsmith_size({0})",
    "flat": "opsmith_flat({0}, {1})",
}


class Formulas:
    """Numbers the expressions that a header evaluates."""

    def __init__(self, names: Sequence[str], constants: Mapping[str, Any]) -> None:
        """`names` are those of the header's list of values."""
        self._names = list(names)
        self._constants = constants
        self.choices: list[str] = []  # A string is its position here.
        self.cases: dict[str, str] = {}  # text -> C

    def number(self, text: str | None) -> int:
        if text is None:
            return -1
        if text not in self.cases:
            self.cases[text] = self._print(ast.parse(text.strip(), mode="eval").body)
        return list(self.cases).index(text)

    def _print(self, node: ast.expr) -> str:
        match node:
            case ast.Constant() | ast.Tuple():
                return self._value(ast.literal_eval(node))
            case ast.Name(name) if name in self._names:
                return f"values[{self._names.index(name)}]"
            case ast.Name(name):
                return self._value({**CONSTANTS, **self._constants}[name])
            case ast.UnaryOp(ast.Not(), operand):
                return f"opsmith_if({self._print(operand)}, {_NO}, {_YES})"
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return self._value(-value)
            case ast.UnaryOp(ast.USub(), operand):
                return f"opsmith_binary({self._print(operand)}, '*', opsmith_int(-1))"
            case ast.BinOp(left, op, right):
                return f"opsmith_binary({self._print(left)}, '{_OPERATORS[type(op)]}', {self._print(right)})"
            case ast.BoolOp(op, operands):
                both = isinstance(op, ast.And)
                result = _YES if both else _NO
                for test in map(self._print, reversed(operands)):
                    result = f"opsmith_if({test}, {result if both else _YES}, {_NO if both else result})"
                return result
            case ast.Compare(left, [ast.NotEq()], [right]):
                return self._print(ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.Eq()], [right])))
            case ast.Compare(left, [order], [right]):
                return f'opsmith_compare({self._print(left)}, "{_ORDERS[type(order)]}", {self._print(right)})'
            case ast.IfExp(test, body, orelse):
                return f"opsmith_if({self._print(test)}, {self._print(body)}, {self._print(orelse)})"
            case ast.Call(ast.Name(name), arguments) if name in _CALLS:
                return _CALLS[name].format(*map(self._print, arguments))
            case ast.Call(ast.Name(name), arguments) if FUNCTIONS[name].formula:
                return self._print(_written_out(FUNCTIONS[name], arguments))
            case ast.Call(ast.Name(name), [argument]):
                return f"opsmith_apply({name}, {self._print(argument)})"
        raise AssertionError(f"not an expression of params and dims: {ast.unparse(node)}")

    def _value(self, value: Any) -> str:
        if isinstance(value, tuple):
            group = "opsmith_group(0, NULL)"
            for item in value:
                group = f"opsmith_append({group}, {integer(item)})"
            return group
        if isinstance(value, str):
            self.choices += [value] * (value not in self.choices)
            return f"opsmith_int({self.choices.index(value)})"
        if not isinstance(value, float):
            return f"opsmith_int({integer(int(value))})"
        text = repr(value) if math.isfinite(value) else repr(value).replace("inf", "infinity").upper()
        return f"opsmith_real({text})"


def _written_out(function: Function, arguments: Sequence[ast.expr]) -> ast.expr:
    """A function's formula, with these in place of its arguments."""
    given = dict(zip(function.arguments, arguments))

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return given.get(node.id, node)

    filled: ast.expr = Filling().visit(ast.parse(function.formula, mode="eval").body)
    return filled


def integer(value: int) -> str:
    return str(value) if abs(value) < 2**31 else "INT64_MIN" if value == -(2**63) else f"INT64_C({value})"
