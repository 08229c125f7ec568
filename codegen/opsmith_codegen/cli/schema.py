"""`codegen schema`."""

from .terminal import print_json


def schema() -> None:
    """Print the JSON Schema of a spec, with which editors complete, explain and check its keys.

    A spec points to it with the first line "# yaml-language-server: $schema=PATH", as those from
    `codegen new` do.

    \b
    Examples:
      codegen schema > specs/.spec.schema.json
    """
    from opsmith_codegen.spec.json_schema import json_schema

    print_json(json_schema())
