"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Operators = Annotated[list[str] | None, typer.Argument(metavar="OP", help="The operators. Default: all.")]
Package = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="What `codegen build` wrote. Default: this project's package."),
]
DeviceName = Annotated[
    str | None, typer.Option(metavar="NAME", help="gpu, cpu, or part of a name. Default: OPSMITH_DEVICE.")
]
OperatorName = Annotated[str, typer.Argument(metavar="OP", help="The operator.")]
ARGUMENTS_HELP = (
    "The call. Tensors: x=input.npy, or x=float16[8,64] for seeded data, with :channels_last or :transposed "
    "after either. Params: axis=1, stride=2,1. Some of the outputs: outputs=y."
)
Arguments = Annotated[list[str] | None, typer.Argument(metavar="ARG", help=ARGUMENTS_HELP)]
Json = Annotated[bool, typer.Option("--json", help="Print the report as one JSON object.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as one HTML page.")]
