"""How OpenCL C spells constants, operators, functions and comments."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

from opsmith.core.functions import FUNCTIONS
from opsmith_codegen import ir

TYPES = {"float": "acc_t", "int": "long", "bool": "bool"}
SUFFIXES = {"float": "f", "int": "i", "bool": "b"}

CONDITIONAL, OR, AND, COMPARISON, SUM, PRODUCT, PREFIX, ATOM = range(8)
_INFIX = {
    "or": ("||", OR),
    "and": ("&&", AND),
    **{op: (op, COMPARISON) for op in ir.COMPARISONS},
    **{op: (op, SUM) for op in "+-"},
    **{op: (op, PRODUCT) for op in "*/"},
}
_BITS = ("&", "|", "^")
_PREFIX = {"neg": "-", "not": "!", "float": "(acc_t)", "int": "(long)"}

# These have a form for each type of operand in `functions.h`. Any other function is the built-in of its name.
_HELPERS = {"//": "quotient", "%": "modulo", "**": "power", "<<": "raised", ">>": "lowered"}
_HELPERS |= {ir.SORT_KEY: "ordered"}
_HELPERS |= {name: name for name, function in FUNCTIONS.items() if function.opencl}

# What costs less on short integers. Compilers narrow the sums and products that lead to these by themselves.
SHORTENED = {*ir.COMPARISONS, "//", "%", "float"}
SHORTENED |= {name for name, function in FUNCTIONS.items() if "s" in function.opencl}


class Text(NamedTuple):
    code: str
    strength: int = ATOM

    def within(self, strength: int) -> str:
        return self.code if self.strength >= strength else f"({self.code})"


def literal(value: float | int | bool) -> Text:
    if isinstance(value, bool):
        return Text(str(value).lower())
    if isinstance(value, int):
        return Text("LONG_MIN") if value == -(2**63) else Text(f"{value}L", PREFIX if value < 0 else ATOM)
    return Text(f"REAL({value!r})")


def short_operation(node: ir.Apply, args: list[Text]) -> Text:
    """One of `SHORTENED`, on integers that fit in `short_t`."""
    if node.op in _HELPERS:
        return call(f"{_HELPERS[node.op]}_s", *args)
    return operation(node, [Text(f"(short_t){arg.within(ATOM)}", PREFIX) for arg in args])


def operation(node: ir.Apply, args: list[Text]) -> Text:
    op, operand = node.op, node.args[0].type
    if op == "/" and node.args[1].free < node.args[0].free:
        return call("divided", *args)
    if op in _INFIX:
        sign, strength = _INFIX[op]
        # Compilers warn about `a && b || c` and `a < b == c`.
        left = max(strength, COMPARISON) + (strength == COMPARISON)
        return Text(f"{args[0].within(left)} {sign} {args[1].within(max(left, strength + 1))}", strength)
    if op in _BITS:  # C binds these more loosely than comparisons.
        return Text(f"({args[0].within(PREFIX)} {op} {args[1].within(PREFIX)})")
    if op == "if":
        test, then, otherwise = args
        return Text(f"{test.within(OR)} ? {then.within(OR)} : {otherwise.code}", CONDITIONAL)
    if op == "int" and operand == "float":
        return call("truncate_f", *args)
    if op in _PREFIX:
        return Text(_PREFIX[op] + args[0].within(ATOM), PREFIX)
    if op == "**" and isinstance(node.args[1], ir.Const) and node.args[1].value == 2:
        return call(f"square_{SUFFIXES[operand]}", args[0])
    if op == ir.RANDOM:
        return call("drawn_i", Text("last_draw"), *args)
    if op in _HELPERS:
        return call(f"{_HELPERS[op]}_{SUFFIXES[operand]}", *args)
    return call(op, *args)


def call(function: str, *args: Text) -> Text:
    return Text(f"{function}({', '.join(arg.code for arg in args)})")


def comment(text: str) -> list[str]:
    """Line comments that no backslash, trigraph or odd character can escape from."""
    lines = []
    for line in textwrap.wrap(text, 100, subsequent_indent="    ", break_on_hyphens=False):
        plain = "".join(c if " " <= c <= "~" else f"U+{ord(c):04X}" for c in line)
        lines.append(f"// {plain.replace('??', '? ? ')}".rstrip("\\ "))
    return lines
