"""What a generated package tells the runtime about an operator.

The generator fills these records and prints them as plain data; `load` reads them back. Together with the
macros of `kernels/*.h` and of the prelude, they are the stored format: change one, and `FORMAT` changes too.
Expressions are text in the spec's own syntax, evaluated by `expressions.evaluate`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal

from .expressions import names_in
from .stems import stem
from .stems import symbol as symbol

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = 4

Kind = Literal["float", "int", "bool"]
# The kind of loop nest that a stage is. In `crossing`, sums across the rows join the reductions along them.
Pattern = Literal["elements", "rows", "crossing", "product", "scan", "sort", "scatter", "recurrence"]
Level = Literal["reduction", "cross", "row", "element"]
Role = Literal[
    "input", "output", "scratch", "partials", "copy", "starts", "packed", "taps", "counters", "fault"
]

# The grids of a sort's merging kernels.
MERGES = ("merge1", "merge2", "merge3", "merge4")


@dataclass(frozen=True)
class Axis:
    """One word of a shape: `N`, `(G K)`, `C?` or `S...`."""

    dims: tuple[str, ...]
    group: bool = False
    optional: bool = False


_AXIS = re.compile(r"\s*(?:(\w+)\.\.\.|(?:(\w+)|\(\s*(\w+(?:\s+\w+)*)\s*\))(\?)?)(?=\s|$)")


@cache
def parse_shape(text: str) -> tuple[Axis, ...]:
    """The axes of a shape. The `ValueError` for a bad one holds the first bad word."""
    axes = []
    while text.strip():
        found = _AXIS.match(text)
        if not found:
            raise ValueError(text.split()[0])
        group, single, factors, optional = found.groups()
        axes.append(Axis(tuple((group or single or factors).split()), bool(group), bool(optional)))
        text = text[found.end() :]
    return tuple(axes)


def shape_text(axes: Collection[Axis]) -> str:
    words = (f"({' '.join(axis.dims)})" if axis.dims[1:] else axis.dims[0] for axis in axes)
    return " ".join(word + "..." * axis.group + "?" * axis.optional for word, axis in zip(words, axes))


@dataclass(frozen=True)
class Param:
    name: str
    type: Literal["float", "int", "bool", "axis", "ints", "choice"]
    default: str | None = None
    min: int | float | None = None
    max: int | float | None = None
    of: str | None = None  # the tensor of an axis, or the group of an `ints`
    options: tuple[str, ...] = ()
    several: bool = False  # whether an `axis` may name several. Its value is then a sorted tuple


@dataclass(frozen=True)
class Dim:
    name: str
    ranks: tuple[int, int] | None = None  # a group's fewest and most axes; None for a single axis
    rank: str | None = None  # the param or group that decides the rank
    size: str | None = None
    min: int = 0
    at: str | None = None  # the `axis` param at whose axes a group lies. `ranks` and `rank` count for each


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: str
    dtype: Literal["float", "acc", "int", "bool"] = "float"
    like: str | None = None
    default: str | None = None
    values: tuple[tuple[str, str | None], ...] = ()  # (low, high) or (value, None)
    widths: tuple[str, ...] = ()  # the dtypes of a tensor that names them, the default one first
    broadcast: tuple[str, ...] = ()  # the dims in which an input may have length 1
    sum_to: str | None = None  # the broadcast input whose shape an output is summed to
    also_like: tuple[str, ...] = ()  # further inputs, whose integers its dtype must hold too
    at: tuple[str, str] | None = None  # its group that lies at the axes of a param, and that param

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return parse_shape(self.shape)

    @cached_property
    def dims(self) -> tuple[str, ...]:
        """The dim of each index."""
        return tuple(dim for axis in self.axes for dim in axis.dims)

    @property
    def kind(self) -> Kind:
        return "float" if self.dtype == "acc" else self.dtype

    @property
    def any_float(self) -> bool:
        """Whether it is declared as `float`, and so has the width that a call chooses."""
        return self.dtype == "float" and not self.widths


@dataclass(frozen=True)
class Requirement:
    that: str
    message: str | None = None


@dataclass(frozen=True)
class Example:
    """A call and its expected outputs. Values are JSON text, which keeps NaN and the digits as written."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    params: Mapping[str, str] = field(default_factory=dict)
    line: int = 0  # in the spec file


