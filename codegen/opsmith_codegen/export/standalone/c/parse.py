"""Reads a program with pycparser. What the tree has no place for raises `NotImplementedError`."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pycparser import CParser, c_ast
from pycparser.c_lexer import CLexer, Token
from pycparser.c_parser import ParseError

from .expressions import ExpressionReader
from .preprocess import ASM, ATTRIBUTE, COLON, expand
from .tree import (
    Asm,
    Block,
    Braces,
    Comment,
    Declare,
    DoWhile,
    Evaluate,
    For,
    Function,
    If,
    Int,
    Operand,
    Origin,
    Return,
    Statement,
    Var,
    converted,
)
from .types import BUILT_IN, VOID, Aligned, Array, Record, Type, alignment_of

_KEYWORDS = ("void", "char", "short", "int", "long", "float", "double")
_TYPEDEFS = f"typedef int {', '.join(name for name in BUILT_IN if name not in _KEYWORDS)};"


@dataclass(frozen=True)
class Program:
    functions: tuple[Function, ...]  # each after those that it calls
    pragmas: tuple[str, ...]
    numbers: Mapping[str, str]  # the macros that are one


class _Lexer(CLexer):  # type: ignore[misc]
    """OpenCL's keywords pass for those of C that stand in the same places."""

    def token(self) -> Token | None:
        token = super().token()
        if token and token.value in ("global", "local", "private", "constant"):
            token.type = "VOLATILE"
        elif token and (token.value == "kernel" or token.value.startswith(ATTRIBUTE)):
            token.type = "INLINE"
        return token


def parse(source: str, kernels: Collection[str]) -> Program:
    """These kernels, and the helpers that they call."""
    reader = _Reader(source)
    for name in kernels:
        if not reader.function(name):
            raise NotImplementedError(f"no kernel named {name}")
    functions, expanded = tuple(reader.functions.values()), reader.source
    return Program(functions, tuple(expanded.pragmas), expanded.numbers)


