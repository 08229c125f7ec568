"""A compiled trace gives what the code gives on plain numbers, or declines."""

import itertools
import math
from random import Random

import pytest

from opsmith.core.expressions import evaluate
from opsmith.core.symbols import Trace, common_factor, larger, linear, smaller, typical


def traced(function, *values, exact=True):
    trace = Trace("given", exact=exact)
    symbols = [trace.atom(value, f"given[{nth}]") for nth, value in enumerate(values)]
    compiled = trace.function([function(*symbols)])
    return lambda *given: compiled(given)


FORMULAS = [
    "a * b - 3 * (a + 1) * (b - 2)",
    "-(-a // 8) * 8 + a % 3",
    "(4 * a + 7) // 4, (4 * a + 7) % 4, (6 * a + 5 * b) // -3, (6 * a + 5 * b) % -3",
    "(a - 2) * (b + 1) * 6 // (a - 2), (a * b + 1) % a, 100 // b, 100 % b, a * b // (2 * a)",
    "(1 << (abs(a) + 1).bit_length()) - b << 3",
    "larger(a, b, 3), smaller(a, 2 * b), max(a, b), min(a, 4)",
    "sorted([a, b, 5]), a or b, (a, 1) == (b, 1), {a: 1}.get(b)",
    "a / 2 + b * 0.5, math.gcd(a, 12), f'{b}', (0,) * a",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_an_exact_trace_agrees_or_declines(formula):
    function = eval(f"lambda a, b: ({formula})", {"larger": larger, "smaller": smaller, "math": math})
    for start in (7, 3), (-5, 6), (4, 4):
        compiled = traced(function, *start)
        assert compiled(*start) == [function(*start)]
        for given in itertools.product(range(-9, 10), repeat=2):
            if found := compiled(*given):
                assert found == [function(*given)]


def test_a_decision_holds_on_its_own_side_only():
    compiled = traced(lambda a: 2 * a if a > 10 else a, 20)
    assert [compiled(n) for n in (11, 1000, 10)] == [[22], [2000], None]
    assert traced(lambda a: len(range(a)), 5)(6) is None
    assert traced(lambda a: larger(a, 10) + typical(a), 20)(3) == [30]


def test_an_open_trace_answers_equality_for_all_values():
    def facts(a, b):
        return [
            8 * a % 4 == 0,
            a % 4 == 0,
            a == b,
            a * (b + 1) == a + b * a,
            a != 1,
            common_factor(24 * a, 16),
        ]

    assert traced(facts, 4, 4, exact=False)(1, 9) == [[True, False, False, True, True, 8]]


def test_values_come_apart_into_multiples_of_their_atoms():
    def rebuilt(a, b):
        constants, multiples = linear([3, 2 * a * b - 1, a + a * b])
        return [
            constant + sum(step * counts[n] for step, counts in multiples)
            for n, constant in enumerate(constants)
        ]

    assert traced(rebuilt, 2, 3, exact=False)(5, 7) == [[3, 69, 40]]


EXPRESSIONS = [
    "(H + p - 2 * (n - 1) - 1) // p + 1",
    "n * n * n * p + size(H)",
    "n % p if p else -n",
    "max(H - 1, 1) if n > 2 and not H == p else 2 * H",
    "min(n, p) + abs(n) + sign(p) + (n != p) + n ** 2",
    "1.0 / float(size(H)) + rsqrt(float(n)) + n / p",
    "int(n * f) + int(floor(f))",
    "f > 0.0 or isnan(f)",
    "max(f, float(n)) * -f",
    "flat(H - 1, H)",
]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expressions_of_symbols_compute_as_on_the_host(text, exact):
    def value(n, p, h, w, f):
        return evaluate(text, {"n": n, "p": p, "H": (h, w), "f": f})

    rng = Random(text)
    integers, floats = (0, 1, 2, 3, 3, 7, 7, -4, 2**40, -(2**63)), (0.0, -0.0, 0.5, -3.25, 1e300, math.nan)
    calls = [(*rng.choices(integers, k=4), rng.choice(floats)) for _ in range(150)]
    served = 0
    for start in calls[:12]:
        compiled = traced(value, *start, exact=exact)
        for given in calls:
            if found := compiled(*given):
                served += 1
                assert repr(found) == repr([value(*given)]), (start, given)
    assert served >= 12
