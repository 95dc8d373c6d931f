"""The paths among an XP's values that lead into other XPs' folders, however they are spelt."""

import functools
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..store.layout import SIG_PATTERN, Store
from .placeholders import INPUT

_SEPARATOR = re.compile(r"""[\s=,:;'"\[\]()]+""")
_WILDCARD = re.compile(r"[*?{%$]")


class InputFinder:
    """It asks the file system once about each text, so it serves one run of an explorer."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._full_path = re.compile(f"{re.escape(str(store.xps))}/({SIG_PATTERN.pattern})")
        self._in_text = functools.cache(self._find)
        self._is_link = functools.cache(os.path.islink)

    def paths_in(self, value: Any) -> list[str]:
        """Each is a signature, perhaps with a path in that XP's folder: `97d170e1/model.pt`."""
        return list(dict.fromkeys(path for text in _texts(value) for path in self._in_text(text)))

    @functools.cached_property
    def _xps(self) -> str:
        return os.path.realpath(self._store.xps) + "/"

    @functools.cached_property
    def _names_here(self) -> set[str]:
        return set(os.listdir())

    def _find(self, text: str) -> list[str]:
        """The text may be one path with spaces, or hold several paths among other words."""
        text = self._full_path.sub(r"{xp-\1}", text)  # The store's own path may have spaces.
        words = _SEPARATOR.split(text)
        paths = list(filter(None, map(self._inside_the_store, words)))
        if len(words) > 1 and len(paths) < 2 and (whole := self._inside_the_store(text)):
            return [whole]
        return paths

    def _inside_the_store(self, word: str) -> str | None:
        if placeholder := INPUT.search(word):
            word = f"{self._xps}{placeholder[1]}{word[placeholder.end() :]}"
            path = os.path.normpath(word)
        elif "\0" not in word and ("/" in word or word in self._names_here):
            path = self._followed(os.path.expanduser(os.path.expandvars(word)))
        else:
            return None
        inner = path.removeprefix(self._xps)
        return inner if inner != path and SIG_PATTERN.fullmatch(sig_of(inner)) else None

    def _followed(self, path: str) -> str:
        """Links are followed until one leads into an XP's folder. Those in there may lead out."""
        folder = os.getcwd()
        for part in re.findall(r"^/|[^/]+", path):
            folder = os.path.normpath(os.path.join(folder, part))
            if not folder.startswith(self._xps) and self._is_link(folder):
                folder = os.path.realpath(folder)
        return folder


def sig_of(path: str) -> str:
    return path.partition("/")[0]


def first_missing(xps: Path, paths: Iterable[str]) -> str | None:
    """`xps` is the folder of all XPs."""
    return next((path for path in paths if "/" in path and _is_missing(xps, path)), None)


def _is_missing(xps: Path, path: str) -> bool:
    """A program may also be given a pattern of names, or a name without its suffix."""
    for name in (path, _SEPARATOR.split(path)[0]):
        start, *rest = _WILDCARD.split(name)
        whole = os.path.join(xps, start)
        if os.path.exists(whole) or glob.glob(glob.escape(whole) + ("*" if rest else "[._-]*")):
            return False
    return True


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (list, dict):
        for item in value.values() if type(value) is dict else value:
            yield from _texts(item)
