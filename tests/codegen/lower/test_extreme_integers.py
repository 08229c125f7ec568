"""Integers at the ends of int64 in each form that is rewritten, against a plain loop.

Overflow in a spec as it is written is undefined, so the loop leaves those results out. All others must match.
"""

import itertools
import operator
import random

import numpy as np
import pytest

LOW, HIGH = -(2**63), 2**63 - 1
ENDS = [LOW, LOW + 1, LOW + 3, HIGH - 3, HIGH - 1, HIGH]
MIDDLE = [-(2**62), -(2**32), -(2**31) - 1, 2**31, 2**32 + 1, 2**62, HIGH // 3]
VALUES = [*ENDS, *MIDDLE, -3, -2, -1, 0, 1, 2, 4]

TERMS, RESULTS = 4, 3
X = 2 ** np.arange(TERMS)  # A sum then says which terms it took.
PLACES = np.int64([2, 0, 2, -1])

# A, B and C stand for data or for params.
PREFIXES = [
    "j <= A + 0 * i",
    "j + A < B + i",
    "A - j > B - i",
    "j - A >= i + B",
    "j < A - i",
    "j > A - i",
    "j >= A + i",
    "i + A - j <= B",
    "B > -j - A + i",
    "j + i + A <= B",
    "(j + A > i + B if flag else j + A < i + B)",
    "j < min(A, i) and j != B",
]
EQUATIONS = [
    "j + A == B + i",
    "C * j == A + i",
    "C * j + A == B - i",
    "A - j == B",
    "j + i + A == B",
    "A - i - j == B",
    "C * (j - 2) == A",
    "3 * j + A == B + i",
    "A - 2 * j == B",
    "j + A == B - j",
]
SCATTERS = [
    "t[j] + A == i + B",
    "A - t[j] == B + i",
    "t[j] * C == i + A",
    "j // 2 + A == i - B",
    "t[j] == i - A",
]
TWO_LOOPS = ["C * j + r + A == B + i", "3 * j - r + A == B", "3 * j + C * r == A + i", "j + A <= B + i"]
OTHERS = ["(j + A) % C == i", "A // C == j + B", "j ** A == i", "max(A, j) - min(B, i) > C", "j - A > B > -i"]


class Overflow(Exception):
    pass


class Checked(int):
    """An integer by a spec's rules."""


def _checked(name, function):
    def forwards(a, b):
        result = function(int(a), int(b))
        if not LOW <= result <= HIGH:
            raise Overflow
        return Checked(result)

    setattr(Checked, f"__{name}__", forwards)
    setattr(Checked, f"__r{name}__", lambda a, b: forwards(b, a))


def _power(base, exponent):
    if abs(base) <= 1:
        return base ** (exponent % 2 + 2) if exponent else 1
    return 0 if exponent < 0 else base ** min(exponent, 64)


for _name in ("add", "sub", "mul"):
    _checked(_name, getattr(operator, _name))
_checked("floordiv", lambda a, b: b and a // b)
_checked("mod", lambda a, b: b and a % b)
_checked("pow", _power)
Checked.__neg__ = lambda a: 0 - a


def by_loop(form, row, flag):
    """The result for each `i`, or None where the spec overflows."""
    code = compile(form, "form", "eval")
    names = dict(zip("ABC", map(Checked, row)), t=list(map(Checked, PLACES.tolist())), flag=flag)
    results = []
    for i in range(RESULTS):
        try:
            terms = itertools.product(range(TERMS), range(2 if form in TWO_LOOPS else 1))
            taken = [(j, r) for j, r in terms if eval(code, names, dict(zip("ijr", map(Checked, (i, j, r)))))]
            results.append(sum(int(X[j]) << 4 * r for j, r in taken))
        except Overflow:
            results.append(None)
    return results


def rows(count):
    """Values of A, B and C. Many are chosen so that the sides of a form come close."""
    rng, found = random.Random(0), [(a, b, -1) for a in (LOW, HIGH, 0) for b in (LOW, HIGH, 0)]
    while len(found) < count:
        a, b, c = (rng.choice(ENDS if rng.random() < 0.3 else VALUES) for _ in range(3))
        j, near = rng.randrange(-2, TERMS), rng.randrange(-3, 4)
        a = rng.choice([a, a, a, c * j, c * j + near])
        b = rng.choice([b, a + near, -a + near, a + c * j, a + c * j + 1, a + 3 * j])
        if min(a, b) >= LOW and max(a, b) <= HIGH:
            found.append((a, b, c))
    return found


def spec(forms, kinds):
    """`kinds` has a letter for each of A, B and C: data, a param, or a param that a shape depends on."""
    names = {big: f"{big.lower()}[q]" if kind == "d" else big.lower() for big, kind in zip("ABC", kinds)}
    of = {kind: [name for name, own in zip("abc", kinds) if own == kind] for kind in "dps"}
    lines = ["params:", "  flag: bool", *(f"  {name}: int" for name in of["p"] + of["s"]), "dims:", "  R: 2"]
    lines.append(f"  I: {' + '.join([str(RESULTS), *(f'0 * {name}' for name in of['s'])])}")
    lines += [
        "inputs:",
        "  x: {shape: J, dtype: int, values: 0..9}",
        "  t: {shape: J, dtype: int, values: 0..I}",
    ]
    lines += [f"  {name}: {{shape: Q, dtype: int, values: 0..9}}" for name in ["z", *of["d"]]]
    lines += [
        "outputs:",
        *(f"  y{nth}: {{shape: Q I, dtype: int}}" for nth in range(len(forms))),
        "compute: |",
    ]
    for nth, form in enumerate(forms):
        test = "".join(names.get(letter, letter) for letter in form)
        loops = "x[j] * (1 + 15 * r) for j in J for r in R" if form in TWO_LOOPS else "x[j] for j in J"
        lines.append(f"  y{nth}[q, i] = z[q] + sum({loops} if {test})")
    return "\n".join(lines)


def differences(op, half, forms, kinds, cases):
    """Each form with the first values for which it goes wrong."""
    wrong, compared = {}, 0
    batches = [cases] if kinds == "ddd" else [[row] for row in cases]
    for (nth, form), batch in itertools.product(enumerate(forms), batches):
        flag = "flag" in form and batch[0][0] % 2 == 0
        expected = [by_loop(form, row, flag) for row in batch]
        if len(batch) == 1 and None in expected[0]:
            continue
        columns = zip("abc", kinds, zip(*batch))
        given = {name: np.int64(column) if kind == "d" else column[0] for name, kind, column in columns}
        try:
            got = half(op)(X, PLACES, np.zeros(len(batch), np.int64), **given, flag=flag, outputs=f"y{nth}")
        except (OverflowError, ValueError) as error:
            wrong.setdefault(form, (batch[0], repr(error)))
            continue
        for row, results, right in zip(batch, got.tolist(), expected):
            compared += None not in right
            if any(b is not None and a != b for a, b in zip(results, right)):
                wrong.setdefault(form, (row, results, right))
    assert compared > len(forms) * len(cases) // 4
    return wrong


@pytest.fixture(autouse=True)
def without_probes(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


QUICK = [PREFIXES[1], EQUATIONS[2], SCATTERS[0]]
EVERY = PREFIXES + EQUATIONS + SCATTERS + TWO_LOOPS + OTHERS


def test_a_bound_at_the_end_of_int64_takes_every_term(run):
    text = """
        inputs: {x: J, e: {shape: Q, dtype: int, values: 0..J}}
        outputs: {y: Q}
        compute: y[q] = sum(x[j] for j in J if j <= e[q])
    """
    assert run(text, np.ones(20, np.float32), np.int64([HIGH, LOW, 4])).tolist() == [20, 0, 5]


def assert_agrees(make_operator, half, forms, kinds):
    op, cases = make_operator(spec(forms, kinds)), rows(1000 if kinds == "ddd" else 150)
    assert differences(op, half, forms, kinds, cases) == {}


def test_a_prefix_an_equation_and_a_scatter(make_operator, half):
    assert_agrees(make_operator, half, QUICK, "ddd")


@pytest.mark.slow
@pytest.mark.parametrize("kinds", ["ddd", "ppp", "pdp"])
def test_every_form_in_the_reference(make_operator, kinds):
    assert_agrees(make_operator, lambda op: op.reference, EVERY, kinds)


@pytest.mark.parametrize(
    "kinds",
    [
        pytest.param("ddd", marks=pytest.mark.slow),
        *(pytest.param(kinds, marks=pytest.mark.exhaustive) for kinds in ("ppp", "sss", "pdp", "sds")),
    ],
)
def test_every_form_in_kernels(make_operator, kinds):
    assert_agrees(make_operator, lambda op: op, EVERY, kinds)


GROUPS = """
    params:
      step: {type: ints, per: H}
      a: {type: ints, per: H}
      b: {type: ints, per: H}
    dims: {H: {rank: 2}, R: 0 * H + 3}
    inputs: {x: {shape: H..., dtype: int, values: 0..9}}
    outputs: {solved: {shape: H..., dtype: int}, shifted: {shape: H..., dtype: int}}
    compute: |
      solved[h] = sum(x[p] for r in R for p in H if p * step + r + a == b + h)
      shifted[h] = sum(x[p] for p in H if p + a == b - h)
"""


@pytest.mark.slow
def test_equations_of_groups(make_operator, half):
    op, x, compared = half(make_operator(GROUPS)), 32 ** np.arange(6).reshape(3, 2), 0
    places = list(np.ndindex(x.shape))
    for first, second in itertools.pairwise(rows(120)):
        a, b, step = ([*map(Checked, pair)] for pair in zip(first, second))
        a[1], b[1] = Checked(abs(a[1] % 2)), Checked(1)  # or hardly any term would pass on both axes
        try:
            solved, shifted = [], []
            for h in places:
                terms = itertools.product(places, np.ndindex(3, 3))
                sides = [(p, [p[n] * step[n] + r[n] + a[n] for n in (0, 1)]) for p, r in terms]
                solved.append(sum(x[p] for p, side in sides if side == [b[n] + h[n] for n in (0, 1)]))
                ends = [b[n] - h[n] for n in (0, 1)]
                shifted.append(sum(x[p] for p in places if [p[n] + a[n] for n in (0, 1)] == ends))
        except Overflow:
            continue
        got = op(x, step=[*map(int, step)], a=[*map(int, a)], b=[*map(int, b)])
        assert [each.ravel().tolist() for each in got] == [solved, shifted], (step, a, b)
        compared += any(solved)
    assert compared > 5


@pytest.mark.slow
def test_a_product_whose_window_lies_far_away(run):
    text = """
        params: {a: int, b: int}
        inputs: {x: {shape: H C, outside: 0}, w: R C K}
        outputs: {slid: H K, solved: H K}
        compute: |
          slid[h, k] = sum(x[h + r + a - b, c] * w[r, c, k] for r in R for c in C)
          solved[h, k] = sum(x[p, c] * w[r, c, k] for r in R for p in H for c in C if h + a == p + r + b)
    """
    x, w = np.arange(20, dtype=np.float32).reshape(5, 4), np.ones((2, 4, 8), np.float32)
    for a, b in [(LOW, LOW), (LOW + 1, LOW), (HIGH - 9, HIGH - 8), (2**32, 0), (HIGH - 9, 0), (0, HIGH - 9)]:
        got = run(text, x, w, a=a, b=b)
        for result, way in zip(got, (1, -1)):
            taps = [[h + way * r + a - b for r in range(2)] for h in range(5)]
            assert result[:, 0].tolist() == [sum(x[p].sum() for p in row if 0 <= p < 5) for row in taps]


@pytest.mark.slow
def test_the_verifier_agrees_at_the_ends(make_operator):
    forms, (a, b, c) = QUICK, np.int64([(LOW, HIGH - 9, 1), (HIGH - 9, LOW + 9, -1), (5, 5, 2**61)]).T
    a = np.maximum(a, LOW + 9)
    report = make_operator(spec(forms, "ddd")).verify(X, PLACES, 0 * a, a=a, b=b, c=c, flag=False)
    assert report.verdict == "pass", report
