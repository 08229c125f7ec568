"""The keys of a spec, as frozen pydantic models. Rules that span several keys are in `declarations`.

Editors show the models' docstrings and descriptions, through `json_schema`.
"""

from __future__ import annotations

import ast
import keyword
import re
import unicodedata
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from opsmith.core.signature import parse_shape

from . import limits
from .diagnostics import Mistake, Mistakes, suggest
from .syntax import Compute, parse_compute

RESERVED = ("out", "outputs")


def _invalid(message: str, word: str = "", fix: str = "", offset: Any = None) -> PydanticCustomError:
    return PydanticCustomError(
        "spec", "invalid", {"text": message, "word": word, "fix": fix, "offset": offset}
    )


def name_problem(name: str, *, dim: bool = False) -> tuple[str, str] | None:
    """What is wrong with the name of a dim, or of anything else, and a fix."""
    if not name.isidentifier() or limits.exceeds(len(name), limits.NAME_LENGTH) or name == "__debug__":
        return (
            f"`{name}` is not a valid name",
            f"use up to {limits.NAME_LENGTH} letters, digits and underscores, starting with a letter",
        )
    if keyword.iskeyword(name) or name in RESERVED:
        return f"`{name}` is reserved", f"rename it, for example to `{name}_`"
    if (normal := unicodedata.normalize("NFKC", name)) != name:
        return f"`{name}` would be read as `{normal}`", f"write `{normal}`"
    if dim and not name[0].isupper():
        return f"dim `{name}` must start with a capital", f"write `{name.capitalize()}`"
    if not dim and name[0].isupper():
        return f"`{name}` starts with a capital, which only dims do", f"write `{name.lower()}`"
    return None


def _name(name: str, *, dim: bool = False) -> str:
    if problem := name_problem(name, dim=dim):
        raise _invalid(problem[0], name, problem[1])
    return name


def _shape(text: Any) -> str:
    text = str(text) if type(text) is int else text
    if not isinstance(text, str):
        raise _invalid("a shape is a string of dims", fix='write it like `N C S...`, or `""` for a scalar')
    if len(re.findall(r"\w+", text)) > limits.SHAPE_DIMS:
        raise _invalid(f"a shape has more than {limits.SHAPE_DIMS} dims", fix="use a group, such as `S...`")
    try:
        axes = parse_shape(text)
    except ValueError as error:
        fix = "write dims like `N`, `S...`, `(G K)` or `C?`, with spaces between"
        raise _invalid(f"`{error}` is not an axis of a shape", str(error), fix) from None
    for dim, is_group in ((dim, axis.group) for axis in axes for dim in axis.dims):
        if not (dim.isascii() and dim.isdigit()):
            _name(dim, dim=True)
        elif is_group:
            raise _invalid(
                f"the length {dim} is one axis",
                dim,
                f"declare `dims: {{D: {{size: {dim}}}}}`, and write `D...`",
            )
        elif len(dim) > 19 or int(dim) >= limits.LITERAL_LENGTH:
            raise _invalid("this length is past the limit of 2**62", dim, "make it smaller")
    return text


def _expression(value: Any) -> str:
    if isinstance(value, float):
        return ast.unparse(ast.Constant(value)) if value == value else "nan"
    if isinstance(value, int):
        return repr(value)
    if not isinstance(value, str):
        raise _invalid("expected a number or an expression", fix="write one value, such as `1` or `N - 1`")
    return value


def _number(value: Any) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
        raise _invalid(f"expected a number, got `{value}`", str(value), "write a number, such as `0.5`")
    return value


def _compute(text: Any) -> Compute:
    if not isinstance(text, str):
        raise _invalid("`compute` is text", fix="write `compute: |`, then one statement on each line")
    try:
        return parse_compute(text)
    except Mistake as mistake:
        raise _invalid(mistake.message, mistake.word, mistake.fix, mistake.offset) from None


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def or_empty(value: Any) -> Any:
    return value or {}


def _few(value: Any) -> Any:
    if isinstance(value, dict) and limits.exceeds(len(value), limits.DECLARATIONS):
        raise PydanticCustomError("too_long", "too long", {"max_length": limits.DECLARATIONS})
    return value


