"""Remembering what a Hydra config resolves to, for as long as nothing that it rests on changes."""

import functools
import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import hydra
import omegaconf
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore

from ... import __version__
from ...store.caches.values import CacheFile
from .resolvers import OF_A_RUN

MAX_FILES = 5000
MAX_KEPT = 20_000
_CALL = re.compile(r"\$\{\s*(?:([\w.-]*)\s*:|[\w.]*\$\{[^}]*\}[\w.]*\s*:)\s*(?:(\w+)\s*[,}])?")
_DEFAULTS = re.compile(r"\bdefaults\W?\s*:.*(?:\n(?:[^\w\n].*)?)*")
_HYDRAS_OWN = {"hydra", "_dummy_empty_config_.yaml"}
_PURE = ("oc.select", "oc.create", "oc.dict.keys", "oc.dict.values")


class ResolvedCache:
    """A config that calls another resolver, or has parts elsewhere or in Python, is never kept."""

    def __init__(self, path: str | None, name: str | None, options: object) -> None:
        self._variables: set[str] = set()
        self._fingerprint = functools.partial(_fingerprint, path, name, options, self._variables)
        self._key = self._fingerprint()
        self._file = CacheFile("hydra", (path, name), self._key)

    def get(self, argv: Sequence[str]) -> Any:
        text = self._file.entries.get(self._name(argv))
        return text and json.loads(text)

    def put(self, argv: Sequence[str], value: Any) -> None:
        text = json.dumps(value)
        calls = {resolver for resolver, _ in _CALL.findall(text)}
        words = " ".join([*argv, *(os.environ.get(name, "") for name in self._variables)])
        reaches_out = _CALL.search(words) or ".." in words or "searchpath" in words
        if self._key and calls <= {*_PURE, "oc.env"} and not reaches_out:
            self._file.put(self._name(argv), text)

    def _name(self, argv: Sequence[str]) -> str:
        values = [os.environ.get(name) for name in sorted(self._variables)]
        return hashlib.sha1(json.dumps([argv, values]).encode()).hexdigest()

    def save(self) -> None:
        if self._file.has_grown and self._fingerprint() == self._key:  # Or it was edited meanwhile.
            self._file.save(MAX_KEPT)


def _fingerprint(
    path: str | None, name: str | None, options: object, variables: set[str]
) -> str | None:
    """Of the files and the libraries; None if more counts than those and the `variables` found."""
    sources = [(s.provider, s.path) for s in create_config_search_path(path).get_path()]
    foreign = {provider for provider, _ in sources} - {"hydra", "main", "schema", "hydra-colorlog"}
    has_parts_elsewhere = foreign or set(ConfigStore.instance().repo) - _HYDRAS_OWN
    if not path or "://" in path or ".." in str(name) or has_parts_elsewhere:
        return None
    libraries = (__version__, hydra.__version__, omegaconf.__version__)
    digest = hashlib.sha1(repr((name, options, sources, libraries)).encode())
    for number, file in enumerate(_config_files(path)):
        text = file.read_bytes().decode(errors="replace")
        for resolver, word in _CALL.findall(text):
            if resolver == "oc.env" and word:
                variables.add(word)
            elif resolver not in (*_PURE, *OF_A_RUN):  # An XP with those in its values is not kept.
                return None
        if number > MAX_FILES or "searchpath" in text or ".." in "".join(_DEFAULTS.findall(text)):
            return None
        digest.update(repr((str(file), text)).encode())
    return digest.hexdigest()


def _config_files(path: str) -> Iterator[Path]:
    for folder, inner, names in os.walk(path, followlinks=True):
        inner.sort()
        files = (Path(folder, name) for name in sorted(names) if name.endswith((".yaml", ".yml")))
        yield from filter(Path.is_file, files)
