"""Bringing the cluster's project folder up to the code that is sent, without losing an edit."""

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ...code.access import Access
from ...code.git import GitError, Repository
from ...code.trees import Inbox, SentTree, content_digest
from ...errors import RemoteError, StoreError, UsageError
from ...settings import load_settings
from ...shepherd.lookup import existing_store
from ...status.refresh import refresh_to_act
from ...status.status import stored
from ...status.workspace import Workspace
from ...store.code import SentRecord
from ...store.layout import Store
from ...text import some
from ..sending import describe_tree, unknown_to_git
from ..wire import Message

Source = Callable[..., list[str]]
"""Copies `paths` to the inbox. If some of the `digests` are edits, returns those instead."""


def receive_code(top: Path, code: Message, source: Source) -> None:
    inbox = Inbox(top)
    if "url" in code:
        code, source = _fetch_commit(inbox, code)
    old = (SentRecord.read(inbox.record_file) or SentRecord({})).files
    new = code["files"]
    present = {path: content_digest(top / path) for path in old.keys() | new.keys()}
    due = sorted(path for path, digest in present.items() if digest != new.get(path))
    unsent = [path for path in due if present[path] not in old.get(path, ())]
    theirs = {path: present[path] for path in unsent if present[path]}
    _refuse_edits(top, [path for path in theirs if path in old])
    wanted = [path for path in due if path in new]
    folders = [path for path in wanted if not present[path] and (top / path).is_dir()]
    _refuse_edits(top, [f"{f}/" for f in folders if not any(p.startswith(f"{f}/") for p in old)])
    record = SentRecord(**code)
    record.files = {path: [digest] for path, digest in new.items()}
    if due:
        _refuse_unprotected_jobs(top)
        _refuse_edits(top, source(paths=wanted, digests=theirs))
        _refuse_edits(top, [path for path in due if content_digest(top / path) != present[path]])
        record.files |= {path: [str(content_digest(inbox.incoming / path))] for path in wanted}
        # After a crash here, neither version of a file is taken for an edit.
        both = {path: [*record.files.get(path, ()), str(present[path])] for path in due}
        dataclasses.replace(record, files=record.files | both).write(inbox.record_file, mode=0o600)
        _install(inbox, top, due, wanted)
    mode = SentTree(top, Store(top), record).patch_mode(Access(top))  # The record holds the patch.
    record.write(inbox.record_file, durable=True, mode=mode)


def _install(inbox: Inbox, top: Path, due: Sequence[str], wanted: Sequence[str]) -> None:
    for file in (top / path for path in due):
        # Python would trust these after an edit that keeps the size and the second.
        for cache in (file.parent / "__pycache__").glob("*.pyc"):
            if cache.name.startswith(f"{file.stem}."):
                cache.unlink()
    for file in (top / path for path in set(due).difference(wanted)):
        file.unlink()
        for emptied in (file.parent / "__pycache__", file.parent):
            with contextlib.suppress(OSError):
                os.removedirs(emptied)
    for path in wanted:
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        if not (inbox.incoming / path).is_symlink():
            (inbox.incoming / path).chmod(Access(top).mode_of_copy(inbox.incoming / path))
        os.replace(inbox.incoming / path, top / path)
    shutil.rmtree(inbox.incoming)


def _refuse_edits(top: Path, paths: Sequence[str]) -> None:
    if paths:
        listing = some(paths, 20, "\n  ")
        raise RemoteError(
            f"These files in {top} were edited on the cluster, so nothing was done:\n  {listing}\n"
            "Copy them to this machine if you want the edits, then delete them there. "
            "Meanwhile `gridlib status`, `gridlib cancel` and `gridlib pull` work."
        )


def _refuse_unprotected_jobs(top: Path) -> None:
    """Those that were launched on the cluster itself may have no snapshot."""
    with contextlib.suppress(UsageError, StoreError):
        settings = load_settings()
        store = existing_store(settings)
        batches = (store.batch(token).read() for token in store.tokens())
        exposed = {
            batch.token: batch.sigs
            for batch in batches
            if batch and not batch.snapshot and Path(batch.cwd).is_relative_to(top)
        }
        last = [stored(store, sig) for sigs in exposed.values() for sig in sigs]
        for status in refresh_to_act(Workspace(store, settings), last):
            batch = status.facts.batch
            if status.is_cancellable and batch and batch.token in exposed:
                raise RemoteError(
                    f"Job {status.job_id} of grid {batch.grid} runs the code in {top} itself, "
                    "which this launch would change. Wait for that grid, or cancel it."
                )


def _fetch_commit(inbox: Inbox, code: Message) -> tuple[Message, Source]:
    """Into a clone of gridlib's own, which then stands in for the sender's working tree."""
    inbox.clone.mkdir(exist_ok=True)
    store = Store(inbox.clone)
    clone = Repository(inbox.clone, store, {"GIT_TERMINAL_PROMPT": "0"})
    # The URL may hold a token, so it is not stored.
    origin = ["-c", f"remote.origin.url={code['url']}"]
    try:
        clone.git("init", "--quiet")
        clone.git(*origin, "fetch", "origin", f"+refs/heads/{code['branch']}:refs/remotes/o/last")
        clone.git("checkout", "--quiet", "--force", "--detach", code["commit"])
        clone.git(*origin, "submodule", "update", "--init", "--recursive", "--force")
        clone.git("clean", "-ffdxq")
    except GitError as error:
        raise RemoteError(
            f"The cluster cannot fetch commit {code['commit'][:10]} of branch {code['branch']}: "
            f'{error.cause}\nPush it and give the cluster access, or set sync = "rsync".'
        ) from None

    def copy(paths: list[str], digests: Mapping[str, str]) -> list[str]:
        for path in paths:
            target = inbox.incoming / path
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(inbox.clone / path, target, follow_symlinks=False)
        return unknown_to_git(inbox.clone, digests)

    return describe_tree(clone, store), copy
