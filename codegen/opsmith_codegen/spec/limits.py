"""Limits on a spec, far above real use, that keep a refusal quick. `docs/language.md` lists them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

FILE_BYTES = 256 * 1024  # of the file, and of its text after aliases are expanded
YAML_DEPTH = 32
YAML_VALUES = 20_000  # after aliases are expanded
DECLARATIONS = 200  # of params, dims, inputs, outputs, requirements and examples, each
OVERLOADS = 8
SHAPE_DIMS = 32
EXPRESSION_DEPTH = 100
EXPRESSION_NODES = 20_000  # of one statement, after helpers are inlined
SPEC_NODES = 200_000
NESTED_LOOPS = 12
LOOP_STATEMENTS = 200
NAME_LENGTH = 64
RANK = 16
LITERAL_LENGTH = 2**62
INLINED_STATEMENTS = 2_000  # of all the calls of a spec
CALL_DEPTH = 8  # of specs that call specs
MISTAKES = 50  # reported for one file

_lifted = ContextVar("lifted", default=False)


def exceeds(amount: int, limit: int) -> bool:
    return amount > limit and not _lifted.get()


@contextmanager
def lifted() -> Iterator[None]:
    """For reading a derived spec. It is longer than its origin, which has kept to the limits."""
    token = _lifted.set(True)
    try:
        yield
    finally:
        _lifted.reset(token)
