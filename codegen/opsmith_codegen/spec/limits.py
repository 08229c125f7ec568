"""Limits on a spec, far above real use, that keep a refusal quick. `docs/language.md` lists them."""

FILE_BYTES = 256 * 1024
YAML_DEPTH = 32
YAML_VALUES = 100_000  # after aliases are expanded
EXPRESSION_DEPTH = 100
EXPRESSION_NODES = 20_000  # of one statement, after helpers are inlined
SPEC_NODES = 500_000
NESTED_LOOPS = 12
NAME_LENGTH = 64
RANK = 16
