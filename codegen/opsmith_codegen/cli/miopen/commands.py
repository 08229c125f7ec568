"""The driver's commands that we can run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from opsmith.core.errors import ArgumentError

from .activations import activ, prelu, softmax
from .bnorm import MIXED, bnorm
from .conv import conv
from .direction import DTYPES, Direction
from .gemm import gemm
from .norms import groupnorm, layernorm, lrn
from .pool import pool

Translator = Callable[[str, Sequence[str]], Iterable[Direction]]  # of a suffix and the words after it

OPERATIONS: Mapping[str, Translator] = {
    each.__name__: each
    for each in (conv, bnorm, pool, softmax, activ, lrn, layernorm, groupnorm, prelu, gemm)
}
_COMMANDS = {name + suffix: (name, suffix) for name in OPERATIONS for suffix in DTYPES}
_COMMANDS |= {f"bnorm{suffix}": ("bnorm", suffix) for suffix in MIXED}


def directions(command: str) -> tuple[Direction, ...]:
    """What a command such as `convfp16 -n 8 -F 1` computes."""
    first, *words = command.split() or [""]
    if first not in _COMMANDS:
        raise ArgumentError(
            f"cannot honour {first!r}: expected {', '.join(OPERATIONS)} after MIOpenDriver, "
            f"alone or with {', '.join(filter(None, DTYPES))}, as in convfp16"
        )
    name, suffix = _COMMANDS[first]
    return tuple(OPERATIONS[name](suffix, words))
