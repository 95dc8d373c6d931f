"""What Hydra has read: each path and variable that it asked for, with a digest of the answer."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.resources
import json
import os
from dataclasses import dataclass, field

from hydra.core.config_store import ConfigNode, ConfigStore

from ...store.files import read_file

_ENVIRONMENT = "oc.env"
HYDRA = "hydra"
"""The provider of Hydra's own configs, which change only with its version."""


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
    if isinstance(config, ConfigNode) and config.provider != HYDRA:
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
