"""The config files that an XP's parameters name. An edit of one is drift, as that of a default."""

import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from ..store.files import Stamp, read_file, stamp

MAX_BYTES = 1 << 20
"""A larger file is data."""

_SUFFIXES = {".yaml", ".yml", ".jsonnet", ".toml", ".gin", ".ini", ".cfg", ".conf"}
_CONFIG_WORDS = {"conf", "config", "configs", "cfg", "cfgs", "hparams", "settings", "flagfile"}
_OUTPUT_WORDS = {"o", "out", "output", "outputs", "outfile", "save", "dump", "log", "logs", "cache"}
_OUTPUT_WORDS |= {"result", "results", "metrics", "report", "scores", "predictions", "history"}


def config_files(config: Mapping[str, Any], is_excluded: Callable[[str], bool]) -> dict[str, str]:
    """A digest of each one's content, by its path as it is written."""
    found = {}
    for name, path in _named_paths(config):
        if _is_a_config(name, path) and not (is_excluded(name.lstrip("-")) or is_excluded(path)):
            version = stamp(path)
            if version and (digest := _digest(path, version)):
                found[path] = digest
    return found


def _named_paths(config: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each text that may be a file's path, with the name of its parameter or its option."""
    for key, value in config.items():
        if key == "@command":
            yield from _in_a_command(value)
        elif type(value) is str:
            yield key, value.removeprefix("@")
        elif type(value) is list:
            yield from ((key, item) for item in value if type(item) is str)


def _in_a_command(command: str) -> Iterator[tuple[str, str]]:
    words = [word.strip("'\"") for word in command.split()]
    script = next((word for word in words if word.endswith((".py", ".sh"))), None)
    for before, word in itertools.pairwise(words):
        option, equals, path = word.rpartition("=")
        if not equals and before.startswith("-") and "=" not in before:
            option = before
        if word != script:  # That is code, and an edit of code repeats nothing.
            yield option, path.removeprefix("@")


@functools.lru_cache(maxsize=1 << 14)
def _is_a_config(name: str, path: str) -> bool:
    suffix = PurePosixPath(path).suffix.lower()
    name_words = set(re.findall("[a-z]+", name.rpartition(".")[2].lower()))
    path_words = set(re.findall("[a-z]+", path.lower()))
    if not suffix or "\0" in path or name_words & _OUTPUT_WORDS:
        return False
    if suffix in _SUFFIXES or (name_words | path_words) & _CONFIG_WORDS:
        return True
    return suffix == ".json" and not path_words & _OUTPUT_WORDS


@functools.lru_cache(maxsize=1024)
def _digest(path: str, version: Stamp) -> str | None:
    """Blank lines, lines of comment and the kind of line end make no difference."""
    _, size, *_ = version
    if size > MAX_BYTES:
        return None
    try:
        lines = read_file(path).splitlines()
    except OSError:
        return None
    counted = [line.rstrip() for line in lines if line.strip()[:1] not in (b"", b"#")]
    return hashlib.sha1(b"\n".join(counted)).hexdigest()[:12]
