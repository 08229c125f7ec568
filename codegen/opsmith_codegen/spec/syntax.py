"""Parses the text of statements and expressions. Nothing here, or anywhere, executes it."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from dataclasses import dataclass

from . import limits
from .diagnostics import Key, Mistake

# A string, whose spaces are its own, or a run of them.
_SPACE = re.compile(r"""('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")|\s+""")


@dataclass(frozen=True)
class Source:
    """The text of one key, for pointing into it."""

    key: Key
    lines: tuple[str, ...]

    def mistake(self, node: ast.AST, message: str, fix: str = "") -> Mistake:
        number, column, word = self._span(node)
        return Mistake(message, self.key, word=word, fix=fix, offset=(number, column))

    def word(self, node: ast.AST) -> str:
        """The start of a node as it is written, for a message."""
        return self._span(node)[2][:60]

    def _span(self, node: ast.AST) -> tuple[int, int, str]:
        """A node's line and column, and its text on that line."""
        number, start = getattr(node, "lineno", 1) - 1, getattr(node, "col_offset", 0)
        end = getattr(node, "end_col_offset", None) if getattr(node, "end_lineno", 0) == number + 1 else None
        line = self.lines[min(number, len(self.lines) - 1)].encode()  # columns count bytes
        return number, len(line[:start].decode(errors="ignore")), line[start:end].decode(errors="ignore")

    def text(self, node: ast.stmt) -> str:
        """A statement on one line, without its comments."""
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        kept = [line.decode() for line in lines]
        for token in tokenize.generate_tokens(io.StringIO("\n".join(kept)).readline):
            if token.type == tokenize.COMMENT:
                kept[token.start[0] - 1] = kept[token.start[0] - 1][: token.start[1]]
        return re.sub(
            r"(?<=[(\[]) ", "", " ".join(" ".join(line.removesuffix("\\") for line in kept).split())
        )


@dataclass(frozen=True)
class Compute:
    source: Source
    body: tuple[ast.stmt, ...]

    @property
    def assignments(self) -> list[ast.stmt]:
        """Its statements, with those of a loop in place of the loop."""
        return [each for node in self.body for each in _unrolled(node)]


def _unrolled(node: ast.stmt) -> list[ast.stmt]:
    return [each for inner in node.body for each in _unrolled(inner)] if isinstance(node, ast.For) else [node]


def target_of(node: ast.stmt) -> ast.Name | None:
    match node:
        case ast.Assign([ast.Name() as name]) | ast.Assign([ast.Subscript(ast.Name() as name)]):
            return name
        case ast.AugAssign(ast.Name() as name) | ast.AugAssign(ast.Subscript(ast.Name() as name)):
            return name
    return None


def _parse(text: str, key: Key) -> tuple[Source, list[ast.stmt]]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    source = Source(key, tuple(text.split("\n")))
    too_deep = f"an expression nests deeper than {limits.EXPRESSION_DEPTH} levels"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            body = ast.parse(text).body
    except SyntaxError as error:
        offset = ((error.lineno or 1) - 1, max((error.offset or 1) - 1, 0))
        fix = "write it as Python would take it"
        if key == ("compute",) and "\n" not in text.strip() and len(re.findall(r"\s=\s", text)) > 1:
            fix = "write `compute: |`, so that each statement keeps its own line"
        raise Mistake(f"syntax error: {error.msg}", key, fix=fix, offset=offset) from None
    except ValueError as error:
        raise Mistake(f"syntax error: {error}", key, fix="remove the stray character") from None
    except (RecursionError, MemoryError):
        raise Mistake(too_deep, key, fix="split it into statements") from None
    for statement in body:
        if limits.exceeds(_depth(statement), limits.EXPRESSION_DEPTH + 2 + isinstance(statement, ast.For)):
            raise source.mistake(statement, too_deep, "split it into statements")
    return source, body


def _depth(root: ast.AST) -> int:
    depth, level = 0, [root]
    while level:
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    return depth


def spec_call(node: ast.expr | None) -> tuple[ast.Call, ast.Name] | None:
    """The call and its name, if a right side is `name(tensor, ...)`, perhaps with `.output`."""
    match node.value if isinstance(node, ast.Attribute) else node:
        case ast.Call(ast.Name() as name, [ast.Name(), *_]) | ast.Call(
            ast.Name() as name, [], [_, *_]
        ) as call:
            return call, name
    return None


def parse_compute(text: str) -> Compute:
    source, body = _parse(text, ("compute",))
    return Compute(source, tuple(body))


def parse_expression(text: str, key: Key) -> tuple[Source, ast.expr]:
    source, body = _parse(_SPACE.sub(lambda found: found[1] or " ", text).strip(), key)
    if len(body) != 1 or not isinstance(body[0], ast.Expr):
        fix = "compare with `==`" if "=" in text else "write a number, or an expression of params and dims"
        raise Mistake(f"expected one expression, got `{text}`", key, fix=fix)
    return source, body[0].value
