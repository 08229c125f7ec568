"""Sorts the arguments of a call of a spec into its inputs and params, and checks their types."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from opsmith.core.signature import Param, Signature, Tensor
from opsmith_codegen import ir

from ..diagnostics import suggest
from ..namespace import Scope
from ..operators import convert, widest
from ..typecheck import Checker

_TYPES: dict[str, ir.Type] = {"float": "float", "bool": "bool", "choice": "choice"}


@dataclass(frozen=True)
class Arguments:
    tensors: dict[str, str]  # each supplied input -> the caller's tensor or temporary
    params: dict[str, ir.Expr | tuple[ir.Expr, ...]]  # a tuple has a value for each axis of a group
    nodes: dict[str, ast.expr]


def sort_arguments(checker: Checker, call: ast.Call, callee: Signature) -> Arguments:
    names = callee.input_names
    if len(call.args) > len(names):
        message = f"{callee.name} takes {len(names)} input{'s' * (len(names) != 1)}, got {len(call.args)}"
        raise checker.fail(call.args[len(names)], message, "pass params by name")
    nodes = dict(zip(names, call.args))
    for keyword in call.keywords:
        if keyword.arg not in (*names, *callee.param_names):
            fix = suggest(keyword.arg or "", [*names, *callee.param_names])
            raise checker.fail(keyword, f"{callee.name} has no argument `{keyword.arg or '**'}`", fix)
        if keyword.arg in nodes:
            raise checker.fail(keyword, f"`{keyword.arg}` is passed twice", "remove one")
        nodes[keyword.arg or ""] = keyword.value
    nodes = {name: node for name, node in nodes.items() if getattr(node, "value", node) is not None}
    declared: list[Tensor | Param] = [*callee.inputs, *callee.params]
    for each in declared:
        if each.name not in nodes and each.default is None:
            raise checker.fail(call.func, f"{callee.name} needs `{each.name}`", f"pass `{each.name}=...`")
    return Arguments(
        {t.name: _tensor(checker, nodes[t.name], t, callee) for t in callee.inputs if t.name in nodes},
        {p.name: _param(checker, nodes[p.name], p, callee) for p in callee.params if p.name in nodes},
        nodes,
    )


def _tensor(checker: Checker, node: ast.expr, tensor: Tensor, callee: Signature) -> str:
    names = checker.names
    if isinstance(node, ast.Name) and not any(
        node.id in own for own in (names.tensors, names.params, names.groups)
    ):
        raise checker.unknown_name(node, Scope())
    if not isinstance(node, ast.Name) or node.id not in names.tensors or names.tensors[node.id].formula:
        message = f"`{tensor.name}` of {callee.name} takes a whole tensor or temporary"
        raise checker.fail(node, message, "assign the value to a name first, and pass that name")
    type = names.tensors[node.id].type
    if widest(type, tensor.kind) != tensor.kind:
        message = f"`{node.id}` holds {type}s, but `{tensor.name}` of {callee.name} takes {tensor.kind}s"
        raise checker.fail(node, message, "convert it in a statement of its own")
    return node.id


def _param(
    checker: Checker, node: ast.expr, param: Param, callee: Signature
) -> ir.Expr | tuple[ir.Expr, ...]:
    if param.type == "ints" and isinstance(node, ast.Tuple | ast.List):
        return tuple(_value(checker, each, param, callee) for each in node.elts)
    return _value(checker, node, param, callee)


def _value(checker: Checker, node: ast.expr, param: Param, callee: Signature) -> ir.Expr:
    type, what = _TYPES.get(param.type, "int"), f"`{param.name}` of {callee.name}"
    value = checker.expression(node, Scope())
    if not value.uniform:
        raise checker.fail(
            node, f"{what} is a param, and cannot depend on a tensor", "use only params and dims"
        )
    if type == "choice" or value.type == "choice":
        if not (options := _options(checker, value)) or not set(options) <= set(param.options):
            expected = (
                "one of " + ", ".join(f'"{each}"' for each in param.options) if param.options else "a number"
            )
            raise checker.fail(node, f"{what} takes {expected}", "pass that")
        return value
    is_flag = isinstance(value, ir.Const) and value.type == "int" and value.value in (0, 1)
    if (widest(type, value.type) != type and not is_flag) or (value.group and param.type != "ints"):
        got = "a group" if value.group else f"of type {value.type}"
        raise checker.fail(node, f"{what} is of type {type}, but this is {got}", f"pass one {type}")
    return convert(value, type)


def _options(checker: Checker, value: ir.Expr) -> list[str]:
    """The strings that a choice may be."""
    match value:
        case ir.Const(type="choice"):
            return [value.value]
        case ir.Param(type="choice"):
            return list(checker.names.options[value.name])
        case ir.Apply(type="choice", args=(_, *sides)):
            return [option for side in sides for option in _options(checker, side)]
    return []
