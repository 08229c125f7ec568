"""Runs code once on symbols in place of some numbers, and compiles what it did into a function of them.

A symbol is a polynomial in *atoms*: the trace's inputs, and results that are no polynomials, such as
quotients. It carries the value that it has in this run. Where the code looks at that value, the trace records
a *guard*, and the compiled function returns None for inputs that would have taken another way.

- `<` and its kin record the outcome. `int()`, `range()`, `math.gcd()` and text record the value itself.
- `==` and truth record the outcome in an `exact` trace. In another they record nothing, and ask whether the
  two are equal *for all inputs*. So `n % 4 == 0` is false unless `n` is known to be a multiple of 4, and the
  code for "not equal" must be right for equal values too.
- `typical` records nothing. It is for decisions that are right either way.
"""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, cast

import numpy as np

Monomial = tuple[int, ...]  # the numbers of its atoms, sorted
Terms = dict[Monomial, int]

_COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq}


class Trace:
    def __init__(self, *parameters: str, exact: bool) -> None:
        """`parameters` are those of the function that it compiles to."""
        self.exact = exact
        self._lines = [f"def traced({', '.join(parameters)}):", "  try:"]
        self._atoms: list[tuple[str, tuple[Any, ...], Any]] = []  # a template, its operands, and its value
        self._numbers: dict[Hashable, int] = {}
        self._variables: dict[str, str] = {}
        self._guards: set[str] = set()
        self._constants: dict[str, Any] = {}

    def atom(self, value: Any, template: str, *operands: Any) -> Any:
        """The symbol for a Python expression, which has a `{}` for each operand."""
        number = self._numbers.setdefault((template, *map(_key, operands)), len(self._atoms))
        if number == len(self._atoms):
            self._atoms.append((template, operands, value))
        return Symbol(self, {(number,): 1}, value)

    def polynomial(self, terms: Terms) -> Any:
        """A plain number where no atom is left."""
        terms = {monomial: factor for monomial, factor in terms.items() if factor}
        value = sum(factor * math.prod(self._atoms[n][2] for n in each) for each, factor in terms.items())
        return Symbol(self, terms, value) if any(terms) else value

    def guard(self, template: str, *operands: Any) -> None:
        """Makes the function give up unless this holds."""
        line = f"    if not ({template.format(*map(self._code, operands))}): return None"
        if line not in self._guards:
            self._guards.add(line)
            self._lines.append(line)

    def compare(self, a: Any, sign: str, b: Any) -> bool:
        """The outcome of `<`, `<=` or `==`, under a guard."""
        outcome = bool(_COMPARISONS[sign](typical(a), typical(b)))
        if not (_terms(a) and _terms(b)) or is_symbol(a - b):
            self.guard(f"{'' if outcome else 'not '}{{}} {sign} {{}}", a, b)
        return outcome

    def function(self, result: Any) -> Callable[..., Any]:
        """Compiles the trace. The result may hold symbols in tuples, lists, dicts and dataclasses."""
        last = f"    return {self._code(result)}"
        scope = dict(self._constants)
        # The text holds numbers and the templates of this package. All else comes in through the scope.
        exec("\n".join([*self._lines, last, "  except (ArithmeticError, LookupError):", "    pass"]), scope)
        function: Callable[..., Any] = scope["traced"]
        return function

    def _code(self, value: Any) -> str:
        """An expression for a value. What it needs is computed before the next guard, and only once."""
        kind = type(value)
        if kind is Symbol:
            products = (
                " * ".join([*map(self._atom_code, monomial), *[str(factor)] * (factor != 1 or not monomial)])
                for monomial, factor in sorted(value.terms.items())
            )
            return self._variable(" + ".join(products))
        if kind is int:
            return f"({value})"
        if kind in (tuple, list):
            items = "".join(f"{self._code(item)}, " for item in value)
            return f"({items})" if kind is tuple else f"[{items}]"
        if kind is dict:
            return "{" + ", ".join(f"{self._code(k)}: {self._code(v)}" for k, v in value.items()) + "}"
        if dataclasses.is_dataclass(value) and not isinstance(value, type) and has_symbols(value):
            return f"{self._code(kind)}(*{self._code(_fields(value))})"
        name = f"c{id(value)}"
        self._constants[name] = value
        return name

    def _atom_code(self, number: int) -> str:
        template, operands, _ = self._atoms[number]
        return self._variable(template.format(*map(self._code, operands)))

    def _variable(self, code: str) -> str:
        if not code.isidentifier() and code not in self._variables:
            self._variables[code] = f"v{len(self._variables)}"
            self._lines.append(f"    {self._variables[code]} = {code}")
        return self._variables.get(code, code)


