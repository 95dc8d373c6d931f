"""The paths among an XP's values that lead into other XPs' folders, however they are spelt."""

import functools
import glob
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..store.files import CHECKPOINT_SUFFIXES
from ..store.layout import Store
from ..store.xp.checkpoints import IN_A_CHECKPOINT, CheckpointFolder
from ..store.xp.folder import SIG_PATTERN, XPFolder
from .config_files import names_an_output
from .placeholders import INPUT
from .values import named_texts

_SEPARATORS = " \t\n,;:+'\"()[]"
_SEPARATOR = re.compile(f"[{re.escape(_SEPARATORS)}]")
_TEMPLATE_FIELD = re.compile(r"\$?\{[^}]*\}|%\d*[ds]")


class InputFinder:
    """It asks the file system once about each text, so it serves one run of an explorer."""

    def __init__(self, store: Store) -> None:
        self._xps = os.path.realpath(store.xps) + "/"
        work = re.escape(os.path.realpath(store.work))
        self._work_folder = re.compile(f"{work}/({SIG_PATTERN.pattern})-")
        starts = f"{re.escape(str(store.xps))}|{re.escape('{folder}/..')}"
        self._full_path = re.compile(f"(?:{starts})/({SIG_PATTERN.pattern})")
        self._in_text = functools.cache(self._find)
        self._is_link = functools.cache(os.path.islink)
        self._names_here = functools.cache(lambda: set(os.listdir()))

    def paths_in(self, value: Any) -> list[str]:
        """Each is a signature, perhaps with a path in that XP's folder: `97d170e1/model.pt`.

        Other words may follow such a path. One to which the program writes need not be there, so
        only its XP or its checkpoint is given.
        """
        paths = []
        for name, text in named_texts("", value):
            for path in self._in_text(text):
                paths.append(start_of(path) if names_an_output(name) else path)
        return list(dict.fromkeys(paths))

    def _find(self, text: str) -> list[str]:
        start, *pieces = INPUT.split(self._full_path.sub(r"{xp-\1}", text))
        paths = self._in_plain_text(start)
        for sig, rest in zip(pieces[::2], pieces[1::2], strict=True):
            inner = rest.rstrip(_SEPARATORS) if rest.startswith("/") else ""
            paths.append(os.path.normpath(sig + inner))
        return paths

    def _in_plain_text(self, text: str) -> list[str]:
        """It may be one path with spaces, or hold several paths among other words."""
        words = _SEPARATOR.split(text)
        paths = list(filter(None, map(self._in_word, words)))
        if len(words) > 1 and len(paths) < 2 and (whole := self._in_word(text)):
            return [whole]
        return paths

    def _in_word(self, word: str) -> str | None:
        for path in (word.removeprefix("@"), word.partition("=")[2]):
            if "\0" not in path and ("/" in path or path in self._names_here()):
                real = self._followed(os.path.expanduser(os.path.expandvars(path)))
                inner = real.removeprefix(self._xps)
                if inner != real and SIG_PATTERN.fullmatch(sig_of(inner)):
                    return inner
                if in_work_folder := self._work_folder.match(real):
                    return in_work_folder[1]
        return None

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


def step_in(path: str) -> int | None:
    """That of the checkpoint into which the path leads, if it leads into one."""
    match = IN_A_CHECKPOINT.match(path, len(sig_of(path)))
    return int(match[1]) if match else None


def start_of(path: str) -> str:
    """The checkpoint into which the path leads, or else its XP."""
    match = IN_A_CHECKPOINT.match(path, len(sig_of(path)))
    return path[: match.end()] if match else sig_of(path)


def first_missing(xps: Path, paths: Iterable[str]) -> str | None:
    """`xps` is the folder of all XPs. A checkpoint, or a folder, must have all its files."""
    for path in paths:
        if "/" in path and not _is_there(xps, path):
            return path
        if file := next(_lost_files(xps, path), None):
            return file
    return None


def _lost_files(xps: Path, path: str) -> Iterator[str]:
    """Those that the path stood for, and that `prune` has deleted, or a checkpoint has lost."""
    start = start_of(path)
    if step_in(path) is None:
        lost = XPFolder(f"{xps}/{start}").pruned_files()
    else:
        lost = list(CheckpointFolder(xps / start).lost_files())
    patterns = [_TEMPLATE_FIELD.sub("*", pattern) for pattern in _spellings(path)] if lost else []
    for file in (f"{start}/{name}" for name in lost):
        if any(fnmatchcase(file, one) or fnmatchcase(file, f"{one}/*") for one in patterns):
            yield file


def _is_there(xps: Path, path: str) -> bool:
    return any(
        os.path.exists(xps / pattern)
        or glob.glob(_TEMPLATE_FIELD.sub("*", pattern), root_dir=xps, recursive=True)
        for pattern in _spellings(path)
    )


def _spellings(path: str) -> list[str]:
    """A program may also be given a pattern of names, or a name without its suffix."""
    patterns = [path, *(path[: word_end.start()] for word_end in _SEPARATOR.finditer(path))]
    # TensorFlow takes `model.ckpt` for `model.ckpt.index` and others.
    if path.endswith(".ckpt") or not path.endswith((*CHECKPOINT_SUFFIXES, ".bin")):
        patterns.append(f"{path}.*")
    return patterns
