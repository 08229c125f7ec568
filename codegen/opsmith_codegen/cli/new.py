"""`codegen new`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .options import Json, Package
from .session import session
from .terminal import print_json, say


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new operator.")],
    model: Annotated[
        str | None, typer.Option("--from", metavar="OP", help="Start from the spec of this operator.")
    ] = None,
    specs: Annotated[Path, typer.Option(metavar="DIR", help="The folder of specs.")] = Path("specs"),
    package: Package = None,
    as_json: Json = False,
) -> None:
    """Write a commented spec to start from.

    \b
    Examples:
      codegen new my_op
      codegen new my_other_op --from my_op
    """
    from opsmith_codegen.project.starter import write_starter

    from .packages import find_operators

    with session(as_json=as_json):
        source = None if model is None else find_operators(package, [model])[0] / model / "spec.yaml"
        path = write_starter(specs, name, source)
    if as_json:
        print_json({"ok": True, "operator": name, "spec": path})
    else:
        say(f"Wrote {path}. Edit it, then run `codegen build {specs}/ --verify`.", colour="green")
