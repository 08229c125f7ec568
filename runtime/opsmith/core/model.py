"""What a generated package tells the runtime about an operator.

The generator fills these records and prints them as plain data; `load` reads them back. Together with the
macros of `kernels/*.h` and of the prelude, they are the stored format: change one, and `FORMAT` changes too.
Expressions are text in the spec's own syntax, evaluated by `expressions.evaluate`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal

from .signature import Kind, Signature
from .stems import stem
from .stems import symbol as symbol

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = 6

# The kind of loop nest that a stage is. In `crossing`, sums across the rows join the reductions along them.
Pattern = Literal[
    "elements", "rows", "crossing", "product", "scan", "sort", "scatter", "recurrence", "stream"
]
Level = Literal["reduction", "cross", "row", "element"]
Role = Literal[
    "input", "output", "scratch", "partials", "copy", "starts", "packed", "taps", "counters", "ends", "fault"
]

# The grids of a sort's merging kernels.
MERGES = ("merge1", "merge2", "merge3", "merge4")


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
    counts: bool = False  # whether it is the number of turns of some loops within an element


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
    narrow_if: str = "True"  # the params with which it may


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
class Part:
    """How a kernel can compute a contraction's right operand from inputs, in place of reading it."""

    reads: tuple[str, ...]
    accesses: tuple[Access, ...]  # those that change from term to term
    terms: Mapping[str, str]  # the name that they have for each summed index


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
    sources: tuple[Buffer, ...] = ()  # if both operands are conversions of inputs of one byte: those inputs
    part: Part | None = None
    spreads: bool = False  # whether its terms can also run over the axes that its output is summed over
    window: tuple[str, ...] = ()  # the stage's indices that its epilogue reduces
    pooled: tuple[
        tuple[Affine, str], ...
    ] = ()  # the positions of those results, which must lie in their dims
    reduced: tuple[str, ...] = ()  # the indices over which one stage, and nothing else, reads the last value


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
class Lines:
    """An operand of a stream, which has a line of elements for each row or for each col."""

    name: str
    buffer: Buffer
    indices: tuple[str, ...]  # empty where the kernel computes the position, and so finds the line itself
    inner: Mapping[str, str]  # the indices along a line, with their dims
    of_cols: bool


@dataclass(frozen=True)
class Dot:
    """For each pair of a row and a col, the sum of the products of two operands' lines."""

    name: str
    of_rows: str
    of_cols: str
    readers: tuple[str, ...]  # the values that need it


@dataclass(frozen=True)
class Weighing:
    """A sum of an operand's lines over the cols, with a weight for each pair."""

    symbol: str  # of its value
    operand: str
    width: tuple[str, ...]  # the indices of its results, beside the rows
    narrow: bool = False  # whether the weights may be rounded to 16 bits


@dataclass(frozen=True)
class Peak:
    """A running maximum. Where the condition `linear` holds, its term is `slope` times a dot."""

    name: str
    linear: str = "False"
    slope: str = "1.0"


@dataclass(frozen=True)
class Stream:
    """Reductions over the cols, of terms that follow from dots."""

    batch: tuple[str, ...]  # those of the stage's rows that the cols' operands have too
    widths: Mapping[str, str]
    operands: tuple[Lines, ...]
    dots: tuple[Dot, ...]
    products: tuple[Weighing, ...]
    peaks: tuple[Peak, ...]
    states: int  # the peaks and plain sums of a row
    col_values: int = 0  # how many it keeps in local memory for each col
    ranged: tuple[str, ...] = ()  # the indices whose ends decide whether a tile is hidden
    surveyed: int = 0  # how many other values do, whose ends a first kernel finds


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
    adds_only: bool = False  # whether those are all sums, and it calls no elementary function
    gathers: bool = False  # whether the position of some read comes from another
    magnitudes: tuple[str, ...] = ()  # bound the integers that its kernels compute in the width of offsets
    sorting: Sorting | None = None  # of a sort, and of the scatters that read it
    update: Update | None = None
    recurrence: Recurrence | None = None
    stream: Stream | None = None
    sliced: str | None = None  # the dim of which it, and each such neighbour, takes a slice at a time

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

    @cached_property
    def decisions(self) -> tuple[Scalar, ...]:
        """Its tests of a float param against a constant. Streams and large calls compile them in."""
        return tuple(each for each in self.scalars if _FLOAT_DECISION.fullmatch(each.text))

    @cached_property
    def outside_reads(self) -> frozenset[str]:
        """The inputs, and the values of earlier stages."""
        return frozenset(name for value in self.values for name in value.reads) - {
            v.name for v in self.values
        }

    def dim_of(self, index: str) -> str:
        return self.stream.widths[index] if self.stream and index not in self.indices else self.indices[index]

    def file(self, template: str = "") -> str:
        """The file of a schedule's template, or else that of the statements."""
        return f"{self.name}_{template}.cl" if template else f"{self.name}.cl"


_FLOAT_DECISION = re.compile(r"\(?\w+ (==|!=|>) -?\d+\.[-+\de]*\)?")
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
class Route:
    """One way from the inputs to some of the outputs."""

    stages: tuple[Stage, ...]
    fusions: tuple[Stage, ...] = ()
    shortcuts: Mapping[str, Shortcut] = field(default_factory=dict)


@dataclass(frozen=True)
class Definition:
    format: int
    signature: Signature
    stages: tuple[Stage, ...]
    in_place: tuple[tuple[str, str], ...] = ()  # (output, input) that may be the very same view
    fusions: tuple[Stage, ...] = ()  # alternatives with fewer passes over memory, best first
    shortcuts: Mapping[str, Shortcut] = field(default_factory=dict)  # in the order of the values
    digest: str = ""  # of the spec's statements, so that its tuning entries outlast other changes
    # `streamed` never stores a product that those stages do, and `sliced` stores a slice of it at a time.
    routes: Mapping[str, Route] = field(default_factory=dict)
    kept: tuple[str, ...] = ()  # the values that a call leaves in scratch memory for its gradient
    keepable: tuple[str, ...] = ()  # the products that it leaves there too, if its policy says so

    @cached_property
    def alternatives(self) -> dict[str, Definition]:
        """The same operator with each other route in place of its own."""
        return {
            name: replace(
                self, stages=own.stages, fusions=own.fusions, shortcuts=own.shortcuts, in_place=(), routes={}
            )
            for name, own in self.routes.items()
        }

    @property
    def streaming(self) -> Definition | None:
        return self.alternatives.get("streamed")

    @cached_property
    def all_stages(self) -> tuple[Stage, ...]:
        """Those of every route, with the fusions."""
        routes = (self, *self.alternatives.values())
        return tuple(stage for each in routes for stage in (*each.stages, *each.fusions))

    def route_of(self, stage: str) -> Definition:
        """The definition that has this stage as its own. A route's name starts those of its stages."""
        return next((each for name, each in self.alternatives.items() if stage.startswith(name)), self)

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
