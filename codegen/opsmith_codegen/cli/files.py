"""Arrays in NumPy's .npy and .npz files."""

from __future__ import annotations

import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from opsmith.core.dtypes import BFLOAT16, Array
from opsmith.core.errors import ArgumentError


def load_array(name: str, path: str, key: str | None = None) -> Array:
    """The tensor `name` from a file. In an archive that is `key`, else `name`, else its only array."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if not path.endswith(".npz"):
                return _read(file)
            with zipfile.ZipFile(file) as archive:
                keys = [member.removesuffix(".npy") for member in archive.namelist()]
                key = key or (keys[0] if len(keys) == 1 else name)
                if key in keys:
                    return _read(archive.open(archive.namelist()[keys.index(key)]))
    except OSError as error:
        raise ArgumentError(f"{name}: cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ArgumentError(f"{name}: {path} is not an array that can be loaded: {error}") from None
    raise ArgumentError(
        f"{name}: {path} has no {key}; pick one of {', '.join(keys)}, as in {name}={path}:NAME"
    )


def _read(file: IO[bytes]) -> Array:
    array: Array = np.lib.format.read_array(file, allow_pickle=False)
    # NumPy saves bfloat16 as two bytes of no type.
    return array.view(BFLOAT16) if array.dtype == np.dtype("V2") else array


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
