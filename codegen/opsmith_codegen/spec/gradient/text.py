"""Prints typed statements in the spec's own syntax."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Collection, Mapping

from ... import ir
from ...unparse import BINARY, COMPARE, operation, tree

WIDTH = 106
_INDENT = "    "
_BREAKS = (r"(?<= else) ", r" (?=for )", r" (?=if )", r" (?=and |or )", r" (?=[+-] )", r" (?=[*/] )")


class Printer:
    def __init__(self, taken: Collection[str]) -> None:
        """`taken` holds the names that no loop may have."""
        self.taken = taken

    def statement(self, statement: ir.Statement) -> str:
        names = {index: index.name for index in statement.indices}
        target = statement.name + (f"[{', '.join(names.values())}]" if names else "")
        value = self._tree(statement.value, names)
        line = f"{target} = {_unparsed(value)}"
        if len(line) <= WIDTH:
            return line
        return _wrapped(line if isinstance(value, ast.Call) else f"{target} = ({_unparsed(value)})")

    def _tree(self, node: ir.Expr, names: Mapping[ir.Index, str]) -> ast.expr:
        match node:
            case ir.Const(value=float(value)) if (word := _word(abs(value))) and word not in self.taken:
                return ast.UnaryOp(ast.USub(), ast.Name(word)) if value < 0 else ast.Name(word)
            case ir.Index():
                return ast.Name(names[node])
            case ir.Read(tensor=name, indices=indices):
                parts = [self._tree(index, names) for index in indices]
                index = parts[0] if len(parts) == 1 else ast.Tuple(parts)
                return ast.Subscript(ast.Name(name), index) if parts else ast.Name(name)
            case ir.Reduce():
                return self._reduction(node, names)
            case ir.Apply(op=op):
                return operation(op, [self._tree(arg, names) for arg in _implicit(node)])
        return tree(node)

    def _reduction(self, node: ir.Reduce, outer: Mapping[ir.Index, str]) -> ast.expr:
        spare = ir.Names([*self.taken, *outer.values()])
        names = {**outer, **{index: spare.fresh(index.dim.lower()) for index in node.over}}
        loops = [ast.comprehension(ast.Name(names[i]), ast.Name(i.dim), [], 0) for i in node.over]
        loops[-1].ifs = [self._tree(test, names) for test in node.where]
        return ast.Call(ast.Name(node.op), [ast.GeneratorExp(self._tree(node.term, names), loops)], [])


def _word(value: float) -> str | None:
    return "nan" if math.isnan(value) else {math.inf: "inf", math.pi: "pi"}.get(value)


def _implicit(node: ir.Apply) -> list[ir.Expr]:
    """The operands, without the conversions that the type checker puts back."""
    skipped = 1 if node.op == "if" else 0
    numbers = node.args[skipped:]
    if node.op not in (*BINARY, *COMPARE, "if", "max", "min"):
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


def _unparsed(node: ast.expr) -> str:
    """`ast.unparse` gives a generator brackets of its own, inside those of its call."""
    text = ast.unparse(node)
    extra = set()
    for call in ast.walk(ast.parse(text, mode="eval")):
        if isinstance(call, ast.Call) and isinstance(generator := call.args[0], ast.GeneratorExp):
            extra |= {generator.col_offset, (generator.end_col_offset or 0) - 1}
    return bytes(byte for at, byte in enumerate(text.encode()) if at not in extra).decode()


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
