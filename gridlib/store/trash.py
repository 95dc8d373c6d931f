"""XP folders that were set aside, whole: cleared ones, and those whose defaults drifted."""

import contextlib
import os
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from .files import list_folder
from .layout import Store
from .record import Record


@dataclass(eq=False, repr=False)
class Restoring(Record):
    """A restore that has begun. It is removed at the end, so that an interrupted one can go on."""

    names: list[str]
    """What the user asked for."""
    folders: list[list[str]]
    """The stamp and the signature of each folder that this stood for."""
    stamp: str
    """Where the folders go that are in the way."""


class SetAside(NamedTuple):
    stamp: str
    """When it was set aside. The XPs of one command share it."""
    sig: str
    path: Path


def new_stamp() -> str:
    return datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%S.%fZ")


def set_aside(store: Store, sig: str, place: Path, stamp: str) -> None:
    if store.xp(sig).path.exists():
        (place / stamp).mkdir(parents=True, exist_ok=True)
        os.rename(store.xp(sig).path, place / stamp / sig)


def list_set_aside(*places: Path) -> list[SetAside]:
    """Oldest first."""
    return sorted(
        SetAside(stamp, sig, place / stamp / sig)
        for place in places
        for stamp in list_folder(place)
        for sig in list_folder(place / stamp)
    )


def put_back(store: Store, entry: SetAside) -> None:
    os.rename(entry.path, store.xp(entry.sig).path)
    with contextlib.suppress(OSError):  # Only the last one leaves it empty.
        os.rmdir(entry.path.parent)
