"""A disk cache of bytes, bounded in size and shared between processes.

No fault in it reaches the caller: a damaged entry is a miss, and a failed write is dropped.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
from pathlib import Path

import platformdirs

MAX_BYTES = 512 << 20

# OPSMITH_CACHE may name a folder that holds other files. Only those with this suffix are ever deleted.
_SUFFIX = ".opsmith"
_DIGEST_BYTES = hashlib.sha256().digest_size
_BLOCK_BYTES = 4096

# How much more this process may write to each cache folder before it measures that folder again.
_allowance: dict[Path, int] = {}


def folder() -> Path:
    """Where the cache is now."""
    chosen = os.environ.get("OPSMITH_CACHE")
    return Path(os.path.expanduser(chosen)) if chosen else platformdirs.user_cache_path("opsmith", False)


def key(*parts: str | bytes) -> str:
    """A file-safe name that differs whenever the parts, or the cuts between them, do."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def load(kind: str, key: str) -> bytes | None:
    """What was stored under this kind and key, or None if it is gone or damaged."""
    path = folder() / kind / (key + _SUFFIX)
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    data = entry[_DIGEST_BYTES:]
    if entry[:_DIGEST_BYTES] != _checksum(key, data):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Eviction goes by modification time.
    return data


def store(kind: str, key: str, data: bytes) -> None:
    """Keeps `data` if it can. Readers see the old entry or the new one, never a part."""
    root = folder()
    draft = root / kind / f"draft-{secrets.token_hex(8)}{_SUFFIX}"
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(key, data) + data)
        draft.replace(draft.with_name(key + _SUFFIX))
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
        return
    _allowance[root] = _allowance.get(root, 0) - _on_disk(_DIGEST_BYTES + len(data))
    if _allowance[root] < 0:
        _allowance[root] = MAX_BYTES // 16
        _evict(root, down_to=MAX_BYTES - MAX_BYTES // 16)


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def _evict(root: Path, down_to: int) -> None:
    """Deletes the least recently used entries, along with drafts that killed processes left."""
    entries = []
    with contextlib.suppress(OSError):
        for path in root.glob(f"*/*{_SUFFIX}"):
            with contextlib.suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, _on_disk(status.st_size), path))
    total = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries):
        if total <= down_to:
            break
        with contextlib.suppress(OSError):
            path.unlink()
        total -= size
