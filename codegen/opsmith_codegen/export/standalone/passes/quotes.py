"""Places the comments that quote a spec's statements, once their helpers are inlined."""

from __future__ import annotations

from ..c.tree import Block, Comment, Declare, For, Function, Statement, Var, declared_in, root, with_blocks


def lift(function: Function) -> Function:
    """Moves each quote before all the code that is there for it alone."""
    return with_blocks(function, _lifted)


def _lifted(block: Block) -> Block:
    done: list[Statement] = []
    for at, statement in enumerate(block):
        quotes = {node for node in statement.walk() if _is_quote(node)}
        if len(quotes) != 1:
            done.append(statement)
            continue
        (quote,) = quotes
        assert isinstance(quote, Comment)
        if [each for each in done if _is_quote(each)][-1:] != [quote]:
            done.insert(_start(done, statement, block[at + 1 :]), quote)
        if statement != quote:
            done.append(with_blocks(statement, _without_quotes))
    return tuple(done)


def _is_quote(node: object) -> bool:
    return isinstance(node, Comment) and node.quotes


def _without_quotes(block: Block) -> Block:
    return tuple(each for each in block if not _is_quote(each))


def _start(before: list[Statement], statement: Statement, after: Block) -> int:
    """Where the code begins that only sets up what the statement changes, or what it alone reads."""
    later = frozenset[Var]().union(*(each.variables for each in after))
    own = statement.written | (statement.variables - later)
    for at in range(len(before), 0, -1):
        earlier = before[at - 1]
        targets = {root(target) for node in earlier.walk() for target in node.targets} | earlier.written
        if isinstance(earlier, Declare):
            targets.add(earlier.var)
        elif isinstance(earlier, For):
            targets -= set(declared_in((earlier,)))
        if not (targets and targets <= own):
            return at
    return 0
