"""Solves sizes that may be PyTorch's symbols, without fixing them to the values that they now have."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from opsmith.core.expressions import CONSTANTS, evaluate, names_in
from opsmith.core.signature import Param, Signature
from opsmith.core.sizes import Shape, Sizes, Solver, solve

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.eq,  # and then negated, for a group as a whole
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "max": torch.sym_max,
    "min": torch.sym_min,
    "int": torch.sym_int,
    "float": torch.sym_float,
    "floor": lambda x: torch.sym_float(math.floor(x)),
    "ceil": lambda x: torch.sym_float(math.ceil(x)),
}


def is_symbolic(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(is_symbolic, value))
    return isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)


def solve_symbols(signature: Signature, shapes: Mapping[str, Shape], params: Mapping[str, Any]) -> Sizes:
    """As `solve`. With symbols, what decides no shape is left for the real call to check."""
    if not is_symbolic([*shapes.values(), *params.values()]):
        return solve(signature, shapes, params)
    texts = [dim.size for dim in signature.dims] + [param.default for param in signature.params]
    used = {name for text in texts if text for name in names_in(text)}
    kept = tuple(param for param in signature.params if param.type != "float" or param.name in used)
    return solve(replace(signature, params=kept, require=()), shapes, params, _SymbolicSolver)


class _SymbolicSolver(Solver):
    @staticmethod
    def convert(param: Param, value: Any) -> Any:
        return value if is_symbolic(value) else Solver.convert(param, value)

    def _evaluate(self, name: str, text: str) -> Any:
        if any(is_symbolic(self.values.get(other)) for other in names_in(text)):
            return _walk(ast.parse(text, mode="eval").body, self.values)
        return super()._evaluate(name, text)


def _walk(node: ast.expr, values: Mapping[str, Any]) -> Any:
    """A comparison becomes a guard of the compiled graph. A rare function fixes its arguments."""
    walk = functools.partial(_walk, values=values)
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return values[name] if name in values else CONSTANTS[name]
        case ast.UnaryOp(ast.Not(), operand):
            return not walk(operand)
        case ast.UnaryOp(ast.USub(), operand):
            return _by_axis(operator.neg, walk(operand))
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return _by_axis(_ARITHMETIC[type(op)], walk(left), walk(right))
        case ast.BoolOp(op, operands):
            return (all if isinstance(op, ast.And) else any)(map(walk, operands))
        case ast.Compare(left, [comparison], [right]):
            holds = all(_axes(_by_axis(_COMPARISONS[type(comparison)], walk(left), walk(right))))
            return holds != isinstance(comparison, ast.NotEq)
        case ast.IfExp(test, body, orelse):
            return walk(body if walk(test) else orelse)
        case ast.Call(ast.Name("size"), [argument]):
            return math.prod(_axes(walk(argument)))
        case ast.Call(ast.Name(function), arguments) if function in _FUNCTIONS:
            return _by_axis(_FUNCTIONS[function], *map(walk, arguments))
    text = ast.unparse(node)
    named = (name for name in names_in(text) if name in values or name not in CONSTANTS)
    return evaluate(text, {name: _by_axis(_fixed, values[name]) for name in named})


def _axes(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _by_axis(function: Callable[..., Any], *operands: Any) -> Any:
    group = next((operand for operand in operands if isinstance(operand, tuple)), None)
    if group is None:
        return function(*operands)
    spread = [operand if isinstance(operand, tuple) else (operand,) * len(group) for operand in operands]
    return tuple(map(function, *spread))


def _fixed(value: Any) -> Any:
    if isinstance(value, torch.SymFloat):
        return float(value)
    return int(value) if isinstance(value, torch.SymInt) else value
