"""Prints typed expressions. Both sides of a conditional are computed; only range checks are guarded."""

from __future__ import annotations

from opsmith.core.functions import FUNCTIONS
from opsmith_codegen import ir

from .code import (
    COORDINATE,
    LONGEST,
    Code,
    Level,
    call,
    conjunction,
    infix,
    joint_axes,
    literal,
    negation,
    subscript,
)
from .functions import callee, takes_like
from .nests import in_order, inside, position
from .reductions import Reducer
from .scope import Scope

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
# Python's own numbers raise where these give inf, NaN or 0.
_PARTIAL = {"/": "np.divide", "//": "np.floor_divide", "%": "np.remainder", "**": "np.power"}


def value(node: ir.Expr, scope: Scope) -> Code:
    """The code of an operand. What must come before it is written to the scope."""
    if known := scope.recall(node):
        return known
    code = _unnamed(node, scope)
    simple = not node.children or (isinstance(node, ir.Read) and "(" not in code.text)  # a view
    if not simple and (node in scope.function.shared or len(code.text) > LONGEST):
        return scope.remember(node, code)
    return code


def stored(node: ir.Expr, scope: Scope, *, whole: bool = False) -> Code:
    """The code of a value that a kernel holds in its accumulation type, even if the host computes it."""
    code = _unnamed(node, scope) if whole else value(node, scope)
    return real(code) if node.uniform and node.type == "float" else code


def real(code: Code) -> Code:
    return Code(f"np.asarray({code.text}, np.float64, like=like)", code.axes)


def _unnamed(node: ir.Expr, scope: Scope) -> Code:
    function = scope.function
    coordinate = (COORDINATE,) if node.group else ()
    match node:
        case ir.Const():
            return literal(node.value)
        case ir.Param(name=name) | ir.Extent(dim=name):
            return Code(function.name(name), coordinate)
        case ir.Index(group=None):
            return _positions(node, scope)
        case ir.Index():
            block = subscript([scope.blocks.get(node, ":")])
            return Code(f"coordinates({function.name(node.dim)}){block}", (node, COORDINATE))
        case ir.Inlined():
            return value(node.value, scope)
        case ir.Read():
            return _read(node, scope)
        case ir.Reduce():
            return Reducer(value, stored).reduce(node, scope)
        case ir.Apply(op="if"):
            return _conditional(node, scope)
        case ir.Apply(op="and" | "or"):
            return _logic(node, scope)
        case ir.Apply(op="size", args=(ir.Extent(dim=dim),)):
            return Code(function.count(dim))
        case ir.Apply(op="size", args=(lengths,)):
            code = value(lengths, scope)
            return code.then(".prod(axis=-1)", code.axes[:-1])
        case ir.Apply(op="flat", args=(index, ir.Extent() as extent)):
            return _flat(value(index, scope), extent, scope)
        case ir.Apply(op="unflat", args=(place, ir.Extent(dim=dim))):
            code = value(place, scope)
            axes = (*code.axes, COORDINATE)
            return Code(f"unflat({code.aligned(axes).text}, {function.name(dim)})", axes)
        case ir.Apply():
            return _operation(node, [value(arg, scope) for arg in node.args])
    raise AssertionError(f"unknown node {node}")


def _flat(index: Code, extent: ir.Extent, scope: Scope) -> Code:
    if not extent.group:
        return index
    if index.axes and COORDINATE not in index.axes:
        index = index.then("[..., None]", index.axes)
    axes = tuple(axis for axis in index.axes if axis is not COORDINATE)
    return Code(f"flat({index.text}, {scope.function.name(extent.dim)})", axes)


def _operation(node: ir.Apply, args: list[Code]) -> Code:
    op, first, last = node.op, args[0], node.args[-1]
    if op in ir.COMPARISONS:
        constant_first = isinstance(node.args[0], ir.Const | ir.Extent) and not node.args[1].uniform
        test = infix(_MIRRORED.get(op, op), *args[::-1]) if constant_first else infix(op, *args)
        if COORDINATE not in test.axes:
            return test
        return Code(f"np.{'any' if op == '!=' else 'all'}({test.text}, axis=-1)", test.axes[:-1])
    if op == "**" and isinstance(last, ir.Const) and last.value == 2 and first.axes:
        return infix(op, first, literal(2))
    if op == "**" and node.type == "int":
        return call("int_power", *args)
    if op in _PARTIAL:
        safe = op != "**" and (joint_axes(*args) or (isinstance(last, ir.Const) and last.value != 0))
        return infix(op, *args) if safe else call(_PARTIAL[op], *args)
    match op:
        case "+" | "-" | "*" | "&" | "|" | "^":
            return infix(op, *args)
        case "<<" | ">>":
            return call("np.left_shift" if op == "<<" else "np.right_shift", *args)
        case ir.RANDOM:
            return call("uniform", *args, Code("like"))
        case "saturated_difference":
            return call(op, *args)
        case "neg":
            return Code(f"-{first.within(Level.POWER)}", first.axes, Level.SIGN)
        case "not":
            return negation(first)
        case "float":
            return infix("*", literal(1.0), first) if node.uniform else real(first)
        case "int":
            return infix("*", literal(1), first) if last.type == "bool" else call("truncate", first)
    function = FUNCTIONS[op]
    return call(callee(function), *args, *[Code("like")] * (takes_like(function) and not node.uniform))


