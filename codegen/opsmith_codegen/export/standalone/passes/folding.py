"""Folds integer expressions, conditions and addresses. Float arithmetic is left as it is."""

from __future__ import annotations

from dataclasses import replace

from ..c.bounds import EITHER, OPPOSITE, Facts
from ..c.expressions import binary
from ..c.tree import (
    COMPARISONS,
    Assign,
    Binary,
    Braces,
    Call,
    Cast,
    Comma,
    Expr,
    Index,
    Int,
    Member,
    Select,
    Unary,
    Var,
    converted,
    negated,
    truth,
)
from ..c.types import BOOL, INT, Integer, Pointer, Record, promoted


def folded(value: Expr, facts: Facts) -> Expr:
    match value:
        case Int():
            return value
        case Select(test, then, otherwise, type):
            test = folded_test(test, facts)
            if isinstance(test, Int):
                taken = folded(then if test.value else otherwise, facts)
                return taken if taken.type == type or isinstance(type, Pointer) else Cast(taken, type)
            then, otherwise = (
                folded(then, facts.given(test)),
                folded(otherwise, facts.given(test, holds=False)),
            )
            return _simplest(Select(test, then, otherwise, type), facts)
        case Binary("&&" | "||" as op, left, right):
            return _simplest(_connected(op, left, right, facts), facts)
        case Assign(Var(), source):
            return replace(value, value=folded(source, facts))
    return _simplest(value.map(lambda child: folded(child, facts)), facts)


def folded_test(test: Expr, facts: Facts) -> Expr:
    """As `folded`, where it only matters whether the value is zero."""
    test = facts.bare(folded(test, facts))
    while isinstance(test, Cast) and test.type == BOOL and isinstance(test.operand.type, Integer):
        test = facts.bare(test.operand)
    known = facts.truth(test) if test.pure else None
    return test if known is None else Int(int(known))


def _connected(op: str, left: Expr, right: Expr, facts: Facts) -> Expr:
    goes_on = op == "&&"
    left = folded_test(left, facts)
    if isinstance(left, Int) and bool(left.value) != goes_on:
        return left
    right = folded_test(right, facts.given(left, holds=goes_on))
    if isinstance(right, Int) and bool(right.value) == goes_on:
        return _simplest(truth(left), facts)
    # The left side may guard a read or a division on the right.
    harmless = facts.is_steady(right) and not any(
        getattr(each, "op", "") in ("/", "%") for each in right.walk()
    )
    if isinstance(left, Int) or (
        harmless and left.pure and facts.given(right, holds=goes_on).truth(left) == goes_on
    ):
        return _simplest(truth(right), facts)
    if isinstance(right, Binary) and right.op == op:
        return Binary(op, Binary(op, left, right.left, INT), right.right, INT)
    return Binary(op, left, right, INT)


def _simplest(value: Expr, facts: Facts) -> Expr:
    """Applies the rules at the top of an expression whose parts are folded."""
    while not isinstance(value, Int):
        if value.pure and (number := facts.value(value)) is not None:
            spelt = isinstance(value, Cast) and isinstance(value.operand, Int) and value.operand.hexadecimal
            return Int(number, value.type, hexadecimal=spelt)
        simpler = next(filter(None, (rule(value, facts) for rule in _RULES)), None)
        if simpler is None:
            break
        value = simpler
    return value


def _needless_cast(value: Expr, facts: Facts) -> Expr | None:
    match value:
        case Cast(operand, type) if operand.type == type:
            return operand
        case Cast(Cast(inner, Integer() as middle), Integer() as type) if isinstance(inner.type, Integer):
            if facts.of(inner).fits(middle) or (BOOL not in (middle, type) and type.bits <= middle.bits):
                return Cast(inner, type)
        case Cast(Cast(Expr(type=Pointer()) as inner, Pointer()), Pointer() as type):
            return Cast(inner, type)
    return None


def _identity(value: Expr, facts: Facts) -> Expr | None:
    """Operations that give one of their operands."""
    if not isinstance(value, Binary) or not isinstance(value.type, Integer | Pointer):
        return None
    sides = [(value.left, value.right), (value.right, value.left)]
    for kept, other in sides[: 2 if value.op in ("+", "*", "&", "|", "^") else 1]:
        if isinstance(other, Int) and kept.type == value.type:
            found, number = facts.of(kept), other.value
            below = found.low >= 0 and found.high < number + (value.op == "&")
            if (
                (number == 0 and value.op in ("+", "-", "|", "^", "<<", ">>"))
                or (number == 1 and value.op in ("*", "/"))
                or (below and (value.op == "%" or (value.op == "&" and not number & (number + 1))))
            ):
                return kept
    return None


