"""Prints functions as OpenCL C, and has clang-format lay them out."""

from __future__ import annotations

import itertools
import json
import re
import subprocess
from collections.abc import Mapping

import clang_format

from .tree import (
    COMPARISONS,
    DECAY,
    Asm,
    Assign,
    Binary,
    Block,
    Braces,
    Call,
    Cast,
    Comma,
    Comment,
    Declare,
    DoWhile,
    Evaluate,
    Expr,
    For,
    Function,
    If,
    Index,
    Int,
    Member,
    Postfix,
    Return,
    Select,
    Statement,
    Unary,
    Var,
    Word,
)
from .types import BOOL, INT, LONG, SIZE, UINT, ULONG, Aligned, Array, Pointer, Record, Type, Vector

WIDTH = 110
_SHARED_WIDTH = 104  # of a line with several declarations

_STYLE = {
    "BasedOnStyle": "LLVM",
    "ColumnLimit": WIDTH,
    "IndentWidth": 4,
    "AllowShortIfStatementsOnASingleLine": "AllIfsAndElse",
    "AllowShortLoopsOnASingleLine": True,
    "ReflowComments": False,
    "PenaltyReturnTypeOnItsOwnLine": 1000,
}
# clang-format would move a pragma to the margin. As a comment it stays with its loop.
_PRAGMA = "//#pragma"
_BREAK = "//#"  # and this ends a line where it would not

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_COMMA, _ASSIGNMENT, _SELECT = range(3)
_STRENGTH = {op: level for level, ops in enumerate(_LEVELS, _SELECT + 1) for op in ops.split()}
_PREFIX, _POSTFIX = _STRENGTH["*"] + 1, _STRENGTH["*"] + 2
_SUFFIXES: dict[Type, str] = {INT: "", UINT: "u", LONG: "l", ULONG: "ul", SIZE: "ul"}
_LIMITS: dict[tuple[Type, int], str] = {
    **{(type, type.least): f"{type.name.upper()}_MIN" for type in (INT, LONG)},
    **{(type, type.most): f"{type.name.upper()}_MAX" for type in (UINT, LONG, ULONG)},
}
_QUALIFIERS = ("volatile", "global", "local", "private", "constant", "const", "restrict")


def formatted(code: str) -> str:
    command = [clang_format.get_executable("clang-format"), f"--style={json.dumps(_STYLE)}"]
    text = subprocess.run(command, input=code, capture_output=True, encoding="utf-8", check=True).stdout
    text = re.sub(rf"^(__attribute__.*) {_BREAK}$", r"\1", text, flags=re.MULTILINE)
    return re.sub(f"^( *){_PRAGMA}", r"\1#pragma", text, flags=re.MULTILINE)