@dataclass(frozen=True)
class Gradient:
    """The operator that was derived from this one, in the same package."""

    operator: str
    results: Mapping[str, str]  # each differentiated input -> the output that holds its gradient
    seeds: Mapping[str, str]  # each float output -> the input that takes its gradient


@dataclass(frozen=True)
class Forward:
    """The operator whose derivative this one computes. All keys but those of `fixed` are this one's."""

    operator: str
    results: Mapping[str, str]  # output -> the forward input whose gradient it holds
    seeds: Mapping[str, str]  # input -> the forward output whose gradient it takes
    tensors: Mapping[str, str] = field(default_factory=dict)  # input -> a forward input or output
    params: Mapping[str, str] = field(default_factory=dict)  # param -> an expression of the forward's
    fixed: Mapping[str, str] = field(default_factory=dict)  # forward param -> the value that it must have
    package: str | None = None  # where it is, if not in this one's package


@dataclass(frozen=True)
class Signature:
    """Everything that a call is checked against."""

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    params: tuple[Param, ...] = ()
    dims: tuple[Dim, ...] = ()
    require: tuple[Requirement, ...] = ()
    layouts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    examples: tuple[Example, ...] = ()
    nests: tuple[tuple[str, ...], ...] = ()  # the dims of each loop nest that no tensor has the shape of
    clocks: tuple[str, ...] = ()  # the dim that each statement of a recurrence steps through
    separable: bool = False  # whether each slice of the outermost dim can be computed alone
    gradient: Gradient | None = None
    forward: Forward | None = None
    overloads: tuple[str, ...] = ()  # the operators of its package that take the calls which it does not
    associative: bool = False  # whether a call may have any number of tensors for its two inputs
    narrow: tuple[str, ...] = ()  # the temporaries that kernels may round to 16 bits

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return {tensor.name: tensor for tensor in self.inputs + self.outputs}

    @cached_property
    def dim(self) -> dict[str, Dim]:
        return {dim.name: dim for dim in self.dims}

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self.inputs)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self.outputs)

    @cached_property
    def param_names(self) -> tuple[str, ...]:
        return tuple(param.name for param in self.params)

    @cached_property
    def outermost(self) -> str | None:
        """The dim that is taken to be the batch, and so is never compiled in."""
        return next((dim for tensor in self.inputs + self.outputs for dim in tensor.dims), None)

    @cached_property
    def switches(self) -> frozenset[str]:
        """The params that select code, and so are always compiled in."""
        return frozenset(param.name for param in self.params if param.type in ("bool", "choice"))

    @cached_property
    def selectors(self) -> tuple[str, ...]:
        """The params that are not quantities: the switches and the axes."""
        return tuple(param.name for param in self.params if param.type in ("bool", "choice", "axis"))

    @cached_property
    def shaping(self) -> frozenset[str]:
        """The dims, and the int params that they follow from, that a large call compiles in."""
        floats = {param.name for param in self.params if param.type == "float"}
        used = {name for dim in self.dims if dim.size for name in names_in(dim.size)}
        return frozenset((used | self.dim.keys()) - floats - {self.outermost})

    @cached_property
    def against(self) -> str:
        """The keyword of `verify` that takes an oracle. It gives way to an argument of the same name."""
        name = "against"
        while name in self.tensors or any(param.name == name for param in self.params):
            name += "_"
        return name

    def origin(self, dim: str) -> str:
        """The dim whose size this one copies, or else itself."""
        size = (self.dim[dim].size or "").strip()
        return self.origin(size) if size in self.dim else dim

    def leader(self, group: str) -> str:
        """The group that stands for all those of the same rank."""
        rank = self.dim[group].rank
        return self.leader(rank) if rank in self.dim else group


@dataclass(frozen=True)
class Buffer:
    """A pointer argument of a stage's kernels."""

    role: Role
    tensor: str = ""  # the input, output, value or access that it belongs to

    @property
    def name(self) -> str:
        if self.role in ("copy", "packed"):  # These belong to an access or an operand, and so have its stem.
            return f"{self.tensor}_{self.role}"
        return f"{stem(self.tensor)}_{_SUFFIXES[self.role]}" if self.tensor else self.role


_SUFFIXES = {"input": "in", "output": "out", "scratch": "tmp", "partials": "partials", "starts": "starts"}


