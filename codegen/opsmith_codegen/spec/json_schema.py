"""The keys of a spec as a JSON Schema, for editors. A build checks much that a schema cannot say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from . import limits
from .tensors import KINDS, WIDTHS

Schema = dict[str, Any]

# YAML reads a bare number or flag as such, where a spec takes it as text.
_TEXT: Schema = {"type": ["string", "number"]}
_EXPRESSION: Schema = {"type": ["string", "number", "boolean"]}
_NUMBER: Schema = {"type": "number"}
_NAME: Schema = {"type": "string", "pattern": r"^[^A-Z0-9\s]\S*$", "maxLength": limits.NAME_LENGTH}
_DIM: Schema = {"type": "string", "pattern": r"^[^a-z0-9_\s]\S*$", "maxLength": limits.NAME_LENGTH}
_SHAPE: Schema = {"type": "string", "examples": ["N C", "N C S...", "N (G K) S...", ""]}
_PARAM_TYPE: Schema = {"type": "string", "enum": ["float", "int", "bool", "axis", "ints", "choice"]}
_VALUES: Schema = {"type": ["array", "number", "boolean", "string"]}


def json_schema() -> Schema:
    """In draft 7, which editors support best."""
    keys = {
        "name": _key(
            {"type": "string", "pattern": "^[A-Za-z][A-Za-z0-9_]*$"},
            "The operator's name: ASCII letters, digits and underscores. Default: the file's stem.",
        ),
        "doc": _key(_TEXT, "What the operator does. This becomes its docstring."),
        "params": _key(
            _named(_NAME, _param()),
            "Arguments that are not tensors, each a type or a mapping. Callers pass them by name.",
        ),
        "dims": _key(
            _named(_DIM, _dim()),
            "What shapes alone do not say: a group's number of axes, or a size that follows from others.",
        ),
        "inputs": _key(
            _named(_NAME, _input()),
            "The tensors that a call takes, in order, each a shape such as `N C S...` or a mapping.",
        ),
        "outputs": _key(
            _named(_NAME, _output()) | {"minProperties": 1},
            "The tensors that a call returns, each a shape or a mapping. `compute` assigns them all.",
        ),
        "require": _key(
            _one_or_list(_requirement()), "Conditions on params and dims. A call that breaks one is refused."
        ),
        "affine": _key(_affine(), "Makes a scale and a shift optional. Suites verify each combination."),
        "layouts": _key(
            _layouts(),
            "Memory orders that matter, each with its tensors. Suites cover them, and outputs follow inputs.",
        ),
        "gradient": _key(
            _one_or_list(_NAME),
            "The inputs to differentiate. The build then also makes the operator `<name>_grad`.",
        ),
        "backward_of": _key(
            _backward_of(), "The operator whose derivative this one computes. The suite holds it to that."
        ),
        "compute": _key(
            {"type": "string"},
            "The mathematics, after `compute: |`. Each statement, in Python's syntax, assigns an output or a "
            "temporary for all values of its indices.",
        ),
        "examples": _key(
            _one_or_list(_example()),
            "Calls whose results you found some other way. The suite holds kernels and reference to them.",
        ),
    }
    spec = _record(keys, required=["outputs", "compute"]) | {"required": ["inputs", "outputs", "compute"]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "opsmith spec",
        "description": "One operator, from which `codegen build` makes kernels, a reference and a suite.",
        **spec,
    }


def _param() -> Schema:
    keys = {
        "type": _key(
            _PARAM_TYPE,
            "`axis` is an axis of an input, `ints` has an integer for each axis of a group, and `choice` is "
            "one of some strings.",
        ),
        "default": _key(_EXPRESSION, "An expression of earlier params. That of a float may use dims too."),
        "min": _key(_NUMBER, "The least value that a call may pass."),
        "max": _key(_NUMBER, "The greatest value that a call may pass."),
        "of": _key(_one_or_list(_TEXT), "For an `axis`, its input. For a `choice`, the list of options."),
        "per": _key(_DIM, "For `ints`, the group that it has an integer for each axis of."),
        "doc": _key(_TEXT, "A line for the docstring."),
    }
    return _key(_or_short(_record(keys, ["type"]), _PARAM_TYPE), "A param. A bare value is its type.")


def _dim() -> Schema:
    keys = {
        "rank": _key(
            _EXPRESSION | {"examples": ["1..3"]},
            "A group's number of axes: a number, a range such as `1..3`, a param, or another group. "
            "Default: `0..6`.",
        ),
        "size": _key(_EXPRESSION, "Its length, as an integer expression of params and dims."),
        "min": _key({"type": "integer", "minimum": 0}, "Its least length. Default: 0."),
    }
    return _key(_or_short(_record(keys), _EXPRESSION), "A dim. A bare value is its size.")


def _tensor_keys(*other_dtypes: Schema) -> dict[str, Schema]:
    one = {"type": "string", "enum": [*KINDS, *WIDTHS]}
    several = {"type": "array", "items": {"enum": list(WIDTHS)}, "minItems": 1}
    return {
        "shape": _key(
            _SHAPE,
            "Dims with spaces between: `N` is an axis, `S...` a group of axes, `(G K)` an axis of two "
            'factors, and `C?` one that may be absent. `""` is a scalar.',
        ),
        "dtype": _key(
            {"anyOf": [one, several, *other_dtypes]},
            "`float` (the default) is any float type, `acc` the accumulation type, and `int` int32 or int64. "
            "A list allows each of its integer types. An output may be `like INPUT`.",
        ),
        "outside": _key(_EXPRESSION, "What a read out of range gives. Without it, such a read is an error."),
        "doc": _key(_TEXT, "A line for the docstring."),
    }


def _input() -> Schema:
    keys = _tensor_keys() | {
        "broadcast": _key(
            {"type": ["boolean", "string", "array"], "items": _DIM},
            "`true` lets the input broadcast by NumPy's rules. A dim, or a list, allows that only there.",
        ),
        "default": _key(_EXPRESSION, "Makes the input optional. Left out, it reads as this constant."),
        "values": _key(
            _one_or_list(_EXPRESSION) | {"examples": ["0..C"]},
            "What verification draws from: a range such as `0..C`, without its upper end, or a list of "
            "ranges and single values. Required for integers of more than 8 bits.",
        ),
    }
    return _key(_or_short(_record(keys, ["shape"]), _SHAPE), "An input. A bare value is its shape.")


def _output() -> Schema:
    keys = _tensor_keys({"type": "string", "pattern": r"^like +\S+$"}) | {
        "sum_to": _key(
            _NAME,
            "A broadcast input of the same declared shape. The output is summed to the shape that this "
            "input has in the call.",
        ),
    }
    return _key(_or_short(_record(keys, ["shape"]), _SHAPE), "An output. A bare value is its shape.")


def _requirement() -> Schema:
    keys = {
        "that": _key(_EXPRESSION, "A condition on params and dims, such as `K <= C`."),
        "else": _key(_TEXT, "The message for a call that breaks it."),
    }
    return _or_short(_record(keys, ["that"]), _EXPRESSION)


def _affine() -> Schema:
    keys = {
        "scale": _key(_NAME, "An input that reads as 1 when it is left out."),
        "shift": _key(_NAME, "An input that reads as 0 when it is left out."),
    }
    return _record(keys)


def _layouts() -> Schema:
    keys = {
        "channels_last": _key(_one_or_list(_NAME), "The tensors that may have axis 1 innermost."),
        "transposed": _key(_one_or_list(_NAME), "The tensors that may have their last two axes swapped."),
    }
    return _record(keys)


def _backward_of() -> Schema:
    pinned = _key(_EXPRESSION, "The value of this param of the forward operator.")
    keys = {
        "operator": _key({"type": "string"}, "The forward operator."),
        "with": _key(_named(_NAME, pinned), "Values for the forward operator's params."),
    }
    nullable = {"anyOf": [_EXPRESSION, {"type": "null"}]}
    own = _key(nullable, "What this tensor or param is in the forward operator's terms, or null for nothing.")
    return _or_short(_record(keys, ["operator"]) | {"additionalProperties": own}, {"type": "string"})


def _example() -> Schema:
    given = _key(_VALUES, "A number or nested lists, which may hold `nan`, `inf`, `true` and `false`.")
    expected = _key(_VALUES, "A float with three or more decimals counts as rounded. Any other is exact.")
    keys = {
        "inputs": _key(_named(_NAME, given), "The call's inputs. Optional ones may be left out."),
        "params": _key(
            _named(_NAME, {"description": "The value of this param."}),
            "The call's params. Those with defaults may be left out.",
        ),
        "outputs": _key(
            _named(_NAME, expected) | {"minProperties": 1}, "The expected values of one or more outputs."
        ),
    }
    return _record(keys, ["outputs"])


def _key(schema: Schema, description: str) -> Schema:
    return {"description": description, **schema}


def _types(schema: Schema) -> list[str]:
    return [schema["type"]] if isinstance(schema["type"], str) else schema["type"]


def _record(keys: Mapping[str, Schema], required: Sequence[str] = ()) -> Schema:
    """A mapping with certain keys. One that is not required may be left empty."""
    properties = {name: schema if name in required else _or_empty(schema) for name, schema in keys.items()}
    record: Schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return record | {"required": list(required)} if required else record


def _or_empty(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    return schema | {"type": [*_types(schema), "null"]}


def _named(names: Schema, entry: Schema) -> Schema:
    """A mapping whose keys the spec's author chooses."""
    return {"type": "object", "propertyNames": names, "additionalProperties": entry}


# The two below list several types in one schema. With `anyOf`, a misspelt key would fail every alternative,
# and editors could not point at it.


def _or_short(record: Schema, bare: Schema) -> Schema:
    """A mapping, or the bare value of its main key."""
    either = record | {"type": ["object", *_types(bare)]}
    return either | {"if": {"type": _types(bare)}, "then": bare} if len(bare) > 1 else either


def _one_or_list(item: Schema) -> Schema:
    return item | {"type": [*_types(item), "array"], "items": item}