class Symbol:
    """Stands in for an int. One whose value is a float is a lone atom, for `evaluate` to compute with."""

    __slots__ = ("terms", "trace", "value")

    def __init__(self, trace: Trace, terms: Terms, value: Any) -> None:
        self.trace = trace
        self.terms = terms
        self.value = value

    def __add__(self, other: Any) -> Any:
        if not (_terms(self) and (terms := _terms(other))):
            return self._mixed(operator.add, other)
        return self.trace.polynomial(_summed([*self.terms.items(), *terms.items()]))

    def __mul__(self, other: Any) -> Any:
        if not (_terms(self) and (terms := _terms(other))):
            return self._mixed(operator.mul, other)
        pairs = ((tuple(sorted(a + b)), x * y) for a, x in self.terms.items() for b, y in terms.items())
        return self.trace.polynomial(_summed(pairs))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __floordiv__(self, other: Any) -> Any:
        return _divided(self.trace, self, other)[0]

    def __rfloordiv__(self, other: Any) -> Any:
        return _divided(self.trace, other, self)[0]

    def __mod__(self, other: Any) -> Any:
        return _divided(self.trace, self, other)[1]

    def __rmod__(self, other: Any) -> Any:
        return _divided(self.trace, other, self)[1]

    def __truediv__(self, other: Any) -> Any:
        return self.fixed() / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / self.fixed()

    def __lshift__(self, other: Any) -> Any:
        return self * (1 << other)

    def __rlshift__(self, other: int) -> Any:
        return other * self.trace.atom(1 << self.value, "1 << {}", self)

    def bit_length(self) -> Any:
        return self.trace.atom(self.value.bit_length(), "{}.bit_length()", self)

    def __lt__(self, other: Any) -> bool:
        return self.trace.compare(self, "<", other)

    def __le__(self, other: Any) -> bool:
        return self.trace.compare(self, "<=", other)

    def __gt__(self, other: Any) -> bool:
        return self.trace.compare(other, "<", self)

    def __ge__(self, other: Any) -> bool:
        return self.trace.compare(other, "<=", self)

    def __eq__(self, other: object) -> bool:
        if self.trace.exact and isinstance(other, Symbol | int | float | np.number):
            return self.trace.compare(self, "==", other)
        return isinstance(other, Symbol) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.fixed() if self.trace.exact else _key(self))

    def __bool__(self) -> bool:
        return self != 0

    def fixed(self) -> Any:
        """Its value, which the function is then tied to."""
        self.trace.guard("{} == {}", self, self.value)
        return self.value

    __index__ = fixed

    def __repr__(self) -> str:
        return repr(self.fixed())

    def _mixed(self, operation: Callable[[Any, Any], Any], other: Any) -> Any:
        """Arithmetic with floats fixes the value. Arrays take a symbol as an object."""
        return operation(self.fixed(), other) if isinstance(other, int | float | Symbol) else NotImplemented


def is_symbol(value: Any) -> bool:
    return type(value) is Symbol


def has_symbols(value: Any) -> bool:
    if type(value) in (tuple, list, dict):
        return any(map(has_symbols, value.values() if isinstance(value, dict) else value))
    return is_symbol(value) or (hasattr(type(value), "__dataclass_fields__") and has_symbols(_fields(value)))


