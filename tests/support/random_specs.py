"""Random specs over the whole language, each with a random call."""

import math
from dataclasses import dataclass

import numpy as np

from arranging import FLOATS, LAYOUTS, arranged
from opsmith.plan.policy import Policy
from random_expressions import MAX_TERMS, RANK_CLASS, REDUCTIONS, TWINS, Expressions, Scope, Tensor, subscript

LENGTHS = (3, 2, 4, 5, 1, 7, 8, 3, 2, 4, 12, 16, 17, 32, 33, 64, 67, 130, 256, 1031)
GROUP_LENGTHS = (3, 2, 1, 4, 5, 8, 9)


@dataclass(frozen=True)
class Input:
    shape: tuple
    dtype: str
    layout: str
    data: str  # how its values are drawn
    limit: int = 0  # of positions

    def array(self, rng):
        if self.data == "positions":
            values = rng.integers(0, max(self.limit, 1), self.shape)
        elif self.data == "whole":
            values = rng.integers(
                0 if self.dtype == "bool" else -3, 2 if self.dtype == "bool" else 4, self.shape
            )
        else:
            values = rng.standard_normal(self.shape) + 3 * (self.data == "offset")
        if self.data == "special":
            special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], self.shape)
            values = np.where(rng.random(self.shape) < 2 / (math.prod(self.shape) + 10), special, values)
        return arranged(np.asarray(values).astype(self.dtype), self.layout)


@dataclass(frozen=True)
class Case:
    spec: str
    inputs: dict
    params: dict
    outputs: list
    policy: Policy

    def arguments(self):
        rng = np.random.default_rng(0)
        arrays = {name: given and given.array(rng) for name, given in self.inputs.items()}
        return {**arrays, **self.params, "outputs": self.outputs}

    def __repr__(self):
        parts = [self.spec, *(f"{name} = {given}" for name, given in self.inputs.items())]
        return "\n".join([*parts, f"params = {self.params}", f"outputs = {self.outputs}", repr(self.policy)])


