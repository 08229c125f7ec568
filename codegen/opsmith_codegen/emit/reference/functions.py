"""How a reference computes each function of the table."""

from __future__ import annotations

import ast
import re

from opsmith.core.expressions import CONSTANTS
from opsmith.core.functions import FUNCTIONS, Function


def callee(function: Function) -> str:
    """NumPy's function, or else a helper."""
    return function.name if function.formula or takes_like(function) else ".".join(function.source)


def takes_like(function: Function) -> bool:
    """Whether it goes through Python's own numbers, and must be told the type of array to return."""
    called = (FUNCTIONS[name] for name in re.findall(r"(\w+)\(", function.formula))
    return function.source[0] == "math" or any(map(takes_like, called))


def function_helpers() -> dict[str, str]:
    """The text of a helper for each function that NumPy lacks."""
    return {name: _helper(function) for name, function in FUNCTIONS.items() if callee(function) == name}


def _helper(function: Function) -> str:
    if function.formula:
        body = _in_numpy(function.formula)
    else:
        ufunc = f"np.frompyfunc({function.python}, {len(function.arguments)}, 1)"
        body = f"np.asarray({ufunc}({', '.join(function.arguments)}), np.float64, like=like)"
    parameters = [f"{argument}: Array" for argument in function.arguments]
    parameters += ["like: Any = None"] * takes_like(function)
    return f"def {function.name}({', '.join(parameters)}) -> Array:\n    return {body}"


def _in_numpy(formula: str) -> str:
    tree = ast.parse(formula, mode="eval")
    for node in list(ast.walk(tree)):
        match node:
            case ast.Call(ast.Name(name)):
                node.func = ast.Name(callee(FUNCTIONS[name]))
                node.args += [ast.Name("like")] * takes_like(FUNCTIONS[name])
            case ast.Name(name) if name in CONSTANTS:
                node.id = f"np.{name}"
    return ast.unparse(tree)
