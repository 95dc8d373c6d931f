"""Noting, in a program's own process, which files of the project and which packages it uses."""

import contextlib
import itertools
import os
import re
import sys
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..errors import GridlibError
from ..store.files import Stamp, replace_file, stamp
from ..store.layout import Store
from ..store.xp.attempts import Sources
from ..store.xp.folder import XPFolder
from .access import Access
from .origins import INSTALLED, PYTHON_AND_GRIDLIB, origins
from .packages import packages_of_command
from .versions import IN_A_NOTEBOOK, digest_of_text, project_root, read_source

POLL_S = 0.5
MAX_NAMED_BYTES = 1 << 20
"""A larger file that a command names is taken for data."""
_NEVER_OUTPUTS = re.compile(r"\.(py|sh|bash|jl|r|js|lua|m|ya?ml|toml|gin|cfg|ini)", re.IGNORECASE)

_imports_began = time.time()


def begin_imports() -> None:
    """For a process that has imported nothing of the project so far."""
    global _imports_began
    _imports_began = time.time()


@contextlib.contextmanager
def recorded(
    store: Store, folder: XPFolder, words: Sequence[str], main_text: str, secrets: Collection[str]
) -> Iterator[None]:
    """Around a program. `words` are its command, if it is one, and else its modules count."""
    ended = threading.Event()
    pid = os.getpid()
    recorder = _SourceRecorder(store, folder, main_text, Access(store.root, secrets))

    def follow() -> None:  # A program that is killed has no last word.
        while not ended.wait(POLL_S):
            recorder.note_modules()

    follower = threading.Thread(target=follow, daemon=True)
    if words:
        recorder.note_command(words)
    else:
        recorder.note_modules()
        follower.start()
    try:
        yield
    finally:
        ended.set()
        if words:
            recorder.note_inputs()
        elif os.getpid() == pid:
            follower.join()
            recorder.note_modules()


class _SourceRecorder:
    """It never fails a program: what it cannot record stays unknown."""

    def __init__(self, store: Store, folder: XPFolder, main_text: str, access: Access) -> None:
        self._access = access
        self._store = store
        self._folder = folder
        self._number = folder.last_attempt_number()
        self._root = Path.cwd()
        self._xps = store.xps.resolve()
        self._frozen = [store.snapshots.resolve(), store.work.resolve()]
        with contextlib.suppress(OSError, GridlibError):
            self._root = project_root().resolve()
        self._tops = tuple(map(str, [self._root, *self._frozen]))
        self._seen: set[str] = set()
        self._looked_at = _imports_began
        self._inputs: dict[Path, Stamp | None] = {}
        self._unsaved: dict[str, bytes | None] = {}
        self._packages: dict[str, str] = {}
        """Those that are not saved yet."""
        if main_text:
            self._unsaved[IN_A_NOTEBOOK] = main_text.encode()

    def note_modules(self) -> None:
        since = self._looked_at
        self._looked_at = time.time()
        modules = origins()
        for module in modules.keys() - self._seen:
            source = modules[module].source
            if source and source.startswith(self._tops) and (name := self._name(source)):
                with contextlib.suppress(OSError):
                    text = read_source(Path(source))
                    # It may have been saved after its import, so this text may not be what runs.
                    is_new = since < os.stat(source).st_mtime < time.time() + 1
                    may_differ = is_new and not self._frozen_top(Path(source))
                    self._unsaved[name] = None if may_differ else text
            elif package := modules[module].package:
                self._packages[package.name] = package.version
        self._seen.update(modules)
        self._save()

    def note_command(self, words: Sequence[str]) -> None:
        self._packages = packages_of_command(words[0])
        for path in _named_by(words):
            with contextlib.suppress(OSError):
                if path.stat().st_size <= MAX_NAMED_BYTES and (name := self._name(str(path))):
                    if _NEVER_OUTPUTS.fullmatch(path.suffix) or os.access(path, os.X_OK):
                        self._unsaved[name] = read_source(path)
                    else:
                        self._inputs[path.absolute()] = stamp(path)
        self._save()

    def note_inputs(self) -> None:
        """A file that the command has written was its output."""
        for path, before in self._inputs.items():
            with contextlib.suppress(OSError):
                if stamp(path) == before and (name := self._name(str(path))):
                    self._unsaved[name] = read_source(path)
        self._save()

    def _name(self, file: str) -> str | None:
        """Its path in the project, which is the same in a snapshot."""
        if file.startswith(PYTHON_AND_GRIDLIB):
            return None
        path = Path(file).resolve()
        if top := self._frozen_top(path):
            parts = path.relative_to(top).parts[2:]
        elif path.is_relative_to(self._root) and not path.is_relative_to(self._xps):
            parts = path.relative_to(self._root).parts
        else:
            return None
        is_a_tool = path.parent == Path(sys.executable).parent.resolve()
        is_hidden = any(part[0] == "." for part in parts) or INSTALLED.search(str(path))
        return None if is_a_tool or is_hidden else "/".join(parts)

    def _frozen_top(self, path: Path) -> Path | None:
        """The folder of all snapshots, or of all work folders, if the file is in one."""
        return next(filter(path.is_relative_to, self._frozen), None)

    def _save(self) -> None:
        if not (self._number and (self._unsaved or self._packages)):
            return
        with contextlib.suppress(OSError):
            # With `run --git-save`, two processes in turn add to one attempt's files.
            sources = self._folder.read_sources(self._number) or Sources(str(self._root))
            for name, text in self._unsaved.items():
                sources.files.setdefault(name, "" if text is None else self._keep(name, text))
            sources.packages = dict(sorted((self._packages | sources.packages).items()))
            sources.write(self._folder.sources_file(self._number))
            self._unsaved = {}
            self._packages = {}

    def _keep(self, name: str, text: bytes) -> str:
        digest = digest_of_text(text)
        file = self._store.source_file(digest)
        if not file.exists():
            mode = 0o600
            if name != IN_A_NOTEBOOK:
                mode |= self._access.mode_of_copy(self._root / name) & 0o666
            file.parent.mkdir(exist_ok=True)
            replace_file(file, text, mode=mode)
        return digest


def _named_by(words: Sequence[str]) -> Iterator[Path]:
    """Also after `=`, inside `bash -c "..."`, and as the module after `-m`."""
    parts = [part for word in words for part in word.split()]
    names = [*words, *parts, *(word.partition("=")[2] for word in (*words, *parts))]
    for flag, module in itertools.pairwise(parts):
        if flag == "-m":
            stem = module.replace(".", "/")
            names += [f"{stem}.py", f"{stem}/__main__.py", f"src/{stem}.py"]
    return (Path(name) for name in dict.fromkeys(names) if os.path.isfile(name))
