"""Evaluates a spec's expressions of params and dims on the host, in int64 and float64.

The text is parsed and walked, never executed. A tuple is a group, and computes axis by axis.
The values may be those of `symbols.py`.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial, reduce
from typing import Any

import numpy as np

from .functions import FUNCTIONS, Function
from .symbols import applied, has_symbols, is_symbol, typical

CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}


def _truncate(value: Any) -> Any:
    if np.asarray(value).dtype.kind != "f":
        return value
    whole = np.clip(np.nan_to_num(value), -(2.0**63), 2.0**63 - 1024).astype(np.int64)
    return np.where(value >= 2.0**63, 2**63 - 1, whole)


def _power(base: Any, exponent: Any) -> Any:
    if np.result_type(base, exponent).kind == "f":
        return np.power(base, exponent)
    power = np.power(base, np.where(exponent < 0, exponent % 2, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power)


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
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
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
    if any(has_symbols(values.get(name)) for name in names_in(text)):
        return _traced(_parse(text), values, strict)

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


_RING = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_DIVISIONS = {ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod}
_ON_FLOATS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {"abs": abs, "max": max, "min": min}


def _traced(tree: ast.expr, values: Mapping[str, Any], strict: bool) -> Any:
    """As `evaluate`, on symbols. Plain arithmetic becomes Python's, and the rest stays NumPy's."""

    def walk(node: ast.expr) -> Any:
        text = ast.unparse(node)
        if not any(has_symbols(values.get(name)) for name in names_in(text)):
            return evaluate(text, values, strict=strict)
        match node:
            case ast.Name(name):
                return values[name]
            case ast.UnaryOp(ast.Not(), operand):
                return not truth(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _by_axis(partial(_arithmetic, ast.Mult, False), walk(operand), -1)
            case ast.BinOp(left, op, right):
                return _by_axis(partial(_arithmetic, type(op), strict), walk(left), walk(right))
            case ast.BoolOp(op, operands):
                return (all if isinstance(op, ast.And) else any)(map(truth, operands))
            case ast.Compare(left, [comparison], [right]):
                outcomes = _axes(_by_axis(partial(_compared, type(comparison)), walk(left), walk(right)))
                return (any if isinstance(comparison, ast.NotEq) else all)(outcomes)
            case ast.IfExp(test, body, orelse):
                return walk(body if truth(test) else orelse)
            case ast.Call(ast.Name("size"), [argument]):
                return reduce(partial(_arithmetic, ast.Mult, False), _axes(walk(argument)), 1)
            case ast.Call(ast.Name(function), args) if function != "flat":
                return _by_axis(partial(_function, function), *map(walk, args))
        fixed = {name: _by_axis(_fixed, values[name]) for name in names_in(text) if name in values}
        return evaluate(text, fixed, strict=strict)

    def truth(node: ast.expr) -> bool:
        return _compared(ast.NotEq, walk(node), 0)

    return walk(tree)


def _axes(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _by_axis(function: Callable[..., Any], *operands: Any) -> Any:
    group = next((operand for operand in operands if isinstance(operand, tuple)), None)
    if group is None:
        return function(*operands)
    return tuple(map(function, *(x if isinstance(x, tuple) else (x,) * len(group) for x in operands)))


def _fixed(value: Any) -> Any:
    return value.fixed() if is_symbol(value) else value


def _are_integers(*operands: Any) -> bool:
    return all(isinstance(typical(operand), int) for operand in operands)


def _compared(kind: type, a: Any, b: Any) -> bool:
    symbol = next(filter(is_symbol, (a, b)), None)
    if symbol is None:
        return bool(_OPERATORS[kind](a, b))
    if kind in (ast.Gt, ast.GtE):
        a, b = b, a
    sign = "<" if kind in (ast.Lt, ast.Gt) else "<=" if kind in (ast.LtE, ast.GtE) else "=="
    return bool(symbol.trace.compare(a, sign, b) != (kind is ast.NotEq))


def _arithmetic(kind: type, strict: bool, a: Any, b: Any) -> Any:
    by_zero = kind in (ast.Div, *_DIVISIONS) and _compared(ast.Eq, b, 0)
    if by_zero and strict and kind in _DIVISIONS:
        raise ZeroDivisionError
    symbol = next(filter(is_symbol, (a, b)), None)
    if symbol is not None and not by_zero:
        if _are_integers(a, b) and kind in _RING | _DIVISIONS:
            result = (_RING | _DIVISIONS)[kind](a, b)
            if -(2**63) <= typical(result) < 2**63:  # Past that, it wraps around.
                symbol.trace.guard("-2**63 <= {} < 2**63", result)
                return result
        elif kind in _ON_FLOATS:
            value = _with_numpy(_OPERATORS[kind], typical(a), typical(b))
            return symbol.trace.atom(value, f"float({{}}) {_ON_FLOATS[kind]} {{}}", a, b)
    return applied(_with_numpy, _OPERATORS[kind], a, b)


def _function(name: str, *operands: Any) -> Any:
    if name == "float":
        return applied(float, *operands)
    if name in _ON_INTEGERS and _are_integers(*operands) and all(x > -(2**63) for x in operands):
        return applied(_ON_INTEGERS[name], *(x + 0 for x in operands))
    result = applied(_with_numpy, _FUNCTIONS[name], *operands)
    return _fixed(result) if isinstance(typical(result), bool) else result


def _with_numpy(function: Callable[..., Any], *operands: Any) -> Any:
    # The text keeps 1 from 1.0, and 0.0 from -0.0.
    return _remembered(function, operands, repr(operands))


@lru_cache(256)
def _remembered(function: Callable[..., Any], operands: tuple[Any, ...], text: str) -> Any:
    numbers = (np.asarray(int(x) if isinstance(x, bool) else x) for x in operands)
    with np.errstate(all="ignore"):
        return np.asarray(function(*numbers)).tolist()
