"""The models of `schema` as a JSON Schema, for editors. A build checks much that a schema cannot say."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic.json_schema import JsonSchemaValue as Schema

from . import tensors
from .schema import OutputModel, SpecModel, TensorModel, listed, or_empty

_NULL = {"type": "null"}


def json_schema() -> Schema:
    """In draft 7, which editors support best."""
    schema = SpecModel.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "opsmith spec", **schema}


class _ForEditors(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> Schema:
        """Leaves no `$ref`, beside which draft 7 ignores a description."""
        return dict(self.resolve_ref_schema(super().generate_inner(schema)))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def get_flattened_anyof(self, schemas: list[Schema]) -> Schema:
        """Merges alternatives of different types. Under `anyOf`, editors cannot point at a misspelt key."""
        if not all("type" in schema for schema in schemas):
            return super().get_flattened_anyof(schemas)
        merged: Schema = {}
        types: list[str] = []
        for schema in schemas:
            own = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
            if set(own) & set(types) - {"null"}:
                return super().get_flattened_anyof(schemas)
            types += own
            merged |= {"if": {"type": own}, "then": schema} if schema.keys() & {"enum", "const"} else schema
        return merged | {"type": list(dict.fromkeys(types))}

    def str_schema(self, schema: Any) -> Schema:
        """YAML reads a bare number as such, where a spec takes it as text."""
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def default_schema(self, schema: Any) -> Schema:
        """A key that is not required may be left empty."""
        return self.get_flattened_anyof([self.generate_inner(schema["schema"]), _NULL])

    def function_before_schema(self, schema: Any) -> Schema:
        full, function = super().function_before_schema(schema), schema["function"]["function"]
        if function is listed:
            return self.get_flattened_anyof([full["items"], full])
        return self.get_flattened_anyof([full, _NULL]) if function is or_empty else full

    def dict_schema(self, schema: Any) -> Schema:
        """Keys from a fixed list become properties, which editors complete. Others must fit their pattern."""
        keys, values = (self.generate_inner(schema[part]) for part in ("keys_schema", "values_schema"))
        mapping: Schema = {"type": "object"}
        if "enum" in keys:
            mapping |= {"properties": dict.fromkeys(keys["enum"], values), "additionalProperties": False}
        else:
            mapping |= {"propertyNames": keys, "additionalProperties": values}
        self.update_with_validations(mapping, schema, self.ValidationsMapping.object)
        return mapping

    def model_schema(self, schema: Any) -> Schema:
        model, record = schema["cls"], super().model_schema(schema)
        del record["title"]
        keys = record["properties"]
        if issubclass(model, TensorModel):
            keys["dtype"] = {"description": keys["dtype"]["description"], "anyOf": _dtypes(model)}
        return self.get_flattened_anyof([keys[model.short], record]) if model.short else record


def _dtypes(model: type[TensorModel]) -> list[Schema]:
    """These are not in the model, since `tensors` imports it."""
    one = {"type": "string", "enum": [*tensors.KINDS, *tensors.WIDTHS]}
    several = {"type": "array", "items": {"enum": list(tensors.WIDTHS)}, "minItems": 1}
    like = [{"type": "string", "pattern": r"^like( +\S+)+$"}] if model is OutputModel else []
    return [one, several, *like, _NULL]
