"""The files outside the store that an XP's parameters name. If one changes, the XP is stale."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..secrets import secrets_in
from ..settings import launch_dir
from ..store.layout import Store
from .config_files import counted_texts, names_a_result, names_an_output

MOST_IN_A_FOLDER = 256
_DATA_WORD = re.compile(r"data\w*|inputs?|corpus|corpora|vocab\w*|labels?|annotations?|manifests?")
_SPLIT_WORD = re.compile("train|training|valid|validation|val|dev|test|held")
_CODE = (".py", ".pyc", ".sh")


class DataFile(NamedTuple):
    path: str
    """As it is written: from the launch's folder, unless it is absolute."""
    parameter: str

    @property
    def is_named_as_data(self) -> bool:
        words = _words_of(self.parameter, self.path)
        return any(_DATA_WORD.fullmatch(word) or _SPLIT_WORD.fullmatch(word) for word in words)

    @property
    def places(self) -> tuple[str, str]:
        """Where a program finds it: in its own work folder, or with `to_absolute_path`."""
        return os.path.abspath(self.path), os.path.join(launch_dir(), self.path)


def data_files(
    store: Store, config: Mapping[str, Any], is_excluded: Callable[[str], bool]
) -> list[DataFile]:
    """For a process that is where the program will run."""
    found: dict[str, str] = {}
    for name, text in counted_texts(config, is_excluded):
        is_an_output = names_an_output(name) and not DataFile("", name).is_named_as_data
        if is_an_output or "\0" in text:
            continue
        for part in dict.fromkeys([text, *text.split(",")]):
            if part and not is_excluded(part):
                for path in _files_named(name, os.path.expanduser(part)):
                    found.setdefault(os.path.normpath(path), name)
    files = [DataFile(path, name) for path, name in found.items()]
    return [file for file in files if _is_outside(store, file) and not _is_secret(file)]


def _words_of(parameter: str, path: str) -> list[str]:
    """The start of an absolute path says nothing, since whole disks are called /data."""
    parts = [part for part in Path(path).parts if "*" not in part]
    nearest = parts[-2:] if os.path.isabs(path) else parts
    return re.findall("[a-z]+", " ".join([parameter, *nearest]).lower())


def _files_named(parameter: str, path: str) -> list[str]:
    """A small folder of data stands for its files, and so does a pattern such as `data/*.csv`."""
    if os.path.isfile(path):
        return [path]
    words = _words_of(parameter, path)
    if not any(map(_DATA_WORD.fullmatch, words)) or any(map(names_a_result, words)):
        return []
    if "*" in path and "/" in path:
        found = filter(os.path.isfile, glob.iglob(path))
        files = list(itertools.islice(found, MOST_IN_A_FOLDER + 1))
    elif os.path.isdir(path) and not launch_dir().is_relative_to(launch_dir() / path):
        files = list(itertools.islice(_files_below(path), MOST_IN_A_FOLDER + 1))
    else:
        return []
    return [] if len(files) > MOST_IN_A_FOLDER else [f for f in files if not f.endswith(_CODE)]


def _files_below(folder: str) -> Iterator[str]:
    """Unlike `os.walk`, it lists no more of a large folder than is asked for."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files_below(entry.path)
            elif entry.is_file():
                yield entry.path


def _is_outside(store: Store, file: DataFile) -> bool:
    live = Path(file.places[1])
    # A file that only the work folder has was saved there by an earlier attempt.
    is_own = not live.exists() and Path(file.path).stat().st_nlink == 1
    return not (is_own or live.resolve().is_relative_to(store.root.resolve()))


def _is_secret(file: DataFile) -> bool:
    return bool(secrets_in({file.parameter: file.path}))