def _logic(node: ir.Apply, scope: Scope) -> Code:
    first, second = node.args
    left = value(first, scope)
    if second.can_fail:
        left = scope.variable(left, "test")
        scope = scope.guarded(left if node.op == "and" else negation(left))
    op = node.op if node.uniform else {"and": "&", "or": "|"}[node.op]
    return infix(op, left, value(second, scope))


def _conditional(node: ir.Apply, scope: Scope) -> Code:
    condition, *sides = node.args
    test = value(condition, scope)
    scopes = [scope, scope]
    if any(side.can_fail for side in sides):
        test = scope.variable(test, "test")
        scopes = [scope.guarded(test), scope.guarded(negation(test))]
        on_both_sides = _certain(sides[0]).keys() & _certain(sides[1]).keys()
        for part in _certain(sides[0]):
            if part in on_both_sides and part.reduces:
                scope.remember(part, value(part, scope))
    needs_type = not node.uniform and (condition.uniform or all(side.uniform for side in sides))
    then, otherwise = ((stored if needs_type else value)(*pair) for pair in zip(sides, scopes))
    if not condition.uniform:
        return call("np.where", test, then, otherwise)
    axes = joint_axes(then, otherwise)
    then, otherwise = (scope.spread(side, axes, node.group) for side in (then, otherwise))
    text = f"{then.within(Level.LOGIC)} if {test.within(Level.LOGIC)} else {otherwise.text}"
    return Code(text, axes, Level.CONDITIONAL)


def _certain(node: ir.Expr) -> dict[ir.Expr, None]:
    """The parts that may fail and are evaluated whenever the node is, innermost first."""
    if not node.can_fail:
        return {}
    parts = [] if isinstance(node, ir.Reduce) else [_certain(child) for child in node.children]
    if isinstance(node, ir.Apply) and node.op in ("if", "and", "or"):
        both = {part: None for part in parts[1] if part in parts[2]} if node.op == "if" else {}
        parts = [parts[0], both]
    return {part: None for found in (*parts, {node: None}) for part in found}


def _read(node: ir.Read, scope: Scope) -> Code:
    """Slices the axes that have an index to themselves, and gathers along the others."""
    function = scope.function
    sliced: dict[int, ir.Index] = {}
    for at, index in enumerate(node.indices):
        others = (*node.indices[:at], *node.indices[at + 1 :])
        if node.inside[at] and isinstance(index, ir.Index) and not any(index in o.free for o in others):
            sliced[at] = index
    keys = [scope.blocks.get(sliced[at], ":") if at in sliced else ":" for at in range(len(node.indices))]
    tensor = function.name(node.tensor) + subscript(keys)
    gathered = [at for at in range(len(node.indices)) if at not in sliced]
    if not gathered:
        return Code(tensor, tuple(sliced.values()))

    if (order := [*sliced, *gathered]) != sorted(order):
        tensor += f".transpose({', '.join(map(str, order))})"
    if node.type != "float" and any(
        p.type == "float" or isinstance(p, ir.Read) for p in ir.walk(*node.indices)
    ):
        tensor = f"np.asarray({tensor}, like=like)"  # rounding may decide the position
    extents = [function.extent(dim) for dim in node.dims]
    checked = [at for at in gathered if not node.inside[at]]
    function.shared.update(node.indices[at] for at in checked)
    positions = [_position(node.indices[at], extents[at], scope, inside=node.inside[at]) for at in gathered]
    axes = joint_axes(*positions)
    arguments = ", ".join(place.aligned(axes).text for place in positions)
    read = Code(f"gather({tensor}, {arguments})", (*sliced.values(), *axes))
    if not checked:
        return read
    within = conjunction([value(inside(node.indices[at], extents[at]), scope) for at in checked])
    if node.outside is not None:
        return call("np.where", within, read, literal(node.outside.value))
    _check(node.tensor, within, scope)
    return read


def _position(index: ir.Expr, extent: ir.Extent, scope: Scope, *, inside: bool) -> Code:
    if isinstance(index, ir.Index) and inside:
        return _positions(index, scope)
    return value(position(index, extent), scope)


def _positions(index: ir.Index, scope: Scope) -> Code:
    """The row-major positions that an index takes."""
    block = scope.blocks.get(index)
    return Code(f"np.arange({f'{block}.start, {block}.stop' if block else scope.length(index)})", (index,))


def _check(tensor: str, within: Code, scope: Scope) -> None:
    outside = conjunction([*scope.guards, negation(within)])
    other_loops = in_order(set(scope.loops) - set(outside.axes))
    runs = f"{scope.volume(other_loops)} and " if other_loops else ""
    scope.write(f"if {runs}np.any({outside.text}):")
    scope.write(f"    raise IndexError({literal(f'{tensor}: an index is out of range').text})")
