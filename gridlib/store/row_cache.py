"""The latest metrics of long histories, so that a table need not read them again. Disposable."""

import contextlib
import hashlib
import json
import os
import time
from typing import Any

from .. import __version__
from .files import cache_folder, read_file, replace_file
from .history import Stamps
from .layout import Store

WORTHWHILE_BYTES = 4096
SETTLED_S = 2
"""A file that is younger could change again within one tick of its file system's clock."""


class RowCache:
    def __init__(self, store: Store, grid: str) -> None:
        name = hashlib.sha1(os.fsencode(f"{__version__}\0{store.root}\0{grid}")).hexdigest()
        self._file = cache_folder() / "rows" / f"{name}.json"
        self._entries: dict[str, list[Any]] = {}
        self._grown = False
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._entries = dict(json.loads(read_file(self._file)))

    def get(self, sig: str, stamps: Stamps, run: object) -> dict[str, Any] | None:
        """`run` tells attempts and their ends apart, since NFS can show an old stamp."""
        key, metrics = self._entries.get(sig, (None, None))
        return metrics if key and key == repr((stamps, run)) else None

    def put(self, sig: str, stamps: Stamps, run: object, metrics: dict[str, Any]) -> None:
        present = [stamp for stamp in stamps if stamp]
        settled = all(time.time() - stamp[2] / 1e9 > SETTLED_S for stamp in present)
        if settled and sum(stamp[1] for stamp in present) > WORTHWHILE_BYTES:
            self._entries[sig], self._grown = [repr((stamps, run)), metrics], True

    def save(self) -> None:
        with contextlib.suppress(OSError):
            if self._grown:
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(self._file, json.dumps(self._entries).encode())
