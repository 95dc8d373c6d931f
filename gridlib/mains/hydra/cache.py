"""Remembering what a Hydra config resolves to, for as long as all that Hydra read stays the same.

Each path and variable that Hydra asks for is noted, with a digest of the answer. A later launch
asks again. If one answer cannot be noted, as that of a project's own resolver, nothing is kept.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.resources
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import hydra
import omegaconf
from hydra._internal.config_repository import ConfigRepository
from hydra.core.config_store import ConfigNode, ConfigStore
from omegaconf.basecontainer import BaseContainer

from ... import __version__
from ...experiment.core import Later
from ...store.caches.values import CacheFile
from ...store.files import read_file
from ..delivery import Resolved
from .resolvers import OF_A_RUN, Call, intercepted

MAX_KEPT = 20_000
_ANSWERS = "answers"
_ENVIRONMENT = "oc.env"
_PURE_RESOLVERS = ("oc.select", "oc.create", "oc.decode", "oc.dict.keys", "oc.dict.values")


class ResolvedCache:
    def __init__(self, subject: object, key: object) -> None:
        """There is one file for each `subject`. `key` is what else the results depend on."""
        versions = __version__, hydra.__version__, omegaconf.__version__
        whole_key = _digest((key, versions, sorted(BaseContainer._resolvers)))
        self._file = CacheFile("hydra", subject, whole_key)
        self._answers: dict[str, str | None] = self._file.entries.pop(_ANSWERS, {})
        if not self._still_holds():
            self._answers = {}
            self._file.entries.clear()

    def resolved(self, argv: Sequence[str], resolve: Callable[[], Resolved]) -> Resolved:
        known = self._file.entries.get(_digest(argv))
        if known:
            return Resolved(Later(lambda: resolve().cfg), *json.loads(known))
        # Those of a run are left to the job, so their values are never in a config.
        names = BaseContainer._resolvers.keys() - {*_PURE_RESOLVERS, *OF_A_RUN}
        with intercepted(names, self._noted):
            resolved = resolve()
        self._file.put(_digest(argv), json.dumps(resolved[1:]))  # All but its `cfg`.
        return resolved

    def save(self) -> None:
        if self._file.has_grown and self._still_holds():  # A file may have been edited meanwhile.
            self._file.put(_ANSWERS, self._answers)
            self._file.save(MAX_KEPT)

    def note(self, source: str, name: str) -> None:
        question = json.dumps([source, name])
        if question not in self._answers:
            self._answers[question] = _answer(source, name)

    def _noted(self, call: Call) -> Any:
        self.note(call.resolver, str(call.values[0]) if call.values else "")
        return call.resolve()

    def _still_holds(self) -> bool:
        return all(
            answer is not None and answer == _answer(*json.loads(question))
            for question, answer in self._answers.items()
        )

    def __deepcopy__(self, memo: object) -> ResolvedCache:
        return self  # Hydra copies its repository for each composition.


class NotingRepository(ConfigRepository):
    """Hydra finds every config and group through these two methods."""

    cache: ResolvedCache | None = None

    def _find_object_source(self, config_path: str, object_type: Any) -> Any:
        self._note(config_path)
        return super()._find_object_source(config_path, object_type)

    def get_group_options(self, group_name: str, *args: Any, **keywords: Any) -> list[str]:
        self._note(group_name)
        return super().get_group_options(group_name, *args, **keywords)

    def _note(self, path: str) -> None:
        for source in self.sources:
            if self.cache and source.provider != "hydra":  # Its own files go by its version.
                self.cache.note(source.full_path(), path)


def _answer(source: str, name: str) -> str | None:
    """A digest of what a resolver, or a source of configs, has under a name. None if unknown."""
    if source == _ENVIRONMENT:
        return _digest(os.environ.get(name))
    scheme, _, place = source.partition("://")
    if scheme == "structured":
        return _in_python(name)
    with contextlib.suppress(OSError, ImportError, TypeError):
        if scheme in ("file", "pkg"):
            folder = place if scheme == "file" else _folder_of_package(place)
            return _digest([_content(f"{folder}/{name}"), _content(f"{folder}/{name}.yaml")])
    return None


@functools.cache
def _folder_of_package(name: str) -> str:
    """Raises TypeError if it is no plain folder."""
    return os.fspath(importlib.resources.files(name))  # type: ignore[call-overload, no-any-return]


def _in_python(name: str) -> str | None:
    store = ConfigStore.instance()
    config = store._open(f"{name.removesuffix('.yaml')}.yaml")
    if isinstance(config, ConfigNode) and config.provider != "hydra":
        return None
    group = store._open(name)
    return _digest(sorted(group) if isinstance(group, dict) else None)


def _content(path: str) -> bytes | list[str] | None:
    try:
        return read_file(path)
    except IsADirectoryError:
        return sorted(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _digest(value: object) -> str:
    return hashlib.sha1(ascii(value).encode()).hexdigest()
