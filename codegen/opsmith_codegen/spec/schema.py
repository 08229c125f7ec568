"""The keys of a spec, as frozen pydantic models. Rules that span several keys are in `declarations`."""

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
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from opsmith.core.model import parse_shape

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
    if not name.isidentifier() or len(name) > limits.NAME_LENGTH or name == "__debug__":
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
    if not isinstance(text, str):
        raise _invalid("a shape is a string of dims", fix='write it like `N C S...`, or `""` for a scalar')
    if len(re.findall(r"\w+", text)) > limits.SHAPE_DIMS:
        raise _invalid(f"a shape has more than {limits.SHAPE_DIMS} dims", fix="use a group, such as `S...`")
    try:
        axes = parse_shape(text)
    except ValueError as error:
        fix = "write dims like `N`, `S...`, `(G K)` or `C?`, with spaces between"
        raise _invalid(f"`{error}` is not an axis of a shape", str(error), fix) from None
    for dim in (dim for axis in axes for dim in axis.dims):
        if dim.isdigit():
            raise _invalid(f"a shape holds dims, not the number {dim}", dim, f"declare `dims: {{D: {dim}}}`")
        _name(dim, dim=True)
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


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _broadcast(value: Any) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    if not all(isinstance(text, str) for text in _listed(value)):
        raise _invalid("`broadcast` is true, or names dims", fix="write `true`, `B` or `[B, H]`")
    return tuple(dim.removesuffix("...") for text in _listed(value) for dim in text.split()) or False


Name = Annotated[str, AfterValidator(_name)]
DimName = Annotated[str, AfterValidator(lambda name: _name(name, dim=True))]
Shape = Annotated[str, BeforeValidator(_shape)]
Expression = Annotated[str, BeforeValidator(_expression)]
Expressions = Annotated[tuple[Expression, ...], BeforeValidator(_listed)]
Number = Annotated[int | float, PlainValidator(_number)]

_FEW = Field(max_length=limits.DECLARATIONS)

# Pydantic's kinds of error in a spec's terms: the cause and a fix.
_WORDING = {
    "dict_type": ("must be a mapping", "write `name: value` on each line"),
    "string_type": ("must be text", "put it in quotes"),
    "too_short": ("is empty", "name at least one"),
    "too_long": (f"has more than {limits.DECLARATIONS} entries", "split the operator"),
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
    short = "type"

    type: Literal["float", "int", "bool", "axis", "ints", "choice"]
    default: Expression | None = None
    min: Number | None = None
    max: Number | None = None
    of: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None
    per: DimName | None = None
    doc: str = ""

    @field_validator("type", mode="before")
    @classmethod
    def _not_a_value(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            fix = f"write `{{type: {type(value).__name__}, default: {value}}}`"
            raise _invalid("a param needs a type, not a bare value", fix=fix)
        return value


class DimModel(_Model):
    short = "size"

    rank: Expression | None = None
    size: Expression | None = None
    min: int = Field(default=0, ge=0, lt=2**62, strict=True)


class TensorModel(_Model):
    short = "shape"

    shape: Shape
    dtype: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] = ("float",)
    outside: Expression | None = None
    doc: str = ""


class OutputModel(TensorModel):
    sum_to: str | None = None


class InputModel(TensorModel):
    broadcast: Annotated[bool | tuple[str, ...], PlainValidator(_broadcast)] = False
    default: Expression | None = None
    values: Expressions = ()


class RequirementModel(_Model):
    short = "that"

    that: Expression
    message: str | None = Field(None, alias="else")


class AffineModel(_Model):
    scale: Name | None = None
    shift: Name | None = None


class ExampleModel(_Model):
    inputs: dict[str, Any] = {}
    params: dict[str, Any] = {}
    outputs: dict[str, Any] = Field(min_length=1)


class BackwardModel(_Model):
    """Its other keys are the backward operator's own names."""

    model_config = ConfigDict(extra="allow")
    short = "operator"

    operator: str
    pinned: dict[Name, Expression] = Field({}, alias="with")
    __pydantic_extra__: dict[str, Expression | None]


class SpecModel(_Model):
    name: str | None = None
    doc: str = ""
    params: Annotated[dict[Name, ParamModel], _FEW] = {}
    dims: Annotated[dict[DimName, DimModel], _FEW] = {}
    inputs: Annotated[dict[Name, InputModel], _FEW, BeforeValidator(lambda value: value or {})]
    outputs: Annotated[dict[Name, OutputModel], _FEW] = Field(min_length=1)
    require: Annotated[tuple[RequirementModel, ...], _FEW, BeforeValidator(_listed)] = ()
    affine: AffineModel = AffineModel()
    layouts: dict[
        Literal["channels_last", "transposed"], Annotated[tuple[Name, ...], BeforeValidator(_listed)]
    ] = {}
    gradient: Annotated[tuple[Name, ...], _FEW, BeforeValidator(_listed)] = Field((), min_length=1)
    backward_of: BackwardModel | None = None
    compute: Annotated[Compute, PlainValidator(_compute)]
    examples: Annotated[tuple[ExampleModel, ...], _FEW, BeforeValidator(_listed)] = ()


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
    return Mistake(f"`{where}` {cause}", key, fix=fix)
