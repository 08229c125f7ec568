"""The tuning file: JSON that users commit. What cannot be read is never overwritten."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opsmith.core.errors import ArgumentError
from opsmith.core.locks import locked

FORMAT = 1
FILE_NAME = "tuning.json"

Entry = dict[str, Any]
Key = tuple[str, str, str]

_FIELDS = {"operator": str, "device": str, "problem": str, "source": str, "stages": list}


def location(package: str) -> str:
    """The tuning file of a package of operators."""
    chosen = os.path.expanduser(os.environ.get("OPSMITH_TUNING", "")) or package
    is_folder = chosen is package or chosen.endswith(("/", os.sep)) or os.path.isdir(chosen)
    return os.path.join(chosen, FILE_NAME) if is_folder else chosen


def key_of(entry: Entry) -> Key:
    return entry["operator"], entry["device"], entry["problem"]


def read(path: str) -> dict[Key, Entry]:
    """The entries of a file, which need not exist. One that cannot be used is an `ArgumentError`."""
    try:
        data = Path(path).read_bytes()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ArgumentError(f"{path}: this tuning file cannot be read: {error.strerror}") from None
    if not data:
        return {}
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"it is not JSON: {error}") from None
    if not isinstance(document, dict) or type(document.get("format")) is not int or document["format"] < 1:
        raise _damaged(path, 'it has no "format"')
    if document["format"] > FORMAT:
        raise ArgumentError(
            f"{path}: this tuning file has format {document['format']}, which is newer than the {FORMAT} "
            "that this opsmith reads. Upgrade opsmith, or set OPSMITH_TUNING to another file."
        )
    if not isinstance(document.get("entries"), list):
        raise _damaged(path, 'it has no list of "entries"')
    for number, entry in enumerate(document["entries"], 1):
        for field, kind in _FIELDS.items():
            if not isinstance(entry, dict) or not isinstance(entry.get(field), kind):
                raise _damaged(path, f'entry {number} has no valid "{field}"')
    return {key_of(entry): entry for entry in document["entries"]}


def check(path: str) -> None:
    """Raises now what `save` would raise after a search."""
    read(path)
    with _writing(path) as (_, draft):
        draft.touch()


def save(path: str, entry: Entry) -> None:
    """Adds an entry, or replaces the one of its key. Readers see the old file or the new one."""
    with _writing(path) as (target, draft):
        entries = read(path) | {key_of(entry): entry}
        document = {"format": FORMAT, "entries": [entries[key] for key in sorted(entries)]}
        with draft.open("wb") as file:
            file.write(json.dumps(document, indent=2).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(target, draft)
        draft.replace(target)


def _damaged(path: str, cause: str) -> ArgumentError:
    return ArgumentError(
        f"{path}: this tuning file is damaged ({cause}). "
        "Repair it, delete it, or set OPSMITH_TUNING to another file."
    )


@contextlib.contextmanager
def _writing(path: str) -> Iterator[tuple[Path, Path]]:
    """The file behind any links, and a name for a draft beside it. Other writers wait meanwhile."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with locked(target.parent):
            yield target, draft
    except OSError as error:
        raise ArgumentError(
            f"{path}: this tuning file cannot be written: {error.strerror}. "
            "Set OPSMITH_TUNING to another file."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