@dataclass(frozen=True)
class Access:
    """A buffer indexed by the stage's own indices, or with no buffer the row-major value of one index."""

    name: str
    buffer: Buffer | None
    indices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scalar:
    """An expression of params and dims. The host evaluates it."""

    name: str
    kind: Kind
    text: str
    group: bool = False


@dataclass(frozen=True)
class Value:
    """What a statement computes: a reduction over the cols or across the rows, or a row or an element."""

    name: str
    symbol: str  # its name in the kernels
    kind: Kind
    level: Level
    dims: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()  # inputs and earlier values
    output: str | None = None  # the output that it is rounded into
    state: tuple[Kind, ...] = ()  # the fields of a reduction's partial result
    text: str = ""  # the statement
    line: int = 0  # in the spec file
    # If it may be stored in 16 bits: the tensors that must have that type. With none, it is the call's.
    narrow: tuple[str, ...] | None = None


def rest_text(name: str) -> str:
    """Stands for the statement of the value that holds the rest of a centred mean."""
    return f"What the rounding of {name} leaves."


@dataclass(frozen=True)
class Kernel:
    name: str
    shape: str  # which of its schedule's grids it runs on
    values: tuple[str, ...]  # it runs if one of these is needed


@dataclass(frozen=True)
class Affine:
    """`constant + sum(factor * index)`, axis by axis for groups."""

    constant: str
    factors: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Prologue:
    """What a spec makes of a contraction's operand, as conditions on `bool` and `choice` params."""

    exact: str = "False"  # it is a factor times a core that the operand's own dtype holds
    bare: str = "False"  # and that core is the element itself
    unscaled: str = "False"  # and that factor is 1
    zero_outside: bool = False

    @property
    def identity(self) -> str:
        return f"({self.bare}) and ({self.unscaled})"


@dataclass(frozen=True)
class Contraction:
    """A sum of products of a `left` and a `right` operand, as a matrix product."""

    left: Buffer
    left_indices: tuple[Affine, ...]
    right: Buffer
    right_indices: tuple[str, ...]
    summed: Mapping[str, str]  # index -> dim
    batch: tuple[str, ...] = ()  # the stage's indices that both operands have
    columns: tuple[str, ...] = ()  # and those that only the right one has
    equations: Mapping[str, Affine] = field(default_factory=dict)  # solved index -> what must be zero
    padded: bool = False  # whether the left operand has a value outside its bounds
    prologues: tuple[Prologue, Prologue] = (Prologue(), Prologue())
    plain_result: str = "False"  # whether the result is the sum; an input's name says whether it is given
    masked: bool = False  # whether the sum has conditions, for which an operand holds zeros
    scaled: bool = False  # whether the sum has factors that multiply only its result


@dataclass(frozen=True)
class Sorting:
    """The dims of the tokens that are sorted, and for a scatter those of the places that they are sent to."""

    tokens: tuple[str, ...]
    targets: tuple[str, ...]
    by: Kind | None = None  # the kind of the terms that order the tokens, where no places do
    few: str | None = None  # how many ranks are read, if those are the first ones or a single one


@dataclass(frozen=True)
class Update:
    """A scatter whose output equals an input wherever no token is sent. The tuples name indices."""

    base: str
    batch: tuple[str, ...]  # for each of whose values there is a separate sort
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Recurrence:
    """A loop whose stage has the indices that its steps do not mix. Its statements may have more."""

    clock: str  # the dim that it steps through
    widths: tuple[str, ...] = ()  # the elements of each run beside those; none if no step mixes any
    states: tuple[str, ...] = ()  # the values that later steps read from memory
    queues: tuple[Kind, ...] = ()  # if no step mixes any: what each step takes from memory, and gives to it
    lasts: tuple[str, ...] = ()  # if a step has matrix products: the length of each run's last index
    products: tuple[tuple[str, str], ...] = ()  # the terms of each, and its results beside that index


