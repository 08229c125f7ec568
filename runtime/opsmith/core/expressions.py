"""Evaluates a spec's expressions of params and dims on the host, in int64 and float64.

The text is parsed and walked, never executed. A tuple is a group, and computes axis by axis.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from .functions import FUNCTIONS, Function

CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}


def _truncate(value: Any) -> Any:
    if np.asarray(value).dtype.kind != "f":
        return value
    whole = np.clip(np.nan_to_num(value), -(2.0**63), 2.0**63 - 1024).astype(np.int64)
    return np.where(value >= 2.0**63, 2**63 - 1, whole)


def _power(base: Any, exponent: Any) -> Any:
    if np.result_type(base, exponent).kind == "f":
        return np.power(base, exponent)
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, np.power(base, np.abs(exponent)))


def _flat(position: Any, sizes: Any) -> Any:
    flat = np.int64(0)
    for coordinate, size in np.broadcast(position, sizes):
        flat = flat * size + coordinate
    return flat


def _call(function: Function, *args: Any) -> Any:
    if function.types != "number":
        args = tuple(np.asarray(arg, np.float64) for arg in args)
    if function.formula:
        return evaluate(function.formula, dict(zip(function.arguments, args)))
    return function.compute(*args)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_call, function) for name, function in FUNCTIONS.items()},
    "float": partial(np.asarray, dtype=np.float64),
    "int": _truncate,
    "size": np.prod,
    "flat": _flat,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: _power,
    ast.Eq: lambda a, b: np.all(a == b),
    ast.NotEq: lambda a, b: np.any(a != b),
    ast.Lt: lambda a, b: np.all(a < b),
    ast.LtE: lambda a, b: np.all(a <= b),
    ast.Gt: lambda a, b: np.all(a > b),
    ast.GtE: lambda a, b: np.all(a >= b),
}


@cache
def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


@cache
def names_in(text: str) -> tuple[str, ...]:
    """The params and dims that an expression mentions, and any constants that it names."""
    nodes = list(ast.walk(_parse(text)))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    return tuple(dict.fromkeys(n.id for n in nodes if isinstance(n, ast.Name) and id(n) not in called))


def evaluate(text: str, values: Mapping[str, Any], *, strict: bool = False) -> Any:
    """The value of an expression. A missing name is a `KeyError`.

    An integer division by zero gives 0, as in a kernel, or with `strict` a `ZeroDivisionError`.
    """

    def number(node: ast.expr) -> Any:
        value = walk(node)
        return value.astype(np.int64) if value.dtype == np.bool_ else value

    def walk(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return np.asarray(value)
            case ast.Name(name):
                value = values[name] if name in values else CONSTANTS[name]
                return np.array(value, np.int64) if isinstance(value, tuple) else np.asarray(value)
            case ast.UnaryOp(ast.Not(), operand):
                return np.logical_not(walk(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return -number(operand)
            case ast.BinOp(left, op, right):
                a, b = number(left), number(right)
                if strict and isinstance(op, ast.FloorDiv | ast.Mod) and not np.all(b):
                    raise ZeroDivisionError(text)
                return _OPERATORS[type(op)](a, b)
            case ast.BoolOp(op, operands):
                combine = all if isinstance(op, ast.And) else any
                return np.bool_(combine(walk(operand) for operand in operands))
            case ast.Compare(left, [comparison], [right]):
                return _OPERATORS[type(comparison)](walk(left), walk(right))
            case ast.IfExp(test, body, orelse):
                return walk(body if walk(test) else orelse)
            case ast.Call(ast.Name(function), args):
                return np.asarray(_FUNCTIONS[function](*map(number, args)))
        raise AssertionError(f"not an expression of params and dims: {text}")

    with np.errstate(all="ignore"):
        result = walk(_parse(text)).tolist()
    return tuple(result) if isinstance(result, list) else result