class _Reader(ExpressionReader):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = expand(source)
        try:
            unit = CParser(lexer=_Lexer).parse(_TYPEDEFS + self.source.text)
        except ParseError as error:
            raise NotImplementedError(f"a syntax error{str(error)[str(error).find(': ') :]}") from None
        self.functions: dict[str, Function] = {}
        self._definitions: dict[str, tuple[Any, tuple[str, ...]]] = {}
        self._returns: Type = VOID
        self._line = 0  # up to which the comments have been taken
        for node in unit.ext:
            self._external(node)

    def _external(self, node: Any) -> None:
        comments = self._comments(node.coord.line)
        own = comments[-1].lines if comments and node.coord.line - 1 in self.source.comments else ()
        match node:
            case c_ast.FuncDef():
                self._definitions[node.decl.name] = node, own
                self._line = _last_line(node)
            case c_ast.Typedef() if node.name not in BUILT_IN:
                self.types[node.name] = _aligned(self.declarator(node.type, node.name))
            case c_ast.Decl(type=c_ast.Enum()):
                self.values |= {each.name: Int(self.number(each.value)) for each in node.type.values}
            case c_ast.Decl():
                raise NotImplementedError(f"{node.name} outside the functions")

    def function(self, name: str) -> Function | None:
        if name in self._definitions:
            outer = self.values, self._returns, self._line
            self.functions[name] = self._function(*self._definitions.pop(name))
            self.values, self._returns, self._line = outer
        return self.functions.get(name)

    def _function(self, node: Any, comment: tuple[str, ...]) -> Function:
        head = node.decl
        self.values = type(self.values)({}, self.values.maps[-1])
        params = tuple(self.declarator(each.type) for each in head.type.args or () if each.name)
        self.values |= {param.name: param for param in params}
        self._returns, self._line = self.declarator(head.type.type).type, node.coord.line
        specifiers = tuple(
            f"__attribute__(({word.removeprefix(ATTRIBUTE)}))" if word.startswith(ATTRIBUTE) else word
            for word in (*head.storage, *head.funcspec)
        )
        return Function(head.name, self._returns, params, self._block(node.body), comment, specifiers)

    def _comments(self, line: int) -> list[Comment]:
        """The paragraphs of comment since the last call, up to this line."""
        texts = [self.source.comments.get(number, "") for number in range(self._line, line)]
        self._line = max(self._line, line)
        return [Comment(tuple(lines)) for filled, lines in itertools.groupby(texts, bool) if filled]

    def _block(self, node: Any) -> Block:
        self.values = self.values.new_child()
        items = (node.block_items or []) if isinstance(node, c_ast.Compound) else [node] * bool(node)
        block: list[Statement] = []
        pragma = ""
        for item in items:
            line = item.coord.line if item.coord else self._line
            block += self._comments(line)
            if isinstance(item, c_ast.Pragma):
                pragma = item.string.value.strip('"')
                continue
            origin = Origin(line, self.source.macros[line]) if line in self.source.macros else None
            block += [replace(each, origin=each.origin or origin) for each in self._statements(item, pragma)]
            pragma = ""
        self.values = self.values.parents
        return tuple(block)

    def _statements(self, node: Any, pragma: str) -> Iterator[Statement]:
        match node:
            case c_ast.Compound() | c_ast.DoWhile(cond=c_ast.Constant(value="0")):
                yield from self._block(getattr(node, "stmt", node))
            case c_ast.Decl(storage=[]):
                yield self._declaration(node)
            case c_ast.If():
                yield If(self.value(node.cond), self._block(node.iftrue), self._block(node.iffalse))
            case c_ast.For():
                yield from self._loop(node, pragma)
            case c_ast.While():
                yield For((), self.value(node.cond), (), self._block(node.stmt), pragma)
            case c_ast.DoWhile():
                yield DoWhile(self._block(node.stmt), self.value(node.cond))
            case c_ast.Return():
                yield Return(converted(self.value(node.expr), self._returns) if node.expr else None)
            case c_ast.FuncCall(name=c_ast.ID() as called) if called.name == ASM:
                yield self._asm(*node.args)
            case c_ast.EmptyStatement():
                pass
            case _:
                yield from map(Evaluate, self.effect(node))

    def _declaration(self, node: Any) -> Declare:
        var = self.declarator(node.type)
        value = self.initialiser(node.init, var.type) if node.init else None
        if isinstance(var.type, Array) and not var.type.length and isinstance(value, Braces):
            var = replace(var, declared=Array(var.type.of, len(value.items)))
        self.values[var.name] = var
        return Declare(var, value)

    def _loop(self, node: Any, pragma: str) -> Iterator[Statement]:
        self.values = self.values.new_child()
        declared = []
        if isinstance(node.init, c_ast.DeclList):
            declared = [self._declaration(each) for each in node.init]
        elif node.init:
            yield from map(Evaluate, self.effect(node.init))
        test = self.value(node.cond) if node.cond else Int(1)
        steps = tuple(self.effect(node.next)) if node.next else ()
        yield For(tuple(declared), test, steps, self._block(node.stmt), pragma)
        self.values = self.values.parents

    def _asm(self, volatile: Any, template: Any, *rest: Any) -> Asm:
        items = [each for each in rest if getattr(each, "name", None) != COLON]
        calls = [each for each in items if isinstance(each, c_ast.FuncCall)]
        operands = tuple(Operand(each.name.value, self.value(*each.args)) for each in calls)
        clobbers = tuple(each.value for each in items if each not in calls)
        return Asm(template.value, operands, clobbers, volatile.value == "1")


def _aligned(typedef: Var) -> Type:
    type = typedef.declared
    if typedef.qualifiers:
        raise NotImplementedError(f"the qualified typedef {typedef.name}")
    if not typedef.alignment or typedef.alignment == alignment_of(type):
        return type
    if isinstance(type, Record):
        return replace(type, alignment=typedef.alignment)
    return Aligned(typedef.name, typedef.type, typedef.alignment)


def _last_line(node: Any) -> int:
    own = node.coord.line if node.coord else 0
    return max(own, *map(_last_line, list(node)[-1:]), 0)
