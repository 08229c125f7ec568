"""From spec files to a package of operators."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from opsmith.core.locks import locked
from opsmith.core.model import FORMAT
from opsmith_codegen.spec import Spec, SpecError, find_specs
from opsmith_codegen.spec.diagnostics import Diagnostic, Mistake

from .load import derived_from, load_spec
from .writer import Manifest, Update

Track = Callable[[Sequence[Any], str], Iterable[Any]]  # goes through some work, and may show progress


def _untracked(items: Sequence[Any], description: str) -> Iterable[Any]:
    return items


def build(specs: Path, out: Path) -> list[str]:
    """Builds a folder of specs, or one spec, into the package `out`. Returns the operators' names."""
    return [spec.name for spec in regenerate([specs], out, prune=specs.is_dir())[0]]


def regenerate(
    specs: Sequence[Path], out: Path, *, prune: bool, write: bool = True, track: Track = _untracked
) -> tuple[list[Spec], Update]:
    """The operators, and how the package differed from what their specs give.

    With `prune` these specs are all that the package is to have. Else it keeps its other operators.
    """
    from opsmith_codegen.emit.package import operator_files

    loaded = load_all(*specs, track=track)
    files = {
        f"{spec.name}/{name}": text
        for spec in track(loaded, "Generating")
        for name, text in operator_files(spec).items()
    }
    with _file_errors(out):
        update = _compare(loaded, files, out, whole=prune)
        if write:
            with locked(out):
                if Manifest.read(out) != update.before:  # another build came between
                    update = _compare(loaded, files, out, whole=prune)
                update.apply()
    return loaded, update


def load_all(*specs: Path, track: Track = _untracked) -> list[Spec]:
    """Every spec, in order of name, with those derived from it and any that its `backward_of` names.

    One `SpecError` holds the mistakes of all files.
    """
    loaded: dict[str, Spec] = {}
    problems: list[Diagnostic] = []
    paths: dict[Path, Path] = {}
    for given in specs:
        with _file_errors(given):
            for path in find_specs(given):
                paths.setdefault(_real(path), path)
    for path in track(list(paths.values()), "Reading specs"):
        try:
            spec = load_spec(path)
        except SpecError as error:
            problems += error.diagnostics
            continue
        first = loaded.setdefault(spec.name.lower(), spec)
        if first is not spec:
            problems.append(_name_taken(spec, first.name, f"the operator of {first.document.path}"))
    for spec in list(loaded.values()):
        while spec.forward_path and _real(spec.forward_path) not in paths:
            paths[_real(spec.forward_path)] = spec.forward_path
            spec = load_spec(spec.forward_path)
            loaded.setdefault(spec.name.lower(), spec)
    for spec in list(loaded.values()):
        for derived in spec.derived:
            if (other := loaded.setdefault(derived.name.lower(), derived)) is not derived:
                what = "the gradient" if derived is spec.gradient else "an overload"
                problems.append(_name_taken(other, derived.name, f"{what} of {spec.document.path}"))
    if problems:
        raise SpecError(*problems)
    return sorted(loaded.values(), key=lambda spec: spec.name)


def _real(path: Path) -> Path:
    """The same however its folder is spelt. A link to a spec is a spec, with a name of its own."""
    return path.parent.resolve() / path.name


def output_folder(specs: Path) -> Path:
    """Where the package of these specs goes by default."""
    with _file_errors(specs):
        path = Path(os.path.abspath(specs))
        folder = path if path.is_dir() else path.parent
        return configured_folder(folder) or folder.parent / "generated"


def configured_folder(start: Path) -> Path | None:
    """`out` under `[tool.codegen]` in the nearest pyproject.toml, in or above an absolute folder."""
    candidates = (folder / "pyproject.toml" for folder in (start, *start.parents))
    project = next(filter(Path.is_file, candidates), None)
    if project is None:
        return None
    try:
        settings = tomllib.loads(project.read_text("utf-8-sig")).get("tool", {}).get("codegen", {})
        out = settings.get("out")
        return None if out is None else project.parent / out
    except (ValueError, RecursionError) as error:
        problem = f"invalid TOML: {error}"
    except (AttributeError, TypeError):
        problem = "`out` under `[tool.codegen]` must be a string"
    raise SpecError(Diagnostic(project, 0, problem, fix="correct it, or pass `--out`"))


def _compare(loaded: list[Spec], files: dict[str, str], out: Path, *, whole: bool) -> Update:
    from opsmith_codegen.emit.package import package_files

    before = Manifest.read(out)
    names = {spec.name for spec in loaded}
    keep = frozenset(() if whole else (name for name in before.operators - names if (out / name).is_dir()))
    keep = frozenset(
        name for name in keep if derived_from(out / name) not in names
    )  # it goes with its origin
    if keep and before.format != FORMAT:
        message = f"holds operators in format {before.format}, but this opsmith writes format {FORMAT}"
        raise SpecError(Diagnostic(out, 0, message, fix="build the whole folder of specs"))
    at_root = package_files(sorted(names | keep))
    taken = {name.lower(): (name, f"an operator in {out}") for name in keep}
    taken |= {name.lower().removesuffix(".py"): (name.removesuffix(".py"), name) for name in at_root}
    if clashes := [spec for spec in loaded if spec.name.lower() in taken]:
        raise SpecError(*(_name_taken(spec, *taken[spec.name.lower()]) for spec in clashes))
    return Update(out, before, files | at_root, keep)


def _name_taken(spec: Spec, name: str, owner: str) -> Diagnostic:
    how = "is already the name of" if name == spec.name else f"differs only by case from `{name}`,"
    fix = "give one of them another `name:`"
    return spec.document.locate(Mistake(f"`{spec.name}` {how} {owner}", ("name",), word=spec.name, fix=fix))


@contextmanager
def _file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = Path(os.fsdecode(error.filename)) if error.filename else path
        raise SpecError(Diagnostic(where, 0, error.strerror or str(error))) from None
