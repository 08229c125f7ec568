"""Runs a reference without computing anything, and so gets a node for each of its statements."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from types import CodeType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opsmith.core.dtypes import FLOAT64, DType
from opsmith.core.problem import Problem
from opsmith.core.reference import arguments, summed
from opsmith.core.sizes import Shape

from . import folds, nodes
from .nodes import Node, OutOfReach

_MOST_AXES = 16  # in a group
_LOCALS = "<locals>"  # no spec can have this name


def _node(array: Any) -> Node:
    return array.node if isinstance(array, Lazy) else nodes.constant(np.asarray(array))


def _dtype_of(function: Callable[..., Any], *operands: Any, **options: Any) -> DType:
    """That of the function's result, where a Python function is taken to give floats."""
    ones = (np.ones(1, each.dtype) if isinstance(each, Lazy | np.ndarray) else each for each in operands)
    dtype = np.asarray(function(*ones, **options)).dtype
    return FLOAT64 if dtype.kind == "O" else dtype


def _elementwise(function: Callable[..., Any], *operands: Any) -> Lazy:
    own = [_node(each) if isinstance(each, Lazy | np.ndarray) else each for each in operands]
    return Lazy(nodes.elementwise(function, _dtype_of(function, *operands), *own))


def _reduction(name: str) -> Callable[..., Any]:
    def method(self: Lazy, axis: int | tuple[int, ...], **options: Any) -> Lazy:
        dtype = _dtype_of(getattr(np, name), self)
        axes = axis if isinstance(axis, tuple) else (axis,)
        return Lazy(folds.reduced(self.node, name, axes, dtype, **options))

    return method


class Lazy(NDArrayOperatorsMixin):
    """A node with the part of NumPy's interface that references use."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def T(self) -> Lazy:
        return self.transpose(*reversed(range(self.ndim)))

    def transpose(self, *axes: int) -> Lazy:
        return Lazy(nodes.transposed(self.node, axes))

    def reshape(self, *shape: Any) -> Lazy:
        lengths = shape[0] if isinstance(shape[0], Sequence) else shape
        return Lazy(nodes.reshaped(self.node, tuple(map(int, lengths))))

    def astype(self, dtype: Any) -> Lazy:
        return _elementwise(lambda value: value.astype(dtype), self)

    def narrowed(self, value: Any) -> Lazy:
        return Lazy(nodes.elementwise(lambda own, like: like.narrowed(own), FLOAT64, _node(value), like=True))

    sum, prod, max, min = map(_reduction, ["sum", "prod", "max", "min"])
    any, all, argmax, argmin = map(_reduction, ["any", "all", "argmax", "argmin"])

    def __getitem__(self, key: Any) -> Lazy:
        keys = list(key) if isinstance(key, tuple) else [key]
        if not all(part is None or part is ... or isinstance(part, slice) for part in keys):
            return Lazy(nodes.gathered(self.node, [_node(part) for part in keys[1:]]))
        at = keys.index(...) if ... in keys else len(keys)
        keys[at : at + 1] = [slice(None)] * (self.ndim - sum(isinstance(part, slice) for part in keys))
        return Lazy(nodes.sliced(self.node, keys))

    def __setitem__(self, key: Any, value: Any) -> None:
        raise OutOfReach  # An element of a recurrence follows from all the steps before it.

    def __bool__(self) -> bool:
        raise OutOfReach

    def __iadd__(self, other: Any) -> Any:
        return _elementwise(folds.continued, self, other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *operands: Any, **options: Any) -> Any:
        if method == "accumulate" and options == {"axis": -1}:
            return Lazy(folds.accumulated(ufunc, self.node, _dtype_of(ufunc.accumulate, self)))
        if method != "__call__" or options:
            raise OutOfReach
        return _elementwise(ufunc, *operands)

    def __array_function__(
        self, function: Any, types: Collection[type], args: tuple[Any, ...], options: Mapping[str, Any]
    ) -> Any:
        match function.__name__, args:
            case "asarray", (operand, *dtype):
                convert = functools.partial(np.asarray, dtype=dtype[0] if dtype else None)
                source = _node(operand)
                return Lazy(nodes.elementwise(convert, _dtype_of(convert, Lazy(source)), source, like=True))
            case "zeros" | "full", (shape, *rest):

                def make(shape: Shape, like: Any) -> Any:
                    return function(shape, *rest, like=like)

                return Lazy(nodes.filled(tuple(map(int, shape)), function((), *rest).dtype, make))
            case "shape", _:
                return self.shape
            case "any", (_,) if not options:
                return False  # A test for reads out of range. The kernels make their own, of every read.
            case ("any" | "all") as name, (_,):
                return getattr(self, name)(**options)
            case "where", _:
                return _elementwise(np.where, *args)
            case "einsum", (subscripts, a, b):
                return Lazy(folds.contracted(subscripts, _node(a), _node(b)))
        raise OutOfReach


class _NumPy:
    """Is `np` to a reference. What makes a large array out of nothing makes a lazy one."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def arange(self, *ends: int) -> Lazy:
        steps = range(*ends)
        return Lazy(nodes.counting(steps.start, steps.stop))

    def indices(self, shape: Shape, dtype: DType) -> Lazy:
        return Lazy(nodes.coordinates(tuple(map(int, shape))))

    def full(self, shape: Shape, value: Any, dtype: Any = None, like: Any = None) -> Any:
        return self.broadcast_to(value, shape) if like is None else np.full(shape, value, dtype, like=like)

    def broadcast_to(self, array: Any, shape: Any) -> Any:
        shape = tuple(map(int, np.atleast_1d(shape)))
        if not isinstance(array, Lazy) and len(shape) <= 1 and sum(shape) <= _MOST_AXES:
            return np.broadcast_to(array, shape)  # It may be a group's value, which decides a branch.
        return Lazy(nodes.broadcast(_node(array), shape))