class Statements(Expressions):
    """Random statements, free or in the shapes that the fast schedules take."""

    def __init__(self, rng, sizes):
        super().__init__(rng, sizes)
        self.lines = []
        self.schedules = [None]

    def assign(self, kind, dims, value, percent_output=50):
        role = "output" if self.chance(percent_output) else "temporary"
        outside = "0" if role == "output" and self.chance(15) else None
        self.tensors.append(Tensor(f"y{next(self.serials)}", kind, tuple(dims), role, outside))
        target = plain(self.tensors[-1], scope_of(dims))
        self.lines.append(f"{target} = {value}")
        return self.tensors[-1]

    def kind(self):
        return self.pick("float", "float", "float", "float", "int", "bool")

    def free(self):
        kind, dims = self.kind(), self.some_dims(self.pick(2, 1, 2, 3, 0))
        reduced = self.some_dims(self.pick(0, 1, 2), dims)
        if reduced:
            self.assign(kind, dims, self.reduction(kind, scope_of(dims), reduced, self.pick(1, 2)))
        else:
            self.assign(kind, dims, self.expression(kind, scope_of(dims), self.pick(2, 3)))
        self.schedules += [None, "general"]

    def normalisation(self):
        """Reductions over some dims of a tensor, a map that uses them, and a reduction the other way."""
        dims = self.some_dims(self.pick(2, 3, 4))
        reduced = [dim for dim in dims if self.chance(50)] or dims[-1:]
        kept = [dim for dim in dims if dim not in reduced]
        x = self.new_input("float", dims)
        _, inner, loops = self.loops(scope_of(kept), reduced)
        term = plain(x, inner)
        if self.chance(40):
            term = f"{term} * {self.leaf('float', inner)}"
        first = self.assign("float", kept, f"{self.pick('mean', 'mean', 'sum', 'max')}({term} {loops})")
        if self.chance(50):
            self.assign("float", kept, f"mean(({term} - {plain(first, inner)}) ** 2 {loops})")
        for _ in range(self.pick(0, 1, 2)):
            kind = self.kind()
            self.assign(kind, kept, self.reduction(kind, scope_of(kept), reduced, 1))
        if self.chance(70):
            scope = scope_of(dims)
            value = f"({plain(x, scope)} - {plain(first, scope)}) * {self.expression('float', scope, 1)}"
            self.assign("float", dims, value, 90)
        if kept and self.chance(40):
            _, inner, loops = self.loops(scope_of(reduced), kept)
            self.assign("float", reduced, f"sum({plain(x, inner)} * {self.leaf('float', inner)} {loops})", 90)
        self.schedules += [None, "row", "split", "column"]

    def ordered(self):
        """A prefix reduction or a scatter, at times with more loops and conditions, or in a branch."""
        scans = self.chance(50)
        singles = [dim for dim in self.sizes if dim not in RANK_CLASS]
        place = self.some_dims(1, among=singles if scans else None)
        others = self.some_dims(self.pick(0, 1, 2), place, [dim for dim in self.sizes if dim not in place])
        kept, kind = self.shuffled(place + others), self.kind()
        over = place if scans and self.chance(70) else self.some_dims(1, kept, singles if scans else None)
        if not (place and over) or self.count(kept + over) > MAX_TERMS:
            return self.free()
        how = self.pick(*REDUCTIONS[kind])
        extra = self.some_dims(1, kept + over) if self.chance(15) and not how.startswith("arg") else []
        names, inner, loops = self.loops(scope_of(others), over + extra)
        own, target = next(iter(names)), place[0].lower()
        if scans:
            bound = self.pick(target, target, target, f"{target} - 1", f"2 * {target} + {self.param('int')}")
            tests = [f"{own} {self.pick('<', '<=', '>=', '>')} {bound}" for _ in range(2)]
            test = f"({tests[0]} if {self.param('bool')} else {tests[1]})" if self.chance(25) else tests[0]
        elif place[0] in RANK_CLASS:
            key = plain(self.new_input("int", over), inner)
            test = f"{self.leaf('int', inner)} + {key} == flat({target}, {place[0]})"
        else:
            batch = [dim for dim in others if self.chance(50) and dim not in over]
            test = f"{plain(self.new_input('int', batch + over, indexes=place[0]), inner)} == {target}"
        tests = [test, *[self.expression("bool", inner, 1)] * self.chance(35)]
        term = self.expression(self.pick("float", "int") if how.startswith("arg") else kind, inner, 1)
        value = self.reduced(
            how, kind, term, f"{loops} if {' and '.join(self.shuffled(tests))}", over + extra
        )
        if self.chance(30):
            value = f"{value} if {self.leaf('bool', scope_of(kept))} else {self.leaf(kind, scope_of(kept))}"
        self.assign(kind, kept, value)

    def recurrence(self):
        """A loop of one or two statements, whose steps may mix the elements of one dim."""
        singles = [dim for dim in self.sizes if dim not in RANK_CLASS and self.count([dim]) <= 17]
        clock = self.some_dims(1, among=singles)
        others = self.some_dims(
            self.pick(0, 1, 2), clock * 2, [dim for dim in self.sizes if dim not in clock]
        )
        if not clock:
            return self.free()
        dims, reverse = self.shuffled(clock + others), self.chance(40)
        scope, t = scope_of(dims), clock[0].lower()
        names = [f"y{next(self.serials)}" for _ in range(self.pick(1, 2))]

        def earlier(mixed=None):
            lag = self.pick(1, 1, 2)
            at = f"{t} {'+' if reverse else '-'} {lag}"
            indices = [at if dim in clock else "other" if dim == mixed else dim.lower() for dim in dims]
            read = subscript(self.pick(*names), indices)
            return f"({read} if 0 <= {at} < {clock[0]} else {self.leaf('float', scope)})"

        lines = []
        for name in names:
            mixed = others and self.count(dims + others[:1]) <= MAX_TERMS and self.chance(40)
            state = f"mean({earlier(others[0])} for other in {others[0]})" if mixed else earlier()
            value = f"{self.pick('tanh', 'sin', '0.5 * ')}({state}) + {self.expression('float', scope, 1)}"
            if self.chance(40):
                test = self.pick(f"{earlier()} > 0.3", self.expression("bool", scope, 1))
                value = f"{value} if {test} else {self.pick(earlier(), '0.5')} * {self.leaf('float', scope)}"
            lines.append(f"    {subscript(name, [dim.lower() for dim in dims])} = {value}")
        self.lines += [f"for {t} in {f'reversed({clock[0]})' if reverse else clock[0]}:", *lines]
        self.tensors += [
            Tensor(name, "float", tuple(dims), self.pick("output", "temporary")) for name in names
        ]

    def positions(self):
        """A temporary with an axis of a literal length, and a statement that reads it."""
        dims, length, name = self.some_dims(self.pick(1, 2, 0)), self.pick(2, 3, 1), f"y{next(self.serials)}"
        scope, slot = scope_of(dims), self.rng.randrange(len(dims) + 1)

        def at(position):
            indices = [dim.lower() for dim in dims]
            return subscript(name, [*indices[:slot], str(position), *indices[slot:]])

        for position in range(length):
            earlier = f" - {at(self.rng.randrange(position))}" if position and self.chance(50) else ""
            self.lines.append(f"{at(position)} = {self.expression('float', scope, 1)}{earlier}")
        picked = at(f"{self.leaf('int', scope)} % {length}")
        self.assign("float", dims, f"{picked} + sum({at('nth')} * (nth + 1) for nth in range({length}))")

    def contraction(self):
        """A matrix product or, with a window, a convolution or its transpose."""
        window = self.pick((), (), ("S", "T", "S"), ("T", "S", "T"), ("S", "S", "T"), ("B", "C", "B"))
        window = window if self.count(window) <= 2000 else ()
        self.used.update(window)
        others = self.some_dims(self.pick(3, 2, 4), window, [dim for dim in self.sizes if dim not in window])
        summed, rows, columns, batch = others[:1], others[2:3], others[1:2], others[3:]
        kept = [*rows, *batch, *columns, *window[:1]]
        outer = scope_of(kept)
        transposed = window and self.chance(50)
        names, inner, loops = self.loops(outer, summed + list(window[1 : 3 if transposed else 2]))
        outside = self.pick("0", "0", "0", "1.5", None) if window and not transposed else None
        left = self.new_input("float", [*rows, *batch, *summed, *window[2:]], outside=outside)
        right = self.new_input("float", self.shuffled([*batch, *summed, *columns]) + list(window[1:2]))
        if window:
            here, (tap, *source) = window[0].lower(), list(names)[len(summed) :]
            stride, dilation = (self.amount(window[0], 1, 2, 3) for _ in range(2))
            place = f"{source[0] if transposed else here} * {stride} + {tap} * {dilation}"
            place += f" - {self.amount(window[0], 1, 0, 2)}"
            loops += f" if {here} == {place}" if transposed else ""
            reads = [plain(left, inner, source[0] if transposed else place), plain(right, inner, tap)]
        else:
            reads = [plain(left, inner), plain(right, inner)]
        wrappers = ("{}", "{}", "{}", "max({}, 0)", "({} * 0.5)", "({} + 1)")
        factors = [self.pick(*wrappers, "tanh({})", "-{}").format(read) for read in reads]

        def some_indices():
            """Those of one side, of the terms or of the result."""
            dims = self.pick([*rows, *batch, *summed], [*columns, *batch, *summed], summed, kept)
            return Scope({name: dim for name, dim in inner.indices.items() if dim in dims})

        factors += [f"({self.expression('float', some_indices(), 1)})" for _ in range(self.pick(0, 0, 1, 2))]
        product = " * ".join(self.shuffled(factors))
        if self.chance(15):
            product += f" / (1 + abs({self.leaf('float', some_indices())}))"
        if self.chance(20):
            loops += f" if {self.leaf('bool', some_indices())}"
        value = f"sum({product} {loops})"
        if self.chance(40):
            value = self.pick(*wrappers).format(f"({value} + {self.leaf('float', outer)})")
        result = self.assign("float", self.shuffled(kept) if self.chance(25) else kept, value)
        if self.chance(30):
            self.assign("float", kept, f"{plain(result, outer)} * ({self.expression('float', outer, 1)})")
        self.schedules += [None, "contraction", "direct", "tensor"]


