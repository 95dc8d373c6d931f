"""The latest metrics of long histories, so that a table need not read them again."""

from typing import Any

from ... import __version__
from ..files import settled_before
from ..layout import Store
from ..xp.history import Stamps
from .values import CacheFile

WORTHWHILE_BYTES = 4096


class MetricsCache(CacheFile):
    def __init__(self, store: Store, grid: str) -> None:
        super().__init__("metrics", (store.root, grid), __version__)
        self._store = store

    def get(self, sig: str, stamps: Stamps, run: object) -> dict[str, Any] | None:
        """`run` tells attempts and their ends apart, since NFS can show an old stamp."""
        key, metrics = self.entries.get(sig, (None, None))
        return metrics if key == (stamps, run) else None

    def offer(self, sig: str, stamps: Stamps, run: object, metrics: dict[str, Any]) -> None:
        present = [stamp for stamp in stamps if stamp]
        is_long = sum(stamp[1] for stamp in present) > WORTHWHILE_BYTES
        if is_long and max(stamp[3] for stamp in present) < settled_before(self._store.xps):
            self.put(sig, ((stamps, run), metrics))
