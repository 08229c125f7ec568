"""Typed statements: what a spec means, with helpers inlined and no target in mind.

Nodes are interned, so equal expressions are the same object and shared ones are walked once.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar, cast

from opsmith.core.reducers import RANKING, REDUCERS, Fold, Reducer
from opsmith.core.signature import Kind

Type = Literal["float", "int", "bool", "choice"]
E = TypeVar("E", bound="Expr")

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The host computes neither of these.
RANDOM = "uniform"
SORT_KEY = "sort_key"  # of a term and whether the order is descending: an integer with that order, unsigned


class _Interned(type):
    nodes: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()  # noqa: RUF012

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        node = super().__call__(*args, **kwargs)
        # repr keeps 0.0 from -0.0, and makes NaN equal to itself.
        fields = (repr(value) if isinstance(value, float) else value for value in vars(node).values())
        return _Interned.nodes.setdefault((cls, *fields), node)


@dataclass(frozen=True, eq=False)
class Expr(metaclass=_Interned):
    type: Type
    group: str | None  # a group with the rank of this value; None for a single value

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def rebuilt(self, children: tuple[Expr, ...]) -> Expr:
        return self

    @cached_property
    def free(self) -> frozenset[Index]:
        """The indices that the value depends on."""
        return frozenset(index for child in self.children for index in child.free)

    @cached_property
    def uniform(self) -> bool:
        """Whether it is an expression of params and dims alone."""
        in_kernels = isinstance(self, Index | Read | Reduce) or (
            isinstance(self, Apply) and self.op in (RANDOM, SORT_KEY)
        )
        return not in_kernels and all(child.uniform for child in self.children)

    @cached_property
    def can_fail(self) -> bool:
        """Whether evaluating it may read out of range."""
        own = isinstance(self, Read) and self.outside is None and not self.plain
        return own or any(child.can_fail for child in self.children)

    @cached_property
    def reduces(self) -> bool:
        return isinstance(self, Reduce) or any(child.reduces for child in self.children)

    @cached_property
    def weight(self) -> int:
        """Its number of nodes when written out as a tree."""
        return 1 + sum(child.weight for child in self.children)

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)


@dataclass(frozen=True, eq=False)
class Const(Expr):
    value: Any


@dataclass(frozen=True, eq=False)
class Param(Expr):
    name: str


@dataclass(frozen=True, eq=False)
class Extent(Expr):
    """The length of a dim, or of each axis of a group."""

    dim: str


@dataclass(frozen=True, eq=False)
class Index(Expr):
    """A loop variable. `serial` tells apart `for` variables of one name."""

    name: str
    dim: str
    serial: int

    @cached_property
    def free(self) -> frozenset[Index]:
        return frozenset({self})


@dataclass(frozen=True, eq=False)
class Read(Expr):
    tensor: str
    dims: tuple[str, ...]
    indices: tuple[Expr, ...]
    inside: tuple[bool, ...]  # which indices are bare, and run over a dim of the right size
    outside: Const | None

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.indices

    def rebuilt(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, indices=children)

    @property
    def plain(self) -> bool:
        return all(self.inside)


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    """An operator or function. `if` takes (test, then, otherwise); `float` and `int` convert."""

    op: str
    args: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def rebuilt(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, args=children)


@dataclass(frozen=True, eq=False)
class Reduce(Expr):
    op: str
    over: tuple[Index, ...]
    term: Expr
    where: tuple[Expr, ...]  # all must hold, tested in this order

    @property
    def children(self) -> tuple[Expr, ...]:
        return (*self.where, self.term)

    def rebuilt(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, where=children[:-1], term=children[-1])

    @property
    def reducer(self) -> Reducer:
        return RANKING if self.op == RANKING.name else REDUCERS[self.op]

    @property
    def rank(self) -> tuple[Expr, ...]:
        """Of an `argsort`: the rank that it gives, and whether it is descending. Else empty."""
        return self.where[0].children if self.op == RANKING.name else ()

    @property
    def term_kind(self) -> Kind:
        return cast(Kind, self.term.type)

    @property
    def fold(self) -> Fold:
        return self.reducer.folds[self.term_kind]

    @property
    def state(self) -> tuple[Kind, ...]:
        return self.reducer.fields(self.term_kind)

    @cached_property
    def free(self) -> frozenset[Index]:
        return frozenset(index for child in self.children for index in child.free) - set(self.over)


@dataclass(frozen=True, eq=False)
class Inlined(Expr):
    """The value of an earlier statement, computed where it is read."""

    name: str
    text: str
    value: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.value,)

    def rebuilt(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, value=children[0])


@dataclass(frozen=True)
class Step:
    """The place of a statement in a recurrence."""

    slot: int  # of the loop's index, among the statement's
    reverse: bool
    loop: str = ""  # the first of the statements that depend on each other


@dataclass(frozen=True)
class Statement:
    name: str
    indices: tuple[Index, ...]
    value: Expr
    text: str  # as the spec has it
    output: str | None = None
    line: int = 0  # where it starts in the spec file, from 1
    step: Step | None = None

    @property
    def kind(self) -> Kind:
        return cast(Kind, self.value.type)

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(index.dim for index in self.indices)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(read.tensor for read in find(Read, self.value)))

    def read(self, indices: Sequence[Expr] | None = None) -> Read:
        """A read of it by bare indices, by default its own."""
        at = self.indices if indices is None else tuple(indices)
        return Read(self.value.type, None, self.name, self.dims, at, (True,) * len(at), None)


def const(value: Any) -> Const:
    types: dict[type, Type] = {bool: "bool", int: "int", float: "float", str: "choice"}
    return Const(types[type(value)], None, value)


def apply(op: str, *args: Expr, type: Type | None = None) -> Apply:
    """An operation that works axis by axis, and by default has the type of its last operand."""
    return Apply(type or args[-1].type, next((arg.group for arg in args if arg.group), None), op, args)


def reduction(op: str, over: tuple[Index, ...], term: Expr, where: tuple[Expr, ...]) -> Reduce:
    return Reduce("int" if REDUCERS[op].beats else term.type, None, op, over, term, where)


def ranking(over: tuple[Index, ...], term: Expr, rank: Expr, reverse: Expr) -> Reduce:
    """It is always a whole statement, whose last indices run over the ranks as `over` does over the terms."""
    return Reduce("int", None, RANKING.name, over, term, (Apply("bool", None, "rank", (rank, reverse)),))


def walk(*roots: Expr, enter: Callable[[Expr], bool] = lambda node: True) -> Iterator[Expr]:
    """Each distinct node once, parents first and then left to right."""
    seen: set[Expr] = set()
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            yield node
            if enter(node):
                stack += reversed(node.children)


def find(kind: type[E], *roots: Expr) -> list[E]:
    return [node for node in walk(*roots) if isinstance(node, kind)]


def rewrite(root: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Applies `rule` to each node, children first."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = rule(node.rebuilt(tuple(map(visit, node.children))))
        return done[node]

    return visit(root)


def substitute(root: Expr, mapping: Mapping[Any, Expr]) -> Expr:
    """Replaces whole nodes. A read is checked again wherever a bare index becomes an expression."""
    done: dict[Expr, Expr] = dict(mapping)

    def visit(node: Expr) -> Expr:
        if node not in done:
            new = node.rebuilt(tuple(map(visit, node.children)))
            if isinstance(new, Read):
                inside = tuple(was and isinstance(i, Index) for was, i in zip(new.inside, new.indices))
                new = replace(new, inside=inside)
            done[node] = new
        return done[node]

    return visit(root)


def bare(node: Expr) -> Expr:
    """The node under any names."""
    return bare(node.value) if isinstance(node, Inlined) else node


def factors(node: Expr, whole: Collection[str] = ()) -> list[Expr]:
    """The operands of a chain of multiplications. A temporary that `whole` names is not taken apart."""
    inner = node
    while isinstance(inner, Inlined) and inner.name not in whole:
        inner = inner.value
    if isinstance(inner, Apply) and inner.op == "*":
        return [factor for arg in inner.args for factor in factors(arg, whole)]
    return [node]


def conjuncts(test: Expr) -> list[Expr]:
    """The operands of a chain of `and`."""
    if isinstance(test, Apply) and test.op == "and":
        return [part for arg in test.args for part in conjuncts(arg)]
    return [test]


def is_zero(node: Expr | None) -> bool:
    while isinstance(node, Inlined) or (isinstance(node, Apply) and node.op == "float"):
        (node,) = node.children
    return isinstance(node, Const) and node.value == 0


class Names:
    """Hands out names that are not yet taken."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self.counts: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self.counts[stem] = self.counts.get(stem, 1) + 1
            name = f"{stem}{self.counts[stem]}"
        self.taken.add(name)
        return name