def _broadcast(value: Any) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    if not all(isinstance(text, str) for text in listed(value)):
        raise _invalid("`broadcast` is true, or names dims", fix="write `true`, `B` or `[B, H]`")
    return tuple(dim.removesuffix("...") for text in listed(value) for dim in text.split()) or False


def _matching(pattern: str) -> WithJsonSchema:
    """For editors only. A build has its own check of the name, with a better message."""
    return WithJsonSchema({"type": "string", "pattern": pattern, "maxLength": limits.NAME_LENGTH})


Mention = Annotated[str, _matching(r"^[^A-Z0-9\s]\S*$")]  # a name that is looked up later
Name = Annotated[Mention, AfterValidator(_name)]
DimName = Annotated[str, _matching(r"^[^a-z0-9_\s]\S*$"), AfterValidator(lambda name: _name(name, dim=True))]
String = Annotated[str, WithJsonSchema({"type": "string"})]  # a plain `str` may be written as a number
Shape = Annotated[String, BeforeValidator(_shape)]
Expression = Annotated[str, BeforeValidator(_expression, json_schema_input_type=str | bool)]
Number = Annotated[int | float, PlainValidator(_number, json_schema_input_type=float)]
Broadcast = Annotated[
    bool | tuple[str, ...], PlainValidator(_broadcast, json_schema_input_type=bool | String | list[DimName])
]
Names = Annotated[tuple[Name, ...], BeforeValidator(listed)]
Values = Annotated[Any, Field(json_schema_extra={"type": ["array", "number", "boolean", "string"]})]

_FEW = Field(max_length=limits.DECLARATIONS)
# For the mappings that a gradient adds to.
_FEW_IF_WRITTEN = BeforeValidator(_few), Field(json_schema_extra={"maxProperties": limits.DECLARATIONS})

# Pydantic's kinds of error in a spec's terms: the cause and a fix.
_WORDING = {
    "dict_type": ("must be a mapping", "write `name: value` on each line"),
    "string_type": ("must be text", "put it in quotes"),
    "too_short": ("is empty", "name at least one"),
    "too_long": ("has more than {max_length} entries", "split the operator"),
}


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    short: ClassVar[str] = ""  # the key that a bare value stands for

    @model_validator(mode="before")
    @classmethod
    def _keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            if not cls.short:
                raise _invalid("expected a mapping", fix="write `key: value` on each line")
            return {cls.short: data}
        if cls.model_config["extra"] == "allow":
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key in data:
            if key not in fields:
                raise _invalid(f"unknown key `{key}`", key, suggest(key, fields))
        return {key: value for key, value in data.items() if value is not None or fields[key].is_required()}


