"""What Hydra has read: each path and variable that it asked for, with a digest of the answer."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.resources
import json
import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra.core.config_store import ConfigNode, ConfigStore
from hydra.core.object_type import ObjectType

from ...store.files import read_file

_ENVIRONMENT = "oc.env"
_HYDRA = "hydra"
"""The provider of Hydra's own configs, which change only with its version."""
_hydras_own: dict[str, bytes] = {}


@dataclass
class Footprint:
    answers: dict[str, str | None] = field(default_factory=dict)
    """None for one that cannot be noted, as that of a project's own resolver."""

    def note(self, source: str, name: str) -> None:
        question = json.dumps([source, name])
        if question not in self.answers:
            self.answers[question] = _answer(source, name)

    def has_changed(self) -> bool:
        return any(
            answer != _answer(*json.loads(question)) for question, answer in self.answers.items()
        )

    def surely_holds(self) -> bool:
        return None not in self.answers.values() and not self.has_changed()

    def __deepcopy__(self, memo: object) -> Footprint:
        return self  # Hydra copies its repository for each composition.


class NotingRepository(ConfigRepository):
    """Hydra finds every config and group through `_find_object_source` and `get_group_options`."""

    footprints: tuple[Footprint, ...] = ()

    @contextlib.contextmanager
    def noting(self, footprint: Footprint) -> Iterator[None]:
        outer = self.footprints
        self.footprints = (*outer, footprint)
        try:
            yield
        finally:
            self.footprints = outer

    def load_config(self, config_path: str) -> Any:
        """Hydra would parse its own files again for each composition, in a fifth of its time."""
        source = self._find_object_source(config_path, ObjectType.CONFIG)
        if not source or source.provider != _HYDRA:
            return super().load_config(config_path)
        if config_path not in _hydras_own:
            _hydras_own[config_path] = pickle.dumps(super().load_config(config_path))
        return pickle.loads(_hydras_own[config_path])  # A copy, since Hydra changes it.

    def _find_object_source(self, config_path: str, object_type: Any) -> Any:
        self._note(config_path)
        return super()._find_object_source(config_path, object_type)

    def get_group_options(self, group_name: str, *args: Any, **keywords: Any) -> list[str]:
        self._note(group_name)
        return super().get_group_options(group_name, *args, **keywords)

    def _note(self, path: str) -> None:
        for footprint in self.footprints:
            for source in self.sources:
                if source.provider != _HYDRA:
                    footprint.note(source.full_path(), path)


def _answer(source: str, name: str) -> str | None:
    """A digest of what a resolver, or a source of configs, has under a name. None if unknown."""
    if source == _ENVIRONMENT:
        return digest(os.environ.get(name))
    scheme, _, place = source.partition("://")
    if scheme == "structured":
        return _in_python(name)
    with contextlib.suppress(OSError, ImportError, TypeError):
        if scheme in ("file", "pkg"):
            folder = place if scheme == "file" else _folder_of_package(place)
            return digest([_content(f"{folder}/{name}"), _content(f"{folder}/{name}.yaml")])
    return None


@functools.cache
def _folder_of_package(name: str) -> str:
    """Raises TypeError if it is no plain folder."""
    return os.fspath(importlib.resources.files(name))  # type: ignore[call-overload, no-any-return]


def _in_python(name: str) -> str | None:
    store = ConfigStore.instance()
    config = store._open(f"{name.removesuffix('.yaml')}.yaml")
    if isinstance(config, ConfigNode) and config.provider != _HYDRA:
        return None
    group = store._open(name)
    return digest(sorted(group) if isinstance(group, dict) else None)


def _content(path: str) -> bytes | list[str] | None:
    try:
        return read_file(path)
    except IsADirectoryError:
        return sorted(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def digest(value: object) -> str:
    return hashlib.sha1(ascii(value).encode()).hexdigest()
