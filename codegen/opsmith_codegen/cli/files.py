"""Arrays in NumPy's .npy and .npz files."""

from __future__ import annotations

import contextlib
import difflib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from opsmith.core.dtypes import BFLOAT16, Array, DType
from opsmith.core.errors import ArgumentError

_LISTED = 8  # keys, in a message


@dataclass(frozen=True)
class Saved:
    """An array in a file, of which only the header has been read."""

    path: str
    member: str | None  # of an archive
    dtype: DType
    shape: tuple[int, ...]
    fortran: bool


def archive_keys(name: str, path: str) -> dict[str, str]:
    """Each key of an .npz, with its member. `name` is the tensor that it is for."""
    with _reading(name, path), zipfile.ZipFile(os.path.expanduser(path)) as archive:
        return {member.removesuffix(".npy"): member for member in archive.namelist()}


def find_array(name: str, path: str, key: str | None = None) -> Saved:
    """The tensor `name` in a file. In an archive that is `key`, else `name`, else its only array."""
    member = None
    if path.endswith(".npz"):
        keys = archive_keys(name, path)
        key = (next(iter(keys)) if len(keys) == 1 else name) if key is None else key
        if key not in keys:
            listed = ", ".join(
                difflib.get_close_matches(key, keys, _LISTED, 0) if len(keys) > _LISTED else keys
            )
            more = f" and {len(keys) - _LISTED} more" * (len(keys) > _LISTED)
            raise ArgumentError(
                f"{name}: {path} has no {key}; pick one of {listed}{more}, as in {name}={path}:NAME"
            )
        member = keys[key]
    with _opened(name, path, member) as file:
        old = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    # NumPy saves bfloat16 as two bytes of no type.
    return Saved(path, member, BFLOAT16 if dtype == np.dtype("V2") else dtype, shape, fortran)


def load_array(name: str, saved: Saved) -> Array:
    with _opened(name, saved.path, saved.member) as file:
        array: Array = npy.read_array(file, allow_pickle=False)
    return array.view(saved.dtype)


@contextlib.contextmanager
def _opened(name: str, path: str, member: str | None) -> Iterator[IO[bytes]]:
    with _reading(name, path), open(os.path.expanduser(path), "rb") as file:
        if member is None:
            yield file
        else:
            with zipfile.ZipFile(file) as archive, archive.open(member) as part:
                yield part


@contextlib.contextmanager
def _reading(name: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ArgumentError(f"{name}: cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ArgumentError(f"{name}: {path} is not an array that can be loaded: {error}") from None


def check_target(path: Path, names: Sequence[str]) -> None:
    """Refuses, before any work is done, a file that cannot take these arrays."""
    if path.suffix not in (".npy", ".npz") or path.is_dir():
        raise ArgumentError(f"--out: expected FILE.npz or FILE.npy, got {path}")
    if path.suffix == ".npy" and len(names) > 1:
        advice = f"use .npz, or pick one with outputs={names[0]}"
        raise ArgumentError(
            f"--out: a .npy file holds one array, but the call gives {', '.join(names)}; {advice}"
        )
    path.parent.mkdir(parents=True, exist_ok=True)


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """An earlier file stays until the new one is whole."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".opsmith-") as scratch:
        draft = Path(scratch, path.name)
        if path.suffix == ".npy":
            (array,) = arrays.values()
            np.save(draft, array)
        else:
            # `np.savez` would take a tensor named `file` for its own argument.
            with zipfile.ZipFile(draft, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array)
        draft.replace(path)
