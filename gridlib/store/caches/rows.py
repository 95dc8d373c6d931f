"""The latest metrics of long histories, so that a table need not read them again. Disposable."""

import time
from typing import Any

from ... import __version__
from ..layout import Store
from ..xp.history import Stamps
from .values import CacheFile

WORTHWHILE_BYTES = 4096
SETTLED_S = 2
"""A file that is younger could change again within one tick of its file system's clock."""


class RowCache(CacheFile):
    def __init__(self, store: Store, grid: str) -> None:
        super().__init__("rows", (store.root, grid), __version__)

    def get(self, sig: str, stamps: Stamps, run: object) -> dict[str, Any] | None:
        """`run` tells attempts and their ends apart, since NFS can show an old stamp."""
        key, metrics = self.entries.get(sig, (None, None))
        return metrics if key and key == repr((stamps, run)) else None

    def offer(self, sig: str, stamps: Stamps, run: object, metrics: dict[str, Any]) -> None:
        present = [stamp for stamp in stamps if stamp]
        settled = all(time.time() - stamp[2] / 1e9 > SETTLED_S for stamp in present)
        if settled and sum(stamp[1] for stamp in present) > WORTHWHILE_BYTES:
            self.put(sig, [repr((stamps, run)), metrics])
