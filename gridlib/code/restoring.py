"""Putting the code that an attempt ran into another store, as a snapshot."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..store.layout import Store
from ..store.xp.attempts import Attempt, Sources
from ..text import some
from .git import GitError, Repository
from .snapshots import link_the_rest, record_files, snapshot_tree
from .versions import IN_A_NOTEBOOK, digest_of_text, read_source

RESTORED = "restored"
"""The snapshot's name."""


def copy_snapshot(store: Store, name: str, scratch: Store) -> None:
    shutil.copytree(store.snapshots / name, scratch.snapshots / RESTORED, symlinks=True)


def rebuild_snapshot(store: Store, attempt: Attempt, sources: Sources, scratch: Store) -> list[str]:
    """For an attempt that had none: from its commit, and the text of each file that it used.

    Returns what may not be as it was.
    """
    root = Path(sources.root)
    tree = snapshot_tree(scratch, RESTORED, root)
    tree.mkdir(parents=True)
    doubts = list(_check_out(store, attempt, root, tree))
    unknown = []
    for name, digest in sources.files.items():
        file = tree / name
        if name == IN_A_NOTEBOOK or _has_digest(file, digest):
            continue
        # A file that is unchanged is better than its text, which lacks the explorers.
        is_unchanged = _has_digest(root / name, digest)
        text = root / name if is_unchanged else store.source_file(digest)
        if not text.is_file():
            unknown.append(name)
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        shutil.copyfile(text, file)
        if (root / name).is_file():
            shutil.copymode(root / name, file)
    if unknown:
        doubts.append(f"What it ran of {some(unknown, 5, ', ')} is not known, so today's runs.")
    files = record_files(scratch, RESTORED)
    link_the_rest(root, tree, [os.path.relpath(file, root.name) for file in files])
    return doubts


def _check_out(store: Store, attempt: Attempt, root: Path, tree: Path) -> Iterator[str]:
    if not attempt.commit:
        yield "It had no snapshot and no commit, so only the code that it imported is as it was."
        return
    git = Repository(root, store).git
    try:
        with tempfile.TemporaryDirectory() as folder:
            index = f"{folder}/index"
            git("read-tree", attempt.commit, index=index)
            if attempt.patch:
                git("apply", "--cached", str(store.patch_file(attempt.patch)), index=index)
            git("checkout-index", "--all", f"--prefix={tree}/", index=index)
    except GitError as error:
        yield f"Only the code that it imported is as it was, since git says: {error.cause}"
    for parent, folders, names in os.walk(tree):
        if not (folders or names or parent == str(tree)):  # A submodule.
            os.rmdir(parent)


def _has_digest(file: Path, digest: str) -> bool:
    return file.is_file() and digest_of_text(read_source(file)) == digest
