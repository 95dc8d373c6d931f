"""The code that a launch is to run, as the machine that has it describes it."""

import base64
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..code.git import GitError, Repository
from ..code.snapshots import snapshot_files
from ..code.trees import content_digest
from ..errors import UsageError
from ..settings import Settings
from ..store.layout import Store
from .wire import Message

_CURE = "Add it to .gitignore, and copy it to the cluster's folder yourself."


def project_top(settings: Settings) -> Path:
    """The folder whose counterpart is the cluster's `project_folder`."""
    folders = (settings.root, *settings.root.parents)
    ours = (folder for folder in folders if not Path.home().is_relative_to(folder))
    return next((folder for folder in ours if (folder / ".git").exists()), settings.root)


def describe_code(settings: Settings) -> Message:
    assert settings.remote
    top = project_top(settings)
    store = Store(settings.store_dir())
    if Path.home().is_relative_to(top):
        raise UsageError(f"This would send all of {top}. Work in a folder of the project's own.")
    if not shutil.which("git"):
        raise UsageError("gridlib asks git which files are ignored. Install git.")
    try:
        if settings.remote.sync == "git":
            return _describe_commit(Repository(top, store), settings.remote.branch)
        if (top / ".git").exists():
            return describe_tree(Repository(top, store), store)
        with tempfile.TemporaryDirectory() as empty:  # So that git applies any .gitignore.
            subprocess.run(["git", "init", "--quiet", "--bare", empty], check=True)
            env = {"GIT_DIR": empty, "GIT_WORK_TREE": str(top)}
            return describe_tree(Repository(top, store, env), store)
    except GitError as error:
        raise UsageError(f"git failed in {top}: {error.cause}") from None


def describe_tree(repository: Repository, store: Store) -> Message:
    paths = snapshot_files(store, repository, _CURE)
    digests = {path: content_digest(repository.root / path) for path in paths}
    return {
        "files": {path: digest for path, digest in digests.items() if digest},
        "commit": repository.commit,
        "patch": base64.b64encode(repository.patch() if repository.commit else b"").decode(),
        "changed": repository.changed(),
        "pushed": repository.is_pushed(),
    }


def unknown_to_git(top: Path, digests: Mapping[str, str]) -> list[str]:
    """The paths whose content is in no commit here. To replace the others loses nothing."""
    if not (digests and (top / ".git").exists()):
        return list(digests)
    listing = Repository(top, Store(top)).git("rev-list", "--objects", "--all")
    known = {line[:40].decode() for line in listing.splitlines()}
    return [path for path, digest in digests.items() if digest[1:] not in known]


def _describe_commit(repository: Repository, branch: str | None) -> Message:
    def git(*words: str) -> str:
        return os.fsdecode(repository.git(*words, fails=1)).strip()

    current = git("symbolic-ref", "--quiet", "HEAD")
    ref = f"refs/heads/{branch}" if branch else "HEAD"
    commit = git("rev-parse", "--verify", "--quiet", ref)
    if not commit:
        raise UsageError(f"{repository.root} has no commit on {branch or 'its branch'}.")
    changed = repository.changed()
    if changed and ref in ("HEAD", current):
        raise UsageError(
            f"The cluster fetches the code with git, and would not get these changes: "
            f'{", ".join(changed[:10])}. Commit and push them, or set sync = "rsync".'
        )
    for remote in git("remote").split():
        prefix = f"refs/remotes/{remote}/"
        holders = git("for-each-ref", "--format=%(refname)", f"--contains={commit}", prefix)
        for holder in holders.split():
            if not holder.endswith("/HEAD"):
                url = git("remote", "get-url", remote)
                return {"url": url, "branch": holder.removeprefix(prefix), "commit": commit}
    raise UsageError(
        f"Commit {commit[:10]} is not pushed, so the cluster cannot fetch it. "
        'Run `git push`, or set sync = "rsync".'
    )
