"""A slow interpreter of typed statements, one element and one term at a time.

It shares nothing with the emitters or the tables: it solves no equation, and evaluates only what the spec
says to.
"""

import functools
import itertools
import math
import operator
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from opsmith.core.expressions import evaluate
from opsmith.core.reference import run_reference
from opsmith.core.sizes import solve
from opsmith.verify.radii import compare, enclose
from opsmith_codegen import ir
from opsmith_codegen.emit.reference import render_reference
from opsmith_codegen.project.load import load_spec
from random_expressions import RANK_CLASS, TWINS
from random_specs import Writer

INT_MIN, INT_MAX = -(2**63), 2**63 - 1
COMPARISONS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
INTEGER = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "**": lambda a, b: a**b if b >= 0 else a**-b * (abs(a) == 1),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: ((a << b) - INT_MIN) % 2**64 + INT_MIN if 0 <= b < 64 else 0,
    ">>": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "relu": lambda a: max(a, 0),
    "clamp": lambda a, low, high: min(max(a, low), high),
    "neg": operator.neg,
    "abs": abs,
    "sign": lambda a: (a > 0) - (a < 0),
    "max": max,
    "min": min,
    "int": lambda a: 0 if a != a else int(min(max(a, INT_MIN), INT_MAX)),
}
REAL = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.remainder,
    "**": np.power,
    "neg": np.negative,
    "max": np.maximum,
    "min": np.minimum,
    "round": np.rint,
    "float": float,
    "erf": math.erf,
    "erfc": math.erfc,
    "atan2": math.atan2,
    "relu": lambda a: 0.0 if a < 0 else a,
    "clamp": lambda a, low, high: np.minimum(np.maximum(a, low), high),
    "uniform": lambda seed, position: (philox(position // 4, seed)[position % 4] >> 8) / 2**24,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "exp2": lambda a: np.power(2.0, a),
    **{name: getattr(np, name) for name in ("abs", "sign", "floor", "ceil", "sqrt", "exp", "expm1")},
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh")},
}


def philox(counter, key):
    """The four words of Philox4x32-10, for a counter and a key of 64 bits each."""
    words = [*reversed(divmod(counter % 2**64, 2**32)), 0, 0]
    keys = list(reversed(divmod(key % 2**64, 2**32)))
    for _ in range(10):
        (high0, low0), (high1, low1) = (
            divmod(0xD2511F53 * words[0], 2**32),
            divmod(0xCD9E8D57 * words[2], 2**32),
        )
        words = [high1 ^ words[1] ^ keys[0], low1, high0 ^ words[3] ^ keys[1], low0]
        keys = [(keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32]
    return words


def sigmoid(do, x):
    return do("/", 1.0, do("+", 1.0, do("exp", -x)))


def softplus(do, x):
    return do("+", do("relu", x), do("log1p", do("exp", -abs(x))))


def gelu(do, x):
    return do("*", 0.5 * do("max", x, -40.0), do("+", 1.0, do("erf", do("*", x, do("float", 0.5**0.5)))))


def gelu_tanh(do, x):
    near = do("clamp", x, -30.0, 30.0)
    bent = do("+", 1.0, do("*", do("*", do("float", 0.044715), near), near))
    cubic = do("*", do("*", do("float", math.sqrt(8 / math.pi)), near), bent)
    return do("*", do("max", x, -30.0), sigmoid(do, cubic))


# These round after each step, which `do` takes.
COMPOSED = {
    "sigmoid": sigmoid,
    "softplus": softplus,
    "silu": lambda do, x: do("*", do("max", x, -760.0), sigmoid(do, x)),
    "mish": lambda do, x: do("*", do("max", x, -760.0), do("tanh", softplus(do, x))),
    "gelu": gelu,
    "gelu_tanh": gelu_tanh,
}
TESTS = {"not": operator.not_, "isnan": math.isnan, "isinf": math.isinf}


class Double:
    """Arithmetic in float64."""

    def held(self, number):
        return float(number)

    def apply(self, op, *args):
        return float(REAL[op](*args))

    def fuses(self):
        return False

    def fold(self, op, terms, start):
        return functools.reduce(functools.partial(self.apply, op), terms, start)


DOUBLE = Double()


class Sloppy(Double):
    """Arithmetic in float32 that takes, at random, each liberty that OpenCL allows."""

    ULPS = {"/": 2.5, "sqrt": 3, "rsqrt": 2, "exp": 3, "expm1": 3, "log": 3, "log1p": 2}  # noqa: RUF012
    ULPS |= {"sin": 4, "cos": 4, "tanh": 5, "erf": 16, "**": 16, "exp2": 3}
    ULPS |= {"log2": 3, "log10": 3, "tan": 5, "atan2": 6, "erfc": 16}

    def __init__(self, rng):
        self.rng = rng
        self.flushes = rng.random() < 0.5

    def held(self, number):
        single = float(np.float32(number))
        return math.copysign(0, single) if self.flushes and abs(single) < 2.0**-126 else single

    def apply(self, op, *args):
        exact = super().apply(op, *args)
        square = op == "**" and args[1] == 2
        if op in self.ULPS and not square and exact and all(map(math.isfinite, (exact, *args))):
            ulp = 2.0 ** (math.frexp(exact)[1] - 24)
            exact += self.rng.choice((-1, 1)) * (self.ULPS[op] - 1) * ulp
        return self.held(exact)

    def fuses(self):
        return self.rng.random() < 0.5

    def fold(self, op, terms, start):
        terms = self.rng.sample(terms, len(terms))
        runs = [Double.fold(self, op, terms[at : at + 32], start) for at in range(0, len(terms), 32)]
        return super().fold(op, runs, start)


class Interpreter:
    def __init__(self, spec, sizes, inputs, arithmetic):
        self.sizes, self.arithmetic, self.tensors = sizes, arithmetic, {}
        self.statements = {statement.name: statement for statement in spec.statements}
        for tensor in spec.signature.inputs:
            places = list(itertools.product(*map(self.values_of, tensor.dims)))
            if tensor.name in inputs:
                values = inputs[tensor.name].astype(tensor.kind).ravel().tolist()
            else:
                values = [evaluate(tensor.default, {})] * len(places)
            values = map(arithmetic.held, values) if tensor.kind == "float" else values
            self.tensors[tensor.name] = dict(zip(places, values))

    def values_of(self, dim):
        size = self.sizes.values[dim]
        return list(itertools.product(*map(range, size))) if isinstance(size, tuple) else range(size)

    def loops(self, indices, outer):
        for values in itertools.product(*(self.values_of(index.dim) for index in indices)):
            yield values, outer | dict(zip(indices, values))

    def tensor(self, name):
        if name not in self.tensors:
            statement = self.statements[name]
            if statement.step:
                self.recur(
                    [s for s in self.statements.values() if s.step and s.step.loop == statement.step.loop]
                )
                return self.tensors[name]
            for read in statement.reads:
                self.tensor(read)
            loops = self.loops(statement.indices, {})
            self.tensors[name] = {place: self.held(statement.value, at) for place, at in loops}
        return self.tensors[name]

    def recur(self, loop):
        self.tensors |= {statement.name: {} for statement in loop}
        for read in (read for statement in loop for read in statement.reads):
            self.tensor(read)
        steps = self.values_of(loop[0].indices[loop[0].step.slot].dim)
        for step, statement in itertools.product(steps[:: -1 if loop[0].step.reverse else 1], loop):
            for place, at in self.loops(statement.indices, {}):
                if place[statement.step.slot] == step:
                    self.tensors[statement.name][place] = self.held(statement.value, at)
        self.tensors |= {each.name: dict(sorted(self.tensors[each.name].items())) for each in loop}

    def held(self, node, at):
        """A value as a kernel holds it. The host computes expressions of params and dims in float64."""
        value = self.value(node, at)
        return each(self.arithmetic.held, value) if node.type == "float" and node.uniform else value

    def value(self, node, at):
        match node:
            case ir.Const():
                return node.value
            case ir.Param(name=name) | ir.Extent(dim=name):
                return self.sizes.values[name]
            case ir.Index():
                return at[node]
            case ir.Read():
                return self.read(node, at)
            case ir.Reduce():
                return self.reduce(node, at)
        operand = self.value if node.uniform else self.held
        match node.op, node.args:
            case "if", (test, then, otherwise):
                value = operand(then if self.value(test, at) else otherwise, at)
                return self.repeated(value, node.group) if node.group else value
            case "and", (a, b):
                return self.value(a, at) and self.value(b, at)
            case "or", (a, b):
                return self.value(a, at) or self.value(b, at)
            case "size", (ir.Extent(dim=dim),):
                return self.sizes.count(dim)
            case "size", (lengths,):
                return math.prod(self.value(lengths, at))
            case "flat", (index, extent):
                lengths = self.sizes.extents(extent.dim)
                place = self.value(index, at)
                place = place if isinstance(place, tuple) else (place,) * len(lengths)
                return sum(value * math.prod(lengths[axis + 1 :]) for axis, value in enumerate(place))
            case "+", (ir.Apply(op="*", type="float", uniform=False) as product, b) if (
                self.arithmetic.fuses()
            ):
                unrounded = each(operator.mul, *(operand(factor, at) for factor in product.args))
                return each(functools.partial(self.arithmetic.apply, "+"), unrounded, operand(b, at))
        return self.apply(node, [operand(arg, at) for arg in node.args])

    def apply(self, node, args):
        op, arithmetic = node.op, DOUBLE if node.uniform else self.arithmetic
        if op in ir.COMPARISONS:
            holds = each(COMPARISONS.get(op, operator.eq), *args)
            return (all(holds) if isinstance(holds, tuple) else holds) != (op == "!=")
        if node.type == "bool":
            return each(TESTS[op], *args)
        if node.type == "int":
            return each(INTEGER[op], *args)
        if op in COMPOSED:
            return each(functools.partial(COMPOSED[op], arithmetic.apply), *args)
        return each(functools.partial(arithmetic.apply, op), *args)

    def repeated(self, value, dim):
        size = self.sizes.values[dim]
        return (value,) * len(size) if isinstance(size, tuple) and not isinstance(value, tuple) else value

    def read(self, node, at):
        place = tuple(self.repeated(self.value(i, at), dim) for i, dim in zip(node.indices, node.dims))
        if place in self.tensors[node.tensor]:
            return self.tensors[node.tensor][place]
        if node.outside is None:
            raise IndexError(node.tensor)
        return self.held(node.outside, at)

    def reduce(self, node, outer):
        if node.rank:
            terms = [self.held(node.term, at) for _, at in self.loops(node.over, outer)]
            rank, reverse = (self.value(part, outer) for part in node.rank)
            keys = [(term != term, term if term == term else 0) for term in terms]
            return sorted(range(len(terms)), key=keys.__getitem__, reverse=bool(reverse))[rank]
        passing = {
            position: self.held(node.term, at)
            for position, (_, at) in enumerate(self.loops(node.over, outer))
            if all(self.value(test, at) for test in node.where)
        }
        terms, op = list(passing.values()), node.op
        if op in ("argmax", "argmin"):
            nans = [position for position, term in passing.items() if term != term]
            return nans[0] if nans else (max if op == "argmax" else min)(passing, key=passing.get, default=-1)
        if node.type != "float":
            extremes = {"max": lambda x: max(x, default=INT_MIN), "min": lambda x: min(x, default=INT_MAX)}
            return {"sum": sum, "prod": math.prod, "any": any, "all": all, **extremes}[op](terms)
        folds = {"prod": ("*", 1.0), "max": ("max", -math.inf), "min": ("min", math.inf)}
        combine, start = {"sum": ("+", 0.0), "mean": ("+", 0.0), **folds}[op]
        total = self.arithmetic.fold(combine, terms, start)
        return self.arithmetic.apply("/", total, float(len(terms))) if op == "mean" else total


def each(function, *args):
    """Applies a function axis by axis. A single value repeats over a group."""
    rank = next((len(arg) for arg in args if isinstance(arg, tuple)), None)
    if rank is None:
        return function(*args)
    return tuple(map(function, *(arg if isinstance(arg, tuple) else (arg,) * rank for arg in args)))


@functools.lru_cache(maxsize=64)
def spec_of(text):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "op.yaml").write_text(text, "utf-8")
        return load_spec(Path(folder) / "op.yaml")


@dataclass
class Call:
    """A spec with its arguments. With `block`, its reference cuts loops into blocks of so many elements."""

    text: str
    arguments: dict
    block: int | None = None

    def __post_init__(self):
        self.spec = spec_of(self.text)
        signature = self.spec.signature
        given = {name: value for name, value in self.arguments.items() if value is not None}
        self.inputs = {t.name: np.asarray(given[t.name]) for t in signature.inputs if t.name in given}
        self.sizes = solve(signature, {name: array.shape for name, array in self.inputs.items()}, given)
        self.outputs = given.get("outputs", [tensor.name for tensor in signature.outputs])
        self.source = render_reference(self.spec, "A test.")
        source = self.source
        if self.block and "def blocks(" in source:
            assert source.count("max(result, 2**20)") == 1
            source = source.replace("max(result, 2**20)", str(self.block))
        names = {}
        exec(source, names)
        self.problem = (names["reference"], signature, self.sizes, self.inputs, self.outputs)

    def reference(self):
        return run_reference(*self.problem)

    def balls(self, acc="float32"):
        return enclose(*self.problem, np.dtype(acc))

    @np.errstate(all="ignore")
    def interpreted(self, arithmetic=DOUBLE):
        interpreter = Interpreter(self.spec, self.sizes, self.inputs, arithmetic)
        results = {}
        for name in self.outputs:
            tensor = self.spec.signature.tensors[name]
            values = list(interpreter.tensor(name).values())
            results[name] = np.array(values, tensor.kind).reshape(self.sizes.shape(tensor))
        return results


def outcome(call, rng):
    """Holds the reference to the interpreter, and a float32 run of the interpreter to its radii."""
    try:
        expected = call.interpreted()
    except IndexError:
        with pytest.raises(IndexError):
            call.reference()
        return "out of range"
    results, double, single = call.reference(), call.balls("float64"), call.balls("float32")
    sloppy = call.interpreted(Sloppy(rng))
    for name, value in expected.items():
        assert results[name].dtype == value.dtype
        # Rounding in float64 decides only a few elements, such as those of `x == mean(x)`.
        clear = double[name].radius < 1e-9
        np.testing.assert_allclose(results[name][clear], value[clear], 1e-9, 1e-9, err_msg=call.text)
        assert not compare(value, double[name]).wrong.any(), call.text
        assert not compare(sloppy[name], single[name]).wrong.any(), call.text
    return "agrees"


def small_call(rng):
    """A random spec and call that are small enough to interpret."""

    def length(*options):
        return 0 if rng.randrange(40) == 0 else rng.choice(options)

    sizes = {dim: [length(1, 2, 3, 3, 4)] for dim in "ABCE"}
    sizes |= {dim: sizes[twin] for dim, twin in TWINS.items()}
    ranks = {leader: rng.choice((0, 1, 1, 2, 2)) for leader in dict.fromkeys(RANK_CLASS.values())}
    sizes |= {dim: [length(1, 2, 2, 3) for _ in range(ranks[of])] for dim, of in RANK_CLASS.items()}
    case = Writer(rng, sizes).case()
    arguments = case.arguments()
    for name, given in case.inputs.items():
        if given and given.dtype == "float64":  # so that the call may also run in float32
            arguments[name] = arguments[name].astype(np.float32)
    return Call(case.spec, arguments, rng.choice((None, 4, 16)))
