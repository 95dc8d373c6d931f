"""What an XP has saved outside the store, which a second run must neither resume from nor spoil."""

import contextlib
import itertools
import math
import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..store.files import CHECKPOINT_SUFFIXES
from ..store.layout import Store

MOST_LOOKED_AT = 100_000
"""So many files, the least deep first. A data set may have millions."""
_COARSEST_CLOCK_S = 2


class Lifetime(NamedTuple):
    """From an XP's first start to its end."""

    began: float
    ended: float

    def may_have_saved(self, file: Path) -> bool:
        """A later XP may have saved its own checkpoint under the same name."""
        modified = file.stat().st_mtime
        slack_s = _COARSEST_CLOCK_S if modified.is_integer() else 0
        latest = math.inf if file.name.endswith(CHECKPOINT_SUFFIXES) else self.ended
        return self.began - slack_s <= modified <= latest + slack_s


def saved_in(
    places: Iterable[Path], lifetime: Lifetime, besides: Collection[Path]
) -> Iterator[Path]:
    """The files at or below these places. `besides` are real paths of files and folders."""
    for file in itertools.islice(_breadth_first(places, besides), MOST_LOOKED_AT):
        with contextlib.suppress(OSError):
            if file.is_file() and lifetime.may_have_saved(file) and file.resolve() not in besides:
                yield file


def _breadth_first(places: Iterable[Path], besides: Collection[Path]) -> Iterator[Path]:
    left = deque(places)
    yield from list(left)
    while left:
        folder = left.popleft()
        with contextlib.suppress(OSError):
            if folder.name == ".git" or folder.resolve() in besides or _is_a_tool(folder):
                continue
            with os.scandir(folder) as entries:
                for entry in entries:
                    yield Path(entry)
                    if entry.is_dir(follow_symlinks=False):
                        left.append(Path(entry))


def _is_a_tool(folder: Path) -> bool:
    return folder.name == "__pycache__" or (folder / "pyvenv.cfg").exists()


def cut_off(
    store: Store, scratch: Store, name: str, lifetime: Lifetime, inputs: Collection[Path]
) -> list[Path]:
    """The scratch store's snapshot links to what git ignores. Take the XP's own files out of that.

    Returns those. A relative path into the `store` then leads into the scratch store.
    """
    snapshot = scratch.snapshots / name
    real = store.root.resolve()
    below = (Path(top, name) for top, inner, names in os.walk(snapshot) for name in inner + names)
    links = [path for path in below if path.is_symlink() and path.readlink().is_absolute()]
    saved = list(saved_in(links, lifetime, {*inputs, real, scratch.root}))
    to_the_store = [
        link / real.relative_to(link.resolve())
        for link in links
        if real.is_relative_to(link.resolve())
    ]
    files = [file.resolve() for file in saved]
    for path in (*saved, *to_the_store):
        _as_a_link(path, snapshot).unlink()
    for path in to_the_store:
        path.symlink_to(scratch.root)
    return files


def _as_a_link(path: Path, snapshot: Path) -> Path:
    """Each linked folder above it becomes a real one, with a link for each of its entries."""
    for folder in reversed(path.relative_to(snapshot).parents):
        place = snapshot / folder
        if place.is_symlink():
            live = place.resolve()
            place.unlink()
            place.mkdir()
            for name in os.listdir(live):
                (place / name).symlink_to(live / name)
    assert path.is_symlink()  # Anything else would be the user's own file.
    return path
