"""Lays out the file of a reference: its imports, the helpers that it uses, and the function."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import cache
from importlib import resources

from opsmith.core.expressions import evaluate
from opsmith_codegen import ir
from opsmith_codegen.ir.products import in_product_form
from opsmith_codegen.ir.recurrences import clock, grouped, needed
from opsmith_codegen.spec import Spec

from .code import Code, literal, tuple_of
from .expressions import real, stored
from .functions import function_helpers
from .reductions import DTYPES
from .scope import Function, Scope

_PARAM_TYPES = {"float": "float", "bool": "bool", "choice": "str", "ints": "Array"}
_OWN_WORDS = ("np", "math", "itertools", "Any", "Array", "Iterator", "Sequence", "IndexError", "len", "set")
_LOCALS = ("reference", "like", "outputs", "results", "wanted", "dict", "str", "int", "float", "bool")

_DOC = '''\
    """Computes the named outputs in float64, int64 and bool.

    A tensor has one axis for each index: factors are split, and a group is flattened. A group's dim or
    `ints` param holds one integer for each axis. `like` is an array of the type to compute with.
    """'''


@cache
def _helpers() -> dict[str, str]:
    """The text of each helper."""
    source = resources.files(__package__).joinpath("helpers.py").read_text("utf-8")
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    return {node.name: ast.get_source_segment(source, node) or "" for node in functions} | function_helpers()


def render_reference(spec: Spec, banner: str) -> str:
    """The text of `reference.py`. Its function takes the inputs, params and dims, in declared order."""
    signature = spec.signature
    arguments = {tensor.name: "Array" for tensor in signature.inputs}
    arguments |= {param.name: _PARAM_TYPES.get(param.type, "int") for param in signature.params}
    arguments |= {dim.name: "Array" if dim.ranks else "int" for dim in signature.dims}
    own_names = [*arguments, *(statement.name for statement in spec.statements)]
    function = Function(signature, own_names, frozenset((*_OWN_WORDS, *_LOCALS, *_helpers())))
    _write_statements(spec, function)

    head = [f"    {function.spelling[name]}: {annotation}," for name, annotation in arguments.items()]
    every_output = tuple_of(literal(tensor.name).text for tensor in signature.outputs)
    head += ["    *,", f"    outputs: Sequence[str] = {every_output},", "    like: Any = None,"]
    lines = ['@np.errstate(all="ignore")', "def reference(", *head, ") -> dict[str, Array]:", _DOC]
    body = "\n".join([*lines, *_preamble(spec, function), *function.lines])
    definitions = [*_used_helpers(body), body]
    # Python would read `coding:` on the first line as the file's encoding.
    first = re.sub(r"coding(?=[:=])", "coding ", _comment(banner))
    if "np.where(" in body:  # Given untyped operands, mypy takes it for the form that returns a tuple.
        first += '\n# mypy: disable-error-code="attr-defined"'
    top = f'{first}\n"""The NumPy reference of `{spec.name}`."""\n\n{_imports(definitions)}\n\nArray = Any'
    return "\n\n\n".join([top, *definitions]) + "\n"


def _comment(text: str) -> str:
    return "# " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).strip()


def _write_statements(spec: Spec, function: Function) -> None:
    outputs = [tensor.name for tensor in spec.signature.outputs]
    statements = in_product_form(spec.statements, spec.signature.narrow)
    needs = {output: needed(statements, [output]) for output in outputs}
    groups = [
        (group, [name for name in outputs if group[0].name in needs[name]]) for group in grouped(statements)
    ]

    lines = function.lines
    conditional = any(0 < len(users) < len(outputs) for _, users in groups)
    lines += ["    wanted = set(outputs)"] * conditional + ["    results: dict[str, Array] = {}"]
    for group, users in groups:
        if not users:
            continue
        lines += ["", f"    {_comment(group[0].text)}"]
        if len(users) < len(outputs):
            lines.append(f"    if wanted & {{{', '.join(literal(name).text for name in users)}}}:")
        scope = Scope(function, 1 + (len(users) < len(outputs)), group[0].indices)
        if group[0].step:
            _write_loop(group, scope)
        else:
            _write_statement(group[0], scope)
        for statement in group:
            if statement.output:
                scope.write(
                    f"results[{literal(statement.output).text}] = {function.spelling[statement.name]}"
                )
    lines += ["", "    return {name: results[name] for name in outputs}"]


def _code_of(statement: ir.Statement, scope: Scope) -> Code:
    scope.function.shared.clear()
    scope.function.share(statement.value)
    return stored(statement.value, scope, whole=True)


def _write_statement(statement: ir.Statement, scope: Scope) -> None:
    code, name = _code_of(statement, scope), scope.function.spelling[statement.name]
    spread = scope.spread(code, statement.indices)
    # Given untyped arrays, a type checker takes `np.where` to return a tuple, which has no `transpose`.
    if code.text.startswith("np.where(") and spread != code:
        scope.write(f"{name}: Array = {code.text}")
        scope.write(f"{name} = {scope.spread(Code(name, code.axes), statement.indices).text}")
    else:
        scope.write(f"{name}: Array = {spread.text}")
    if statement.name in scope.function.signature.narrow:
        scope.write(f"{name} = narrowed({name}, like)")


def _write_loop(loop: Sequence[ir.Statement], scope: Scope) -> None:
    """Each step is a slice of length 1, which the statements fill in turn."""
    function, index = scope.function, clock(loop[0])
    for statement in loop:
        start = f"{scope.shape(statement.indices)}, 0, {DTYPES[statement.kind]}"
        scope.write(f"{function.spelling[statement.name]}: Array = np.full({start}, like=like)")
    step = function.names.fresh(index.name)
    scope.write(
        f"for {step} in each_step({scope.length(index)}, {bool(loop[0].step and loop[0].step.reverse)}):"
    )
    for statement in loop:
        assert statement.step
        inner = Scope(function, scope.indent + 1, statement.indices, {clock(statement): step})
        if statement is not loop[0]:
            inner.write(_comment(statement.text))
        code = inner.spread(inner.variable(_code_of(statement, inner)), statement.indices)
        place = f"{function.spelling[statement.name]}, {statement.step.slot}, {step}"
        inner.write(f"store_step({literal(statement.name).text}, {place}, {code.text})")


def _preamble(spec: Spec, function: Function) -> list[str]:
    """Fills in the absent inputs, and makes arrays of the groups."""
    signature, defaults = spec.signature, []
    for tensor in signature.inputs:
        if tensor.default is not None and tensor.name in function.used:
            constant = literal(evaluate(tensor.default, {}))
            constant = real(constant) if tensor.kind == "float" else constant
            name, shape = function.name(tensor.name), tuple_of(map(function.count, tensor.dims))
            defaults += [
                f"    if {name} is None:",
                f"        {name} = np.broadcast_to({constant.text}, {shape})",
            ]
    groups = [param.name for param in signature.params if param.type == "ints"]
    groups += [dim.name for dim in signature.dims if dim.ranks]
    used = [function.spelling[name] for name in groups if name in function.used]
    return [*(f"    {name} = np.array({name}, np.int64)" for name in used), *defaults]


def _names_in(source: str) -> set[str]:
    code = re.sub(
        r'""".*?"""|"(?:[^"\\\n]|\\.)*"|\'(?:[^\'\\\n]|\\.)*\'|#[^\n]*', "", source, flags=re.DOTALL
    )
    return set(re.findall(r"(?<![\w.])\w+", code))


def _used_helpers(body: str) -> list[str]:
    helpers, used = _helpers(), _names_in(body)
    for name in reversed(helpers):  # a helper calls only earlier ones
        if name in used:
            used |= _names_in(helpers[name])
    return [text for name, text in helpers.items() if name in used]


def _imports(definitions: list[str]) -> str:
    used = _names_in("\n".join(definitions))
    lines = [f"import {module}" for module in ("itertools", "math") if module in used]
    abstract = ", ".join(name for name in ("Iterator", "Sequence") if name in used)
    lines += [f"from collections.abc import {abstract}", "from typing import Any", "", "import numpy as np"]
    return "\n".join(lines)
