"""The expressions and statements of a program.

It differs from the text in ways that make rewriting safe. A use of a variable is the variable itself, so no
name can be captured and blocks need no scopes. Each conversion between numbers is a `Cast`, so both operands
of an operator have one type. `a += b` and `a++` are plain assignments, and `p->m` is `(*p).m`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

from .types import BOOL, INT, Array, Float, Integer, Pointer, Type, plain

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
DECAY = "decay"  # the operator that makes a pointer of an array
ADDRESSES = ("&", DECAY)


class Node:
    __match_args__: tuple[str, ...] = ()

    @cached_property
    def children(self) -> tuple[Node, ...]:
        values = (getattr(self, name) for name in self.__match_args__)
        flat = (each for value in values for each in (value if isinstance(value, tuple) else (value,)))
        return tuple(each for each in flat if isinstance(each, Node))

    def map(self, change: Callable[[Any], Any]) -> Self:
        """This node with each of its children changed."""
        changed: dict[str, Any] = {}
        for name in self.__match_args__:
            old = getattr(self, name)
            if isinstance(old, Node):
                if (new := change(old)) is not old:
                    changed[name] = new
            elif isinstance(old, tuple) and old and isinstance(old[0], Node):
                news = tuple(map(change, old))
                if any(a is not b for a, b in zip(old, news)):
                    changed[name] = news
        return replace(self, **changed) if changed else self  # type: ignore[type-var]

    def walk(self) -> Iterator[Node]:
        pending: list[Node] = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    @cached_property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.children)

    @cached_property
    def variables(self) -> frozenset[Var]:
        own = [self] if isinstance(self, Var) else []
        return frozenset(own).union(*(child.variables for child in self.children))

    @cached_property
    def written(self) -> frozenset[Var]:
        """The variables that it assigns to, or takes the address of."""
        places = [self.operand] if isinstance(self, Unary) and self.op in ADDRESSES else self.targets
        return frozenset(filter(None, map(root, places))).union(*(child.written for child in self.children))

    @property
    def targets(self) -> list[Expr]:
        """What this very node assigns to."""
        match self:
            case Assign(target) | Postfix(_, target):
                return [target]
            case Asm(_, operands):
                return [each.value for each in operands if each.is_output]
        return []

    @cached_property
    def pure(self) -> bool:
        """Whether leaving it out changes nothing."""
        acts = isinstance(self, Assign | Postfix | Asm) or (isinstance(self, Call) and self.acts)
        return not acts and all(child.pure for child in self.children)


N = TypeVar("N", bound=Node)


class Expr(Node):
    """Two expressions are equal if they are made of the same parts."""

    type: Type

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return (self.__class__, *(getattr(self, name) for name in self.__match_args__))

    @cached_property
    def _hash(self) -> int:
        return hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Expr) and self._hash == other._hash and self._key == other._key
        )


@dataclass(frozen=True, eq=False)
class Var(Expr):
    name: str
    declared: Type
    qualifiers: frozenset[str] = frozenset()
    alignment: int = 0
    temporary: bool = False  # whether its name tells a reader nothing
    type: Type = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "type", plain(self.declared))

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


@dataclass(frozen=True, eq=False)
class Int(Expr):
    value: int
    type: Type = INT
    hexadecimal: bool = field(default=False, kw_only=True)


@dataclass(frozen=True, eq=False)
class Word(Expr):
    """A constant that is never looked into: a float, or a macro of OpenCL's."""

    text: str
    type: Type


@dataclass(frozen=True, eq=False)
class Unary(Expr):
    op: str
    operand: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Postfix(Expr):
    op: str
    operand: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Binary(Expr):
    op: str
    left: Expr
    right: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Select(Expr):
    test: Expr
    then: Expr
    otherwise: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Cast(Expr):
    operand: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Index(Expr):
    base: Expr
    index: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Member(Expr):
    base: Expr
    name: str
    type: Type


@dataclass(frozen=True, eq=False)
class Call(Expr):
    name: str
    args: tuple[Expr, ...]
    type: Type
    acts: bool = False  # whether it does more than return a value


@dataclass(frozen=True, eq=False)
class Assign(Expr):
    target: Expr
    value: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Comma(Expr):
    items: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, eq=False)
class Braces(Expr):
    """An initialiser, or the literal of a record or vector."""

    items: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, eq=False)