def _cancelled(value: Expr, facts: Facts) -> Expr | None:
    def meaning(each: Expr) -> Expr:
        each = facts.bare(each)
        return (
            meaning(facts.definitions[each]) if isinstance(each, Var) and each in facts.definitions else each
        )

    match value:
        case Binary("-" | "==" | "!=" as op, Expr(type=Integer()) as left, right) if value.pure:
            return Int(int(op == "=="), value.type) if meaning(left) == meaning(right) else None
        case Binary("*", Binary("/", whole, Int(divisor)), Int(factor), Integer()) if divisor == factor > 0:
            found = facts.of(whole)
            return whole if found.low % divisor == found.step % divisor == 0 else None
        case Call("min" | "max", [first, second], Integer()) if first == second and first.pure:
            return first
        case Select(test, then, otherwise) if then == otherwise and test.pure and then.type == value.type:
            return then
    return None


def _gathered(value: Expr, facts: Facts) -> Expr | None:
    """Joins the literals of a chain of sums or products. In a signed type, only where nothing overflows."""
    match value:
        case Binary("+" as op, Int() as literal, other, Integer() as type) if not isinstance(other, Int):
            return Binary(op, other, literal, type)
        case Binary("+" | "*" as op, Binary(inner, rest, Int() as a), Int() as b, Integer() as type) if (
            inner == op
        ):
            joined = Binary(op, a, b, type)
            if not type.signed or facts.is_exact(joined):
                return Binary(op, rest, _simplest(joined, facts), type)
        case Binary("/", Binary("*", rest, Int(factor)) as product, Int(divisor), Integer() as type):
            if divisor > 0 and factor % divisor == 0 and facts.is_exact(product):
                return Binary("*", rest, Int(factor // divisor, type), type)
    return None


def _plain_test(value: Expr, facts: Facts) -> Expr | None:
    match value:
        case Binary("==" | "!=" as op, Int() as left, right) if not isinstance(right, Int):
            return Binary(op, right, left, INT)
        case Binary("==" | "!=" as op, left, Int(0 | 1 as number)) if facts.of(left) == EITHER:
            if _is_condition(flag := facts.bare(left)):
                return converted(flag, INT) if (op == "==") == bool(number) else negated(flag)
        case Unary("!", operand):
            match facts.bare(operand):
                case Unary("!", inner):
                    return truth(inner)
                case Binary(sign, Expr(type=Integer()) as left, right) if sign in COMPARISONS:
                    return Binary(OPPOSITE[sign], left, right, INT)
    return None


def _is_condition(value: Expr) -> bool:
    return value.type == BOOL or getattr(value, "op", "") in (*COMPARISONS, "&&", "||", "!")


def _solved(value: Expr, facts: Facts) -> Expr | None:
    """Brings a limit into the form `x < n`, so that tests of the same x tell about each other."""
    match value:
        case Binary("<=", left, Int(limit)):
            op, limit = "<", limit + 1
        case Binary("<" | ">=" as op, left, Int(limit)):
            pass
        case _:
            return None
    match left := facts.bare(left):
        case Binary("+", rest, Int(number)) if facts.is_exact(left):
            left, limit = rest, limit - number
        case Binary("*", rest, Int(number)) if number > 0 and facts.is_exact(left):
            left, limit = rest, -(-limit // number)
    type = promoted(left.type)
    if not (isinstance(type, Integer) and type.least <= limit <= type.most):
        return None
    solved = binary(op, left, Int(limit, type))
    return None if solved == value else solved


def _direct(value: Expr, facts: Facts) -> Expr | None:
    """Leaves out a detour through an address, a literal or a comma."""
    match value:
        case Unary("*", pointer) | Index(pointer, Int(0)):
            address = pointer.operand if isinstance(pointer, Cast) else pointer
            if isinstance(address, Unary) and address.op == "&" and address.operand.type == value.type:
                return address.operand
            if isinstance(value, Index) and isinstance(pointer, Cast):
                return Unary("*", pointer, value.type)
        case Member(Braces(items, Record(_, "struct", fields)) as literal, name) if literal.pure:
            item = dict(zip(dict(fields), items)).get(name)
            return None if isinstance(item, Braces) else item
        case Comma([*early, last]) if any(item.pure for item in early):
            acting = [item for item in early if not item.pure]
            return replace(value, items=(*acting, last)) if acting else last
    return None


_RULES = (_needless_cast, _identity, _cancelled, _gathered, _plain_test, _solved, _direct)