def typical(value: Any) -> Any:
    """Its value in this run, with no guard."""
    return value.value if type(value) is Symbol else value


def applied(function: Callable[..., Any], *operands: Any) -> Any:
    """`function(*operands)`, which gives a number. With symbols, the compiled function calls it again."""
    symbol = next(filter(is_symbol, operands), None)
    if symbol is None:
        return function(*operands)
    template = f"{{}}({', '.join(['{}'] * len(operands))})"
    return symbol.trace.atom(function(*map(typical, operands)), template, function, *operands)


def larger(*values: int) -> int:
    """As `max`, but with no guard on which it is."""
    return cast(int, applied(max, *values))


def smaller(*values: int) -> int:
    return cast(int, applied(min, *values))


def common_factor(*values: int) -> int:
    """As `math.gcd`. Of a symbol it takes what divides all its values."""
    return math.gcd(*(factor for value in values for factor in (_terms(value) or {}).values()))


def linear(values: Sequence[Any]) -> tuple[list[int], list[tuple[Any, list[int]]]]:
    """The constant in each of these, and each product of atoms that they hold with its factor in each."""
    trace = next((value.trace for value in values if is_symbol(value)), None)
    if trace is None:
        return list(values), []
    every = [_terms(value) or {} for value in values]
    monomials = sorted({monomial for terms in every for monomial in terms} - {()})
    multiples = [(trace.polynomial({each: 1}), [terms.get(each, 0) for terms in every]) for each in monomials]
    return [terms.get((), 0) for terms in every], multiples


def _terms(value: Any) -> Terms | None:
    """None for what is not an integer."""
    if type(value) is Symbol:
        return value.terms if type(value.value) is int else None
    return {(): int(value)} if isinstance(value, int | np.integer) else None


def _summed(terms: Iterable[tuple[Monomial, int]]) -> Terms:
    total: Terms = {}
    for monomial, factor in terms:
        total[monomial] = total.get(monomial, 0) + factor
    return total


def _divided(trace: Trace, a: Any, b: Any) -> tuple[Any, Any]:
    """The quotient and the remainder. What is known to divide stays a polynomial."""
    terms, divisor = _terms(a), _terms(b)
    if not (terms and divisor):
        return NotImplemented, NotImplemented
    if is_symbol(b):
        trace.guard("{}", b)
        whole = _multiple(terms, divisor)
        if not is_symbol(rest := a - trace.polynomial(whole) * b) and rest == 0:
            return trace.polynomial(whole), 0
        whole, rest = {}, a
    else:
        b = int(b)
        whole = {monomial: factor // b for monomial, factor in terms.items() if factor % b == 0}
        rest = trace.polynomial({monomial: factor for monomial, factor in terms.items() if factor % b})
        if not is_symbol(rest):
            return trace.polynomial(whole) + rest // b, rest % b
    quotient, remainder = divmod(typical(rest), typical(b))
    return (
        trace.polynomial(whole) + trace.atom(quotient, "{} // {}", rest, b),
        trace.atom(remainder, "{} % {}", rest, b),
    )


def _multiple(terms: Terms, divisor: Terms) -> Terms:
    """A guess at the quotient: the terms that the divisor's leading term goes into, divided by that."""
    lead = max(divisor, key=lambda monomial: (len(monomial), monomial))
    found = {}
    for monomial, factor in terms.items():
        rest = list(monomial)
        for number in lead:
            if number in rest:
                rest.remove(number)
        if len(rest) + len(lead) == len(monomial):
            found[tuple(rest)] = factor // divisor[lead]
    return found


def _key(value: Any) -> Hashable:
    if type(value) is Symbol:
        return frozenset(value.terms.items())
    return repr(value) if isinstance(value, int | float | str) else id(value)


def _fields(value: Any) -> tuple[Any, ...]:
    return tuple(getattr(value, field.name) for field in dataclasses.fields(value))
