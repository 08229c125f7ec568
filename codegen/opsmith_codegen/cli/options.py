"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Operators = Annotated[
    list[str] | None, typer.Argument(metavar="[OP]...", help="The operators. Default: all.")
]
Package = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="What `codegen build` wrote. Default: this project's package."),
]
DeviceName = Annotated[
    str | None, typer.Option(metavar="NAME", help="gpu, cpu, or part of a name. Default: OPSMITH_DEVICE.")
]
