"""The kernels of one step, with the integers of its call compiled in."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping
from dataclasses import replace

from opsmith.backend.nvidia import ptx
from opsmith.plan.plan import Step
from opsmith_codegen.emit.opencl import syntax

from .c.parse import Program, parse
from .c.printer import WIDTH
from .c.tree import (
    Asm,
    Call,
    Comment,
    Declare,
    Expr,
    Function,
    If,
    Int,
    Member,
    Node,
    Operand,
    Var,
    negated,
    rewritten,
)
from .c.types import UINT, Float, Record
from .passes import simplified


def specialised(step: Step) -> Program:
    """The kernels that are launched, and their helpers. A kernel's parameters keep their names."""
    launches = {launch.kernel: launch for launch in step.launches if launch.groups}
    program = parse(step.source, launches)
    quotes = {line for value in step.stage.values for line in syntax.comment(value.text)}
    functions = []
    for function in program.functions:
        if quotes.isdisjoint(function.comment):
            function = replace(function, comment=_resolved(function.comment, program.numbers))
        if launch := launches.get(function.name):
            function = replace(function, groups=launch.groups, group_size=launch.group_size)
        functions.append(_unpacked(function, step))
    functions = simplified(functions, quotes)
    needed = [value.text for value in step.stage.values if program.numbers.get(f"{value.symbol}_NEED") != "0"]
    return replace(program, functions=tuple(map(_guarded, _quoting(functions, needed))))


def _quoting(functions: list[Function], statements: list[str]) -> list[Function]:
    """Puts the statements that no comment quotes any more above the largest kernel."""
    present = {line for function in functions for line in function.comment}
    present |= {
        line for each in functions for node in each.walk() if isinstance(node, Comment) for line in node.lines
    }
    quotes = map(syntax.comment, dict.fromkeys(statements))
    missing = [line for lines in quotes if not present.issuperset(lines) for line in lines]
    main = max((each for each in functions if each.is_kernel), key=lambda kernel: kernel.size)
    return [replace(each, comment=(*missing, *each.comment)) if each is main else each for each in functions]


def _resolved(comment: tuple[str, ...], numbers: Mapping[str, str]) -> tuple[str, ...]:
    """A comment with numbers in place of the macros that it mentions."""
    text = " ".join(line.removeprefix("//").strip() for line in comment)
    text = re.sub(r"\b[A-Z_]{2,}\b", lambda word: numbers.get(word[0], word[0]), text)
    return tuple(f"// {line}".rstrip("\\ ") for line in textwrap.wrap(text, WIDTH - 3))


def _unpacked(function: Function, step: Step) -> Function:
    """Makes a literal of each integer in `args`, and a parameter of each float.

    A float that a compiler knew could change the bits: it might take a square for `pow(x, 2)`, for example.
    """
    packed = next((param for param in function.params if _is_args(param)), None)
    if packed is None:
        return function
    assert isinstance(packed.type, Record)
    floats = {name: Var(name, type) for name, type in packed.type.fields if isinstance(type, Float)}

    def spread(items: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(each for item in items for each in (floats.values() if item is packed else [item]))

    def rule(node: Node) -> Node:
        match node:
            case Member(base, name, type) if base is packed:
                return floats.get(name) or Int(int(step.arguments[name]), type)
            case Call(_, args):
                return replace(node, args=spread(args))
        return node

    params = tuple(each for each in spread(function.params) if isinstance(each, Var))
    return rewritten(replace(function, params=params), rule)


def _is_args(param: Var) -> bool:
    return isinstance(param.type, Record) and param.type.name == "args_t"


def is_marked(function: Function) -> bool:
    """Whether it has instructions that are comments until the PTX is edited."""
    return any(isinstance(node, Asm) and ptx.HOPPER_MARK in node.template for node in function.walk())


def _guarded(function: Function) -> Function:
    """Without the edit such a function would skip those instructions, and so it traps."""
    if not is_marked(function):
        return function
    edited = Var("edited", UINT)
    guard = (
        Comment(("// Stops the kernel unless its PTX was edited as the opening comment says.",)),
        Declare(edited, Int(0)),
        Asm(f'"{ptx.HOPPER_MARK}mov.u32 %0, 1;\\n"', (Operand('"+r"', edited),)),
        If(negated(edited), (Asm('"trap;"'),)),
    )
    return replace(function, body=(*guard, *function.body))
