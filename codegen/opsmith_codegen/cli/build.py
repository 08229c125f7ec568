"""`codegen build`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Json
from .session import CHECK_FAILED, session
from .terminal import count, print_json, say, short, track

if TYPE_CHECKING:
    from opsmith_codegen.project.writer import Update


def build(
    specs: Annotated[Path, typer.Argument(metavar="SPECS", help="A folder of specs, or one spec.")] = Path(
        "specs"
    ),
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
    as_json: Json = False,
) -> None:
    """Generate kernels, references and suites from specs.

    \b
    Examples:
      codegen build specs/ --verify
      codegen build specs/my_op.yaml --out src/my_ops
      codegen build specs/ --check
    """
    from opsmith_codegen.project.build import output_folder, regenerate

    from .verify import verify_package

    with session(as_json=as_json):
        package = out or output_folder(specs)
        names, update = regenerate(specs, package, write=not check, track=track)
        report: dict[str, Any] = {
            "ok": not (check and update.changes),
            "package": package,
            "operators": names,
            "changes": update.changes,
        }
        if not as_json:
            _describe(specs, short(package), len(names), update, check=check)
        if verify and report["ok"]:
            report["verify"] = verify_package(package, names, quiet=as_json)
            report["ok"] = report["verify"]["ok"]
    if as_json:
        print_json(report)
    raise typer.Exit(0 if report["ok"] else CHECK_FAILED)


def _describe(specs: Path, package: Path, built: int, update: Update, *, check: bool) -> None:
    operators = count(built, "operator")
    if not update.changes:
        say(f"{package} is up to date ({operators})", colour="green")
    elif check:
        for name, state in update.changes.items():
            say(f"{state}: {package / name}")
        say(f"{count(len(update.changes), 'file')} out of date: build again without --check", colour="red")
    else:
        for name in sorted(update.before.operators - update.after.operators):
            say(f"Removed {name}, which has no spec in {specs}")
        say(f"Built {operators} into {package} ({_summary(update.changes)})", colour="green")


def _summary(changes: Mapping[str, str]) -> str:
    removed = sum(state == "leftover" for state in changes.values())
    return f"{count(len(changes) - removed, 'file')} written" + f", {removed} removed" * bool(removed)
