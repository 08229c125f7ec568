"""The options that describe someone else's function, for `codegen verify` and `codegen bench`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

Against = Annotated[
    str | None, typer.Option(metavar="FILE.py:FUNCTION", help="Someone else's version of the operator.")
]
Torch = Annotated[
    str | None,
    typer.Option(metavar="cpu|cuda", help="Hand that function PyTorch tensors there, not NumPy arrays."),
]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="After which a call of it has hung. Default: 60.")
]
Dtypes = Annotated[
    list[str] | None,
    typer.Option("--dtype", metavar="A,B", help="Give it only these dtypes, or `mixed` ones."),
]
Layouts = Annotated[
    list[str] | None,
    typer.Option("--layout", metavar="A,B", help="Give it only these layouts, such as packed."),
]
Ranks = Annotated[
    list[str] | None,
    typer.Option("--rank", metavar="N,M", help="Give it only these ranks of the first input."),
]
Finite = Annotated[bool, typer.Option("--finite", help="Give it no NaN or infinity.")]
NoGradient = Annotated[bool, typer.Option("--no-gradient", help="With --torch, do not check its autograd.")]
Roundings = Annotated[
    list[str] | None,
    typer.Option(
        "--rounding",
        metavar="A,B",
        help="Where it rounds more: tensor-cores, tf32, or intermediates in 16-bit, float16 or bfloat16.",
    ),
]


def check_usage(against: str | None, operators: Sequence[str], options: Mapping[str, object]) -> None:
    """`options` holds the value of each flag that describes the function."""
    given = [flag for flag, value in options.items() if value is not None and value is not False]
    if against is None and given:
        raise typer.BadParameter(f"{given[0]} describes a function: name one with --against")
    if against is not None and len(operators) != 1:
        raise typer.BadParameter("--against needs exactly one operator")
