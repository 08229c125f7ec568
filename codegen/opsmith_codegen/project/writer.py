"""The one place that writes a generated package.

A manifest in the package lists the files that builds wrote, and no other file is replaced or deleted. New
text is written to a staging folder first and then renamed into place, one whole operator at a time.
"""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from opsmith.core.model import FORMAT
from opsmith_codegen.spec.diagnostics import Diagnostic, SpecError

MANIFEST = "codegen.manifest"
STAGING = ".codegen-staging"

State = Literal["missing", "stale", "leftover"]

_ENTRY = re.compile(r"(?:\w+/)?\w[\w.-]*")


@dataclass(frozen=True)
class Manifest:
    """The files that builds wrote, as `file` or `operator/file`."""

    files: frozenset[str] = frozenset()
    format: int = FORMAT

    @classmethod
    def read(cls, out: Path) -> Manifest:
        """Skips what is not an entry, so a merge conflict reads as both of its sides."""
        try:
            text = (out / MANIFEST).read_text("utf-8-sig", "replace")
        except FileNotFoundError:
            return cls()
        header = re.search(r"^format: (\d{1,9})$", text, re.MULTILINE)
        if not header:
            fix = "restore it, or move the folder away and build again"
            raise SpecError(Diagnostic(out / MANIFEST, 0, "is not a manifest of `codegen build`", fix=fix))
        return cls(frozenset(filter(_ENTRY.fullmatch, text.splitlines())) - {MANIFEST}, int(header[1]))

    @property
    def operators(self) -> set[str]:
        return {folder for folder in map(_folder, self.files) if folder}

    def text(self) -> str:
        banner = "# The files that `codegen build` wrote here. It replaces and deletes no others."
        return "\n".join([banner, f"format: {self.format}", *sorted(self.files), ""])


@dataclass
class Update:
    """How a package differs from the files that it should hold."""

    out: Path
    before: Manifest
    files: Mapping[str, str]
    keep: frozenset[str] = frozenset()  # operators to leave as they are
    changes: dict[str, State] = field(init=False)

    def __post_init__(self) -> None:
        kept = {name for name in self.before.files if _folder(name) in self.keep}
        self.after = Manifest(frozenset(self.files.keys() | kept))
        self.changes = {}
        for name, text in sorted({**self.files, MANIFEST: self.after.text()}.items()):
            path = self.out / name
            if not os.path.lexists(path):
                self.changes[name] = "missing"
            elif not path.is_file() or path.read_bytes() != text.encode():
                self.changes[name] = "stale"
        for name in sorted(self.before.files - self.after.files):
            if (self.out / name).is_file() and not (self.out / _folder(name)).is_symlink():
                self.changes[name] = "leftover"

    def apply(self) -> None:
        self._refuse_obstacles()
        staging = self.out / STAGING
        shutil.rmtree(staging, ignore_errors=True)
        if not self.changes:
            return
        folders: dict[str, list[str]] = {}
        for name in self.changes:
            if name != MANIFEST:
                folders.setdefault(_folder(name), []).append(name)
        at_root = folders.pop("", [])
        alive = self.after.operators
        try:
            staging.mkdir()
            for folder, names in folders.items():
                self._stage_folder(folder, names)
            self._stage(at_root)
            # Whatever a killed build leaves behind must be listed, or the next one could not replace it.
            (staging / "both.manifest").write_bytes(
                Manifest(self.before.files | self.after.files, self.before.format).text().encode()
            )
            (staging / MANIFEST).write_bytes(self.after.text().encode())

            # The package's own files name its operators, so those come first and go last.
            if not self.after.files <= self.before.files:
                os.replace(staging / "both.manifest", self.out / MANIFEST)
            for folder in sorted(folders.keys() & alive):
                self._install_folder(folder, folders[folder])
            self._install(at_root)
            for folder in sorted(folders.keys() - alive):
                self._install_folder(folder, folders[folder])
            if MANIFEST in self.changes:
                os.replace(staging / MANIFEST, self.out / MANIFEST)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _refuse_obstacles(self) -> None:
        obstacles = []
        for name, state in self.changes.items():
            path, folder = self.out / name, self.out / _folder(name)
            if "/" in name and (folder.is_symlink() or folder.is_file()):
                obstacles.append(folder)
            elif state == "stale" and (path.is_dir() or name not in self.before.files) and name != MANIFEST:
                obstacles.append(path)
        if obstacles:
            message = "is in the way, and `codegen build` did not write it"
            fix = "move it, or choose another folder with `--out`"
            raise SpecError(*(Diagnostic(path, 0, message, fix=fix) for path in obstacles))

    def _stage(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.out / STAGING / name
            path.unlink(missing_ok=True)  # a hard link to the old file
            if name in self.files:
                path.write_bytes(self.files[name].encode())

    def _stage_folder(self, folder: str, names: list[str]) -> None:
        """Makes the folder as it is to be. What does not change is linked, and so stays the same file."""
        old, new = self.out / folder, self.out / STAGING / folder
        if old.exists():
            bytecode = shutil.ignore_patterns("__pycache__")
            shutil.copytree(old, new, symlinks=True, ignore=bytecode, copy_function=_link)
        else:
            new.mkdir()
        self._stage(names)

    def _install(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.out / name
            if name in self.files:
                os.replace(self.out / STAGING / name, path)
            else:
                path.unlink()
            # Python trusts bytecode whose source has the same size and the same time in whole seconds.
            for bytecode in (path.parent / "__pycache__").glob(f"{path.stem}.*.pyc"):
                bytecode.unlink(missing_ok=True)

    def _install_folder(self, folder: str, names: list[str]) -> None:
        old, new = self.out / folder, self.out / STAGING / folder
        if not old.exists():
            os.replace(new, old)
        elif not any(new.iterdir()):
            new.rmdir()
            shutil.move(old, new)
        elif not _exchange(old, new):
            self._install(names)


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _exchange(a: Path, b: Path) -> bool:
    """Swaps two folders in one step, where the system can."""
    if sys.platform == "win32":
        return False
    libc, here, swap = ctypes.CDLL(None), -100, 2  # AT_FDCWD; RENAME_EXCHANGE and RENAME_SWAP
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(here, bytes(a), here, bytes(b), swap) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(a), bytes(b), swap) == 0
