"""Puts the source of a program together: its prelude, the headers, and the stage's own files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opsmith.core import environment
from opsmith.core.model import Stage
from opsmith.kernels import header

from .schedules import Schedule


@dataclass(frozen=True)
class KernelFile:
    path: str
    text: str
    stamp: environment.Stamp

    @classmethod
    def read(cls, path: Path) -> KernelFile:
        stamp = environment.stamp(str(path))
        try:
            return cls(str(path), path.read_text("utf-8", errors="replace"), stamp)
        except OSError as error:
            raise ImportError(f"cannot read {path}: {error.strerror}. Run `codegen build` again.") from None


def read_files(folder: Path, stage: Stage, schedule: Schedule) -> tuple[KernelFile, ...]:
    """The stage's statements, and the schedule's loops around them."""
    return tuple(KernelFile.read(folder / stage.file(template)) for template in ("", *schedule.templates))


def assemble(prelude: str, headers: Sequence[str], files: Sequence[KernelFile]) -> str:
    """A compiler's messages then give the place in a kernel file."""
    own = (f'\n#line 1 "{os.path.basename(file.path)}"\n{file.text}' for file in files)
    return "".join([prelude, *map(header, headers), *own])