class Apart(Expr):
    """An operand of a float sum that is not fused with it. See `passes/fusing.py`."""

    operand: Expr
    type: Type


@dataclass(frozen=True)
class Origin:
    """A line of the source that is one use of a macro."""

    line: int
    macro: str


@dataclass(frozen=True)
class Statement(Node):
    origin: Origin | None = field(default=None, kw_only=True, compare=False)


Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Declare(Statement):
    var: Var
    value: Expr | None = None


@dataclass(frozen=True)
class Evaluate(Statement):
    value: Expr


@dataclass(frozen=True)
class If(Statement):
    test: Expr
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class For(Statement):
    counters: tuple[Declare, ...]
    test: Expr
    steps: tuple[Expr, ...]
    body: Block
    pragma: str = ""


@dataclass(frozen=True)
class DoWhile(Statement):
    body: Block
    test: Expr


@dataclass(frozen=True)
class Return(Statement):
    value: Expr | None = None


@dataclass(frozen=True)
class Operand(Node):
    constraint: str
    value: Expr

    @property
    def is_output(self) -> bool:
        return self.constraint[1] in "=+"


@dataclass(frozen=True)
class Asm(Statement):
    template: str
    operands: tuple[Operand, ...] = ()
    clobbers: tuple[str, ...] = ()
    volatile: bool = True


@dataclass(frozen=True)
class Comment(Statement):
    lines: tuple[str, ...]
    quotes: bool = False  # whether it is a statement of the spec, and came from an inlined helper


@dataclass(frozen=True)
class Function(Node):
    name: str
    returns: Type
    params: tuple[Var, ...]
    body: Block
    comment: tuple[str, ...] = ()
    specifiers: tuple[str, ...] = ("static", "inline", "__attribute__((always_inline))")
    groups: int = 0  # of a kernel's launch
    group_size: int = 0

    @property
    def is_kernel(self) -> bool:
        return "kernel" in self.specifiers


def root(place: Expr) -> Var | None:
    """The variable that a place is part of. One that is reached through a pointer has none."""
    match place:
        case Var():
            return place
        case Member(base) | Index(Expr(type=Array()) as base):
            return root(base)
    return None


def converted(value: Expr, to: Type) -> Expr:
    """What C makes of a number where it needs one of another type."""
    numbers = isinstance(value.type, Integer | Float) and isinstance(to, Integer | Float)
    return Cast(value, to) if numbers and value.type != to else value


def zero(type: Type) -> Expr:
    return converted(Int(0), type)


def negated(test: Expr) -> Expr:
    return Unary("!", test, INT)


def truth(value: Expr) -> Expr:
    """1 or 0, as an int."""
    return Cast(converted(value, BOOL), INT)


def substituted(node: N, values: Mapping[Var, Expr]) -> N:
    def visit(each: Any) -> Any:
        if each.variables.isdisjoint(values):
            return each
        return values[each] if isinstance(each, Var) else each.map(visit)

    result: N = visit(node)
    return result


def rewritten(node: N, rule: Callable[[Any], Any]) -> N:
    """The node after a rule has been applied to all its parts, from the leaves up."""
    result: N = rule(node.map(lambda child: rewritten(child, rule)))
    return result


def with_blocks(node: N, change: Callable[[Block], Block]) -> N:
    """A function or statement after a change to each block in it, from the innermost out."""
    blocks = {
        name: change(tuple(with_blocks(each, change) for each in getattr(node, name)))
        for name in _BLOCKS.get(type(node), ())
    }
    return replace(node, **blocks) if blocks else node  # type: ignore[type-var]


_BLOCKS: dict[type, tuple[str, ...]] = {
    If: ("then", "otherwise"),
    **dict.fromkeys((For, DoWhile, Function), ("body",)),
}


def declared_in(block: Block) -> list[Var]:
    return [node.var for statement in block for node in statement.walk() if isinstance(node, Declare)]


def uses(node: Node, var: Var) -> int:
    return 1 if node is var else sum(uses(child, var) for child in node.children if var in child.variables)


def reads_memory(value: Expr) -> bool:
    return any(
        isinstance(node, Index)
        or (isinstance(node, Unary) and node.op == "*")
        or (isinstance(node, Call) and any(isinstance(arg.type, Pointer) for arg in node.args))
        for node in value.walk()
    )
