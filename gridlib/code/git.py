"""What git knows about the user's code."""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..errors import StoreError
from ..secrets import file_mode
from ..store.files import replace_file
from ..store.layout import Store
from .access import Access

MAX_PATCHED_BYTES = 1 << 20
"""An untracked file above this size is data, and is left out of patches."""


class GitError(StoreError):
    def __init__(self, root: Path, cause: str) -> None:
        super().__init__(
            f"git failed in {root}: {cause}\n"
            'Repair that, or run without a snapshot: set code = "off".'
        )
        self.cause = cause


class Repository:
    def __init__(self, root: Path, store: Store, env: Mapping[str, str] = {}) -> None:
        self.root = root
        self._env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_DIFF_OPTS": "", **env}
        self._store = store
        self._scope = ["--", "."]
        if root in store.root.parents:
            self._scope.append(f":(exclude,literal){store.root.relative_to(root)}")

    @functools.cached_property
    def tracked(self) -> list[str]:
        return self._list("--cached")

    @functools.cached_property
    def untracked(self) -> list[str]:
        """Less what is ignored, the store, virtual environments and bytecode."""
        paths = self._list("--others", "--exclude-standard", "--exclude=__pycache__")
        venvs = tuple(p.removesuffix("pyvenv.cfg") for p in paths if p.endswith("/pyvenv.cfg"))
        return [path for path in paths if not path.startswith(venvs)]

    @functools.cached_property
    def empty_folders(self) -> list[str]:
        """Less those that are ignored."""
        paths = self._list("--others", "--exclude-standard", "--directory")
        folders = (path for path in paths if path.endswith("/"))
        return [folder for folder in folders if not os.listdir(self.root / folder)]

    @functools.cached_property
    def commit(self) -> str | None:
        return self._resolve("HEAD")

    def changed(self) -> list[str]:
        if not self.commit:
            return self.tracked + self.untracked
        return _paths(self.git("diff", "--name-only", "-z", "HEAD", *self._scope)) + self.untracked

    def has_commit(self, name: str) -> bool:
        return bool(self._resolve(f"{name}^{{commit}}"))

    def is_pushed(self) -> bool:
        return bool(self.commit and self.git("branch", "--remotes", "--contains", "HEAD"))

    def provenance(self, secrets: Collection[str] = ()) -> dict[str, Any]:
        """The commit, and the name of the stored patch that leads from it to the working tree."""
        try:
            patch = self.patch() if self.commit else b""
        except StoreError:  # A note on where the code came from is no reason not to run it.
            return {}
        name = hashlib.sha1(patch).hexdigest()[:16]
        if patch and not (path := self._store.patch_file(name)).exists():
            path.parent.mkdir(exist_ok=True)
            removed = [line for line in os.fsdecode(patch).splitlines() if line.startswith("-")]
            mode = self.patch_mode(Access(self._store.root, secrets)) & file_mode(removed)
            replace_file(path, patch, mode=mode)
        return {"commit": self.commit, "patch": name if patch else None}

    def patch_mode(self, access: Access) -> int:
        """Only those may read the patch who may read the history, and every file that is in it."""
        mode = 0o666 & access.mode_of_copy(self.root / ".git") | 0o600
        for path in self.changed():
            if (self.root / path / ".git").exists():
                mode &= Repository(self.root / path, self._store).patch_mode(access)
            mode &= access.mode_of_copy(self.root / path) | 0o600
        return mode

    def patch(self) -> bytes:
        return self._patch("HEAD", "")

    def _patch(self, base: str, prefix: str) -> bytes:
        patch = self._patch_without_submodules(base, prefix)
        listed = self._list("--stage") if (self.root / ".gitmodules").exists() else []
        for path in (line.partition("\t")[2] for line in listed if line.startswith("160000")):
            if (self.root / path / ".git").exists():
                inner = Repository(self.root / path, self._store)
                # One that is new, or shallow, counts from the commit that it is at.
                pinned = self._resolve(f"{base}:{path}")
                start = (pinned and inner._resolve(f"{pinned}^{{commit}}")) or "HEAD"
                patch += inner._patch(start, f"{prefix}{path}/")
        return patch

    def _resolve(self, name: str) -> str | None:
        return self.git("rev-parse", "--verify", "--quiet", name, fails=1).decode().strip() or None

    def _patch_without_submodules(self, base: str, prefix: str) -> bytes:
        # Unlike `git diff`, this is not swayed by the user's settings for reading diffs.
        diff = ["diff-index", "--patch", "--binary", "--ignore-submodules=dirty"]
        diff += [f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}", base, *self._scope]
        new = [
            os.fsencode(path)
            for path in self.untracked[:1000]
            if not path.endswith("/") and os.lstat(self.root / path).st_size < MAX_PATCHED_BYTES
        ]
        if not new:
            return self.git(*diff)
        # git shows only files that are in an index, so they go into a copy of the user's.
        index = os.fsdecode(self.git("rev-parse", "--git-path", "index").rstrip(b"\n"))
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copy2(self.root / index, folder)
            add = ["add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"]
            options = ["--literal-pathspecs", "-c", "core.sparseCheckout=false"]
            self.git(*options, *add, index=copy, stdin=b"\0".join(new))
            return self.git(*diff, index=copy)

    def _list(self, *options: str) -> list[str]:
        return _paths(self.git("ls-files", "-z", *options, *self._scope))

    def git(self, *words: str, fails: int = 0, index: str = "", stdin: bytes = b"") -> bytes:
        env = os.environ | self._env | ({"GIT_INDEX_FILE": index} if index else {})
        done = subprocess.run(
            ["git", *words], cwd=self.root, env=env, input=stdin, capture_output=True
        )
        if done.returncode not in (0, fails):
            raise GitError(self.root, done.stderr.decode(errors="replace").strip())
        return done.stdout


def _paths(output: bytes) -> list[str]:
    return sorted({os.fsdecode(path) for path in output.split(b"\0") if path})