@dataclass(frozen=True)
class Stage:
    """Statements that share one loop nest, with the kernels of each schedule that is legal for them."""

    name: str
    pattern: Pattern
    values: tuple[Value, ...]
    buffers: tuple[Buffer, ...]
    schedules: Mapping[str, tuple[Kernel, ...]]
    rows: Mapping[str, str] = field(default_factory=dict)  # kept index -> dim
    cols: Mapping[str, str] = field(default_factory=dict)  # reduced or mapped index -> dim
    accesses: tuple[Access, ...] = ()
    indexed: tuple[Buffer, ...] = ()  # read at computed indices
    groups: tuple[str, ...] = ()  # computed axis by axis
    scalars: tuple[Scalar, ...] = ()
    checks: Literal["none", "data", "sizes"] = "none"  # what decides whether a read is out of range
    contraction: Contraction | None = None
    replaces: tuple[str, ...] = ()  # the stages that a fusion takes its values from
    inlines: str | None = None  # of a fusion: the first stage's value that it computes where that is read
    sums: str | None = None  # an output with `sum_to`: the loops that a call sums it over become the cols
    serial: bool = False  # whether its statements have loops within each element
    magnitudes: tuple[str, ...] = ()  # bound the integers that its kernels compute in the width of offsets
    sorting: Sorting | None = None  # of a sort, and of the scatters that read it
    update: Update | None = None
    recurrence: Recurrence | None = None

    @cached_property
    def centred(self) -> tuple[Value, ...]:
        """The means that it sums about a centre."""
        texts = {value.text for value in self.values}
        return tuple(v for v in self.values if v.level == "reduction" and rest_text(v.name) in texts)

    @cached_property
    def reduces(self) -> bool:
        return any(value.level == "reduction" for value in self.values)

    @cached_property
    def indices(self) -> dict[str, str]:
        return {**self.rows, **self.cols}

    def file(self, template: str = "") -> str:
        """The file of a schedule's template, or else that of the statements."""
        return f"{self.name}_{template}.cl" if template else f"{self.name}.cl"


_FLOAT_TEST = re.compile(r"\((\w+) == ([-+.\de]+)\)")


@dataclass(frozen=True)
class Shortcut:
    """When a call can spare some of a value's work. A value that is read but not computed reads as zero.

    Each condition is of params, of inputs (left out) and of earlier values (zero).
    """

    unread: Mapping[str, str] = field(
        default_factory=dict
    )  # earlier value -> when this does not depend on it
    copies: Mapping[str, str] = field(default_factory=dict)  # input -> when this equals it
    zero: str | None = None


@dataclass(frozen=True)
class Definition:
    format: int
    signature: Signature
    stages: tuple[Stage, ...]
    in_place: tuple[tuple[str, str], ...] = ()  # (output, input) that may be the very same view
    fusions: tuple[Stage, ...] = ()  # alternatives with fewer passes over memory, best first
    shortcuts: Mapping[str, Shortcut] = field(default_factory=dict)  # in the order of the values
    digest: str = ""  # of the spec's statements, so that its tuning entries outlast other changes

    @cached_property
    def values(self) -> dict[str, Value]:
        return {value.name: value for stage in self.stages for value in stage.values}

    @cached_property
    def cycles(self) -> dict[str, frozenset[str]]:
        """For each value of a recurrence, all of them. None can be computed alone."""
        loops = (frozenset(value.name for value in stage.values) for stage in self.stages if stage.recurrence)
        return {name: loop for loop in loops for name in loop}

    @cached_property
    def special_values(self) -> tuple[tuple[str, float], ...]:
        """Each float param and value that decides a shortcut."""
        texts = (
            text
            for each in self.shortcuts.values()
            for text in (*each.unread.values(), *each.copies.values(), each.zero or "")
        )
        tests = dict.fromkeys(test for text in texts for test in _FLOAT_TEST.findall(text))
        return tuple((name, float(number)) for name, number in tests)

    def writers(self, outputs: Collection[str], summed: Collection[str] = ()) -> frozenset[str]:
        """The values that are stored in these outputs, where a call sums those in `summed`."""
        return frozenset(
            value.name
            for stage in self.stages
            for value in stage.values
            if value.output in outputs and (value.output in summed) == bool(stage.sums)
        )


@cache
def _adapter() -> TypeAdapter[Definition]:
    from pydantic import TypeAdapter

    return TypeAdapter(Definition)


def dump(definition: Definition) -> dict[str, Any]:
    data: dict[str, Any] = _adapter().dump_python(definition, exclude_defaults=True)
    return data


def check_format(data: Mapping[str, Any]) -> None:
    if data.get("format") not in range(1, FORMAT + 1):
        raise ImportError(
            f"this operator was generated in format {data.get('format')}, but the installed opsmith reads "
            f"formats up to {FORMAT}: upgrade opsmith, or run `codegen build` again"
        )


def load(data: Mapping[str, Any]) -> Definition:
    return _adapter().validate_python(data)
