"""A race's folder: who competes, and a file for each rung. Any job of the race may add to those."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from .files import list_folder, read_file, replace_file
from .layout import Store
from .locks import hold, release
from .records import RaceRecord


class RaceFolder:
    def __init__(self, store: Store, grid: str, name: str) -> None:
        self.path = store.races(grid) / name
        self._file = self.path / "race.json"

    def read(self) -> RaceRecord | None:
        return RaceRecord.read_if_whole(self._file)  # The next launch writes it again.

    def write(self, race: RaceRecord) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if race != self.read():
            race.write(self._file)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)  # A job may be just adding to it.

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """From reading rungs until they are written. It is not the store's lock, which is slow."""
        lock = None
        with contextlib.suppress(OSError):  # A file system without locks must not stop training.
            lock = hold(self.path / ".lock", wait=True)
        try:
            yield
        finally:
            release(*[] if lock is None else [lock])

    def read_rung(self, level: int) -> bytes:
        try:
            return read_file(f"{self.path}/{level}.rung")
        except FileNotFoundError:
            return b""

    def write_rung(self, level: int, data: bytes) -> None:
        replace_file(f"{self.path}/{level}.rung", data, durable=True)

    def append_to_rung(self, level: int, data: bytes) -> None:
        with open(f"{self.path}/{level}.rung", "ab", buffering=0) as file:
            file.write(data)
            os.fsync(file.fileno())


def stored_races(store: Store, grid: str) -> dict[str, RaceRecord]:
    races = {name: RaceFolder(store, grid, name).read() for name in list_folder(store.races(grid))}
    return {name: race for name, race in sorted(races.items()) if race}