def _scatter(combine: np.ufunc, total: Lazy, position: Any, terms: Any) -> None:
    total.node = folds.scattered(combine, total.node, _node(position), _node(terms))


def _masked_einsum(subscripts: str, a: Any, b: Any, kept: Any) -> Lazy:
    def finite(value: Any) -> Any:
        if np.any(np.isnan(value) | np.isinf(value)):  # Its products with zero would not be zero.
            raise OutOfReach
        return value

    masked, checked = _elementwise(np.where, kept, a, 0), _elementwise(finite, b)
    return Lazy(folds.contracted(subscripts, masked.node, checked.node))


def _one_block(loops: Sequence[int], *_: Any) -> list[tuple[slice, ...]]:
    return [tuple(slice(0, length) for length in loops)] if all(loops) else []


@functools.lru_cache(64)
def _compiled(source: str) -> CodeType:
    """The module of a reference that returns all its variables."""
    tree = ast.parse(source)
    function = next(node for node in tree.body if getattr(node, "name", "") == "reference")
    assert isinstance(function, ast.FunctionDef)
    function.body[-1:] = [ast.Return(ast.Call(ast.Name(_LOCALS, ast.Load()), [], []))]
    return compile(ast.fix_missing_locations(tree), "reference.py", "exec")


def trace(
    source: str, problem: Problem, inputs: Mapping[str, Node]
) -> tuple[dict[str, Node], dict[str, Node]]:
    """The outputs of the reference with this text, each in its own shape, and all its arrays by name."""
    names: dict[str, Any] = {_LOCALS: locals}
    exec(_compiled(source), names)
    names.update(np=_NumPy(), blocks=_one_block, scatter=_scatter, masked_einsum=_masked_einsum)
    if gather := names.get("gather"):
        names["gather"] = lambda tensor, *positions: gather(Lazy(_node(tensor)), *positions)

    signature, sizes = problem.signature, problem.sizes
    given = arguments(signature, sizes, {name: Lazy(node) for name, node in inputs.items()})
    variables = names["reference"](*given, outputs=problem.outputs, like=Lazy(_node(0.0)))
    outputs = {}
    for name in problem.outputs:
        tensor, result = signature.tensors[name], Lazy(_node(variables["results"][name]))
        outputs[name] = summed(tensor, sizes, result).reshape(sizes.shape(tensor)).node
    del variables["like"]
    return outputs, {name: each.node for name, each in variables.items() if isinstance(each, Lazy)}
