"""Random well-typed expressions, with the tensors and params that they turn out to need.

Floats stay moderate and integers far from overflow, so that a verdict can be reached.
"""

import itertools
import math
from dataclasses import dataclass, field, replace

from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import COMPOSITES, REDUCERS

MAX_TERMS = 60_000  # of one loop nest, and of one tensor
RANK_CLASS = {"S": "S", "T": "S", "U": "U"}  # the groups; other dims are single axes
TWINS = {"D": "A"}

# What a function takes, where not every float would do.
ARGUMENTS = {
    **dict.fromkeys(("sqrt", "log1p"), "abs({f})"),
    **{name: "min({f}, 2)" for name, function in FUNCTIONS.items() if function.power_of},
    **{name: "abs({f}) + 0.25" for name, function in FUNCTIONS.items() if function.log_of},
    "rsqrt": "abs({f}) + 0.5",
    "expm1": "-abs({f})",
    "tan": "sin({f})",
}


def calls(operand, *types):
    """A form for each function of these types."""
    return [
        f"{name}({ARGUMENTS.get(name) or ', '.join([operand] * len(function.arguments))})"
        for name, function in FUNCTIONS.items()
        if function.types in types
    ]


FLOAT_FORMS = (
    *("({f} + {f})", "({f} * {f})", "({f} - {f})") * 4,
    *("({f} if {b} else {f})", "({f} * {i})") * 2,
    *("max({f}, {f})", "min({f}, {f})", *calls("{f}", "float", "number")),
    *("(-{f})", "({f} / (abs({f}) + 1))", "({f} / 3)", "({f} ** 2)", "((abs({f}) + 1) ** -0.75)"),
    *("({f} // 2)", "({f} % -1.5)", "float({i})", "({i} / 4)"),
    *("({f} + {b})", "({f} if {b} else {i})", "min({f}, inf)", "({f} * pi)"),
    *("uniform({i}, {i})", "normal(7, {i})", "[0.5, -1, 2][{i} % 3]"),
)
INT_FORMS = (
    *("({i} + {i})", "({i} - {i})", "({i} * ({i} % 5))", "({i} if {b} else {i})") * 2,
    *("({i} // {i})", "({i} % {i})", "({i} // 3)", "({i} % -4)", "(({i} % 7 - 3) ** ({i} % 4))", "(-{i})"),
    *(*calls("{i}", "number"), "({b} + {b})", "int(min(max({f}, -9), 9))"),
    *("({i} & {i})", "({i} | {i})", "({i} ^ {i})", "(~({i} + 1))", "({i} << {i} % 4 - 1)", "({i} >> {i})"),
    "[4, 0, -1, 2][{i} & 3]",
)
BOOL_FORMS = (
    *(f"({{{kind}}} {test} {{{kind}}})" for kind in "fi" for test in ("<", "<=", ">", ">=", "==", "!=")),
    *("({b} and {b})", "({b} or {b})", "({f} > 0)") * 2,
    *("(not {b})", "(-1 < {f} < 1)", "({i} <= {i} < {i})", "({b} == {b})", "({b} if {b} else {b})"),
    *calls("{f}", "test"),
)
FORMS = {"float": FLOAT_FORMS, "int": INT_FORMS, "bool": BOOL_FORMS}
CONSTANTS = {
    "float": ("0.5", "2.0", "(-1.25)", "0.1"),
    "int": ("1", "0", "2", "(-3)"),
    "bool": ("True", "False"),
}
REDUCTIONS = {  # by the kind of the result
    kind: [name for name, each in REDUCERS.items() if kind in (["int"] if each.beats else each.folds)]
    for kind in FORMS
}
REDUCTIONS["float"] += ["sum", "sum", "mean", *COMPOSITES]
for names in REDUCTIONS.values():
    names += ["last", "sort"]
REDUCTIONS["int"].append("argsort")


@dataclass
class Tensor:
    name: str
    kind: str
    dims: tuple
    role: str = "input"  # or "output", or "temporary"
    outside: str | None = None
    indexes: str | None = None  # the dim whose positions an int input holds


@dataclass(frozen=True)
class Scope:
    indices: dict = field(default_factory=dict)  # name -> dim
    arguments: tuple = ()  # of the helper being written


