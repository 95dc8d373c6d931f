"""Values that are costly to compute, kept in the user's cache folder. It can be deleted."""

import contextlib
import hashlib
import json
from typing import Any

from ..files import cache_folder, read_file, replace_file


class CacheFile:
    def __init__(self, kind: str, subject: object, key: str) -> None:
        """There is one file for each `subject`. What was stored under another `key` is dropped."""
        name = hashlib.sha1(ascii(subject).encode()).hexdigest()
        self._file = cache_folder() / kind / f"{name}.json"
        self._key = key
        self.entries: dict[str, Any] = {}
        self.has_grown = False
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(read_file(self._file))
            if stored["key"] == key:
                self.entries = dict(stored["entries"])

    def put(self, name: str, value: Any) -> None:
        self.entries[name] = value
        self.has_grown = True

    def save(self, most: int = 0) -> None:
        """With `most`, only so many of the newest entries are kept."""
        with contextlib.suppress(OSError):
            if self.has_grown:
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                stored = {"key": self._key, "entries": list(self.entries.items())[-most:]}
                replace_file(self._file, json.dumps(stored).encode(), mode=0o600)