class ParamModel(_Model):
    """A param. A bare value is its type."""

    short = "type"

    type: Literal["float", "int", "bool", "axis", "ints", "choice"] = Field(
        description="`axis` is an axis of an input, `ints` has an integer for each axis of a group, and "
        "`choice` is one of some strings."
    )
    default: Expression | None = Field(
        None, description="An expression of earlier params. That of a float may use dims too."
    )
    min: Number | None = Field(None, description="The least value that a call may pass.")
    max: Number | None = Field(None, description="The greatest value that a call may pass.")
    of: Annotated[tuple[str, ...], BeforeValidator(listed)] | None = Field(
        None, description="For an `axis`, its input. For a `choice`, the list of options."
    )
    per: DimName | None = Field(None, description="For `ints`, the group whose axes each get an integer.")
    doc: str = Field("", description="A line for the docstring.")

    @field_validator("type", mode="before")
    @classmethod
    def _not_a_value(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            fix = f"write `{{type: {type(value).__name__}, default: {value}}}`"
            raise _invalid("a param needs a type, not a bare value", fix=fix)
        return value


class DimModel(_Model):
    """A dim. A bare value is its size."""

    short = "size"

    rank: Expression | None = Field(
        default=None,
        description="A group's number of axes: a number, a range such as `1..3`, a param, or another group. "
        "Default: `0..6`.",
        examples=["1..3"],
    )
    size: Expression | None = Field(
        default=None, description="Its length: an integer expression of params and dims."
    )
    at: Mention | None = Field(
        default=None,
        description="An `axis` param, which may then name several axes. The group has one axis at each.",
    )
    min: int = Field(default=0, ge=0, lt=2**62, strict=True, description="Its least length. Default: 0.")


class TensorModel(_Model):
    short = "shape"

    shape: Shape = Field(
        description="Dims with spaces between: `N` is an axis, `S...` a group of axes, `(G K)` an axis of "
        'two factors, and `C?` one that may be absent. A number is an axis of that length. `""` is a scalar.',
        examples=["N C", "N C S...", "N (G K) S...", ""],
    )
    dtype: Annotated[tuple[str, ...], BeforeValidator(listed), Field(min_length=1)] = Field(
        ("float",),
        description="`float` (the default) is any float type, `acc` the accumulation type, and `int` int32 "
        "or int64. A name such as `int8` or `float8_e4m3fn` is that type, and a list allows several."
        " An output may be `like INPUT`, or like the widest of several integer inputs.",
    )
    outside: Expression | None = Field(
        None, description="What a read out of range gives. Without it, such a read is an error."
    )
    doc: str = Field("", description="A line for the docstring.")


class OutputModel(TensorModel):
    """An output. A bare value is its shape."""

    sum_to: Mention | None = Field(
        None,
        description="A broadcast input of the same declared shape. The output is summed to the shape that "
        "this input has in the call.",
    )


class InputModel(TensorModel):
    """An input. A bare value is its shape."""

    broadcast: Broadcast = Field(
        False,
        description="`true` lets the input broadcast by NumPy's rules. A dim, or a list, allows that only "
        "there.",
    )
    default: Expression | None = Field(
        None, description="Makes the input optional. Left out, it reads as this constant."
    )
    values: Annotated[tuple[Expression, ...], BeforeValidator(listed)] = Field(
        (),
        description="What verification draws from: a range such as `0..C`, without its upper end, or a list "
        "of ranges and single values. Required for integers of more than 16 bits.",
        examples=["0..C"],
    )


class RequirementModel(_Model):
    short = "that"

    that: Expression = Field(description="A condition on params and dims, such as `K <= C`.")
    message: str | None = Field(None, alias="else", description="The message for a call that breaks it.")


class AffineModel(_Model):
    scale: Name | None = Field(default=None, description="An input that reads as 1 when it is left out.")
    shift: Name | None = Field(default=None, description="An input that reads as 0 when it is left out.")


_GIVEN = Field(description="A number or nested lists, which may hold `nan`, `inf`, `true` and `false`.")
_EXPECTED = Field(description="A float with three or more decimals counts as rounded. Any other is exact.")
_PARAM = Field(description="The value of this param.")
_OWN = Field(description="What this tensor or param is in the forward operator's terms, or null for nothing.")
_LAID_OUT = Field(
    description="The tensors that may have axis 1 innermost (`channels_last`), or their last two axes "
    "swapped (`transposed`)."
)


class ExampleModel(_Model):
    inputs: dict[Mention, Annotated[Values, _GIVEN]] = Field(
        {}, description="The call's inputs. Optional ones may be left out."
    )
    params: dict[Mention, Annotated[Any, _PARAM]] = Field(
        {}, description="The call's params. Those with defaults may be left out."
    )
    outputs: dict[Mention, Annotated[Values, _EXPECTED]] = Field(
        min_length=1, description="The expected values of one or more outputs."
    )


class BackwardModel(_Model):
    """Its other keys are the backward operator's own names."""

    model_config = ConfigDict(extra="allow")
    short = "operator"

    operator: String = Field(description="The forward operator.")
    fixed: dict[Name, Annotated[Expression, _PARAM]] = Field(
        {}, alias="with", description="Values for the forward operator's params."
    )
    __pydantic_extra__: dict[str, Annotated[Expression | None, _OWN]]


_Changed = Literal[
    "doc",
    "params",
    "dims",
    "inputs",
    "outputs",
    "require",
    "affine",
    "layouts",
    "gradient",
    "narrow",
    "compute",
    "examples",
]
_CHANGE = Field(description="This key of the overload. Params, dims and tensors are merged with the spec's.")
Overload = Annotated[
    dict[_Changed, Annotated[Any, _CHANGE]], Field(description="What this overload changes.")
]


class SpecModel(_Model):
    """One operator, from which `codegen build` makes kernels, a reference and a suite."""

    name: Annotated[str, _matching("^[A-Za-z][A-Za-z0-9_]*$")] | None = Field(
        None,
        description="The operator's name: ASCII letters, digits and underscores. Default: the file's stem.",
    )
    doc: str = Field("", description="What the operator does. This becomes its docstring.")
    params: Annotated[dict[Name, ParamModel], _FEW] = Field(
        {}, description="Arguments that are not tensors, each a type or a mapping. Callers pass them by name."
    )
    dims: Annotated[dict[DimName, DimModel], *_FEW_IF_WRITTEN] = Field(
        {},
        description="What shapes alone do not say: a group's number of axes, or a size that follows from "
        "others.",
    )
    inputs: Annotated[dict[Name, InputModel], *_FEW_IF_WRITTEN, BeforeValidator(or_empty)] = Field(
        description="The tensors that a call takes, in order, each a shape such as `N C S...` or a mapping."
    )
    outputs: Annotated[dict[Name, OutputModel], _FEW] = Field(
        min_length=1,
        description="The tensors that a call returns, each a shape or a mapping. `compute` assigns them all.",
    )
    require: Annotated[tuple[RequirementModel, ...], _FEW, BeforeValidator(listed)] = Field(
        (), description="Conditions on params and dims. A call that breaks one is refused."
    )
    affine: AffineModel = Field(
        AffineModel(), description="Makes a scale and a shift optional. Suites verify each combination."
    )
    layouts: dict[Literal["channels_last", "transposed"], Annotated[Names, _LAID_OUT]] = Field(
        {},
        description="Memory orders that matter, each with its tensors. Suites cover them, and outputs follow "
        "inputs.",
    )
    gradient: Annotated[tuple[Name, ...], _FEW, BeforeValidator(listed)] = Field(
        (),
        min_length=1,
        description="The inputs to differentiate. The build then also makes the operator `<name>_grad`.",
    )
    narrow: Annotated[tuple[Name, ...], BeforeValidator(listed)] = Field(
        (),
        description="Temporaries that kernels may round to the dtype of a `float` output, so that they can "
        "be stored in 16 bits and go to tensor cores.",
    )
    backward_of: BackwardModel | None = Field(
        None, description="The operator whose derivative this one computes. The suite holds it to that."
    )
    compute: Annotated[Compute, PlainValidator(_compute, json_schema_input_type=String)] = Field(
        description="The mathematics, after `compute: |`. Each statement, in Python's syntax, assigns an "
        "output or a temporary for all values of its indices."
    )
    examples: Annotated[tuple[ExampleModel, ...], _FEW, BeforeValidator(listed)] = Field(
        (),
        description="Calls whose results you found some other way. The suite holds kernels and reference to "
        "them.",
    )
    associative: StrictBool = Field(
        False,
        description="Lets a call of an operator of two inputs have any number of tensors, or a list of them. "
        "They are taken in pairs.",
    )
    overloads: dict[Name, Overload] = Field(
        {},
        max_length=limits.OVERLOADS,
        description="Variants that take the calls whose dtypes, params or choices this spec does not. The "
        "build makes the operator `<name>_<key>` of each.",
    )


def validate(data: Any) -> SpecModel:
    try:
        return SpecModel.model_validate(data)
    except ValidationError as error:
        mistakes = Mistakes()
        mistakes.found = [_mistake(details) for details in error.errors()[: limits.MISTAKES]]
        raise mistakes from None


def _mistake(details: Any) -> Mistake:
    key = tuple(part for part in details["loc"] if part != "[key]")
    context = details.get("ctx", {})
    if details["type"] == "spec":
        word = context["word"]
        if context["text"].startswith("unknown key"):
            key = (*key, word)
        return Mistake(context["text"], key, word=word, fix=context["fix"], offset=context["offset"])
    if details["type"] == "missing":
        return Mistake(f"missing key `{key[-1]}`", key, fix=f"add `{key[-1]}:`")
    where = ".".join(map(str, key))
    if details["type"] == "literal_error":
        word = str(details["input"])
        known = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        what = "key" if details["loc"][-1] == "[key]" else key[-1]
        return Mistake(f"unknown {what} `{word}`", key, word=word, fix=suggest(word, known))
    otherwise = (details["msg"].removeprefix("Input "), "change its value")
    cause, fix = _WORDING.get(details["type"], otherwise)
    return Mistake(f"`{where}` {cause.replace('{max_length}', str(context.get('max_length')))}", key, fix=fix)
