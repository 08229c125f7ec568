"""`codegen build`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import Json
from .session import CHECK_FAILED, session
from .terminal import count, print_json, say, short, track

if TYPE_CHECKING:
    from opsmith_codegen.project.writer import Update
    from opsmith_codegen.spec import Spec


def build(
    specs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="SPECS", help="Specs, or folders of them. Default: specs."),
    ] = None,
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
      codegen build specs/*_norm.yaml
      codegen build specs/ --check
    """
    given = specs or [Path("specs")]
    with session(as_json=as_json):
        reports = [
            _build(
                paths,
                package,
                prune=len(given) == 1 and given[0].is_dir(),
                check=check,
                verify=verify,
                quiet=as_json,
            )
            for package, paths in _by_package(given, out).items()
        ]
    ok = all(report["ok"] for report in reports)
    if as_json:
        print_json(reports[0] if len(reports) == 1 else {"ok": ok, "builds": reports})
    raise typer.Exit(0 if ok else CHECK_FAILED)


def _by_package(paths: Sequence[Path], out: Path | None) -> dict[Path, list[Path]]:
    """Passes over what a glob brings along with the specs."""
    from opsmith_codegen.project.build import output_folder
    from opsmith_codegen.spec.library import find_specs, is_spec

    def holds_specs(path: Path) -> bool:
        return any(map(is_spec, path.iterdir())) if path.is_dir() else is_spec(path) or not path.exists()

    wanted = [path for path in paths if holds_specs(path)] or paths
    packages: dict[Path, list[Path]] = {}
    for path in paths:
        if path in wanted:
            find_specs(path)  # A misspelt path stops the build before any package is written.
            packages.setdefault(out or output_folder(path), []).append(path)
        else:
            warnings.warn(f"{path} is not a spec or a folder of specs, and is left out", stacklevel=1)
    return packages


def _build(
    paths: Sequence[Path], package: Path, *, prune: bool, check: bool, verify: bool, quiet: bool
) -> dict[str, Any]:
    from opsmith_codegen.project.build import regenerate

    from .verify import verify_package

    specs, update = regenerate(paths, package, write=not check, track=track, prune=prune)
    names = [spec.name for spec in specs]
    _warn_of_waste(specs)
    report: dict[str, Any] = {
        "ok": not (check and update.changes),
        "package": package,
        "operators": names,
        "changes": update.changes,
    }
    if not quiet:
        _describe(", ".join(map(str, paths)), short(package), len(names), update, check=check)
    if verify and report["ok"]:
        report["verify"] = verify_package(package, names, quiet=quiet)
        report["ok"] = report["verify"]["ok"]
    return report


def _warn_of_waste(specs: Sequence[Spec]) -> None:
    """A derived spec has the waste of the one that it comes from, where it can be cured."""
    from opsmith_codegen.lower import lower
    from opsmith_codegen.reports.cliffs import cliffs

    derived = {each.name for spec in specs for each in spec.derived}
    for spec in specs:
        for cliff in () if spec.name in derived else cliffs(lower(spec), spec.signature):
            if cliff.wasteful:
                place = f"{spec.document.path}:{cliff.line}"
                warnings.warn(f"{place}: {cliff}\n  fix: {cliff.cure}", stacklevel=1)


def _describe(specs: str, package: Path, built: int, update: Update, *, check: bool) -> None:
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