class Expressions:
    def __init__(self, rng, sizes):
        self.rng = rng
        self.sizes = sizes  # dim -> lengths of its axes
        self.tensors = []
        self.params = {}  # name -> (declaration, value)
        self.helpers = []
        self.used = set()  # the dims that the spec mentions
        self.serials = itertools.count()

    def chance(self, percent):
        return self.rng.randrange(100) >= 100 - percent

    def pick(self, *options):
        return self.rng.choice(options)

    def count(self, dims):
        return math.prod(max(length, 1) for dim in dims for length in self.sizes[dim])

    def some_dims(self, count, beside=(), among=None):
        """Up to `count` distinct dims that keep a loop nest with those `beside` them small."""
        chosen = []
        for _ in range(count):
            fitting = [
                dim
                for dim in (self.sizes if among is None else among)
                if dim not in chosen and self.count([*beside, *chosen, dim]) <= MAX_TERMS
            ]
            chosen += [self.pick(*fitting)] if fitting else []
        self.used.update(chosen)
        return chosen

    def new_input(self, kind, dims, **options):
        self.tensors.append(Tensor(f"x{next(self.serials)}", kind, tuple(dims), **options))
        return self.tensors[-1]

    def param(self, kind):
        declaration, values = {
            "float": ("float", (0.75, -2.0, 0.0, 1e-3)),
            "int": ("int", (1, 2, 0, -1, 3)),
            "bool": ("bool", (True, False)),
            "choice": ("{type: choice, of: [one, two, three]}", ("one", "two", "three")),
        }[kind]
        name = f"{kind}_{self.pick(0, 1)}"
        self.params.setdefault(name, (declaration, self.pick(*values)))
        return name

    def amount(self, dim, *values):
        """A stride or pad for an index of `dim`: a literal, or a param with a value for each axis."""
        if self.chance(50):
            return str(self.pick(*values))
        name = f"step{next(self.serials)}"
        if dim in RANK_CLASS:
            self.params[name] = (f"{{type: ints, per: {dim}}}", [self.pick(*values) for _ in self.sizes[dim]])
        else:
            self.params[name] = ("int", self.pick(*values))
        return name

    def expression(self, kind, scope, depth):
        if depth <= 0 or self.chance(15):
            return self.leaf(kind, scope)
        if self.chance(12) and (dims := self.some_dims(self.pick(1, 1, 2), scope.indices.values())):
            return self.reduction(kind, scope, dims, depth - 1)
        if kind == "float" and self.chance(6):
            return self.helper_call(scope, depth - 1)
        return self.fill(self.pick(*FORMS[kind]), scope, depth - 1)

    def fill(self, form, scope, depth):
        first, *rest = form.split("{")
        kinds = {"f": "float", "i": "int", "b": "bool"}
        return first + "".join(self.expression(kinds[part[0]], scope, depth) + part[2:] for part in rest)

    def helper_call(self, scope, depth):
        body = self.expression("float", Scope(arguments=("first", "second")), 0)
        form = self.pick(*(form for form in FLOAT_FORMS if form.count("{") == form.count("{f}")))
        other = form.replace("{f}", "first", 1).replace("{f}", "second")
        name = f"helper{next(self.serials)}"
        self.helpers.append(f'def {name}(how, first, second): return {body} if how == "two" else {other}')
        return self.fill(f"{name}({self.param('choice')}, {{f}}, {{f}})", scope, depth)

    def leaf(self, kind, scope):
        if scope.arguments:
            return self.pick(*scope.arguments)
        if self.chance(20):
            return self.param(kind) if self.chance(50) else self.pick(*CONSTANTS[kind])
        if kind == "int" and scope.indices and self.chance(50):
            name, dim = self.pick(*scope.indices.items())
            of_group = (f"flat({name}, {dim})", f"size({dim} - {name})")
            return self.pick(self.pick(*of_group) if dim in RANK_CLASS else name, f"size({dim})")
        if kind == "bool" and scope.indices and self.chance(50):
            name, dim = self.pick(*scope.indices.items())
            choice = f'({self.param("choice")} != "one")'
            return self.pick(f"({name} {self.pick('<', '>=', '!=')} {self.affine(scope, dim)})", choice)
        return self.read(kind, scope)

    def read(self, kind, scope):
        in_scope = list(scope.indices.values())
        known = [tensor for tensor in self.tensors if tensor.kind == kind]
        plain = [tensor for tensor in known if set(tensor.dims) <= set(in_scope)]
        if plain and self.chance(65):
            tensor = self.pick(*plain, *(tensor for tensor in plain if tensor.role != "input"))
        elif known and self.chance(25):
            tensor = self.pick(*known)
        else:
            dims = [dim for dim in dict.fromkeys(in_scope) if not self.chance(25)]
            dims += self.some_dims(self.chance(15), dims)
            outside = self.pick(*CONSTANTS[kind]) if self.chance(25) else None
            tensor = self.new_input(kind, self.shuffled(dims) if self.chance(25) else dims, outside=outside)
        guards = []
        text = subscript(tensor.name, [self.index(scope, dim, tensor, guards) for dim in tensor.dims])
        if kind == "int" and tensor.role != "input":
            text = f"({text} % 23 - 5)"
        return f"({text} if {' and '.join(guards)} else {self.pick(*CONSTANTS[kind])})" if guards else text

    def shuffled(self, items):
        items = list(items)
        return [items.pop(self.rng.randrange(len(items))) for _ in range(len(items))]

    def index(self, scope, dim, tensor, guards):
        """An index into `dim`. Where it could be outside, a test for that usually joins `guards`."""
        bare = [name for name, own in scope.indices.items() if TWINS.get(own, own) == TWINS.get(dim, dim)]
        if bare and not self.chance(40 if tensor.outside else 10):
            return self.pick(*reversed(bare))
        if bare and self.chance(25):
            return f"{dim} - 1 - {self.pick(*bare)}"
        if dim not in RANK_CLASS and self.chance(30):
            return self.position(scope, dim)
        place = self.affine(scope, dim)
        if tensor.outside or self.chance(10):
            return place
        if self.chance(50):
            guards.append(f"0 <= {place} < {dim}")
            return place
        return self.pick(f"({place}) % {dim}", f"min(max({place}, 0), {dim} - 1)")

    def position(self, scope, dim):
        """A position in a single axis that depends on data."""
        if self.chance(25) and self.count([*scope.indices.values(), dim]) <= MAX_TERMS:
            return self.reduction("int", scope, [dim], 0, "argmax", filtered=False)
        by = {name: own for name, own in scope.indices.items() if self.chance(50)}
        by = {own: name for name, own in by.items()}
        return subscript(self.new_input("int", by, indexes=dim).name, by.values())

    def alike(self, indices, dim):
        return [name for name, own in indices.items() if RANK_CLASS.get(own) == RANK_CLASS.get(dim)]

    def affine(self, scope, dim, names=None):
        names = names or self.shuffled(self.alike(scope.indices, dim))[: self.pick(1, 1, 2)]
        terms = [f"{n} * {self.amount(dim, 2, 1, 3, -1, 0)}" if self.chance(50) else n for n in names]
        if terms and self.chance(15):
            form = self.pick("({}) // 2", "-({})", "({}) % 3", "({}) * {{i}}", "{} + {{i}}", "2 * ({} + 1)")
            terms[0] = self.fill(form.format(terms[0]), scope, 0)
        return " + ".join(terms or ["1"]) + f" - {self.amount(dim, 1, 0, 2, -1)}"

    def loops(self, scope, dims):
        names = {f"{dim.lower()}{next(self.serials)}": dim for dim in dims}
        text = " ".join(f"for {name} in {dim}" for name, dim in names.items())
        return names, replace(scope, indices=scope.indices | names), text

    def condition(self, outer, names, inner):
        name, dim = self.pick(*names.items())
        targets = self.alike(outer.indices, dim)
        if not targets or self.chance(40):
            return self.expression("bool", inner, self.pick(1, 0))
        target = self.pick(*targets)
        if dim not in RANK_CLASS and self.chance(25):
            value = self.position(Scope(names), outer.indices[target])
        else:
            value = self.affine(inner, dim, self.alike(names, dim) if self.chance(70) else [name])
        tests = [self.pick(f"{target} == {value}", f"{value} == {target}")]
        tests += [self.expression("bool", inner, 1)] if self.chance(30) else []
        return " and ".join(self.shuffled(tests))

    def reduction(self, kind, scope, dims, depth, how=None, filtered=True):
        how = how or self.pick(*REDUCTIONS[kind])
        names, inner, loops = self.loops(scope, dims[:1] if how.startswith("arg") else dims)
        term = self.expression(self.pick("float", "int") if how.startswith("arg") else kind, inner, depth)
        for _ in range(self.pick(0, 0, 0, 0, 0, 1, 1, 2) if filtered else 0):
            loops += f" if {self.condition(scope, names, inner)}"
        return self.reduced(how, kind, term, loops, dims)

    def reduced(self, how, kind, term, loops, dims):
        """The reduction, with a result that stays moderate."""
        if how == "prod":
            term = f"1 + tanh({term}) / {self.count(dims)}" if kind == "float" else f"1 - 2 * ({term} % 2)"
        if how.endswith("sort"):
            terms = f"sum(1 {loops})"
            rank = self.pick("0", f"{terms} // 2")
            ranked = f"{how}(({term} {loops}), reverse={self.pick(False, self.param('bool'))})[{rank}]"
            return f"({ranked} if {terms} > 0 else {self.pick(*CONSTANTS[kind])})"
        if how == "last":
            return f"last(({term} {loops}), default={self.pick(*CONSTANTS[kind])})"
        text = f"{how}({term} {loops})"
        return f"min(max({text}, -99), 99)" if kind == "int" and how in ("max", "min") else text


def subscript(name, indices):
    return f"{name}[{', '.join(indices)}]" if indices else name
