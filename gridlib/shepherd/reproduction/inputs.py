"""Giving a scratch store the XPs that one XP needs."""

import fnmatch
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...errors import UsageError
from ...experiment.input_paths import sig_of, start_of
from ...experiment.needs import all_paths
from ...status.status import Status
from ...store.layout import Store
from ...store.xp.copies import copy_file
from ...store.xp.folder import PUBLISHED


def copy_inputs(status: Status, scratch: Store) -> None:
    """A program may write into its input's folder. The inputs of those are only linked."""
    store = status.xp.store
    assert status.facts.record
    named = (sig for sig in status.named_sigs if store.xp(sig).exists())
    paths = [*all_paths(status.facts.record), *named]
    sigs = list(dict.fromkeys(map(sig_of, paths)))
    for sig in sigs:
        _copy_xp(store, sig, paths, scratch)
    while sigs:
        record = store.xp(sigs.pop()).record_if_readable()
        for sig in record.needs if record else ():
            if sig != status.xp.sig and not os.path.lexists(scratch.xp_path(sig)):
                os.symlink(store.xp_path(sig), scratch.xp_path(sig))
                sigs.append(sig)


def _copy_xp(store: Store, sig: str, paths: Sequence[str], scratch: Store) -> None:
    """Of its checkpoints only those that the paths lead into, and no more if that is all."""
    folder = store.xp(sig)
    if not folder.exists():
        raise UsageError(f"XP {sig} is an input, and is no longer in the store.")
    needed = {start_of(path) for path in paths if sig_of(path) == sig}
    left_out = [PUBLISHED, *(path.name for path in folder.files_set_aside())]
    if sig not in needed:
        left_out += folder.programs_files()
    _copy_tree(folder.path, scratch.xp(sig).path, left_out)
    for checkpoint in needed - {sig}:
        _copy_tree(store.xps / checkpoint, scratch.xps / checkpoint)
    work = store.work_folder(folder)
    if sig in needed and work.is_dir() and not work.is_symlink():
        _copy_tree(work, scratch.work / work.name)


def _copy_tree(source: Path, target: Path, left_out: Sequence[str] = ()) -> None:
    """Links stay links, as the program has met them. A running XP's staged files come and go."""

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [*(left_out if folder == str(source) else ()), *fnmatch.filter(names, ".*.tmp")]

    def copy(old: str, new: str) -> None:
        copy_file(Path(old), Path(new))

    shutil.copytree(source, target, symlinks=True, ignore=ignored, copy_function=copy)