class Printer:
    """Prints the functions of several programs as those of one, in which no two things share a name."""

    def __init__(self) -> None:
        self.typedefs: list[str] = []
        self._types: dict[Type, str] = {}
        self._global_names: set[str] = set()
        self._callees: Mapping[str, str] = {}
        self._names: dict[Var, str] = {}
        self._visible: set[str] = set()

    def claim(self, name: str) -> str:
        """A name outside the functions that is still free."""
        name = _unused(name, self._global_names)
        self._global_names.add(name)
        return name

    def function(self, function: Function, name: str, callees: Mapping[str, str]) -> str:
        """`callees` gives the printed name of each helper."""
        self._callees, self._names = callees, {}
        called = {callees.get(node.name, node.name) for node in function.walk() if isinstance(node, Call)}
        self._visible = called | self._global_names
        params = ", ".join(map(self._declared, function.params)) or "void"
        head = " ".join(function.specifiers)
        if function.is_kernel:
            head = f"__attribute__((reqd_work_group_size({function.group_size}, 1, 1))) {_BREAK}\n{head}"
        head += f" {self.declarator(function.returns, f'{name}({params})')}"
        return "\n".join([*function.comment, f"{head} {self._braced(function.body)}"])

    def declarator(self, type: Type, inner: str = "", qualifiers: frozenset[str] = frozenset()) -> str:
        words = [word for word in _QUALIFIERS if word in qualifiers]
        match type:
            case Pointer(to, own):
                inner = "*" + " ".join([*words, inner])
                return self.declarator(to, f"({inner})" if isinstance(to, Array) else inner, own)
            case Array(of, length):
                return self.declarator(of, f"{inner}[{length}]", qualifiers)
        name = self._typedef(type) if isinstance(type, Record | Aligned) else type.name
        return " ".join([*words, name, inner]).strip()

    def _typedef(self, type: Record | Aligned) -> str:
        if type not in self._types:
            self._types[type] = name = self.claim(type.name)
            if isinstance(type, Record):
                fields = " ".join(f"{self.declarator(of, field)};" for field, of in type.fields)
                text = f"{type.keyword} {{ {fields} }}{_aligned(type.alignment)} {name}"
            else:
                text = self.declarator(type.of, name) + _aligned(type.alignment)
            self.typedefs.append(f"typedef {text};")
        return self._types[type]

    def _declared(self, var: Var) -> str:
        self._names[var] = name = _unused(var.name, self._visible)
        self._visible.add(name)
        return self.declarator(var.declared, name, var.qualifiers) + _aligned(var.alignment)

    def _lines(self, block: Block) -> list[str]:
        outer = set(self._visible)
        lines: list[str] = []
        for before, statement in zip((None, *block), block):
            text = self._statement(statement)
            if lines and isinstance(statement, Comment):
                lines.append("")
            if isinstance(statement, Declare) and _can_share(before, statement):
                shared = f"{lines[-1].removesuffix(';')}, {self._without_type(statement, text)}"
                if len(shared) <= _SHARED_WIDTH:
                    lines[-1] = shared
                    continue
            lines.append(text)
        self._visible = outer
        return lines

    def _without_type(self, declaration: Declare, text: str) -> str:
        var = declaration.var
        return text.removeprefix(self.declarator(var.declared, "", var.qualifiers)).lstrip()

    def _braced(self, block: Block) -> str:
        return "\n".join(["{", *self._lines(block), "}"])

    def _body(self, block: Block) -> str:
        """A lone test without an `else` has braces of its own, if it needs any."""
        is_test = len(block) == 1 and isinstance(block[0], If) and not block[0].otherwise
        return "\n".join(["", *self._lines(block)]) if is_test or _is_nest(block) else self._braced(block)

    def _statement(self, statement: Statement) -> str:
        match statement:
            case Comment(lines):
                return "\n".join(lines)
            case Declare(var, value):
                start = f" = {self._initialiser(value)}" if value else ""
                return f"{self._declared(var)}{start};"
            case Evaluate(value):
                return f"{self._effect(value)};"
            case Return(value):
                return f"return {self._text(value, _COMMA)};" if value else "return;"
            case If(test, then, otherwise):
                bare = not otherwise or (_is_simple(then) and _is_simple(otherwise))
                body = self._body if bare else self._braced
                text = f"if ({self._text(test)}) {body(then)}"
                if len(otherwise) == 1 and isinstance(otherwise[0], If):
                    return f"{text} else {self._statement(otherwise[0])}"
                return f"{text} else {body(otherwise)}" if otherwise else text
            case For():
                return self._loop(statement)
            case DoWhile(body_, test):
                return f"do {self._braced(body_)} while ({self._text(test)});"
        assert isinstance(statement, Asm)
        return self._asm(statement)

    def _loop(self, loop: For) -> str:
        outer = set(self._visible)
        starts = [self._statement(counter).removesuffix(";") for counter in loop.counters]
        starts[1:] = map(self._without_type, loop.counters[1:], starts[1:])
        head = (
            f"for ({', '.join(starts)}; {self._text(loop.test)}; {', '.join(map(self._effect, loop.steps))})"
        )
        if not (starts or loop.steps):
            head = f"while ({self._text(loop.test)})"
        text = f"{head} {self._body(loop.body)}"
        self._visible = outer
        return f"{_PRAGMA} {loop.pragma}\n{text}" if loop.pragma else text

    def _asm(self, asm: Asm) -> str:
        parts = [
            ", ".join(
                f"{each.constraint}({self._text(each.value)})"
                for each in asm.operands
                if each.is_output == side
            )
            for side in (True, False)
        ]
        parts = [asm.template, *parts, ", ".join(asm.clobbers)]
        return f"__asm__{' volatile' * asm.volatile}({' : '.join(parts).rstrip(' :')});"

    def _initialiser(self, value: Expr) -> str:
        if isinstance(value, Braces) and not isinstance(value.type, Vector):
            return "{" + ", ".join(map(self._initialiser, value.items)) + "}"
        return self._text(value)

    def _effect(self, value: Expr) -> str:
        match value:
            case Assign(target, Binary("+" | "-" as op, left, Int(1))) if left == target:
                return self._text(target, _POSTFIX) + op * 2
        return self._text(value)

    def _text(self, value: Expr, least: int = _ASSIGNMENT) -> str:
        text, strength = self._expression(value)
        return text if strength >= least else f"({text})"

    def _list(self, items: tuple[Expr, ...]) -> str:
        return ", ".join(map(self._text, items))

    def _expression(self, value: Expr) -> tuple[str, int]:
        match value:
            case Var():
                return self._names.get(value, value.name), _POSTFIX
            case Int():
                return self._integer(value)
            case Word(text):
                return text, _PREFIX if text.startswith("-") else _POSTFIX
            case Unary(op, operand) if op == DECAY:
                return self._expression(operand)
            case Unary(op, operand):
                text = self._text(operand, _PREFIX)
                return (f"{op}({text})" if text.startswith(op) else op + text), _PREFIX
            case Postfix(op, operand):
                return self._text(operand, _POSTFIX) + op, _POSTFIX
            case Binary(op, left, right):
                return f"{self._operand(left, op, 0)} {op} {self._operand(right, op, 1)}", _STRENGTH[op]
            case Select(test, then, otherwise):
                bitwise = isinstance(test, Binary) and test.op in ("|", "^", "&")
                sides = f"{self._text(then, _SELECT + 1)} : {self._text(otherwise, _SELECT)}"
                return f"{self._text(test, _PREFIX if bitwise else _SELECT + 1)} ? {sides}", _SELECT
            case Cast(operand, type):
                return f"({self.declarator(type)}){self._text(operand, _PREFIX)}", _PREFIX
            case Index(base, index):
                return f"{self._text(base, _POSTFIX)}[{self._text(index)}]", _POSTFIX
            case Member(Unary("*", pointer), name):
                return f"{self._text(pointer, _POSTFIX)}->{name}", _POSTFIX
            case Member(base, name):
                return f"{self._text(base, _POSTFIX)}.{name}", _POSTFIX
            case Call(name, args):
                return f"{self._callees.get(name, name)}({self._list(args)})", _POSTFIX
            case Assign(target, Binary("+" | "-" as op, left, Int(1))) if left == target:
                return op * 2 + self._text(target, _PREFIX), _PREFIX
            case Assign(target, Binary(op, left, right)) if left == target and _has_assignment(op):
                return f"{self._text(target)} {op}= {self._text(right)}", _ASSIGNMENT
            case Assign(target, source):
                return f"{self._text(target)} = {self._text(source)}", _ASSIGNMENT
            case Comma(items):
                return self._list(items), _COMMA
            case Braces(items, Vector(name)):
                return f"({name})({self._list(items)})", _PREFIX
        assert isinstance(value, Braces)
        return f"({self.declarator(value.type)}){self._initialiser(value)}", _PREFIX

    def _operand(self, value: Expr, op: str, side: int) -> str:
        """With the parentheses that C needs, and those that a reader does."""
        inner = value.op if isinstance(value, Binary) else op
        unclear = (
            (op, inner) == ("||", "&&")
            or (op in ("|", "^", "&", "<<", ">>") and inner != op)
            or (op in COMPARISONS and isinstance(value, Binary) and inner in COMPARISONS)
        )
        return self._text(value, _PREFIX if unclear else _STRENGTH[op] + side)

    def _integer(self, literal: Int) -> tuple[str, int]:
        number, type = literal.value, literal.type
        if type == BOOL:
            return str(bool(number)).lower(), _POSTFIX
        if name := _LIMITS.get((type, number)):
            return name, _POSTFIX
        digits = (
            f"{number:#x}" if literal.hexadecimal or (number > 0 and number % 2**32 == 0) else str(number)
        )
        if type not in _SUFFIXES:
            return f"({self.declarator(type)}){digits}", _PREFIX
        return digits + _SUFFIXES[type], _PREFIX if number < 0 else _POSTFIX


def _has_assignment(op: str) -> bool:
    return op not in (*COMPARISONS, "&&", "||")


def _can_share(first: Statement | None, second: Declare) -> bool:
    """Whether two declarations can be written as one."""
    return (
        isinstance(first, Declare)
        and not isinstance(second.var.type, Array | Pointer | Record)
        and (first.var.declared, first.var.qualifiers) == (second.var.declared, second.var.qualifiers)
    )


def _is_simple(block: Block) -> bool:
    return len(block) == 1 and isinstance(block[0], Evaluate | Return | Asm)


def _is_nest(block: Block) -> bool:
    """Whether it is one simple statement, within any loops and tests that have no `else`."""
    match block:
        case [For(body=inner)] | [If(_, inner, [])]:
            return _is_nest(inner)
    return _is_simple(block)


def _aligned(alignment: int) -> str:
    return f" __attribute__((aligned({alignment})))" if alignment else ""


def _unused(name: str, taken: set[str]) -> str:
    names = itertools.chain([name], (f"{name.removesuffix('_')}_{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in taken)
