"""Prints typed statements in the spec's own syntax."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence

from opsmith.core.functions import FUNCTIONS
from opsmith_codegen import ir

from .recurrences import clock
from .text import BINARY, COMPARE, unparse

WIDTH = 106
_INDENT = "    "
_BREAKS = (
    r"(?<= else) ",
    r" (?=if )",
    r"(?<=[)\]]) (?=for )",
    r" (?=for )",
    r" (?=and |or )",
    r" (?=[+-] )",
    r" (?=[*/] )",
)

# How tightly each operator binds.
_LEVELS = {"if": 0, "or": 1, "and": 2, "not": 3, **dict.fromkeys(ir.COMPARISONS, 4)}
_LEVELS |= {"|": 5, "^": 6, "&": 7, "<<": 8, ">>": 8, "+": 9, "-": 9}
_LEVELS |= {"*": 10, "/": 10, "//": 10, "%": 10, "neg": 11, "**": 12}
_ATOM = 13

# These give all their operands the widest type among them.
_UNIFYING = {*BINARY, *COMPARE, "if", *(name for name, each in FUNCTIONS.items() if each.types == "number")}

Names = Mapping[ir.Index, str]


class Printer:
    def __init__(self, taken: Collection[str]) -> None:
        """`taken` holds the names that no loop may have, and that hide constants."""
        self.taken = taken

    def group(self, statements: Sequence[ir.Statement]) -> str:
        """A statement, or a loop of them."""
        first = statements[0]
        if not first.step:
            return self.statement(first)
        index = clock(first)
        head = f"for {index.name} in {f'reversed({index.dim})' if first.step.reverse else index.dim}:"
        body = "\n".join(self.statement(each, {clock(each): index.name}) for each in statements)
        return f"{head}\n{textwrap.indent(body, _INDENT)}"

    def statement(self, statement: ir.Statement, renamed: Names | None = None) -> str:
        names = {index: (renamed or {}).get(index, index.name) for index in statement.indices}
        target = statement.name + (f"[{', '.join(names.values())}]" if names else "")
        value, level = self._text(statement.value, names)
        if len(f"{target} = {value}") > WIDTH:
            return _wrapped(f"{target} = {value}" if level == _ATOM else f"{target} = ({value})")
        return f"{target} = {value}"

    def _within(self, level: int, node: ir.Expr, names: Names) -> str:
        text, own = self._text(node, names)
        return text if own >= level else f"({text})"

    def _listed(self, nodes: Sequence[ir.Expr], names: Names) -> str:
        return ", ".join(self._within(0, node, names) for node in nodes)

    def _text(self, node: ir.Expr, names: Names) -> tuple[str, int]:
        match node:
            case ir.Const():
                text = self._constant(node)
                return text, _LEVELS["neg"] if text.startswith("-") else _ATOM
            case ir.Index():
                return names[node], _ATOM
            case ir.Read(tensor=name, indices=indices):
                return f"{name}[{self._listed(indices, names)}]" if indices else name, _ATOM
            case ir.Reduce():
                return self._reduction(node, names), _ATOM
            case ir.Apply(op=op) if op in _LEVELS:
                return self._operation(op, _implicit(node), names), _LEVELS[op]
            case ir.Apply(op=op):
                return f"{op}({self._listed(_implicit(node), names)})", _ATOM
        return unparse(node), _ATOM

    def _constant(self, node: ir.Const) -> str:
        value = node.value
        if isinstance(value, str) and value.isidentifier():
            return f'"{value}"'
        if isinstance(value, float):
            word = "nan" if math.isnan(value) else {math.inf: "inf", math.pi: "pi"}.get(abs(value))
            if word and word not in self.taken:
                return "-" * (value < 0) + word
        text = unparse(node)
        return f"({text})" if " " in text and not isinstance(value, str) else text

    def _operation(self, op: str, args: list[ir.Expr], names: Names) -> str:
        level = _LEVELS[op]
        match op, args:
            case "if", [test, then, otherwise]:
                first, condition = (self._within(level + 1, part, names) for part in (then, test))
                return f"{first} if {condition} else {self._within(level, otherwise, names)}"
            case "not", [operand]:
                return f"not {self._within(level, operand, names)}"
            case "neg", [operand]:
                return f"-{self._within(level + 1, operand, names)}"
        left = level + (op == "**" or op in ir.COMPARISONS)
        right = level + (op not in ("and", "or")) if op != "**" else _LEVELS["neg"]
        return f"{self._within(left, args[0], names)} {op} {self._within(right, args[1], names)}"

    def _reduction(self, node: ir.Reduce, outer: Names) -> str:
        spare = ir.Names([*self.taken, *outer.values()])
        names = {**outer, **{index: spare.fresh(index.dim.lower()) for index in node.over}}
        words = [self._within(0, node.term, names), *(f"for {names[i]} in {i.dim}" for i in node.over)]
        if node.rank:
            rank, reverse = (self._within(0, part, outer) for part in node.rank)
            return f"{node.op}(({' '.join(words)}), reverse={reverse})[{rank}]"
        if node.where:
            words.append(
                "if " + " and ".join(self._within(_LEVELS["and"], test, names) for test in node.where)
            )
        return f"{node.op}({' '.join(words)})"


def _implicit(node: ir.Apply) -> list[ir.Expr]:
    """The operands, without the conversions that the type checker puts back."""
    skipped = 1 if node.op == "if" else 0
    numbers = node.args[skipped:]
    if node.op not in _UNIFYING:
        return list(node.args)
    plain = [_unconverted(number) for number in numbers]
    if node.op == "/" or any(number.type == "float" for number in plain):
        return [*node.args[:skipped], *plain]
    return list(node.args)


def _unconverted(node: ir.Expr) -> ir.Expr:
    match node:
        case ir.Const(value=float(value)) if (
            value.is_integer() and abs(value) < 1e6 and repr(value) != "-0.0"
        ):
            return ir.const(int(value))
        case ir.Apply(op="float", args=(inner,)):
            return inner
    return node


def _wrapped(line: str) -> str:
    """Breaks a line, whose right side is in brackets, between its outermost parts."""
    blanked = re.sub(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", lambda found: "s" * len(found[0]), line)
    depth, depths = 0, []
    for character in blanked:
        depth += (character in "([") - (character in ")]")
        depths.append(depth)
    costs: dict[int, tuple[int, int]] = {}
    for rank, pattern in enumerate(_BREAKS):
        for found in re.finditer(pattern, blanked):
            costs.setdefault(found.start(), (depths[found.start()], rank))
    lines, start = [], 0
    while len(line) - start > WIDTH - len(_INDENT):
        later = sorted(at for at in costs if at > start + WIDTH // 4)
        fitting = [at for at in later if at - start <= WIDTH - len(_INDENT)] or later[:1]
        if not fitting:
            break
        end = min(reversed(fitting), key=costs.__getitem__)
        lines.append(line[start:end])
        start = end + 1
    return f"\n{_INDENT}".join([*lines, line[start:]])
