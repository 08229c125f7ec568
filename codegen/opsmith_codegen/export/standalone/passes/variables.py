"""Removes variables that are never read, and those that only pass a value on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..c.bounds import Facts
from ..c.tree import (
    ADDRESSES,
    Assign,
    Block,
    Cast,
    Declare,
    Evaluate,
    Expr,
    For,
    Function,
    Index,
    Int,
    Member,
    Node,
    Return,
    Statement,
    Unary,
    Var,
    declared_in,
    rewritten,
    root,
    substituted,
    uses,
    with_blocks,
)
from ..c.types import Array, Integer, Pointer, Record

# An element whose place has more nodes than this keeps its name.
_SHORT_READ = 20


def ordinary(function: Function) -> set[Var]:
    """The variables of a function's own that change only where they are named."""
    pointed_at: set[Var | None] = set()
    for node in function.walk():
        match node:
            case Declare(Var(type=Pointer()), Expr() as value) | Assign(Expr(type=Pointer()), value):
                addresses = (
                    each for each in value.walk() if isinstance(each, Unary) and each.op in ADDRESSES
                )
                pointed_at |= {root(each.operand) for each in addresses}
    return {var for var in declared_in(function.body) if var.qualifiers <= {"const"}} - pointed_at


def drop_unused(function: Function) -> Function:
    """A variable is unused if it is only read on the way to itself, or to others that are unused."""
    own = set(declared_in(function.body))
    needs: dict[Var | None, set[Var]] = {}
    for target, read in _reads(function, own):
        needs.setdefault(target, set()).update(read)
    used, pending = set(), list(needs.get(None, ()))
    while pending:
        if (var := pending.pop()) not in used:
            used.add(var)
            pending += needs.get(var, ())
    unused = own - used

    def without(node: Node) -> Node:
        return node.value if isinstance(node, Assign) and _sets(node, unused) else node

    def cleared(block: Block) -> Block:
        kept: list[Statement] = []
        for each in block:
            if isinstance(each, Declare) and each.var in unused:
                each = Evaluate(each.value or Int(0), origin=each.origin)
            if not (isinstance(each, Evaluate) and each.pure):
                kept.append(each)
        return tuple(kept)

    return with_blocks(rewritten(function, without), cleared) if unused else function


def _sets(assignment: Assign, variables: set[Var]) -> bool:
    return assignment.target.pure and root(assignment.target) in variables


def _reads(node: Node, own: set[Var]) -> Iterator[tuple[Var | None, frozenset[Var]]]:
    """Variables that are read, each with the one that they go into, or None if they do more than that."""
    match node:
        case Declare(var, value) if node.pure:
            yield var, value.variables if value else frozenset()
        case Evaluate(Assign(target, value) as assignment) if _sets(assignment, own) and value.pure:
            yield root(target), node.variables
        case Expr():
            yield None, node.variables
        case _:
            if isinstance(node, For):
                yield None, frozenset(counter.var for counter in node.counters)
            for child in node.children:
                yield from _reads(child, own)


def assign_once(function: Function) -> Function:
    """Makes a declaration of each assignment in a straight line of code.

    Integers then have values that can be folded. Other variables are only declared later.
    """
    candidates = {var for var in ordinary(function) & function.written if not isinstance(var.type, Array)}

    def split(block: Block) -> Block:
        done = list(block)
        for at, statement in enumerate(done):
            if not (isinstance(statement, Declare) and (var := statement.var) in candidates):
                continue
            integer = isinstance(var.type, Integer)
            later = [n for n in range(at + 1, len(done)) if var in done[n].variables]
            first = next((n for n in later if not integer or var in done[n].written), None)
            match None if first is None else done[first]:
                case Evaluate(Assign(target, value), origin=origin) if first and target is var:
                    if var in value.written or (var in value.variables and not integer):
                        continue
                    old = {var: replace(var, temporary=True)}
                    done[at:first] = [substituted(each, old) for each in done[at:first]]
                    done[first] = Declare(var, substituted(value, old), origin=origin)
        return tuple(done)

    return with_blocks(function, split)


def forward_copies(function: Function) -> Function:
    """Uses a value in place of the variable that holds it, where that reads no worse."""
    candidates, written = ordinary(function), function.written
    facts = Facts(changing=written)

    def forward(block: Block) -> Block:
        done, at = list(block), 0
        while at < len(done):
            match done[at]:
                case Declare(var, Expr(pure=True) as value) if var in candidates and var not in written:
                    users = [n for n in range(at + 1, len(done)) if var in done[n].variables]
                    span = done[at + 1 : users[-1] + 1] if users else []
                    if span and (
                        _moves(var, value, span, facts) or _is_copy(var, value, span, candidates, facts)
                    ):
                        done[at : users[-1] + 1] = [substituted(each, {var: value}) for each in span]
                        continue
            at += 1
        return tuple(done)

    return with_blocks(function, forward)


def _moves(var: Var, value: Expr, span: list[Statement], facts: Facts) -> bool:
    """Whether the variable's only use is the last of these statements, and takes the value's place well."""
    user = span[-1]
    if sum(uses(each, var) for each in span) > 1 or isinstance(var.type, Array) or var.declared != var.type:
        return False
    match user:
        case Declare(_, source) | Return(source):
            before = [*span[:-1], user]
        case Evaluate(Assign(target, source)):
            before = [*span[:-1], Evaluate(target), Evaluate(source)]
        case _:
            return False
    if not (facts.is_steady(value) or all(each.pure for each in before)):
        return False
    is_element = isinstance(value, Index | Member) and value.size <= _SHORT_READ
    return source is var or is_element or (var.temporary and isinstance(var.type, Integer))


def _is_copy(var: Var, value: Expr, span: list[Statement], candidates: set[Var], facts: Facts) -> bool:
    """Whether it is another variable, or a record within one, that these statements leave as it is."""
    if isinstance(value, Cast) and isinstance(value.operand, Var) and facts.bare(value) is value.operand:
        value = value.operand
    if value in facts.changing and not (var.temporary or isinstance(var.type, Record)):
        return False  # It names a result.
    whole = isinstance(value, Index | Member) and isinstance(value.type, Record) and root(value) in candidates
    if not (whole or isinstance(value, Var)) or not value.variables & facts.changing <= candidates:
        return False
    return all(each.written.isdisjoint(value.variables) for each in span)


def mark_constant(function: Function) -> Function:
    """Says `const` of each variable that keeps its first value."""
    constant = {
        node.var: replace(node.var, qualifiers=node.var.qualifiers | {"const"})
        for node in function.walk()
        if isinstance(node, Declare) and node.value and not isinstance(node.var.type, Pointer)
        if node.var not in function.written
    }
    counters = {each.var for node in function.walk() if isinstance(node, For) for each in node.counters}
    return substituted(function, {old: new for old, new in constant.items() if old not in counters})
