"""`codegen build`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from .terminal import count, say, track


def build(
    specs: Annotated[Path, typer.Argument(metavar="SPECS", help="A folder of specs, or one spec.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The package to write. Default: `out` under tool.codegen in pyproject.toml, "
            "else generated/ beside the specs folder.",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if a file is stale, missing or left over.")
    ] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Then run the verification suites.")] = False,
) -> None:
    """Generate kernels, references and suites from specs."""
    from ..build import output_folder, regenerate
    from ..spec import SpecError

    try:
        package = out or output_folder(specs)
        names, update = regenerate(specs, package, write=not check, track=track)
    except SpecError as error:
        say(str(error), err=True)
        raise typer.Exit(2) from None

    shown = _short(package)
    operators = count(len(names), "operator")
    if not update.changes:
        say(f"{shown} is up to date ({operators})", colour="green")
    elif check:
        for name, state in update.changes.items():
            say(f"{state}: {shown / name}")
        say(f"{count(len(update.changes), 'file')} out of date: build again without --check", colour="red")
        raise typer.Exit(1)
    else:
        for name in sorted(update.before.operators - update.after.operators):
            say(f"Removed {name}, which has no spec in {specs}")
        say(f"Built {operators} into {shown} ({_summary(update.changes)})", colour="green")

    if verify:
        from .verify import verify_package

        raise typer.Exit(verify_package(package))


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _summary(changes: Mapping[str, str]) -> str:
    removed = sum(state == "leftover" for state in changes.values())
    return f"{count(len(changes) - removed, 'file')} written" + f", {removed} removed" * bool(removed)
