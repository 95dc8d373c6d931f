"""The digests of data files, by their stamps. Jobs and tables share them, so each is read once."""

import contextlib
import functools
import hashlib
import os
import time
from pathlib import Path

from ..files import Stamp, cache_folder, read_tail, stamp
from ..layout import Store
from ..locks import hold, release

SMALL_BYTES = 1 << 16
"""Such a file is read as quickly as its digest."""
PIECE_BYTES = 1 << 20


def data_digest(store: Store, file: str) -> str | None:
    """It starts with the size. None if the file cannot be read, or changes while it is read."""
    with contextlib.suppress(OSError):
        return _read(file) if os.path.getsize(file) <= SMALL_BYTES else _cached(store, file)
    return None


def has_size(digest: str, size: int) -> bool:
    return digest.startswith(f"{size}:")


def _cached(store: Store, file: str) -> str | None:
    version = _version(store, file)
    name = "-".join(map(str, version))
    entries = store.digests / name, cache_folder() / "digests" / name
    known = next(filter(None, map(_entered, entries)), None)
    if known:
        return known
    with contextlib.ExitStack() as stack:
        entry, lock = next(filter(None, map(_locked, entries)), (None, None))
        if entry and lock is not None:
            stack.callback(release, lock)
            if known := _entered(entry):  # By the process that had the lock.
                return known
        _let_settle(version)
        digest = _read(file)
        if _version(store, file) != version:
            return None
        if lock is not None:
            with contextlib.suppress(OSError):
                os.ftruncate(lock, 0)
                os.write(lock, f"{digest}\n".encode())
        return digest


def _version(store: Store, file: str) -> Stamp:
    """Each work folder links to a snapshot's files, which changes their inodes' times."""
    inode, size, modified, changed = stamp(file) or (0, 0, 0, 0)
    is_frozen = Path(file).resolve().is_relative_to(store.work.resolve())
    return inode, size, modified, modified if is_frozen else changed


def _entered(entry: Path) -> str | None:
    text = read_tail(entry)
    return text.strip() if text.endswith("\n") else None


def _locked(entry: Path) -> tuple[Path, int | None] | None:
    """None if it cannot be written, as in a read-only store."""
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        return entry, hold(entry, wait=True)
    return None


def _let_settle(version: Stamp) -> None:
    """A write within the same tick of the file system's clock would leave the stamp as it is."""
    tick_s = 0.05 if version[3] % 10**9 else 2
    age_s = time.time() - version[3] / 1e9
    time.sleep(min(max(0, tick_s - age_s), tick_s))


def _read(file: str) -> str:
    digest = hashlib.sha1()
    with open(file, "rb") as data:
        for piece in iter(functools.partial(data.read, PIECE_BYTES), b""):
            digest.update(piece)
        return f"{data.tell()}:{digest.hexdigest()[:16]}"