def scope_of(dims):
    return Scope({dim.lower(): dim for dim in dims})


def plain(tensor, scope, last=None):
    """A read by bare indices, but for `last` if that is given."""
    names = {dim: name for name, dim in scope.indices.items()}
    if last:
        return subscript(tensor.name, [*(names[dim] for dim in tensor.dims[:-1]), last])
    return subscript(tensor.name, [names[dim] for dim in tensor.dims])


class Writer(Statements):
    """Declares what the statements use, and draws a call."""

    def __init__(self, rng, sizes):
        super().__init__(rng, sizes)
        self.given = set()  # the dims whose sizes come from params

    def axes(self, tensor):
        """Its dims, with some neighbours joined as the factors of one axis."""
        axes = []
        for dim in tensor.dims:
            joinable = axes and len(axes[-1]) == 1 and not {dim, *axes[-1]} & {*RANK_CLASS, *TWINS}
            if joinable and 0 not in self.sizes[axes[-1][0]] and self.chance(15):
                self.given.add(axes[-1][0])
                axes[-1].append(dim)
            else:
                axes.append([dim])
        return axes

    def declare(self, tensor, axes, optional):
        words = [
            f"({' '.join(axis)})" if axis[1:] else axis[0] + "..." * (axis[0] in RANK_CLASS) for axis in axes
        ]
        dtype = (
            "acc" if tensor.kind == "float" and tensor.role == "output" and self.chance(25) else tensor.kind
        )
        keys = {"shape": f'"{" ".join(words)}"', "dtype": dtype, "outside": tensor.outside}
        if tensor.kind == "int" and tensor.role == "input":
            keys["values"] = f"0..{tensor.indexes}" if tensor.indexes else "-3..4"
        if optional:
            keys["default"] = self.pick("1", "0")
        return f"  {tensor.name}: {{{', '.join(f'{key}: {text}' for key, text in keys.items() if text)}}}"

    def declare_dims(self, solved):
        used = (
            self.used
            | {TWINS[dim] for dim in self.used & TWINS.keys()}
            | ({"S"} if "T" in self.used else set())
        )
        for dim in sorted(used):
            keys = {"size": TWINS.get(dim)}
            if dim == "U":
                keys["rank"] = "rank_u"
                self.params["rank_u"] = ("int", len(self.sizes[dim]))
            elif dim in RANK_CLASS:
                keys["rank"] = (
                    "S" if dim == "T" else "0..3" if solved & {"S", "T"} else str(len(self.sizes[dim]))
                )
            if dim not in TWINS and (dim in self.given or dim not in solved):
                keys["size"] = name = f"size_{dim.lower()}"
                self.params[name] = (
                    (f"{{type: ints, per: {dim}}}", self.sizes[dim])
                    if dim in RANK_CLASS
                    else ("int", self.sizes[dim][0])
                )
            yield f"  {dim}: {{{', '.join(f'{key}: {text}' for key, text in keys.items() if text)}}}"

    def input(self, tensor, axes, usual):
        shape = []
        for axis in axes:
            shape += [math.prod(self.sizes[dim][0] for dim in axis)] if axis[1:] else self.sizes[axis[0]]
        dtype, layout, data = usual.dtype, usual.layout, usual.data
        if self.chance(20):
            layout = self.pick(*LAYOUTS)
        if self.chance(15):
            dtype = str(self.pick(*FLOATS))
        if tensor.kind != "float":
            dtype = "bool" if tensor.kind == "bool" else self.pick("int64", "int32")
            data = "positions" if tensor.indexes else "whole"
        limit = self.sizes[tensor.indexes][0] + self.chance(5) if tensor.indexes else 0
        return Input(tuple(shape), dtype, layout, data, limit)

    def case(self, only=None):
        for _ in range(self.pick(1, 1, 2, 3)):
            common = ["free", "normalisation", "contraction", "ordered"]
            getattr(self, only or self.pick(*common * 2, "recurrence", "positions"))()
        self.tensors[-1].role = "output"
        usual = Input(
            (),
            self.pick("float32", "float32", *map(str, FLOATS)),
            self.pick("packed", "packed", "packed", "channels_last", "channels_last", *LAYOUTS),
            self.pick("centred", "centred", "whole", "whole", "offset", "special"),
        )
        sections = {"input": [], "output": []}
        inputs, solved = {}, set()
        for tensor in (tensor for tensor in self.tensors if tensor.role != "temporary"):
            axes, optional = self.axes(tensor), tensor.role == "input" and self.chance(15)
            sections[tensor.role].append(self.declare(tensor, axes, optional))
            if tensor.role == "input":
                inputs[tensor.name] = (
                    None if optional and self.chance(50) else self.input(tensor, axes, usual)
                )
                solved.update(() if optional else tensor.dims)
        dims = list(self.declare_dims(solved))
        outputs = [tensor.name for tensor in self.tensors if tensor.role == "output"]
        narrow = [
            t.name for t in self.tensors if (t.role, t.kind) == ("temporary", "float") and self.chance(30)
        ]
        lines = [
            *section("params", [f"  {name}: {text}" for name, (text, _) in self.params.items()]),
            *section("dims", dims),
            *section("inputs", sections["input"]),
            *section("outputs", sections["output"]),
            f"layouts: {{channels_last: [{', '.join([*inputs, *outputs])}]}}",
            f"narrow: [{', '.join(narrow)}]",
            "compute: |",
            *(f"  {line}" for line in self.helpers + self.lines),
        ]
        policy = Policy(
            schedule=self.pick(*self.schedules),
            target=self.pick("cpu", "gpu"),
            literal=self.pick(None, True, False),
            smallest=self.chance(50),
        )
        wanted = [name for name in outputs if not self.chance(20)] or outputs
        params = {name: value for name, (_, value) in self.params.items()}
        return Case("\n".join(lines) + "\n", inputs, params, wanted, policy)


def section(title, lines):
    return [f"{title}:", *lines] if lines else [f"{title}: {{}}"]


def random_case(rng):
    return Writer(rng, random_sizes(rng)).case()


def random_sizes(rng):
    def length(options):
        return 0 if rng.randrange(60) == 59 else rng.choice(options)

    sizes = {dim: [length(LENGTHS)] for dim in "ABCE"}
    sizes |= {dim: sizes[twin] for dim, twin in TWINS.items()}
    ranks = {leader: rng.choice((1, 2, 2, 0, 3)) for leader in dict.fromkeys(RANK_CLASS.values())}
    sizes |= {dim: [length(GROUP_LENGTHS) for _ in range(ranks[of])] for dim, of in RANK_CLASS.items()}
    return sizes
